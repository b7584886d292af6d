"""How kernels are compiled."""

import itertools
import secrets
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import singledispatch
from typing import TYPE_CHECKING, Any, cast

import numba
from llvmlite.binding import Linkage, ModuleRef, ValueRef, create_new_module_pass_manager
from numba.core import event
from numba.core.bytecode import FunctionIdentity
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import overload

from pymc_forest.collecting import not_collecting
from pymc_forest.kernels.cache import KernelCache, cache_directory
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
# Overloads are not compiled by our pipeline, so they keep numba's counter in their symbols. Two
# processes' cached code would then give the lanes' + and * one name, and link one for the other.
FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and keep the result on disk."""
    return cast(F, _cached(function, nogil=True, pipeline_class=_WholeCompiler))


def callee[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that kernels call by its address, as `indirect` describes."""
    return cast(F, _cached(function, no_cpython_wrapper=True, pipeline_class=_WholeCompiler))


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
        options = OPTIONS | {"forceinline": inlined, "pipeline_class": _PartCompiler}
        overload(function, jit_options=options, strict=False)(
            lambda *kinds: function.dispatch(kinds[0].instance_class)
        )
        return function

    return declare


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(function, **OPTIONS | options)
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


def _defined(module: ModuleRef, linkage: Linkage) -> list[ValueRef]:
    return [own for own in module.functions if not own.is_declaration and own.linkage == linkage]


class _Part(JITCodeLibrary):  # type: ignore[misc]
    """A function that is optimised and turned into machine code only inside the kernels.

    Numba would do both for it, and for all that it calls, again at every level of callers. Its
    passes over each function are kept, since without them predicting is several times slower.
    """

    def _optimize_final_module(self) -> None:
        for function in _defined(self._final_module, Linkage.external):
            function.linkage = Linkage.linkonce_odr
        self._shared_module = self._final_module.clone()  # what callers link in
        passes = create_new_module_pass_manager()
        passes.add_global_dead_code_eliminate_pass()  # which drops every function here
        passes.run(self._final_module, self._codegen._pass_builder())


class _Whole(JITCodeLibrary):  # type: ignore[misc]
    """A kernel with all its parts, optimised once.

    Numba would do it twice, for the sake of counting references, and copy routines into callers.
    """

    def _optimize_final_module(self) -> None:
        for function in _defined(self._final_module, Linkage.linkonce_odr):
            # LLVM may now change its arguments, yet would still offer it to any code by name.
            function.linkage, function.name = Linkage.internal, f"{function.name}.own"
            inlined = b"alwaysinline" in b" ".join(function.attributes)
            if "pymc_forest" in function.name and not inlined:
                function.add_function_attribute("noinline")
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


def _compiler(kind: type[JITCodeLibrary]) -> type[Compiler]:
    class Into(Compiler):  # type: ignore[misc]
        def __init__(self, typing: Any, target: Any, _: None, *others: Any) -> None:
            library = kind(target.codegen(), kind.__name__)
            library.enable_object_caching()
            super().__init__(typing, target, library, *others)

        def _compile_bytecode(self) -> Any:
            # Numba tells symbols apart by a counter, which another process's cached code repeats.
            self.state.func_id.unique_id = secrets.randbits(64)
            return super()._compile_bytecode()

    return Into


_PartCompiler, _WholeCompiler = _compiler(_Part), _compiler(_Whole)


def _internal(function: Callable[..., Any], **options: Any) -> Any:
    """Compile once for all integer arguments. Numba would compile again for each constant."""
    dispatcher = _cached(function, no_cpython_wrapper=True, pipeline_class=_PartCompiler, **options)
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
