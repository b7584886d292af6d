"""How kernels are compiled."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import singledispatch
from typing import TYPE_CHECKING, Any, cast

import numba
from numba.core import event
from numba.extending import overload

from pymc_forest.collecting import not_collecting
from pymc_forest.kernels.compiler.cache import KernelCache, cache_directory
from pymc_forest.kernels.compiler.generator import type_of
from pymc_forest.kernels.compiler.libraries import PartCompiler, WholeCompiler
from pymc_forest.progress import compiling

if TYPE_CHECKING:
    from functools import _SingleDispatchCallable

# Without reference counting a kernel cannot allocate, and passing arrays costs nothing.
# "contract" fuses a multiplication and an addition, and assumes nothing about infinities.
OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"contract"},
    "forceinline": False,  # or else a function would inherit it from its first caller
}
if numba.config.DISABLE_JIT:
    raise ImportError("pymc-forest's kernels must be compiled. Unset NUMBA_DISABLE_JIT.")


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk."""
    return cast(F, _cached(function, nogil=True, pipeline_class=WholeCompiler))


def callee[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that kernels call by its address, as `indirect` describes."""
    return cast(F, _cached(function, no_cpython_wrapper=True, pipeline_class=WholeCompiler))


def routine[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call."""
    return cast(F, _internal(function))


def inline[F: Callable[..., Any]](function: F) -> F:
    """Compile a small function into each kernel that calls it."""
    return cast(F, _internal(function, forceinline=True))


def reduction[F: Callable[..., Any]](function: F) -> F:
    """Compile a sum whose terms may be added in any order, so that it vectorises."""
    return cast(F, _internal(function, fastmath={"contract", "reassoc"}))


def view[F: Callable[..., Any]](function: F) -> F:
    """Paste in a function that returns part of an array, which a call could not do uncounted."""
    return cast(F, _internal(function, inline="always"))


def method(*, inlined: bool) -> Callable[[Callable[..., Any]], "_SingleDispatchCallable[Any]"]:
    """Declare a function for kernels, whose body depends on its first argument's named tuple.

    Give it a body for a type with ``@name.register(Type)``. Its own body serves any other type.
    """

    def declare(signature: Callable[..., Any]) -> Any:
        function = singledispatch(signature)
        options = OPTIONS | {"forceinline": inlined, "pipeline_class": PartCompiler}
        overload(function, jit_options=options, strict=False)(
            lambda *kinds: function.dispatch(kinds[0].instance_class)
        )
        return function

    return declare


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(function, **OPTIONS | options)
    dispatcher.typeof_pyval = type_of
    dispatcher.compile = _keeping_interrupts()(not_collecting()(dispatcher.compile))
    if folder := cache_directory():
        dispatcher._cache = KernelCache(function, sorted(options), folder)
    return dispatcher


@contextmanager
def _keeping_interrupts() -> Iterator[None]:
    """Raise a Ctrl-C that landed in a callback from LLVM, where Python would only print it."""
    if threading.current_thread() is not threading.main_thread():  # signals arrive only there
        yield
        return
    report, interrupts = sys.unraisablehook, []

    def keep(lost: Any) -> None:
        if isinstance(lost.exc_value, KeyboardInterrupt | SystemExit):
            interrupts.append(lost.exc_value)
        else:
            report(lost)

    sys.unraisablehook = keep
    try:
        yield
    finally:
        sys.unraisablehook = report
        if interrupts:
            raise interrupts[0] from None


def _internal(function: Callable[..., Any], **options: Any) -> Any:
    """Compile once for all integer arguments. Numba would compile again for each constant."""
    dispatcher = _cached(function, no_cpython_wrapper=True, pipeline_class=PartCompiler, **options)
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: resolve(tuple(map(_widen, kinds)), named)
    return dispatcher


def _widen(kind: Any) -> Any:
    return numba.int64 if isinstance(kind, numba.types.Integer) else numba.types.unliteral(kind)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause when a kernel is not found in the cache, and shows which it is."""

    def __init__(self) -> None:
        self._announced, self._depth, self._bar = False, 0, ExitStack()

    def on_start(self, started: Any) -> None:
        function, self._depth = started.data["dispatcher"].py_func, self._depth + 1
        if self._depth > 1 or not (function.__module__ or "").startswith("pymc_forest."):
            return
        if not self._announced:
            self._announced = True
            kept = "once" if cache_directory() else "set NUMBA_CACHE_DIR to keep them"
            print(f"pymc-forest: compiling kernels for this machine ({kept})...", file=sys.stderr)
        self._bar.enter_context(compiling(function.__name__))

    def on_end(self, ended: Any) -> None:
        self._depth -= 1
        if not self._depth:
            self._bar.close()


event.register("numba:compile", _Announcer())
