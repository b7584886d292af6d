"""Vector instructions for numba: 64 floats at a time, one for each bit of a word, or 16 words.

A set of rows is a bit mask, and processors apply a bit mask to a vector in one instruction. LLVM
does not find that form in a scalar loop, so these intrinsics spell it out. LLVM then splits the
64 lanes into whatever vectors the machine has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

_HAS_MASK_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")
WIDTH = 64  # floats in a vector, and bits in a word
GROUP = 16  # words in a vector
SINGLES = 16 if _HAS_MASK_REGISTERS else 8  # floats of single precision in one register
_DOUBLE, _INT = ir.DoubleType(), ir.IntType(64)
_FLOATS, _INTS = ir.VectorType(_DOUBLE, WIDTH), ir.VectorType(_INT, WIDTH)
_GROUP, _HALVED = ir.VectorType(_INT, GROUP), ir.VectorType(ir.FloatType(), SINGLES)


class _Vector(types.Type):  # type: ignore[misc]
    """The numba type of a vector held in registers."""


_LANES, _WORDS, _SINGLES = _Vector("Lanes"), _Vector("Words"), _Vector("Singles")
_HELD_AS = {_LANES: _FLOATS, _WORDS: _GROUP, _SINGLES: _HALVED}
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _HELD_AS[kind]))


def _instruction(result: Any, arity: int) -> Callable[[Callable[..., Any]], Any]:
    """Turn ``emit(builder, *arguments)`` into an intrinsic; an array arrives as its address."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            value = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else value

        def typed(*kinds: Any) -> Any:
            strided = any(isinstance(kind, types.Array) and kind.layout != "C" for kind in kinds)
            return None if strided else (result(*kinds), generate)

        # Numba reads an intrinsic's arguments off its Python signature.
        typers: list[Callable[..., Any]] = [
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
            lambda _, a, b, c, d: typed(a, b, c, d),
        ]
        return intrinsic(typers[arity - 1])

    return define


def _access(kind: _Vector) -> tuple[Any, Any]:
    """Return ``load(values, index)`` and ``store(values, index, vector)``, indexed by vectors."""
    held = _HELD_AS[kind]

    def address(builder: Any, values: Any, index: Any) -> Any:
        first = builder.gep(values, [builder.mul(index, _INT(held.count))])
        return builder.bitcast(first, held.as_pointer())

    @_instruction(kind, 2)
    def read(builder: Any, values: Any, index: Any) -> Any:
        return builder.load(address(builder, values, index), align=8)

    @_instruction(types.void, 3)
    def write(builder: Any, values: Any, index: Any, vector: Any) -> None:
        builder.store(vector, address(builder, values, index), align=8)

    return read, write


def _spread(builder: Any, value: Any, vector: Any) -> Any:
    lanes = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(lanes, lanes, ir.VectorType(ir.IntType(32), vector.count)(None))


def _reduce(builder: Any, name: str, start: float, lanes: Any) -> Any:
    number = lanes.type.element
    kind = ir.FunctionType(number, [number, lanes.type])
    name = f"llvm.vector.reduce.{name}.v{lanes.type.count}{number.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, [number(start), lanes], fastmath=["reassoc"])


def _choose(builder: Any, bits: Any, yes: Any, no: Any) -> Any:
    """Choose lane by lane, by an integer that has a bit for each."""
    count = yes.type.count
    if _HAS_MASK_REGISTERS:
        return builder.select(builder.bitcast(bits, ir.VectorType(ir.IntType(1), count)), yes, no)
    # Move each bit to its lane's sign, which a blend reads. Given the form above, LLVM would turn
    # a blend and a store into AVX2's masked store, which is slow on AMD's processors.
    signs = builder.shl(_spread(builder, bits, _INTS), _INTS(list(reversed(range(count)))))
    return builder.select(builder.icmp_signed("<", signs, _INTS(0)), yes, no)


def _zeros_and_ones(module: Any) -> Any:
    """Return a table that has each byte's bits as floats."""
    if (table := module.globals.get("pymc_forest.bits")) is None:
        kind = ir.ArrayType(_HALVED, 256)
        table = ir.GlobalVariable(module, kind, "pymc_forest.bits")
        lines = [[float(byte >> bit & 1) for bit in range(8)] for byte in range(256)]
        table.initializer, table.global_constant = kind(list(map(_HALVED, lines))), True
        table.linkage, table.align = "linkonce_odr", 64
    return table


load, store = _access(_LANES)  # the floats of one word's rows
load_words, store_words = _access(_WORDS)
load_singles, store_singles = _access(_SINGLES)  # a few rows, in single precision


@_instruction(types.int64, 1)
def popcount(builder: Any, word: Any) -> Any:
    """``popcount(word)``: how many bits are set."""
    return builder.ctpop(word)


@_instruction(_LANES, 1)
def splat(builder: Any, value: Any) -> Any:
    """``splat(value)``: one float in every lane."""
    return _spread(builder, value, _FLOATS)


@_instruction(_LANES, 3)
def where(builder: Any, bits: Any, yes: Any, no: Any) -> Any:
    """``where(bits, yes, no)``: choose lane by lane."""
    return _choose(builder, bits, yes, no)


@_instruction(types.float64, 1)
def lane_sum(builder: Any, lanes: Any) -> Any:
    """``lane_sum(lanes)``: their sum."""
    return builder.fpext(_reduce(builder, "fadd", -0.0, lanes), _DOUBLE)


@_instruction(types.UniTuple(types.float64, 2), 1)
def lane_product(builder: Any, lanes: Any) -> Any:
    """``lane_product(lanes)``: the product of positive lanes as (m, e), meaning m * 2**e."""
    bits = builder.bitcast(lanes, _INTS)
    exponents = builder.sub(builder.lshr(bits, _INTS(52)), _INTS(1023))
    mantissas = builder.or_(builder.and_(bits, _INTS(2**52 - 1)), _INTS(1023 << 52))
    mantissa = _reduce(builder, "fmul", 1.0, builder.bitcast(mantissas, _FLOATS))
    exponent = _reduce(builder, "fadd", 0.0, builder.sitofp(exponents, _FLOATS))
    return cgutils.pack_array(builder, [mantissa, exponent])


@_instruction(_SINGLES, 1)
def splat_single(builder: Any, value: Any) -> Any:
    """``splat_single(value)``: one float, rounded to single precision, in every lane."""
    return _spread(builder, builder.fptrunc(value, _HALVED.element), _HALVED)


@_instruction(_SINGLES, 4)
def add_within(builder: Any, rows: Any, index: Any, total: Any, more: Any) -> Any:
    """``add_within(rows, index, total, more)``: add where a set has the index-th vector's rows.

    Without mask registers, one multiplication and addition is twice as quick as a choice.
    """
    start = builder.bitcast(rows, ir.IntType(SINGLES).as_pointer())
    bits = builder.load(builder.gep(start, [index]))
    if _HAS_MASK_REGISTERS:
        return _choose(builder, bits, builder.fadd(total, more), total)
    line = builder.gep(_zeros_and_ones(builder.module), [_INT(0), builder.zext(bits, _INT)])
    within = builder.fmul(builder.load(line, align=32), more, flags=["contract"])
    return builder.fadd(total, within, flags=["contract"])


@_instruction(types.float64, 2)
def call_back(builder: Any, address: Any, number: Any) -> Any:
    """``call_back(address, number)``: call a C function of one integer."""
    kind = ir.FunctionType(_DOUBLE, [_INT])
    return builder.call(builder.inttoptr(address, kind.as_pointer()), [number])


@_instruction(_WORDS, 1)
def splat_word(builder: Any, word: Any) -> Any:
    """``splat_word(word)``: one word in every place."""
    return _spread(builder, word, _GROUP)


@_instruction(_WORDS, 1)
def popcounts(builder: Any, vector: Any) -> Any:
    """``popcounts(vector)``: how many bits each word has set."""
    kind = ir.FunctionType(_GROUP, [_GROUP])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.ctpop.v{GROUP}i64")
    return builder.call(function, [vector])


def _define_operator(kind: Any, operation: Any, name: str) -> None:
    apply = _instruction(kind, 2)(lambda builder, a, b: getattr(builder, name)(a, b))
    define = overload(operation, jit_options={"forceinline": True})
    define(lambda a, b: (lambda a, b: apply(a, b)) if a == b == kind else None)


_define_operator(_LANES, operator.add, "fadd")
_define_operator(_LANES, operator.mul, "fmul")
_define_operator(_SINGLES, operator.sub, "fsub")
_define_operator(_SINGLES, operator.mul, "fmul")
_define_operator(_WORDS, operator.add, "add")
_define_operator(_WORDS, operator.and_, "and_")
_define_operator(_WORDS, operator.or_, "or_")
_define_operator(_WORDS, operator.xor, "xor")
