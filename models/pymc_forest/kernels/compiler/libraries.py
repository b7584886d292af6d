"""Optimise each function once, as a part of the kernel that calls it."""

import itertools
import os
import secrets
from typing import Any

from llvmlite.binding import Linkage, ModuleRef, ValueRef, create_new_module_pass_manager
from numba.core.bytecode import FunctionIdentity
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from pymc_forest.kernels.compiler.pipeline import QuickFlags, kernel_passes


def _count_afresh() -> None:
    """Overloads are not compiled by our pipeline, so they keep numba's counter in their symbols.

    Two processes' cached code would then give the lanes' + and * one name, and link one for the
    other. A forked process would count as its parent does.
    """
    FunctionIdentity._unique_ids = itertools.count(secrets.randbits(62))


_count_afresh()
if hasattr(os, "register_at_fork"):  # Windows has no forks
    os.register_at_fork(after_in_child=_count_afresh)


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
            self.state.flags = QuickFlags(self.state.flags)

        def define_pipelines(self) -> list[Any]:
            return [kernel_passes(self.state)]

        def _compile_bytecode(self) -> Any:
            # Numba tells symbols apart by a counter, which another process's cached code repeats.
            self.state.func_id.unique_id = secrets.randbits(64)
            return super()._compile_bytecode()

    return Into


PartCompiler, WholeCompiler = _compiler(_Part), _compiler(_Whole)
