"""Predict the same rows again and again, with only the trees that a change of columns can reach."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from pymc_forest.analysis.columns import EncodedColumn
from pymc_forest.families.predictive import Predictive
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.predict import Predictor
from pymc_forest.samplers.routing import Rows, Sums, parameters, predictive, totals


class Varying(NamedTuple):
    """Some draws, applied to rows in which some columns change.

    A *change* has each column's new features: (row, feature), or (feature,) for all rows alike.
    """

    plan: Plan
    sums: Sums  # of the trees that ask about the columns
    rest: Floats | float  # what the other trees add
    rows: Rows
    columns: Sequence[EncodedColumn]
    lines: Ints  # which of the block's draws these are

    @contextmanager
    def _changed(self, change: Sequence[Bools]) -> Iterator[Rows]:
        """Write over the rows for a while. Copying a wide table each time would cost far more."""
        own = [self.rows.features[column.span] for column in self.columns[: len(change)]]
        kept = [features.copy() for features in own]
        for features, new in zip(own, change, strict=True):
            features.T[:] = new
        try:
            yield self.rows.regrouped(self.plan)
        finally:
            for features, old in zip(own, kept, strict=True):
                features[:] = old

    def shown(self, change: Sequence[Bools] = ()) -> Floats:
        """Return the shown quantities (line, row, quantity)."""
        with self._changed(change) as rows:
            return self.plan.family.expected(parameters(self.plan, self.sums, rows, self.rest))

    def at_levels(self, levels: Sequence[int]) -> Floats:
        """Return those with each column at one of its levels."""
        return self.shown(
            [c.levels[at].pattern for c, at in zip(self.columns, levels, strict=True)]
        )

    def distribution(self, change: Sequence[Bools] = ()) -> Predictive:
        """Return the distributions of the rows' outcomes."""
        with self._changed(change) as rows:
            return predictive(self.plan, self.sums, rows, self.rest)


class RowBlock:
    """A predictor and a block of rows, as they are."""

    def __init__(
        self,
        predictor: Predictor,
        features: Bools,
        exposure: Floats | None = None,
        seen: Bools | None = None,
    ) -> None:
        plan, sums = predictor.plan, predictor.sums
        rows = Rows.of(plan, features)._replace(exposure=exposure, seen=seen)
        self.whole = Varying(plan, sums, 0.0, rows, [], np.arange(len(sums.picks)))
        self._total = totals(plan, sums, rows)

    def varying(self, columns: Sequence[EncodedColumn], *, all_draws: bool) -> Varying:
        """Let some columns change: in all draws, or in those where a tree asks about them."""
        plan, sums, _, rows, _, lines = self.whole
        asks = sums.asking([column.span for column in columns])[sums.picks]
        lines = lines if all_draws or sums.effects else np.flatnonzero(asks.any(axis=1))
        sums = sums.taking(lines)
        if plan.mixes:  # each tree is a component, so none can be folded into the rest
            return Varying(plan, sums, 0.0, rows, columns, lines)
        sums = sums._replace(picks=np.where(asks[lines], sums.picks, -1))
        rest = self._total[lines] - totals(plan, sums, rows)
        return Varying(plan, sums, rest, rows, columns, lines)
