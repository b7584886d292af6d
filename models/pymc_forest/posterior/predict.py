"""Predictions from a record, a block of rows at a time, so that draws × rows is never held."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pymc_forest.arguments import whole_number
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.bitsets import aligned, pack
from pymc_forest.kernels.heap import STOP
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.routing import Listing, sum_leaves
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.trees import HIGHEST, LOWEST

_BLOCK_VALUES = 4_000_000
_BLOCK_ROWS = 2048  # so that one draw's totals stay in the first-level cache


def spaced(count: int, most: int | None) -> Ints:
    """Return at most ``most`` numbers below ``count``, evenly spaced."""
    size = count if most is None else min(count, whole_number("draws", most, 1))
    return np.arange(size) * count // size


@dataclass(frozen=True, eq=False)
class Predictor:
    """Some of a record's draws, ready to be applied to binary features (row, feature)."""

    plan: Plan
    listing: Listing
    terms: Floats  # (leaf, term)
    picks: Ints  # (draw, place) the trees that each draw adds up

    @classmethod
    def of(cls, record: Record, draws: int | None = None) -> Self:
        """Predict with whole forests, using all draws or at most ``draws``, evenly spaced."""
        numbers, trees = spaced(record.draws.count, draws), record.plan.trees
        return cls._build(record, record.draws.weights, trees * numbers[:, None] + np.arange(trees))

    @classmethod
    def for_spread(cls, record: Record, draws: int | None = None) -> Self:
        """Predict with draws that show the uncertainty.

        The mean of bagged trees varies far too little, so there each draw takes one tree, in turn.
        """
        if record.plan.is_joint:
            return cls.of(record, draws)
        numbers, trees = spaced(record.draws.count, draws), record.plan.trees
        picks = trees * numbers + np.arange(len(numbers)) % trees
        return cls._build(record, np.ones(record.draws.trees.count), picks[:, None])

    @classmethod
    def _build(cls, record: Record, weights: Floats, picks: Ints) -> Self:
        trees = record.draws.trees
        terms = record.plan.terms(trees.leaf, weights.ravel()[trees.owner[trees.split == STOP]])
        return cls(record.plan, trees.listing, np.ascontiguousarray(terms), picks)

    def _blocks(self, features: Bools, seen: Bools | None = None) -> Iterator[tuple[slice, Floats]]:
        """Yield (draw, row, term) probabilities, padded to whole words.

        With two classes the one term is the positive class's. The padding makes a row's sums run
        in the same order whether it comes alone or in a batch.
        """
        draws, places = self.picks.shape
        terms = self.terms.shape[1]
        size = WIDTH * int(np.clip(_BLOCK_VALUES // (draws * terms), WIDTH, _BLOCK_ROWS) // WIDTH)
        for start in range(0, len(features), size):
            rows = slice(start, min(start + size, len(features)))
            packed = pack(features[rows])
            words = packed.shape[1]
            masks = np.full((places, words), ~np.uint64(0)) if seen is None else pack(seen[rows])
            path = np.zeros((self.plan.depth + 1, 2, words), np.uint64)
            total = aligned(draws, terms, WIDTH * words)
            sum_leaves(self.listing, self.terms, self.picks, packed, masks, path, total)
            probability = self.plan.link(total.transpose(0, 2, 1))
            yield rows, probability.clip(LOWEST, HIGHEST, out=probability)

    def blocks(self, features: Bools) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with its probabilities (draw, row, class), until all are done."""
        for rows, block in self._blocks(features):
            yield rows, _all_classes(block[:, : rows.stop - rows.start])

    def likelihoods(self, features: Bools, labels: Ints) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with the probabilities of their own labels (draw, row)."""
        for rows, block in self.blocks(features):
            yield rows, block[:, np.arange(block.shape[1]), labels[rows]]

    def draws(self, features: Bools) -> Floats:
        """Return all probabilities (draw, row, class) at once."""
        out = np.empty((len(self.picks), len(features), self.plan.classes))
        for rows, block in self.blocks(features):
            out[:, rows] = block
        return out

    def mean(self, features: Bools, seen: Bools | None = None) -> Floats:
        """Return the posterior means (row, class).

        With ``seen`` (row, tree), a row gets the plain mean of the trees marked for it.
        """
        out = np.empty((len(features), self.terms.shape[1]))
        for rows, block in self._blocks(features, seen):
            out[rows] = block.mean(axis=0)[: rows.stop - rows.start]
        return _all_classes(out if seen is None else out / seen.mean(axis=1, keepdims=True))

    def interval(self, features: Bools, prob: float) -> tuple[Floats, Floats, Floats]:
        """Return the means and the ends of the central intervals, each (row, class)."""
        mean, low, high = np.empty((3, len(features), self.terms.shape[1]))
        for rows, block in self._blocks(features):
            size = rows.stop - rows.start
            mean[rows] = block.mean(axis=0)[:size]
            by_row = np.ascontiguousarray(block[:, :size].transpose(1, 2, 0))
            by_row.sort()  # vectorised, so quicker than selecting two quantiles
            low[rows], high[rows] = (_quantile(by_row, q) for q in (0.5 - prob / 2, 0.5 + prob / 2))
        if self.plan.classes == 2:
            return _all_classes(mean), np.hstack([1 - high, low]), np.hstack([1 - low, high])
        return mean, low, high


def _quantile(ordered: Floats, q: float) -> Floats:
    """Interpolate along the last axis, as ``np.quantile`` does."""
    position = q * (ordered.shape[-1] - 1)
    below, above = ordered[..., int(position)], ordered[..., int(np.ceil(position))]
    return np.asarray(below + (position % 1) * (above - below))


def _all_classes(terms: Floats) -> Floats:
    return np.concatenate([1 - terms, terms], axis=-1) if terms.shape[-1] == 1 else terms
