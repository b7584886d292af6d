"""Many trees, kept as their reached nodes alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Bools, Floats, Ints, Splits
from pymc_forest.kernels.heap import STOP
from pymc_forest.kernels.predicting.listing import Listing, locate


@dataclass(frozen=True, eq=False)
class Trees:
    """Trees end to end, in the order (chain, draw, tree). Each is listed depth first, yes first.

    Most of a heap is out of any row's reach and merely follows its prior, so this is far smaller.
    """

    count: int
    nodes: int  # in the heap of one tree
    split: Splits  # (item,) a feature, or STOP at a leaf
    leaf: Floats  # (leaf, ...) the parameters in force, so a given leaf's own

    @cached_property
    def listing(self) -> Listing:
        """The splits, with each item's place in its heap and each tree's first item."""
        listing = Listing.blank(self.split, self.count)
        if not locate(listing, self.nodes) or len(self.leaf) != np.sum(self.split == STOP):
            raise InputError(f"Its splits and leaves do not make {self.count} whole trees.")
        return listing

    @property
    def owner(self) -> Ints:
        """The tree that each item belongs to."""
        return self.listing.owner()

    @property
    def leaf_places(self) -> tuple[Ints, Splits]:
        """The tree and the node of each leaf."""
        leaves = self.split == STOP
        return self.owner[leaves], self.listing.node[leaves]

    def one(self, index: int) -> tuple[Splits, Splits]:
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
