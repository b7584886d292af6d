"""Exact interventional Shapley values of a sum of trees, a leaf at a time.

A leaf's *players* are the k columns on the way to it. Let a set U of them take their values from
the background, and the others from the row to be explained. The leaf is reached if U includes the
set F of players whose questions that row fails, and then by the share c(U) of the background that
passes all of U. So the background matters only through 2^k counts, however many rows it has.

Shapley's weight for a player that joins t others is w(t) = t! (k - t - 1)! / k!. With

    after(F) = Σ w(k - |U| - 1) c(U)   and   before(F) = Σ w(k - |U|) c(U),   over all U ⊇ F,

player p gets after(F) - after(F + p) - before(F + p) of the leaf's value. The difference sums the
sets that lack p, where it has joined the row's side, and the last term those where it has yet to.
"""

import math
from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.compile import inline, kernel
from pymc_forest.kernels.groups import Answers, question, take_line
from pymc_forest.kernels.heap import STOP, depth_of
from pymc_forest.kernels.lanes import popcount
from pymc_forest.kernels.predicting.background import (
    Background,
    Counter,
    Path,
    hash_features,
    regroup,
    shares_passing,
)
from pymc_forest.kernels.predicting.listing import Listing, first_leaf


class Game(NamedTuple):
    """Working memory. A *set* of players has a bit for each."""

    column: Ints  # (feature,)
    counter: Counter
    weight: Floats  # (k, t + 1) Shapley's, with a zero at either end
    path: Path
    players: Ints  # (depth,) their columns
    known: Ints  # (depth + 1,) how many of those are met above each depth
    failed: np.ndarray  # (depth + 1, row) sets
    after: Floats  # (set,)
    before: Floats  # (set,)
    share: Floats  # (set,) first of the background, then one player's of the leaf's value

    @staticmethod
    def blank(column: Ints, depth: int, background: Background, rows: int) -> "Game":
        """Make room for so many rows to explain."""
        weight = np.zeros((depth + 1, depth + 2))
        for k in range(depth + 1):
            weight[k, 1 : k + 1] = [1 / (k * math.comb(k - 1, t)) for t in range(k)]
        players, known, *path = np.zeros((5, depth + 1), np.int64)
        failed = np.zeros((depth + 1, rows), np.uint16)
        after, before, share = np.zeros((3, 2**depth))
        own = Path(*path), players, known, failed, after, before, share
        return Game(column, Counter.blank(background, depth), weight, *own)


@kernel
def share_out(
    listing: Listing,
    value: Floats,
    picks: Ints,
    answers: Answers,
    game: Game,
    base: Floats,
    out: Floats,
) -> None:
    """Add each line's Shapley values to ``out`` (line, column, part, row).

    Its mean over the background is added to ``base`` (line, part).
    """
    hash_features(game.counter.background.features, game.counter.hashes)
    for line in range(len(picks)):
        take_line(answers, line)
        regroup(game.counter, answers.groups[line], answers.first)
        for tree in picks[line]:
            if tree < 0:
                continue
            leaf = first_leaf(listing, tree)
            for item in range(listing.start[tree], listing.start[tree + 1]):
                node, feature = listing.node[item], listing.split[item]
                depth = depth_of(node)
                if node:
                    _descend(game, answers, depth, node % 2 == 1)
                if feature == STOP:
                    _pay(game, depth, value[leaf], base[line], out[line])
                    leaf += 1
                else:
                    game.path.feature[depth] = feature


@inline
def _descend(game: Game, answers: Answers, depth: int, wanted: bool) -> None:
    """Put the question that leads to a depth to the rows."""
    feature, known, player = game.path.feature[depth - 1], game.known[depth - 1], 0
    while player < known and game.players[player] != game.column[feature]:
        player += 1
    game.players[player], game.known[depth] = game.column[feature], max(known, player + 1)
    game.path.player[depth - 1], game.path.yes[depth - 1] = player, wanted
    grouping, bound = question(answers, feature)
    asked = answers.feature[feature] if grouping < 0 else answers.group[grouping]
    above, here = game.failed[depth - 1], game.failed[depth]
    yes, no = (0, 1 << player) if wanted else (1 << player, 0)
    for row in range(here.size):
        here[row] = above[row] | (yes if asked[row] > np.uint8(bound) else no)


@inline
def _sum_over_sets(game: Game, depth: int) -> float:
    """Fill ``after`` and ``before`` for a leaf. Return the share of the background that it has."""
    players, share, after, before = game.known[depth], game.share, game.after, game.before
    shares_passing(game.counter, game.path, depth, players, share)
    for own in range(1 << players):
        after[own] = share[own] * game.weight[players, players - popcount(own)]
        before[own] = share[own] * game.weight[players, players - popcount(own) + 1]
    for player in range(players):
        bit = own = 1 << player
        while own < 1 << players:  # through the sets that have the player
            after[own - bit] += after[own]
            before[own - bit] += before[own]
            own = (own + 1) | bit
    return float(share[(1 << players) - 1])


@inline
def _pay(game: Game, depth: int, value: Floats, base: Floats, out: Floats) -> None:
    """Share one leaf's value among its players."""
    players, failed, share = game.known[depth], game.failed[depth], game.share
    reached = _sum_over_sets(game, depth)
    for part in range(value.size):
        base[part] += reached * value[part]
    for player in range(players):
        for own in range(1 << players):
            joined = own | 1 << player
            share[own] = game.after[own] - game.after[joined] - game.before[joined]
        for part in range(value.size):
            total, worth = out[game.players[player], part], value[part]
            for row in range(failed.size):
                total[row] += worth * share[failed[row]]
