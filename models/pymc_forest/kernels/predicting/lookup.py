"""Add up many trees' leaves at every row.

Adding each leaf to its rows would cost a pass over floats for every leaf. Instead a few trees at a
time give each row one small number, whose digits are the leaves that it reaches. That takes a pass
over bytes for every split, and a table of all the sums then turns the number into one addition.
"""

from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bytes, Floats, Ints
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.groups import Answers, question, take_line
from pymc_forest.kernels.heap import STOP, depth_of
from pymc_forest.kernels.predicting.listing import Listing, first_leaf

_TURNS = 3  # the first lines of `Lookup.number` take turns to hold the rows' numbers so far
_WAITING = 4  # tables are read this many at a time, to save passes over the totals


@by_reference
class Lookup(NamedTuple):
    """Working memory. A *slot* is a line of ``number``: one for each side of each depth."""

    number: np.ndarray  # (slot, row)
    source: Ints  # (slot,) the slot that holds a subtree's numbers
    shift: Ints  # (slot,) what is still to be added to them
    waiting: np.ndarray  # (table, row) finished numbers
    table: Floats  # (part, table, number)

    @staticmethod
    def blank(depth: int, leaves: int, parts: int, rows: int) -> "Lookup":
        """Make room for trees of up to so many leaves."""
        slots, size = _TURNS + 2 * depth, max(256, leaves + 1)
        number = aligned(slots + _WAITING, rows, dtype=np.min_scalar_type(size - 1))
        source, shift = np.zeros((2, slots), np.int64)
        table = aligned(parts, _WAITING, size)
        return Lookup(number[:slots], source, shift, number[slots:], table)


@kernel
def sum_trees(
    listing: Listing,
    value: Floats,
    picks: Ints,
    answers: Answers,
    seen: Bytes,
    lookup: Lookup,
    out: Floats,
) -> None:
    """For each line of ``picks`` (line, place), add its trees' values to ``out`` (line, part, row).

    ``value`` is (leaf, part), and a pick of -1 is no tree. Unless ``seen`` (place, row) is empty,
    a tree adds only to the rows that are marked for its place.
    """
    number, table, blanks, turn = lookup.number, lookup.table, min(len(seen), 1), 0
    for line in range(len(picks)):
        take_line(answers, line)
        size, full = 1, 0
        for place in range(picks.shape[1]):
            tree = picks[line, place]
            if tree < 0:
                continue
            first, leaves = _leaves_of(listing, tree)
            if size * (leaves + blanks) > table.shape[2]:
                size, full = 1, _set_aside(lookup, turn, full, False, out[line])
            before, turn = turn, _number_leaves(listing, tree, answers, lookup, turn, size)
            if blanks:
                after = (before + 2) % _TURNS
                _choose(
                    seen[place], 0, number[turn], 0, number[before], size * leaves, number[after]
                )
                turn = after
            for part in range(len(table)):
                sums = table[part, full]
                for leaf in range(leaves + blanks - 1, 0, -1):
                    own = value[first + leaf, part] if leaf < leaves else 0.0
                    _add(sums[:size], own, sums[leaf * size :])
                for at in range(size):
                    sums[at] += value[first, part]
            size *= leaves + blanks
        _set_aside(lookup, turn, full, True, out[line])


@inline
def _leaves_of(listing: Listing, tree: int) -> tuple[int, int]:
    """Return a tree's first leaf, and how many it has."""
    first = first_leaf(listing, tree)
    return first, first_leaf(listing, tree + 1) - first


@inline
def _number_leaves(
    listing: Listing, tree: int, answers: Answers, lookup: Lookup, turn: int, size: int
) -> int:
    """Add ``size`` times its leaf to each row's number. Return the slot that then holds them.

    Read backwards, a listing gives both subtrees of a split before the split.
    """
    number, source, shift, _, _ = lookup
    leaf, slot = _leaves_of(listing, tree)[1], turn
    for item in range(listing.start[tree + 1] - 1, listing.start[tree] - 1, -1):
        node, feature = listing.node[item], listing.split[item]
        yes = _TURNS + 2 * depth_of(node)
        slot = yes - 1 - node % 2 if node else (turn + 1) % _TURNS
        if feature == STOP:
            leaf -= 1
            source[slot], shift[slot] = turn, leaf * size
            continue
        grouping, bound = question(answers, feature)
        asked = answers.feature[feature] if grouping < 0 else answers.group[grouping]
        left, right = number[source[yes]], number[source[yes + 1]]
        _choose(asked, bound, left, shift[yes], right, shift[yes + 1], number[slot])
        source[slot], shift[slot] = slot, 0
    return int(source[slot])


@inline
def _choose(
    asked: Bytes, bound: int, yes: np.ndarray, up: int, no: np.ndarray, over: int, out: np.ndarray
) -> None:
    small = out.dtype.type  # or else the sums are of 64 bits, and few fit into a vector
    for row in range(out.size):
        left, right = small(yes[row] + up), small(no[row] + over)
        out[row] = left if asked[row] > np.uint8(bound) else right


@inline
def _add(values: Floats, shift: float, out: Floats) -> None:
    for at in range(values.size):
        out[at] = values[at] + shift


@routine
def _set_aside(lookup: Lookup, turn: int, full: int, last: bool, out: Floats) -> int:
    """Finish the table after so many full ones, and start again. Return how many then wait."""
    number, waiting = lookup.number[turn], lookup.waiting
    for row in range(number.size):
        waiting[full, row], number[row] = number[row], 0
    if full + 1 < _WAITING and not last:
        return full + 1
    for part in range(len(out)):
        sums, total = lookup.table[part], out[part]
        if full + 1 == _WAITING:
            a, b, c, d = sums[0], sums[1], sums[2], sums[3]
            for row in range(total.size):
                first = a[waiting[0, row]] + b[waiting[1, row]]
                total[row] += first + (c[waiting[2, row]] + d[waiting[3, row]])
        for table in range((full + 1) % _WAITING):
            own, numbers = sums[table], waiting[table]
            for row in range(total.size):
                total[row] += own[numbers[row]]
        for table in range(_WAITING):
            sums[table, 0] = 0
    return 0
