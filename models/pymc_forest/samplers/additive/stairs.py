"""Update the stairs of one monotone column: the same visits as for any tree, and their scale."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.arguments import EDGE
from pymc_forest.graphs.stairs import MEAN_HEIGHT
from pymc_forest.graphs.sums import SumPlan
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import aligned, copy
from pymc_forest.kernels.compile import kernel, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.draws import accepts, draw_step
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.samplers.additive.blocks import Blocks, update_trees
from pymc_forest.samplers.additive.heights import Rectified
from pymc_forest.samplers.additive.likelihood import expand, turn_to
from pymc_forest.samplers.additive.parts import Parts, add_up
from pymc_forest.samplers.additive.shared import Leaves, gamma_ratio, list_leaves, walk

_FREE_STEPS = 3


@by_reference
class Flight(NamedTuple):
    """One column's stairs."""

    parts: Parts  # with the chain's totals, and all else in those as the offset
    added: Floats  # (part, position) by these stairs
    chains_offset: Floats  # (part, position) of which that is a share
    blocks: Blocks
    leaves: Leaves

    @staticmethod
    def of(
        plan: SumPlan, column: int, whole: Parts, scene: Scene, leaves: Leaves, visits: Ints
    ) -> "Flight":
        """Take a plan's trees for one of its monotone columns, which share some ``visits``."""
        stairs, size = plan.stairs, len(plan.base)
        own = stairs.of_column(column) & (plan.part == np.arange(size)[:, None])
        parts = whole._replace(
            first=own.argmax(axis=1),
            trees=(trees := own.sum(axis=1)),
            gain=1 / (MEAN_HEIGHT * np.sqrt(trees.clip(1))),
            log_scale=np.zeros(size),
            scale_prior=stairs.scale_prior,
            intercept=np.zeros(size),
            intercept_prior=np.zeros((size, 2)),
            offset=aligned(*whole.total.shape),
        )
        # The last given split has the flat leaf on one side, and the free node on the other.
        flat = plan.nodes - 1 - plan.is_given[:, ::-1].argmax(axis=1)
        signs = np.sign(stairs.code)[:, None] * (~plan.is_given).astype(float)
        kind = Rectified(signs, (flat + 2 * (flat % 2) - 1).clip(0, plan.nodes - 1))
        passes = np.maximum(visits // stairs.columns // trees.clip(1), 1)
        blocks = Blocks.blank(scene, trees * passes, kind)
        return Flight(parts, aligned(*whole.total.shape), whole.offset, blocks, leaves)

    def add_to_offset(self, scene: Scene) -> None:
        """Compute afresh what the stairs add."""
        self.parts.offset[:] = 0
        add_up(self.parts._replace(total=self.added), scene, self.blocks.visits)
        self.chains_offset[:] += self.added

    def sweep(self, rng: Generator, likelihood: Any, scene: Scene, tuning: bool) -> None:
        """Update them in each part that has any."""
        _sweep_stairs(rng, self, likelihood, scene, tuning)


@kernel
def _sweep_stairs(
    rng: Generator, flight: Flight, likelihood: Any, scene: Scene, tuning: bool
) -> None:
    parts, added, offset, blocks, room = flight
    values = blocks.here.values
    for part in range(len(parts.total)):
        if not parts.trees[part]:
            continue
        total = parts.total[part]
        for row in range(total.size):
            parts.offset[part, row] = total[row] - added[part, row]
        turn_to(likelihood, rng, parts.total, part)
        copy(total, values)
        current = expand(likelihood, parts.total, part, blocks.here, scene.data.weight)
        current = update_trees(rng, blocks, likelihood, parts, part, scene, current, tuning)
        leaves = Leaves(room.z, room.place[: list_leaves(parts, part, scene.forest, room.place)])
        _step_scale(rng, parts, part, leaves)
        walk(rng, values, blocks.there, likelihood, parts, part, scene.data, current)
        for row in range(total.size):
            added[part, row] += values[row] - total[row]
            offset[part, row] += values[row] - total[row]
        copy(values, total)


@routine
def _step_scale(rng: Generator, parts: Parts, part: int, leaves: Leaves) -> None:
    """Move the scale with all that the leaves add held, which no row notices.

    For a step δ in its logarithm, the n heights h that are above 0 shrink by e^-δ:
        log ratio = log prior ratio - n δ - (e^-δ - 1) a Σh - (e^-2δ - 1) Σh² / 2
    """
    size, total, squares, start = 0, 0.0, 0.0, parts.log_scale[part]
    for place in leaves.place:
        height = max(leaves.z[place] - EDGE, 0.0)
        size, total, squares = size + (height > 0), total + height, squares + height**2
    for _ in range(_FREE_STEPS):
        step = 2 * draw_step(rng) / math.sqrt(size + 1)
        misfit = math.expm1(-step) * EDGE * total + math.expm1(-2 * step) * squares / 2
        if accepts(rng, gamma_ratio(parts, part, step) - size * step - misfit):
            parts.log_scale[part] += step
            total, squares = total * math.exp(-step), squares * math.exp(-2 * step)
    shrink = math.exp(start - parts.log_scale[part])
    for place in leaves.place:
        leaves.z[place] += (shrink - 1) * max(leaves.z[place] - EDGE, 0.0)
