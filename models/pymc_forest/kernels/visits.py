"""What forests of many small trees share: a visit to one tree, and the columns' probabilities."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Ints, Splits
from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import draw_log_dirichlet
from pymc_forest.kernels.heap import DONE, STOP, Tree, following, rows_at
from pymc_forest.kernels.lanes import load, splat, store, where
from pymc_forest.kernels.prior import Prior


class Visit(NamedTuple):
    """The leaves of the tree being updated."""

    node: Ints  # (leaf,)
    rows: Bits  # (leaf, word)
    value: Floats  # (part, leaf) what is to be done to their rows


def make_visit(data: Data, depth: int, parts: int) -> Visit:
    """Make room for the leaves of any tree."""
    rows = np.zeros((2**depth, len(data.rows)), np.uint64)
    return Visit(np.zeros(2**depth, np.int64), rows, np.zeros((parts, 2**depth)))


@routine
def list_leaves(visit: Visit, data: Data, split: Splits, path: Bits) -> int:
    """Note each leaf's node and rows, and return the number of leaves."""
    node = leaves = 0
    while node != DONE:
        rows = rows_at(data.features, split, node, 0, path)
        if split[node] == STOP:
            visit.node[leaves] = node
            copy(rows, visit.rows[leaves])
            leaves += 1
        node = following(split, node, 0)
    return leaves


@routine
def multiply(visit: Visit, leaves: int, part: int, values: Floats, out: Floats) -> None:
    """Write each row's value times its leaf's. ``out`` may be ``values``."""
    for word in range(visit.rows.shape[1]):
        store(out, word, load(values, word) * _by_row(visit, leaves, part, word))


@routine
def add(visit: Visit, leaves: int, values: Floats) -> None:
    """Add its leaf's value to each row's."""
    for word in range(visit.rows.shape[1]):
        store(values, word, load(values, word) + _by_row(visit, leaves, 0, word))


@inline
def _by_row(visit: Visit, leaves: int, part: int, word: int) -> Any:
    lanes = splat(visit.value[part, 0])
    for place in range(1, leaves):
        lanes = where(visit.rows[place, word], splat(visit.value[part, place]), lanes)
    return lanes


class Columns(NamedTuple):
    """The columns' probabilities, and their prior."""

    alpha: Floats  # (column,) Dirichlet pseudo-counts
    log_probability: Floats  # (column,)
    place: Ints  # (feature,) its column's place in those two
    log_share: Floats  # (feature,) its probability within its column


@routine
def draw_columns(rng: Generator, columns: Columns, priors: Prior, forest: Tree) -> None:
    """Draw the columns' probabilities given how often the reached nodes split on each."""
    uses = columns.log_probability
    copy(columns.alpha, uses)
    for index in range(len(forest.split)):
        node = 0
        while node != DONE:
            if forest.split[index, node] != STOP:
                uses[columns.place[forest.split[index, node]]] += 1
            node = following(forest.split[index], node, 0)
    draw_log_dirichlet(rng, uses, columns.log_probability)
    total = 0.0
    for feature in range(columns.place.size):
        log_feature = columns.log_probability[columns.place[feature]] + columns.log_share[feature]
        total += math.exp(log_feature)
        priors.log_feature[0, feature], priors.cumulative[0, feature] = log_feature, total
