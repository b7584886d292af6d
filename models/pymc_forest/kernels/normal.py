"""Normal leaves, held as a log-variance and a mean. Their prior is Normal-inverse-gamma.

With d = y - m, a leaf's n rows matter only through Σd and Σd². They turn (m, κ, a, b) into
(m + Σd / κ', κ' = κ + n, a' = a + n / 2, b' = b + (Σd² - (Σd)² / κ') / 2), and their marginal
likelihood is Γ(a') b^a √(κ / κ') / (Γ(a) b'^a' (2π)^(n / 2)).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Ints
from pymc_forest.kernels.bitsets import aligned, count, pack, sum_over
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.data import Data, count_features
from pymc_forest.kernels.draws import draw_log_gamma, draw_step
from pymc_forest.kernels.heap import STOP, Tree
from pymc_forest.kernels.lanes import GROUP, WIDTH, popcount, splat, store, where
from pymc_forest.kernels.leaves import draw_leaf, leaf_score, weigh_splits
from pymc_forest.kernels.prior import Prior, draw_prior_leaf, log_choice, step_leaf


class NormalPrior(NamedTuple):
    """A leaf's prior."""

    vector: Floats  # m, κ, a, b


class Moments(NamedTuple):
    """The rows' outcomes, and their sums at the node last looked at."""

    powers: Floats  # (2, position) d and d²
    by_row: Bits  # (word of features, position) the features that a row has
    by_size: Floats  # (n,) the part of the log marginal likelihood that depends on n alone
    yes_rows: Ints  # (feature,) the node's rows that have each feature
    yes: Floats  # (2, feature) and their sums
    log_weight: Floats  # (feature,)
    probability: Floats  # (feature,)


def transposed(features: Bits) -> Bits:
    """Turn sets of rows (feature, word) into sets of features (word of features, position)."""
    blocks = (features[at : at + WIDTH].view(np.uint8) for at in range(0, len(features), WIDTH))
    bits = (np.unpackbits(block, axis=1, bitorder="little").view(bool) for block in blocks)
    return np.array([pack(block)[:, 0] for block in bits])


def make_moments(data: Data, positions: Ints, values: Floats, prior: Floats) -> Moments:
    """Lay the outcomes out beside their rows' bits."""
    (m, k, a, b), features = prior, len(data.features)
    powers = aligned(2, WIDTH * len(data.rows))
    powers[:, positions] = values - m, (values - m) ** 2
    by_row = transposed(data.features)
    n = np.arange(len(values) + 1)
    by_size = np.vectorize(math.lgamma)(a + n / 2) - math.lgamma(a) + a * math.log(b)
    return Moments(
        powers=powers,
        by_row=by_row,
        by_size=by_size + 0.5 * (np.log(k / (k + n)) - n * math.log(2 * math.pi)),
        yes_rows=np.zeros(GROUP * len(data.grouped), np.int64),
        yes=aligned(2, WIDTH * len(by_row)),
        log_weight=np.zeros(features),
        probability=np.zeros(features),
    )


@inline
def _scale(prior: NormalPrior, rows: int, first: float, second: float) -> float:
    return float(prior.vector[3] + max(second - first**2 / (prior.vector[1] + rows), 0.0) / 2)


@inline
def _log_marginal(
    moments: Moments, prior: NormalPrior, n: int, first: float, second: float
) -> float:
    shape = prior.vector[2] + n / 2
    return float(moments.by_size[n] - shape * math.log(_scale(prior, n, first, second)))


@routine
def _sums(moments: Moments, rows: Bits) -> tuple[int, float, float]:
    return count(rows), sum_over(rows, moments.powers[0]), sum_over(rows, moments.powers[1])


@routine
def _draw(
    prior: NormalPrior, rng: Generator, n: int, first: float, second: float, out: Floats
) -> None:
    strength, shape = prior.vector[1] + n, prior.vector[2] + n / 2
    out[0] = math.log(_scale(prior, n, first, second)) - draw_log_gamma(rng, shape)
    noise = math.sqrt(math.exp(out[0]) / strength) * rng.standard_normal()
    out[1] = prior.vector[0] + first / strength + noise


@draw_prior_leaf.register(NormalPrior)
def _draw_prior(prior: NormalPrior, rng: Generator, out: Floats) -> None:
    _draw(prior, rng, 0, 0.0, 0.0, out)


@step_leaf.register(NormalPrior)
def _step(prior: NormalPrior, rng: Generator, old: Floats, new: Floats) -> float:
    """Step in the log-variance, or else in the mean, on the scale of the variance."""
    new[0], new[1] = old[0], old[1]
    if rng.random() < 0.5:
        new[0] += draw_step(rng)
    else:
        new[1] += draw_step(rng) * math.exp(old[0] / 2)
    return _log_density(prior, new) - _log_density(prior, old)


@inline
def _log_density(prior: NormalPrior, leaf: Floats) -> float:
    m, k, a, b = prior.vector[0], prior.vector[1], prior.vector[2], prior.vector[3]
    return float(-(a + 0.5) * leaf[0] - (b + k * (leaf[1] - m) ** 2 / 2) * math.exp(-leaf[0]))


@leaf_score.register(Moments)
def _score(
    moments: Moments, data: Data, prior: Prior, tree: Tree, node: int, rows: Bits, tallied: bool
) -> float:
    n, first, second = _sums(moments, rows)
    return _log_marginal(moments, prior.leaf, n, first, second)


@weigh_splits.register(Moments)
def _weigh(moments: Moments, data: Data, prior: Prior, node: int, rows: Bits) -> float:
    n, first, second = _sums(moments, rows)
    count_features(data, rows, 0, moments.yes_rows)
    _sum_features(moments, rows)
    for feature in range(moments.log_weight.size):
        size, d, squares = (
            moments.yes_rows[feature],
            moments.yes[0, feature],
            moments.yes[1, feature],
        )
        moments.log_weight[feature] = (
            log_choice(prior, node, feature)
            + _log_marginal(moments, prior.leaf, size, d, squares)
            + _log_marginal(moments, prior.leaf, n - size, first - d, second - squares)
        )
    return log_choice(prior, node, STOP) + _log_marginal(moments, prior.leaf, n, first, second)


@routine
def _sum_features(moments: Moments, rows: Bits) -> None:
    """Add each of a node's rows to the sums of the features that it has, 64 features at once."""
    for group in range(len(moments.by_row)):
        first = second = splat(0.0)
        for word in range(rows.size):
            left = rows[word]
            while left:
                rest = left & (left - np.uint64(1))
                row = np.uint64(WIDTH * word + popcount((left ^ rest) - np.uint64(1)))
                has, left = moments.by_row[group, row], rest
                first = where(has, first + splat(moments.powers[0, row]), first)
                second = where(has, second + splat(moments.powers[1, row]), second)
        store(moments.yes[0], group, first)
        store(moments.yes[1], group, second)


@draw_leaf.register(Moments)
def _draw_leaf(
    moments: Moments, rng: Generator, data: Data, prior: Prior, tree: Tree, node: int, rows: Bits
) -> float:
    (n, first, second), leaf = _sums(moments, rows), tree.leaf[node]
    _draw(prior.leaf, rng, n, first, second, leaf)
    shift = leaf[1] - prior.leaf.vector[0]
    squares = second - 2 * shift * first + n * shift**2
    return float(-0.5 * (n * (math.log(2 * math.pi) + leaf[0]) + squares * math.exp(-leaf[0])))
