"""Draw the groups of a column's levels, given the trees and their leaves.

Given those, the levels are independent. Each one's present group competes with a few drawn from
the prior, in proportion to the likelihood of the level's rows. The present group could have been
any of the rivals, so that is a Gibbs step among them.
"""

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.plans import GROUPS
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.predicting.listing import Listing, locate
from pymc_forest.samplers.routing import Sums, predictive
from pymc_forest.samplers.state import State
from pymc_forest.samplers.table import Packed

_RIVALS = 4


def rank_groups(rng: Generator, state: State, table: Packed) -> None:
    """Start the levels in groups by their rows' outcomes, roughly, since any start is valid.

    Groups from the prior predict nothing, so no tree asks about them, so they stay as they are.
    """
    observed, mass = state.plan.family.signal(table.response)
    centred = (observed - np.average(observed, axis=0, weights=mass)).T * mass
    for levels, (_, own) in zip(
        table.levels[:, table.positions], state.plan.level_spans, strict=True
    ):
        rows = np.bincount(levels, mass, own.stop)[own]
        sums = np.array([np.bincount(levels, v, own.stop)[own] for v in centred])
        _, _, (score, *_) = np.linalg.svd(sums / (rows + 1), full_matrices=False)
        rank = rng.normal(score, score.std() / 4).argsort().argsort()
        state.shared["group"][own, 0] = rank * GROUPS // len(rank)


def draw_groups(rng: Generator, state: State, table: Packed, offset: Floats | float) -> None:
    """Update the variable ``group``. The table's features that ask about it are left stale.

    The ``offset`` includes any effects of a sum.
    """
    plan, draw, group, rows = state.plan, state.draw(), state.shared["group"][:, 0], table.rows
    assert rows is not None
    listing = Listing.blank(draw.split, plan.trees)
    locate(listing, plan.nodes)
    shared, response = {role: value[None] for role, value in draw.shared.items()}, table.response
    sums = Sums.of(plan, listing, draw.leaf, shared)._replace(effects=None)
    sums = sums.taking(np.zeros(_RIVALS, np.int64))
    for levels, (_, span) in zip(rows.levels, plan.level_spans, strict=True):
        own, rivals = np.arange(span.start, span.stop), np.tile(group, (_RIVALS, 1))
        rivals[1:, own] = rng.integers(GROUPS, size=(_RIVALS - 1, len(own)))
        each = predictive(plan, sums._replace(group=rivals), rows, offset)
        by_row = each.log_likelihood(response.values) * response.weights
        by_level = np.array([np.bincount(levels, line, span.stop)[own] for line in by_row])
        group[own] = rivals[(by_level + rng.gumbel(size=by_level.shape)).argmax(axis=0), own]
