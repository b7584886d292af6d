"""Update the effects of a cluster column's levels, and their spread.

A Student effect is a Normal one whose precision is Gamma. Those precisions are drawn afresh for
each update, and then forgotten.
"""

import math
from typing import Any

from numpy.random import Generator

from pymc_forest.arguments import FREEDOM
from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.draws import accepts, draw_log_gamma, draw_step
from pymc_forest.samplers.additive.blocks import LEAP, Blocks, take
from pymc_forest.samplers.additive.effects import gather, scale_ratio, spread_out, step_log_scale
from pymc_forest.samplers.additive.likelihood import expand, is_by_row, log_likelihood
from pymc_forest.samplers.additive.parts import leaf_scale
from pymc_forest.samplers.additive.ramps import Sum
from pymc_forest.samplers.additive.shared import Leaves, list_leaves

_ACCEPTANCE = 0.6  # that the stride is tuned for
_FULL_STRIDES = 0.8  # of the steps, where the levels are judged apart


@routine
def update_levels(
    rng: Generator,
    sum_: Sum,
    cluster: int,
    blocks: Blocks,
    likelihood: Any,
    current: float,
    tuning: bool,
) -> float:
    """Start from the Normal approximation ``here``, and return the new log-likelihood."""
    own, at, layout, room = sum_.own, sum_.at, sum_.layout, sum_.room
    first, end = layout.level_start[cluster], layout.level_start[cluster + 1]
    effects, precision = own.level[at, first:end], room.level_precision[first:end]
    current = _rescale(rng, sum_, cluster, blocks, likelihood, current)
    log_spread, squares = own.log_spread[at, cluster], 0.0
    for level in range(effects.size):
        rate = (FREEDOM + (effects[level] * math.exp(-log_spread)) ** 2) / 2
        precision[level] = math.exp(draw_log_gamma(rng, (FREEDOM + 1) / 2)) / rate
        squares += precision[level] * effects[level] ** 2
    log_spread = step_log_scale(rng, log_spread, own.spread_prior[at], effects.size, squares)
    own.log_spread[at, cluster] = log_spread
    for level in range(effects.size):
        precision[level] *= math.exp(-2 * log_spread)
    return _step(rng, sum_, cluster, blocks, likelihood, current, tuning)


@inline
def _try(sum_: Sum, cluster: int, blocks: Blocks, likelihood: Any) -> float:
    """Return the log-likelihood with the levels' changes made, and expand it ``there``."""
    copy(blocks.here.values, blocks.there.values)
    spread_out(sum_.room.sums[2], sum_.layout.level[cluster], blocks.there.values)
    return float(
        expand(likelihood, sum_.parts.total, sum_.part, blocks.there, sum_.scene.data.weight)
    )


@routine
def _make(sum_: Sum, cluster: int) -> None:
    """Add the changes to the levels' effects."""
    parts, part, own, at, layout, room, _ = sum_
    first = layout.level_start[cluster]
    for level in range(first, layout.level_start[cluster + 1]):
        own.level[at, level] += room.sums[2, level - first]
    spread_out(room.sums[2], layout.level[cluster], parts.offset[part])


@inline
def _rescale(
    rng: Generator, sum_: Sum, cluster: int, blocks: Blocks, likelihood: Any, current: float
) -> float:
    """Stretch the effects together with their spread, which moves it where the data say little."""
    _, _, own, at, layout, room, _ = sum_
    first, step = layout.level_start[cluster], draw_step(rng) / 4
    for level in range(first, layout.level_start[cluster + 1]):
        room.sums[2, level - first] = math.expm1(step) * own.level[at, level]
    proposed = _try(sum_, cluster, blocks, likelihood)
    prior = scale_ratio(own.log_spread[at, cluster], own.spread_prior[at], step)
    if not accepts(rng, prior + proposed - current):
        return current
    own.log_spread[at, cluster] += step
    take(blocks.there, blocks.here)
    _make(sum_, cluster)
    return proposed


@inline
def _step(
    rng: Generator,
    sum_: Sum,
    cluster: int,
    blocks: Blocks,
    likelihood: Any,
    current: float,
    tuning: bool,
) -> float:
    """Move all the effects a share κ of the way to a new draw from their Normal approximations.

    With a precision P and a slope G, the change is Normal(κ G / P, κ (2 - κ) / P). Each level is
    judged by its own rows, and now and then κ is small, for a level that is far from its mode. If
    the rows cannot be told apart, the levels are judged together, and κ is tuned.
    """
    _, _, own, at, layout, room, _ = sum_
    first, end, sums = layout.level_start[cluster], layout.level_start[cluster + 1], room.sums
    effects, priors = own.level[at, first:end], room.level_precision[first:end]
    stride, apart, ratios = own.stride[at, cluster], is_by_row(likelihood), sums[3, : end - first]
    gains, rows, weight = sums[4, : end - first], layout.level[cluster], sum_.scene.data.weight
    if apart:
        stride = 1.0 if rng.random() < _FULL_STRIDES else math.exp(-6 * rng.random())
        log_likelihood(likelihood, sum_.parts.total, sum_.part, blocks.here, weight)
    variance = stride * (2 - stride)
    gather(blocks.here.precision, blocks.here.slope, rows, effects.size, sums)
    for level in range(effects.size):
        precision = sums[0, level] + priors[level]
        slope, noise = sums[1, level] - priors[level] * effects[level], rng.standard_normal()
        change = (stride * slope + math.sqrt(variance * precision) * noise) / precision
        prior = priors[level] * change * (effects[level] + change / 2)
        sums[2, level], gains[level] = change, 0.0
        ratios[level] = (noise**2 - math.log(precision)) / 2 - prior
    for row in range(rows.size * apart):
        gains[rows[row]] -= weight[row] * blocks.here.room[row]
    proposed = _try(sum_, cluster, blocks, likelihood)
    for row in range(rows.size * apart):
        gains[rows[row]] += weight[row] * blocks.there.room[row]
    gather(blocks.there.precision, blocks.there.slope, rows, effects.size, sums)
    ratio = proposed - current
    for level in range(effects.size):
        change, precision = sums[2, level], sums[0, level] + priors[level]
        slope = sums[1, level] - priors[level] * (effects[level] + change)
        misfit = (change * precision + stride * slope) ** 2 / (variance * precision)
        ratios[level] += (math.log(precision) - misfit) / 2
        ratio += ratios[level]
    if apart:
        for level in range(effects.size):
            if not (accepts(rng, ratios[level] + gains[level]) or (tuning and gains[level] > LEAP)):
                sums[2, level] = 0.0
        proposed = _try(sum_, cluster, blocks, likelihood)
    else:
        if tuning:
            ratio = 0.0 if proposed - current > LEAP * math.sqrt(effects.size) else ratio
            chance = math.exp(min(ratio, 0.0)) if ratio > -math.inf else 0.0
            own.stride[at, cluster] = min(stride * math.exp(0.4 * (chance - _ACCEPTANCE)), 1.0)
        if not accepts(rng, ratio):
            return current
    take(blocks.there, blocks.here)
    _make(sum_, cluster)
    return proposed


@routine
def trade_with_trees(rng: Generator, sum_: Sum, cluster: int, leaves: Leaves) -> None:
    """Add δ to every leaf, and take k δ from every level, so that no row notices. δ is Normal."""
    parts, part, own, at, layout, room, scene = sum_
    places = leaves.place[: list_leaves(parts, part, scene.forest, leaves.place)]
    first, end = layout.level_start[cluster], layout.level_start[cluster + 1]
    k, precision, slope = parts.trees[part] * leaf_scale(parts, part), float(places.size), 0.0
    for place in places:
        slope -= leaves.z[place]
    for level in range(first, end):
        precision += k * k * room.level_precision[level]
        slope += k * room.level_precision[level] * own.level[at, level]
    delta = (slope + math.sqrt(precision) * rng.standard_normal()) / precision
    for place in places:
        leaves.z[place] += delta
    for level in range(end - first):
        room.sums[2, level] = -k * delta
    _make(sum_, cluster)


@routine
def trade_with_wider(rng: Generator, sum_: Sum, cluster: int, wider: int) -> None:
    """Do the same between each wider level, such as a school, and those within it, its classes."""
    _, _, own, at, layout, room, _ = sum_
    sums, within, around = room.sums, layout.level_start[cluster], layout.level_start[wider]
    levels, sizes = layout.level_start[cluster + 1] - within, layout.level_start[wider + 1] - around
    for level in range(sizes):
        sums[0, level] = room.level_precision[around + level]
        sums[1, level] = -sums[0, level] * own.level[at, around + level]
    for level in range(within, within + levels):
        if layout.level_example[level] >= 0:
            place = layout.level[wider, layout.level_example[level]]
            sums[0, place] += room.level_precision[level]
            sums[1, place] += room.level_precision[level] * own.level[at, level]
    for level in range(sizes):
        noise = math.sqrt(sums[0, level]) * rng.standard_normal()
        sums[2, level] = sums[3, level] = (sums[1, level] + noise) / sums[0, level]
    _make(sum_, wider)
    for level in range(levels):
        example = layout.level_example[within + level]
        sums[2, level] = -sums[3, layout.level[wider, example]] if example >= 0 else 0.0
    _make(sum_, cluster)
