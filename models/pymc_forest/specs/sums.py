"""`ProductForest` for numbers and counts: sums of Normal leaves. Its plans and their chains."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from pymc_forest.errors import InputError
from pymc_forest.families.leaves import StandardLeaves
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.effects import Level, Term, make_term
from pymc_forest.kernels.factors import Factors
from pymc_forest.kernels.rates import DispersedEvents, Events, sweep_rates
from pymc_forest.kernels.regression import Errors, Regression, sweep_regression
from pymc_forest.sampling.chains import Chain, Pace
from pymc_forest.sampling.table import Packed
from pymc_forest.specs.base import Spec
from pymc_forest.specs.columns import ColumnPlan, column_concentration
from pymc_forest.specs.problem import Problem
from pymc_forest.variables import Gamma, LogNormal, Values, Variable

_SCALE_SHAPE = 2.0  # of the Gamma prior of the sum's standard deviation
_NOISE_SHARE = 0.1  # trees for the noise, for each tree of the mean
_NOISE_SCALE = (1.0, 1.0)  # exponential: densest where the noise is constant
_NOISE_SPREAD = 1.5  # of log σ, about half the target's standard deviation
_LEAST_NOISE = 0.01  # in the target's standard deviations
_DISPERSION = (1.0, 2.0)  # the mean and standard deviation of log α
_EDITS = 10


class SumChain[P: "SumPlan"](Chain[P]):
    """What the chains of sums share."""

    full_sweeps, full_rows, tallies = 5, 3200, 2
    # Where the noise is small, the means are as good after two rounds as they will get, and
    # settling would take tens of budgets.
    pace = Pace(budget=3, hoped_for=1)

    def __init__(self, plan: P, table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        self.columns = plan.kernel_columns(self.state)
        self.factors = Factors(*aligned(len(Factors._fields), len(self.data.weight)))

    def _term(self, trees: range, scale: str, prior: Floats) -> Term:
        return make_term(self.data, self.plan.depth, trees, self.state.shared[scale], prior)


@dataclass(frozen=True, eq=False, kw_only=True)
class SumPlan(ColumnPlan):
    """Trees of standard Normal leaves. The variable ``scale`` is the sum's standard deviation."""

    scale_prior: Floats  # the shape and rate of a Gamma

    leaf_kind = StandardLeaves()

    @classmethod
    def _fields(cls, spec: Spec, problem: Problem, scale: float, extra: int = 0) -> dict[str, Any]:
        trees = spec._trees(problem, np.ones(1), cls.leaf_kind, extra)
        prior = np.array([_SCALE_SHAPE, _SCALE_SHAPE / scale])
        return trees | {"column_concentration": column_concentration(trees), "scale_prior": prior}

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"scale_prior": Rule(float, (2,), TINY)}

    def scales(self) -> list[Variable]:
        return [Gamma("scale", {}, lambda _: tuple(self.scale_prior))]

    def _loading(self, scale: Any, trees: slice, part: int) -> Any:
        """Return the loadings (..., tree, part) of a term that some trees make."""
        marks = np.zeros((self.trees, self.base.size))
        marks[trees, part] = 1
        return scale[..., None, None] * (marks / np.sqrt(marks.sum()))

    def total(self, terms: Any, shared: Values, offset: Any) -> Any:
        total, level = terms.T @ self.loadings(shared), self.level(shared)
        total = total if self.base.ndim else total[:, 0]
        return total if level is None else total + level


class RegressionChain(SumChain["RegressionPlan"]):
    """Backfits the mean, and then the noise."""

    def __init__(self, plan: "RegressionPlan", table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        residual, precision, log_base = aligned(3, len(self.data.weight))
        first = plan.trees - plan.extra_trees
        self.model = Regression(
            centred=table.placed(table.response.values - plan.base[1]),
            errors=Errors(residual, float(plan.least_variance)),
            precision=precision,
            log_base=log_base,
            mean=self._term(range(first), "scale", plan.scale_prior),
            noise=self._term(range(first, plan.trees), "noise_scale", plan.noise_scale_prior),
            sigma=Level(self.state.shared["noise"], plan.noise_prior),
            factors=self.factors,
        )

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        return sweep_regression(
            rng, self.model, self.columns, self.scene, sweeps, _EDITS, not tuning
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionPlan(SumPlan):
    """A sum for the mean. The last trees make another, whose exponential divides the variance."""

    noise_trees: int
    noise_prior: Floats  # the mean and standard deviation of log σ
    noise_scale_prior: Floats  # as ``scale_prior``, for the log-variance
    least_variance: float

    chain = RegressionChain
    note = "The trees' leaves add up to the mean. A few more trees set the noise."

    def __post_init__(self) -> None:
        if not (1 <= self.noise_trees < self.trees and self.noise_prior[1] > 0):
            raise InputError("The noise needs some of the trees, and a prior with some spread.")

    @classmethod
    def of(cls, spec: Spec, problem: Problem) -> Self:
        mean, sd = problem.centre[0], problem.centre[1] ** 0.5
        extra = max(1, round(_NOISE_SHARE * len(spec._structures)))
        trees = cls._fields(spec, problem, sd, extra)
        # Stumps. Deeper ones find a few rows that the mean can fit exactly, and predict worse.
        trees["stop"][-extra:, 1:] = 1
        return cls(
            **trees,
            base=np.array([0, mean]),
            noise_trees=extra,
            noise_prior=np.array([np.log(sd / 2), _NOISE_SPREAD]),
            noise_scale_prior=np.array(_NOISE_SCALE),
            least_variance=(_LEAST_NOISE * sd) ** 2,
        )

    @property
    def extra_trees(self) -> int:
        return int(self.noise_trees)

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {
            "noise_trees": Rule(np.int64, ()),
            "noise_prior": Rule(float, (2,)),
            "noise_scale_prior": Rule(float, (2,), TINY),
            "least_variance": Rule(float, (), TINY),
        }

    def scales(self) -> list[Variable]:
        return [
            *super().scales(),
            LogNormal("noise", {}, lambda _: tuple(self.noise_prior)),
            Gamma("noise_scale", {}, lambda _: tuple(self.noise_scale_prior)),
        ]

    def loadings(self, shared: Values) -> Any:
        mean = self._loading(shared["scale"], slice(-self.extra_trees), 1)
        return mean - self._loading(shared["noise_scale"], slice(-self.extra_trees, None), 0)

    def level(self, shared: Values) -> Any:
        return np.log(shared["noise"])[..., None] * np.array([2.0, 0.0])

    def link(self, total: Any, math: Any) -> Any:
        variance = self.least_variance + math.exp(total[..., 0])
        return math.stack([variance, total[..., 1] + self.base[1]], axis=-1)


class RateChain(SumChain["RatePlan"]):
    """Updates each tree by a Poisson stand-in."""

    def __init__(self, plan: "RatePlan", table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        response = table.response
        self.term = self._term(range(plan.trees), "scale", plan.scale_prior)
        self.events = plan.events(table.placed(response.values), self.state.shared)
        self.log_base = table.placed(plan.base.flat[-1] + np.log(response.exposures))
        # The family counts this among its constants, and here it is part of each row's mean.
        self._counted = float(response.weights @ (response.values * np.log(response.exposures)))

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        return -self._counted + sweep_rates(
            rng,
            self.term,
            self.factors,
            self.events,
            self.log_base,
            self.columns,
            self.scene,
            sweeps=sweeps,
            edits=_EDITS,
            exact=not tuning,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class RatePlan(SumPlan):
    """A sum for the log-rate of Poisson counts."""

    chain, linked = RateChain, "log rate"
    note = "The trees' leaves add up to the logarithm of the rate."

    @classmethod
    def of(cls, spec: Spec, problem: Problem) -> Self:
        return cls(**cls._fields(spec, problem, 1.0), base=np.asarray(np.log(problem.centre[0])))

    def events(self, counts: Floats, held: Values) -> Any:
        """Return the counts as the kernels take them."""
        return Events(counts)

    def loadings(self, shared: Values) -> Any:
        return self._loading(shared["scale"], slice(None), -1)

    def link(self, total: Any, math: Any) -> Any:
        return math.exp(total + self.base)


@dataclass(frozen=True, eq=False, kw_only=True)
class DispersedRatePlan(RatePlan):
    """The same for negative binomial counts, with one dispersion."""

    dispersion_prior: Floats  # the mean and standard deviation of log α

    def __post_init__(self) -> None:
        if not self.dispersion_prior[1] > 0:
            raise InputError("The dispersion needs a prior with some spread.")

    @classmethod
    def of(cls, spec: Spec, problem: Problem) -> Self:
        return cls(
            **cls._fields(spec, problem, 1.0),
            base=np.array([0, np.log(problem.centre[0])]),
            dispersion_prior=np.array(_DISPERSION),
        )

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"dispersion_prior": Rule(float, (2,))}

    def scales(self) -> list[Variable]:
        dispersion = LogNormal("dispersion", {}, lambda _: tuple(self.dispersion_prior))
        return [*super().scales(), dispersion]

    def events(self, counts: Floats, held: Values) -> Any:
        return DispersedEvents(counts, Level(held["dispersion"], self.dispersion_prior))

    def level(self, shared: Values) -> Any:
        return np.log(shared["dispersion"])[..., None] * np.array([1.0, 0.0])
