"""The smallest and the largest draws of many quantities at once, by bitonic sorting networks.

A network makes the same comparisons whatever the values, so each lane of a vector can follow a
quantity of its own. Nothing is transposed, and no more draws are held than the tails need.
"""

from typing import Any, NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.lanes import GROUP, greater, lesser, load_short, store_short


class Tails(NamedTuple):
    """A *strip* holds 16 quantities side by side at each rank, and so fits the fastest cache."""

    low: Floats  # (strip, rank × lane) ascending
    high: Floats  # the same
    batch: Floats  # (rank × lane)

    @staticmethod
    def blank(ranks: int, quantities: int) -> "Tails":
        """Make room for so many draws at each end, which is a power of two."""
        low, high = aligned(2, -(-quantities // GROUP), ranks * GROUP)
        low[:], high[:] = np.inf, -np.inf
        return Tails(low, high, aligned(ranks * GROUP))


@kernel
def add_up(draws: Floats, total: Floats) -> None:
    """Add draws (draw, quantity) in their order, so that no sum depends on what is beside it."""
    for draw in range(len(draws)):
        own = draws[draw]
        for quantity in range(total.size):
            total[quantity] += own[quantity]


@kernel
def take_in(tails: Tails, draws: Floats) -> None:
    """Add draws (draw, quantity), no more of them than a tail has ranks."""
    batch, ranks, size = tails.batch, tails.batch.size // GROUP, len(draws)
    for strip in range(len(tails.low)):
        low, high, lanes = tails.low[strip], tails.high[strip], draws.shape[1] - strip * GROUP
        for rank in range(ranks):
            if rank < size and lanes >= GROUP:
                store_short(batch, rank, load_short(draws[rank], strip))
                continue
            for lane in range(GROUP):
                given = rank < size and lane < lanes
                batch[rank * GROUP + lane] = draws[rank, strip * GROUP + lane] if given else np.inf
        _sort(batch)
        for rank in range(ranks):
            least = lesser(load_short(low, rank), load_short(batch, ranks - 1 - rank))
            store_short(low, rank, least)
        for rank in range(size):
            most = greater(load_short(high, rank), load_short(batch, size - 1 - rank))
            store_short(high, rank, most)
        _merge(low, ranks, ranks // 2)
        _merge(high, ranks, ranks // 2)


@routine
def _sort(strip: Floats) -> None:
    span = 2
    while span <= strip.size // GROUP:
        _merge(strip, span, span - 1)  # two sorted runs, the second read backwards
        span *= 2


@routine
def _merge(strip: Floats, span: int, flipped: int) -> None:
    """Sort each run of so many ranks, whose values rise and then fall, or fall and then rise.

    A stage orders each rank with the one that differs from it by ``flipped``. Storing costs more
    than comparing, so a pass makes two stages.
    """
    while span > 2:
        half = span // 4
        for four in range(strip.size // (4 * GROUP)):
            first = four + 3 * (four & -half)
            third = (first ^ flipped) & ~half
            a, c = load_short(strip, first), load_short(strip, first ^ flipped)
            b, d = load_short(strip, first + half), load_short(strip, first ^ flipped ^ half)
            _store_ordered(strip, first, first + half, lesser(a, c), lesser(b, d))
            _store_ordered(strip, third, third + half, greater(a, c), greater(b, d))
        span, flipped = half, half // 2
    if span == 2:
        for first in range(0, strip.size // GROUP, 2):
            a, b = load_short(strip, first), load_short(strip, first + 1)
            _store_ordered(strip, first, first + 1, a, b)


@inline
def _store_ordered(strip: Floats, first: int, second: int, one: Any, other: Any) -> None:
    store_short(strip, first, lesser(one, other))
    store_short(strip, second, greater(one, other))
