"""Keep compiled code on disk, where any number of processes and machines may share it."""

import hashlib
import os
import secrets
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from subprocess import Popen, TimeoutExpired
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from pymc_forest import arguments
from pymc_forest.progress import compiling

_COMPILED = ("kernels/**/*.py", "samplers/*/*.py")  # all that a kernel may call
_PATIENCE = 120  # seconds, to wait for another process


@cache
def cache_directory() -> Path | None:
    """Return a writable folder named after the kernels' source, or None if there is none.

    A kernel holds the code of all that it calls, so an edit to any file can make it stale. A
    folder for each version of the source prevents that, and serves a read-only installation too.
    """
    package = Path(__file__).parents[2]
    sources = sorted(path for pattern in _COMPILED for path in package.glob(pattern))
    sources.append(Path(arguments.__file__))  # whose constants some kernels compile in
    version = _digest(b"".join(path.read_bytes() for path in sources)).hex()[:16]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    for base in filter(None, [numba.config.CACHE_DIR, user]):
        folder = Path(base, "pymc-forest", version)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None


class KernelCache(NullCache):  # type: ignore[misc]
    """One function's code, in a file for each signature, compiler and processor.

    Numba's own cache has an index of numbered files, and serves the wrong code when the two
    disagree. Here a file is named by its key, and opens with a checksum of the key and the code.
    What fails that check is compiled again and replaced; what cannot be written is done without.
    """

    def __init__(self, function: Callable[..., Any], options: list[str], folder: Path) -> None:
        self.function, self.options, self.folder = function, options, folder
        self.source = _digest(Path(function.__code__.co_filename).read_bytes())
        self.helper: Popen[bytes] | None = None  # a process that is compiling it

    def holds(self, signature: Any, codegen: Any) -> bool:
        """Say whether there is a file for a signature."""
        return self._path(self._key(signature, codegen)).exists()

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self.helper and self.helper.poll() is None:
            with compiling(self.function.__name__), suppress(TimeoutExpired):
                self.helper.wait(_PATIENCE)
        context.refresh()
        key = self._key(signature, context.codegen())
        with suppress(Exception):  # whatever stops the reading, compiling is the remedy
            stored = self._path(key).read_bytes()
            checksum, code = stored[: len(key)], stored[len(key) :]
            if checksum == _digest(key + code):
                compiled_for, parts = serialize.loads(code)
                if compiled_for == signature:  # two classes can be spelled alike
                    return CompileResult._rebuild(context, *parts)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        key = self._key(signature, result.codegen)
        code = serialize.dumps((signature, result._reduce()))
        draft = self.folder / f"{secrets.token_hex(8)}.part"
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            try:
                draft.write_bytes(_digest(key + code) + code)
                draft.replace(self._path(key))
            finally:
                draft.unlink(missing_ok=True)

    def _key(self, signature: Any, codegen: Any) -> bytes:
        """Hash all that the code depends on, besides the sources that name the folder."""
        function, code = self.function, self.function.__code__
        place = code.co_filename, code.co_firstlineno, function.__module__, function.__qualname__
        closure = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
        what = self.source, place, closure, self.options, [_spelled(kind) for kind in signature]
        target = codegen.magic_tuple(), numba.config.BOUNDSCHECK
        return _digest(repr((what, versions, target)).encode())

    def _path(self, key: bytes) -> Path:
        return self.folder / f"{self.function.__code__.co_name.strip('<>')}.{key.hex()[:32]}.nbc"


def _spelled(kind: Any) -> Any:
    """Describe a type in full. Numba's name for a named tuple omits its module and fields.

    The module's source counts too, since a likelihood's file gives the kernels its methods.
    """
    if isinstance(kind, numba.types.BaseNamedTuple):
        source = _source_of(kind.instance_class.__module__)
        return kind.instance_class, source, kind.fields, [_spelled(member) for member in kind]
    if isinstance(kind, numba.types.BaseTuple):
        return [_spelled(member) for member in kind]
    if isinstance(kind, numba.types.CPointer):
        return "pointer", _spelled(kind.dtype)
    return str(kind)


@cache
def _source_of(module: str) -> bytes:
    file = getattr(sys.modules[module], "__file__", None)
    return _digest(Path(file).read_bytes()) if file else secrets.token_bytes()


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).digest()
