"""Bit sets and the vector routines over them, against NumPy."""

import numba
import numpy as np
import pytest

from pymc_forest.kernels import bitsets
from pymc_forest.kernels.compile import kernel
from pymc_forest.kernels.data import as_set, count_features, make_data
from pymc_forest.kernels.lanes import GROUP, WIDTH

SIZES = [0, 1, 63, 64, 65, 333, 3500]  # around a word, and past one run of multiplied words


@numba.njit
def apply_all(rows, other, values, yes, no):
    """Python cannot call a routine, so one kernel calls them all."""
    bitsets.narrow(rows, other, True, yes)
    bitsets.narrow(rows, other, False, no)
    sums = bitsets.sum_over(rows, values), bitsets.sum_log(rows, values)
    start = (0, rows.size // 3, rows.size)
    return bitsets.count(rows), *sums, bitsets.sum_log_over(rows, values, start, 0.5, (-20.0, -1.0))


@kernel
def count_all(data, rows, out):
    for label in range(len(out)):
        count_features(data, rows, label, out[label])


@numba.njit
def fingerprints(sets, salt):
    return np.array([bitsets.fingerprint(rows, salt) for rows in sets])


def unpack(words):
    return (words[..., None] >> np.arange(WIDTH, dtype=np.uint64) & 1 == 1).reshape(len(words), -1)


@pytest.mark.parametrize("size", SIZES)
def test_packing_puts_row_i_at_bit_i_and_pads_with_zeros(size):
    matrix = np.random.default_rng(size).random((size, 3)) < 0.5
    bits = unpack(bitsets.pack(matrix))
    np.testing.assert_array_equal(bits[:, :size], matrix.T)
    assert bits.shape[1] == WIDTH * int(np.ceil(size / WIDTH))
    assert not bits[:, size:].any()


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("density", [0, 0.4, 1])
def test_arithmetic_over_a_set_matches_numpy(size, density):
    rng = np.random.default_rng(size)
    packed = bitsets.pack(rng.random((size, 2)) < [density, 0.5])
    rows, other = unpack(packed)
    values = np.where(rows, 10 ** rng.uniform(-9, 0, len(rows)), np.nan)  # the rest must be unread
    halves = np.empty_like(packed)
    count, total, log_total, shifted = apply_all(*packed, values, *halves)
    assert count == rows.sum()
    assert total == pytest.approx(values[rows].sum(), rel=1e-12)
    assert log_total == pytest.approx(np.log(values[rows]).sum(), rel=1e-12)
    shift = 0.5 * np.exp(np.where(np.arange(len(rows)) // WIDTH < packed.shape[1] // 3, -20, -1))
    assert shifted == pytest.approx(np.log(values + shift)[rows].sum(), rel=1e-12)
    np.testing.assert_array_equal(unpack(halves), [rows & other, rows & ~other])


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("features", "density"), [(1, 0.3), (16, 1), (37, 0.3)])
def test_all_features_are_counted_at_once(size, features, density):
    rng = np.random.default_rng(size)
    X = rng.random((size, features)) < np.linspace(1, 0, features)
    y, rows = rng.integers(2, size=size), rng.random(size) < density
    data, positions = make_data(X, y, 2)
    out = np.full((2, GROUP * len(data.grouped)), -1)
    count_all(data, as_set(positions[rows], len(data.rows)), out)
    expected = [X[rows & (y == label)].sum(axis=0) for label in range(2)]
    np.testing.assert_array_equal(out[:, :features], expected)


@pytest.mark.parametrize("size", [0, 5, 200, 140_000])
def test_a_table_keeps_each_row_in_a_word_of_its_class(size):
    rng = np.random.default_rng(size)
    X, y = rng.random((size, 3)) < 0.5, 2 * rng.integers(2, size=size)  # class 1 has no rows
    data, positions = make_data(X, y, 3)
    np.testing.assert_array_equal(unpack(data.features)[:, positions], X.T)
    np.testing.assert_array_equal(np.flatnonzero(unpack(data.rows[None])), np.sort(positions))
    assert ((data.start[y] <= positions // WIDTH) & (positions // WIDTH < data.start[y + 1])).all()


def test_fingerprints_tell_apart_every_pair_of_rows_under_every_salt():
    one = np.eye(3 * WIDTH, dtype=bool)
    first, second = np.triu_indices(len(one))
    sets = bitsets.pack((one[first] | one[second]).T)
    found = np.concatenate([fingerprints(sets, salt) for salt in range(4)])
    assert len(np.unique(found)) == len(found)
