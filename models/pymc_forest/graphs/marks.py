"""Marks by which a sampler knows a tree in someone else's model.

They live on the graph's operations, which survive copying, freezing and pickling a model.
"""

from dataclasses import dataclass
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BetaRV, CategoricalRV, DirichletRV, LogNormalRV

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


class SplitRV(Marked, CategoricalRV):  # type: ignore[misc]
    """The features at the nodes."""


class MarkedBetaRV(Marked, BetaRV):  # type: ignore[misc]
    """Leaves of two classes."""


class MarkedDirichletRV(Marked, DirichletRV):  # type: ignore[misc]
    """Leaves of more classes, weights, or the columns' probabilities."""


class MarkedLogNormalRV(Marked, LogNormalRV):  # type: ignore[misc]
    """The leaves' concentration."""


_MARKED: dict[type, Any] = {
    CategoricalRV: SplitRV,
    BetaRV: MarkedBetaRV,
    DirichletRV: MarkedDirichletRV,
    LogNormalRV: MarkedLogNormalRV,
}

# Chains start from trees drawn from the prior. From its mode, agreement would mean little.
_support_point.register(SplitRV, lambda op, rv, *parameters: rv)

_BINARY = CheckAndRaise(
    InputError,
    "A tree's features must all be 0 or 1, in the columns that it was built for. Use a Binarizer.",
)


def add_variable(
    member: Member, role: str, distribution: TensorVariable, dims: tuple[str, ...]
) -> TensorVariable:
    """Add a distribution to the model in context, as the variable ``<name>_<role>``."""
    stock = distribution.owner.op
    op = _MARKED[type(stock)](dtype=distribution.dtype)
    op.member, op.role = member, role
    variable = op.make_node(*distribution.owner.inputs).outputs[1]
    return pm.modelcontext(None).register_rv(variable, f"{member.name}_{role}", dims=dims or None)


def as_features(X: TensorVariable, features: int) -> TensorVariable:
    """Mark a tensor as a tree's features, and check it whenever the graph runs."""
    return _BINARY(X, pt.all(pt.eq(X, 0) | pt.eq(X, 1)), pt.eq(X.shape[1], features))


def is_features(variable: TensorVariable) -> bool:
    """Say whether a tensor came from `as_features`."""
    return variable.owner is not None and bool(variable.owner.op == _BINARY)
