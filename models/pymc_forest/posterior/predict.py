"""Predictions from a record, a block of rows at a time, so that draws × rows is never held."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pymc_forest.arguments import whole_number
from pymc_forest.families.base import Estimate
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.bitsets import pack
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.posterior.record import Record
from pymc_forest.sampling.routing import Rows, Sums, parameters, placed_levels, predictive

_BLOCK_VALUES = 4_000_000
_BLOCK_ROWS = 2048  # so that one draw's totals stay in the first-level cache


def spaced(count: int, most: int | None) -> Ints:
    """Return at most ``most`` numbers below ``count``, evenly spaced."""
    size = count if most is None else min(count, whole_number("draws", most, 1))
    return np.arange(size) * count // size


@dataclass(frozen=True, eq=False)
class Predictor:
    """Some of a record's draws, ready to be applied to binary features (row, feature).

    Quantities are for one unit of exposure.
    """

    plan: Plan
    sums: Sums  # a line for each draw

    @classmethod
    def of(cls, record: Record, draws: int | None = None) -> Self:
        """Predict with whole forests, using all draws or at most ``draws``, evenly spaced."""
        trees = record.draws.trees
        return cls(
            record.plan, Sums.of(record.plan, trees.listing, trees.leaf, record.draws.pooled)
        ).thinned(draws)

    @property
    def picks(self) -> Ints:
        """The trees (draw, place) that each draw adds up."""
        return self.sums.picks

    def taking(self, draws: Ints) -> Self:
        """Keep some of the draws, or repeat them."""
        return replace(self, sums=self.sums.taking(draws))

    def thinned(self, most: int | None) -> Self:
        """Keep at most so many draws, evenly spaced."""
        return self.taking(spaced(len(self.picks), most))

    @cached_property
    def spread(self) -> Self:
        """The draws that show the uncertainty, which for most models are the same ones."""
        if (picks := self.plan.spread(self.picks)) is self.picks:
            return self
        terms = self.sums.terms * (self.plan.trees / picks.shape[1])
        return replace(self, sums=self.sums._replace(terms=terms, picks=picks))

    def _packed(self, features: Bools, components: int = 1) -> Iterator[tuple[slice, Rows]]:
        values = len(self.picks) * components * self.sums.terms.shape[1]
        size = WIDTH * int(np.clip(_BLOCK_VALUES // values, WIDTH, _BLOCK_ROWS) // WIDTH)
        for start in range(0, len(features), size):
            part = slice(start, min(start + size, len(features)))
            packed, positions = pack(features[part]), slice(part.stop - start)
            levels = placed_levels(self.plan, features[part], positions, packed.shape[1])
            yield part, Rows(packed, levels, positions)

    def _blocks(self, features: Bools) -> Iterator[tuple[slice, Floats]]:
        """Yield parameters (draw, row, ...), with the rows padded to whole words.

        The padding makes a row's sums run in the same order whether it comes alone or in a batch.
        """
        for part, rows in self._packed(features):
            yield part, parameters(self.plan, self.sums, rows)

    def parameters(self, features: Bools) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with parameters (draw, row, ...) that give their quantities."""
        for rows, block in self._blocks(features):
            yield rows, block[:, : rows.stop - rows.start]

    def blocks(self, features: Bools) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with their quantities (draw, row, quantity)."""
        family = self.plan.family
        for rows, block in self.parameters(features):
            yield rows, family.with_hidden(family.expected(block))

    def distributions(
        self, features: Bools, exposure: Floats | None, seen: Bools | None = None
    ) -> Iterator[tuple[slice, Predictive]]:
        """Yield a slice of rows with the distributions of their outcomes.

        With ``seen`` (row, tree), a row gets the plain average of the trees marked for it.
        """
        for part, rows in self._packed(features, self.picks.shape[1] if self.plan.mixes else 1):
            own = rows._replace(
                exposure=None if exposure is None else exposure[part],
                seen=None if seen is None else seen[part],
            )
            yield part, predictive(self.plan, self.sums, own)

    def log_likelihoods(
        self, features: Bools, response: Response
    ) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with the log-probabilities of their own outcomes (draw, row)."""
        for rows, block in self.distributions(features, response.exposure):
            yield rows, block.log_likelihood(response.values[rows])

    def draws(self, features: Bools) -> Floats:
        """Return all quantities (draw, row, quantity) at once."""
        out = np.empty((len(self.picks), len(features), len(self.plan.family.quantities)))
        for rows, block in self.blocks(features):
            out[:, rows] = block
        return out

    def mean(self, features: Bools) -> Floats:
        """Return the posterior means (row, quantity)."""
        family = self.plan.family
        out = np.empty((len(features), len(family.shown)))
        for rows, block in self._blocks(features):
            out[rows] = family.expected(block).mean(axis=0)[: rows.stop - rows.start]
        return family.with_hidden(out)

    def estimate(self, features: Bools, prob: float) -> Estimate:
        """Return the means, and the central intervals of the `spread`."""
        family = self.plan.family
        shown = mean, low, high = np.empty((3, len(features), len(family.shown)))
        for rows, padded in self.spread._blocks(features):
            block, size = family.expected(padded), rows.stop - rows.start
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


def centred(record: Record) -> Record:
    """Take from each draw of a term its mean over the training rows."""
    blocks = Predictor.of(record).blocks(record.training.features)
    mean = sum(block.sum(axis=(1, 2)) for _, block in blocks) / len(record.training.features)
    trees, shift = record.draws.trees, mean / record.weights.sum(axis=1)
    leaf = trees.leaf - shift[trees.leaf_places[0] // record.plan.trees]
    return replace(record, draws=replace(record.draws, trees=replace(trees, leaf=leaf)))
