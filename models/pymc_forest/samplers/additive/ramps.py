"""Update one column's ramps, together with the trees whose root splits on that column.

A line and those trees can explain the same slope, so taken in turn neither could move. To shift all
leaves on one side of a root against those on the other adds a step to the sum, however deep the
tree. So the ramps and the steps are a few directions, and one Normal draw moves along them all.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.draws import draw_index
from pymc_forest.kernels.elementary import dot
from pymc_forest.kernels.heap import DONE, STOP, YES, child, following
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.samplers.additive.blocks import LEAP, Blocks, differ, take
from pymc_forest.samplers.additive.effects import (
    MOST_ROOTS,
    Coefficients,
    Layout,
    Room,
    add_ramps,
    combine,
    gather,
    spread_out,
    step_log_scale,
)
from pymc_forest.samplers.additive.likelihood import expand
from pymc_forest.samplers.additive.parts import Parts, leaf_scale

_LEAST_PIVOT = 1e-13  # as a share of its diagonal entry; a line is exactly the sum of its ramps


class Sum(NamedTuple):
    """One predicted part of a chain, with all that an update of its effects needs."""

    parts: Parts
    part: int
    own: Coefficients
    at: int  # its place among those
    layout: Layout
    room: Room
    scene: Scene


@routine
def update_ramps(
    rng: Generator,
    sum_: Sum,
    column: int,
    blocks: Blocks,
    likelihood: Any,
    current: float,
    tuning: bool,
) -> float:
    """Propose from the Normal approximation ``here``, and return the new log-likelihood.

    ratio = posterior(y) / posterior(x) × q(x | made at y) / q(y | made at x)
    """
    parts, part, _, _, layout, room, scene = sum_
    here, there, bins = blocks.here, blocks.there, layout.bin[column]
    size = layout.start[column + 1] - layout.start[column]
    _draw_scales(rng, sum_, column)
    count = _list_directions(rng, sum_, column)
    gather(here.precision, here.slope, bins, size, room.sums)
    ratio = -_draw_step(rng, room, count, size)
    copy(here.values, there.values)
    spread_out(room.sums[2], bins, there.values)
    proposed = expand(likelihood, parts.total, part, there, scene.data.weight)
    if differ(here, there):
        gather(there.precision, there.slope, bins, size, room.sums)
        ratio += proposed - current + _weigh_way_back(room, count, size)
    else:  # all that is left is how far the likelihood is from that one Normal
        ratio = proposed - current - _expected_gain(room, size)
    if not (ratio > -rng.standard_exponential() or (tuning and proposed - current > LEAP * count)):
        return current
    take(there, here)
    _move(sum_, column, count)
    return float(proposed)


@routine
def trade_with_levels(rng: Generator, sum_: Sum, column: int, cluster: int) -> None:
    """Move along a column's directions, and take the change out of a cluster column's effects.

    All rows of a level agree in the column, so no row notices. The levels' prior takes the place
    of the likelihood, and the draw is exact.
    """
    parts, part, own, at, layout, room, _ = sum_
    size, bins = layout.start[column + 1] - layout.start[column], layout.bin[column]
    first, end = layout.level_start[cluster], layout.level_start[cluster + 1]
    count = _list_directions(rng, sum_, column)
    for place in range(size):
        room.sums[0, place] = room.sums[1, place] = 0
    for level in range(first, end):
        if layout.level_example[level] >= 0:
            place, precision = bins[layout.level_example[level]], room.level_precision[level]
            room.sums[0, place] += precision
            room.sums[1, place] += precision * own.level[at, level]
    _draw_step(rng, room, count, size)
    for level in range(first, end):
        example = layout.level_example[level]
        room.sums[3, level - first] = -room.sums[2, bins[example]] if example >= 0 else 0.0
        own.level[at, level] += room.sums[3, level - first]
    spread_out(room.sums[3], layout.level[cluster], parts.offset[part])
    _move(sum_, column, count)


@inline
def _draw_scales(rng: Generator, sum_: Sum, column: int) -> None:
    """The ramps that share a scale are side by side."""
    _, _, own, at, layout, _, _ = sum_
    size, squares, end = 0, 0.0, layout.ramps[column, 1]
    for ramp in range(layout.ramps[column, 0], end):
        scale, size, squares = layout.ramp_scale[ramp], size + 1, squares + own.ramp[at, ramp] ** 2
        if ramp + 1 == end or layout.ramp_scale[ramp + 1] != scale:
            old, prior = own.log_scale[at, scale], own.scale_prior[at, scale]
            own.log_scale[at, scale] = step_log_scale(rng, old, prior, size, squares)
            size, squares = 0, 0.0


@routine
def _list_directions(rng: Generator, sum_: Sum, column: int) -> int:
    """Write the directions, ramps first, with the prior along each. Return their number."""
    parts, part, own, at, layout, room, scene = sum_
    first, end = layout.start[column], layout.start[column + 1]
    ramps, roots = layout.ramps[column, 1] - layout.ramps[column, 0], 0
    for place in range(ramps):
        ramp = layout.ramps[column, 0] + place
        copy(layout.values[place, first:end], room.directions[place])
        room.prior[0, place] = math.exp(-2 * own.log_scale[at, layout.ramp_scale[ramp]])
        room.prior[1, place] = -room.prior[0, place] * own.ramp[at, ramp]
    for root in range(MOST_ROOTS):
        room.roots[0, root], room.roots[1, root] = layout.share.size, 0
        room.prior[0, ramps + root] = room.prior[1, ramps + root] = 0
    trees, start = parts.trees[part], draw_index(rng, parts.trees[part])
    for turn in range(trees):
        tree = parts.first[part] + (start + turn) % trees
        feature = scene.forest.split[tree, 0]
        if layout.features[column, 0] <= feature < layout.features[column, 1]:
            root = _place_of(room, roots, feature)
            if root < MOST_ROOTS:
                room.roots[0, root], roots = feature, max(roots, root + 1)
                room.roots[1, root] += 1
                squares, product = _shift(scene, tree, layout.share[feature], 0.0)
                room.prior[0, ramps + root] += squares
                room.prior[1, ramps + root] -= product
    for root in range(roots):
        feature, s = room.roots[0, root], leaf_scale(parts, part) * room.roots[1, root]
        rows, out = scene.data.features[feature], room.directions[ramps + root]
        for place in range(end - first):
            word, bit = divmod(layout.example[first + place], WIDTH)
            answer = (rows[word] >> np.uint64(bit)) & np.uint64(1)
            out[place] = s * (np.float64(answer) - layout.share[feature])
    return int(ramps + roots)


@inline
def _place_of(room: Room, roots: int, feature: int) -> int:
    root = 0
    while root < roots and room.roots[0, root] != feature:
        root += 1
    return root


@routine
def _shift(scene: Scene, tree: int, share: float, step: float) -> tuple[float, float]:
    """Add step × w to a tree's leaves z, where w is the root's answer less its mean.

    Return the sums of w² and of w z.
    """
    split, leaf, squares, product = scene.forest.split[tree], scene.forest.leaf[tree], 0.0, 0.0
    for side in range(2):
        node = top = child(0, side)
        w = (side == YES) - share
        while node != DONE:
            if split[node] == STOP:
                leaf[node, 0] += step * w
                squares, product = squares + w * w, product + w * leaf[node, 0]
            node = following(split, node, top)
    return squares, product


@routine
def _move(sum_: Sum, column: int, count: int) -> None:
    """Take the step."""
    parts, part, own, at, layout, room, scene = sum_
    ramps = layout.ramps[column, 1] - layout.ramps[column, 0]
    for place in range(ramps):
        own.ramp[at, layout.ramps[column, 0] + place] += room.step[0, place]
    add_ramps(layout, column, room.step[0, :ramps], room.sums[2], parts.offset[part])
    for tree in range(parts.first[part], parts.first[part] + parts.trees[part]):
        feature = scene.forest.split[tree, 0]
        if layout.features[column, 0] <= feature < layout.features[column, 1]:
            root = ramps + _place_of(room, count - ramps, feature)
            if root < count:
                _shift(scene, tree, layout.share[feature], room.step[0, root])


@routine
def _factor(room: Room, count: int, size: int) -> float:
    """Find L and w, such that the step δ has the Normal approximation Lᵀδ ~ Normal(w, 1).

    L goes to the matrix, and w to the steps' spare room. Return the logarithm of L's determinant.
    """
    lower, w, weighted, total = room.matrix, room.step[1], room.sums[3, :size], 0.0
    for row in range(count):
        direction, precision = room.directions[row, :size], room.sums[0]
        for place in range(size):
            weighted[place] = direction[place] * precision[place]
        for other in range(row):
            entry = dot(weighted, room.directions[other]) - dot(lower[row, :other], lower[other])
            lower[row, other] = entry / lower[other, other]
        entry, known = dot(weighted, direction) + room.prior[0, row], lower[row, :row]
        lower[row, row] = math.sqrt(max(entry - dot(known, known), _LEAST_PIVOT * entry))
        slope = dot(direction, room.sums[1]) + room.prior[1, row]
        w[row], total = (slope - dot(known, w)) / lower[row, row], total + math.log(lower[row, row])
    return total


@routine
def _draw_step(rng: Generator, room: Room, count: int, size: int) -> float:
    """Write a step and the bins' changes, and return its log-density."""
    total, lower, step = _factor(room, count, size), room.matrix, room.step[0]
    for row in range(count - 1, -1, -1):
        noise = rng.standard_normal()
        value, total = room.step[1, row] + noise, total - noise**2 / 2
        for later in range(row + 1, count):
            value -= lower[later, row] * step[later]
        step[row] = value / lower[row, row]
    combine(room.directions, 0, step[:count], room.sums[2, :size])
    return total


@inline
def _expected_gain(room: Room, size: int) -> float:
    """Return what the step adds to the log-likelihood, by the bins' sums."""
    precision, slope, change, gain = room.sums[0], room.sums[1], room.sums[2], 0.0
    for place in range(size):
        gain += change[place] * (slope[place] - precision[place] * change[place] / 2)
    return gain


@inline
def _weigh_way_back(room: Room, count: int, size: int) -> float:
    """Return the step's gain in the log prior, plus the log-density of the opposite step."""
    total = 0.0
    for direction in range(count):
        step, precision = room.step[0, direction], room.prior[0, direction]
        total += step * (room.prior[1, direction] - precision * step / 2)
        room.prior[1, direction] -= precision * step
    total += _factor(room, count, size)
    for row in range(count):
        noise = room.step[1, row]
        for later in range(row, count):
            noise += room.matrix[later, row] * room.step[0, later]
        total -= noise**2 / 2
    return total
