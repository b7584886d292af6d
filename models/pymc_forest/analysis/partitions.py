"""The trees of a posterior, grouped by how they divide the training rows."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.record import Record, Training
from pymc_forest.specs.structure import Leaf, Node, split_on

type Path = tuple[tuple[int, bool], ...]  # each feature asked, with its answer


@dataclass(frozen=True)
class Tip:
    """A leaf, known by the training rows that reach it."""

    digest: bytes  # of that set of rows
    counts: tuple[int, ...]  # (class,)
    given: tuple[float, ...] | None  # (class,) if the probabilities are not learned

    @property
    def rows(self) -> int:
        """The number of training rows."""
        return sum(self.counts)

    def mean(self, alpha: Floats) -> Floats:
        """Return the posterior means (class,), given the tree."""
        return np.array(self.given or (alpha + self.counts) / (alpha.sum() + self.rows))

    def estimate(self, alpha: Floats, prob: float) -> tuple[int, float, float, float]:
        """Return the positive or else the likeliest class, its mean and its central interval."""
        from scipy.special import betaincinv

        mean, own = self.mean(alpha), alpha + self.counts
        label = 1 if len(alpha) == 2 else int(mean.argmax())
        if self.given:
            return label, mean[label], mean[label], mean[label]
        # Given the tree, one class's probability is exactly Beta.
        ends = betaincinv(own[label], own.sum() - own[label], [0.5 - prob / 2, 0.5 + prob / 2])
        return label, mean[label], ends[0], ends[1]

    def log_evidence(self, alpha: Floats) -> float:
        """Return the log-probability of the leaf's labels."""
        if self.given:
            return sum(n * math.log(p) for n, p in zip(self.counts, self.given, strict=True) if n)
        return _log_beta(alpha + self.counts) - _log_beta(alpha)


def _log_beta(alpha: Floats) -> float:
    return sum(map(math.lgamma, alpha)) - math.lgamma(alpha.sum())


@dataclass(frozen=True)
class Fork:
    """A split that sends training rows both ways."""

    feature: int
    yes: "Branch"
    no: "Branch"


type Branch = Fork | Tip


def tips(branch: Branch, path: Path = ()) -> Iterator[tuple[Path, Tip]]:
    """Yield each leaf with the way to it, yes first."""
    if isinstance(branch, Tip):
        yield path, branch
    else:
        yield from tips(branch.yes, (*path, (branch.feature, True)))
        yield from tips(branch.no, (*path, (branch.feature, False)))


class Folder:
    """Sends the training rows down trees, and drops the splits that send none one way."""

    def __init__(self, record: Record) -> None:
        self._record, training = record, record.training
        # A set of rows is the bits of one integer.
        self._features = [_bits(answers) for answers in training.features.T]
        self._classes = [_bits(training.labels == c) for c in range(record.plan.classes)]
        self._known: dict[frozenset[tuple[int, bool]], tuple[bytes, tuple[int, ...]]] = {}

    def fold(self, index: int) -> Branch:
        """Return one of the record's trees."""
        plan = self._record.plan
        nodes, splits = self._record.draws.trees.one(index)
        split, fixed = (
            dict(zip(nodes, splits.tolist(), strict=True)),
            plan.fixed[index % plan.trees],
        )

        def descend(node: int, rows: int, path: Path) -> Branch:
            if (feature := split[node]) == STOP:
                given = None if math.isnan(fixed[node, 0]) else tuple(fixed[node].tolist())
                return Tip(*self._describe(rows, path), given)
            yes = rows & self._features[feature]
            if yes in (0, rows):
                return descend(2 * node + (1 if yes else 2), rows, path)
            return Fork(
                feature,
                descend(2 * node + 1, yes, (*path, (feature, True))),
                descend(2 * node + 2, rows ^ yes, (*path, (feature, False))),
            )

        return descend(0, (1 << len(self._record.training.labels)) - 1, ())

    def _describe(self, rows: int, path: Path) -> tuple[bytes, tuple[int, ...]]:
        if (key := frozenset(path)) not in self._known:
            digest = hashlib.sha256(rows.to_bytes(rows.bit_length() // 8 + 1)).digest()
            self._known[key] = digest, tuple((rows & own).bit_count() for own in self._classes)
        return self._known[key]


def _bits(marks: Bools) -> int:
    return int.from_bytes(np.packbits(marks, bitorder="little").tobytes(), "little")


@dataclass(frozen=True)
class Partition:
    """One way to divide the rows, with the tree that most often did it."""

    tree: Branch
    probability: float


def partitions(record: Record) -> list[Partition]:
    """List every partition that was drawn, the commonest first.

    Ties go to the higher marginal likelihood, less what the prior charges for each question.
    """
    if record.plan.is_forest:
        raise InputError(
            f"A {type(record.spec).__name__} has no best tree: its trees mean something only "
            "together. See importance() and partial_dependence(), or fit a Tree()."
        )
    folder, folded = Folder(record), {}
    groups: dict[frozenset[Tip], Counter[Branch]] = defaultdict(Counter)
    for index in range(record.draws.count):
        if (key := record.draws.trees.one(index)[1].tobytes()) not in folded:
            folded[key] = folder.fold(index)
        groups[frozenset(tip for _, tip in tips(folded[key]))][folded[key]] += 1
    evidence = cache(lambda tip: tip.log_evidence(record.plan.alpha))
    # A given split may use a feature whose prior weight is zero.
    cost = -np.log(np.where(record.plan.feature[0] > 0, record.plan.feature[0], 1))

    def merit(branch: Branch) -> float:
        if isinstance(branch, Tip):
            return float(evidence(branch))
        return merit(branch.yes) + merit(branch.no) - float(cost[branch.feature])

    found = (
        Partition(group.most_common(1)[0][0], group.total() / record.draws.count)
        for group in groups.values()
    )
    return sorted(found, key=lambda partition: (-partition.probability, -merit(partition.tree)))


def structure_of(branch: Branch, training: Training, alpha: Floats | None = None) -> Node:
    """Return a tree as ``structure=`` takes it. With ``alpha``, leaves hold posterior means."""
    if isinstance(branch, Fork):
        sides = (structure_of(side, training, alpha) for side in (branch.yes, branch.no))
        if alpha is None:
            return split_on(training.binarizer.conditions[branch.feature], *sides)
        return split_on(training.binarizer._self_contained(branch.feature), *sides)
    p = branch.given if alpha is None else branch.mean(alpha).tolist()
    # Naming the classes keeps the meaning if another fit takes another class as positive.
    return Leaf(None if p is None else dict(zip(training.target.classes, p, strict=True)))
