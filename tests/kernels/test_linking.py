"""Kernels share a process with other code that numba compiles."""

import subprocess
import sys

SHARED_ROUTINE = """
import numba
import numpy as np
from pymc_forest.kernels.compile import kernel
from pymc_forest.kernels.draws import normalise

def both(log_weights):
    return normalise(log_weights, log_weights)

print([round(np.exp(compiled(both)(np.zeros(9))), 6).item() for compiled in (kernel, numba.njit)])
"""


def test_other_compiled_code_does_not_call_a_kernels_own_copy_of_a_routine(tmp_path):
    (script := tmp_path / "shared.py").write_text(SHARED_ROUTINE)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "[9.0, 9.0]"
