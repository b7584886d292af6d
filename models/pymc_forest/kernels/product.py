"""The sweep for a forest whose leaf distributions are multiplied and renormalised.

This is the augmentation of log-linear BART (Murray, arXiv:1701.01503). F_ik is row i's base weight
for class k times its factor g_k in every tree, and φ_i ~ Gamma(its row weight, rate Σ_k F_ik).
Given φ, a leaf's statistics are the class counts n_k and s_k, the sum of φ_i F_ik over its rows
without its own tree.

Only the ratios of a leaf's g are in the model. Were their common level left free, φ would pin it
down as firmly as the labels pin the ratios, and so hold every split in place. So one class is the
*reference*, with g = 1. A Dirichlet(c) leaf then has b ~ Gamma(c) and every other
g_k ~ Gamma(c, rate b). Those are conjugate, and an edit proposes a new b for each leaf.
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats
from pymc_forest.kernels.bitsets import copy, sum_over, update_over
from pymc_forest.kernels.compile import inline, kernel, routine, view
from pymc_forest.kernels.data import Data, class_count, class_weight, total_log
from pymc_forest.kernels.draws import accepts, draw_log_gamma, draw_weighted, log_normalise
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

_REFRESH = 25  # trees updated between draws of φ and of the reference class
_RESCALE = 2 * _REFRESH  # and between steps of the scale, each of which a draw of φ must follow
_LEAST = 1e-100  # a row of very little weight draws a φ that underflows


class Intensities(NamedTuple):
    """The rows' intensities of each class."""

    weight: Floats  # (class, position) φ_i F_ik
    trial: Floats  # (class, position) what a proposal would make of those
    room: Floats  # (position,)
    log_gamma: Floats  # (count,) log Γ(c + n); NaN until it is needed
    sizes: Floats  # (class,) room for one leaf's
    visit: Visit


class Ratios(NamedTuple):
    """Leaves whose g are integrated out. A tally holds s, with b in the reference's place."""

    intensities: Intensities
    reference: int
    rng: Any


@leaf_score.register(Ratios)
def _score(
    ratios: Ratios, data: Data, prior: Prior, tree: Tree, node: int, rows: Bits, tallied: bool
) -> float:
    return _weigh(ratios, data, prior.leaf.alpha[0], tree.leaf[node], rows, tallied, True)


@routine
def _weigh(
    ratios: Ratios, data: Data, c: float, tally: Floats, rows: Bits, tallied: bool, new: bool
) -> float:
    """Return the log of a leaf's density over that of proposing its b, which a ``new`` leaf draws.

    With the product over the other classes, the first is
        Gamma(b | c, 1) Π_k b^c Γ(c + n_k) / (Γ(c) (b + s_k)^(c + n_k))
    """
    intensities, reference, rng = ratios
    size, total = intensities.sizes, -tally.size * _log_gamma(intensities.log_gamma, c, 0)
    for label in range(tally.size):
        if label == reference:
            size[label] = 0  # which takes it out of every sum below
            continue
        if not tallied:
            tally[label] = sum_over(rows, intensities.weight[label])
        n = _class_size(data, rows, label)
        size[label] = c + n
        total += log_gamma(c + n) if data.weighted else _log_gamma(intensities.log_gamma, c, int(n))
    b, tally[reference] = tally[reference], 0
    shape, rate = _proposal(c, size, tally)
    tally[reference] = b = max(rng.standard_gamma(shape) / rate, _LEAST) if new else b
    for label in range(tally.size):
        if label != reference:
            total -= size[label] * math.log(b + tally[label])
    total += (tally.size * c - shape) * math.log(b) + (rate - 1) * b
    return float(total + log_gamma(shape) - shape * math.log(rate))


@inline
def _proposal(c: float, size: Floats, sums: Floats) -> tuple[float, float]:
    """Return the shape and rate of a Gamma with about the mode and curvature of log b's density."""
    mode = c
    for _ in range(2):
        pull = 1.0
        for label in range(sums.size):
            pull += size[label] / (mode + sums[label])
        mode = sums.size * c / pull
    rate = 1.0
    for label in range(sums.size):
        rate += size[label] * sums[label] / (mode + sums[label]) ** 2
    return rate * mode, rate


@inline
def _class_size(data: Data, rows: Bits, label: int) -> float:
    return class_weight(data, rows, label) if data.weighted else class_count(data, rows, label)


@inline
def _log_gamma(known: Floats, c: float, size: int) -> float:
    if math.isnan(known[size]):
        known[size] = log_gamma(c + size)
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
                ratios = Ratios(intensities, _draw_reference(rng, data, intensities.sizes), rng)
            prior, tree = prior_at(priors, index), tree_at(forest, index)
            _take_out(ratios, data, prior.leaf.alpha[0], tree, work.path)
            edit(rng, ratios, data, prior, tree, work, edits, False)
            _put_back(ratios, data, prior.leaf.alpha[0], tree, work.path)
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


@routine
def _draw_reference(rng: Generator, data: Data, room: Floats) -> int:
    """Favour the common classes: the rarer the reference, the more φ slows the leaves."""
    total = 0.0
    for label in range(room.size):
        room[label] = (1 + _class_size(data, data.rows, label)) ** 2
        total += room[label]
    return draw_weighted(rng, room, total)


@inline
def _take_out(ratios: Ratios, data: Data, c: float, tree: Tree, path: Bits) -> None:
    """Divide by a tree's g, and score its leaves. Given those, b ~ Gamma(K c, rate Σ g)."""
    visit, reference = ratios.intensities.visit, ratios.reference
    leaves = list_leaves(visit, data, tree.split, path)
    for place in range(leaves):
        leaf = tree.leaf[visit.node[place]]
        for label in range(leaf.size):
            visit.value[label, place] = math.exp(leaf[reference] - leaf[label])
        leaf[reference] = math.exp(leaf[reference]) * ratios.rng.standard_gamma(leaf.size * c)
    _multiply(ratios, leaves)
    for place in range(leaves):
        node = visit.node[place]
        tree.score[node] = _weigh(ratios, data, c, tree.leaf[node], visit.rows[place], False, False)


@inline
def _put_back(ratios: Ratios, data: Data, c: float, tree: Tree, path: Bits) -> None:
    """Draw g_k ~ Gamma(c + n_k, rate b + s_k) in each leaf, and multiply by it."""
    visit, reference = ratios.intensities.visit, ratios.reference
    leaves = list_leaves(visit, data, tree.split, path)
    for place in range(leaves):
        leaf = tree.leaf[visit.node[place]]
        b, leaf[reference] = leaf[reference], 0
        for label in range(leaf.size):
            if label != reference:
                shape = c + _class_size(data, visit.rows[place], label)
                leaf[label] = draw_log_gamma(ratios.rng, shape) - math.log(b + leaf[label])
                visit.value[label, place] = math.exp(leaf[label])
        log_normalise(leaf)
    _multiply(ratios, leaves)


@inline
def _multiply(ratios: Ratios, leaves: int) -> None:
    weight = ratios.intensities.weight
    for label in range(len(weight)):
        if label != ratios.reference:
            multiply(ratios.intensities.visit, leaves, label, weight[label], weight[label])


@routine
def _log_likelihood(weight: Floats, room: Floats, data: Data) -> float:
    probability = _sum_classes(weight, room)
    for label in range(len(weight)):
        for position in range(WIDTH * data.start[label], WIDTH * data.start[label + 1]):
            probability[position] = weight[label, position] / probability[position]
    return total_log(data, probability)
