"""What share of a table's rows give some answers, counted once however many leaves ask.

A set of answers is known by the sum of their 64-bit hashes, so its order does not matter. Shares
are kept in a table in which a newcomer takes the place of an older one. That suffices, because the
leaves that ask alike are mostly in neighbouring draws.
"""

from typing import NamedTuple

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.kernels.arrays import Bits, Bools, Bytes, Floats, Ints, Splits
from pymc_forest.kernels.bitsets import (
    aligned,
    copy,
    fingerprint,
    narrow,
    pack,
    sum_over,
    words_for,
)
from pymc_forest.kernels.compile import inline, kernel, reduction, routine
from pymc_forest.kernels.lanes import WIDTH, popcount

_KEPT = 2**18


class Background(NamedTuple):
    """Some rows, as bit sets. A *run* is the neighbours within a word that share a level."""

    features: Bits  # (feature, word)
    rows: Bits  # (word,) the positions that hold a row
    even: Floats  # (word,) the weight that its rows share, or 0; empty if there are no weights
    uneven: Ints  # the words whose rows share none
    weights: Floats  # of their positions
    size: float  # their total weight
    runs: Ints  # (run, 3) its grouping, word and level
    members: Bits  # (run,)

    @staticmethod
    def of(features: Bools, levels: Ints, weights: Floats | None) -> "Background":
        """Take features (row, feature) and levels (grouping, row).

        The rows are sorted, so that runs are long and most words have one weight.
        """
        size, own = len(features), np.ones(len(features)) if weights is None else weights
        order = np.lexsort([own, *levels[::-1]])
        packed = np.zeros((8 * words_for(size), features.shape[1]), np.uint8)
        _pack_rows(np.ascontiguousarray(features).view(np.uint8), order, packed)
        by_word = np.pad(own[order], (0, -size % WIDTH)).reshape(-1, WIDTH)
        uneven = np.ptp(by_word, axis=1) > 0
        levels, (word, place) = levels[:, order], np.divmod(np.arange(size), WIDTH)
        grouping, first = np.nonzero((np.diff(levels, prepend=-1) != 0) | (place == 0))
        bits = np.tile(np.uint64(1) << place.astype(np.uint64), len(levels))
        return Background(
            features=np.ascontiguousarray(packed.T).view(np.uint64),
            rows=pack(np.ones((size, 1), bool))[0],
            even=np.zeros(0) if weights is None else by_word[:, 0] * ~uneven,
            uneven=np.flatnonzero(uneven),
            weights=by_word[uneven].ravel(),
            size=float(own.sum()),
            runs=np.column_stack([grouping, word[first], levels[grouping, first]]),
            members=np.bitwise_or.reduceat(bits, grouping * size + first),
        )


@kernel
def _pack_rows(features: Bytes, order: Ints, out: Bytes) -> None:
    """Do what ``np.packbits`` would down the rows, taken in some order, many times as fast."""
    for position in range(order.size):
        row, packed, bit = (
            features[order[position]],
            out[position // 8],
            np.uint8(1 << position % 8),
        )
        for feature in range(row.size):
            packed[feature] |= bit if row[feature] else np.uint8(0)


class Path(NamedTuple):
    """The questions on the way to a node, each (depth,)."""

    feature: Ints
    yes: Ints
    player: Ints  # numbers the different columns that they are about


class Counter(NamedTuple):
    """Working memory. A *set* of a path's players has a bit for each."""

    background: Background  # whose questions about groups are those of the line at hand
    hashes: Bits  # (feature,)
    known: Bits  # (place,) hashes of answers
    kept: Floats  # (place,) the share of the rows that give them
    keys: Bits  # (set,) the hash of its players' answers
    passing: Bits  # (half, set, word) the rows that pass some of the first players, or of the last
    held: Bits  # (half, set) the keys that those are for
    both: Bits  # (word,)

    @staticmethod
    def blank(background: Background, depth: int) -> "Counter":
        """Make room for paths of up to so many questions."""
        features = aligned(*background.features.shape, dtype=np.uint64)
        held = np.zeros((2, 2 ** -(-depth // 2)), np.uint64)
        passing = aligned(*held.shape, len(background.rows), dtype=np.uint64)
        features[:], passing[:, 0] = background.features, background.rows
        hashes, known, keys = (np.zeros(n, np.uint64) for n in (len(features), _KEPT, 2**depth))
        kept = np.ones(_KEPT)  # every row gives the empty set of answers, whose hash is 0
        own = (
            hashes,
            known,
            kept,
            keys,
            passing,
            held,
            aligned(len(background.rows), dtype=np.uint64),
        )
        return Counter(background._replace(features=features), *own)


@routine
def hash_features(features: Bits, hashes: Bits) -> None:
    """Know some features by the rows that have them."""
    for feature in range(len(features)):
        hashes[feature] = fingerprint(features[feature], 1)


@inline
def regroup(counter: Counter, groups: Splits, first: Ints) -> None:
    """Make each grouping's k-th feature say whether a row's group, in some line, is above k."""
    background = counter.background
    features, runs, members = background.features, background.runs, background.members
    for start in first:
        for feature in range(start, start + DIGITS):
            for word in range(features.shape[1]):
                features[feature, word] = 0
    for run in range(len(runs)):
        group = min(groups[runs[run, 2]], DIGITS)
        if group > 0:
            features[first[runs[run, 0]] + group - 1, runs[run, 1]] |= members[run]
    for start in first:
        for feature in range(start + DIGITS - 1, start, -1):
            lower, higher = features[feature - 1], features[feature]
            for word in range(lower.size):
                lower[word] |= higher[word]
        hash_features(features[start : start + DIGITS], counter.hashes[start : start + DIGITS])


@inline
def shares_passing(counter: Counter, path: Path, depth: int, players: int, out: Floats) -> None:
    """For each set of a path's players, write the share of rows that give their answers.

    A set's rows are those that pass both its halves, so to count them takes one pass and no store.
    """
    keys, known, kept, background = counter.keys, counter.known, counter.kept, counter.background
    for player in range(players):
        keys[1 << player] = 0
    for at in range(depth):
        keys[1 << path.player[at]] += _answer(counter, path, at, path.yes[at] == 1)
    for own in range(1 << players):
        keys[own] = keys[own & -own] + keys[own & (own - 1)]
    early, ready = (players + 1) // 2, False
    for own in range(1 << players):
        key, place = keys[own], keys[own] % np.uint64(_KEPT)
        if known[place] != key and not _subtract(counter, path, depth, own):
            if not ready:
                _narrow_half(counter, path, depth, 0, 0, early)
                _narrow_half(counter, path, depth, 1, early, players)
                ready = True
            first, last = counter.passing[0, own % (1 << early)], counter.passing[1, own >> early]
            known[place], kept[place] = key, _weigh(counter, first, last) / background.size
        out[own] = kept[place]


@inline
def _answer(counter: Counter, path: Path, at: int, yes: bool) -> np.uint64:
    """Hash an answer to one of a path's questions."""
    own: np.uint64 = counter.hashes[path.feature[at]]
    return own if yes else own * np.uint64(0x9E3779B97F4A7C15)


@inline
def _subtract(counter: Counter, path: Path, depth: int, own: int) -> bool:
    """Get a set's share as those who give all its answers but one, less those who deny that one.

    Return whether both were known, as they are for the second of two sibling leaves.
    """
    key, known, kept, size = counter.keys[own], counter.known, counter.kept, np.uint64(_KEPT)
    for at in range(depth - 1, -1, -1):
        either = key - _answer(counter, path, at, path.yes[at] == 1)
        denied = either + _answer(counter, path, at, path.yes[at] == 0)
        asked = own >> path.player[at] & 1
        if asked and known[denied % size] == denied and known[either % size] == either:
            known[key % size], kept[key % size] = key, kept[either % size] - kept[denied % size]
            return True
    return False


@inline
def _narrow_half(
    counter: Counter, path: Path, depth: int, half: int, start: int, stop: int
) -> None:
    """Find the rows that pass each set of some players, unless they are still at hand."""
    passing, held, features = counter.passing[half], counter.held[half], counter.background.features
    for own in range(1, 1 << (stop - start)):
        key = counter.keys[own << start]
        if held[own] == key:
            continue
        held[own], rest = key, own & (own - 1)
        if rest:
            narrow(passing[rest], passing[own - rest], True, passing[own])
            continue
        rows, again = passing[0], False
        for at in range(depth):
            if 1 << path.player[at] == own << start:
                if again:  # narrowing a set in place would not be vectorised
                    rows = counter.both
                    copy(passing[own], rows)
                narrow(rows, features[path.feature[at]], path.yes[at] == 1, passing[own])
                again = True


@inline
def _weigh(counter: Counter, first: Bits, second: Bits) -> float:
    """Return the weight of the rows that are in two sets."""
    even, uneven, both = counter.background.even, counter.background.uneven, counter.both
    if not even.size:
        total = 0
        for word in range(first.size):
            total += popcount(first[word] & second[word])
        return float(total)
    for at in range(uneven.size):
        both[at] = first[uneven[at]] & second[uneven[at]]
    rest = sum_over(both[: uneven.size], counter.background.weights)
    return _weigh_words(first, second, even) + rest


@reduction
def _weigh_words(first: Bits, second: Bits, even: Floats) -> float:
    total = 0.0
    for word in range(first.size):
        total += even[word] * popcount(first[word] & second[word])
    return total
