"""Where to cut a column of numbers or dates, at values that read well."""

import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pymc_forest.kernels.arrays import Floats
from pymc_forest.reading.spellings import moments_of

#: A cut in a tail must leave this many rows beyond it to be worth a feature.
_TAIL_ROWS = 5


def round_number(low: float, high: float) -> float:
    """Return the roundest x with low ≤ x < high, nearest the middle among equals."""
    if low <= 0 < high:
        return 0.0
    middle = Decimal(low) / 2 + Decimal(high) / 2
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(top, top - 25, -1):
        for step in (Decimal(5).scaleb(exponent), Decimal(1).scaleb(exponent)):
            below = math.floor(middle / step) * step
            for candidate in sorted((below, below + step), key=lambda x: abs(x - middle)):
                # Whole numbers may be too long for a float.
                value = int(candidate) if isinstance(low, int) else float(candidate)
                if low <= value < high:
                    return value
    return low


def round_date(low: float, high: float) -> float:
    """Return the start of the longest calendar unit with low ≤ x < high, in seconds."""
    middle = moments_of(np.array([(low + high) / 2]))
    for unit in ("Y", "M", "D", "h", "m", "s", "ms", "us"):
        start = middle.astype(f"datetime64[{unit}]")
        for candidate in (start, start + np.ones(1, dtype=f"timedelta64[{unit}]")):
            seconds = int(candidate.astype("datetime64[us]").astype(np.int64)[0]) / 10**6
            if low <= seconds < high:
                return seconds
    return low


def choose_cuts(
    points: Floats,
    counts: NDArray[Any],
    budget: int,
    rounder: Callable[[float, float], float],
    *,
    tails: bool = True,
) -> list[float]:
    """Return at most `budget` ascending cuts, each of which parts the values differently.

    The values are ascending ``points``, each with the weight of its rows.
    """
    if len(points) - 1 <= budget:
        return [rounder(points.item(i), points.item(i + 1)) for i in range(len(points) - 1)]
    weights = _cap_ties(counts.astype(np.float64), budget + 1)
    # The share of the weight below each gap between neighbouring values.
    shares = np.cumsum(weights)[:-1] / weights.sum()
    targets = _quantiles(budget, weights.sum() if tails else 0)
    room = np.diff(targets, prepend=0, append=1)
    slack = np.minimum(room[:-1], room[1:]) / 4
    cuts: list[float] = []
    free = 0
    for index, target in enumerate(targets):
        # Each cut leaves a gap for every later one, so that none of the budget is lost.
        distance = np.abs(shares[free : len(shares) - (budget - 1 - index)] - target)
        near = free + np.flatnonzero(distance <= max(slack[index], distance.min()))
        cuts.append(rounder(points.item(near[0]), points.item(near[-1] + 1)))
        free = int(np.searchsorted(points, cuts[-1], side="right"))
    return cuts


def _cap_ties(counts: Floats, bins: int) -> Floats:
    """Limit each value's weight to one bin's worth, since no cut can part a tie."""
    largest = np.sort(counts)[::-1][:bins]
    caps = (counts.sum() - np.cumsum(largest) + largest) / (bins - np.arange(bins))
    return np.minimum(counts, float(caps[np.argmax(largest <= caps)]))


def _quantiles(budget: int, rows: float) -> Floats:
    """Space cuts evenly, but for a few that halve each outermost bin again and again."""
    depth = min(budget // 7, 3)
    while depth and rows / (budget - 2 * depth + 1) / 2**depth < _TAIL_ROWS:
        depth -= 1
    bins = budget - 2 * depth + 1
    tail = 0.5 ** np.arange(depth, 0, -1) / bins
    return np.concatenate([tail, np.arange(1, bins) / bins, 1 - tail[::-1]])
