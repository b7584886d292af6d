"""A cache that is damaged, shared or cannot be written costs only time."""

import os
import shutil
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numba
import numpy as np
import pytest
from numba.core.codegen import JITCPUCodegen

from pymc_forest.kernels import compile
from tests.workflow import run_python

MARK = 0x1122334455667788  # which can be found in machine code


def triple(x):
    return 3 * x


def marked(x):
    return x ^ MARK


def first(pair):
    return pair.a


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(compile, "cache_directory", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def files(folder):
    found = sorted(path for path in folder.rglob("*") if path.is_file())
    assert found
    return found


def run(function, argument):
    """Call a kernel as a new process would. Return its result, and where its code came from."""
    compiled = compile.kernel(function)
    return compiled(argument), "cache" if compiled.stats.cache_hits else "compiler"


@contextmanager
def full_disk():
    """Leave room for a small file, but not for compiled code."""
    replace = os.replace

    def refuse(draft, path):
        if os.path.getsize(draft) > 2000:  # noqa: PTH202
            raise OSError(28, "No space left on device")
        replace(draft, path)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        yield


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: bytes(len(b))]
)
def test_a_damaged_file_is_compiled_again_and_replaced(folder, damage):
    run(triple, 1)
    for path in files(folder):
        path.write_bytes(damage(path.read_bytes()))
        assert run(triple, 2) == (6, "compiler")
        assert run(triple, 3) == (9, "cache")


def test_machine_code_with_one_wrong_bit_is_not_run(folder):
    run(marked, 0)
    right, wrong = (np.int64(mark).tobytes() for mark in (MARK, MARK ^ 1))
    for path in files(folder):
        path.write_bytes(path.read_bytes().replace(right, wrong))
    assert run(marked, 0)[0] == MARK


def test_a_failed_write_after_damage_does_not_leave_another_signatures_code(folder):
    run(triple, 1)
    min(files(folder), key=os.path.getsize).write_bytes(b"damaged")
    with full_disk():
        assert run(triple, 0.5) == (1.5, "compiler")
    assert run(triple, 0.5) == (1.5, "compiler")
    assert run(triple, 0.5) == (1.5, "cache")


def test_a_whole_file_under_another_signatures_name_is_not_run(folder):
    run(triple, 1), run(triple, 0.5)
    one, other = sorted(files(folder), key=os.path.getsize)[-2:]
    shutil.copy(one, other)
    assert (run(triple, 0.5)[0], run(triple, 2**60 + 1)[0]) == (1.5, 3 * 2**60 + 3)


def test_a_full_disk_does_not_stop_a_kernel_or_leave_a_draft(folder):
    with full_disk():
        assert run(triple, 2) == (6, "compiler")
    assert not [path for path in folder.rglob("*") if path.is_file()]


def test_a_folder_that_is_deleted_meanwhile_is_made_again(folder):
    (compiled := compile.kernel(triple))(1)
    shutil.rmtree(folder)
    assert compiled(0.5) == 1.5
    assert run(triple, 0.5) == (1.5, "cache")


@pytest.mark.parametrize(
    "elsewhere",
    [
        (numba, "__version__", "0.1"),
        (np, "__version__", "0.1"),
        (JITCPUCodegen, "magic_tuple", lambda self: ("another", "processor", "")),
    ],
    ids=["numba", "numpy", "processor"],
)
def test_two_machines_keep_their_own_code_in_one_folder(elsewhere):
    for source in ("compiler", "cache"):
        assert run(triple, 1) == (3, source)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(*elsewhere)
            assert run(triple, 1) == (3, source)


def test_named_tuples_that_differ_only_in_their_fields_have_their_own_code():
    pairs = [namedtuple("Pair", fields)(1, 2) for fields in ("a b", "b a")]
    for source in ("compiler", "cache"):
        assert [run(first, pair) for pair in pairs] == [(1, source), (2, source)]


def test_closures_have_their_own_code():
    def times(factor):
        return lambda x: factor * x

    for source in ("compiler", "cache"):
        assert [run(times(factor), 1) for factor in (2, 3)] == [(2, source), (3, source)]


def test_a_kernel_is_not_given_the_code_of_a_routine_of_the_same_function():
    compile.routine(triple).compile((numba.int64,))
    (compiled := compile.kernel(triple)).compile((numba.int64,))
    assert not compiled.stats.cache_hits


def test_a_write_in_the_middle_of_another_loses_neither(monkeypatch):
    replace = os.replace

    def overtaken(draft, path):
        monkeypatch.setattr(os, "replace", replace)
        run(triple, 0.5)
        replace(draft, path)

    monkeypatch.setattr(os, "replace", overtaken)
    run(triple, 1)
    assert [run(triple, 1), run(triple, 0.5)] == [(3, "cache"), (1.5, "cache")]


MANY_SIGNATURES = """
import sys, numpy as np
from pymc_forest.kernels.compile import kernel, routine

@routine
def last(values):
    return values[-1]

@kernel
def ends(values):
    return values[0] + last(values)

kinds = np.roll(["i1", "i2", "i4", "i8", "u1", "u2", "f4", "f8"], int(sys.argv[1]))
print({float(ends(np.arange(1, 5, dtype=kind))) for kind in kinds}, len(ends.stats.cache_misses))
"""


@pytest.mark.slow
def test_processes_that_fill_one_folder_at_once_leave_all_their_code_in_it(tmp_path):
    (script := tmp_path / "many.py").write_text(MANY_SIGNATURES)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    with ThreadPoolExecutor(4) as pool:
        said = list(pool.map(lambda start: run_python(script, start, env=env).stdout, "0246"))
    assert all(line.startswith("{5.0} ") for line in said)
    assert run_python(script, "0", env=env).stdout == "{5.0} 0\n"


SAME_LAYOUT = """
from collections import namedtuple
from pymc_forest.kernels.compile import kernel, routine

AB, BA = namedtuple("Pair", "a b"), namedtuple("Pair", "b a")
AB.__qualname__, BA.__qualname__ = "AB", "BA"

@routine
def first(pair):
    return pair.a

@kernel
def one(pair):
    return first(pair)

@kernel
def both(pair, other):
    return first(pair), first(other)

def show(*kinds):
    pairs = [kind(1, 2) for kind in kinds]
    print([one(pair) for pair in pairs], both(pairs[0], pairs[-1]))
"""


@pytest.mark.slow
def test_code_from_two_processes_is_not_confused_in_a_third(tmp_path):
    (tmp_path / "layout.py").write_text(SAME_LAYOUT)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = [
        run_python("-c", f"from layout import *; show({kinds})", env=env, cwd=tmp_path).stdout
        for kinds in ("AB", "BA", "AB, BA")
    ]
    assert said == ["[1] (1, 1)\n", "[2] (2, 2)\n", "[1, 2] (1, 2)\n"]


OPERATORS = """
from pymc_forest.kernels.compile import kernel, routine
from pymc_forest.kernels.lanes import WIDTH, lane_sum, splat

@routine
def plus(a, b):
    return lane_sum(splat(a) + splat(b)) / WIDTH

@routine
def times(a, b):
    return lane_sum(splat(a) * splat(b)) / WIDTH

@kernel
def only_plus(a, b):
    return plus(a, b)

@kernel
def only_times(a, b):
    return times(a, b)

@kernel
def both(a, b):
    return plus(a, b), times(a, b)
"""


@pytest.mark.slow
def test_operators_from_two_processes_are_not_confused_in_a_third(tmp_path):
    (tmp_path / "operators.py").write_text(OPERATORS)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = [
        run_python(
            "-c", f"import operators; print(operators.{name}(3., 5.))", env=env, cwd=tmp_path
        )
        for name in ("only_plus", "only_times", "both")
    ]
    assert [done.stdout for done in said] == ["8.0\n", "15.0\n", "(8.0, 15.0)\n"]


FORKS = """
import os, numba, operators
for routine in (operators.plus, operators.times):
    if not (child := os.fork()):
        routine.compile((numba.float64, numba.float64))
        os._exit(0)
    os.waitpid(child, 0)
print(operators.both(3., 5.))
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs forks")
def test_operators_from_two_forks_are_not_confused_in_their_parent(tmp_path):
    (tmp_path / "operators.py").write_text(OPERATORS)
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python("-c", FORKS, env=env, cwd=tmp_path).stdout == "(8.0, 15.0)\n"
