"""Put a description into a PyMC model. Of the specs, only this and `inputs` need PyMC."""

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable

import pymc_forest.steps.assignment  # noqa: F401  (registers the steps)
from pymc_forest.arguments import MAX_TREES, number, whole_number
from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.graphs.building import Tensors, add_priors, observe, output, total
from pymc_forest.graphs.marks import Member, as_features, as_term
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.recognition import NotStandardError, evaluate
from pymc_forest.kernels.arrays import Bools
from pymc_forest.specs.inputs import encode
from pymc_forest.specs.problem import Problem

if TYPE_CHECKING:
    from pymc_forest.specs.base import Spec


class _Registering(Member):
    """Unpickling a model imports this module for this class, and so registers the steps."""


@dataclass(frozen=True, eq=False)
class Embedded(_Registering):
    """Trees in someone else's model, with what it takes to extract them."""

    spec: "Spec"
    problem: Problem
    X: TensorVariable  # the binary features
    rows_checksum: int | None  # of their first values, unless those are random
    has_shape: bool  # whether it is a term that gives each row several values

    def checksum(self) -> int:
        """Return a number by which a posterior tells whether a model's trees mean the same."""
        arrays = [np.asarray(getattr(self.plan, name), np.float32) for name in self.plan.rules(0)]
        names = ascii(self.problem.features.names).encode()
        return zlib.crc32(b"".join([names, *(array.tobytes() for array in arrays)])) >> 1


def _add(
    name: str,
    spec: "Spec",
    problem: Problem,
    plan: Plan,
    X: TensorVariable,
    has_shape: bool = False,
) -> Tensors:
    try:
        rows_checksum = checksum_of_rows(evaluate(X, "X"))
    except NotStandardError:
        rows_checksum = None
    member = Embedded(name, plan, spec, problem, X, rows_checksum, has_shape)
    pm.Data(f"{name}_checksum", np.array(member.checksum()))
    return add_priors(member)


def checksum_of_rows(features: np.ndarray) -> int:
    """Tell one matrix of binary features from another."""
    return zlib.crc32(np.packbits(features != 0).tobytes())


def build_model(name: str, plan: Plan, features: Bools, response: Response) -> pm.Model:
    """Return the model of a fit: data ``X``, the trees' variables, and the outcome ``y``."""
    # With no parent, a fit made inside a user's own model adds nothing to it.
    with pm.Model(model=None) as model:
        X = pm.Data("X", features, dims=("row", "feature"))
        variables = add_priors(_Registering(name, plan))
        parameters = output(plan, as_features(X, plan.features), variables, None)
        observe("y", plan, parameters, variables, response)
    return model


def embed(
    name: str, spec: "Spec", X: Any, features: Any, classes: int, base_rate: Any, offset: Any = None
) -> TensorVariable:
    """Check the arguments of ``prior``, then add the model."""
    encoding, X = encode(name, spec, X, features, of_term=False)
    plan = spec._plan(problem := Problem.described(encoding, classes, base_rate))
    if offset is not None:
        offset = _offset(offset, (X.type.shape[0], *plan.family.shape))
    variables = _add(name, spec, problem, plan, X)
    return output(plan, as_features(X, plan.features), variables, offset)


def embed_term(
    name: str, spec: "Spec", X: Any, features: Any, scale: Any, shape: Any
) -> TensorVariable:
    """Check the arguments of ``term``, then add the model."""
    if isinstance(scale, Variable):
        raise InputError("scale must be a plain number. To learn one, multiply the term by it.")
    scale = number("scale", scale, 0, ends=False)
    parts = 1 if shape is None else whole_number("shape", shape, 1, MAX_TREES)
    encoding, X = encode(name, spec, X, features, of_term=True)
    plan = spec._plan(problem := Problem.of_term(encoding, name, scale, parts))
    variables = _add(name, spec, problem, plan, X, shape is not None)
    sums = total(plan, as_features(X, plan.features), variables, None)
    values = as_term(sums[:, None] if parts == 1 else sums, variables["split"])
    return values[:, 0] if shape is None else values


def _offset(offset: Any, wanted: tuple[int | None, ...]) -> TensorVariable:
    """Give the offset as many axes as the log-odds have."""
    tensor = pt.as_tensor(offset if isinstance(offset, Variable) else np.asarray(offset, float))
    fits = tensor.ndim in (0, len(wanted)) and all(
        None in (size, needed) or size in (1, needed)
        for size, needed in zip(tensor.type.shape, wanted, strict=False)
    )
    if not fits:
        raise InputError(f"offset has shape {tensor.type.shape}, but must be a scalar or {wanted}.")
    return pt.shape_padleft(tensor, len(wanted) - tensor.ndim)
