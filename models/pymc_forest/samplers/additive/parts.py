"""A likelihood's parameters as sums of components: an intercept, some trees, and an offset.

The offset is what is given, plus the effects of single columns and any stairs.

A leaf is held as a standard Normal z, and adds s z. The *scale* of some trees, s times the root of
their number, is the prior standard deviation of their sum.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.compile import inline, kernel
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.heap import DONE, STOP, following, rows_at
from pymc_forest.kernels.lanes import load, splat, store, where
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.samplers.additive.cells import MOST_CELLS
from pymc_forest.samplers.additive.heights import height_of
from pymc_forest.samplers.additive.visits import Visits


@by_reference
class Parts(NamedTuple):
    """Each array has a leading axis of parts. A prior of zeros means that a variable is fixed."""

    first: Ints  # its first tree
    trees: Ints  # how many it has
    gain: Floats  # a constant factor of its trees
    usual_scale: Floats  # how far its rows are expected to differ
    log_scale: Floats
    scale_prior: Floats  # (part, 2) the shape and rate of a Gamma
    intercept: Floats
    intercept_prior: Floats  # (part, 2) the mean and standard deviation of a Normal
    given: Floats  # (part, position)
    offset: Floats  # (part, position)
    total: Floats  # (part, position)


@inline
def leaf_scale(parts: Parts, part: int) -> float:
    """Return s."""
    return float(parts.gain[part] * math.exp(parts.log_scale[part]) / math.sqrt(parts.trees[part]))


@kernel
def add_up(parts: Parts, scene: Scene, visits: Visits) -> None:
    """Compute the totals afresh from the offsets, so that rounding does not build up.

    The leaves are first rounded to single precision, as a draw has them.
    """
    copy(scene.data.rows, scene.work.path[0])
    for part in range(len(parts.total)):
        total, offset, intercept = parts.total[part], parts.offset[part], parts.intercept[part]
        for position in range(total.size):
            total[position] = offset[position] + intercept
        s = leaf_scale(parts, part)
        for index in range(parts.first[part], parts.first[part] + parts.trees[part]):
            _add_tree(total, s, scene, index, visits)


@inline
def _add_tree(total: Floats, s: float, scene: Scene, index: int, visits: Visits) -> None:
    """Take a few leaves at a time, as many as there is room for."""
    sets = visits.sets
    node, split, leaf = 0, scene.forest.split[index], scene.forest.leaf[index]
    while node != DONE:
        leaves = 0
        while node != DONE and leaves < MOST_CELLS:
            rows = rows_at(scene.data.features, split, node, 0, scene.work.path)
            if split[node] == STOP:
                leaf[node, 0] = np.float32(leaf[node, 0])
                copy(rows, sets.rows[1 + leaves])
                sets.sums[leaves, 0] = s * height_of(visits.kind, index, node, leaf[node, 0])
                leaves += 1
            node = following(split, node, 0)
        for word in range(sets.rows.shape[1]):
            values = splat(0.0)
            for place in range(leaves):
                values = where(sets.rows[1 + place, word], splat(sets.sums[place, 0]), values)
            store(total, word, load(total, word) + values)
