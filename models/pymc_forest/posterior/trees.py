"""Many trees, kept as their reached nodes alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints, Splits
from pymc_forest.kernels.heap import STOP
from pymc_forest.kernels.routing import Listing, locate

# The probabilities nearest to 0 and 1 whose logarithms and log-odds are finite.
LOWEST, HIGHEST = 1e-300, 1 - 2.0**-53


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees end to end, in the order (chain, draw, tree). Each is listed depth first, yes first.

    Most of a heap is out of any row's reach and merely follows its prior, so this is far smaller.
    """

    count: int
    nodes: int  # in the heap of one tree
    split: Splits  # (item,) a feature, or STOP at a leaf
    leaf: Floats  # (leaf, class) the probabilities in force, so a given leaf's own

    @classmethod
    def from_heaps(cls, plan: Plan, split: Splits, leaf: Floats) -> Self:
        """Keep the reached part of the PyMC variables' draws, which have any leading axes."""
        heap = np.full((split.size // plan.branches, plan.nodes), STOP, np.int16)
        heap[:, : plan.branches] = split.reshape(-1, plan.branches)
        heap[heap == plan.features] = STOP
        order = _depth_first(plan.nodes)
        tree, position = np.nonzero(reached(heap)[:, order])
        listed = heap[tree, order[position]]
        tree, node = tree[listed == STOP], order[position][listed == STOP]
        leaves = leaf.reshape(len(heap), plan.nodes, -1)[tree, node].clip(LOWEST, HIGHEST)
        if plan.classes == 2:
            leaves = np.hstack([1 - leaves, leaves])
        fixed = plan.fixed[tree % plan.trees, node]
        return cls(len(heap), plan.nodes, listed, np.where(np.isnan(fixed), leaves, fixed))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Put several runs of trees end to end."""
        split, leaf = (
            np.concatenate([getattr(p, name) for p in parts]) for name in ("split", "leaf")
        )
        return cls(sum(part.count for part in parts), parts[0].nodes, split, leaf)

    @cached_property
    def listing(self) -> Listing:
        """The splits, with each item's place in its heap and each tree's first item."""
        places, starts = np.zeros(len(self.split), np.int64), np.zeros(self.count + 1, np.int64)
        listing = Listing(self.split, places, starts)
        if not locate(listing, self.nodes) or len(self.leaf) != np.sum(self.split == STOP):
            raise InputError(f"Its splits and leaves do not make {self.count} whole trees.")
        return listing

    @property
    def owner(self) -> Ints:
        """The tree that each item belongs to."""
        return np.repeat(np.arange(self.count), np.diff(self.listing.start))

    def one(self, index: int) -> tuple[Ints, Splits]:
        """Return one tree's reached nodes and their splits, depth first."""
        first, last = self.listing.start[index : index + 2]
        return self.listing.node[first:last], self.split[first:last]


def reached(heap: Splits) -> Bools:
    """Mark the nodes of (tree, node) heaps that have no leaf above them."""
    marks = np.ones(heap.shape, bool)
    for depth in range(1, heap.shape[1].bit_length()):
        above = slice(2 ** (depth - 1) - 1, 2**depth - 1)
        passes = marks[:, above] & (heap[:, above] != STOP)
        marks[:, above.stop : 2 * above.stop + 1] = passes.repeat(2, axis=1)
    return marks


@cache
def _depth_first(nodes: int) -> Ints:
    # Past its leading 1, the binary form of node + 1 spells the path to the node.
    return np.array(sorted(range(nodes), key=lambda node: bin(node + 1)))
