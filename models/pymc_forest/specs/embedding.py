"""Put a description into a PyMC model. This is the only module of the specs that needs PyMC."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable

import pymc_forest.sampling.assignment  # noqa: F401  (registers the step)
from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Features
from pymc_forest.graphs.building import Offset, add_priors, observe, output
from pymc_forest.graphs.marks import Member, as_features
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.recognition import NotStandardError, check_features, evaluate
from pymc_forest.kernels.arrays import Bools
from pymc_forest.specs.problem import Problem


class _Embedded(Member):
    """Unpickling a model imports this module for this class, and so registers the step."""


def _add(name: str, plan: Plan, X: TensorVariable, offset: Offset = None) -> TensorVariable:
    """Add a plan's variables to the model in context, and return the rows' parameters."""
    return output(plan, as_features(X, plan.features), add_priors(_Embedded(name, plan)), offset)


def build_model(name: str, plan: Plan, features: Bools, response: Response) -> pm.Model:
    """Return the model of a fit: data ``X``, the trees' variables, and the outcome ``y``."""
    # With no parent, a fit made inside a user's own model adds nothing to it.
    with pm.Model(model=None) as model:
        X = pm.Data("X", features, dims=("row", "feature"))
        variables = add_priors(_Embedded(name, plan))
        parameters = output(plan, as_features(X, plan.features), variables, None)
        observe("y", plan, parameters, variables, response)
    return model


def embed(
    name: str,
    plan_for: Callable[[Problem], Plan],
    X: Any,
    features: Any,
    classes: int,
    base_rate: Any,
    offset: Any = None,
) -> TensorVariable:
    """Check the arguments of ``prior``, then add the model."""
    if features is None and isinstance(X, pd.DataFrame):
        features = X.columns
    values = _present_values(X)
    if len(shape := X.type.shape if values is None else values.shape) != 2:
        raise InputError(f"X must have shape (rows, features), not {shape}.")
    encoding = _encoding(features, shape[1])
    plan = plan_for(Problem.described(encoding, classes, base_rate))
    if values is not None:
        values = check_features(values, plan.features)
    if offset is not None:
        offset = _offset(offset, (shape[0], *plan.family.shape))
    return _add(name, plan, X if isinstance(X, Variable) else pt.as_tensor(values), offset)


def _present_values(X: Any) -> np.ndarray | None:
    """Return the features' values, or None if they are random variables."""
    if isinstance(X, Variable):
        try:
            return evaluate(X, "X")
        except NotStandardError:
            return None
    try:
        values = np.asarray(X)
        return values if values.dtype.kind in "biuf" else values.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must hold only 0 and 1 ({error}). Use a Binarizer.") from error


def _encoding(features: Any, width: int | None) -> Binarizer | Features:
    if isinstance(features, Binarizer | Features):
        return features
    if features is None and width is None:
        raise InputError("The number of X's columns is not known. Name them with features=.")
    names = tuple(map(str, range(width or 0) if features is None else features))
    return Features(names, names)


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
