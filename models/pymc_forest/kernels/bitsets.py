"""Sets of rows as bit masks, and arithmetic over the rows of a set."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pymc_forest.kernels.arrays import Bits, Bools, Floats, Ints
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.lanes import (
    WIDTH,
    lane_product,
    lane_sum,
    load,
    popcount,
    splat,
    store,
    where,
)

# Words multiplied lane by lane before taking a logarithm. So many likelihoods underflow only
# if their geometric mean is under 1e-6, and then the result is merely very negative.
_RUN = 48


def words_for(rows: int) -> int:
    """Return how many words hold ``rows`` bits."""
    return -(-rows // WIDTH)


def pack(matrix: Bools) -> Bits:
    """Turn a (row, set) matrix into (set, word) bit masks."""
    rows, sets = matrix.shape
    packed = np.zeros((sets, 8 * words_for(rows)), np.uint8)
    packed[:, : -(-rows // 8)] = np.packbits(matrix, axis=0, bitorder="little").T
    return packed.view(np.uint64)


def aligned(*shape: int, dtype: DTypeLike = float) -> np.ndarray:
    """Return zeros that start on a cache line: a vector that straddles two loads twice."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(size + 64, np.uint8)
    start = -buffer.ctypes.data % 64
    return buffer[start : start + size].view(dtype).reshape(shape)


@inline
def count(rows: Bits) -> int:
    """Return the size of a set."""
    total = 0
    for word in range(rows.size):
        total += popcount(rows[word])
    return total


@inline
def lowest(bits: np.uint64, word: int) -> tuple[np.uint64, np.uint64]:
    """Return the position of the first row in a word, which has one, and the word without it."""
    rest = np.uint64(bits) & np.uint64(bits - 1)
    return np.uint64(WIDTH * word + popcount(~bits & (bits - 1))), rest


@routine
def list_rows(rows: Bits, out: Ints) -> int:
    """Write the positions of a set's rows, and return how many there are."""
    size = 0
    for word in range(rows.size):
        bits = rows[word]
        while bits:
            out[size], bits = lowest(bits, word)
            size += 1
    return size


@inline
def is_empty(rows: Bits) -> bool:
    """Say whether a set has no rows; for most sets the first word tells."""
    word = 0
    while word < rows.size and rows[word] == 0:
        word += 1
    return word == rows.size


@inline
def narrow(rows: Bits, feature: Bits, yes: bool, out: Bits) -> None:
    """Keep the rows that have the feature, or those that lack it."""
    flip = np.uint64(0) if yes else ~np.uint64(0)
    for word in range(rows.size):
        out[word] = rows[word] & (feature[word] ^ flip)


@inline
def copy(source: np.ndarray, out: np.ndarray) -> None:
    """Copy a vector; numba's slice assignment would allocate."""
    for index in range(source.size):
        out[index] = source[index]


@inline
def fingerprint(rows: Bits, salt: int) -> np.uint64:
    """Hash a set and a number to 64 bits, with SplitMix64's finaliser on each word."""
    total = np.uint64(salt) * np.uint64(0xD1342543DE82EF95)
    offset = np.uint64(0)
    for word in range(rows.size):
        offset += np.uint64(0x9E3779B97F4A7C15)
        mixed = rows[word] + offset
        mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        total += mixed ^ (mixed >> np.uint64(31))
    return total


@inline
def sum_over(rows: Bits, values: Floats) -> float:
    """Return the sum of ``values`` over a set."""
    total = splat(0.0)
    for word in range(rows.size):
        total = where(rows[word], total + load(values, word), total)
    return float(lane_sum(total))


@inline
def sum_by_feature(answers: Bits, listed: Ints, values: Floats, out: Floats) -> None:
    """Add each listed row's value to the sums of the features that it has, 64 features at once.

    ``answers`` comes from `transpose`. ``values`` runs beside ``listed``.
    """
    for word in range(len(answers)):
        own, sums = answers[word], splat(0.0)
        for place in range(listed.size):
            sums = where(own[np.uint64(listed[place])], sums + splat(values[place]), sums)
        store(out, word, sums)


@kernel
def transpose(features: Bits, answers: Bits) -> None:
    """Turn sets of rows (feature, word) into sets of features (word of features, position)."""
    for feature in range(len(features)):
        place, out = np.uint64(feature % WIDTH), answers[feature // WIDTH]
        for position in range(out.size):
            bit = features[feature, position // WIDTH] >> np.uint64(position % WIDTH)
            out[position] ^= ((out[position] >> place ^ bit) & np.uint64(1)) << place


@inline
def sum_log_over(rows: Bits, values: Floats, start: Any, scale: float, log_shift: Any) -> float:
    """Return the sum over a set of ``log(value + scale * exp(log_shift[k]))``.

    Here k numbers the runs of words that begin at ``start``. It takes one logarithm per 3,072 rows.
    """
    total, product, factors = 0.0, splat(1.0), 0
    for run in range(len(log_shift)):
        shift = splat(scale * math.exp(log_shift[run]))
        for word in range(start[run], start[run + 1]):
            product = where(rows[np.uint64(word)], product * (load(values, word) + shift), product)
            factors += 1
            if factors == _RUN:
                total, product, factors = total + _log_of(product), splat(1.0), 0
    return total + _log_of(product)


@inline
def sum_log(rows: Bits, values: Floats) -> float:
    """Return the sum of ``log(value)`` over a set."""
    return sum_log_over(rows, values, (0, rows.size), 0.0, (0.0,))


@inline
def _log_of(product: Any) -> float:
    mantissa, exponent = lane_product(product)
    return float(math.log(mantissa) + exponent * math.log(2.0))
