"""Hand a named tuple to kernels as one pointer.

Numba passes a tuple as all the fields of all its arrays, which for a chain's memory is hundreds of
arguments to each call. Writing and optimising those calls would be a fifth of the compiler's work.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic
from numba.core.typing.typeof import typeof_impl
from numba.extending import NativeValue, models, register_model, unbox


def by_reference[T: type[tuple[Any, ...]]](kind: T) -> T:
    """Mark a named tuple that Python makes, and kernels only read or unpack.

    Its arrays can be written as ever. A kernel cannot loop over its fields, or return it.
    """

    @typeof_impl.register(kind)  # type: ignore[untyped-decorator]
    def _typeof(value: Any, context: Any) -> Any:
        members = [typeof_impl(member, context) for member in value]
        return None if None in members else Referenced(members, type(value))

    return kind


class Referenced(types.NamedTuple):  # type: ignore[misc]
    """The numba type of such a tuple."""

    def unify(self, context: Any, other: Any) -> None:
        """Return None, which tells numba no: its members cannot be converted where they lie."""

    can_convert_to = unify

    def __hash__(self) -> int:
        return hash(self.name)  # which, unlike the members' hashes, Python keeps

    @property
    def mangling_args(self) -> tuple[str, tuple[()]]:
        """Keep symbols short. Each has a number of its own already."""
        return self.instance_class.__name__, ()


@register_model(Referenced)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    """A pointer to the members. One that is itself referenced lies whole among them."""

    def __init__(self, manager: Any, kind: Referenced) -> None:
        members = ir.LiteralStructType([manager.lookup(own).get_data_type() for own in kind])
        super().__init__(manager, kind, members.as_pointer())

    def get_data_type(self) -> Any:
        return self.be_type.pointee

    def as_data(self, builder: Any, value: Any) -> Any:
        return builder.load(value)

    def load_from_data_pointer(self, builder: Any, pointer: Any, align: Any = None) -> Any:
        return pointer


def _member(context: Any, builder: Any, kind: Referenced, pointer: Any, place: int) -> Any:
    model = context.data_model_manager[kind[place]]
    address = cgutils.gep_inbounds(builder, pointer, 0, place)
    if isinstance(kind[place], Referenced):
        return address
    held = builder.load(address)
    # Or else LLVM would read it again after each write to an array, and vectorise no loop.
    # Numba never inlines a kernel into its wrapper, which is where the members are written.
    held.set_metadata("invariant.load", builder.module.add_metadata([]))
    return held if held.type == model.get_value_type() else model.from_data(builder, held)


@lower_getattr_generic(Referenced)  # type: ignore[untyped-decorator]
def _by_name(context: Any, builder: Any, kind: Referenced, pointer: Any, name: str) -> Any:
    return _member(context, builder, kind, pointer, kind.fields.index(name))


@lower_builtin("static_getitem", Referenced, types.IntegerLiteral)  # type: ignore[untyped-decorator]
def _by_place(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _member(context, builder, signature.args[0], *arguments)


@unbox(Referenced)  # type: ignore[untyped-decorator]
def _unbox(kind: Referenced, value: Any, boxing: Any) -> Any:
    """Lay the members out on the stack, for the length of the call."""
    pointer = boxing.builder.alloca(boxing.context.get_data_type(kind))
    _lay_out(kind, value, pointer, boxing)
    return NativeValue(
        pointer, is_error=cgutils.is_not_null(boxing.builder, boxing.pyapi.err_occurred())
    )


def _lay_out(kind: Any, value: Any, address: Any, boxing: Any) -> None:
    builder, python = boxing.builder, boxing.pyapi
    if isinstance(kind, types.BaseTuple):
        for place, member in enumerate(kind):
            inner = cgutils.gep_inbounds(builder, address, 0, place)
            _lay_out(member, python.tuple_getitem(value, place), inner, boxing)
    elif isinstance(kind, types.Array):  # which cannot fail, since its type was read off it
        python.numba_array_adaptor(value, builder.bitcast(address, python.voidptr))
    else:
        boxing.context.pack_value(builder, kind, boxing.unbox(kind, value).value, address)
