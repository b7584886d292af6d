"""Update a term whose exponential multiplies something positive in each row, such as its rate.

With one tree taken out, the likelihood of a leaf's θ is, or is near, exp(a θ - b e^θ), where a and
b are sums over its rows. And θ's Normal prior is near that of the logarithm of a Gamma(c, c), with
c = 1 / s². Those two are conjugate, so a tree can be edited with its leaves integrated out, and its
leaves drawn. That is reversible for the stand-in, which does not depend on the tree. So the result
is accepted with probability w' / w, where w is the true posterior over the stand-in.
"""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.additive import subtract
from pymc_forest.kernels.arrays import Bits, Floats
from pymc_forest.kernels.bitsets import copy, sum_over
from pymc_forest.kernels.compile import inline, method, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import accepts, draw_log_gamma, draw_step
from pymc_forest.kernels.effects import STEPS, Term, leaf_scale, scale_ratio, step_scale
from pymc_forest.kernels.elementary import exp, log, stirling_error
from pymc_forest.kernels.heap import Tree, tree_at
from pymc_forest.kernels.leaves import leaf_score
from pymc_forest.kernels.metropolis import Scene, edit
from pymc_forest.kernels.prior import Prior, prior_at
from pymc_forest.kernels.visits import list_leaves, multiply

_LEAP = 30.0  # a gain in log-likelihood that one tree's update does not make once it has settled


@method(inlined=False)
def log_likelihood(rows: Any, data: Data, product: Floats, room: Floats) -> Any:
    """Return the rows' log-likelihood, but for terms that do not depend on their products."""


@method(inlined=False)
def expand(rows: Any, data: Data, product: Floats, shape: Floats, rate: Floats) -> None:
    """Write each row's a and b, so that the stand-in has the true slope at θ = 0."""


class Factors(NamedTuple):
    """Each array is (position,)."""

    product: Floats  # the row's base times every tree's factor
    rest: Floats  # the same without one tree
    trial: Floats
    shape: Floats
    rate: Floats
    room: Floats


class StandIn(NamedTuple):
    """The rows' a and b, and the leaves' c."""

    shape: Floats
    rate: Floats
    c: float
    error: float  # of Stirling's formula at c


@leaf_score.register(StandIn)
def _score(
    near: StandIn, data: Data, prior: Prior, tree: Tree, node: int, rows: Bits, tallied: bool
) -> float:
    """Return log c^c Γ(c + a) / (Γ(c) (c + b)^(c + a)), in a form that a huge c cannot spoil."""
    tally, c = tree.leaf[node], near.c
    if not tallied:
        tally[0], tally[1] = sum_over(rows, near.shape), sum_over(rows, near.rate)
    a, b = tally[0], tally[1]
    leading = (c + a) * math.log1p((a - b) / (c + b)) - a - log(1 + a / c) / 2
    return float(leading + stirling_error(c + a) - near.error)


@inline
def _log_weight(near: StandIn, tally: Floats, theta: float, exact: bool) -> float:
    """Return a leaf's part of log w: its prior over the stand-in's prior and likelihood."""
    priors = near.error + near.c * (math.expm1(theta) - theta - theta**2 / 2)
    return float(priors - exact * (tally[0] * theta - tally[1] * math.exp(theta)))


@routine
def start_products(term: Term, factors: Factors, log_base: Floats, scene: Scene) -> None:
    """Compute the products on the log scale, so that no rounding outlives a step."""
    product = factors.product
    copy(log_base, product)
    subtract(term, scene, product, -1.0)
    for position in range(product.size):
        product[position] = exp(product[position])


@routine
def update_factors(
    rng: Generator, term: Term, factors: Factors, rows: Any, scene: Scene, edits: int, exact: bool
) -> float:
    """Visit each tree, and return the `log_likelihood`.

    Far from the posterior the stand-in's longer strides would all be refused. So a chain that is
    tuning is not ``exact``: it takes the stand-in's likelihood for the true one, and any large gain
    however unlike the two priors are out there.
    """
    data, priors, forest, work = scene
    s, visit = leaf_scale(term), term.visit
    near = StandIn(factors.shape, factors.rate, 1 / s**2, stirling_error(1 / s**2))
    current = log_likelihood(rows, data, factors.product, factors.room)
    for index in range(term.first, term.first + term.trees):
        prior, own = prior_at(priors, index), tree_at(forest, index)
        tree, ratio = Tree(own.split, term.tally, own.score), 0.0
        leaves = list_leaves(visit, data, tree.split, work.path)
        for place in range(leaves):
            visit.value[0, place] = math.exp(-s * own.leaf[visit.node[place], 0])
        multiply(visit, leaves, 0, factors.product, factors.rest)
        expand(rows, data, factors.rest, factors.shape, factors.rate)
        for place in range(leaves):
            node = visit.node[place]
            tree.score[node] = leaf_score(near, data, prior, tree, node, visit.rows[place], False)
            ratio -= _log_weight(near, term.tally[node], s * own.leaf[node, 0], exact)
        copy(tree.split, term.saved)
        edit(rng, near, data, prior, tree, work, edits, False)
        leaves = list_leaves(visit, data, tree.split, work.path)
        for place in range(leaves):
            tally = term.tally[visit.node[place]]
            theta = draw_log_gamma(rng, near.c + tally[0]) - math.log(near.c + tally[1])
            visit.value[0, place], visit.value[1, place] = math.exp(theta), theta / s
            ratio += _log_weight(near, tally, theta, exact)
        multiply(visit, leaves, 0, factors.rest, factors.trial)
        proposed = log_likelihood(rows, data, factors.trial, factors.room)
        leaps = not exact and proposed - current > _LEAP
        if accepts(rng, ratio + exact * (proposed - current)) or leaps:
            for place in range(leaves):
                own.leaf[visit.node[place], 0] = visit.value[1, place]
            copy(factors.trial, factors.product)
            current = proposed
        else:
            copy(term.saved, tree.split)
    return float(current)


@routine
def step_scales(
    rng: Generator, term: Term, factors: Factors, log_base: Floats, rows: Any, scene: Scene
) -> None:
    """Move the scale with every θ held, and then with every z held, which the rows do notice.

    The second is what moves a term that the data have little use for.
    """
    step_scale(rng, term, scene.forest)
    product, trial = factors.product, factors.trial
    current = log_likelihood(rows, scene.data, product, factors.room)
    for _ in range(STEPS):
        step = draw_step(rng) / 3
        stretch = math.exp(step)
        for position in range(trial.size):
            base = log_base[position]
            trial[position] = exp(base + stretch * (log(product[position]) - base))
        proposed = log_likelihood(rows, scene.data, trial, factors.room)
        if accepts(rng, scale_ratio(term, step) + proposed - current):
            term.log_scale[0] += step
            copy(trial, product)
            current = proposed
