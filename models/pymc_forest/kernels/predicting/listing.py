"""Trees as the lists of their reached splits, depth first, with many trees end to end."""

import math
from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Floats, Ints, Splits
from pymc_forest.kernels.compile import inline, kernel
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.heap import (
    DONE,
    STOP,
    YES,
    Heap,
    after,
    child,
    following,
    tree_at,
)
from pymc_forest.kernels.prior import Prior, prior_at


@by_reference
class Listing(NamedTuple):
    """Trees end to end."""

    split: Splits  # (item,)
    node: Splits  # (item,) its place in the heap
    start: Ints  # (tree + 1,) each tree's first item

    @staticmethod
    def blank(split: Splits, trees: int) -> "Listing":
        """Make room for `locate`."""
        return Listing(split, np.zeros(len(split), np.int16), np.zeros(trees + 1, np.int64))

    def owner(self) -> Ints:
        """Return the tree that each item belongs to."""
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))


@inline
def first_leaf(listing: Listing, tree: int) -> int:
    """Return how many leaves come before a tree's. Each tree has one more leaf than splits."""
    return int(listing.start[tree] + tree) // 2


@kernel
def list_reached(priors: Prior, forest: Heap, split: Splits, leaf: Floats) -> int:
    """Write a forest's reached splits and leaves, depth first. Return the number of leaves."""
    items = leaves = 0
    for index in range(len(forest.split)):
        node, prior, tree = 0, prior_at(priors, index), tree_at(forest, index)
        while node != DONE:
            split[items] = tree.split[node]
            if split[items] == STOP:
                for part in range(leaf.shape[1]):
                    given = prior.fixed[node, part]
                    leaf[leaves, part] = tree.leaf[node, part] if math.isnan(given) else given
                leaves += 1
            node, items = following(tree.split, node, 0), items + 1
    return leaves


@kernel
def locate(listing: Listing, nodes: int) -> bool:
    """Fill in nodes and starts. Return False unless the splits spell just that many whole trees."""
    node, tree = 0, 0
    for item in range(listing.split.size):
        if node >= nodes or tree + 1 >= listing.start.size:
            return False
        listing.node[item] = node
        node = after(node, 0) if listing.split[item] == STOP else child(node, YES)
        if node == DONE:
            node, tree = 0, tree + 1
            listing.start[tree] = item + 1
    return tree + 1 == listing.start.size
