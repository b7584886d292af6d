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
from pymc_forest.kernels.bitsets import copy, count, sum_over
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.data import Data, total_log
from pymc_forest.kernels.draws import accepts, draw_log_dirichlet, draw_step, log_normalise
from pymc_forest.kernels.elementary import dot
from pymc_forest.kernels.heap import Heap, tree_at
from pymc_forest.kernels.lanes import WIDTH, load, splat, store
from pymc_forest.kernels.leaves.interface import draw_leaves, reweigh
from pymc_forest.kernels.metropolis import Scene, Workspace, edit, score_tree
from pymc_forest.kernels.prior import Prior, prior_at
from pymc_forest.samplers.mixture.shares import Share, raise_units, write_likelihoods
from pymc_forest.samplers.mixture.survey import Survey, resplit
from pymc_forest.samplers.single.atlas import Atlas, Search
from pymc_forest.samplers.single.regrow import regrow

_WEIGHT_STEPS = 2  # in a visit to a tree


class Mixture(NamedTuple):
    """The weights, and what the trees make of each row."""

    log_weight: Floats  # (tree,)
    concentration: float  # of the weights' Dirichlet prior; 0 if they are fixed
    likelihood: Floats  # (tree + 1, position) each tree's, of the row's outcome; then zeros
    sums: Floats  # (3, position) room for weighted sums of those
    share: Share  # the rows' units, and room
    assigned: Bits  # (tree, word)
    copies: Floats  # (tree, position) how much of a row each tree has; empty without row weights
    room: Floats  # (2, tree)
    survey: Survey


@kernel
def sweep_mixture(
    rng: Generator,
    mixture: Mixture,
    atlas: Atlas,
    scene: Scene,
    sweeps: int,
    assign_chance: float,
    tries: Ints,
    edits: int,
    surveys: int,
) -> float:
    """Update the trees and the weights, and return the log-likelihood."""
    data, priors, forest, work = scene
    trees, leaves, log_unit = len(forest.split), mixture.share.leaves, mixture.share.log_unit
    copy(data.rows, work.path[0])
    for position in range(log_unit.size):
        log_unit[position] = -1e300
    for index in range(trees):
        prior, tree = prior_at(priors, index), tree_at(forest, index)
        raise_units(leaves, mixture.share, data, prior, tree, work.path)
    for index in range(trees):
        _evaluate(data, prior_at(priors, index), tree_at(forest, index), work, mixture, index)
    for _ in range(sweeps):
        if work.halt[0]:
            break
        if rng.random() < assign_chance:
            _assign(rng, mixture, data)
            for index in range(trees):
                prior, tree = prior_at(priors, index), tree_at(forest, index)
                copy(mixture.assigned[index], work.path[0])
                if data.weighted:
                    reweigh(leaves, mixture.copies[index])
                regrow(rng, Search(atlas, leaves, data, prior), tree, work, tries)
                draw_leaves(rng, leaves, data, prior, tree, work.path)
                _evaluate(data, prior, tree, work, mixture, index)
        _visit_trees(rng, mixture, scene, edits, surveys)
    return total_log(data, mixture.sums[0]) + dot(data.weight, log_unit)


@inline
def _visit_trees(rng: Generator, mixture: Mixture, scene: Scene, edits: int, surveys: int) -> None:
    """Edit each tree and step its weight, leaving the new average in ``mixture.sums[0]``.

    The other trees' part is the sum of those before and those after, since subtracting a dominant
    tree from the total would cancel every digit. The weights are normalised only at the end.
    """
    data, priors, forest, work = scene
    log_weight, likelihood, blank = mixture.log_weight, mixture.likelihood, mixture.share
    trees, before, rest = log_weight.size, mixture.sums[0], mixture.sums[1]
    for index in range(trees - 1, 0, -1):  # until its turn, a tree's line holds it and all after
        line = likelihood[index]
        _mix(line, math.exp(log_weight[index]), likelihood[index + 1], 1.0, line)
    copy(likelihood[trees], before)
    for index in range(trees):
        prior, tree = prior_at(priors, index), tree_at(forest, index)
        own, others = math.exp(log_weight[index]), _total_weight(log_weight, index)
        scale = 1 / (own + others)
        _mix(before, scale, likelihood[index + 1], scale, rest)
        share = Share(blank.leaves, blank.log_unit, blank.room, rest, own * scale)
        # A light tree is little more than its prior, and needs few edits. Edits leave the
        # weights alone, so their number may depend on them.
        attention = min(share.weight, 0.5)
        for _ in range(int(surveys * attention + rng.random())):
            resplit(rng, mixture.survey, share, data, prior, tree, work)
        score_tree(share, data, prior, tree, work.path)
        edit(rng, share, data, prior, tree, work, math.ceil(edits * (0.01 + attention)), True)
        _evaluate(data, prior, tree, work, mixture, index)
        if mixture.concentration > 0:
            log_weight[index] += _step_weight(rng, mixture, data, index, share, others * scale)
        _mix(before, 1.0, likelihood[index], math.exp(log_weight[index]), before)
    _mix(before, 1 / _total_weight(log_weight, -1), before, 0.0, before)
    log_normalise(log_weight)


@routine
def _total_weight(log_weight: Floats, without: int) -> float:
    total = 0.0
    for index in range(log_weight.size):
        if index != without:
            total += math.exp(log_weight[index])
    return total


@routine
def _evaluate(
    data: Data, prior: Prior, tree: Heap, work: Workspace, mixture: Mixture, index: int
) -> None:
    """Write one tree's likelihood of every row, leaving all rows in ``work.path[0]``."""
    copy(data.rows, work.path[0])
    write_likelihoods(mixture.share, data, prior, tree, 0, work.path, mixture.likelihood[index])


@routine
def _mix(first: Floats, a: float, second: Floats, b: float, out: Floats) -> None:
    """Write ``a * first + b * second``; ``out`` may be either."""
    for word in range(out.size // WIDTH):
        store(out, word, load(first, word) * splat(a) + load(second, word) * splat(b))


@routine
def _assign(rng: Generator, mixture: Mixture, data: Data) -> None:
    """Give each row to a tree, in proportion to its term of the average; then draw the weights.

    A row's fractional weight is rounded at random, which will do only for tuning.
    """
    trees, weight, terms = mixture.log_weight.size, mixture.room[0], mixture.room[1]
    for index in range(trees):
        weight[index] = math.exp(mixture.log_weight[index])
        for word in range(data.rows.size):
            mixture.assigned[index, word] = 0
    for position in range(WIDTH * data.rows.size):
        word, bit = position // WIDTH, np.uint64(1) << np.uint64(position % WIDTH)
        if data.rows[word] & bit:
            total = 0.0
            for index in range(trees):
                total += weight[index] * mixture.likelihood[index, position]
                terms[index] = total
            if data.weighted:
                _deal(rng, mixture, position, int(data.weight[position] + rng.random()))
                continue
            point, chosen = rng.random() * total, 0
            for index in range(trees - 1):
                chosen += terms[index] <= point
            mixture.assigned[chosen, word] |= bit
    if mixture.concentration > 0:
        for index in range(trees):
            rows = mixture.assigned[index]
            size = sum_over(rows, mixture.copies[index]) if data.weighted else count(rows)
            terms[index] = mixture.concentration + size
        draw_log_dirichlet(rng, terms, mixture.log_weight)


@inline
def _deal(rng: Generator, mixture: Mixture, position: int, copies: int) -> None:
    """Share a row's copies among the trees, given the running sums of its terms."""
    running = mixture.room[1]
    for index in range(running.size - 1, -1, -1):
        passed = (
            rng.binomial(copies, running[index - 1] / running[index]) if index and copies else 0
        )
        mixture.copies[index, position], copies = copies - passed, passed
        if mixture.copies[index, position]:
            mixture.assigned[index, position // WIDTH] |= np.uint64(1) << np.uint64(
                position % WIDTH
            )


@routine
def _step_weight(
    rng: Generator, mixture: Mixture, data: Data, index: int, share: Share, others: float
) -> float:
    """Walk in one weight's log-odds, and return how far. There the prior is the product of w^a."""
    trial, shift, current = mixture.sums[2], 0.0, 0.0
    for step in range(_WEIGHT_STEPS + 1):
        new = shift + draw_step(rng) if step > 0 else 0.0
        own = share.weight * math.exp(new)
        scale = 1 / (own + others)
        _mix(share.rest, scale, mixture.likelihood[index], own * scale, trial)
        log_prior = mixture.concentration * (new + mixture.log_weight.size * math.log(scale))
        proposed = log_prior + total_log(data, trial)
        if step == 0 or accepts(rng, proposed - current):
            shift, current = new, proposed
    return shift
