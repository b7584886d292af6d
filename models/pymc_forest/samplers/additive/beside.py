"""Update what a part has beside its trees: the effects of levels, and lines.

The sweep calls these two by their addresses, so each is compiled only for a model that needs it.
"""

from typing import Any, NamedTuple

import numba
from numpy.random import Generator

from pymc_forest.kernels.compile import callee, inline
from pymc_forest.kernels.compiler.generator import GENERATOR
from pymc_forest.kernels.compiler.indirect import NO_LINK, Link, caller, link, unpack
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.draws import draw_index
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.samplers.additive.blocks import Blocks
from pymc_forest.samplers.additive.effects import Coefficients, Layout, Room
from pymc_forest.samplers.additive.levels import trade_with_trees, trade_with_wider, update_levels
from pymc_forest.samplers.additive.linked import Linked
from pymc_forest.samplers.additive.parts import Parts
from pymc_forest.samplers.additive.ramps import Sum, trade_with_levels, update_ramps
from pymc_forest.samplers.additive.shared import Leaves

# An update's other arguments: a generator, the part, the log-likelihood, and whether it is warm-up.
_OTHERS = GENERATOR, numba.int64, numba.float64, numba.boolean
call_update = caller(_OTHERS)


@by_reference
class Beside(NamedTuple):
    """All that the updates need."""

    parts: Parts
    coefficients: Coefficients
    layout: Layout
    room: Room
    blocks: Blocks
    leaves: Leaves
    scene: Scene
    likelihood: Linked
    columns_a_sweep: int  # of those with effects

    def links(self) -> tuple[Link, Link]:
        """Return the update of the levels and that of the lines, or `NO_LINK` if there are none."""
        return (
            link(_update_levels, self, _OTHERS) if len(self.layout.level) else NO_LINK,
            link(_update_lines, self, _OTHERS) if self.coefficients.ramp.size else NO_LINK,
        )


@inline
def _place(own: Beside, part: int) -> int:
    """Return a part's place among those that are predicted, which is below 0 for any other."""
    return part - len(own.parts.total) + len(own.coefficients.ramp)


@callee
def _update_levels(pointer: Any, rng: Generator, part: int, current: float, tuning: bool) -> float:
    """Update all the levels, and trade with some other columns. Return the new log-likelihood."""
    own = unpack(pointer)
    at = _place(own, part)
    if at < 0:
        return current
    sum_ = Sum(own.parts, part, own.coefficients, at, own.layout, own.room, own.scene)
    layout, clusters, columns = own.layout, len(own.layout.level), len(own.layout.bin)
    for cluster in range(clusters):
        current = update_levels(rng, sum_, cluster, own.blocks, own.likelihood, current, tuning)
        trade_with_trees(rng, sum_, cluster, own.leaves)
    start = draw_index(rng, columns) if columns else 0
    for cluster in range(clusters):
        for wider in range(clusters):
            if wider != cluster and layout.settles_levels[cluster, wider]:
                trade_with_wider(rng, sum_, cluster, wider)
        for turn in range(min(own.columns_a_sweep, columns)):
            column = (start + turn) % columns
            if layout.settles[cluster, column]:
                trade_with_levels(rng, sum_, column, cluster)
    return current


@callee
def _update_lines(pointer: Any, rng: Generator, part: int, current: float, tuning: bool) -> float:
    """Update some of the columns' ramps. Return the new log-likelihood."""
    own = unpack(pointer)
    at = _place(own, part)
    if at < 0:
        return current
    sum_ = Sum(own.parts, part, own.coefficients, at, own.layout, own.room, own.scene)
    columns = len(own.layout.bin)
    start = draw_index(rng, columns)
    for turn in range(min(own.columns_a_sweep, columns)):
        column = (start + turn) % columns
        if own.layout.ramps[column, 1] > own.layout.ramps[column, 0]:
            current = update_ramps(rng, sum_, column, own.blocks, own.likelihood, current, tuning)
    return current
