"""Measure a column of numbers or dates in whole steps, so that features can spell its values."""

import math
from typing import NamedTuple, Self

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.kernels.arrays import Floats, Ints

_ORIGIN, _LAST = 2 ** (DIGITS - 1), 2**DIGITS - 1  # the number 0 is for a missing value
_LEAST_STEPS = 1024  # across the training range, which leaves room for at least 7 ranges each side
_LONG_TAIL = 3.0  # times the range of the middle 80% of the different values


class Ruler(NamedTuple):
    """The steps of one column. All three are round in binary, so whole values fall on steps."""

    origin: float
    step: float
    # Beyond about this far from the origin the ruler is logarithmic, so that a long tail has little
    # leverage on a line. With 0 it is straight throughout.
    reach: float

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Make one for some training values, of which at least two differ."""
        least, low, middle, high, most = np.quantile(np.unique(values), [0, 0.1, 0.5, 0.9, 1])
        is_long = max(most - high, low - least) > _LONG_TAIL * (high - low)
        grain = _power_of_two(high - low) / 4
        bent = cls(float(round(middle / grain) * grain), 1.0, 4 * grain * bool(is_long))
        length = np.ptp(bent._distances(np.array([least, most])))
        return bent._replace(step=_power_of_two(length / _LEAST_STEPS))

    def _distances(self, values: Floats) -> Floats:
        away = values - self.origin
        return self.reach * np.arcsinh(away / self.reach) if self.reach else away

    def numbers(self, values: Floats) -> Ints:
        """Return each value's number. One that is further out than the ruler goes gets its end."""
        with np.errstate(over="ignore"):
            numbers = (_ORIGIN + np.rint(self._distances(values) / self.step)).clip(1, _LAST)
        return np.asarray(np.nan_to_num(numbers), np.int64)

    def between(self, low: Floats, high: Floats) -> Floats:
        """Return the values that are halfway along the ruler from some to others."""
        middle = (self._distances(low) + self._distances(high)) / 2
        return self.origin + (self.reach * np.sinh(middle / self.reach) if self.reach else middle)


def _power_of_two(value: float) -> float:
    """Round down to one."""
    return math.ldexp(0.5, math.frexp(value)[1])
