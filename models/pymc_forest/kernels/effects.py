"""Sums of trees with Normal leaves. A leaf is held as a standard Normal z, and adds θ = s z.

Some trees that share an s make a *term*. Its scale, s times the root of their number, is the prior
standard deviation of their sum.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats, Splits
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import accepts, draw_step
from pymc_forest.kernels.heap import DONE, STOP, Tree, following
from pymc_forest.kernels.prior import draw_prior_leaf, step_leaf
from pymc_forest.kernels.visits import Visit, make_visit

STEPS = 3  # of each shared variable in a sweep


class StandardPrior(NamedTuple):
    """A leaf's prior."""

    sigma: Floats  # (1,) always 1


@draw_prior_leaf.register(StandardPrior)
def _draw_prior(prior: StandardPrior, rng: Generator, out: Floats) -> None:
    out[0] = rng.standard_normal()


@step_leaf.register(StandardPrior)
def _step(prior: StandardPrior, rng: Generator, old: Floats, new: Floats) -> float:
    new[0] = old[0] + draw_step(rng)
    return float(old[0] ** 2 - new[0] ** 2) / 2


class Term(NamedTuple):
    """Some of a forest's trees, their scale, and room to update one of them."""

    first: int
    trees: int
    log_scale: Floats  # (1,)
    prior: Floats  # the shape and rate of the scale's Gamma prior
    visit: Visit
    tally: Floats  # (node, 2) in place of the leaves, while they are integrated out
    saved: Splits  # (node,) the splits before an update that may be refused


def make_term(data: Data, depth: int, trees: range, log_scale: Floats, prior: Floats) -> Term:
    """Make room for a term. It shares the memory of its scale."""
    nodes = 2 ** (depth + 1) - 1
    room = make_visit(data, depth, 2), np.zeros((nodes, 2)), np.zeros(nodes, np.int16)
    return Term(trees.start, len(trees), log_scale, prior, *room)


class Level(NamedTuple):
    """A positive variable with a LogNormal prior."""

    log_value: Floats  # (1,)
    prior: Floats  # its logarithm's mean and standard deviation


@inline
def leaf_scale(term: Term) -> float:
    """Return s."""
    return math.exp(term.log_scale[0]) / math.sqrt(term.trees)


@inline
def scale_ratio(term: Term, step: float) -> float:
    """Return the log ratio of the prior densities, for a step in the log-scale."""
    return float(
        term.prior[0] * step - term.prior[1] * math.exp(term.log_scale[0]) * math.expm1(step)
    )


@inline
def level_ratio(level: Level, step: float) -> float:
    """Return the same for a step in a level's logarithm."""
    return float(-step * (level.log_value[0] - level.prior[0] + step / 2) / level.prior[1] ** 2)


@routine
def sum_leaves(term: Term, forest: Tree, stretch: float, shift: float) -> tuple[int, float, float]:
    """Replace each reached z by ``stretch * z + shift``. Return their number, Σz and Σz²."""
    leaves, first, second = 0, 0.0, 0.0
    for index in range(term.first, term.first + term.trees):
        node, split = 0, forest.split[index]
        while node != DONE:
            if split[node] == STOP:
                z = forest.leaf[index, node, 0] = stretch * forest.leaf[index, node, 0] + shift
                leaves, first, second = leaves + 1, first + z, second + z * z
            node = following(split, node, 0)
    return leaves, first, second


@routine
def step_scale(rng: Generator, term: Term, forest: Tree) -> None:
    """Move the scale with every θ held, which no row notices.

    For a step δ in its logarithm, the n leaves' z shrink by e^-δ:
        log ratio = log prior ratio - n δ - (e^-2δ - 1) Σz² / 2
    """
    (leaves, _, squares), start = sum_leaves(term, forest, 1.0, 0.0), term.log_scale[0]
    for _ in range(STEPS):
        step = 1.5 * rng.standard_normal() / math.sqrt(leaves)
        ratio = scale_ratio(term, step) - leaves * step - math.expm1(-2 * step) * squares / 2
        if accepts(rng, ratio):
            term.log_scale[0] += step
            squares *= math.exp(-2 * step)
    sum_leaves(term, forest, math.exp(start - term.log_scale[0]), 0.0)
