"""Gamma leaves for counts, held as a log-rate.

A row's statistics are its count y and its exposure e. Their sums turn the prior's shape and rate
(a, b) into (a' = a + Σy, b' = b + Σe), and the marginal likelihood is Γ(a') b^a / (Γ(a) b'^a').
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.draws import draw_log_gamma, draw_step
from pymc_forest.kernels.elementary import log, log_gamma
from pymc_forest.kernels.leaves.summed import (
    add_marginals,
    draw_posterior,
    posterior_mean,
    to_natural,
)
from pymc_forest.kernels.prior import draw_prior_leaf, step_leaf


class GammaPrior(NamedTuple):
    """A leaf's prior."""

    vector: Floats  # a, b


@add_marginals.register(GammaPrior)
def _add(prior: GammaPrior, given: Floats, sums: Floats, out: Floats) -> None:
    if not math.isnan(given[0]):
        for leaf in range(out.size):
            out[leaf] += sums[0, leaf] * given[0] - sums[1, leaf] * math.exp(given[0])
        return
    a, b = prior.vector[0], prior.vector[1]
    empty = a * log(b) - log_gamma(a)
    for leaf in range(out.size):
        shape = a + sums[0, leaf]
        out[leaf] += empty + log_gamma(shape) - shape * log(b + sums[1, leaf])


@draw_posterior.register(GammaPrior)
def _draw(prior: GammaPrior, rng: Generator, given: Floats, sums: Floats, out: Floats) -> None:
    heeded = math.isnan(given[0])
    shape, rate = prior.vector[0] + heeded * sums[0], prior.vector[1] + heeded * sums[1]
    out[0] = draw_log_gamma(rng, shape) - math.log(rate)


@draw_prior_leaf.register(GammaPrior)
def _draw_prior(prior: GammaPrior, rng: Generator, out: Floats) -> None:
    out[0] = draw_log_gamma(rng, prior.vector[0]) - math.log(prior.vector[1])


@posterior_mean.register(GammaPrior)
def _mean(prior: GammaPrior, given: Floats, sums: Floats, quantity: int) -> float:
    learned = (prior.vector[0] + sums[0]) / (prior.vector[1] + sums[1])
    return float(learned if math.isnan(given[0]) else math.exp(given[0]))


@to_natural.register(GammaPrior)
def _natural(prior: GammaPrior, given: Floats, leaf: Floats, out: Floats) -> None:
    out[0], out[1] = leaf[0], -math.exp(leaf[0])


@step_leaf.register(GammaPrior)
def _step(prior: GammaPrior, rng: Generator, old: Floats, new: Floats) -> float:
    """Step in the log-rate. On that scale the density is λ^a exp(-b λ)."""
    new[0] = old[0] + draw_step(rng)
    rise = math.exp(new[0]) - math.exp(old[0])
    return float(prior.vector[0] * (new[0] - old[0]) - prior.vector[1] * rise)
