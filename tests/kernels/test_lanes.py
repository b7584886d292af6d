"""The vector intrinsics: what they compute, and the instructions that they become."""

import re

import numba
import numpy as np
import pytest
from numba.core.registry import cpu_target

from pymc_forest.kernels import bitsets, lanes
from pymc_forest.kernels.compile import OPTIONS

FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@pytest.mark.parametrize("mask_registers", [True, False])
def test_both_forms_of_where_choose_each_lane_by_its_bit(monkeypatch, mask_registers):
    monkeypatch.setattr(lanes, "_HAS_MASK_REGISTERS", mask_registers)

    @numba.njit
    def choose(words, out):
        for word in range(words.size):
            lanes.store(out, word, lanes.where(words[word], lanes.splat(1.0), lanes.splat(0.0)))

    bits = np.vstack([np.eye(lanes.WIDTH), np.random.default_rng(0).integers(2, size=(9, 64))])
    out = np.full(bits.size, np.nan)
    choose(bitsets.pack(bits.reshape(-1, 1) == 1)[0], out)
    np.testing.assert_array_equal(out, bits.ravel())


def test_singles_are_added_in_just_the_rows_of_a_set():
    @numba.njit
    def add(rows, values):
        for at in range(values.size // lanes.SINGLES):
            own = lanes.load_singles(values, at)
            lanes.store_singles(
                values, at, lanes.add_within(rows, at, own, lanes.splat_single(0.5))
            )

    bits = np.unpackbits(np.arange(256, dtype=np.uint8)) == 1
    values = np.arange(bits.size, dtype=np.float32)
    add(bitsets.pack(bits[:, None])[0], values)
    np.testing.assert_array_equal(values, np.arange(bits.size) + bits / 2)


@pytest.mark.skipif("+avx2" not in FEATURES, reason="reads x86 assembly")
def test_loops_over_a_set_become_popcount_and_vector_instructions():
    @numba.njit(**OPTIONS)
    def loops(rows, values, scale):
        for word in range(rows.size):
            old = lanes.load(values, word)
            lanes.store(values, word, lanes.where(rows[word], old * lanes.splat(scale), old))
        return bitsets.count(rows) + bitsets.sum_over(rows, values)

    assert loops(np.array([0b111], np.uint64), np.ones(lanes.WIDTH), 2.0) == 3 + 6
    assembly = loops.inspect_asm(loops.signatures[0])
    assert "popcnt" in assembly
    assert re.search(r"vaddpd\s.*%[yz]mm", assembly)
    assert re.search(r"v(mul|fmadd\d+)pd\s.*%[yz]mm", assembly)
    assert "vmaskmov" not in assembly
