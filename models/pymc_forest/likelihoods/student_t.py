"""Numbers with Student's noise. The parts are log σ, log(ν - 2) and the mean."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.families.base import Noise
from pymc_forest.families.response import Response
from pymc_forest.graphs.sums import Part, Placed
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp, log, log_gamma
from pymc_forest.likelihoods.noise import NOISE, NoisyPlan, noise_part
from pymc_forest.samplers.additive.likelihood import Row, expand_row, turn_to

DEGREES, MEAN = 1, 2
_NO_TAILS = Part(intercept=(np.log(1e4), 0.1))


class Scattered(NamedTuple):
    """The outcomes, and what is kept of the other parts. Each array is (position,)."""

    values: Floats
    least: float
    variance: Floats
    nu: Floats


@expand_row.register(Scattered)
def _expand(numbers: Scattered, total: Floats, part: int, value: float, row: int) -> Row:
    """The precisions are expected ones, since the second derivatives change sign in the tails."""
    variance, nu = numbers.variance[row], numbers.nu[row]
    if part == MEAN:
        error = numbers.values[row] - value
        spread = nu * variance + error**2
        precision = (nu + 1) / ((nu + 3) * variance)
        return -(nu + 1) / 2 * log(spread / (nu * variance)), (nu + 1) * error / spread, precision
    squared = (numbers.values[row] - total[MEAN, row]) ** 2
    if part == DEGREES:
        nu = 2 + exp(value)
        height = log_gamma((nu + 1) / 2) - log_gamma(nu / 2) - log(nu) / 2
        return height - (nu + 1) / 2 * log(1 + squared / (nu * variance)), 0.0, 0.0
    square = exp(2 * value)
    variance = numbers.least + square
    misfit, share = squared / (nu * variance), square / variance
    slope = share * ((nu + 1) * misfit / (1 + misfit) - 1)
    return -(log(variance) + (nu + 1) * log(1 + misfit)) / 2, slope, 2 * share**2 * nu / (nu + 3)


@turn_to.register(Scattered)
def _hold(numbers: Scattered, rng: Generator, total: Floats, part: int) -> None:
    _, least, variance, nu = numbers
    for row in range(nu.size):
        variance[row], nu[row] = least + exp(2 * total[NOISE, row]), 2 + exp(total[DEGREES, row])


@dataclass(frozen=True, eq=False, kw_only=True)
class StudentPlan(NoisyPlan):
    """A sum for the mean, the noise, and one ν for all rows."""

    named = ("noise", "degrees")
    has_floor = True
    note = "The trees' leaves add up to the mean. A few more trees may set the noise."

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        mean, sd = centre[0], centre[1] ** 0.5
        degrees = Part(intercept=(1.5, 1.5))
        return [noise_part(sd, trees), degrees, Part(mean, trees, scale=(2, 2 / sd))]

    @classmethod
    def heeding(cls, parts: list[Part], noise: Noise) -> list[Part]:
        first, degrees, mean = super().heeding(parts, noise)
        return [first, degrees if noise.has_tails else _NO_TAILS, mean]

    def inverse_link(self, total: Any, math: Any) -> Any:
        nu = 2 + math.exp(total[..., DEGREES])
        return math.stack([self.variance(total, math), nu, total[..., MEAN]], axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Scattered:
        values = placed(response.values)
        return Scattered(values, float(self.least_variance), *np.ones((2, len(values))))
