"""Means and central intervals of draws that arrive a batch at a time."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pymc_forest.families.base import Estimate
from pymc_forest.kernels.arrays import Floats

BATCH = 128  # draws at a time, so that the work of making them stays in the cache

type Source = Callable[[slice], Floats]  # gives some of the draws, (draw, ...)


def _batches(source: Source, draws: int) -> Iterator[Floats]:
    for start in range(0, draws, BATCH):
        batch = source(slice(start, start + BATCH))
        yield batch.reshape(len(batch), -1)


def _add_up(batch: Floats, total: Floats) -> None:
    """Add draws in their order, so that no sum depends on what is beside it."""
    for draw in batch:
        total += draw


def mean_of(source: Source, draws: int, shape: tuple[int, ...]) -> Floats:
    """Return the mean, to the same last digit as `estimate_of`."""
    total = np.zeros(math.prod(shape))
    for batch in _batches(source, draws):
        _add_up(batch, total)
    return total.reshape(shape) / draws


def estimate_of(source: Source, draws: int, shape: tuple[int, ...], prob: float) -> Estimate:
    """Return the mean, and the ends that ``np.quantile`` would."""
    total, ranked = np.zeros(math.prod(shape)), np.empty((math.prod(shape), draws))
    for number, batch in enumerate(_batches(source, draws)):
        _add_up(batch, total)
        ranked[:, number * BATCH : (number + 1) * BATCH] = batch.T
    ranked.sort(axis=1)
    rank, part = divmod((1 - prob) / 2 * (draws - 1), 1)

    def end(inwards: Floats) -> Floats:
        outer = inwards[:, int(rank)].copy()
        if part:
            outer += part * (inwards[:, int(rank) + 1] - outer)
        return outer.reshape(shape)

    return Estimate(total.reshape(shape) / draws, end(ranked), end(ranked[:, ::-1]))


def summarised(draws: Floats, prob: float) -> Estimate:
    """Return the same for draws (draw, ...) that are all at hand."""
    return estimate_of(draws.__getitem__, len(draws), draws.shape[1:], prob)
