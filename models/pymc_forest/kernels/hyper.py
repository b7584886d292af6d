"""Updates of a product forest's leaf concentration.

They look at reached nodes only. The others integrate out, and are redrawn before a step ends;
conditioned on them as well, it would not move.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.draws import accepts, draw_step, log_normalise
from pymc_forest.kernels.heap import DONE, STOP, Tree, following
from pymc_forest.kernels.prior import Prior

_STEPS = 10  # of the log-concentration in a sweep; each costs two log-gammas


class Hyper(NamedTuple):
    """The prior of c, and its value."""

    least: float  # c is this plus the concentration
    centre: float  # of the Normal prior of the log-concentration
    spread: float
    log_c: Floats  # (1,) the log-concentration


@routine
def step_concentration(rng: Generator, hyper: Hyper, priors: Prior, forest: Tree) -> None:
    """Take random-walk steps in the log-concentration, and give the leaves' prior its c."""
    log_c, classes = hyper.log_c[0], priors.leaf.alpha.size
    leaves, log_sum = _sum_leaves(forest, 1.0)
    current = _log_density(hyper, log_c, leaves, log_sum, classes)
    for _ in range(_STEPS):
        new = log_c + draw_step(rng)
        proposed = _log_density(hyper, new, leaves, log_sum, classes)
        if accepts(rng, proposed - current):
            log_c, current = new, proposed
    _set_concentration(hyper, priors, log_c)


@routine
def propose_rescaling(hyper: Hyper, forest: Tree, step: float) -> tuple[float, float]:
    """Move the log-concentration, and stretch every leaf's log-odds as their prior's spread goes.

    Hundreds of leaves pin c down, so with them held it crawls. Return the stretch λ, and the log
    acceptance ratio but for the likelihood. With K classes and n leaves, that is
        p(c') p(leaves' | c') / (p(c) p(leaves | c)) * λ^(n (K - 1))
    """
    log_c, classes = hyper.log_c[0], forest.leaf.shape[-1]
    stretch = _spread(hyper, log_c + step) / _spread(hyper, log_c)
    leaves, old = _sum_leaves(forest, 1.0)
    ratio = _log_density(hyper, log_c + step, leaves, _sum_leaves(forest, stretch)[1], classes)
    ratio -= _log_density(hyper, log_c, leaves, old, classes)
    return stretch, ratio + leaves * (classes - 1) * math.log(stretch)


@routine
def rescale(hyper: Hyper, priors: Prior, forest: Tree, step: float, stretch: float) -> None:
    """Carry out what `propose_rescaling` proposed."""
    _set_concentration(hyper, priors, hyper.log_c[0] + step)
    for index in range(len(forest.split)):
        node = 0
        while node != DONE:
            if forest.split[index, node] == STOP:
                leaf = forest.leaf[index, node]
                for label in range(leaf.size):
                    leaf[label] *= stretch
                log_normalise(leaf)
            node = following(forest.split[index], node, 0)


@inline
def _spread(hyper: Hyper, log_c: float) -> float:
    """Return roughly the standard deviation of the logarithm of a Gamma(c) variable."""
    c = hyper.least + math.exp(log_c)
    return math.sqrt(c + 0.7) / c


@inline
def _set_concentration(hyper: Hyper, priors: Prior, log_c: float) -> None:
    hyper.log_c[0] = log_c
    for label in range(priors.leaf.alpha.size):
        priors.leaf.alpha[label] = hyper.least + math.exp(log_c)


@routine
def _sum_leaves(forest: Tree, stretch: float) -> tuple[int, float]:
    """Count the leaves, and sum the log-probabilities that they would have if stretched."""
    leaves, log_sum = 0, 0.0
    for index in range(len(forest.split)):
        node = 0
        while node != DONE:
            if forest.split[index, node] == STOP:
                leaf, total = forest.leaf[index, node], 0.0
                for label in range(leaf.size):
                    log_sum += stretch * leaf[label]
                    total += math.exp(stretch * leaf[label]) if stretch != 1 else 0.0
                log_sum -= leaf.size * math.log(total) if stretch != 1 else 0.0
                leaves += 1
            node = following(forest.split[index], node, 0)
    return leaves, log_sum


@inline
def _log_density(hyper: Hyper, log_c: float, leaves: int, log_sum: float, classes: int) -> float:
    """Return the Normal prior times the leaves' Dirichlet(c, ..., c) densities, as a logarithm."""
    c = hyper.least + math.exp(log_c)
    normaliser = math.lgamma(classes * c) - classes * math.lgamma(c)
    return leaves * normaliser + c * log_sum - 0.5 * ((log_c - hyper.centre) / hyper.spread) ** 2
