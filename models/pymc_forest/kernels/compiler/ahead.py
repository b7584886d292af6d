"""Compile one large kernel in a second process, while this one compiles the others.

Numba compiles under one lock, so a thread would not help. The second process only fills the cache.
If it fails, the kernel is compiled here when it is first called.
"""

import os
import pickle
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

from pymc_forest.kernels.compiler.cache import KernelCache
from pymc_forest.kernels.compiler.generator import type_of
from pymc_forest.threads import usable_cores


def compile_ahead(kernel: Any, *arguments: Any) -> None:
    """Start on a kernel, for arguments of these types. Its first call waits for the result."""
    cache = kernel._cache
    if kernel.overloads or not isinstance(cache, KernelCache) or cache.helper:
        return
    signature = tuple(map(type_of, arguments))
    if cache.holds(signature, kernel.targetctx.codegen()) or usable_cores() < 2:
        return
    with suppress(OSError):
        cache.helper = helper = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # or Ctrl-C would end it, and this process would begin again
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )
        assert helper.stdin is not None
        with helper.stdin:
            pickle.dump((kernel.__module__, kernel.__name__, signature), helper.stdin)


if __name__ == "__main__":
    module, name, types = pickle.load(sys.stdin.buffer)
    getattr(import_module(module), name).compile(types)
