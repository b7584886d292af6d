"""A training table as bit sets, its rows sorted by class so that each word holds one class.

An outcome that has no classes puts all its rows in one.
"""

from typing import Any, NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bits, Bools, Floats, Ints
from pymc_forest.kernels.bitsets import aligned, count, pack, sum_log, words_for
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.elementary import dot_log
from pymc_forest.kernels.lanes import GROUP, WIDTH, load_words, popcounts, splat_word, store_words

_BLOCK = 1 << 16  # rows packed at a time, to bound the copies


@by_reference
class Data(NamedTuple):
    """Binary features and labels. A row's *position* is that of its bit."""

    features: Bits  # (feature, word)
    grouped: Bits  # (group, word, place): the same bits, for counting 16 features at once
    start: Ints  # (class + 1,) each class's first word
    rows: Bits  # (word,) the positions that hold a row
    weight: Floats  # (position,) how many rows each stands for; 0 where there is none
    weighted: bool  # without weights, rows are counted by popcount


def make_data(
    features: Bools, labels: Ints, classes: int, weights: Floats | None = None
) -> tuple[Data, Ints]:
    """Pack a (row, feature) matrix and its labels. Also return each row's position."""
    members = [np.flatnonzero(labels == label) for label in range(classes)]
    start = np.cumsum([0] + [words_for(len(rows)) for rows in members], dtype=np.int64)
    packed = np.zeros((features.shape[1], start[-1]), np.uint64)
    positions = np.empty(len(labels), np.int64)
    for first, rows in zip(start, members, strict=False):
        positions[rows] = WIDTH * first + np.arange(len(rows))
        for offset in range(0, len(rows), _BLOCK):
            block = pack(features[rows[offset : offset + _BLOCK]])
            packed[:, first + offset // WIDTH :][:, : block.shape[1]] = block
    grouped = aligned(-(-len(packed) // GROUP), start[-1], GROUP, dtype=np.uint64)
    for group, words in enumerate(grouped):
        some = packed[GROUP * group :][:GROUP]
        words[:, : len(some)] = some.T
    weight = placed(1.0 if weights is None else weights, positions, start[-1])
    held = as_set(positions, start[-1])
    return Data(packed, grouped, start, held, weight, weights is not None), positions


def placed(values: Floats | float, positions: Ints, words: int) -> Floats:
    """Lay the rows' values (..., row) out beside their bits, with zeros between."""
    out = aligned(*np.shape(values)[:-1], WIDTH * words)
    out[..., positions] = values
    return out


def as_set(positions: Ints, words: int) -> Bits:
    """Return the set that holds the given positions."""
    present = np.zeros((WIDTH * words, 1), bool)
    present[positions] = True
    rows: Bits = pack(present)[0]
    return rows


@inline
def class_count(data: Data, rows: Bits, label: int) -> int:
    """Return how many rows of a set have a label."""
    return count(rows[data.start[label] : data.start[label + 1]])


@routine
def total_log(data: Data, values: Floats) -> float:
    """Return the weighted sum of the logarithms of all rows' values."""
    return dot_log(data.weight, values) if data.weighted else sum_log(data.rows, values)


@routine
def count_features(data: Data, rows: Bits, label: int, out: Ints) -> None:
    """Count, for every feature, a set's rows that have it and a label. ``out`` holds whole groups.

    Many processors have no vector popcount. So words are added bit by bit, in a binary counter of
    two digits, and only its carries are counted (the Harley-Seal method).
    """
    first, last = data.start[label], data.start[label + 1]
    whole = last - (last - first) % 4
    for group in range(len(data.grouped)):
        words = data.grouped[group]
        ones = twos = fours = rest = splat_word(0)
        for word in range(first, whole, 4):
            ones, early = _add(ones, _within(words, rows, word), _within(words, rows, word + 1))
            ones, late = _add(ones, _within(words, rows, word + 2), _within(words, rows, word + 3))
            twos, carry = _add(twos, early, late)
            fours = fours + popcounts(carry)
        for word in range(whole, last):
            rest = rest + popcounts(_within(words, rows, word))
        pairs = fours + fours + popcounts(twos)
        store_words(out, group, pairs + pairs + popcounts(ones) + rest)


@inline
def _within(words: Bits, rows: Bits, word: int) -> Any:
    return load_words(words, word) & splat_word(rows[np.uint64(word)])


@inline
def _add(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    """Add three bits in every position: return the sums and the carries."""
    return a ^ b ^ c, (a & b) | (c & (a | b))
