"""`ProductForest`, whose leaves are multiplied: its chain, its plan and its description."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from pymc_forest.arguments import MAX_TREES, whole_number
from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.families.categorical import Categorical
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.hyper import Hyper
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.product import Intensities, sweep_product
from pymc_forest.kernels.visits import make_visit
from pymc_forest.sampling.chains import Chain
from pymc_forest.sampling.table import Packed
from pymc_forest.specs.base import Spec
from pymc_forest.specs.columns import ColumnPlan, column_concentration
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node
from pymc_forest.specs.sums import DispersedRatePlan, RatePlan, RegressionPlan
from pymc_forest.specs.terms import ForestTermPlan, Summable
from pymc_forest.variables import LogNormal, Values, Variable

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

# With a smaller c, single trees carry whole effects and cannot give them up, so chains stick. Under
# the second, a leaf's log-odds outgrow what its probability can hold as a float.
_LEAST_PER_TREE, _LEAST_EVER = 0.02, 0.25
_CONCENTRATION_SPREAD = 1.5
# A class this far below a row's likeliest is out of the running, yet its weight is still a float,
# from which the kernel can recover what the trees add.
_RULED_OUT = -300.0
_MOST_THRESHOLDS, _MOST_FEATURES, _MOST_BYTES = 63, 4000, 30_000_000


class ProductChain(Chain["ProductPlan"]):
    """Edits with the leaves integrated out, given an exponential variable for each row."""

    full_sweeps, full_rows = 5, 3200

    def __init__(self, plan: "ProductPlan", table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        words, classes = len(self.data.rows), len(plan.leaf_prior)
        self.intensities = Intensities(
            weight=aligned(classes, WIDTH * words),
            trial=aligned(classes, WIDTH * words),
            room=aligned(WIDTH * words),
            log_gamma=np.zeros(WIDTH * np.diff(self.data.start).max() + 1),
            sizes=np.zeros(classes),
            visit=make_visit(self.data, plan.depth, classes),
        )
        self.hyper = Hyper(
            least=float(plan.least_concentration),
            centre=float(np.log(plan.leaf_prior[0])),
            spread=float(plan.concentration_spread),
            log_c=self.state.shared["concentration"],
        )
        # On a long table an edit is seldom taken, and costs little beside the rest of a visit.
        self.edits = int(np.clip(len(table.response) // 500, 10, 30))
        self.columns = plan.kernel_columns(self.state)
        self.log_weights = np.zeros((classes, WIDTH * words))
        self.set_offset(np.zeros((1, *plan.family.shape)))

    def set_offset(self, offset: Floats) -> None:
        super().set_offset(offset)
        log_weights = self.plan.family.log_weights(self.plan.base + offset)
        relative = log_weights - log_weights.max(axis=1, keepdims=True)
        self.log_weights[:, self.table.positions] = relative.clip(_RULED_OUT).T

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        return sweep_product(
            rng,
            self.intensities,
            self.hyper,
            self.columns,
            self.log_weights,
            self.scene,
            sweeps=sweeps,
            edits=self.edits,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ProductPlan(ColumnPlan):
    """Trees whose class probabilities are multiplied. ``leaf_prior`` is the centre of a prior."""

    family: Categorical
    least_concentration: float  # c is this plus the concentration
    concentration_spread: float  # the standard deviation of the concentration's logarithm

    chain, linked, renormalises = ProductChain, "log-odds", True
    note = "The trees' factors and the base rate are multiplied, then renormalised."

    @classmethod
    def of(cls, spec: Spec, problem: Problem) -> Self:
        family, size = Categorical(problem.family.classes), len(spec._structures)
        trees = spec._trees(problem, np.full(len(problem.centre), size / 2))
        return cls(
            **trees,
            base=np.asarray(family.link(family.compact(problem.centre), NUMPY)),
            concentration_spread=_CONCENTRATION_SPREAD,
            least_concentration=max(_LEAST_PER_TREE * size, _LEAST_EVER),
            column_concentration=column_concentration(trees),
        )

    def rules(self, rows: int) -> dict[str, Rule]:
        positive = ("least_concentration", "concentration_spread")
        return super().rules(rows) | dict.fromkeys(positive, Rule(float, (), TINY))

    def scales(self) -> list[Variable]:
        prior = np.log(self.leaf_prior[0]), self.concentration_spread
        return [LogNormal("concentration", {}, lambda _: prior)]

    def prior_given(self, shared: Values) -> Any:
        return (self.least_concentration + shared["concentration"]) * np.ones(len(self.leaf_prior))

    def term(self, leaf: Any, math: Any) -> Any:
        return self.family.link(leaf, math)

    def total(self, terms: Any, shared: Values, offset: Any) -> Any:
        return terms.sum(axis=0) if offset is None else terms.sum(axis=0) + offset

    def link(self, total: Any, math: Any) -> Any:
        return self.family.inverse_link(total + self.base, math)


@dataclass(frozen=True, kw_only=True, repr=False)
class ProductForest(Summable):
    """Trees whose leaves are multiplied: logit p(x) = offset + Σ logit θ_t(x).

    Leaves are Beta(c, c), with c = max(trees / 50, 0.25) + concentration and the concentration
    LogNormal(log(trees / 2), 1.5). The columns' probabilities are Dirichlet, centred on
    ``feature_prior``. The base rate is part of the offset.

    For a number the trees add up to the mean, and a tenth as many more let the noise vary. For a
    count they add up to the log-rate. Those leaves are Normal, with a learned scale.

    Parameters
    ----------
    trees : int, default 100
    """

    max_depth: int = 5
    split_decay: float = 1.0
    trees: int = 100

    _name = "product"
    _plan_types: ClassVar[Mapping[str, type[ColumnPlan]]] = {
        "categorical": ProductPlan,
        "normal": RegressionPlan,
        "poisson": RatePlan,
        "negative_binomial": DispersedRatePlan,
        "term": ForestTermPlan,
    }

    def __post_init__(self) -> None:
        self._set("trees", whole_number("trees", self.trees, 1, MAX_TREES))
        super().__post_init__()

    @property
    def _structures(self) -> tuple[Node, ...]:
        return (Learn(),) * self.trees

    def _usual_thresholds(self, rows: int, columns: int) -> int:
        """Edits cost the same however many cuts there are, so memory is the limit."""
        return max(
            31,
            min(
                _MOST_THRESHOLDS,
                _MOST_FEATURES // max(columns, 1),
                _MOST_BYTES // max(rows * columns, 1),
            ),
        )

    def _plan(self, problem: Problem) -> ColumnPlan:
        return self._plan_types[problem.family.name].of(self, problem)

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

        return embed(name, self, X, features, classes, base_rate, offset)
