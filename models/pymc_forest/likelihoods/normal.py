"""Numbers with Normal noise. One sum is the mean, and another the logarithm of the noise σ."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.families.response import Response
from pymc_forest.graphs.sums import Part, Placed
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp, log
from pymc_forest.likelihoods.noise import NOISE, NoisyPlan, noise_part
from pymc_forest.samplers.additive.likelihood import Row, expand_row, restrained, turn_to

MEAN = 1


class Numbers(NamedTuple):
    """The outcomes."""

    values: Floats  # (position,)
    least: float
    held: Floats  # (position,) the precision while the mean changes, and else the squared error


@expand_row.register(Numbers)
def _expand(numbers: Numbers, total: Floats, part: int, value: float, row: int) -> Row:
    if part == MEAN:
        error, precision = numbers.values[row] - value, numbers.held[row]
        return -precision * error**2 / 2, precision * error, precision
    square = exp(2 * value)
    precision = 1 / (numbers.least + square)
    misfit, share = precision * numbers.held[row], precision * square
    slope = share * (misfit - 1)
    return (log(precision) - misfit) / 2, slope, restrained(slope, 2 * share**2)


@turn_to.register(Numbers)
def _hold(numbers: Numbers, rng: Generator, total: Floats, part: int) -> None:
    values, least, held = numbers
    for row in range(held.size):
        precision = 1 / (least + exp(2 * total[NOISE, row]))
        held[row] = precision if part == MEAN else (values[row] - total[MEAN, row]) ** 2


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalPlan(NoisyPlan):
    """A sum for the mean, and the noise."""

    has_floor = True
    note = "The trees' leaves add up to the mean. A few more trees may set the noise."

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        mean, sd = centre[0], centre[1] ** 0.5
        return [noise_part(sd, trees), Part(mean, trees, scale=(2, 2 / sd))]

    def inverse_link(self, total: Any, math: Any) -> Any:
        return math.stack([self.variance(total, math), total[..., MEAN]], axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Numbers:
        return Numbers(
            placed(response.values), float(self.least_variance), placed(response.weights)
        )
