"""Add up many trees' leaves at every row.

Adding each leaf to its rows would cost a pass over floats for every leaf. Instead a few trees at a
time give each row one small number, whose digits are the leaves that it reaches. That takes a pass
over bytes for every split, and a table of all the sums then turns the number into one addition.
"""

from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bytes, Floats, Ints
from pymc_forest.kernels.compile import inline, kernel
from pymc_forest.kernels.groups import Answers, question, take_line
from pymc_forest.kernels.heap import STOP, depth_of
from pymc_forest.kernels.listing import Listing

_TURNS = 3  # the first lines of `Lookup.number` take turns to hold the rows' numbers so far


class Lookup(NamedTuple):
    """Working memory. A *slot* is a line of ``number``: one for each side of each depth."""

    number: np.ndarray  # (slot, row)
    source: Ints  # (slot,) the slot that holds a subtree's numbers
    shift: Ints  # (slot,) what is still to be added to them
    table: Floats  # (part, number)

    @staticmethod
    def blank(depth: int, leaves: int, parts: int, rows: int) -> "Lookup":
        """Make room for trees of up to so many leaves."""
        slots, size = _TURNS + 2 * depth, max(256, leaves + 1)
        number = np.zeros((slots, rows), np.min_scalar_type(size - 1))
        source, shift = np.zeros((2, slots), np.int64)
        return Lookup(number, source, shift, np.zeros((parts, size)))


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
        size = 1
        for place in range(picks.shape[1]):
            tree = picks[line, place]
            if tree < 0:
                continue
            first, leaves = _leaves_of(listing, tree)
            if size * (leaves + blanks) > table.shape[1]:
                _empty(lookup, turn, out[line])
                size = 1
            before, turn = turn, _number_leaves(listing, tree, answers, lookup, turn, size)
            if blanks:
                after = (before + 2) % _TURNS
                _choose(
                    seen[place], 0, number[turn], 0, number[before], size * leaves, number[after]
                )
                turn = after
            for part in range(len(table)):
                sums = table[part]
                for leaf in range(leaves + blanks - 1, 0, -1):
                    own = value[first + leaf, part] if leaf < leaves else 0.0
                    _add(sums[:size], own, sums[leaf * size :])
                for at in range(size):
                    sums[at] += value[first, part]
            size *= leaves + blanks
        _empty(lookup, turn, out[line])


@inline
def _leaves_of(listing: Listing, tree: int) -> tuple[int, int]:
    """Return a tree's first leaf, and how many it has. Each has one more leaf than splits."""
    start, end = listing.start[tree], listing.start[tree + 1]
    return (start + tree) // 2, (end - start + 1) // 2


@inline
def _number_leaves(
    listing: Listing, tree: int, answers: Answers, lookup: Lookup, turn: int, size: int
) -> int:
    """Add ``size`` times its leaf to each row's number. Return the slot that then holds them.

    Read backwards, a listing gives both subtrees of a split before the split.
    """
    number, source, shift, _ = lookup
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
    for row in range(out.size):
        left, right = yes[row] + up, no[row] + over
        out[row] = left if asked[row] > np.uint8(bound) else right


@inline
def _add(values: Floats, shift: float, out: Floats) -> None:
    for at in range(values.size):
        out[at] = values[at] + shift


@inline
def _empty(lookup: Lookup, turn: int, out: Floats) -> None:
    """Add the sums that the rows' numbers stand for, and start again from no trees."""
    number = lookup.number[turn]
    for part in range(len(out)):
        sums, total = lookup.table[part], out[part]
        for row in range(number.size):
            total[row] += sums[number[row]]
        sums[0] = 0
    for row in range(number.size):
        number[row] = 0
