"""Predictions from a record, a block of rows at a time, so that draws × rows is never held."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pymc_forest.arguments import whole_number
from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.families.base import Estimate, Response
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.bitsets import pack
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.routing import Listing
from pymc_forest.posterior.record import Record
from pymc_forest.sampling.routing import Sums, placed_levels, totals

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
    terms: Floats  # (leaf, part) each with its tree's weight
    picks: Ints  # (draw, place) the trees that each draw adds up
    group: np.ndarray  # (draw number, level)

    @classmethod
    def of(cls, record: Record, draws: int | None = None) -> Self:
        """Predict with whole forests, using all draws or at most ``draws``, evenly spaced."""
        plan, trees = record.plan, record.draws.trees
        terms = plan.term(trees.leaf, NUMPY).reshape(len(trees.leaf), -1)
        terms = terms * record.weights.ravel()[trees.leaf_places[0], None]
        picks = plan.trees * spaced(record.draws.count, draws)[:, None] + np.arange(plan.trees)
        group = record.draws.pooled.get("group", np.zeros((record.draws.count, 0), np.int16))
        return cls(plan, trees.listing, terms, picks, group)

    @cached_property
    def spread(self) -> Self:
        """The draws that show the uncertainty, which for most models are the same ones."""
        if (picks := self.plan.spread(self.picks)) is self.picks:
            return self
        return replace(self, terms=self.terms * (self.plan.trees / picks.shape[1]), picks=picks)

    def _blocks(self, features: Bools, seen: Bools | None = None) -> Iterator[tuple[slice, Floats]]:
        """Yield parameters (draw, row, ...), with the rows padded to whole words.

        The padding makes a row's sums run in the same order whether it comes alone or in a batch.
        """
        plan, values = self.plan, len(self.picks) * self.terms.shape[1]
        sums = Sums(
            self.listing, self.terms, self.picks, self.group[self.picks[:, 0] // plan.trees]
        )
        size = WIDTH * int(np.clip(_BLOCK_VALUES // values, WIDTH, _BLOCK_ROWS) // WIDTH)
        for start in range(0, len(features), size):
            rows = slice(start, min(start + size, len(features)))
            packed, marks = pack(features[rows]), None if seen is None else pack(seen[rows])
            levels = placed_levels(plan, features[rows], slice(rows.stop - start), packed.shape[1])
            yield rows, plan.link(totals(plan, sums, packed, levels, marks), NUMPY)

    def parameters(self, features: Bools) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with their parameters (draw, row, ...), until all are done."""
        for rows, block in self._blocks(features):
            yield rows, block[:, : rows.stop - rows.start]

    def blocks(self, features: Bools) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with their quantities (draw, row, quantity)."""
        family = self.plan.family
        for rows, block in self.parameters(features):
            yield rows, family.with_hidden(family.expected(block))

    def log_likelihoods(
        self, features: Bools, response: Response
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with the log-probabilities of their own outcomes (draw, row)."""
        for rows, block in self.parameters(features):
            yield rows, self.plan.family.log_likelihood(block, response[rows])

    def draws(self, features: Bools) -> Floats:
        """Return all quantities (draw, row, quantity) at once."""
        out = np.empty((len(self.picks), len(features), len(self.plan.family.quantities)))
        for rows, block in self.blocks(features):
            out[:, rows] = block
        return out

    def mean(self, features: Bools, seen: Bools | None = None) -> Floats:
        """Return the posterior means (row, quantity).

        With ``seen`` (row, tree), a row gets the plain mean of the trees marked for it.
        """
        family = self.plan.family
        out = np.empty((len(features), len(family.shown)))
        for rows, block in self._blocks(features, seen):
            out[rows] = family.expected(block).mean(axis=0)[: rows.stop - rows.start]
        return family.with_hidden(out if seen is None else out / seen.mean(axis=1, keepdims=True))

    def estimate(self, features: Bools, prob: float) -> Estimate:
        """Return the means, and the central intervals of the `spread`."""
        family = self.plan.family
        shown = mean, low, high = np.empty((3, len(features), len(family.shown)))
        for rows, parameters in self.spread._blocks(features):
            block, size = family.expected(parameters), rows.stop - rows.start
            mean[rows] = block.mean(axis=0)[:size]
            by_row = np.ascontiguousarray(block[:, :size].transpose(1, 2, 0))
            by_row.sort()  # vectorised, so quicker than selecting two quantiles
            low[rows], high[rows] = (_quantile(by_row, q) for q in (0.5 - prob / 2, 0.5 + prob / 2))
        every = family.with_hidden(shown)
        mean = every[0] if self.spread is self else self.mean(features)
        return Estimate(mean, every[1:].min(axis=0), every[1:].max(axis=0))


def _quantile(ordered: Floats, q: float) -> Floats:
    """Interpolate along the last axis, as ``np.quantile`` does."""
    position = q * (ordered.shape[-1] - 1)
    below, above = ordered[..., int(position)], ordered[..., int(np.ceil(position))]
    return np.asarray(below + (position % 1) * (above - below))
