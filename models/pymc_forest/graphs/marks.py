"""Marks by which a sampler knows a tree in someone else's model.

They live on the graph's operations, which survive copying, freezing and pickling a model.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import CategoricalRV

from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import Plan


@dataclass(frozen=True, eq=False)
class Member:
    """One tree or forest in a model."""

    name: str
    plan: Plan


class Marked:
    """A stock distribution that also knows whose variable it is."""

    member: Member
    role: str

    def __reduce__(self) -> tuple[Any, ...]:
        # The class is made on demand, so pickle could not find it by name.
        return _blank, (type(self).__bases__[1],), vars(self)


@cache
def _marked(stock: type) -> type:
    return type(f"Marked{stock.__name__}", (Marked, stock), {})


def _blank(stock: type) -> Marked:
    return object.__new__(_marked(stock))


# Chains start from trees drawn from the prior. From its mode, agreement would mean little.
_support_point.register(_marked(CategoricalRV), lambda op, rv, *parameters: rv)

_BINARY = CheckAndRaise(
    InputError,
    "A tree's features must all be 0 or 1, in the columns that it was built for. Use a Binarizer.",
)
_POSITIVE = CheckAndRaise(InputError, "An exposure or a row weight must not be negative.")
_TERM = CheckAndRaise(InputError, "The values of a term.")


def add_variable(
    member: Member, role: str, distribution: TensorVariable, axes: dict[str, int]
) -> TensorVariable:
    """Add a distribution to the model in context, as the variable ``<name>_<role>``.

    It must be a plain ``RandomVariable``. A symbolic one, such as HalfStudentT, cannot be rebuilt.
    """
    model = pm.modelcontext(None)
    dims = {f"{model.name_for(member.name)}_{axis}": length for axis, length in axes.items()}
    for dim, length in dims.items():
        if dim not in model.coords:
            model.add_coord(dim, range(length))
    stock: type = type(distribution.owner.op)
    op = _marked(stock)(dtype=distribution.dtype)
    op.member, op.role = member, role
    variable = op.make_node(*distribution.owner.inputs).outputs[1]
    return model.register_rv(variable, f"{member.name}_{role}", dims=tuple(dims) or None)


def as_features(X: TensorVariable, features: int) -> TensorVariable:
    """Mark a tensor as a tree's features, and check it whenever the graph runs."""
    return _BINARY(X, pt.all(pt.eq(X, 0) | pt.eq(X, 1)), pt.eq(X.shape[1], features))


def is_features(variable: TensorVariable) -> bool:
    """Say whether a tensor came from `as_features`."""
    return variable.owner is not None and bool(variable.owner.op == _BINARY)


def as_amounts(amounts: TensorVariable) -> TensorVariable:
    """Mark a tensor as the rows' exposures or weights, and check it whenever the graph runs."""
    return _POSITIVE(amounts, pt.all(amounts >= 0))


def is_amounts(variable: TensorVariable) -> bool:
    """Say whether a tensor came from `as_amounts`."""
    return variable.owner is not None and bool(variable.owner.op == _POSITIVE)


def as_term(values: TensorVariable, split: TensorVariable) -> TensorVariable:
    """Mark a tensor as a term's values, by a check that always holds and no rewrite can remove."""
    return _TERM(values, split.min() > -1e6)


def is_term(variable: TensorVariable) -> bool:
    """Say whether a tensor came from `as_term`."""
    return variable.owner is not None and bool(variable.owner.op == _TERM)
