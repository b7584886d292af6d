"""`BaggedForest`, whose trees learn apart: its chain, its plan and its description."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.random import Generator

from pymc_forest.arguments import MAX_TREES, number, whole_number
from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import Plan, Rule
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.data import as_set
from pymc_forest.samplers.chains import ConjugateChain
from pymc_forest.samplers.table import Packed
from pymc_forest.specs.base import CONJUGATE, FixedLeafPrior
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node
from pymc_forest.variables import Values

_MOST_DEALT = 10**9  # NumPy's limit for drawing without replacement


class BaggedChain(ConjugateChain["BaggedPlan"]):
    """Each tree on its own rows, with proposals that look one split ahead."""

    full_sweeps = 1

    def __init__(self, plan: "BaggedPlan", table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        words = len(self.data.rows)
        self.rows = np.stack([as_set(table.positions[bag], words) for bag in plan.in_bag])
        if plan.bag_share.size:
            self.weights = table.placed(plan.bag_share * table.response.weights)

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        return self._sweep_apart(rng, sweeps, self._some_depths(rng, 0.06), edits=50)


@dataclass(frozen=True, eq=False, kw_only=True)
class BaggedPlan(Plan):
    """Trees that each have a likelihood of their own."""

    in_bag: Bools  # (tree, row); every tree sees the same number of rows
    # (tree, row) or empty: the part of a row's copies that a tree sees, if rows are repeated
    bag_share: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    chain = BaggedChain
    interval = "spread of single trees"
    observes_mixture = False
    note = "This is how it predicts; each tree learns by itself."
    lacks: ClassVar[Mapping[str, str]] = {
        "best tree": Plan.lacks["best tree"],
        "LOO": "each tree has a likelihood of its own, so the draws are no joint posterior of the "
        "labels to reweight. Use its out-of-bag scores (out_of_bag(), or the summary), or score "
        "held-out rows.",
    }

    def __post_init__(self) -> None:
        if np.ptp(self.in_bag.sum(axis=-1)):
            raise InputError("The bags differ in size.")

    def rules(self, rows: int) -> dict[str, Rule]:
        feature = Rule(float, (self.trees, self.features), 0, 1)
        share = Rule(float, (self.trees, rows) if self.bag_share.size else (0, 0), 0, 1)
        bags = {"in_bag": Rule(bool, (self.trees, rows)), "bag_share": share}
        return super().rules(rows) | {"feature": feature} | bags

    def total(self, terms: Any, shared: Values, offset: Any) -> Any:
        """Add nothing up: each tree answers for its own rows, so the axes are (tree, bag row)."""
        return terms[np.arange(self.trees)[:, None], self._bags]

    @property
    def selector(self) -> str:
        return "Uniform"

    @property
    def _bags(self) -> Ints:
        return np.nonzero(self.in_bag)[1].reshape(self.trees, -1)

    def observations(self, rows: int) -> tuple[Ints, tuple[str, ...]]:
        if rows != self.in_bag.shape[1]:
            raise InputError(f"X has {rows} rows, but the bags are of {self.in_bag.shape[1]}.")
        return self._bags, ("bag", "bag_row")

    def by_observation(self, values: Any) -> Any:
        return values[self._bags]

    def observation_weights(self, weights: Any) -> Any:
        return weights * self.bag_share if self.bag_share.size else weights[self._bags]

    def unseen(self) -> Bools | None:
        seen = self.bag_share == 1 if self.bag_share.size else self.in_bag
        return None if seen.all() else ~seen.T

    def spread(self, picks: Ints) -> Ints:
        """The mean of the trees varies far too little, so each draw takes one of them, in turn."""
        draws = np.arange(len(picks))
        return picks[draws, draws % self.trees, None]


@dataclass(frozen=True, kw_only=True, repr=False)
class BaggedForest(FixedLeafPrior):
    """Trees trained apart on random rows and columns, and then averaged.

    This is no joint posterior of the labels. It has out-of-bag scores in place of LOO, and its
    intervals are the spread of single trees, not credible intervals.

    Parameters
    ----------
    trees : int, default 50
    row_fraction, column_fraction : float, default 0.8 and 0.75
        What each tree sees, drawn once for all chains and without replacement.
    """

    max_depth: int = 5
    trees: int = 50
    row_fraction: float = 0.8
    column_fraction: float = 0.75

    _name = "bagged"
    _plan_types = dict.fromkeys(CONJUGATE, BaggedPlan)
    # Groups that all trees shared would count each label once for every bag that holds it.
    _learns_groups = False

    def __post_init__(self) -> None:
        self._set("trees", whole_number("trees", self.trees, 1, MAX_TREES))
        for name in ("row_fraction", "column_fraction"):
            self._set(name, number(name, number(name, getattr(self, name), 0, ends=False), 0, 1))
        super().__post_init__()

    @property
    def _structures(self) -> tuple[Node, ...]:
        return (Learn(),) * self.trees

    def _plan(self, problem: Problem) -> BaggedPlan:
        trees, rng = (
            self._trees(problem, self._leaf_prior(problem)),
            np.random.default_rng(problem.seed),
        )
        column, (feature,) = trees["column"], trees["feature"]
        allowed = np.unique(column[feature > 0])
        columns = math.ceil(self.column_fraction * len(allowed))
        weights, seen = problem.row_weights, []
        copies = None if weights is None or (weights % 1).any() else weights.astype(np.int64)
        bags = np.zeros((self.trees, problem.rows))
        for bag in bags:
            self._fill(rng, bag, copies)
            seen.append(feature * np.isin(column, rng.choice(allowed, columns, replace=False)))
        trees["feature"] = np.array(seen) / np.sum(seen, axis=1, keepdims=True)
        if copies is None:
            return BaggedPlan(**trees, in_bag=bags == 1)
        return BaggedPlan(**trees, in_bag=np.ones(bags.shape, bool), bag_share=bags)

    def _fill(self, rng: Generator, bag: Floats, copies: Ints | None) -> None:
        """Give a bag its share of each row. Each of a row's copies is drawn by itself."""
        size = len(bag) if copies is None else int(copies.sum())
        wanted = max(1, round(self.row_fraction * size))
        if copies is None:
            bag[rng.choice(size, wanted, replace=False)] = 1
        elif size < _MOST_DEALT:
            bag[:] = rng.multivariate_hypergeometric(copies, wanted) / copies
        else:
            bag[:] = rng.binomial(copies, self.row_fraction) / copies

    def prior(self, name: str, X: Any, **options: Any) -> NoReturn:
        """Refuse: there is no one likelihood that a larger model could build on."""
        raise InputError(
            "BaggedForest has no prior to put in a model, because each of its trees has a "
            "likelihood of its own. Fit it with pmf.fit, or use Forest or ProductForest."
        )
