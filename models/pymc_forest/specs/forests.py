"""The three forests. `Tree` describes the arguments that they share with it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import numpy as np
import pandas as pd

from pymc_forest.arguments import MAX_TREES, number, whole_number
from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import BaggedPlan, MixturePlan, ProductPlan
from pymc_forest.specs.base import FixedLeafPrior, Spec
from pymc_forest.specs.given import predict_given
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node, as_structure

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

_FOREST_TREES = 12
_WEIGHT_CONCENTRATION = 1.0  # sparser weights predict a little better, and mix much worse
_COLUMN_CONCENTRATION = 0.5  # under 1, so that useless columns fade
_CONCENTRATION_SPREAD = 1.5


@dataclass(frozen=True, kw_only=True, repr=False)
class Forest(FixedLeafPrior):
    """Trees whose likelihoods are averaged: p(x) = Σ w_t θ_t(x).

    An average of flat leaves cannot get far from the base rate, so by default a leaf's
    pseudo-counts sum to only 0.4.

    Parameters
    ----------
    trees : int, optional
        By default 12, or the number of structures.
    weights : {"learned", "equal"}
        Learned weights have a flat Dirichlet prior.
    structures : sequence, optional
        What is known of each tree, as for `Tree`.
    """

    max_depth: int = 6
    trees: int | None = None
    weights: Literal["learned", "equal"] = "learned"
    structures: Sequence[Any] | None = None

    _name = "forest"
    _plan_type = MixturePlan
    _strength = 0.4

    def __post_init__(self) -> None:
        if self.weights not in ("learned", "equal"):
            raise InputError(f'weights must be "learned" or "equal", not {self.weights!r}.')
        trees = _FOREST_TREES
        if self.structures is not None:
            if not isinstance(self.structures, list | tuple) or not self.structures:
                raise InputError(f"structures must list some trees, but is {self.structures!r}.")
            self._set("structures", tuple(map(as_structure, self.structures)))
            trees = len(self.structures)
            if self.trees not in (None, trees):
                raise InputError(
                    f"trees is {self.trees}, but there are {trees} structures. Leave trees out, "
                    "or add Learn() for each tree that is not given."
                )
        trees = trees if self.trees is None else self.trees
        self._set("trees", whole_number("trees", trees, 1, MAX_TREES))
        super().__post_init__()

    @property
    def _structures(self) -> tuple[Node, ...]:
        return tuple(self.structures or [Learn()] * (self.trees or _FOREST_TREES))

    def _plan(self, problem: Problem) -> MixturePlan:
        learned = self.weights == "learned" and self.trees != 1
        return MixturePlan(
            **self._trees(problem, self._alpha(problem)),
            weight_concentration=_WEIGHT_CONCENTRATION if learned else 0.0,
        )

    def predict_proba(self, table: Any) -> pd.DataFrame:
        """Return the plain mean of the trees' probabilities, if all of them are wholly given."""
        return predict_given(self._structures, table)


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
    _plan_type = BaggedPlan

    def __post_init__(self) -> None:
        self._set("trees", whole_number("trees", self.trees, 1, MAX_TREES))
        for name in ("row_fraction", "column_fraction"):
            self._set(name, number(name, number(name, getattr(self, name), 0, ends=False), 0, 1))
        super().__post_init__()

    @property
    def _structures(self) -> tuple[Node, ...]:
        return (Learn(),) * self.trees

    def _plan(self, problem: Problem) -> BaggedPlan:
        trees, rng = self._trees(problem, self._alpha(problem)), np.random.default_rng(problem.seed)
        column, (feature,) = trees["column"], trees["feature"]
        allowed = np.unique(column[feature > 0])
        columns = math.ceil(self.column_fraction * len(allowed))
        rows = max(1, round(self.row_fraction * problem.rows))
        in_bag, seen = np.zeros((self.trees, problem.rows), bool), []
        for bag in in_bag:
            bag[rng.choice(problem.rows, rows, replace=False)] = True
            seen.append(feature * np.isin(column, rng.choice(allowed, columns, replace=False)))
        trees["feature"] = np.array(seen) / np.sum(seen, axis=1, keepdims=True)
        return BaggedPlan(**trees, in_bag=in_bag)

    def prior(self, name: str, X: Any, **options: Any) -> NoReturn:
        """Refuse: there is no one likelihood that a larger model could build on."""
        raise InputError(
            "BaggedForest has no prior to put in a model, because each of its trees has a "
            "likelihood of its own. Fit it with pmf.fit, or use Forest or ProductForest."
        )


@dataclass(frozen=True, kw_only=True, repr=False)
class ProductForest(Spec):
    """Trees whose leaves are multiplied: logit p(x) = offset + Σ logit θ_t(x).

    Leaves are Beta(c, c), with c = 0.25 + concentration and the concentration
    LogNormal(log(trees / 2), 1.5). The columns' probabilities are Dirichlet, centred on
    ``feature_prior``. The base rate is part of the offset.

    Parameters
    ----------
    trees : int, default 50
    """

    max_depth: int = 5
    split_decay: float = 1.0
    trees: int = 50

    _name = "product"
    _plan_type = ProductPlan
    _thresholds = 31

    def __post_init__(self) -> None:
        self._set("trees", whole_number("trees", self.trees, 1, MAX_TREES))
        super().__post_init__()

    @property
    def _structures(self) -> tuple[Node, ...]:
        return (Learn(),) * self.trees

    def _plan(self, problem: Problem) -> ProductPlan:
        return ProductPlan(
            **self._trees(problem, np.full(len(problem.base_rate), self.trees / 2)),
            log_base=np.log(problem.base_rate),
            concentration_spread=_CONCENTRATION_SPREAD,
            column_concentration=_COLUMN_CONCENTRATION,
        )

    def prior(
        self,
        name: str,
        X: Any,
        *,
        features: Any = None,
        classes: int = 2,
        base_rate: float | Sequence[float] | None = None,
        offset: Any = None,
    ) -> "TensorVariable":
        """Add the variables to the PyMC model in context, and return each row's probability.

        The arguments are those of `Tree.prior`, and one more.

        Parameters
        ----------
        offset : tensor, optional
            Added to the log-odds: a scalar or (rows,), or with more classes (rows, classes).
            It may depend on other variables, which PyMC's own steps then sample.
        """
        from pymc_forest.specs.embedding import embed

        return embed(name, self._plan, X, features, classes, base_rate, offset)
