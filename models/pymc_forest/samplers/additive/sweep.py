"""The sweep for a likelihood whose parameters are sums of trees.

It takes each part in turn, with the others held. It approximates the part's likelihood by a Normal
for each row, lets the effects and blocks of trees propose under that, and has the true likelihood
judge them. Then it moves the part's scale and intercept.
"""

from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.compile import inline, kernel
from pymc_forest.kernels.compiler.indirect import NO_LINK, Link
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.draws import draw_index
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.samplers.additive.beside import call_update
from pymc_forest.samplers.additive.blocks import Blocks, update_trees
from pymc_forest.samplers.additive.likelihood import expand, turn_to
from pymc_forest.samplers.additive.parts import Parts
from pymc_forest.samplers.additive.shared import (
    Columns,
    Leaves,
    draw_columns,
    list_leaves,
    step_scale,
    trade_intercept,
    walk,
)

_FEW_INTERCEPTS = 3  # of more parts without trees, a sweep picks one on average


@by_reference
class Additive(NamedTuple):
    """A chain's variables other than its trees, what it has learned, and its working memory."""

    parts: Parts
    columns: Columns
    blocks: Blocks
    leaves: Leaves
    # The updates of `beside`, which know the likelihood and the scene that the sweep is given.
    levels: Link = NO_LINK
    lines: Link = NO_LINK


@kernel
def sweep_parts(
    rng: Generator, chain: Additive, likelihood: Any, scene: Scene, sweeps: int, tuning: bool
) -> None:
    """Update every variable. The totals must be up to date, and stay so but for rounding."""
    # On a wide table a draw of the columns costs more than the trees do, so it comes less often.
    interval = 1 + chain.columns.place.size // (8 * len(scene.forest.split))
    intercepts = 0
    for trees in chain.parts.trees:
        intercepts += trees == 0
    for left in range(sweeps - 1, -1, -1):
        if scene.work.halt[0]:
            return
        for part in range(len(chain.parts.total)):
            is_due = chain.parts.trees[part] > 0 or intercepts <= _FEW_INTERCEPTS
            if is_due or draw_index(rng, intercepts) == 0:
                _update_part(rng, chain, likelihood, part, scene, tuning)
        if chain.columns.alpha.size and left % interval == 0:
            draw_columns(rng, chain.columns, scene.priors, scene.forest)


@inline
def _update_part(
    rng: Generator, chain: Additive, likelihood: Any, part: int, scene: Scene, tuning: bool
) -> None:
    parts, blocks, room = chain.parts, chain.blocks, chain.leaves
    turn_to(likelihood, rng, parts.total, part)
    copy(parts.total[part], blocks.here.values)
    current = expand(likelihood, parts.total, part, blocks.here, scene.data.weight)
    for update in (chain.levels, chain.lines):
        if update.address:
            current = call_update(update, (rng, part, current, tuning))
    if parts.trees[part]:
        current = update_trees(rng, blocks, likelihood, parts, part, scene, current, tuning)
    if parts.scale_prior[part, 0] > 0:
        leaves = Leaves(room.z, room.place[: list_leaves(parts, part, scene.forest, room.place)])
        step_scale(rng, parts, part, leaves)
        if parts.intercept_prior[part, 1] > 0:
            trade_intercept(rng, parts, part, leaves)
    walk(rng, blocks.here.values, blocks.there, likelihood, parts, part, scene.data, current)
    copy(blocks.here.values, parts.total[part])
