"""Update the variables that belong to no one tree: scales, intercepts, columns' probabilities.

They look at reached nodes only. The others integrate out; conditioned on those as well, a scale
would hardly move.
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import copy, sum_over
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import accepts, draw_log_dirichlet, draw_step
from pymc_forest.kernels.heap import DONE, STOP, Heap, following
from pymc_forest.kernels.prior import FREE, Prior
from pymc_forest.samplers.additive.likelihood import Expansion, log_likelihood
from pymc_forest.samplers.additive.parts import Parts, leaf_scale

_FREE_STEPS, _JUDGED_STEPS = 3, 2  # of a variable: those that no row notices, and the others


class Leaves(NamedTuple):
    """The reached leaves of one part's trees."""

    z: Floats  # (tree × node,) every leaf of the forest
    place: Ints  # (leaf,) among those


@by_reference
class Columns(NamedTuple):
    """The columns' probabilities, and their prior. If they are fixed, the first two are empty."""

    alpha: Floats  # (column,) Dirichlet pseudo-counts
    log_probability: Floats  # (column,)
    place: Ints  # (feature,) its column's place in those two
    log_share: Floats  # (feature,) its probability within its column


@routine
def list_leaves(parts: Parts, part: int, forest: Heap, out: Ints) -> int:
    """Write the places of a part's leaves, and return how many there are."""
    size, nodes = 0, forest.split.shape[1]
    for index in range(parts.first[part], parts.first[part] + parts.trees[part]):
        node, split = 0, forest.split[index]
        while node != DONE:
            out[size] = index * nodes + node
            node, size = following(split, node, 0), size + (split[node] == STOP)
    return size


@kernel
def shift_leaves(
    parts: Parts, part: int, forest: Heap, room: Leaves, shift: float
) -> tuple[int, float]:
    """Add to each of a part's reached z. Return their number and their sum."""
    size, total = list_leaves(parts, part, forest, room.place), 0.0
    for place in room.place[:size]:
        room.z[place] += shift
        total += room.z[place]
    return size, total


@routine
def step_scale(rng: Generator, parts: Parts, part: int, leaves: Leaves) -> None:
    """Move the scale with every s z held, which no row notices.

    For a step δ in its logarithm, the n leaves' z shrink by e^-δ:
        log ratio = log prior ratio - n δ - (e^-2δ - 1) Σz² / 2
    """
    size, start, squares = leaves.place.size, parts.log_scale[part], 0.0
    for place in leaves.place:
        squares += leaves.z[place] ** 2
    for _ in range(_FREE_STEPS):
        step = 1.5 * rng.standard_normal() / math.sqrt(size)
        ratio = gamma_ratio(parts, part, step) - size * step - math.expm1(-2 * step) * squares / 2
        if accepts(rng, ratio):
            parts.log_scale[part] += step
            squares *= math.exp(-2 * step)
    shrink = math.exp(start - parts.log_scale[part])
    for place in leaves.place:
        leaves.z[place] *= shrink


@inline
def gamma_ratio(parts: Parts, part: int, step: float) -> float:
    """Return the change in the log prior, for a step in the logarithm of a part's scale."""
    shape, rate = parts.scale_prior[part, 0], parts.scale_prior[part, 1]
    return float(shape * step - rate * math.exp(parts.log_scale[part]) * math.expm1(step))


@inline
def intercept_ratio(parts: Parts, part: int, shift: float) -> float:
    """Return the change in the log prior, for a shift of a part's intercept."""
    mean, sd = parts.intercept_prior[part, 0], parts.intercept_prior[part, 1]
    return float(-shift * (parts.intercept[part] - mean + shift / 2) / sd**2) if sd > 0 else 0.0


@routine
def trade_intercept(rng: Generator, parts: Parts, part: int, leaves: Leaves) -> None:
    """Add δ to every z and take k δ from the intercept, so that no row notices. δ is Normal."""
    k, total = parts.trees[part] * leaf_scale(parts, part), 0.0
    mean, strength = parts.intercept_prior[part, 0], parts.intercept_prior[part, 1] ** -2
    for place in leaves.place:
        total += leaves.z[place]
    precision = leaves.place.size + strength * k**2
    pull = strength * k * (parts.intercept[part] - mean) - total
    delta = (pull + math.sqrt(precision) * rng.standard_normal()) / precision
    for place in leaves.place:
        leaves.z[place] += delta
    parts.intercept[part] -= k * delta


@routine
def walk(
    rng: Generator,
    values: Floats,
    trial: Expansion,
    likelihood: Any,
    parts: Parts,
    part: int,
    data: Data,
    current: float,
) -> None:
    """Take steps in the intercept, and in the scale with every z held. The rows notice both.

    The second is what moves trees that the data have little use for.
    """
    reach = (4 + sum_over(data.rows, data.weight)) ** -0.25  # the data may say much, or little
    offset, intercept = parts.offset[part], parts.intercept
    for turn in range(2 * _JUDGED_STEPS):
        shift = step = 0.0
        if turn % 2 and parts.intercept_prior[part, 1] > 0:
            shift = reach * draw_step(rng)
            ratio = intercept_ratio(parts, part, shift)
        elif not turn % 2 and parts.scale_prior[part, 0] > 0:
            step = draw_step(rng) / (3 if parts.scale_prior[part, 0] >= 1 else 1)  # a wider prior
            ratio = gamma_ratio(parts, part, step)
        else:
            continue
        growth = math.expm1(step)
        for row in range(values.size):
            trees = values[row] - offset[row] - intercept[part]
            trial.values[row] = values[row] + shift + growth * trees
        proposed = log_likelihood(likelihood, parts.total, part, trial, data.weight)
        if accepts(rng, ratio + proposed - current):
            intercept[part], current = intercept[part] + shift, proposed
            parts.log_scale[part] += step
            copy(trial.values, values)


@routine
def draw_columns(rng: Generator, columns: Columns, priors: Prior, forest: Heap) -> None:
    """Draw the columns' probabilities given how often the reached nodes split on each."""
    uses = columns.log_probability
    copy(columns.alpha, uses)
    for index in range(len(forest.split)):
        node = 0
        while node != DONE:
            if forest.split[index, node] != STOP and (
                node > 2 or priors.given[index, node] == FREE
            ):
                uses[columns.place[forest.split[index, node]]] += 1
            node = following(forest.split[index], node, 0)
    draw_log_dirichlet(rng, uses, columns.log_probability)
    total = 0.0
    for feature in range(columns.place.size):
        log_feature = columns.log_probability[columns.place[feature]] + columns.log_share[feature]
        total += math.exp(log_feature)
        priors.log_feature[0, feature], priors.cumulative[0, feature] = log_feature, total
