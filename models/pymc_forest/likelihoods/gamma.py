"""Gamma amounts. One sum is the logarithm of the mean, and another that of the relative noise σ.

The shape α is 1 / (least + σ²). With r the amount over its mean, the log-density is

    α (1 + log r - r) + α log α - α - log Γ(α) - log amount.

Where α is constant, the mean's slopes add up to 0 when the r average 1, whatever their true shape.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.families.response import Response
from pymc_forest.graphs.sums import Part, Placed
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp, log, stirling_error
from pymc_forest.likelihoods.noise import NOISE, NoisyPlan, noise_part
from pymc_forest.samplers.additive.likelihood import Row, expand_row, restrained, turn_to

_LEAST_SPREAD = 0.01  # of the priors, should all amounts be the same
_STEP = 1e-4


class Amounts(NamedTuple):
    """The outcomes."""

    rates: Floats  # (position,) the amounts for one unit of exposure
    least: float
    held: Floats  # (position,) 1 + log r - r while the noise changes, and else α


@expand_row.register(Amounts)
def _expand(amounts: Amounts, total: Floats, part: int, value: float, row: int) -> Row:
    held = amounts.held[row]
    if part != NOISE:
        ratio = amounts.rates[row] * exp(-value)
        return -held * (value + ratio), held * (ratio - 1), held * ratio
    square = exp(2 * value)
    alpha = 1 / (amounts.least + square)
    # By log α: the slope of Stirling's error is a difference, and the precision is within 3%.
    error_slope = (stirling_error(alpha * (1 + _STEP)) - stirling_error(alpha * (1 - _STEP))) / 2
    slope, precision = alpha * held + 0.5 - error_slope / _STEP, 0.5 + 1 / (6 * alpha + 2)
    gain = -2 * square * alpha  # of log α, for a step in the value
    log_density = alpha * held + log(alpha) / 2 - stirling_error(alpha)
    return log_density, gain * slope, restrained(gain * slope, gain**2 * precision)


@turn_to.register(Amounts)
def _hold(amounts: Amounts, rng: Generator, total: Floats, part: int) -> None:
    rates, least, held = amounts
    for row in range(held.size):
        if part == NOISE:
            ratio = rates[row] * exp(-total[len(total) - 1, row])
            held[row] = 1 + log(ratio) - ratio
        else:
            held[row] = 1 / (least + exp(2 * total[NOISE, row]))


@dataclass(frozen=True, eq=False, kw_only=True)
class GammaPlan(NoisyPlan):
    """A sum for the logarithm of the mean, and the noise."""

    linked = "log mean"
    note = "The trees' leaves add up to the logarithm of the mean."

    @classmethod
    def units(cls, centre: Floats) -> tuple[float, float]:
        return max(centre[1], _LEAST_SPREAD), centre[2]

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        spread = cls.units(centre)[0]
        return [noise_part(spread, trees), Part(np.log(centre[0]), trees, scale=(2, 2 / spread))]

    def inverse_link(self, total: Any, math: Any) -> Any:
        return math.stack([self.variance(total, math), math.exp(total[..., 1])], axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Any:
        rates = placed(response.values / response.exposures)
        return Amounts(rates, float(self.least_variance), np.ones(len(rates)))
