"""What a leaf of an averaged forest makes of its rows, with the other trees held still.

Unweighted classes need one number for all the rows of a class. Any other outcome needs one for
each row, which it takes from the row's statistics.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bits, Floats, Ints
from pymc_forest.kernels.bitsets import list_rows, lowest, sum_log_over
from pymc_forest.kernels.compile import method, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.elementary import dot_log, exp
from pymc_forest.kernels.heap import DONE, STOP, Heap, following, rows_at
from pymc_forest.kernels.leaves.dirichlet import Counts
from pymc_forest.kernels.leaves.interface import leaf_score
from pymc_forest.kernels.leaves.summed import Summed, to_natural
from pymc_forest.kernels.prior import Prior, leaf_in_force


class Share(NamedTuple):
    """One tree's place in the average.

    A row's likelihoods are held as multiples of its ``unit``, so that a density cannot underflow.
    """

    leaves: Any  # `Counts` or `Summed`
    log_unit: Floats  # (position,)
    room: Floats  # (position,)
    rest: Floats  # (position,) what the other trees give each row
    weight: float


@method(inlined=True)
def _sum_logs(
    leaves: Any, share: Share, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits
) -> Any:
    """Return the forest's log-likelihood of a leaf's rows."""


@method(inlined=True)
def _write(
    leaves: Any,
    share: Share,
    data: Data,
    prior: Prior,
    tree: Heap,
    node: int,
    rows: Bits,
    out: Floats,
) -> None:
    """Write the leaf's own likelihood of each of its rows."""


@method(inlined=True)
def raise_units(
    leaves: Any, share: Share, data: Data, prior: Prior, tree: Heap, path: Bits
) -> None:
    """Make each row's unit at least its likelihood in a tree. Probabilities keep a unit of 1."""
    for position in range(share.log_unit.size):
        share.log_unit[position] = 0


@leaf_score.register(Share)
def _score(
    share: Share, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits, tallied: bool
) -> float:
    return float(_sum_logs(share.leaves, share, data, prior, tree, node, rows))


@routine
def write_likelihoods(
    share: Share, data: Data, prior: Prior, tree: Heap, top: int, path: Bits, out: Floats
) -> None:
    """Write a subtree's own likelihood of the rows that the path brings to it."""
    node = top
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, top, path)
        if tree.split[node] == STOP:
            _write(share.leaves, share, data, prior, tree, node, rows, out)
        node = following(tree.split, node, top)


@_sum_logs.register(Counts)
def _sum_class_logs(
    counts: Counts, share: Share, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits
) -> float:
    leaf = leaf_in_force(prior, tree, node)
    return sum_log_over(rows, share.rest, data.start, share.weight, leaf)


@_write.register(Counts)
def _write_classes(
    counts: Counts,
    share: Share,
    data: Data,
    prior: Prior,
    tree: Heap,
    node: int,
    rows: Bits,
    out: Floats,
) -> None:
    leaf = leaf_in_force(prior, tree, node)
    for label in range(leaf.size):
        probability = math.exp(leaf[label])
        for word in range(data.start[label], data.start[label + 1]):
            bits = rows[word]
            while bits:
                position, bits = lowest(bits, word)
                out[position] = probability


@routine
def _list_logs(summed: Summed, prior: Prior, tree: Heap, node: int, rows: Bits) -> int:
    """List a leaf's rows, with their log-likelihoods beside them. Return how many there are."""
    size, logs = list_rows(rows, summed.listed), summed.room
    to_natural(prior.leaf, prior.fixed[node], leaf_in_force(prior, tree, node), summed.one)
    for place in range(size):
        position, total = np.uint64(summed.listed[place]), 0.0
        for statistic in range(summed.one.size):
            total += summed.one[statistic] * summed.single[statistic, position]
        logs[place] = total
    return size


@routine
def _in_units(listed: Ints, log_unit: Floats, values: Floats) -> None:
    for place in range(listed.size):
        values[place] -= log_unit[np.uint64(listed[place])]
    for place in range(listed.size):
        values[place] = exp(values[place])


@_sum_logs.register(Summed)
def _sum_row_logs(
    summed: Summed, share: Share, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits
) -> float:
    listed, values = summed.listed[: _list_logs(summed, prior, tree, node, rows)], summed.room
    _in_units(listed, share.log_unit, values)
    for place in range(listed.size):
        position = np.uint64(listed[place])
        values[place] = share.rest[position] + share.weight * values[place]
        share.room[place] = data.weight[position]
    return dot_log(share.room[: listed.size], values)


@_write.register(Summed)
def _write_rows(
    summed: Summed,
    share: Share,
    data: Data,
    prior: Prior,
    tree: Heap,
    node: int,
    rows: Bits,
    out: Floats,
) -> None:
    listed = summed.listed[: _list_logs(summed, prior, tree, node, rows)]
    _in_units(listed, share.log_unit, summed.room)
    for place in range(listed.size):
        out[np.uint64(listed[place])] = summed.room[place]


@raise_units.register(Summed)
def _raise(summed: Summed, share: Share, data: Data, prior: Prior, tree: Heap, path: Bits) -> None:
    node = 0
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, 0, path)
        if tree.split[node] == STOP:
            for place in range(_list_logs(summed, prior, tree, node, rows)):
                position = np.uint64(summed.listed[place])
                share.log_unit[position] = max(share.log_unit[position], summed.room[place])
        node = following(tree.split, node, 0)
