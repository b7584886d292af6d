"""Trees as arrays in heap order: node n has its yes child at 2n + 1 and its no child at 2n + 2.

A node is *reached* when no ancestor stops. What the arrays hold at other nodes means nothing.
"""

from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bits, Floats, Splits
from pymc_forest.kernels.bitsets import copy, narrow
from pymc_forest.kernels.compile import inline, routine, view

STOP = -1  # the split of a leaf
DONE = -1  # the node after the last one
YES, NO = 0, 1


class Heap(NamedTuple):
    """One tree; with a leading axis on every array, a forest."""

    split: Splits  # (node,), the last level included, where it is STOP
    leaf: Floats  # (node, part) as the family holds them; tallies, while they are integrated out
    score: Floats  # (node,) each leaf's log-likelihood, while moves are under way


def empty_tree(*shape: int, parts: int) -> Heap:
    """Allocate single-leaf trees; ``shape`` ends with the number of nodes."""
    return Heap(np.full(shape, STOP, np.int16), np.zeros((*shape, parts)), np.zeros(shape))


@inline
def tree_at(forest: Heap, index: int) -> Heap:
    """Return a view of one tree."""
    return Heap(forest.split[index], forest.leaf[index], forest.score[index])


@inline
def child(node: int, side: int) -> int:
    """Return the child on the YES or the NO side."""
    return 2 * node + 1 + side


@inline
def parent(node: int) -> int:
    """Return the node above."""
    return (node - 1) >> 1


@inline
def depth_of(node: int) -> int:
    """Return the number of ancestors."""
    depth = 0
    while (node + 1) >> (depth + 1):
        depth += 1
    return depth


@inline
def after(node: int, top: int) -> int:
    """Return the node that follows the whole subtree of ``node``, depth first, under ``top``."""
    while node != top and node & 1 == 0:
        node = parent(node)
    return DONE if node == top else node + 1


@inline
def following(split: Splits, node: int, top: int) -> int:
    """Return the next reached node under ``top``, depth first."""
    return after(node, top) if split[node] == STOP else child(node, YES)


@inline
def size_of(split: Splits, top: int) -> int:
    """Return the number of reached nodes in a subtree."""
    node, size = top, 0
    while node != DONE:
        node, size = following(split, node, top), size + 1
    return size


@inline
def nth_node(split: Splits, top: int, position: int) -> int:
    """Return the reached node at a depth-first position."""
    node = top
    for _ in range(position):
        node = following(split, node, top)
    return node


@view
def rows_at(features: Bits, split: Splits, node: int, top: int, path: Bits) -> Bits:
    """Return a node's rows, on a depth-first walk from ``top``.

    ``path[d]`` holds the rows of the walk's node at depth d, so a node costs one AND.
    """
    depth = depth_of(node)
    if node != top:
        narrow(path[depth - 1], features[split[parent(node)]], node & 1 == 1, path[depth])
    rows: Bits = path[depth]
    return rows


@inline
def descend(features: Bits, split: Splits, node: int, path: Bits) -> None:
    """Fill ``path`` from the root's rows, which it already holds, down to ``node``."""
    depth = depth_of(node)
    for level in range(1, depth + 1):
        rows_at(features, split, ((node + 1) >> (depth - level)) - 1, 0, path)


@routine
def graft(source: Heap, top: int, target: Heap, place: int) -> bool:
    """Copy a subtree to a place in another tree. Return False if it is too deep to fit there."""
    node, base = top, depth_of(top)
    while node != DONE:
        moved = node + ((place - top) << (depth_of(node) - base))
        if moved >= target.split.size:
            return False
        target.split[moved] = source.split[node]
        if source.split[node] == STOP:
            target.score[moved] = source.score[node]
            copy(source.leaf[node], target.leaf[moved])
        node = following(source.split, node, top)
    return True
