"""A training table as bit sets, its rows sorted by class so that each word holds one class."""

from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bits, Bools, Ints
from pymc_forest.kernels.bitsets import count, pack, words_for
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.lanes import WIDTH, popcount

_BLOCK = 1 << 16  # rows packed at a time, to bound the copies


class Data(NamedTuple):
    """Binary features and labels. A row's *slot* is its bit's position."""

    features: Bits  # (feature, word)
    by_word: Bits  # (word, feature): the same bits, for counting all features at once
    start: Ints  # (class + 1,) each class's first word
    rows: Bits  # (word,) the slots that hold a row


def make_data(features: Bools, labels: Ints, classes: int) -> tuple[Data, Ints]:
    """Pack a (row, feature) matrix and its labels. Also return each row's slot."""
    members = [np.flatnonzero(labels == label) for label in range(classes)]
    start = np.cumsum([0] + [words_for(len(rows)) for rows in members], dtype=np.int64)
    packed = np.zeros((features.shape[1], start[-1]), np.uint64)
    slots = np.empty(len(labels), np.int64)
    for first, rows in zip(start, members, strict=False):
        slots[rows] = WIDTH * first + np.arange(len(rows))
        for offset in range(0, len(rows), _BLOCK):
            block = pack(features[rows[offset : offset + _BLOCK]])
            packed[:, first + offset // WIDTH :][:, : block.shape[1]] = block
    return Data(packed, packed.T.copy(), start, as_set(slots, start[-1])), slots


def as_set(slots: Ints, words: int) -> Bits:
    """Return the set that holds the given slots."""
    present = np.zeros((WIDTH * words, 1), bool)
    present[slots] = True
    rows: Bits = pack(present)[0]
    return rows


@inline
def class_count(data: Data, rows: Bits, label: int) -> int:
    """Return how many rows of a set have a label."""
    return count(rows[data.start[label] : data.start[label + 1]])


@routine
def count_features(by_word: Bits, rows: Bits, out: Ints) -> None:
    """Count, for every feature, the rows of a set that have it."""
    for feature in range(out.size):
        out[feature] = 0
    # Four words a pass quarters the traffic to ``out``.
    whole = rows.size // 4 * 4
    for word in range(0, whole, 4):
        p, q, r, s = rows[word], rows[word + 1], rows[word + 2], rows[word + 3]
        if p | q | r | s:
            a, b, c, d = by_word[word], by_word[word + 1], by_word[word + 2], by_word[word + 3]
            for k in range(out.size):
                out[k] += (popcount(a[k] & p) + popcount(b[k] & q)) + (
                    popcount(c[k] & r) + popcount(d[k] & s)
                )
    for word in range(whole, rows.size):
        p, a = rows[word], by_word[word]
        for k in range(out.size):
            out[k] += popcount(a[k] & p)
