"""Normal leaves, held as a log-variance and a mean. Their prior is Normal-inverse-gamma.

With d = y - m, a row's statistics are 1, d and d². Their sums turn (m, κ, a, b) into
(m + Σd / κ', κ' = κ + n, a' = a + n / 2, b' = b + (Σd² - (Σd)² / κ') / 2), and the marginal
likelihood is Γ(a') b^a √(κ / κ') / (Γ(a) b'^a'). If the mean is given, b' takes the squares about
that, and the root drops out.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.draws import draw_log_gamma, draw_step
from pymc_forest.kernels.elementary import log, log_gamma
from pymc_forest.kernels.leaves.summed import (
    add_marginals,
    draw_posterior,
    posterior_mean,
    to_natural,
)
from pymc_forest.kernels.prior import draw_prior_leaf, step_leaf


class NormalPrior(NamedTuple):
    """A leaf's prior."""

    vector: Floats  # m, κ, a, b


@inline
def _squares(k: float, shift: float, n: float, first: float, second: float) -> float:
    """``shift`` is a given mean less m, or NaN."""
    explained = first**2 / (k + n) if math.isnan(shift) else shift * (2 * first - n * shift)
    return max(second - explained, 0.0)


@add_marginals.register(NormalPrior)
def _add(prior: NormalPrior, given: Floats, sums: Floats, out: Floats) -> None:
    m, k, a, b = prior.vector[0], prior.vector[1], prior.vector[2], prior.vector[3]
    shift, empty, root = given[1] - m, a * log(b) - log_gamma(a), 0.5 * math.isnan(given[1])
    for leaf in range(out.size):
        n = sums[0, leaf]
        scale = b + _squares(k, shift, n, sums[1, leaf], sums[2, leaf]) / 2
        out[leaf] += empty + log_gamma(a + n / 2) - (a + n / 2) * log(scale) - root * log(1 + n / k)


@draw_posterior.register(NormalPrior)
def _draw_posterior(
    prior: NormalPrior, rng: Generator, given: Floats, sums: Floats, out: Floats
) -> None:
    _draw(prior, rng, given[1] - prior.vector[0], (sums[0], sums[1], sums[2]), out)


@draw_prior_leaf.register(NormalPrior)
def _draw_prior(prior: NormalPrior, rng: Generator, out: Floats) -> None:
    _draw(prior, rng, math.nan, (0.0, 0.0, 0.0), out)


@routine
def _draw(
    prior: NormalPrior, rng: Generator, shift: float, sums: tuple[float, float, float], out: Floats
) -> None:
    m, k, a, b = prior.vector[0], prior.vector[1], prior.vector[2], prior.vector[3]
    (n, first, second), heeded = sums, math.isnan(shift)
    out[0] = math.log(b + _squares(k, shift, n, first, second) / 2) - draw_log_gamma(rng, a + n / 2)
    strength = k + heeded * n
    noise = math.sqrt(math.exp(out[0]) / strength) * rng.standard_normal()
    out[1] = m + heeded * first / strength + noise


@posterior_mean.register(NormalPrior)
def _mean(prior: NormalPrior, given: Floats, sums: Floats, quantity: int) -> float:
    learned = prior.vector[0] + sums[1] / (prior.vector[1] + sums[0])
    return float(learned if math.isnan(given[1]) else given[1])


@to_natural.register(NormalPrior)
def _natural(prior: NormalPrior, given: Floats, leaf: Floats, out: Floats) -> None:
    shift = (leaf[1] if math.isnan(given[1]) else given[1]) - prior.vector[0]
    precision = math.exp(-leaf[0])
    out[0] = -(leaf[0] + shift**2 * precision) / 2
    out[1], out[2] = shift * precision, -precision / 2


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
