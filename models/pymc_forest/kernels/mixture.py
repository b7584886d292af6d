"""The sweep for a forest whose likelihood is a weighted average of its trees'.

Two kinds of update alternate. With the leaves kept, edits and steps of the weights are judged by
the average itself. With each row assigned to one tree, every tree is a one-tree problem, and
whole subtrees can be regrown from counts. The second finds structure quickly, but alone it mixes
slowly, because the assignments remember the trees that they were drawn from.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Ints
from pymc_forest.kernels.atlas import Atlas
from pymc_forest.kernels.bitsets import copy, count, sum_log_over, update_over
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.conjugate import Counts, draw_leaves
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import (
    accepts,
    draw_log_dirichlet,
    log_normalise,
)
from pymc_forest.kernels.edits import draw_step
from pymc_forest.kernels.heap import DONE, STOP, Tree, following, rows_at, tree_at
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.metropolis import Bench, edit, scores
from pymc_forest.kernels.prior import Prior, leaf_in_force, prior_at
from pymc_forest.kernels.regrow import regrow

_ASSIGN_EVERY = 16  # sweeps, starting with a draw's first


class Mixture(NamedTuple):
    """The weights, and what the trees make of each row."""

    log_weight: Floats  # (tree,)
    concentration: float  # of the weights' Dirichlet prior; 0 if they are fixed
    likelihood: Floats  # (tree, slot) each tree's probability of the row's label
    rest: Floats  # (slot,) a weighted sum of those
    assigned: Bits  # (tree, word)
    room: Floats  # (2, tree)


class Share(NamedTuple):
    """One tree's place in the average."""

    rest: Floats  # (slot,) what the other trees give each row
    weight: float


@scores(Share)
def _score(share: Share, data: Data, prior: Prior, tree: Tree, node: int, rows: Bits) -> float:
    leaf, total = leaf_in_force(prior, tree, node), 0.0
    for label in range(leaf.size):
        first, last = data.start[label], data.start[label + 1]
        own = share.weight * math.exp(leaf[label])
        total += sum_log_over(rows[first:last], share.rest[WIDTH * first :], own)
    return total


@kernel
def sweep_mixture(
    rng: Generator,
    mixture: Mixture,
    atlas: Atlas,
    counts: Counts,
    data: Data,
    priors: Prior,
    forest: Tree,
    bench: Bench,
    sweeps: int,
    tries: Ints,
    edits: int,
) -> float:
    """Update the trees and the weights, and return the log-likelihood."""
    trees = len(forest.split)
    for index in range(trees):
        _evaluate(data, prior_at(priors, index), tree_at(forest, index), bench, mixture, index)
    for sweep in range(sweeps):
        if sweep % _ASSIGN_EVERY == 0:
            _assign(rng, mixture, data)
            for index in range(trees):
                prior, tree = prior_at(priors, index), tree_at(forest, index)
                copy(mixture.assigned[index], bench.path[0])
                regrow(rng, atlas, counts, data, prior, tree, bench, tries)
                draw_leaves(rng, counts, data, prior, tree, bench.path)
                _evaluate(data, prior, tree, bench, mixture, index)
        for index in range(trees):
            prior, tree = prior_at(priors, index), tree_at(forest, index)
            _average(mixture, mixture.log_weight, index)
            share = Share(mixture.rest, math.exp(mixture.log_weight[index]))
            # A light tree is little more than its prior, and needs few edits. Edits leave the
            # weights alone, so their number may depend on them.
            effort = math.ceil(edits * (0.01 + min(share.weight, 0.5)))
            edit(rng, share, data, prior, tree, bench, effort, True)
            _evaluate(data, prior, tree, bench, mixture, index)
        if mixture.concentration > 0:
            _step_weights(rng, mixture, data)
    return _log_likelihood(mixture, mixture.log_weight, data)


@routine
def _evaluate(
    data: Data, prior: Prior, tree: Tree, bench: Bench, mixture: Mixture, index: int
) -> None:
    """Write one tree's likelihood of every row, leaving all rows in ``bench.path[0]``."""
    copy(data.rows, bench.path[0])
    node, out = 0, mixture.likelihood[index]
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, 0, bench.path)
        if tree.split[node] == STOP:
            leaf = leaf_in_force(prior, tree, node)
            for label in range(leaf.size):
                first, last = data.start[label], data.start[label + 1]
                update_over(rows[first:last], out[WIDTH * first :], 0.0, math.exp(leaf[label]))
        node = following(tree.split, node, 0)


@routine
def _average(mixture: Mixture, log_weight: Floats, without: int) -> None:
    """Sum afresh: subtracting a dominant tree from the total would cancel every digit."""
    rest = mixture.rest
    for slot in range(rest.size):
        rest[slot] = 0.0
    for index in range(log_weight.size):
        if index != without:
            weight, likelihood = math.exp(log_weight[index]), mixture.likelihood[index]
            for slot in range(rest.size):
                rest[slot] += weight * likelihood[slot]


@inline
def _log_likelihood(mixture: Mixture, log_weight: Floats, data: Data) -> float:
    _average(mixture, log_weight, -1)
    return sum_log_over(data.rows, mixture.rest, 0.0)


@routine
def _assign(rng: Generator, mixture: Mixture, data: Data) -> None:
    """Give each row to a tree, in proportion to its term of the average; then draw the weights."""
    trees, weight, terms = mixture.log_weight.size, mixture.room[0], mixture.room[1]
    for index in range(trees):
        weight[index] = math.exp(mixture.log_weight[index])
        for word in range(data.rows.size):
            mixture.assigned[index, word] = 0
    for slot in range(mixture.rest.size):
        word, bit = slot // WIDTH, np.uint64(1) << np.uint64(slot % WIDTH)
        if data.rows[word] & bit:
            total = 0.0
            for index in range(trees):
                total += weight[index] * mixture.likelihood[index, slot]
                terms[index] = total
            point, chosen = rng.random() * total, 0
            for index in range(trees - 1):
                chosen += terms[index] <= point
            mixture.assigned[chosen, word] |= bit
    if mixture.concentration > 0:
        for index in range(trees):
            terms[index] = mixture.concentration + count(mixture.assigned[index])
        draw_log_dirichlet(rng, terms, mixture.log_weight)


@routine
def _step_weights(rng: Generator, mixture: Mixture, data: Data) -> None:
    """Step each weight's log-odds. On that scale the prior density is the product of w^a."""
    old, new = mixture.log_weight, mixture.room[0]
    current = _log_likelihood(mixture, old, data)
    for index in range(old.size):
        copy(old, new)
        new[index] += draw_step(rng)
        log_normalise(new)
        proposed = _log_likelihood(mixture, new, data)
        ratio = proposed - current
        for other in range(old.size):
            ratio += mixture.concentration * (new[other] - old[other])
        if accepts(rng, ratio):
            copy(new, old)
            current = proposed
