"""What a leaf's standard Normal z adds to its rows, and its posterior given theirs.

With all else held, a leaf's rows matter through P, the sum of their precisions, and G, the sum of
their slopes were the leaf to add nothing. To add u changes their log-likelihood by G u - P u² / 2.

Most leaves add z itself. Their posterior is Normal(G / (1 + P), 1 / (1 + P)), and their evidence is
(1 + P)^-½ exp(G² / 2 (1 + P)). A stair's leaf adds ± max(z - a, 0), so its posterior is a mixture
of two truncated Normals. With m = (±G - a) / √(1 + P), its evidence is

    Φ(a) + (1 + P)^-½ exp((m² - a²) / 2) Φ(m).
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.arguments import EDGE
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.compile import inline, method, routine

_LOG_FLAT = math.log(math.erfc(-EDGE / math.sqrt(2)) / 2)  # Φ(a)
_ROOT_TAU = math.sqrt(math.tau)


class Unchanged(NamedTuple):
    """Leaves that add their z."""

    unused: bool = False  # numba needs a field


class Rectified(NamedTuple):
    """The leaves of stairs."""

    sign: Floats  # (tree, node) 0 where a leaf adds nothing
    top: Ints  # (tree,) the node below which the tree is learned


@method(inlined=True)
def free_part(kind: Any, tree: int, first: int) -> Any:
    """Return a tree whose prior it shares, given one of its part; and its first free node."""
    return first, 0


@method(inlined=True)
def height_of(kind: Any, tree: int, node: int, z: float) -> Any:
    """Return what a leaf adds, in units of its trees' s."""
    return z


@method(inlined=True)
def evidence_of(kind: Any, tree: int, node: int, sums: Floats) -> Any:
    """Return x and y such that the evidence is √(exp(x) / y), given P and G."""
    return sums[1] ** 2 / (1 + sums[0]), 1 + sums[0]


@method(inlined=True)
def draw_z(kind: Any, rng: Generator, tree: int, node: int, sums: Floats) -> Any:
    """Draw from the posterior, given P and G."""
    precision = 1 + sums[0]
    return (sums[1] + math.sqrt(precision) * rng.standard_normal()) / precision


@free_part.register(Rectified)
def _free_part(kind: Rectified, tree: int, first: int) -> tuple[int, int]:
    return tree, kind.top[tree]


@height_of.register(Rectified)
def _height(kind: Rectified, tree: int, node: int, z: float) -> float:
    return float(kind.sign[tree, node] * max(z - EDGE, 0.0))


@evidence_of.register(Rectified)
def _evidence(kind: Rectified, tree: int, node: int, sums: Floats) -> tuple[float, float]:
    odds = _log_odds(kind.sign[tree, node], sums)[0]
    return 2 * (_LOG_FLAT + max(odds, 0.0) + math.log1p(math.exp(-abs(odds)))), 1.0


@draw_z.register(Rectified)
def _draw(kind: Rectified, rng: Generator, tree: int, node: int, sums: Floats) -> float:
    odds, m, root = _log_odds(kind.sign[tree, node], sums)
    if rng.random() * (1 + math.exp(min(-odds, 700.0))) < 1:
        return EDGE + _excess(rng, -m) / root
    return EDGE - _excess(rng, -EDGE)


@inline
def _log_odds(sign: float, sums: Floats) -> tuple[float, float, float]:
    """Return the log-odds that a leaf adds anything, m, and √(1 + P)."""
    root = math.sqrt(1 + sums[0])
    m = (sign * sums[1] - EDGE) / root
    if m > -30:
        tail = m**2 / 2 + math.log(math.erfc(-m / math.sqrt(2)) / 2)
    else:
        tail = -math.log(-(m + 1 / m) * _ROOT_TAU)
    return tail - EDGE**2 / 2 - math.log(root) - _LOG_FLAT, m, root


@routine
def _excess(rng: Generator, low: float) -> float:
    """Draw how far a standard Normal is above ``low``, given that it is, by Robert's method."""
    if not math.isfinite(low):
        return math.nan
    gap = 2 / (max(low, 0.0) + math.hypot(low, 2))  # from there to the best rate of an exponential
    excess, is_kept = 0.0, False
    while not is_kept:
        if low < 0:
            excess = rng.standard_normal() - low
            is_kept = excess > 0
        else:
            excess = rng.standard_exponential() / (low + gap)
            is_kept = (excess - gap) ** 2 / 2 < rng.standard_exponential()
    return excess
