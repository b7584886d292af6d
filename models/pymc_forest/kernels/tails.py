"""The smallest and the largest draws of many quantities at once, by bitonic sorting networks.

A network makes the same comparisons whatever the values, so each lane of a vector can follow a
quantity of its own. Nothing is transposed, and no more draws are held than the tails need.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.compile import kernel, routine
from pymc_forest.kernels.lanes import WIDTH, greater, lesser, load, splat, store


class Tails(NamedTuple):
    """A *strip* holds 64 quantities side by side, at each of some ranks."""

    low: Floats  # (strip, rank × lane) ascending
    high: Floats  # the same
    batch: Floats  # (rank × lane)
    sorting: Ints  # (comparison, 2) puts any values in order
    merging: Ints  # the same for values that rise and then fall, or fall and then rise

    @staticmethod
    def blank(ranks: int, quantities: int) -> "Tails":
        """Make room for so many draws at each end, which is a power of two."""
        low, high = aligned(2, -(-quantities // WIDTH), ranks * WIDTH)
        low[:], high[:] = np.inf, -np.inf
        return Tails(low, high, aligned(ranks * WIDTH), *_networks(ranks))


@cache
def _networks(size: int) -> tuple[Ints, Ints]:
    return np.array([*_sorting(0, size)]), np.array([*_merging(0, size)])


def _sorting(start: int, size: int) -> Iterator[tuple[int, int]]:
    if half := size // 2:
        yield from (*_sorting(start, half), *_sorting(start + half, half))
        yield from ((start + at, start + size - 1 - at) for at in range(half))
        yield from (*_merging(start, half), *_merging(start + half, half))


def _merging(start: int, size: int) -> Iterator[tuple[int, int]]:
    if half := size // 2:
        yield from ((start + at, start + half + at) for at in range(half))
        yield from (*_merging(start, half), *_merging(start + half, half))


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
    batch, ranks, size = tails.batch, tails.batch.size // WIDTH, len(draws)
    for strip in range(len(tails.low)):
        low, high, lanes = tails.low[strip], tails.high[strip], draws.shape[1] - strip * WIDTH
        for rank in range(ranks):
            if rank < size and lanes >= WIDTH:
                store(batch, rank, load(draws[rank], strip))
                continue
            store(batch, rank, splat(np.inf))
            for lane in range(lanes if rank < size else 0):
                batch[rank * WIDTH + lane] = draws[rank, strip * WIDTH + lane]
        _run(tails.sorting, batch)
        for rank in range(ranks):
            store(low, rank, lesser(load(low, rank), load(batch, ranks - 1 - rank)))
        for rank in range(size):
            store(high, rank, greater(load(high, rank), load(batch, size - 1 - rank)))
        _run(tails.merging, low)
        _run(tails.merging, high)


@routine
def _run(network: Ints, strip: Floats) -> None:
    for at in range(len(network)):
        first, second = network[at, 0], network[at, 1]
        one, other = load(strip, first), load(strip, second)
        store(strip, first, lesser(one, other))
        store(strip, second, greater(one, other))
