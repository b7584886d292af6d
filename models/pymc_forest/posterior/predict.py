"""Predictions from a record, a block of rows at a time, so that draws × rows is never held."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pymc_forest.arguments import whole_number
from pymc_forest.families.base import Estimate, Family
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.record import Posterior
from pymc_forest.posterior.summaries import BATCH, Source, estimate_of, mean_of
from pymc_forest.samplers.routing import Rows, Sums, parameters, predictive
from pymc_forest.threads import in_threads

_BLOCK_VALUES = 1_000_000
# Draws that are only sorted need no temporary arrays, so a block may have so many times more.
_SORTED = 4
_LEAST_ROWS, _BLOCK_ROWS = 64, 2048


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
    def of(cls, posterior: Posterior, draws: int | None = None) -> Self:
        """Predict with whole forests, using all draws or at most ``draws``, evenly spaced."""
        trees = posterior.draws.trees
        return cls(
            posterior.plan,
            Sums.of(posterior.plan, trees.listing, trees.leaf, posterior.draws.pooled),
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

    def slices(self, rows: int) -> list[slice]:
        """Cut rows into blocks whose draws are few enough to hold."""
        return self._cut(rows, len(self.picks))

    def outcome_slices(self, rows: int) -> list[slice]:
        """Do so for distributions, in which each tree of a mixture is held apart."""
        return self._cut(rows, self.picks.size if self.plan.mixes else len(self.picks))

    def _cut(self, rows: int, lines: int) -> list[slice]:
        values = max(lines, 1) * self.sums.parts
        size = int(np.clip(_BLOCK_VALUES // values // 64 * 64, _LEAST_ROWS, _BLOCK_ROWS))
        return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]

    def parameters(self, features: Bools) -> Floats:
        """Return the parameters (draw, row, ...) that give one block's quantities."""
        return parameters(self.plan, self.sums, Rows.of(self.plan, features))

    def shown(self, features: Bools) -> Floats:
        """Return one block's shown quantities (draw, row, quantity)."""
        return self.plan.family.expected(self.parameters(features))

    def blocks(self, features: Bools) -> Iterator[tuple[slice, Floats]]:
        """Yield a slice of rows with all their quantities (draw, row, quantity)."""
        for rows in self.slices(len(features)):
            yield rows, self.plan.family.with_hidden(self.shown(features[rows]))

    def _distribution(
        self, part: slice, features: Bools, exposure: Floats | None, seen: Bools | None = None
    ) -> Predictive:
        rows = Rows.of(self.plan, features[part])._replace(
            exposure=None if exposure is None else exposure[part],
            seen=None if seen is None else seen[part],
        )
        return predictive(self.plan, self.sums, rows)

    def distributions(
        self, features: Bools, exposure: Floats | None
    ) -> Iterator[tuple[slice, Predictive]]:
        """Yield a slice of rows with the distributions of their outcomes."""
        for part in self.outcome_slices(len(features)):
            yield part, self._distribution(part, features, exposure)

    def summarise(
        self,
        summary: Callable[[slice, Predictive], Floats],
        features: Bools,
        exposure: Floats | None,
        seen: Bools | None = None,
    ) -> Floats:
        """Turn each block's distributions into something (row, ...), on all cores.

        With ``seen`` (row, tree), a row gets the plain average of the trees marked for it.
        """

        def of_block(part: slice) -> Floats:
            return summary(part, self._distribution(part, features, exposure, seen))

        parts = self.outcome_slices(len(features)) or [slice(0, 0)]
        return np.concatenate(in_threads(of_block, parts))

    def log_likelihoods(self, features: Bools, response: Response) -> Floats:
        """Return the log-probabilities of the rows' own outcomes, (draw, row)."""
        return self.summarise(
            lambda rows, block: block.log_likelihood(response.values[rows]).T,
            features,
            response.exposure,
        ).T

    def draws(self, features: Bools) -> Floats:
        """Return all quantities (draw, row, quantity) at once."""
        out = np.empty((len(self.picks), len(features), len(self.plan.family.quantities)))
        for rows, block in self.blocks(features):
            out[:, rows] = block
        return out

    def _source(self, features: Bools) -> tuple[Source, int, tuple[int, int]]:
        """Return a way to make some draws of one block's shown quantities, and their size."""
        family, rows = self.plan.family, Rows.of(self.plan, features)

        def shown(draws: slice) -> Floats:
            return family.expected(parameters(self.plan, self.sums.taking(draws), rows))

        return shown, len(self.picks), (len(features), len(family.shown))

    def mean(self, features: Bools) -> Floats:
        """Return the posterior means (row, quantity)."""
        family = self.plan.family
        out = np.empty((len(features), len(family.shown)))

        def fill(rows: slice) -> None:
            out[rows] = mean_of(*self._source(features[rows]))

        in_threads(fill, self._cut(len(features), BATCH))
        return family.with_hidden(out)

    def estimate(self, features: Bools, prob: float) -> Estimate:
        """Return the means, and the central intervals of the `spread`."""
        family, spread = self.plan.family, self.spread
        shown = np.empty((3, len(features), len(family.shown)))

        def fill(rows: slice) -> None:
            shown[:, rows] = estimate_of(*spread._source(features[rows]), prob)

        in_threads(fill, self._cut(len(features), len(self.picks) // _SORTED))
        every = with_hidden(family, shown)
        return every if spread is self else every._replace(mean=self.mean(features))


def with_hidden(family: Family, shown: Floats) -> Estimate:
    """Turn the three parts of an estimate of the shown quantities into those of them all."""
    every = family.with_hidden(shown)
    return Estimate(every[0], every[1:].min(axis=0), every[1:].max(axis=0))
