"""Numba's way from bytecode to LLVM, less the work that the kernels have no use for."""

from typing import Any

from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.compiler import DefaultPassBuilder, Flags
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.lowering import Lower
from numba.np.arrayobj import load_item, store_item

_ITEMS, _ITEM_SIZE, _DATA, _SHAPE, _STRIDES = range(2, 7)  # places in numba's structure of an array
# Kernels have no closures, no `with` and no expressions of whole arrays, and nobody reads their
# annotated source.
_NEEDLESS = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    typed_passes.NopythonRewrites,
    typed_passes.AnnotateTypes,
)
_DEFAULTS = Flags().values()


class QuickFlags(Flags):  # type: ignore[misc]
    """Numba compares its options at every operator that it meets, by reading each property."""

    __slots__ = ()

    def values(self) -> dict[str, Any]:
        return dict(_DEFAULTS | self._values)


def kernel_passes(state: Any) -> PassManager:
    """Return the passes that compile one function."""
    manager = PassManager("kernel")
    for own, description in DefaultPassBuilder.define_nopython_pipeline(state).passes:
        if own not in _NEEDLESS:
            manager.add_pass(_Lowering if own is typed_passes.NativeLowering else own, description)
    manager.finalize()
    return manager


class _Lower(Lower):  # type: ignore[misc]
    """Writes fewer instructions than numba, for the optimiser to turn into the same code.

    Most are saved where whole numbers index a contiguous array.
    """

    def delvar(self, name: str) -> None:
        """No references are counted, so there is nothing to release."""

    def lower_getitem(self, result: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if not (address := self._address(array, index)):
            return super().lower_getitem(result, expression, array, index, call)
        kind = self.typeof(array.name)
        if isinstance(call.return_type, types.Array):
            found = self._view(call.return_type, self.loadvar(array.name), address)
        else:
            found = load_item(self.context, self.builder, kind, address)
        return self.context.cast(self.builder, found, call.return_type, result)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> None:
        kind = self.typeof(array.name)
        is_item = isinstance(kind, types.Array) and kind.ndim == len(self._kinds(index))
        if is_item and (address := self._address(array, index)):
            held = self._cast_var(value, call.args[2])
            held = self.context.cast(self.builder, held, call.args[2], kind.dtype)
            store_item(self.context, self.builder, kind, held, address)
        else:
            super().lower_setitem(array, index, value, call)

    def _kinds(self, index: Any) -> list[Any]:
        kind = self.typeof(index.name)
        return list(kind) if isinstance(kind, types.BaseTuple) else [kind]

    def _address(self, array: Any, index: Any) -> Any:
        """Return where the indexed items start, or None for any other kind of indexing."""
        builder, kind, kinds = self.builder, self.typeof(array.name), self._kinds(index)
        is_contiguous = isinstance(kind, types.Array) and kind.layout == "C"
        are_whole = kinds and all(isinstance(own, types.Integer) for own in kinds)
        if self.context.enable_boundscheck or not (is_contiguous and are_whole):
            return None
        whole, indices, offset = self.loadvar(array.name), self.loadvar(index.name), None
        is_tuple = isinstance(self.typeof(index.name), types.BaseTuple)
        for axis in range(kind.ndim):
            size = builder.extract_value(whole, [_SHAPE, axis])
            if axis:
                offset = builder.mul(offset, size)
            if axis < len(kinds):
                at = builder.extract_value(indices, axis) if is_tuple else indices
                at = self.context.cast(builder, at, kinds[axis], types.intp)
                if kinds[axis].signed:  # a negative index counts from the end
                    is_negative = builder.icmp_signed("<", at, at.type(0))
                    at = builder.select(is_negative, builder.add(at, size), at)
                offset = builder.add(offset, at) if axis else at
        return builder.gep(builder.extract_value(whole, _DATA), [offset])

    def _view(self, kind: Any, whole: Any, address: Any) -> Any:
        """Return the array at an address, which has the last axes of a whole one."""
        builder, items = self.builder, self.context.get_constant(types.intp, 1)
        view = self.context.get_constant_null(kind)
        dropped = whole.type.elements[_SHAPE].count - kind.ndim
        for axis in range(kind.ndim):
            size, stride = (
                builder.extract_value(whole, [at, dropped + axis]) for at in (_SHAPE, _STRIDES)
            )
            view = builder.insert_value(view, size, [_SHAPE, axis])
            view = builder.insert_value(view, stride, [_STRIDES, axis])
            items = builder.mul(items, size, flags=["nsw"])
        view = builder.insert_value(view, builder.extract_value(whole, _ITEM_SIZE), _ITEM_SIZE)
        return builder.insert_value(builder.insert_value(view, items, _ITEMS), address, _DATA)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "pymc_forest_lowering"
    lowering_class = _Lower
