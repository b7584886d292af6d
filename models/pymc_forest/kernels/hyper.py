"""Updates of a product forest's leaf concentration and column probabilities.

Both look at reached nodes only. The others integrate out, and are redrawn before a step ends;
conditioned on them as well, neither would move.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.draws import accepts, draw_log_dirichlet, draw_step
from pymc_forest.kernels.heap import DONE, STOP, Tree, following
from pymc_forest.kernels.prior import Prior

# c is this plus the LogNormal concentration. With less, a leaf's log-odds outgrow what its
# probability can hold as a float, and separable data would take them there.
LEAST_C = 0.25
_STEPS = 10  # of the log-concentration in a sweep; each costs two log-gammas


class Hyper(NamedTuple):
    """The priors of c and of the columns' probabilities, and their values."""

    centre: float  # of the Normal prior of the log-concentration
    spread: float
    log_c: Floats  # (1,) the log-concentration
    column_alpha: Floats  # (column,) Dirichlet pseudo-counts
    log_column: Floats  # (column,)
    column: Ints  # (feature,) its place in those two
    log_share: Floats  # (feature,) its probability within its column


@routine
def step_concentration(rng: Generator, hyper: Hyper, priors: Prior, forest: Tree) -> None:
    """Take random-walk steps in the log-concentration, and give the leaves' prior its c."""
    leaves, log_sum, classes = 0, 0.0, priors.leaf.alpha.size
    for index in range(len(forest.split)):
        node = 0
        while node != DONE:
            if forest.split[index, node] == STOP:
                leaves += 1
                for label in range(classes):
                    log_sum += forest.leaf[index, node, label]
            node = following(forest.split[index], node, 0)
    log_c = hyper.log_c[0]
    current = _log_density(hyper, log_c, leaves, log_sum, classes)
    for _ in range(_STEPS):
        new = log_c + draw_step(rng)
        proposed = _log_density(hyper, new, leaves, log_sum, classes)
        if accepts(rng, proposed - current):
            log_c, current = new, proposed
    hyper.log_c[0] = log_c
    for label in range(classes):
        priors.leaf.alpha[label] = LEAST_C + math.exp(log_c)


@inline
def _log_density(hyper: Hyper, log_c: float, leaves: int, log_sum: float, classes: int) -> float:
    """Return the Normal prior times the leaves' Dirichlet(c, ..., c) densities, as a logarithm."""
    c = LEAST_C + math.exp(log_c)
    normaliser = math.lgamma(classes * c) - classes * math.lgamma(c)
    return leaves * normaliser + c * log_sum - 0.5 * ((log_c - hyper.centre) / hyper.spread) ** 2


@routine
def draw_columns(rng: Generator, hyper: Hyper, priors: Prior, forest: Tree) -> None:
    """Draw the columns' probabilities given how often each is split on."""
    uses = hyper.log_column
    for column in range(uses.size):
        uses[column] = hyper.column_alpha[column]
    for index in range(len(forest.split)):
        node = 0
        while node != DONE:
            if forest.split[index, node] != STOP:
                uses[hyper.column[forest.split[index, node]]] += 1
            node = following(forest.split[index], node, 0)
    draw_log_dirichlet(rng, uses, hyper.log_column)
    total = 0.0
    for feature in range(hyper.column.size):
        log_feature = hyper.log_column[hyper.column[feature]] + hyper.log_share[feature]
        total += math.exp(log_feature)
        priors.log_feature[0, feature], priors.cumulative[0, feature] = log_feature, total
