"""Update a term that is the mean of Normal rows: backfitting, with the leaves integrated out.

Given the other trees, a leaf's rows matter through P = Σ precision and G = Σ precision × residual.
Its z is then Normal, with precision 1 + s² P and mean s G / (1 + s² P).
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.effects import Term, leaf_scale
from pymc_forest.kernels.heap import Tree, tree_at
from pymc_forest.kernels.lanes import lane_sum, load, splat, where
from pymc_forest.kernels.leaves import leaf_score
from pymc_forest.kernels.metropolis import Scene, edit
from pymc_forest.kernels.prior import Prior, prior_at
from pymc_forest.kernels.visits import add, list_leaves


class Residuals(NamedTuple):
    """What the term leaves of each row, and how much that counts."""

    residual: Floats  # (position,)
    precision: Floats  # (position,) times the row's weight
    s: float


@leaf_score.register(Residuals)
def _score(
    rest: Residuals, data: Data, prior: Prior, tree: Tree, node: int, rows: Bits, tallied: bool
) -> float:
    """Return log of (1 + s² P)^-½ exp(s² G² / 2 (1 + s² P)). The tally is s² P and s G."""
    tally = tree.leaf[node]
    if not tallied:
        precision, pull = _sums(rest.residual, rest.precision, rows)
        tally[0], tally[1] = rest.s**2 * precision, rest.s * pull
    return float(tally[1] ** 2 / (1 + tally[0]) - math.log(1 + tally[0])) / 2


@inline
def _sums(residual: Floats, precision: Floats, rows: Bits) -> tuple[float, float]:
    first = second = splat(0.0)
    for word in range(rows.size):
        weight = where(rows[word], load(precision, word), splat(0.0))
        first, second = first + weight, second + weight * load(residual, word)
    return lane_sum(first), lane_sum(second)


@routine
def subtract(term: Term, scene: Scene, values: Floats, times: float) -> None:
    """Take a multiple of the whole term from each row's value."""
    for index in range(term.first, term.first + term.trees):
        _add_tree(term, scene, index, values, -times * leaf_scale(term))


@inline
def _add_tree(term: Term, scene: Scene, index: int, values: Floats, times: float) -> int:
    visit, tree = term.visit, tree_at(scene.forest, index)
    leaves = list_leaves(visit, scene.data, tree.split, scene.work.path)
    for place in range(leaves):
        visit.value[0, place] = times * tree.leaf[visit.node[place], 0]
    add(visit, leaves, values)
    return leaves


@routine
def backfit(
    rng: Generator, term: Term, residual: Floats, precision: Floats, scene: Scene, edits: int
) -> None:
    """Update each tree in turn."""
    rest = Residuals(residual, precision, leaf_scale(term))
    for index in range(term.first, term.first + term.trees):
        update_tree(rng, term, rest, scene, index, edits)


@routine
def update_tree(
    rng: Generator, term: Term, rest: Residuals, scene: Scene, index: int, edits: int
) -> None:
    """Edit a tree and draw its leaves, keeping the residuals up to date. This is reversible."""
    (data, priors, forest, work), visit = scene, term.visit
    prior = prior_at(priors, index)
    tree = Tree(forest.split[index], term.tally, forest.score[index])
    for place in range(_add_tree(term, scene, index, rest.residual, rest.s)):
        node, rows = visit.node[place], visit.rows[place]
        tree.score[node] = leaf_score(rest, data, prior, tree, node, rows, False)
    edit(rng, rest, data, prior, tree, work, edits, False)
    leaves = list_leaves(visit, data, tree.split, work.path)
    for place in range(leaves):
        tally = term.tally[visit.node[place]]
        z = (tally[1] + math.sqrt(1 + tally[0]) * rng.standard_normal()) / (1 + tally[0])
        forest.leaf[index, visit.node[place], 0], visit.value[0, place] = z, -rest.s * z
    add(visit, leaves, rest.residual)
