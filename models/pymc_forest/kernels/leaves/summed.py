"""Leaves whose rows matter only through the weighted sums of some statistics.

A row's log-likelihood is its statistics times the leaf's *natural* parameters, plus a term that no
leaf changes and the kernels leave out. A kind of leaf registers its prior with the four methods
here. Each is also handed what is ``given`` of the leaf, with NaN for the rest.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Ints
from pymc_forest.kernels.bitsets import (
    aligned,
    list_rows,
    sum_by_feature,
    sum_over,
    transpose,
    words_for,
)
from pymc_forest.kernels.compile import inline, method, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.heap import NO, STOP, YES, Heap, child
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.leaves.interface import (
    draw_leaf,
    leaf_score,
    reweigh,
    side_mean,
    weigh_splits,
)
from pymc_forest.kernels.prior import Prior, leaf_in_force, log_choice


@method(inlined=False)
def add_marginals(prior: Any, given: Floats, sums: Floats, out: Floats) -> None:
    """Add to ``out`` (leaf,) the log marginal likelihoods, given sums (statistic, leaf)."""


@method(inlined=False)
def draw_posterior(prior: Any, rng: Generator, given: Floats, sums: Floats, out: Floats) -> None:
    """Draw a leaf, given sums (statistic,). A part that is given follows its prior."""


@method(inlined=True)
def posterior_mean(prior: Any, given: Floats, sums: Floats, quantity: int) -> Any:
    """Return what a leaf predicts, given sums (statistic,)."""


@method(inlined=True)
def to_natural(prior: Any, given: Floats, leaf: Floats, out: Floats) -> None:
    """Write the natural parameters (statistic,) of the leaf in force."""


class Summed(NamedTuple):
    """The rows' statistics, and their sums at the node last looked at."""

    single: Floats  # (statistic, position) of one row
    weighted: Floats  # the same times the row's weight
    answers: Bits  # (word of features, position)
    listed: Ints  # (position,) the node's rows
    room: Floats  # (position,)
    total: Floats  # (statistic, 1)
    sides: Floats  # (side, statistic, feature) in whole words
    one: Floats  # (statistic,) room for one leaf's figures
    log_weight: Floats  # (feature,)
    probability: Floats  # (feature,)


def make_summed(data: Data, statistics: Floats) -> Summed:
    """Take the statistics (statistic, position) of single rows."""
    features, (size, positions) = len(data.features), statistics.shape
    words = words_for(features)
    summed = Summed(
        single=statistics,
        weighted=aligned(size, positions),
        answers=np.zeros((words, positions), np.uint64),
        listed=np.zeros(positions, np.int64),
        room=np.zeros(positions),
        total=np.zeros((size, 1)),
        sides=aligned(2, size, WIDTH * words),
        one=np.zeros(size),
        log_weight=np.zeros(features),
        probability=np.zeros(features),
    )
    summed.weighted[:] = statistics * data.weight
    transpose(data.features, summed.answers)
    return summed


@reweigh.register(Summed)
def _reweigh(summed: Summed, weights: Floats) -> None:
    for statistic in range(len(summed.single)):
        single, weighted = summed.single[statistic], summed.weighted[statistic]
        for position in range(weights.size):
            weighted[position] = single[position] * weights[position]


@routine
def _add_up(summed: Summed, rows: Bits) -> None:
    for statistic in range(len(summed.total)):
        summed.total[statistic, 0] = sum_over(rows, summed.weighted[statistic])


@inline
def _log_marginal(summed: Summed, prior: Prior, node: int) -> float:
    summed.one[0] = 0
    add_marginals(prior.leaf, prior.fixed[node], summed.total, summed.one[:1])
    return float(summed.one[0])


@leaf_score.register(Summed)
def _score(
    summed: Summed, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits, tallied: bool
) -> float:
    _add_up(summed, rows)
    return _log_marginal(summed, prior, node)


@weigh_splits.register(Summed)
def _weigh(summed: Summed, data: Data, prior: Prior, node: int, rows: Bits) -> float:
    listed, values = summed.listed[: list_rows(rows, summed.listed)], summed.room
    for statistic in range(len(summed.total)):
        yes, no, total = summed.sides[YES, statistic], summed.sides[NO, statistic], 0.0
        for place in range(listed.size):
            values[place] = summed.weighted[statistic, np.uint64(listed[place])]
            total += values[place]
        sum_by_feature(summed.answers, listed, values, yes)
        summed.total[statistic, 0] = total
        for feature in range(yes.size):
            no[feature] = total - yes[feature]  # exactly 0 if it should be: the order is the same
    for feature in range(summed.log_weight.size):
        summed.log_weight[feature] = log_choice(prior, node, feature)
    for side in range(2):
        given = prior.fixed[child(node, side)]
        add_marginals(prior.leaf, given, summed.sides[side], summed.log_weight)
    return log_choice(prior, node, STOP) + _log_marginal(summed, prior, node)


@draw_leaf.register(Summed)
def _draw(
    summed: Summed, rng: Generator, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits
) -> float:
    _add_up(summed, rows)
    sums, total = summed.total[:, 0], 0.0
    draw_posterior(prior.leaf, rng, prior.fixed[node], sums, tree.leaf[node])
    to_natural(prior.leaf, prior.fixed[node], leaf_in_force(prior, tree, node), summed.one)
    for statistic in range(sums.size):
        total += sums[statistic] * summed.one[statistic]
    return total


@side_mean.register(Summed)
def _mean(summed: Summed, prior: Prior, node: int, feature: int, side: int, quantity: int) -> float:
    sums = summed.total[:, 0] if feature == STOP else summed.sides[side, :, feature]
    return float(posterior_mean(prior.leaf, prior.fixed[node], sums, quantity))
