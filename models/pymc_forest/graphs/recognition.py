"""Establish from a model's graph whether a tree feeds just the likelihood that kernels assume."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.distributions.transforms import _default_transform
from pytensor.compile.mode import Mode
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import equal_computations
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.special import Softmax

from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.graphs.building import (
    Offset,
    Tensors,
    distribution,
    distribution_named,
    output,
    repeats,
)
from pymc_forest.graphs.marks import Marked, Member, is_amounts, is_features
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats

_HURDLE = type(pm.HurdleGamma.dist(0.5, 1, 1).owner.op)  # which has no public name


class NotStandardError(Exception):
    """The tree is used in some other way. The message says how."""


@dataclass(frozen=True)
class Likelihood:
    """The data that a tree is fitted to, as they are now."""

    features: Bools  # (row, feature)
    response: Response
    offset: Offset  # which may depend on the model's other variables


def members(model: pm.Model) -> dict[Member, Tensors]:
    """Return the free variables of each tree or forest in a model."""
    found: dict[Member, Tensors] = {}
    for variable in model.free_RVs:
        if isinstance(op := variable.owner.op, Marked):
            found.setdefault(op.member, {})[op.role] = variable
    return found


def require_intact(model: pm.Model, plan: Plan, variables: Tensors, free: Sequence[Any]) -> None:
    """Require all of a tree's variables among some value variables, in their usual form."""
    for role in plan.axes():
        rv = variables.get(role)
        if (
            rv is None
            or model.rvs_to_values[rv] not in free
            or type(model.rvs_to_transforms[rv]) is not type(_default_transform(rv.owner.op, rv))
        ):
            raise NotStandardError(
                f"its {role} variable is fixed, transformed or sampled by other means"
            )


def _users(model: pm.Model, variables: Tensors) -> list[TensorVariable]:
    """Return the terms of the log-probability, other than their own priors, that use variables."""
    own, random = set(variables.values()), model.basic_RVs

    def uses(inputs: Sequence[TensorVariable]) -> bool:
        return not own.isdisjoint(ancestors(inputs, blockers=random))

    others = [rv for rv in random if rv not in own and uses(rv.owner.inputs)]
    return others + [potential for potential in model.potentials if uses([potential])]


def find_likelihood(model: pm.Model, plan: Plan, variables: Tensors) -> Likelihood:
    """Return a tree's data, or raise `NotStandardError`."""
    family, terms = plan.family, _users(model, variables)
    if not terms:
        nothing = Response(np.zeros(0, family.dtype))
        return Likelihood(np.zeros((0, plan.features), bool), nothing, None)
    outcome, *others = terms
    weights = _weights(model, plan, outcome, others)
    name = "Mixture" if plan.observes_mixture else family.distribution
    stock = _HURDLE if family.has_atom else distribution_named(name).rv_type
    if outcome not in model.observed_RVs or not isinstance(outcome.owner.op, stock):
        raise NotStandardError(f"{outcome.name} is not an observed {name}")
    found = _arguments(outcome)
    exposure = next(filter(is_amounts, ancestors(found)), None)
    for X, offset in _candidates(found, variables):
        parameters = output(plan, X, variables, offset)
        kind, arguments = distribution(plan, parameters, variables, exposure)
        rebuilt, observed = kind.dist(**arguments), model.rvs_to_values[outcome]
        if len(found) == len(wanted := _arguments(rebuilt)) and all(map(_same, found, wanted)):
            if observed.ndim != rebuilt.ndim:
                raise NotStandardError(f"{outcome.name} does not have one value for each row")
            features = check_features(evaluate(X.owner.inputs[0], "its features"), plan.features)
            values = _by_row(plan, evaluate(observed, "its outcomes"), len(features), outcome.name)
            amounts = (_amounts(tensor, len(values)) for tensor in (weights, exposure))
            return Likelihood(features, Response(values, *amounts), offset)
    raise NotStandardError(f"its output is changed on the way to {outcome.name}")


def _weights(
    model: pm.Model, plan: Plan, outcome: TensorVariable, others: list[TensorVariable]
) -> TensorVariable | None:
    """Return the row weights, if the only other term is the potential that `observe` makes."""
    if not others:
        return None
    if len(others) == 1 and outcome in model.observed_RVs and others[0] in model.potentials:
        for weights in filter(is_amounts, ancestors(others)):
            if _same(others[0], repeats(plan, outcome, model.rvs_to_values[outcome], weights)):
                return weights
    names = ", ".join(term.name for term in (outcome, *others))
    raise NotStandardError(f"it feeds several terms ({names})")


def _amounts(tensor: TensorVariable | None, rows: int) -> Floats | None:
    if tensor is None:
        return None
    values = np.asarray(evaluate(tensor.owner.inputs[0], "its exposures"), float)
    if values.shape != (rows,) or not ((values > 0) & (values < np.inf)).all():
        raise InputError(f"X has {rows} rows, and each needs a positive exposure or weight.")
    return values


def _arguments(outcome: TensorVariable) -> list[TensorVariable]:
    """Return a distribution's parameters; of a mixture, its weights and then its components'."""
    if isinstance(outcome.owner.op, pm.Mixture.rv_type | _HURDLE):
        _, weights, *components = outcome.owner.inputs
        return [weights, *(argument for part in components for argument in _arguments(part))]
    return [_unnamed(argument) for argument in outcome.owner.op.dist_params(outcome.owner)]


def _unnamed(tensor: TensorVariable) -> TensorVariable:
    """Look through any ``pm.Deterministic``."""
    while tensor.owner is not None and isinstance(tensor.owner.op, ViewOp):
        tensor = tensor.owner.inputs[0]
    return tensor


def _same(found: TensorVariable, rebuilt: TensorVariable) -> bool:
    """Compare two graphs. A softmax remembers a shape that freezing a model changes, so skip it."""
    first, second = getattr(found.owner, "op", None), getattr(rebuilt.owner, "op", None)
    if isinstance(first, Softmax) and isinstance(second, Softmax) and first.axis == second.axis:
        found, rebuilt = found.owner.inputs[0], rebuilt.owner.inputs[0]
    return bool(equal_computations([found], [rebuilt]))


def _candidates(
    arguments: list[TensorVariable], variables: Tensors
) -> Iterator[tuple[TensorVariable, Offset]]:
    """Guess the features and the offset. Rebuilding the graph from them settles each guess."""
    offsets: list[Offset] = [None]
    sums = (a.owner for a in ancestors(arguments) if a.owner and a.owner.op == pytensor.tensor.add)
    for total in islice(sums, 2):  # the link may add a base after the offset
        if set(variables.values()).isdisjoint(ancestors([total.inputs[-1]])):
            offsets.insert(1, total.inputs[-1])
    for X in filter(is_features, ancestors(arguments)):
        yield from ((X, offset) for offset in offsets)


def evaluate(tensor: TensorVariable, what: str) -> np.ndarray:
    """Return the present value of a tensor that holds data."""
    if any(isinstance(source.type, RandomType) for source in ancestors([tensor])):
        raise NotStandardError(f"{what} are random")
    if tensor.owner is None:
        return np.asarray(
            tensor.get_value(borrow=True) if hasattr(tensor, "get_value") else tensor.data
        )
    run: Callable[[], Any] = pytensor.function([], tensor, mode=Mode("py", None))
    return np.asarray(run())


def check_features(values: np.ndarray, features: int) -> Bools:
    """Return a matrix of features as booleans, having checked that it is one."""
    if values.ndim != 2 or values.shape[1] != features:
        raise InputError(
            f"X has shape {values.shape}, but the tree needs (rows, {features}): "
            "a column for each of its features."
        )
    if values.dtype != bool and (wrong := (values != 0) & (values != 1)).any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"X must hold only 0 and 1, but X[{row}, {column}] is {values[row, column]}. "
            "To encode other values, give features=pmf.Binarizer()."
        )
    return values.astype(bool, copy=False)


def _by_row(plan: Plan, observed: np.ndarray, rows: int, name: str) -> np.ndarray:
    plan.family.check(observed, name)
    positions, _ = plan.observations(rows)
    if positions.shape != observed.shape:
        raise InputError(
            f"X has {rows} rows, but {name} has shape {observed.shape}. Set both before sampling."
        )
    values: np.ndarray = np.zeros(rows, plan.family.dtype)
    values[positions] = observed
    if not np.array_equal(values[positions], observed):
        raise NotStandardError(f"{name} gives one row different values in different places")
    return values
