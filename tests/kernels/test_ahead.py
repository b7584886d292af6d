"""A second process may compile a kernel, and the first does without it if it fails."""

import os
import sys

import pytest

from tests.workflow import run_python

KERNEL = """
from pymc_forest.kernels.compile import kernel

@kernel
def triple(x):
    return 3 * x
"""
PROGRAM = """
import sys
from pymc_forest.kernels.compiler import ahead
from own_kernel import triple

ahead.usable_cores, sys.executable = lambda: int(sys.argv[1]), sys.argv[2]
ahead.compile_ahead(triple, 1)
print(triple(14), "cache" if triple.stats.cache_hits else "compiler")
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cores", "python", "source"),
    [(2, sys.executable, "cache"), (1, sys.executable, "compiler"), (2, "no-python", "compiler")],
    ids=["two cores", "one core", "no process can start"],
)
def test_where_a_kernels_first_call_gets_its_code(cores, python, source, tmp_path):
    (tmp_path / "own_kernel.py").write_text(KERNEL)
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    done = run_python(tmp_path / "program.py", cores, python, env=environment)
    assert done.stdout.split() == ["42", source]
