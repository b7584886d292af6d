"""`BaggedForest`, whose trees learn apart."""

import math
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from numpy.random import Generator

from pymc_forest.arguments import MAX_TREES, number, whole_number
from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.samplers.single.bagged import BaggedPlan
from pymc_forest.specs.base import CONJUGATE, FixedLeafPrior
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node

_MOST_DEALT = 10**9  # NumPy's limit for drawing without replacement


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
    max_depth : int, default 5
    split_prob, split_decay, feature_prior, leaf_prior
        As for `Tree`.

    Examples
    --------
    >>> pmf.BaggedForest(trees=100, column_fraction=0.5)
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
        trees = self._trees(problem, self._leaf_prior(problem))
        rng = np.random.default_rng(problem.seed)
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
