"""What numbers and counts share: the mean is predicted, and a new outcome has an interval."""

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.families.base import Conjugate, Family, Shape
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import percent, plain

# The figures of a forecast: the mean, log p(y), P(Y < y) and P(Y ≤ y).
MEAN, LOG_DENSITY, BELOW, UP_TO = range(4)
_TAIL = 0.05
_BINS = 10
_ALL = slice(None)


def is_covered(forecast: Floats) -> Bools:
    """Mark the rows whose outcome is inside their 90% interval."""
    return (forecast[:, UP_TO] >= _TAIL) & (forecast[:, BELOW] < 1 - _TAIL)


class Numeric(Family):
    """An outcome that has an order and a mean, which is the last of its parameters."""

    quantity, cells, dtype, bounded = "mean", "numbers", np.float64, "the mean"
    average = "mean"
    exposed_parameters: ClassVar[int] = 1  # so many of the last ones grow with the exposure
    columns: ClassVar[tuple[str, ...]] = (
        "mean",
        "lower",
        "upper",
        "outcome_lower",
        "outcome_upper",
    )
    lacks: ClassVar[Mapping[str, str]] = {
        "classes": "it predicts a number. Call predict() or predict_draws(). To treat the target "
        "as classes, fit with family='categorical'.",
    }
    # Rows that were fitted are covered too often.
    shape_checks: ClassVar[Mapping[str, Shape]] = {
        "coverage": Shape("the share of rows inside their 90% intervals", "below")
    }

    @abstractmethod
    def cdf(self, parameters: Floats, values: Floats) -> Floats:
        """Return the probabilities of outcomes no larger than the values, which may be any."""

    @abstractmethod
    def quantile(self, pooled: Predictive, share: float) -> Floats:
        """Return each row's least outcome whose `cdf` reaches a share."""

    def share_up_to(self, pooled: Predictive, values: Floats, rows: Ints | slice = _ALL) -> Floats:
        """Return the `cdf` of some rows' mixtures, each at its own value."""
        weights = pooled.weights if pooled.weights.shape[2] == 1 else pooled.weights[:, :, rows]
        shares = self.cdf(pooled.parameters[:, :, rows], values)
        return np.asarray(replace(pooled, weights=weights).average(shares)[0])

    def _bracket(self, pooled: Predictive, share: float, slack: float = 0) -> tuple[Floats, Floats]:
        """Return bounds on a quantile by Cantelli's inequality, with some deviations to spare."""
        mean, sd = pooled.mean()[0, :, 0], np.sqrt(pooled.variance()[0, :, 0])
        odds = math.sqrt(share / (1 - share))
        return mean - sd * (1 / odds + slack), mean + sd * (odds + slack)

    def expected(self, parameters: Floats) -> Floats:
        means = parameters[..., -1:] if self.shape else parameters[..., None]
        return means if self.within is None else means.clip(*self.within)

    def exposed(self, parameters: Any, exposure: Any) -> Any:
        if exposure is None:
            return parameters
        if not self.shape:
            return parameters * exposure
        grows = 1.0 * (np.arange(*self.shape) >= self.shape[0] - self.exposed_parameters)
        return parameters * (exposure[..., None] * grows + (1 - grows))

    @property
    def quantities(self) -> tuple[Any, ...]:
        return (self.quantity,)

    def observed(self, values: np.ndarray) -> Floats:
        return np.asarray(values[..., None], float)

    def labelled(self, quantities: Floats, axis: str) -> tuple[Floats, dict[str, Any]]:
        return quantities[..., 0], {}

    def forecast(self, pooled: Predictive, values: np.ndarray) -> Floats:
        log_density = pooled.log_likelihood(values)[0]
        up_to = self.share_up_to(pooled, values)
        if self.discrete:
            below = np.maximum(up_to - np.exp(log_density), 0)
        else:  # only a limit can have a probability of its own
            below, rows = up_to.copy(), np.flatnonzero(np.isin(values, self.limits))
            below[rows] = self.share_up_to(pooled, np.nextafter(values[rows], -np.inf), rows)
        return np.column_stack([pooled.mean()[0, :, 0], log_density, below, up_to])

    def log_losses(self, forecast: Floats, values: np.ndarray) -> Floats:
        return -forecast[:, LOG_DENSITY]

    def scores(self, forecast: Floats, response: Response) -> dict[str, float]:
        error = forecast[:, MEAN] - response.values
        return {
            "log_loss": -response.average(forecast[:, LOG_DENSITY]),
            "rmse": math.sqrt(response.average(error**2)),
            "mae": response.average(np.abs(error)),
            "coverage": response.average(is_covered(forecast)),
        }

    def bin_edges(self, means: Floats) -> Floats:
        edges = np.unique(np.quantile(means, np.linspace(0, 1, _BINS + 1)))
        return edges if len(edges) > 1 else edges.repeat(2)

    def subject(self, target: str, quantity: int) -> str:
        return plain(f"{target} / {self.exposure}" if self.exposure else target)

    def wording(self, target: str, quantity: int, *, capital: bool = False) -> str:
        subject = self.subject(target, quantity)
        return subject if self.exposure else f"{'Mean' if capital else 'mean'} {subject}"

    def figures(self, mean: float, lower: float, upper: float) -> list[str]:
        """Show two digits of the interval's width, or else six of the mean."""
        if not upper > lower:
            return [f"{value:z.6g}" for value in (mean, lower, upper)]
        places = max(0, 1 - math.floor(math.log10(upper - lower)))
        return [f"{value:z,.{places}f}" for value in (mean, lower, upper)]

    def describe(self, target: str, response: Response) -> str:
        rate, zeros = response.rate, response.average(response.values == 0)
        per = f" for each unit of {plain(self.exposure)}" if self.exposure else ""
        shown, none = self.figures(rate, 0, rate / 10)[0], f", and is 0 in {percent(zeros)} of rows"
        return f"{plain(target)} averages {shown}{per}{none * bool(zeros)}."


class NumericLeaves(Conjugate):
    """What the conjugate leaves of numbers and of counts share."""

    def leaf_prior(self, centre: Floats, strength: float, given: Any) -> Floats:
        if given is not None:
            raise InputError(
                "leaf_prior counts classes, and this target is a number. Leave it out."
            )
        return self._default_prior(centre)

    @abstractmethod
    def _default_prior(self, centre: Floats) -> Floats:
        """Return a leaf's prior, scaled to the outcomes."""

    def leaf_argument(self, quantities: Floats) -> Any:
        return float(quantities[0])
