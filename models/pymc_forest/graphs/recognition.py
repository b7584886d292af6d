"""Establish from a model's graph whether a tree feeds just the likelihood that kernels assume."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile.mode import Mode
from pytensor.compile.ops import ViewOp
from pytensor.graph.basic import equal_computations
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BernoulliRV, CategoricalRV
from pytensor.tensor.random.type import RandomType
from pytensor.tensor.special import Softmax

from pymc_forest.errors import InputError
from pymc_forest.graphs.marks import Marked, Member, is_features
from pymc_forest.graphs.outputs import Offset, probability
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.priors import Variables
from pymc_forest.kernels.arrays import Bools, Ints


class NotStandardError(Exception):
    """The tree is used in some other way. The message says how."""


@dataclass(frozen=True)
class Likelihood:
    """The data that a tree is fitted to, as they are now."""

    features: Bools  # (row, feature)
    labels: Ints  # (row,)
    offset: Offset  # which may depend on the model's other variables


def members(model: pm.Model) -> dict[Member, Variables]:
    """Return the free variables of each tree or forest in a model."""
    found: dict[Member, Variables] = {}
    for variable in model.free_RVs:
        if isinstance(op := variable.owner.op, Marked):
            found.setdefault(op.member, {})[op.role] = variable
    return found


def _users(model: pm.Model, variables: Variables) -> list[TensorVariable]:
    """Return the terms of the log-probability, other than their own priors, that use variables."""
    own, random = set(variables.values()), model.basic_RVs

    def uses(inputs: Sequence[TensorVariable]) -> bool:
        return not own.isdisjoint(ancestors(inputs, blockers=random))

    others = [rv for rv in random if rv not in own and uses(rv.owner.inputs)]
    return others + [potential for potential in model.potentials if uses([potential])]


def find_likelihood(model: pm.Model, plan: Plan, variables: Variables) -> Likelihood:
    """Return a tree's data, or raise `NotStandardError`."""
    terms = _users(model, variables)
    if not terms:
        return Likelihood(np.zeros((0, plan.features), bool), np.zeros(0, np.int64), None)
    if len(terms) > 1:
        raise NotStandardError(f"it feeds several terms ({', '.join(t.name for t in terms)})")
    (label,), wanted = terms, BernoulliRV if plan.classes == 2 else CategoricalRV
    if label not in model.observed_RVs or not isinstance(label.owner.op, wanted):
        raise NotStandardError(f"{label.name} is not an observed {wanted.name.title()}")
    (p,) = label.owner.op.dist_params(label.owner)
    while p.owner is not None and isinstance(p.owner.op, ViewOp):  # a pm.Deterministic
        p = p.owner.inputs[0]
    for X, offset in _candidates(p, variables):
        if _same(p, probability(plan, X, variables, offset)):
            observed = model.rvs_to_values[label]
            if observed.ndim != p.ndim - (plan.classes > 2):
                raise NotStandardError(f"{label.name} does not have one label for each row")
            features = check_features(evaluate(X.owner.inputs[0], "its features"), plan.features)
            labels = _check_labels(
                plan, evaluate(observed, "its labels"), len(features), label.name
            )
            return Likelihood(features, labels, offset)
    raise NotStandardError(f"its output is changed on the way to {label.name}")


def _same(p: TensorVariable, rebuilt: TensorVariable) -> bool:
    """Compare two graphs. A softmax remembers a shape that freezing a model changes, so skip it."""
    found, wanted = p.owner.op, rebuilt.owner.op
    if isinstance(found, Softmax) and isinstance(wanted, Softmax) and found.axis == wanted.axis:
        p, rebuilt = p.owner.inputs[0], rebuilt.owner.inputs[0]
    return bool(equal_computations([p], [rebuilt]))


def _candidates(p: TensorVariable, variables: Variables) -> Iterator[tuple[TensorVariable, Offset]]:
    """Guess the features and the offset. Rebuilding the graph from them settles each guess."""
    offsets: list[Offset] = [None]
    if p.owner is not None and (total := p.owner.inputs[0].owner) is not None:
        last = total.inputs[-1]
        if set(variables.values()).isdisjoint(ancestors([last])):
            offsets.append(last)
    for X in filter(is_features, ancestors([p])):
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
            "A Binarizer turns other values into binary features."
        )
    return values.astype(bool, copy=False)


def _check_labels(plan: Plan, observed: np.ndarray, rows: int, name: str) -> Ints:
    if (wrong := ~np.isin(observed, range(plan.classes))).any():
        raise InputError(
            f"{name} holds {observed[wrong][0]}, but labels must be 0 to {plan.classes - 1}."
        )
    positions, _ = plan.observations(np.arange(rows))
    if positions.shape != observed.shape:
        raise InputError(
            f"X has {rows} rows, but {name} has shape {observed.shape}. Set both before sampling."
        )
    labels = np.zeros(rows, np.int64)
    labels[positions] = observed
    if not np.array_equal(labels[positions], observed):
        raise NotStandardError(f"{name} gives a row different labels in different bags")
    return labels
