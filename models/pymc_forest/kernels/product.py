"""The sweep for a forest whose leaf distributions are multiplied and renormalised.

This is the augmentation of log-linear BART (Murray, arXiv:1701.01503). A leaf is g / Σg, with each
g_k ~ Gamma(c, rate c). F_ik is row i's base weight for class k times its g_k in every tree, and
φ_i ~ Gamma(its row weight, rate Σ_k F_ik). Given φ, the g of one tree are conjugate. Their
statistics are the class counts n_k and s_k, the sum of φ_i F_ik over the leaf without that tree.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats
from pymc_forest.kernels.bitsets import copy, sum_over, update_over
from pymc_forest.kernels.compile import inline, kernel, routine, view
from pymc_forest.kernels.data import Data, class_count, class_weight, total_log
from pymc_forest.kernels.draws import accepts, draw_log_gamma, log_normalise
from pymc_forest.kernels.elementary import exp, log, log_gamma
from pymc_forest.kernels.heap import DONE, STOP, Tree, following, rows_at, tree_at
from pymc_forest.kernels.hyper import (
    Hyper,
    propose_rescaling,
    rescale,
    step_concentration,
)
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.leaves import leaf_score
from pymc_forest.kernels.metropolis import Scene, edit
from pymc_forest.kernels.prior import Prior, prior_at
from pymc_forest.kernels.visits import Columns, Visit, draw_columns, list_leaves, multiply

_REFRESH = 25  # trees updated between draws of φ
_RESCALE = 2 * _REFRESH  # and between steps of the scale, each of which a draw of φ must follow
_LEAST = 1e-100  # a row of very little weight draws a φ that underflows


class Intensities(NamedTuple):
    """The rows' intensities of each class."""

    weight: Floats  # (class, position) φ_i F_ik
    trial: Floats  # (class, position) what a proposal would make of those
    room: Floats  # (position,)
    log_gamma: Floats  # (count,) log Γ(c + n) - log Γ(c) + c log c; NaN until it is needed
    visit: Visit


@leaf_score.register(Intensities)
def _score(
    intensities: Intensities,
    data: Data,
    prior: Prior,
    tree: Tree,
    node: int,
    rows: Bits,
    tallied: bool,
) -> float:
    """Return log Π_k c^c Γ(c + n_k) / (Γ(c) (c + s_k)^(c + n_k)). The tally is s."""
    c, tally, total = prior.leaf.alpha[0], tree.leaf[node], 0.0
    for label in range(tally.size):
        if not tallied:
            tally[label] = sum_over(rows, intensities.weight[label])
        size = _class_size(data, rows, label)
        if data.weighted:
            total += log_gamma(c + size) + _log_gamma(intensities.log_gamma, c, 0) - log_gamma(c)
        else:
            total += _log_gamma(intensities.log_gamma, c, int(size))
        total -= (c + size) * math.log(c + tally[label])
    return float(total)


@inline
def _class_size(data: Data, rows: Bits, label: int) -> float:
    return class_weight(data, rows, label) if data.weighted else class_count(data, rows, label)


@inline
def _log_gamma(known: Floats, c: float, size: int) -> float:
    if math.isnan(known[size]):
        known[size] = math.lgamma(c + size) - math.lgamma(c) + c * math.log(c)
    return float(known[size])


@kernel
def sweep_product(
    rng: Generator,
    intensities: Intensities,
    hyper: Hyper,
    columns: Columns,
    offset: Floats,
    scene: Scene,
    sweeps: int,
    edits: int,
) -> float:
    """Update the trees, c and the column probabilities, and return the log-likelihood.

    ``offset`` (class, position) holds the logarithms of the base weights.
    """
    data, priors, forest, work = scene
    copy(data.rows, work.path[0])
    _start(intensities, offset, data, forest, work.path)
    for _ in range(sweeps):
        if work.halt[0]:
            break
        for index in range(len(forest.split)):
            if index % _RESCALE == 0:
                _step_scale(rng, intensities, hyper, offset, scene)
                for size in range(intensities.log_gamma.size):
                    intensities.log_gamma[size] = math.nan
            if index % _REFRESH == 0:
                _refresh(rng, intensities, data)
            prior, tree = prior_at(priors, index), tree_at(forest, index)
            _take_out(rng, intensities, data, prior, tree, work.path)
            edit(rng, intensities, data, prior, tree, work, edits, False)
            _put_back(rng, intensities, data, prior.leaf.alpha[0], tree, work.path)
        step_concentration(rng, hyper, priors, forest)
        draw_columns(rng, columns, priors, forest)
    return _log_likelihood(intensities.weight, intensities.room, data)


@routine
def _start(intensities: Intensities, offset: Floats, data: Data, forest: Tree, path: Bits) -> None:
    """Compute F on the log scale, so that no rounding outlives a step."""
    weight, largest = intensities.weight, intensities.room
    for label in range(len(weight)):
        copy(offset[label], weight[label])
    for index in range(len(forest.split)):
        node, split = 0, forest.split[index]
        while node != DONE:
            rows = rows_at(data.features, split, node, 0, path)
            if split[node] == STOP:
                leaf = forest.leaf[index, node]
                for label in range(1, len(weight)):
                    update_over(rows, weight[label], 1.0, leaf[label] - leaf[0])
            node = following(split, node, 0)
    copy(weight[0], largest)
    for label in range(len(weight)):
        for position in range(largest.size):
            largest[position] = max(largest[position], weight[label, position])
    for label in range(len(weight)):
        for position in range(largest.size):
            weight[label, position] = exp(weight[label, position] - largest[position])


@view
def _sum_classes(weights: Floats, total: Floats) -> Floats:
    copy(weights[0], total)
    for label in range(1, len(weights)):
        weight = weights[label]
        for position in range(total.size):
            total[position] += weight[position]
    return total


@routine
def _step_scale(
    rng: Generator, intensities: Intensities, hyper: Hyper, offset: Floats, scene: Scene
) -> None:
    """Try to rescale c and all the leaves together, with φ integrated out."""
    data, weight, trial, room = scene.data, intensities.weight, intensities.trial, intensities.room
    # No row says much about the scale, so whatever the table this is near the best step.
    step = 10 * rng.standard_normal() / math.sqrt(100 + sum_over(data.rows, data.weight))
    stretch, ratio = propose_rescaling(hyper, scene.forest, step)
    for label in range(len(weight)):
        for position in range(room.size):
            base = offset[label, position]
            trees = log(weight[label, position]) - base
            trial[label, position] = exp(base + stretch * trees)
    ratio += _log_likelihood(trial, room, data) - _log_likelihood(weight, room, data)
    if accepts(rng, ratio):
        rescale(hyper, scene.priors, scene.forest, step, stretch)
        for label in range(len(weight)):
            copy(trial[label], weight[label])


@routine
def _refresh(rng: Generator, intensities: Intensities, data: Data) -> None:
    """Draw φ. Then φ_i F_ik is a standard Gamma times the row's probability of class k."""
    scale = _sum_classes(intensities.weight, intensities.room)
    for position in range(scale.size):
        drawn = rng.standard_gamma(data.weight[position] or 1.0)
        scale[position] = max(drawn, _LEAST) / scale[position]
    for label in range(len(intensities.weight)):
        weight = intensities.weight[label]
        for position in range(scale.size):
            weight[position] *= scale[position]


@inline
def _take_out(
    rng: Generator, intensities: Intensities, data: Data, prior: Prior, tree: Tree, path: Bits
) -> None:
    """Divide by a tree's g, and score its leaves.

    A leaf's Σg is independent of its probabilities, of the labels and of φF as last drawn, so it
    is drawn here from its prior and never stored. That needs a draw of φ between a tree's visits.
    """
    c, classes = prior.leaf.alpha[0], prior.leaf.alpha.size
    leaves = list_leaves(intensities.visit, data, tree.split, path)
    for place in range(leaves):
        leaf = tree.leaf[intensities.visit.node[place]]
        log_sum = draw_log_gamma(rng, classes * c) - math.log(c)
        for label in range(classes):
            intensities.visit.value[label, place] = math.exp(-log_sum - leaf[label])
    _multiply(intensities, leaves)
    for place in range(leaves):
        node, rows = intensities.visit.node[place], intensities.visit.rows[place]
        tree.score[node] = leaf_score(intensities, data, prior, tree, node, rows, False)


@inline
def _put_back(
    rng: Generator, intensities: Intensities, data: Data, c: float, tree: Tree, path: Bits
) -> None:
    """Draw g_k ~ Gamma(c + n_k, rate c + s_k) in each leaf, and multiply by it."""
    leaves = list_leaves(intensities.visit, data, tree.split, path)
    for place in range(leaves):
        leaf = tree.leaf[intensities.visit.node[place]]
        for label in range(leaf.size):
            shape = c + _class_size(data, intensities.visit.rows[place], label)
            leaf[label] = draw_log_gamma(rng, shape) - math.log(c + leaf[label])
            intensities.visit.value[label, place] = math.exp(leaf[label])
        log_normalise(leaf)
    _multiply(intensities, leaves)


@inline
def _multiply(intensities: Intensities, leaves: int) -> None:
    for label in range(len(intensities.weight)):
        weight = intensities.weight[label]
        multiply(intensities.visit, leaves, label, weight, weight)


@routine
def _log_likelihood(weight: Floats, room: Floats, data: Data) -> float:
    probability = _sum_classes(weight, room)
    for label in range(len(weight)):
        for position in range(WIDTH * data.start[label], WIDTH * data.start[label + 1]):
            probability[position] = weight[label, position] / probability[position]
    return total_log(data, probability)
