"""The sweep for a forest whose leaf distributions are multiplied and renormalised.

This is the augmentation of log-linear BART (Murray, arXiv:1701.01503). A leaf is g / Σg, with each
g_k ~ Gamma(c, rate c). F_ik is row i's base weight for class k times its g_k in every tree, and
φ_i ~ Exponential(rate Σ_k F_ik). Given φ, the g of one tree are conjugate, and their statistics are
the class counts n_k and s_k, the sum of φ_i F_ik over the leaf with that tree's factor left out.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats
from pymc_forest.kernels.bitsets import copy, sum_log_over, sum_over, update_over
from pymc_forest.kernels.compile import inline, kernel, routine, view
from pymc_forest.kernels.data import Data, class_count
from pymc_forest.kernels.draws import draw_log_gamma, log_normalise
from pymc_forest.kernels.heap import DONE, STOP, Tree, following, rows_at, tree_at
from pymc_forest.kernels.hyper import Hyper, draw_columns, step_concentration
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.metropolis import Bench, edit, scores
from pymc_forest.kernels.prior import Prior, prior_at

_REFRESH = 10  # trees updated between draws of φ


class Exposure(NamedTuple):
    """The rows' weights."""

    weight: Floats  # (class, slot) φ_i F_ik
    room: Floats  # (slot,)


@scores(Exposure)
def _score(
    exposure: Exposure, data: Data, prior: Prior, tree: Tree, node: int, rows: Bits
) -> float:
    """Return log Π_k c^c Γ(c + n_k) / (Γ(c) (c + s_k)^(c + n_k))."""
    c, total = prior.alpha[0], 0.0
    for label in range(prior.alpha.size):
        shape = c + class_count(data, rows, label)
        rate = c + sum_over(rows, exposure.weight[label])
        total += math.lgamma(shape) - shape * math.log(rate)
    return float(total + prior.alpha.size * (c * math.log(c) - math.lgamma(c)))


@kernel
def sweep_product(
    rng: Generator,
    exposure: Exposure,
    hyper: Hyper,
    offset: Floats,
    data: Data,
    priors: Prior,
    forest: Tree,
    bench: Bench,
    sweeps: int,
    edits: int,
) -> float:
    """Update the trees, c and the column probabilities, and return the log-likelihood.

    ``offset`` (class, slot) holds the logarithms of the base weights.
    """
    copy(data.rows, bench.path[0])
    _start(exposure, offset, data, forest, bench.path)
    for _ in range(sweeps):
        for index in range(len(forest.split)):
            if index % _REFRESH == 0:
                _refresh(rng, exposure)
            prior, tree = prior_at(priors, index), tree_at(forest, index)
            _take_out(rng, exposure, data, prior.alpha[0], tree, bench.path)
            edit(rng, exposure, data, prior, tree, bench, edits, False)
            _put_back(rng, exposure, data, prior.alpha[0], tree, bench.path)
        step_concentration(rng, hyper, priors, forest)
        draw_columns(rng, hyper, priors, forest)
    return _log_likelihood(exposure, data)


@routine
def _start(exposure: Exposure, offset: Floats, data: Data, forest: Tree, path: Bits) -> None:
    """Compute F on the log scale, so that no rounding outlives a step."""
    weight, largest = exposure.weight, exposure.room
    for label in range(len(weight)):
        copy(offset[label], weight[label])
    for index in range(len(forest.split)):
        node, split = 0, forest.split[index]
        while node != DONE:
            rows = rows_at(data.features, split, node, 0, path)
            if split[node] == STOP:
                for label in range(len(weight)):
                    update_over(rows, weight[label], 1.0, forest.leaf[index, node, label])
            node = following(split, node, 0)
    copy(weight[0], largest)
    for label in range(len(weight)):
        for slot in range(largest.size):
            largest[slot] = max(largest[slot], weight[label, slot])
    for label in range(len(weight)):
        for slot in range(largest.size):
            weight[label, slot] = math.exp(weight[label, slot] - largest[slot])


@view
def _sum_classes(exposure: Exposure) -> Floats:
    total = exposure.room
    copy(exposure.weight[0], total)
    for label in range(1, len(exposure.weight)):
        weight = exposure.weight[label]
        for slot in range(total.size):
            total[slot] += weight[slot]
    return total


@routine
def _refresh(rng: Generator, exposure: Exposure) -> None:
    """Draw φ. Then φ_i F_ik is a standard exponential times the row's probability of class k."""
    scale = _sum_classes(exposure)
    for slot in range(scale.size):
        scale[slot] = rng.standard_exponential() / scale[slot]
    for label in range(len(exposure.weight)):
        weight = exposure.weight[label]
        for slot in range(scale.size):
            weight[slot] *= scale[slot]


@inline
def _take_out(
    rng: Generator, exposure: Exposure, data: Data, c: float, tree: Tree, path: Bits
) -> None:
    """Divide by a tree's g.

    A leaf's Σg is independent of its probabilities, of the labels and of φF as last drawn, so it
    is drawn here from its prior and never stored. That needs a draw of φ between a tree's visits.
    """
    node, classes = 0, len(exposure.weight)
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, 0, path)
        if tree.split[node] == STOP:
            log_sum = draw_log_gamma(rng, classes * c) - math.log(c)
            for label in range(classes):
                factor = math.exp(-log_sum - tree.leaf[node, label])
                update_over(rows, exposure.weight[label], factor, 0.0)
        node = following(tree.split, node, 0)


@inline
def _put_back(
    rng: Generator, exposure: Exposure, data: Data, c: float, tree: Tree, path: Bits
) -> None:
    """Draw g_k ~ Gamma(c + n_k, rate c + s_k) in each leaf, and multiply by it."""
    node = 0
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, 0, path)
        if tree.split[node] == STOP:
            leaf = tree.leaf[node]
            for label in range(leaf.size):
                leaf[label] = draw_log_gamma(rng, c + class_count(data, rows, label))
                leaf[label] -= math.log(c + sum_over(rows, exposure.weight[label]))
                update_over(rows, exposure.weight[label], math.exp(leaf[label]), 0.0)
            log_normalise(leaf)
        node = following(tree.split, node, 0)


@routine
def _log_likelihood(exposure: Exposure, data: Data) -> float:
    probability, total = _sum_classes(exposure), 0.0
    for label in range(len(exposure.weight)):
        for slot in range(WIDTH * data.start[label], WIDTH * data.start[label + 1]):
            probability[slot] = exposure.weight[label, slot] / probability[slot]
    return total + sum_log_over(data.rows, probability, 0.0)
