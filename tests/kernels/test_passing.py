"""Arrays, named tuples and generators behave in kernels as they do in Python."""

import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from pymc_forest.kernels.compile import callee, kernel
from pymc_forest.kernels.compiler.indirect import caller, link, unpack
from pymc_forest.kernels.compiler.references import by_reference


class Plain(NamedTuple):
    is_on: bool
    values: np.ndarray


@by_reference
class Inner(NamedTuple):
    is_on: bool
    table: np.ndarray


@by_reference
class Outer(NamedTuple):
    is_on: bool
    inner: Inner
    plain: Plain
    count: int
    strided: np.ndarray
    factor: float


def nested(seed):
    rng = np.random.default_rng(seed)
    inner = Inner(seed % 2 == 0, rng.normal(size=(3, 4)).astype(np.float32))
    plain = Plain(seed % 3 == 0, rng.integers(100, size=5, dtype=np.int16))
    return Outer(seed > 1, inner, plain, seed - 2, rng.normal(size=12)[::-3], rng.normal())


@kernel
def digest(outer):
    is_on, inner, plain, count, strided, _ = outer
    inner.table[0, 0] += 1
    switches = is_on + 2 * inner.is_on + 4 * plain.is_on
    arrays = inner.table[0, 0] * strided[1] + outer.inner.table[-1, 2] * plain.values[3]
    return 1000 * switches + outer.factor * count + arrays + strided.size


@callee
def digest_at(pointer, shift):
    return digest(unpack(pointer)) + shift


call_digest = caller((numba.float64,))


@kernel
def through(linked):
    return call_digest(linked, (0.5,))


@pytest.mark.parametrize("seed", range(4))
def test_a_referenced_tuple_is_read_and_written_as_in_python(seed):
    expected, direct, linked = (nested(seed) for _ in range(3))
    found = digest.py_func(expected)
    assert digest(direct) == pytest.approx(found, abs=1e-3)
    assert through(link(digest_at, linked, (numba.float64,))) == digest(nested(seed)) + 0.5
    for written in (direct, linked):
        np.testing.assert_array_equal(written.inner.table, expected.inner.table)


@kernel
def index(cube, a, b, c, out):
    plane, line = cube[a], cube[a, b]
    out[0], out[1], out[2] = cube[a, b, c], plane[b, c], line[c]
    out[3], out[4], out[5] = plane.size, len(line), plane[1:, ::2][0, 1]
    cube[a, b, c] = 7.9
    plane[0, -1] = -1


@pytest.mark.parametrize("at", [(1, 2, 3), (-1, -3, -2), tuple(np.uint8([1, 0, 4]))], ids=str)
def test_whole_numbers_index_an_array_as_in_numpy(at):
    cubes, outs = [np.arange(30, dtype=np.int16).reshape(2, 3, 5) for _ in "ab"], np.zeros((2, 6))
    index(cubes[0], *at, outs[0])
    index.py_func(cubes[1], *at, outs[1])
    np.testing.assert_array_equal(*outs)
    np.testing.assert_array_equal(*cubes)


@kernel
def draw_each(rng, out):
    for row in range(len(out)):
        out[row, 0], out[row, 1] = rng.random(), rng.standard_normal()
        out[row, 2], out[row, 3] = rng.standard_exponential(), rng.standard_gamma(0.3 + row)
        out[row, 4] = rng.binomial(row * row, 0.7)


@pytest.mark.parametrize("bits", [np.random.PCG64, np.random.MT19937])
def test_a_kernel_draws_the_numbers_that_numpy_would(bits):
    generators, outs = [np.random.Generator(bits(0)) for _ in "ab"], np.zeros((2, 50, 5))
    draw_each(generators[0], outs[0])
    draw_each.py_func(generators[1], outs[1])
    np.testing.assert_array_equal(*outs)
    assert generators[0].random() == generators[1].random()


def test_a_call_keeps_no_hold_on_its_generator():
    rng, out = np.random.default_rng(0), np.zeros((1, 5))
    draw_each(rng, out)
    held = rng, rng.bit_generator, rng.bit_generator.capsule
    before = [sys.getrefcount(own) for own in held]
    draw_each(rng, out)
    assert [sys.getrefcount(own) for own in held] == before


def test_numba_checks_bounds_when_it_is_told_to(monkeypatch):
    cube, out = np.zeros((2, 3, 5), np.int16), np.zeros(6)
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(IndexError):
        kernel(index.py_func)(cube, 0, 0, 5, out)
