"""Numbers with Normal noise. One sum is the mean, and another the logarithm of the noise σ.

A row's variance is least + σ². Without that floor, rows that the mean fits exactly would make the
posterior improper.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.graphs.sums import Part, Placed, SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp, log
from pymc_forest.samplers.additive.chain import SumChain
from pymc_forest.samplers.additive.likelihood import Row, expand_row, turn_to

NOISE, MEAN = 0, 1
_NOISE_SHARE = 0.1  # trees for the noise, for each tree of the mean
_LEAST_NOISE = 0.01  # in the target's standard deviations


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
    return (log(precision) - misfit) / 2, share * (misfit - 1), 2 * share**2


@turn_to.register(Numbers)
def _hold(numbers: Numbers, total: Floats, part: int) -> None:
    values, least, held = numbers
    for row in range(held.size):
        precision = 1 / (least + exp(2 * total[NOISE, row]))
        held[row] = precision if part == MEAN else (values[row] - total[MEAN, row]) ** 2


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalPlan(SumPlan):
    """A sum for the mean, and a few stumps that let the noise vary."""

    least_variance: float

    chain, named = SumChain, ("noise",)
    named_gains = {"noise": -0.5}  # so that the stumps add up to the log-precision  # noqa: RUF012
    note = "The trees' leaves add up to the mean. A few more trees set the noise."

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        mean, sd = centre[0], centre[1] ** 0.5
        # The exponential prior of the scale is densest where the noise is constant. Trees deeper
        # than stumps find a few rows that the mean can fit exactly, and predict worse.
        few = max(1, round(_NOISE_SHARE * trees))
        noise = Part(0, few, scale=(1, 1), intercept=(np.log(sd / 2), 1.5), stumps=True)
        return [noise, Part(mean, trees, scale=(2, 2 / sd))]

    @classmethod
    def own_fields(cls, centre: Floats) -> dict[str, Any]:
        return {"least_variance": _LEAST_NOISE**2 * centre[1]}

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"least_variance": Rule(float, (), TINY)}

    def inverse_link(self, total: Any, math: Any) -> Any:
        variance = self.least_variance + math.exp(2 * total[..., NOISE])
        return math.stack([variance, total[..., MEAN]], axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Numbers:
        return Numbers(
            placed(response.values), float(self.least_variance), placed(response.weights)
        )
