"""A NumPy `Generator` inside the kernels: one pointer, and NumPy's own compiled distributions.

Numba's support for generators would compile those distributions again for every kernel.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr, make_concrete_template
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

_NUMPY = ctypes.CDLL(np.random._generator.__file__)
_BINOMIAL_ROOM = ir.ArrayType(ir.DoubleType(), 17)  # NumPy's ``binomial_t``; zeros mean a fresh one
_METHODS: dict[str, Any] = {}  # the types of those that kernels may call


class _Generator(types.Type):  # type: ignore[misc]
    """The numba type of a pointer to NumPy's ``bitgen_t``."""


GENERATOR = _Generator("Generator")
register_model(_Generator)(models.OpaqueModel)


def type_of(value: Any) -> Any:
    """Return the numba type of a kernel's argument."""
    return GENERATOR if isinstance(value, np.random.Generator) else numba.typeof(value)


@unbox(_Generator)  # type: ignore[untyped-decorator]
def _unbox(_: _Generator, value: Any, boxing: Any) -> Any:
    """Read ``value.bit_generator.capsule``, which the generator keeps alive."""
    builder, python = boxing.builder, boxing.pyapi
    for name in ("bit_generator", "capsule"):
        value = python.object_getattr_string(value, name)
        python.decref(value)
    kind = ir.FunctionType(python.voidptr, [python.pyobj, python.cstring])
    read = cgutils.get_or_insert_function(builder.module, kind, "PyCapsule_GetPointer")
    label = boxing.context.insert_const_string(builder.module, "BitGenerator")
    return NativeValue(builder.call(read, [value, label]))


def _as_given(builder: Any, *values: Any) -> list[Any]:
    return list(values)


def _for_binomial(builder: Any, generator: Any, trials: Any, chance: Any) -> list[Any]:
    return [generator, chance, trials, cgutils.alloca_once(builder, _BINOMIAL_ROOM, zfill=True)]


def _method(
    name: str, symbol: str, call: Any, arrange: Callable[..., list[Any]] = _as_given
) -> None:
    """Define a method by one of NumPy's C functions, whose arguments ``arrange`` returns."""
    if not hasattr(_NUMPY, symbol):
        raise ImportError(f"This build of NumPy {np.__version__} hides {symbol}. Install another.")
    binding.add_symbol(symbol, ctypes.cast(_NUMPY[symbol], ctypes.c_void_p).value)

    @lower_builtin(symbol, GENERATOR, *call.args)  # type: ignore[untyped-decorator]
    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        values = arrange(builder, *values)
        kind = ir.FunctionType(context.get_value_type(call.return_type), [v.type for v in values])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), values)

    template = make_concrete_template(symbol, symbol, [call.replace(recvr=GENERATOR)])
    _METHODS[name] = types.BoundFunction(template, GENERATOR)


_method("random", "random_standard_uniform", types.float64())
_method("standard_normal", "random_standard_normal", types.float64())
_method("standard_exponential", "random_standard_exponential", types.float64())
_method("standard_gamma", "random_standard_gamma", types.float64(types.float64))
_method("binomial", "random_binomial", types.int64(types.int64, types.float64), _for_binomial)


@infer_getattr
class _Methods(AttributeTemplate):  # type: ignore[misc]
    key = GENERATOR

    def generic_resolve(self, _: Any, name: str) -> Any:
        return _METHODS.get(name)
