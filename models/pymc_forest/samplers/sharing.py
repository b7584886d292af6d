"""Share a sum's value for some rows among the columns, against a background of other rows."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from pymc_forest.graphs.effects import EffectDraws
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.kernels.predicting.background import Background
from pymc_forest.kernels.predicting.shapley import Game, share_out
from pymc_forest.samplers.routing import Rows, Sums

_BLOCK_ROWS = 8192


class Reference(NamedTuple):
    """The rows that others are compared with."""

    background: Background
    ramps: Floats  # (ramp,) their mean of each
    levels: Floats  # (level,) the share of them at each level of each cluster column

    @classmethod
    def of(cls, plan: Plan, features: Bools, weights: Floats | None) -> Self:
        """Take binary features (row, feature)."""
        numbers = np.array(plan.level_numbers(features), np.int64).reshape(-1, len(features))
        background, effects = Background.of(features, numbers, weights), plan.effects
        if not effects:
            return cls(background, np.zeros(0), np.zeros(0))
        shares = np.full(len(features), 1.0) if weights is None else weights
        shares = shares / shares.sum()
        ramps, levels = np.zeros(len(effects.ramps.first)), np.zeros(effects.level_starts[-1])
        for start in range(0, len(features), _BLOCK_ROWS):
            own, rows = shares[start:][:_BLOCK_ROWS], features[start:][:_BLOCK_ROWS]
            ramps += own @ effects.ramps.values(rows)
            np.add.at(levels, effects.places(rows), own[:, None])
        return cls(background, ramps, levels)


def shapley_values(
    plan: Plan, sums: Sums, rows: Rows, reference: Reference
) -> tuple[Floats, Floats]:
    """Return the reference's mean total (line, part), and the values (line, column, part, row)."""
    size, columns = rows.features.shape[1], int(plan.column.max()) + 1
    spans, lines, width = len(sums.spans), len(sums.picks), sums.terms.shape[1]
    base, out = np.zeros((spans, lines, width)), np.zeros((spans, lines, columns, width, size))
    game = Game.blank(plan.column, plan.depth, reference.background, size)
    answers = rows.answers(plan, sums)
    for span, picks in enumerate(sums.by_span()):
        share_out(sums.listing, sums.terms, picks, answers, game, base[span], out[span])
    for column, own, mean in _effects(plan, sums.effects, rows, reference) if sums.effects else ():
        last = slice(-mean.shape[1], None)  # only the sums that are predicted have effects
        base[last, :, 0] += mean.T
        out[last, :, column, 0] += (own - mean[..., None]).swapaxes(0, 1)
    by_part = out.transpose(1, 2, 0, 3, 4).reshape(lines, columns, sums.parts, size)
    return base.swapaxes(0, 1).reshape(lines, sums.parts), by_part


def _effects(
    plan: Plan, draws: EffectDraws, rows: Rows, reference: Reference
) -> Iterator[tuple[int, Floats, Floats]]:
    """Yield a column, its effect (line, sum, row), and the reference's mean of that.

    An effect depends on one column alone, which therefore gets all of it.
    """
    effects, X = draws.effects, rows.features.T
    values, owner = np.vstack([effects.ramps.values(X), reference.ramps]), effects.ramps.first
    for column in np.unique(plan.column[owner]).tolist():
        own = draws.of_ramps(values, plan.column[owner] == column)
        yield column, own[..., :-1], own[..., -1]
    for place, first in enumerate(effects.clusters[:, 0]):
        levels = slice(*effects.level_starts[place : place + 2])
        mean = draws.values["level_effect"][..., levels] @ reference.levels[levels]
        yield int(plan.column[first]), draws.of_levels(X, place), mean[draws.lines]
