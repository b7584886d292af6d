"""Update a part's trees: blocks of visits under a Normal approximation, judged by the likelihood.

A block goes from x to y under the approximation q that is made at x. Its visits come in one order
or its reverse, with equal chance, and each is reversible for q. The way back would be taken under
the approximation that is made at y. So the block is accepted with probability

    L(y) / L(x)  ×  q(x) / q(y)  ×  P(way back | made at y) / P(way back | made at x).

For the mean of a Normal every factor cancels. A poor approximation is slow, and never wrong.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import aligned, copy
from pymc_forest.kernels.compile import inline, reduction, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.draws import draw_index
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.samplers.additive.cells import Working
from pymc_forest.samplers.additive.likelihood import Expansion, expand
from pymc_forest.samplers.additive.parts import Parts, leaf_scale
from pymc_forest.samplers.additive.visits import (
    MOST_VISITS,
    Visits,
    undo,
    visit_trees,
    weigh_way_back,
)

_FIRST_SIZE = 8.0
_ACCEPTANCE = 0.65  # that the size of a block is tuned for
# Times the root of a block's visits: a change in log-likelihood that a settled chain never makes.
LEAP = 10.0
_SAME = 1e-9  # the relative difference of two approximations that is only rounding


@by_reference
class Blocks(NamedTuple):
    """How each part's trees are visited, and room to do so."""

    sweep: Ints  # (part,) the visits in a sweep
    size: Floats  # (part,) and in a block
    accepted: Floats  # (2,) so many visits, of so many, since this was last cleared
    order: Ints  # (visit,) the trees of the block at hand
    here: Expansion
    there: Expansion
    working: Working
    visits: Visits

    @staticmethod
    def blank(scene: Scene, sweep: Ints, kind: Any) -> "Blocks":
        """Make room for the trees of a scene, with a kind of leaves."""
        data, nodes = scene.data, scene.forest.split.shape[1]
        here, there = (Expansion(*arrays) for arrays in aligned(2, 4, len(data.weight)))
        return Blocks(
            sweep=sweep,
            size=np.minimum(sweep, _FIRST_SIZE),
            accepted=np.zeros(2),
            order=np.zeros(MOST_VISITS, np.int64),
            here=here,
            there=there._replace(room=here.room),
            working=Working(*aligned(3, len(data.weight), dtype=np.float32)),
            visits=Visits.blank(data, nodes.bit_length() - 1, kind),
        )

    def restart(self, exact: bool) -> None:
        """Forget the tuned sizes. Under an ``exact`` approximation, no block is too large."""
        self.size[:] = np.minimum(self.sweep, MOST_VISITS if exact else _FIRST_SIZE)


@routine
def update_trees(
    rng: Generator,
    blocks: Blocks,
    likelihood: Any,
    parts: Parts,
    part: int,
    scene: Scene,
    current: float,
    tuning: bool,
) -> float:
    """Visit all of a part's trees, starting from ``here``. Return the new log-likelihood."""
    (data, priors, forest, _), here, there = scene, blocks.here, blocks.there
    s = leaf_scale(parts, part)
    count = math.ceil(blocks.sweep[part] / blocks.size[part])
    start, reach, swapped = draw_index(rng, blocks.sweep[part]), np.inf, False
    for block in range(count):
        order = blocks.order[: _list_block(rng, blocks, parts, part, start, block, count)]
        leap = LEAP * math.sqrt(order.size)
        _load(blocks.working, here, here.values, s, reach)
        written = visit_trees(
            rng, blocks.visits, blocks.working, data.features, priors, forest, order
        )
        expected = _move(blocks.working, here, there.values, s)
        proposed = expand(likelihood, parts.total, part, there, data.weight)
        gain, threshold = proposed - current, -rng.standard_exponential()
        if current == -np.inf or (tuning and gain > leap):  # the start is still far away
            ratio = 0.0 if math.isfinite(expected) else -np.inf
        elif differ(here, there):
            _load(blocks.working, there, here.values, s, np.inf)
            ratio = gain - expected
            ratio += weigh_way_back(blocks.visits, order.size, blocks.working, data.features)
        else:
            ratio = gain - expected
        if ratio > threshold:
            here, there, current, swapped = there, here, proposed, not swapped
        else:
            undo(blocks.visits, written, forest)
        blocks.accepted[0] += (ratio > threshold) * order.size
        blocks.accepted[1] += order.size
        if tuning:
            _resize(blocks, part, ratio, count)
            # After a step of Newton's has overshot, no row may ask for more than its part's scale.
            reach = np.inf if gain > -leap else parts.usual_scale[part]
    if swapped:
        take(here, there)
    return float(current)


@inline
def _list_block(
    rng: Generator, blocks: Blocks, parts: Parts, part: int, start: int, block: int, count: int
) -> int:
    """Write the trees of one of so many blocks, and return the number of visits."""
    first, end = block * blocks.sweep[part] // count, (block + 1) * blocks.sweep[part] // count
    backwards = rng.random() < 0.5
    for place in range(end - first):
        visit = start + (end - 1 - place if backwards else first + place)
        blocks.order[place] = parts.first[part] + visit % parts.trees[part]
    return int(end - first)


@routine
def _load(working: Working, made: Expansion, values: Floats, s: float, reach: float) -> None:
    """Put an approximation into the leaves' units, with the rows at some values."""
    slopes, precisions, changes = working
    least, to_leaves = 1 / reach, 1 / s
    for row in range(values.size):
        slopes[row] = s * made.slope[row]
        precisions[row] = s * s * max(made.precision[row], least * abs(made.slope[row]))
        changes[row] = to_leaves * (values[row] - made.values[row])


@reduction
def _move(working: Working, here: Expansion, out: Floats, s: float) -> float:
    """Write the rows' new values, and return the log of q(y) / q(x)."""
    gain = 0.0
    for row in range(out.size):
        change = s * working.change[row]
        out[row] = here.values[row] + change
        gain += change * (here.slope[row] - 0.5 * here.precision[row] * change)
    return gain


@reduction
def differ(here: Expansion, there: Expansion) -> bool:
    """Say whether two expansions are different Normals. If not, each is the way back's too."""
    slopes = precisions = slope_error = precision_error = 0.0
    for row in range(here.values.size):
        slope, precision = here.slope[row], here.precision[row]
        slope -= precision * (there.values[row] - here.values[row])
        slopes, precisions = slopes + abs(slope), precisions + precision
        slope_error += abs(there.slope[row] - slope)
        precision_error += abs(there.precision[row] - precision)
    return not (slope_error <= _SAME * slopes and precision_error <= _SAME * precisions)


@routine
def take(source: Expansion, target: Expansion) -> None:
    """Copy an expansion."""
    copy(source.values, target.values)
    copy(source.slope, target.slope)
    copy(source.precision, target.precision)


@inline
def _resize(blocks: Blocks, part: int, ratio: float, count: int) -> None:
    chance = math.exp(min(ratio, 0.0)) if ratio > -np.inf else 0.0
    grown = blocks.size[part] * math.exp(0.3 * (chance - _ACCEPTANCE) / math.sqrt(count))
    blocks.size[part] = min(max(grown, 1), blocks.sweep[part], MOST_VISITS)
