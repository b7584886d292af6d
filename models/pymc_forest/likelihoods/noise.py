"""What the likelihoods of measured numbers share: a first part, the logarithm of the noise σ.

The noise's square is least + σ². Without that floor, rows that the mean fits exactly would make the
posterior improper. A value that is rounded to a step has an error whose variance is step² / 12, and
the floor is never below that.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from pymc_forest.families.base import Noise
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.graphs.sums import Part, SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.samplers.additive.chain import SumChain

NOISE = 0
_NOISE_SHARE = 0.1  # trees for the noise, for each tree of the mean
_LEAST_NOISE = 1e-6  # of the outcomes' spread; the trees' leaves are kept to seven digits


def noise_part(spread: float, trees: int) -> Part:
    """Return the priors of the noise, given the outcomes' spread and the mean's trees.

    The exponential prior of the scale is densest where the noise is constant. Trees deeper than
    stumps find a few rows that the mean can fit exactly, and predict worse.
    """
    few = max(1, round(_NOISE_SHARE * trees))
    return Part(0, few, scale=(1, 1), intercept=(np.log(spread / 2), 1.5), stumps=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class NoisyPlan(SumPlan):
    """A noise that is constant, or that a few stumps let vary."""

    least_variance: float

    chain = SumChain
    named: ClassVar[tuple[str, ...]] = ("noise",)
    named_gains = {"noise": -0.5}  # so that the stumps add up to the log-precision  # noqa: RUF012

    @classmethod
    def units(cls, centre: Floats) -> tuple[float, float]:
        """Return the outcomes' spread in the noise's units, and what one of those units is."""
        return centre[1] ** 0.5, 1.0

    @classmethod
    def heeding(cls, parts: list[Part], noise: Noise) -> list[Part]:
        return parts if noise.varies else [Part(intercept=parts[NOISE].intercept), *parts[1:]]

    @classmethod
    def own_fields(cls, centre: Floats, noise: Noise) -> dict[str, Any]:
        spread, unit = cls.units(centre)
        least = max(noise.step / unit / 12**0.5, noise.least, _LEAST_NOISE * spread)
        return {"least_variance": np.float64(least) ** 2}

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"least_variance": Rule(float, (), TINY)}

    def variance(self, total: Any, math: Any) -> Any:
        """Return the square of the rows' noise, given their parts."""
        return self.least_variance + math.exp(2 * total[..., NOISE])
