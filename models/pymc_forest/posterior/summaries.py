"""Means and central intervals of draws that arrive a batch at a time."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pymc_forest.families.base import Estimate
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.lanes import GROUP
from pymc_forest.kernels.predicting.tails import Tails, add_up, take_in

_LEAST_BATCH = 128

type Source = Callable[[slice], Floats]  # gives some of the draws, (draw, ...)


def batch_size(draws: int, prob: float = 1) -> int:
    """Return the draws to take at a time, which is also how many are kept at each end."""
    return max(_LEAST_BATCH, 1 << (int((1 - prob) / 2 * (draws - 1)) + 1).bit_length())


def _batches(source: Source, draws: int, size: int) -> Iterator[Floats]:
    for start in range(0, draws, size):
        batch = source(slice(start, start + size))
        yield np.require(batch.reshape(len(batch), -1), float, ["C", "W"])


def mean_of(source: Source, draws: int, shape: tuple[int, ...]) -> Floats:
    """Return the mean, to the same last digit as `estimate_of`."""
    total = np.zeros(math.prod(shape))
    for batch in _batches(source, draws, _LEAST_BATCH):
        add_up(batch, total)
    return total.reshape(shape) / draws


def estimate_of(source: Source, draws: int, shape: tuple[int, ...], prob: float) -> Estimate:
    """Return the mean, and the ends that ``np.quantile`` would."""
    size, quantities = batch_size(draws, prob), math.prod(shape)
    total, tails = np.zeros(quantities), Tails.blank(size, quantities)
    for batch in _batches(source, draws, size):
        add_up(batch, total)
        take_in(tails, batch)
    rank, part = divmod((1 - prob) / 2 * (draws - 1), 1)

    def end(inwards: Floats) -> Floats:
        outer, inner = (inwards[:, int(rank) + step].ravel()[:quantities] for step in (0, 1))
        return np.reshape(outer + part * (inner - outer) if part else outer, shape)

    low, high = (tail.reshape(-1, size, GROUP) for tail in (tails.low, tails.high))
    return Estimate(total.reshape(shape) / draws, end(low), end(high[:, ::-1]))


def summarised(draws: Floats, prob: float) -> Estimate:
    """Return the same for draws (draw, ...) that are all at hand."""
    return estimate_of(draws.__getitem__, len(draws), draws.shape[1:], prob)
