"""What the outcomes themselves say: how they are rounded, their limits, the families they allow."""

from typing import NamedTuple

import numpy as np

from pymc_forest.families.counts import LARGEST
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Floats

_NEARLY_ALL = 0.95  # of the rows; a few finer values do not make the others any finer
_LEAST_ROWS = 10  # fewer show no limit
_OFTEN = 0.1  # of the rows
# A typical whole number up to the first is a count, and one up to the last may be.
_SMALL_COUNT, _MEDIUM_COUNT, _LARGE_COUNT = 10, 100, 1000
COUNTS = ("poisson", "negative_binomial")


class Support(NamedTuple):
    """The families that can be, the simplest first."""

    families: tuple[str, ...]
    words: str  # what the target is
    is_count: bool = False  # whether only too little dispersion can speak for another family


def support_of(values: Floats) -> Support:
    """Say which families some outcomes allow."""
    if values.min() < 0:
        return Support(("normal", "student_t"), "can be negative")
    zeros = np.mean(values == 0)
    if zeros >= _OFTEN:
        support = Support(("hurdle_gamma", "normal", "student_t"), "is often zero")
    elif zeros:
        support = Support(("normal", "hurdle_gamma", "student_t"), "is never negative")
    else:
        support = Support(("normal", "gamma", "student_t"), "is always positive")
    if (values % 1).any() or values.max() > LARGEST:
        return support
    typical = np.median(values[values > 0]) if rounding_of(values) == 1 else np.inf
    if typical <= _SMALL_COUNT:
        return Support((*COUNTS, "normal"), "is a count", is_count=True)
    if typical <= _LARGE_COUNT:
        # Salaries in thousands are whole too, but never come near 0 as widely spread counts do.
        first = 2 if typical <= _MEDIUM_COUNT or values[values > 0].min() <= _SMALL_COUNT else 1
        families = (*COUNTS[:first], *support.families, *COUNTS[first:])
        return Support(families, "is a whole number, never negative")
    return support


def limits_of(response: Response) -> tuple[float, float] | None:
    """Return the limits that outcomes plainly keep: 0, and for shares 1 or 100."""
    values = response.values
    if values.min() < 0 or response.repeats.sum() < _LEAST_ROWS:
        return None
    return 0.0, 1.0 if values.max() <= 1 else 100.0 if values.max() == 100 else np.inf


def rounding_of(values: Floats) -> float:
    """Return the step to which some outcomes are rounded, or 0."""
    steps = _even_step(values), _least_step(values), _decimal_step(values)
    return max(*steps, float(not (values % 1).any()))


def _least_step(values: Floats) -> float:
    """Take the least gap between values, if all the others are multiples of it."""
    if len(gaps := np.diff(np.unique(values))) < 10 or gaps.max() > 1e6 * gaps.min():
        return 0.0
    places = gaps / gaps.min()
    return float(gaps.min()) if np.abs(places - places.round()).max() < 1e-6 else 0.0


def _even_step(values: Floats) -> float:
    """Find values that recur at even steps of any size, as inches do when given in centimetres."""
    distinct, rows = np.unique(values, return_counts=True)
    common = rows > max(1, len(values) / 1000)
    gaps = np.diff(distinct[common])
    if len(gaps) < 3 or rows[common].sum() < _NEARLY_ALL * len(values):
        return 0.0
    step = np.quantile(gaps, 0.5, method="lower")
    places = (distinct - distinct[rows.argmax()]) / step
    fits = np.abs(places - places.round()) < 0.02
    return float(step) if np.average(fits, weights=rows) >= _NEARLY_ALL else 0.0


def _decimal_step(values: Floats) -> float:
    """Try 5 and 1 times each power of ten. Zero is a multiple of them all, and says nothing."""
    reach, values = np.ptp(values), values[values != 0]
    if not reach:
        return 0.0
    top = np.floor(np.log10(reach))
    for step in np.outer(10.0 ** (top - np.arange(9)), [5, 1]).ravel():
        places = values / step
        fits = (np.abs(places - places.round()) < 1e-4) & (np.abs(places) > 0.5)
        if step <= reach / 4 and fits.mean() >= _NEARLY_ALL:
            return float(step)
    return 0.0
