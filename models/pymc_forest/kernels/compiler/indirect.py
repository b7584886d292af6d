"""Let a kernel call, by its address, a function that was compiled by itself.

Numba compiles a kernel anew for each type of its arguments. A large kernel that reaches one of its
arguments only through a small function can instead be given that function's address, and the
argument as plain bytes. Then only the small function is compiled for each type.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from pymc_forest.kernels.arrays import Bytes


class Link(NamedTuple):
    """A function, with its first argument. Whoever holds it must keep that argument's arrays."""

    address: int
    argument: Bytes

    def __reduce__(self) -> Any:
        raise TypeError("A chain cannot be copied or pickled, because it holds addresses.")


NO_LINK = Link(0, np.zeros(0, np.uint8))  # which must not be called


def link(function: Callable[..., float], argument: Any, others: tuple[Any, ...]) -> Link:
    """Compile a `callee` for one argument, and for further ones of the types ``others``.

    It gets a pointer to the argument, which it opens with `unpack`.
    """
    dispatcher: Any = function
    kind = numba.typeof(argument)
    signature = (types.CPointer(kind), *others)
    if signature not in dispatcher.overloads:
        dispatcher.compile(signature)
    compiled = dispatcher.overloads[signature]
    if not (address := compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)):
        raise RuntimeError(f"The compiled code of {function.__name__} was not found.")
    return Link(address, np.array([_members(argument)], _layout(kind)).view(np.uint8))


def caller(others: tuple[Any, ...]) -> Any:
    """Return ``call(link, arguments)`` for kernels, whose tuple must have the types ``others``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, packed = (builder.extract_value(values[0], field) for field in range(2))
        pointer = context.make_array(signature.args[0][1])(context, builder, packed).data
        arguments = [builder.extract_value(values[1], at) for at in range(len(others))]
        convention, kinds = context.call_conv, (types.voidptr, *others)
        kind = convention.get_function_type(types.float64, kinds).as_pointer()
        function = builder.inttoptr(address, kind)
        _, result = convention.call_function(
            builder, function, types.float64, kinds, [pointer, *arguments]
        )
        return result

    typed = types.Tuple(others)
    return intrinsic(lambda _, link, arguments: (types.float64(link, typed), generate))


@intrinsic  # type: ignore[untyped-decorator]
def unpack(_: Any, pointer: Any) -> Any:
    """``unpack(pointer)``: the argument of a `Link`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.unpack_value(builder, pointer.dtype, values[0])

    return pointer.dtype(pointer), generate


@cache
def _layout(kind: Any) -> np.dtype:
    """Return how compiled code holds a tuple of arrays and numbers, which is as C would."""
    if isinstance(kind, types.BaseTuple):
        return np.dtype([("", _layout(member)) for member in kind], align=True)
    if isinstance(kind, types.Array):
        return np.dtype((np.intp, 5 + 2 * kind.ndim))  # as `_members` lists them
    return np.dtype(as_dtype(kind))


def _members(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # numba's first two fields serve to count references
        return [0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides]
    return tuple(map(_members, value)) if isinstance(value, tuple) else value
