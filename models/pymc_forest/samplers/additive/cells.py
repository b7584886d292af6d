"""The cells into which a subtree and an edited copy of it cut the rows, and passes over them.

All rows of a cell reach one leaf before the edit and one after it. So the cells' sums give the
sufficient statistics of both subtrees, and one pass then moves every row to its new value. Nothing
is found by subtraction, which is what lets the passes run in single precision.
"""

from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bits, Floats, Singles, Splits
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.compile import inline
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.heap import STOP, child, depth_of
from pymc_forest.kernels.lanes import (
    SINGLES,
    add_within,
    lane_sum,
    load_singles,
    splat_single,
    store_singles,
)

MOST_CELLS = 64
_AT_ONCE = 4  # cells in one pass
_RUN = 256  # vectors that are summed before the totals move to double precision

# Set 0 has all rows. The i-th cut divides an earlier set into the sets 2i + 1 and 2i + 2.
CUT = np.dtype([("set", "i4"), ("feature", "i4")])
CELL = np.dtype(
    [
        ("set", "i4"),
        ("leaf", "i2", 2),  # the node that its rows reach: before the edit, and after it
        ("z", "f8"),  # the height of the first of those
        ("step", "f8"),  # what the visit adds to that
    ],
    align=True,
)


@by_reference
class Working(NamedTuple):
    """A Normal likelihood for each row, in units of the leaves. Each array is (position,).

    Its logarithm is slope × change - precision × change² / 2.
    """

    slope: Singles
    precision: Singles
    change: Singles  # in the sum of the row's leaves


@by_reference
class Sets(NamedTuple):
    """Room for the sets of rows of one visit. The last has no rows."""

    rows: Bits  # (set, word)
    waiting: np.ndarray  # (set, 3) a set that has yet to reach its leaves, and its two nodes
    sums: Floats  # (cell, 2) of the precisions, and of the slopes where the rows now are

    @staticmethod
    def blank(data: Data, depth: int) -> "Sets":
        """Make room for the cells of any edit."""
        sets = 2 * most_cuts(depth) + 2
        rows = aligned(sets, len(data.rows), dtype=np.uint64)
        rows[0] = data.rows
        return Sets(rows, np.zeros((sets, 3), np.int64), np.zeros((MOST_CELLS + _AT_ONCE, 2)))


def most_cuts(depth: int) -> int:
    """Each cell is cut at most once at each level of either tree."""
    return 2 * depth * (MOST_CELLS + 1)


@inline
def cut(rows: Bits, number: int, source: int, feature: Bits) -> tuple[bool, bool]:
    """Make a cut, and say whether any rows answer yes, and any no."""
    own, yes, no = rows[source], rows[2 * number + 1], rows[2 * number + 2]
    any_yes = any_no = np.uint64(0)
    for word in range(own.size):
        have, lack = own[word] & feature[word], own[word] & ~feature[word]
        yes[word], no[word] = have, lack
        any_yes, any_no = any_yes | have, any_no | lack
    return any_yes != 0, any_no != 0


@inline
def find_cells(
    sets: Sets,
    features: Bits,
    old: Splits,
    new: Splits,
    top: int,
    cuts: np.ndarray,
    out: np.ndarray,
) -> tuple[int, int]:
    """Send the rows at ``top`` down both subtrees. Return the numbers of cuts and of cells.

    With too many cells, return none. The edit that leads back has the same cells, so to refuse
    both keeps a chain reversible.
    """
    made, source, depth, waiting = 0, 0, depth_of(top), sets.waiting
    for level in range(depth - 1, -1, -1):
        node = ((top + 1) >> level) - 1
        feature = old[(node - 1) >> 1]
        cuts[made]["set"], cuts[made]["feature"] = source, feature
        cut(sets.rows, made, source, features[feature])
        made, source = made + 1, 2 * made + 2 - node % 2
    waiting[0, 0], waiting[0, 1], waiting[0, 2], left, found = source, top, top, 1, 0
    while left:
        left -= 1
        source, before, after = waiting[left, 0], waiting[left, 1], waiting[left, 2]
        feature = new[after] if old[before] == STOP else old[before]
        if feature == STOP:
            if found == MOST_CELLS:
                return -1, -1
            out[found]["set"], out[found]["leaf"][0], out[found]["leaf"][1] = source, before, after
            found += 1
            continue
        cuts[made]["set"], cuts[made]["feature"] = source, feature
        has_rows = cut(sets.rows, made, source, features[feature])
        for side in range(2):
            waiting[left, 0] = 2 * made + 1 + side
            waiting[left, 1] = child(before, side) if old[before] == feature else before
            waiting[left, 2] = child(after, side) if new[after] == feature else after
            left += has_rows[side]
        made += 1
    return made, found


@inline
def _set_of(sets: Sets, cells: np.ndarray, cell: int) -> int:
    return int(cells[cell]["set"]) if cell < cells.size else len(sets.rows) - 1


@inline
def sum_cells(sets: Sets, cells: np.ndarray, working: Working) -> None:
    """Fill in the cells' sums."""
    rows, vectors = sets.rows, working.change.size // SINGLES
    for first in range(0, cells.size, _AT_ONCE):
        a, b = rows[_set_of(sets, cells, first)], rows[_set_of(sets, cells, first + 1)]
        c, d = rows[_set_of(sets, cells, first + 2)], rows[_set_of(sets, cells, first + 3)]
        sums = sets.sums[first:]
        for cell in range(_AT_ONCE):
            sums[cell, 0] = sums[cell, 1] = 0
        for start in range(0, vectors, _RUN):
            pa = pb = pc = pd = ga = gb = gc = gd = splat_single(0.0)
            for at in range(start, min(start + _RUN, vectors)):
                p = load_singles(working.precision, at)
                g = load_singles(working.slope, at) - p * load_singles(working.change, at)
                pa, ga = add_within(a, at, pa, p), add_within(a, at, ga, g)
                pb, gb = add_within(b, at, pb, p), add_within(b, at, gb, g)
                pc, gc = add_within(c, at, pc, p), add_within(c, at, gc, g)
                pd, gd = add_within(d, at, pd, p), add_within(d, at, gd, g)
            sums[0, 0], sums[0, 1] = sums[0, 0] + lane_sum(pa), sums[0, 1] + lane_sum(ga)
            sums[1, 0], sums[1, 1] = sums[1, 0] + lane_sum(pb), sums[1, 1] + lane_sum(gb)
            sums[2, 0], sums[2, 1] = sums[2, 0] + lane_sum(pc), sums[2, 1] + lane_sum(gc)
            sums[3, 0], sums[3, 1] = sums[3, 0] + lane_sum(pd), sums[3, 1] + lane_sum(gd)


@inline
def step_cells(sets: Sets, cells: np.ndarray, change: Singles) -> None:
    """Add each cell's step to its rows."""
    rows, last = sets.rows, cells.size - 1
    for first in range(0, cells.size, _AT_ONCE):
        a, b = rows[_set_of(sets, cells, first)], rows[_set_of(sets, cells, first + 1)]
        c, d = rows[_set_of(sets, cells, first + 2)], rows[_set_of(sets, cells, first + 3)]
        sa = splat_single(cells[first]["step"])
        sb = splat_single(cells[min(first + 1, last)]["step"])
        sc = splat_single(cells[min(first + 2, last)]["step"])
        sd = splat_single(cells[min(first + 3, last)]["step"])
        for at in range(change.size // SINGLES):
            moved = add_within(b, at, add_within(a, at, load_singles(change, at), sa), sb)
            store_singles(change, at, add_within(d, at, add_within(c, at, moved, sc), sd))
