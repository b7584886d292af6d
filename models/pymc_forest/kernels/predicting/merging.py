"""Merge the equal rules of a sum of trees, so that fewer trees have to be looked up.

A stump's one question is also the first of any tree with the same root, so that tree can carry the
stump's leaves. Deeper rules are hardly ever equal.
"""

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.compile import inline, kernel
from pymc_forest.kernels.heap import STOP
from pymc_forest.kernels.predicting.listing import Listing, first_leaf

_STUMP = 3  # items


@kernel
def merge_stumps(listing: Listing, value: Floats, picks: Ints, places: Ints, host: Ints) -> None:
    """Add the stumps at some places of each line of picks to other trees there, and pick -1.

    The lines must pick later and later trees. ``host`` (feature,) is room, filled with -1.
    """
    for line in range(len(picks)):
        earliest = picks[line, places[0]]
        for stumps in range(2):  # the deeper trees offer first
            for place in places:
                tree = picks[line, place]
                first = listing.start[tree]
                root, size = listing.split[first], listing.start[tree + 1] - first
                if root == STOP or (size == _STUMP) != stumps:
                    continue
                if host[root] < earliest:
                    host[root] = tree
                elif stumps:
                    _add_stump(listing, value, tree, host[root])
                    picks[line, place] = -1


@inline
def _add_stump(listing: Listing, value: Floats, stump: int, tree: int) -> None:
    own, leaf = first_leaf(listing, stump), first_leaf(listing, tree)
    side = 0
    for item in range(listing.start[tree], listing.start[tree + 1]):
        side += listing.node[item] == 2
        if listing.split[item] == STOP:
            value[leaf, 0] += value[own + side, 0]
            leaf += 1
