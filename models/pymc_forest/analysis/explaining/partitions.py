"""The trees of a posterior, grouped by how they divide the training rows."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.families.base import Estimate
from pymc_forest.features.conditions import Condition
from pymc_forest.features.encoding import MISSING_NUMBER
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.predict import spaced
from pymc_forest.posterior.record import Posterior, Record
from pymc_forest.specs.structure import Leaf, Node, split_on

_GROUPED_DRAWS = 200  # where levels fall into groups, nearly every draw is a partition of its own


class Question(NamedTuple):
    """What a split asks."""

    feature: int
    levels: Condition | None = None  # for a question about groups, those that answer yes


type Path = tuple[tuple[Question, bool], ...]  # with their answers


@dataclass(frozen=True)
class Tip:
    """A leaf, known by the training rows that reach it."""

    digest: bytes  # of that set of rows
    rows: int
    statistics: tuple[float, ...]  # the family's, summed over them
    given: tuple[float, ...] | None  # its quantities, if they are not learned
    log_evidence: float  # only to break ties

    def estimate(self, plan: Plan, prob: float) -> Estimate:
        """Return the posterior of its quantities, given the tree."""
        if self.given:
            given = np.array(self.given)
            return Estimate(given, given, given)
        return plan.family.conjugate.leaf_estimate(plan.leaf_prior, np.array(self.statistics), prob)


@dataclass(frozen=True)
class Fork:
    """A split that sends training rows both ways."""

    question: Question
    yes: "Branch"
    no: "Branch"


type Branch = Fork | Tip


def tips(branch: Branch, path: Path = ()) -> Iterator[tuple[Path, Tip]]:
    """Yield each leaf with the way to it, yes first."""
    if isinstance(branch, Tip):
        yield path, branch
    else:
        yield from tips(branch.yes, (*path, (branch.question, True)))
        yield from tips(branch.no, (*path, (branch.question, False)))


class Pruner:
    """Sends the training rows down trees, and drops the splits that send too few one way.

    Those few go the other way with the rest, so a leaf has just the rows that its path describes.
    """

    def __init__(self, record: Record, least_rows: int = 1) -> None:
        self._record, training = record, record.training
        self._least_rows, self._repeats = least_rows, training.response.repeats
        self.has_merged = False  # whether any row was sent to a leaf that is not its own
        # A set of rows is the bits of one integer.
        self._features = [_bits(answers) for answers in training.features.T]
        family, response = record.family.stand_in(training.response)
        self._family, self._prior = family, record.plan.leaf_prior
        if record.plan.leaf_kind is not family:  # then only the questions will be read
            self._prior = family.leaf_prior(family.centre(response), 2.0, None)
        self._statistics = family.statistics(response, self._prior)
        self._levels = record.plan.level_numbers(training.features)
        self._known: dict[tuple[frozenset[tuple[Question, bool]], bytes], Tip] = {}

    def pruned(self, index: int, members: dict[Tip, Ints] | None = None) -> Branch:
        """Return one of the record's trees. Any ``members`` is filled with its leaves' rows."""
        plan = self._record.plan
        nodes, splits = self._record.draws.trees.one(index)
        split = dict(zip(nodes, splits.tolist(), strict=True))
        fixed = plan.fixed[index % plan.trees]

        def descend(node: int, rows: int, path: Path) -> Branch:
            if (feature := split[node]) == STOP:
                if (key := (frozenset(path), fixed[node].tobytes())) not in self._known:
                    self._known[key] = self._tip(rows, fixed[node])
                if members is not None:
                    members[self._known[key]] = self._members(rows)
                return self._known[key]
            question, answers, turned = self._asked(feature, index // plan.trees)
            yes, (left, right) = rows & answers, (2 * node + 1 + turned, 2 * node + 2 - turned)
            sizes = self._size(yes), self._size(rows ^ yes)
            if min(sizes) < self._least_rows:
                self.has_merged |= min(sizes) > 0
                return descend(left if sizes[0] > sizes[1] else right, rows, path)
            return Fork(
                question,
                descend(left, yes, (*path, (question, True))),
                descend(right, rows ^ yes, (*path, (question, False))),
            )

        return descend(0, (1 << len(self._statistics)) - 1, ())

    def _asked(self, feature: int, draw: int) -> tuple[Question, int, bool]:
        """Return what a feature asks in a draw, the rows that answer yes, and if it is reversed.

        A missing level must answer no, so a question that it passes gives way to its opposite.
        """
        record, binarizer = self._record, self._record.schema.binarizer
        for (first, own), levels in zip(record.plan.level_spans, self._levels, strict=True):
            if first <= feature < first + DIGITS:
                above = record.draws.pooled["group"][draw] > feature - first
                encoding = binarizer._encoding(binarizer.columns[record.plan.column[feature]])
                turned = encoding.had_missing and bool(above[own][MISSING_NUMBER])
                above ^= turned
                return Question(feature, encoding.among(above[own])), _bits(above[levels]), turned
        return Question(feature), self._features[feature], False

    def _size(self, rows: int) -> float:
        """Count a set of rows; with their repeats, where those could make them enough."""
        if 0 < (size := rows.bit_count()) < self._least_rows:
            return float(self._repeats[self._members(rows)].sum())
        return size

    def _members(self, rows: int) -> Ints:
        size = len(self._statistics)
        packed = np.frombuffer(rows.to_bytes(-(-size // 8), "little"), np.uint8)
        return np.flatnonzero(np.unpackbits(packed, count=size, bitorder="little").view(bool))

    def _tip(self, rows: int, fixed: Floats) -> Tip:
        family, own = self._family, self._members(rows)
        statistics = np.ones(len(own)) @ self._statistics.take(own, axis=0)
        response = self._record.training.response[own]
        given = None if np.isnan(fixed).all() else tuple(family.given_quantities(fixed))
        if np.isnan(fixed).any():
            evidence = family.log_evidence(self._prior, statistics).sum()
        else:
            every = family.exposed(np.stack([fixed]).repeat(len(own), 0), response.exposure)
            log_p = family.log_likelihood(every, response.values) - family.log_constants(response)
            evidence = np.sum(response.weights * log_p)
        digest = hashlib.sha256(rows.to_bytes(-(-len(self._statistics) // 8))).digest()
        copies = round(self._repeats[own].sum())
        return Tip(digest, copies, tuple(statistics), given, float(evidence))


def _bits(marks: Bools) -> int:
    return int.from_bytes(np.packbits(marks, bitorder="little").tobytes(), "little")


@dataclass(frozen=True)
class Partition:
    """One way to divide the rows, with the tree that most often did it."""

    tree: Branch
    example: int  # a draw that is this tree
    draws: int
    probability: float
    least_rows: int  # splits that set fewer apart were dropped; 1 if none was


def partitions(record: Record, least_rows: int = 1) -> list[Partition]:
    """List every partition that was drawn, the commonest first.

    Ties go to the higher marginal likelihood, less what the prior charges for each question.
    """
    pruner, pruned, grouped = Pruner(record, least_rows), {}, len(record.plan.groupings)
    groups: dict[frozenset[Tip], Counter[Branch]] = defaultdict(Counter)
    examples: dict[Branch, int] = {}
    drawn = spaced(record.draws.count, _GROUPED_DRAWS if grouped else None)
    for index in drawn.tolist():
        if (key := record.draws.trees.one(index)[1].tobytes()) not in pruned or grouped:
            pruned[key] = pruner.pruned(index)
        examples.setdefault(pruned[key], index)
        groups[frozenset(tip for _, tip in tips(pruned[key]))][pruned[key]] += 1
    # A given split may use a feature whose prior weight is zero.
    cost = -np.log(np.where(record.plan.feature[0] > 0, record.plan.feature[0], 1))

    def merit(branch: Branch) -> float:
        if isinstance(branch, Tip):
            return branch.log_evidence
        return merit(branch.yes) + merit(branch.no) - float(cost[branch.question.feature])

    least_rows = least_rows if pruner.has_merged else 1
    found = (
        Partition(tree, examples[tree], group.total(), group.total() / len(drawn), least_rows)
        for group in groups.values()
        for tree, _ in group.most_common(1)
    )
    return sorted(found, key=lambda partition: (-partition.probability, -merit(partition.tree)))


def structure_of(branch: Branch, fit: Posterior, frozen: bool = False) -> Node:
    """Return a tree as ``structure=`` takes it. If ``frozen``, leaves hold posterior means."""
    binarizer = fit.schema.binarizer
    if isinstance(branch, Fork):
        yes, no = (structure_of(side, fit, frozen) for side in (branch.yes, branch.no))
        feature, levels = branch.question
        own = binarizer._self_contained(feature) if frozen else binarizer.conditions[feature]
        return split_on(levels or own, yes, no)
    if not (frozen or branch.given):
        return Leaf()
    return Leaf(fit.family.conjugate.leaf_argument(branch.estimate(fit.plan, 0.5).mean))
