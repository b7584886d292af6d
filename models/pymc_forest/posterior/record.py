"""The plain record of a fit. It holds arrays and values only: no PyMC model, no process."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.families.base import Family
from pymc_forest.families.response import Response
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.concealing import concealed
from pymc_forest.features.targets.target import Target
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.inputs.weights import WeightsAre
from pymc_forest.posterior.trees import Trees
from pymc_forest.samplers.state import Draw
from pymc_forest.specs.base import Spec


@dataclass(frozen=True, eq=False)
class Schema:
    """How a table is read: what its columns become, and which of them are not predictors."""

    binarizer: Binarizer
    target: Target
    family: Family
    row_weights: str | None = None  # the name of their column
    weights_are: WeightsAre = "counts"
    # Whether each of the target, the exposure and the weights held durations, where that matters.
    durations: dict[str, bool] = field(default_factory=dict)
    reason: str = ""  # why the family, or its noise, is what it is

    @property
    def columns(self) -> list[str]:
        """The columns that rows need, in order to be predicted."""
        exposure = [] if self.family.exposure is None else [self.family.exposure]
        return [*self.binarizer.columns, *exposure]


@dataclass(frozen=True, eq=False)
class Training:
    """The training rows as the model saw them."""

    features: Bools  # (row, feature)
    response: Response
    fingerprints: dict[str, str]  # a hash of each used column's raw values
    quarters: np.ndarray  # (checked row, column) where in its interval each value lies


@dataclass(frozen=True, eq=False)
class Draws:
    """Posterior draws. Elsewhere a draw's *number* counts through chain after chain."""

    trees: Trees
    log_likelihood: Floats  # (chain, draw)
    shared: dict[str, Floats]  # (chain, draw, ...) the variables of no one tree, by role

    @classmethod
    def of(cls, plan: Plan, draws: Sequence[Draw], log_likelihood: Floats) -> Self:
        """Gather draws, chain after chain."""
        split, leaf = (np.concatenate([draw[part] for draw in draws]) for part in range(2))
        trees = Trees(len(draws) * plan.trees, plan.nodes, split, leaf)
        if plan.is_given.any():
            tree, node = trees.leaf_places
            fixed = plan.fixed[tree % plan.trees, node]
            np.copyto(leaf, fixed, where=~np.isnan(fixed))
        shared = {
            role: np.reshape([d.shared[role] for d in draws], (*log_likelihood.shape, *first.shape))
            for role, first in draws[0].shared.items()
        }
        return cls(trees, log_likelihood, shared)

    @classmethod
    def joined(cls, parts: Sequence[Self], chains: int | None = None) -> Self:
        """Put draws end to end: as the chains that they are, or cut into so many ``chains``."""
        trees = Trees(
            count=sum(part.trees.count for part in parts),
            nodes=parts[0].trees.nodes,
            split=np.concatenate([part.trees.split for part in parts]),
            leaf=np.concatenate([part.trees.leaf for part in parts]),
        )

        def join(arrays: list[Floats]) -> Floats:
            whole = np.concatenate(arrays, axis=1 if chains else 0)
            return whole.reshape(chains or len(whole), -1, *whole.shape[2:])

        shared = {role: join([part.shared[role] for part in parts]) for role in parts[0].shared}
        return cls(trees, join([part.log_likelihood for part in parts]), shared)

    def picked(self, chain: int, places: Ints) -> Self:
        """Return some draws of one chain, given in rising order."""
        trees, wanted = self.trees, np.zeros(self.shape, bool)
        wanted[chain, places] = True
        size = trees.count // self.count
        items = wanted.ravel().repeat(np.diff(trees.listing.start[::size]))
        split, leaf = trees.split[items], trees.leaf[items[trees.split == STOP]]
        return type(self)(
            Trees(size * len(places), trees.nodes, split, leaf),
            self.log_likelihood[wanted][None],
            {role: values[wanted][None] for role, values in self.shared.items()},
        )

    def __getitem__(self, number: int) -> Draw:
        size = self.trees.count // self.count
        first, last = self.trees.listing.start[[number * size, (number + 1) * size]]
        # Each tree has one more leaf than it has splits.
        leaves = slice((first + number * size) // 2, (last + (number + 1) * size) // 2)
        shared = {role: values[number] for role, values in self.pooled.items()}
        return Draw(self.trees.split[first:last], self.trees.leaf[leaves], shared)

    @property
    def pooled(self) -> dict[str, Floats]:
        """The shared variables, (draw number, ...)."""
        return {role: v.reshape(self.count, *v.shape[2:]) for role, v in self.shared.items()}

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        chains, draws = self.log_likelihood.shape
        return chains, draws

    @property
    def count(self) -> int:
        """The number of draws in all."""
        return self.log_likelihood.size


class Stream(IntEnum):
    """What a fit's seed is used for after sampling. Each use has its own random numbers."""

    UNREACHED_NODES = 1
    REPLICATES = 2
    PRIOR_USE = 3
    SHUFFLES = 4
    CHECKS = 5
    COPIED_LEAVES = 6
    FOLDS = 20
    BOOTSTRAP = 21

    def of(self, seed: int, *number: int) -> np.random.Generator:
        """Start the stream, or that of one draw."""
        return np.random.default_rng([seed, self.value, *number])


@dataclass(frozen=True)
class Run:
    """How the draws were made."""

    seed: int  # the one given, or one drawn, with which the fit can be repeated
    tune: int
    sweeps: int  # from one draw to the next; 0 for independent draws from the exact posterior
    work: int = 0  # the sweeps that each chain has made in all
    budget: int = 0  # the most that it may make to settle; 0 if the sweeps were given
    call: str = ""  # the arguments with which a checkpoint can go on
    draws: int = 0  # that were asked of each chain
    cost: float = 1.0  # of a sweep of all chains, in `work`, if trees or chains have been added
    may_add_chains: bool = False
    may_add_trees: bool = False
    is_pilot: bool = False  # whether the draws so far serve only to choose the model
    is_borrowed: bool = False  # whether they are of an earlier release's model, and not the plan's

    @property
    def is_exact(self) -> bool:
        """Whether the draws are independent ones from the exact posterior, and not from chains."""
        return self.sweeps == 0


@dataclass(frozen=True)
class Embedding:
    """The labels of the draws of someone else's model."""

    chains: list[int]
    draws: list[int]


class Extent(NamedTuple):
    """How large the training table was."""

    rows: int
    weight: float | None  # the sum of the row weights, if there were any


@dataclass(frozen=True, eq=False)
class Posterior:
    """What predicts. It holds no training rows."""

    spec: Spec
    plan: Plan
    schema: Schema
    draws: Draws
    run: Run
    # Set if the trees come from someone else's model. The outcomes and their likelihood stay
    # there, and are zeros here.
    embedding: Embedding | None = None

    @property
    def sample(self) -> dict[str, Sequence[int]]:
        """The labels of the axes "chain" and "draw"."""
        if self.embedding:
            return {"chain": self.embedding.chains, "draw": self.embedding.draws}
        return {"chain": range(self.draws.shape[0]), "draw": range(self.draws.shape[1])}

    @property
    def family(self) -> Family:
        """The kind of outcome."""
        return self.plan.family

    @property
    def weights(self) -> Floats:
        """Each tree's weight in its rows' totals, (draw number, tree)."""
        weights = self.plan.weights(self.draws.pooled)
        return np.broadcast_to(weights, (self.draws.count, self.plan.trees))

    def offers(self, what: str) -> bool:
        """Say whether the model and the family both have something, such as "LOO"."""
        return what not in self.plan.lacks and what not in self.family.lacks

    def require(self, what: str, name: str = "This fit") -> None:
        """Say why not, unless the fit `offers` something."""
        if why := self.plan.lacks.get(what):
            kind = type(self.spec).__name__
            raise InputError(f"{name} is a {kind}, which has no {what}: {why}")
        self.family.require(what, name)


@dataclass(frozen=True, eq=False, kw_only=True)
class Record(Posterior):
    """Everything that a fit is: a posterior, and the rows that it was fitted to."""

    training: Training

    def concealed(self) -> Self:
        """Return the same fit with an encoding that names no rare level and no row's own value."""
        rows = self.training
        binarizer = concealed(self.schema.binarizer, rows.features, rows.response.repeats)
        return replace(self, schema=replace(self.schema, binarizer=binarizer))


@dataclass(frozen=True, eq=False, kw_only=True)
class Detached(Posterior):
    """A posterior as it is handed on, with the little that is kept of its rows."""

    extent: Extent
    digest: str  # by which the rows are recognised
    pairing: str  # shared with the file of its rows; it stays the same when the chains go on
    findings: dict[str, Any]  # the diagnostics and the best trees, as JSON values


def extent_of(fit: Posterior) -> Extent:
    """Say how large a fit's table was."""
    if isinstance(fit, Detached):
        return fit.extent
    response = with_rows(fit).training.response
    return Extent(len(response), None if response.row_weights is None else response.size)


def with_rows(fit: Posterior, what: str = "This") -> Record:
    """Return a fit that has its training rows, or say how to give them back."""
    if not isinstance(fit, Record):
        raise InputError(
            f"{what} needs the training rows, which a fit's own file does not hold. Put the "
            ".rows.nc file that was saved with it beside it, or give the training table with "
            "pmf.load(path, table=...)."
        )
    return fit
