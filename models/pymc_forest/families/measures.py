"""What the families of measured numbers share.

A fit may be given limits that its distribution does not know, such as 0 for a Normal of sales. The
likelihood ignores them. Means, the `cdf` and drawn outcomes are held within them.
"""

from abc import abstractmethod
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr

from pymc_forest.families.base import Shape
from pymc_forest.families.numeric import Numeric
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import plain

FARTHEST = 1e100  # beyond it, sums of squares and their products leave the range of floats
_MOST_SHIFT = 1.3  # in standard deviations; more would leave no outcome above the limit


class Measure(Numeric):
    """An outcome that has a density. The first of its parameters is the square of its noise."""

    discrete = False
    lacks: ClassVar[Mapping[str, str]] = {
        **Numeric.lacks,
        "rootogram": "that is for counts. See plot('residuals').",
    }
    shape_checks: ClassVar[Mapping[str, Shape]] = {
        "skew": Shape("the residuals' skew"),
        "tails": Shape("the residuals' long tails", "above"),  # short ones do no harm
        **Numeric.shape_checks,
    }

    @abstractmethod
    def _cdf(self, parameters: Floats, values: Floats) -> Floats:
        """Return the distribution's own `cdf`, at values within the `limits`."""

    @abstractmethod
    def _draw(self, parameters: Floats, rng: Generator) -> Floats:
        """Draw from the distribution itself."""

    @abstractmethod
    def errors(self, parameters: Floats, values: Floats) -> Floats:
        """Return the outcomes' errors in the units of the noise, or NaN where they have none."""

    def _before_holding(self, parameters: Floats) -> Floats:
        """Return the parameters of the distribution whose outcomes are to be held."""
        return parameters

    def cdf(self, parameters: Floats, values: Floats) -> Floats:
        low, high = self.limits
        shares = self._cdf(self._before_holding(parameters), values.clip(low, high))
        return np.where(values < low, 0, np.where(values >= high, 1, shares))

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        return self._draw(self._before_holding(parameters), rng).clip(*self.limits)

    def quantile(self, pooled: Predictive, share: float) -> Floats:
        from scipy.optimize.elementwise import find_root

        ends = self._bracket(pooled, share, 2 * _MOST_SHIFT * bool(self.within))
        low, high = (end.clip(*self.limits) for end in ends)

        def excess(part: Any, row: Any) -> Any:
            return self.share_up_to(pooled, low[row] + part * (high - low)[row], row) - share

        # A limit can hold the whole share, and is then the answer.
        found = find_root(
            excess, (0, 1 - 1e-12), args=(np.arange(len(low)),), tolerances={"xatol": 1e-9}
        )
        at_limit = np.where(found.f_bracket[0] >= 0, low, high)
        return np.where(found.success, low + found.x * (high - low), at_limit)

    def standard(self, response: Response) -> tuple[float, float]:
        mean = response.average(response.values)
        return mean, response.average((response.values - mean) ** 2) ** 0.5

    def shapes(self, values: np.ndarray, residual: Floats) -> dict[str, Floats]:
        squares = residual**2
        return {"skew": squares * residual, "tails": squares**2}


class Symmetric(Measure):
    """A real number, whose noise is added to its mean."""

    support = (-np.inf, np.inf)

    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        return ~(np.abs(values) < FARTHEST), f"a number must be finite and under {FARTHEST:g}"

    def errors(self, parameters: Floats, values: Floats) -> Floats:
        return values - parameters[..., -1]

    def centre(self, response: Response) -> Floats:
        values = response.values.clip(*self.noise.usual)
        mean = response.average(values)
        return np.array([mean, response.average((values - mean) ** 2)])

    def _before_holding(self, parameters: Floats) -> Floats:
        """Raising the outcomes below a limit would raise their mean, so first lower them all.

        A profile was learned from outcomes that kept the limits, and needs no such help.
        """
        if self.within is None or self.noise.profile:
            return parameters
        moved, (low, high) = parameters.copy(), self.within
        mean, sd = moved[..., -1], np.sqrt(parameters[..., 0])
        down, up = (np.interp(room / sd, *_shifts()) for room in (mean - low, high - mean))
        mean += sd * (up - down)
        return moved

    def describe(self, target: str, response: Response) -> str:
        mean, sd = self.standard(response)
        centre, _, spread = self.figures(mean, sd - sd / 10, sd)
        return f"{plain(target)} has mean {centre} and standard deviation {spread}."


@cache
def _shifts() -> tuple[Floats, Floats]:
    """Return means of max(0, t + z) for a standard Normal z, and how far each is above its t."""
    t = np.linspace(-1.2, 8, 461)
    means = t * ndtr(t) + np.exp(-(t**2) / 2) / np.sqrt(2 * np.pi)
    return means, means - t
