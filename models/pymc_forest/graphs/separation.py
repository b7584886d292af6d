"""Establish that a log-probability is a sum over rows, each seeing only its own value of a term.

The graph is run once, with labels in place of the term's values. Each entry of a tensor that
depends on them is labelled with the one row that it depends on. An operation that is not known
here counts as mixing all its rows.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar import Add, Mul, Neg, Sub
from pytensor.tensor.basic import Alloc, Join, MakeVector
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import Reshape, Shape, Shape_i, SpecifyShape
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
)

from pymc_forest.kernels.arrays import Floats

_MIXED = -1  # the label of an entry that depends on several rows; NaN is that of none
_MOVE_ONE = (Alloc, DimShuffle, Reshape, SpecifyShape, Subtensor, AdvancedSubtensor)


class MismatchError(Exception):
    """The shapes in the graph do not fit together."""


class _Rows(NamedTuple):
    """A tensor that depends on the term."""

    labels: Floats | None  # None if nothing is known


class _Other(NamedTuple):
    """A tensor that does not."""

    value: Any
    is_random: bool


type _Traced = _Rows | _Other


def sum_over_rows(
    factor: Variable, term: Variable, shape: tuple[int, int], point: Mapping[Variable, np.ndarray]
) -> tuple[bool, int]:
    """Say whether a tensor's sum is one over rows, and count its entries, or 0 if unknown.

    ``point`` has values for the other inputs, of which only the shapes matter.
    """
    known: dict[Variable, _Traced] = {v: _Other(value, True) for v, value in point.items()}
    known[term] = _Rows(np.indices(shape, float)[0])
    with np.errstate(all="ignore"):
        (found,) = _trace([factor], known)
    labels = found.labels if isinstance(found, _Rows) else None
    return _is_sum(factor, known), 0 if labels is None else labels.size


def _is_sum(variable: Variable, known: dict[Variable, _Traced]) -> bool:
    """Look through whatever only adds and scales the rows' parts."""
    found = known[variable]
    if isinstance(found, _Other) or (found.labels is not None and _MIXED not in found.labels):
        return True
    node = variable.owner
    op = node.op.scalar_op if isinstance(node.op, Elemwise) else _core(node)
    if isinstance(op, CheckAndRaise | ViewOp | DimShuffle | SpecifyShape):
        return _is_sum(node.inputs[0], known)
    parts = [part for part in node.inputs if isinstance(known[part], _Rows)]
    is_linear = isinstance(op, Sum | Add | Sub | Neg) or (
        isinstance(op, Mul | Dot) and len(parts) == 1
    )
    return is_linear and all(_is_sum(part, known) for part in parts)


def _trace(outputs: Sequence[Variable], known: dict[Variable, _Traced]) -> list[_Traced]:
    for source in set(graph_inputs(outputs)) - set(known):
        value = source.data if isinstance(source, Constant) else source.get_value()
        known[source] = _Other(value, False)
    for node in toposort(outputs):
        try:
            results = _apply(node, [known[part] for part in node.inputs])
        except (ValueError, IndexError, AssertionError) as error:
            raise MismatchError(str(error).strip().partition("\n")[0]) from error
        except NotImplementedError:
            results = [_Rows(None)] * len(node.outputs)
        known.update(zip(node.outputs, results, strict=True))
    return [known[output] for output in outputs]


def _apply(node: Apply[Any], parts: list[_Traced]) -> Sequence[_Traced]:
    op = node.op
    if isinstance(op, CheckAndRaise | ViewOp):
        return parts[:1]
    if isinstance(op, OpFromGraph):
        return _trace(op.inner_outputs, dict(zip(op.inner_inputs, parts, strict=True)))
    if isinstance(op, Shape | Shape_i) and (labels := _labels(parts[0])) is not None:
        return [_Other(value, False) for value in _perform(node, [labels])]
    others = [part for part in parts if isinstance(part, _Other)]
    if len(others) < len(parts):
        return [_Rows(_labelled(node, parts))] * len(node.outputs)
    is_random = any(part.is_random for part in others)
    return [_Other(value, is_random) for value in _perform(node, [p.value for p in others])]


def _labelled(node: Apply[Any], parts: list[_Traced]) -> Floats | None:
    op, each = _core(node), [labels for part in parts if (labels := _labels(part)) is not None]
    if len(each) < len(parts):
        return None
    if isinstance(op, Elemwise):
        op._check_runtime_broadcast(node, each)
        return _merged(np.stack(np.broadcast_arrays(*each)), 0)
    if isinstance(op, CAReduce):
        return _merged(each[0], op.axis)
    if isinstance(op, Dot):
        left, right = _merged(each[0], 1)[:, None], _merged(each[1], 0)[None]
        return _merged(np.stack(np.broadcast_arrays(left, right)), 0)
    # The rest only move entries about. Which go where must be fixed.
    moved = len(parts) if isinstance(op, Join | MakeVector) else int(isinstance(op, _MOVE_ONE))
    if isinstance(op, IncSubtensor | AdvancedIncSubtensor) and op.set_instead_of_inc:
        moved = 2
    places = [p.value for p in parts[moved:] if isinstance(p, _Other) and not p.is_random]
    if moved + len(places) < len(parts) or node.outputs[0].dtype != "float64":
        return None
    return np.asarray(_perform(node, [*each[:moved], *places])[0])


def _core(node: Apply[Any]) -> Any:
    """Look through a `Blockwise` that has nothing to loop over."""
    is_plain = isinstance(node.op, Blockwise) and not node.op.batch_ndim(node)
    return node.op.core_op if is_plain else node.op


def _labels(part: _Traced) -> Floats | None:
    return part.labels if isinstance(part, _Rows) else np.full(np.shape(part.value), np.nan)


def _merged(labels: Floats, axis: int | tuple[int, ...] | None) -> Floats:
    least, most = (end.reduce(labels, axis, initial=np.nan) for end in (np.fmin, np.fmax))
    return np.where(least < most, _MIXED, least)


def _perform(node: Apply[Any], values: list[Any]) -> list[Any]:
    cells: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, values, cells)
    return [value for (value,) in cells]
