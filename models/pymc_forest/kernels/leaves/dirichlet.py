"""Dirichlet leaves, held as log-probabilities. Rows matter only through their class counts.

`Counts` takes them by popcount. Rows with weights are summed, with a statistic for each class.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Ints
from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.compile import inline
from pymc_forest.kernels.data import Data, class_count, count_features
from pymc_forest.kernels.draws import draw_index, draw_log_dirichlet, draw_step, log_normalise
from pymc_forest.kernels.elementary import log_gamma
from pymc_forest.kernels.heap import NO, STOP, YES, Heap, child
from pymc_forest.kernels.lanes import GROUP, WIDTH
from pymc_forest.kernels.leaves.interface import draw_leaf, leaf_score, side_mean, weigh_splits
from pymc_forest.kernels.leaves.summed import (
    add_marginals,
    draw_posterior,
    posterior_mean,
    to_natural,
)
from pymc_forest.kernels.prior import (
    FREE,
    Prior,
    draw_new_leaf,
    draw_prior_leaf,
    is_fixed,
    leaf_in_force,
    log_choice,
    new_over_prior,
    step_leaf,
)


class DirichletPrior(NamedTuple):
    """A leaf's prior."""

    alpha: Floats  # (class,) pseudo-counts


@draw_prior_leaf.register(DirichletPrior)
def _draw_prior(prior: DirichletPrior, rng: Generator, out: Floats) -> None:
    draw_log_dirichlet(rng, prior.alpha, out)


@step_leaf.register(DirichletPrior)
def _step(prior: DirichletPrior, rng: Generator, old: Floats, new: Floats) -> float:
    """Step in one class's log-odds. On that scale the density is the product of θ^α."""
    copy(old, new)
    new[draw_index(rng, new.size)] += draw_step(rng)
    log_normalise(new)
    ratio = 0.0
    for label in range(new.size):
        ratio += prior.alpha[label] * (new[label] - old[label])
    return ratio


@draw_new_leaf.register(DirichletPrior)
def _draw_new(prior: DirichletPrior, rng: Generator, out: Floats) -> None:
    """Draw from the prior after one row of any class, so that a rare class gets its turn."""
    copy(prior.alpha, out)
    out[draw_index(rng, out.size)] += 1
    draw_log_dirichlet(rng, out, out)


@new_over_prior.register(DirichletPrior)
def _new_over_prior(prior: DirichletPrior, leaf: Floats) -> float:
    strength = ratio = 0.0
    for label in range(leaf.size):
        strength += prior.alpha[label]
        ratio += math.exp(leaf[label]) / prior.alpha[label]
    return ratio * strength / leaf.size


@add_marginals.register(DirichletPrior)
def _add(prior: DirichletPrior, given: Floats, sums: Floats, out: Floats) -> None:
    if not math.isnan(given[0]):
        for label in range(given.size):
            for leaf in range(out.size):
                out[leaf] += sums[label, leaf] * given[label]
        return
    strength = 0.0
    for label in range(given.size):
        alpha = prior.alpha[label]
        strength, empty = strength + alpha, log_gamma(alpha)
        for leaf in range(out.size):
            out[leaf] += log_gamma(alpha + sums[label, leaf]) - empty
    empty = log_gamma(strength)
    for leaf in range(out.size):
        size = strength
        for label in range(given.size):
            size += sums[label, leaf]
        out[leaf] -= log_gamma(size) - empty


@draw_posterior.register(DirichletPrior)
def _draw_posterior(
    prior: DirichletPrior, rng: Generator, given: Floats, sums: Floats, out: Floats
) -> None:
    for label in range(out.size):
        out[label] = prior.alpha[label] + math.isnan(given[0]) * sums[label]
    draw_log_dirichlet(rng, out, out)


@posterior_mean.register(DirichletPrior)
def _mean(prior: DirichletPrior, given: Floats, sums: Floats, quantity: int) -> float:
    if not math.isnan(given[0]):
        return math.exp(given[quantity])
    total = 0.0
    for label in range(given.size):
        total += prior.alpha[label] + sums[label]
    return float(prior.alpha[quantity] + sums[quantity]) / total


@to_natural.register(DirichletPrior)
def _natural(prior: DirichletPrior, given: Floats, leaf: Floats, out: Floats) -> None:
    copy(leaf, out)


class Counts(NamedTuple):
    """Tables of log Γ(α + n) / Γ(α), and the counts of the node last looked at."""

    log_rising: Floats  # each class's table, end to end, and then that of all classes together
    table: Ints  # (class + 1,) where each table starts
    total: Ints  # (class,) the node's rows
    yes: Ints  # (class + 1, feature) those that have each feature; the last line sums the classes
    one: Floats  # (class,) room for one leaf's counts
    log_weight: Floats  # (feature,) prior times likelihood of splitting into two leaves
    probability: Floats  # (feature,) room to normalise those


def make_counts(data: Data, alpha: Floats) -> Counts:
    """Tabulate log-gamma for every count that the data can give."""
    sizes = WIDTH * np.append(np.diff(data.start), data.start[-1]) + 1
    lgamma = np.vectorize(math.lgamma, otypes=[float])
    tables = [
        lgamma(shape + np.arange(size)) - math.lgamma(shape)
        for shape, size in zip(np.append(alpha, alpha.sum()), sizes, strict=True)
    ]
    classes, features = len(alpha), len(data.features)
    return Counts(
        log_rising=np.concatenate(tables),
        table=np.cumsum(sizes) - sizes,
        total=np.zeros(classes, np.int64),
        yes=np.zeros((classes + 1, GROUP * len(data.grouped)), np.int64),
        one=np.zeros(classes),
        log_weight=np.zeros(features),
        probability=np.zeros(features),
    )


@leaf_score.register(Counts)
def _score(
    counts: Counts, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits, tallied: bool
) -> float:
    tally = tree.leaf[node]
    for label in range(tally.size):
        if not tallied:
            tally[label] = class_count(data, rows, label)
        counts.total[label] = tally[label]
    return _log_marginal(counts, prior, node, STOP, YES)


@inline
def _count_on(counts: Counts, label: int, feature: int, side: int) -> int:
    """Return a class's rows on one side of a feature, or in the whole node for STOP."""
    if feature == STOP:
        return int(counts.total[label])
    yes = counts.yes[label, feature]
    return int(yes if side == YES else counts.total[label] - yes)


@inline
def _log_marginal(counts: Counts, prior: Prior, node: int, feature: int, side: int) -> float:
    fixed, size, total = is_fixed(prior, node), 0, 0.0
    for label in range(counts.total.size):
        rows = _count_on(counts, label, feature, side)
        size += rows
        if fixed:
            total += rows * prior.fixed[node, label]
        else:
            total += counts.log_rising[counts.table[label] + rows]
    return total if fixed else total - float(counts.log_rising[counts.table[-1] + size])


@weigh_splits.register(Counts)
def _weigh(counts: Counts, data: Data, prior: Prior, node: int, rows: Bits) -> float:
    for label in range(counts.total.size):
        counts.total[label] = class_count(data, rows, label)
        count_features(data, rows, label, counts.yes[label])
    stop = float(prior.log_stop[node]) + _log_marginal(counts, prior, node, STOP, YES)
    yes, no = child(node, YES), child(node, NO)
    if prior.given[node] == FREE and not is_fixed(prior, yes) and not is_fixed(prior, no):
        _weigh_free_splits(counts, prior, node)
        return stop
    for feature in range(counts.log_weight.size):
        counts.log_weight[feature] = (
            log_choice(prior, node, feature)
            + _log_marginal(counts, prior, yes, feature, YES)
            + _log_marginal(counts, prior, no, feature, NO)
        )
    return stop


@inline
def _weigh_free_splits(counts: Counts, prior: Prior, node: int) -> None:
    """The common case, with the features in the inner loop. Unsigned indices need no wrapping."""
    weight, sizes, size = counts.log_weight, counts.yes[-1], 0
    log_go = prior.log_go[node]
    for feature in range(weight.size):
        weight[feature], sizes[feature] = log_go + prior.log_feature[feature], 0
    for label in range(counts.total.size):
        table, yes = counts.log_rising[counts.table[label] :], counts.yes[label]
        total = counts.total[label]
        size += total
        for feature in range(weight.size):
            sizes[feature] += yes[feature]
        for feature in range(weight.size):
            rows = yes[feature]
            weight[feature] += table[np.uint64(rows)] + table[np.uint64(total - rows)]
    table = counts.log_rising[counts.table[-1] :]
    for feature in range(weight.size):
        rows = sizes[feature]
        weight[feature] -= table[np.uint64(rows)] + table[np.uint64(size - rows)]


@draw_leaf.register(Counts)
def _draw(
    counts: Counts, rng: Generator, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits
) -> float:
    leaf, heeded, total = tree.leaf[node], not is_fixed(prior, node), 0.0
    for label in range(leaf.size):
        counts.total[label] = class_count(data, rows, label)
        leaf[label] = prior.leaf.alpha[label] + heeded * counts.total[label]
    draw_log_dirichlet(rng, leaf, leaf)
    for label in range(leaf.size):
        total += counts.total[label] * leaf_in_force(prior, tree, node)[label]
    return total


@side_mean.register(Counts)
def _side_mean(
    counts: Counts, prior: Prior, node: int, feature: int, side: int, quantity: int
) -> float:
    sums = counts.one
    for label in range(sums.size):
        sums[label] = _count_on(counts, label, feature, side)
    return float(posterior_mean(prior.leaf, prior.fixed[node], sums, quantity))
