"""Exact interventional Shapley values of a sum of trees, a leaf at a time.

Take a row and a background row, and let a coalition of columns take its values from the row. The
mixed row reaches a leaf if the coalition has all the a columns whose questions only the row passes,
and none of the b that only the background row passes. In a random order of the columns, one of the
a opens the leaf if it comes last of them and before all the b, and one of the b closes it if it
comes first of them and after all the a. The chances of those are

    (a - 1)! b! / (a + b)!   and   a! (b - 1)! / (a + b)!.

A column that both fail keeps the leaf shut. So all that matters of a row is its *pattern*: which of
the columns on the way to the leaf it fails.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.compile import inline, kernel
from pymc_forest.kernels.groups import Answers, question, take_line
from pymc_forest.kernels.heap import STOP, depth_of
from pymc_forest.kernels.lanes import popcount
from pymc_forest.kernels.listing import Listing


class Census(NamedTuple):
    """The patterns that some rows have."""

    rows: Ints  # (pattern,)
    present: Ints  # those that some row has


class Game(NamedTuple):
    """Working memory."""

    column: Ints  # (feature,)
    background: int  # so many rows come first
    opens: Floats  # (a, b) the first of the two chances above
    asked: Ints  # (depth,) the features on the way to the node at hand
    players: Ints  # (depth,) their different columns
    known: Ints  # (depth + 1,) how many of those are met above each depth
    pattern: np.ndarray  # (depth + 1, row)
    theirs: Census
    ours: Census
    share: Floats  # (player, pattern) of the leaf's value

    @staticmethod
    def blank(column: Ints, depth: int, background: int, rows: int) -> "Game":
        """Make room for so many rows, the background included."""
        sizes = range(depth + 1)
        opens = np.array([[a and 1 / (a * math.comb(a + b, a)) for b in sizes] for a in sizes])
        asked, players, known = np.zeros((3, depth + 1), np.int64)
        theirs, ours = (Census(*np.zeros((2, 2**depth + 1), np.int64)) for _ in range(2))
        pattern, share = np.zeros((depth + 1, rows), np.uint16), np.zeros((depth, 2**depth))
        own = asked, players, known, pattern, theirs, ours, share
        return Game(column, background, opens.astype(float), *own)


@kernel
def share_out(
    listing: Listing, value: Floats, picks: Ints, answers: Answers, game: Game, out: Floats
) -> None:
    """Add each line's Shapley values to ``out`` (line, column, part, row past the background)."""
    for line in range(len(picks)):
        take_line(answers, line)
        for tree in picks[line]:
            leaf = (listing.start[tree] + tree) // 2
            for item in range(listing.start[tree], listing.start[tree + 1]):
                node, feature = listing.node[item], listing.split[item]
                depth = depth_of(node)
                if node:
                    _descend(game, answers, depth, node % 2 == 1)
                if feature == STOP:
                    _pay(game, depth, value[leaf], out[line])
                    leaf += 1
                else:
                    game.asked[depth] = feature


@inline
def _descend(game: Game, answers: Answers, depth: int, wanted: bool) -> None:
    """Update the patterns with the question that leads to a depth."""
    feature, known, player = game.asked[depth - 1], game.known[depth - 1], 0
    while player < known and game.players[player] != game.column[feature]:
        player += 1
    game.players[player], game.known[depth] = game.column[feature], max(known, player + 1)
    grouping, bound = question(answers, feature)
    asked = answers.feature[feature] if grouping < 0 else answers.group[grouping]
    above, here = game.pattern[depth - 1], game.pattern[depth]
    yes, no = (0, 1 << player) if wanted else (1 << player, 0)
    for row in range(here.size):
        here[row] = above[row] | (yes if asked[row] > np.uint8(bound) else no)


@inline
def _take(census: Census, patterns: np.ndarray) -> int:
    """Count patterns, and return how many are different."""
    size = 0
    for pattern in patterns:
        if not census.rows[pattern]:
            census.present[size] = pattern
            size += 1
        census.rows[pattern] += 1
    return size


@inline
def _pay(game: Game, depth: int, value: Floats, out: Floats) -> None:
    """Share one leaf's value among the columns on the way to it."""
    players, patterns = game.known[depth], game.pattern[depth, game.background :]
    theirs = game.theirs.present[: _take(game.theirs, game.pattern[depth, : game.background])]
    if 8 << players < patterns.size and players < 4:  # quicker than finding those that occur
        for own in range(1 << players):
            _shares(game, theirs, players, own)
    else:
        for own in game.ours.present[: _take(game.ours, patterns)]:
            _shares(game, theirs, players, own)
            game.ours.rows[own] = 0
    for other in theirs:
        game.theirs.rows[other] = 0
    for player in range(players):
        for part in range(value.size):
            share, total, worth = game.share[player], out[game.players[player], part], value[part]
            for row in range(patterns.size):
                total[row] += worth * share[patterns[row]]


@inline
def _shares(game: Game, theirs: Ints, players: int, own: int) -> None:
    """Average the chances over the background, for rows of one pattern."""
    for player in range(players):
        game.share[player, own] = 0
    for other in theirs:
        if own & other:
            continue
        a, b, mass = popcount(other), popcount(own), game.theirs.rows[other] / game.background
        gain, loss = mass * game.opens[a, b], mass * game.opens[b, a]
        for player in range(players):
            game.share[player, own] += gain * (other >> player & 1) - loss * (own >> player & 1)
