"""Draw many Pólya-Gamma(1, tilt) variables at once, by rejection.

Four times such a variable is the time x at which a Brownian motion with the drift |tilt| / 2 leaves
the interval (-1, 1). The proposal is the time at which it first reaches 1, an inverse Gaussian.
Whatever the drift, the ratio of their densities is a constant times

    1 - 3q + 5q³ - 7q⁶ + ...,  with q = exp(-4 / x); or, which is the same,
    (πx / 2)^(3/2) exp(1 / 2x - π²x / 8) (1 - 3q + 5q³ - ...),  with q = exp(-π²x).

With the smaller q, three terms give all of a float's digits. At least half the proposals are kept.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.elementary import exp


class Trials(NamedTuple):
    """Room for the rows that have no draw yet. Each array is (row,)."""

    row: Ints
    drift: Floats
    time: Floats  # at first the square of a standard Normal
    choice: Floats  # a uniform number, to pick one of the two times that this square allows
    margin: Floats  # at first the uniform number that judges the proposal

    @staticmethod
    def blank(rows: int) -> "Trials":
        """Make room for so many rows."""
        return Trials(np.zeros(rows, np.int64), *np.zeros((4, rows)))


@routine
def draw_polya_gamma(rng: Generator, tilts: Floats, trials: Trials) -> None:
    """Replace each tilt by a draw. The arithmetic has a loop of its own, so that it vectorises."""
    (rows, drift, time, choice, margin), left = trials, tilts.size
    for row in range(left):
        rows[row], drift[row] = row, abs(tilts[row]) / 2
    while left:
        for at in range(left):
            time[at], choice[at] = rng.standard_normal() ** 2, rng.random()
            margin[at] = rng.random()
        for at in range(left):
            time[at] = _inverse_gaussian(drift[at], time[at], choice[at])
            margin[at] -= _chance(time[at])
        tried, left = left, 0
        for at in range(tried):
            tilts[rows[at]] = time[at] / 4
            rows[left], drift[left] = rows[at], drift[at]
            left += margin[at] >= 0  # a drift that is not a number ends here too


@inline
def _inverse_gaussian(drift: float, square: float, choice: float) -> float:
    """The method of Michael, Schucany and Haas, in a form that allows a drift of 0."""
    inverse = drift + square / 2 + math.sqrt(square * (drift + square / 4))
    return inverse / drift**2 if choice * (inverse + drift) > inverse else 1 / inverse


@inline
def _chance(x: float) -> float:
    inverse, turned = 1 / x, math.pi * x / 2
    q = exp(-max(4 * inverse, math.pi**2 * x))
    factor = turned * math.sqrt(turned) * exp(inverse / 2 - math.pi**2 / 8 * x)
    return (factor if turned > 1 else 1.0) * (1 - 3 * q + 5 * q**3)
