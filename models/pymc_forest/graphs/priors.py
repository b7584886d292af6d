"""The random variables of each model."""

from functools import singledispatch

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_forest.graphs.marks import Member, add_variable
from pymc_forest.graphs.plans import MixturePlan, Plan, ProductPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.hyper import LEAST_C

type Variables = dict[str, TensorVariable]  # by role


@singledispatch
def add_priors(plan: Plan, member: Member) -> Variables:
    """Add a model's variables to the PyMC model in context."""
    return _add_trees(member, pt.as_tensor(plan.feature), plan.alpha)


@add_priors.register
def _(plan: MixturePlan, member: Member) -> Variables:
    variables = _add_trees(member, pt.as_tensor(plan.feature), plan.alpha)
    if "weight" in plan.shapes():
        weight = pm.Dirichlet.dist(np.full(plan.trees, plan.weight_concentration))
        variables["weight"] = _add(member, "weight", weight)
    return variables


@add_priors.register
def _(plan: ProductPlan, member: Member) -> Variables:
    c = pm.LogNormal.dist(np.log(plan.alpha[0]), plan.concentration_spread)
    variables = {"concentration": _add(member, "concentration", c)}
    feature = pt.as_tensor(plan.feature)
    if "column_prob" in plan.shapes():
        columns = plan.open_columns()
        variables["column_prob"] = _add(member, "column_prob", pm.Dirichlet.dist(columns.alpha))
        feature = (variables["column_prob"][columns.place] * columns.share)[None]
    alpha = (LEAST_C + variables["concentration"]) * np.ones(plan.classes)
    return variables | _add_trees(member, feature, alpha)


def _add_trees(
    member: Member, feature: TensorVariable, alpha: TensorVariable | Floats
) -> Variables:
    plan, shapes = member.plan, member.plan.shapes()
    split = pm.Categorical.dist(_split_table(plan, feature), shape=shapes["split"], dtype="int16")
    if plan.classes == 2:
        leaf = pm.Beta.dist(alpha[1], alpha[0], shape=shapes["leaf"])
    else:
        leaf = pm.Dirichlet.dist(alpha, shape=shapes["leaf"])
    return {"split": _add(member, "split", split), "leaf": _add(member, "leaf", leaf)}


def _split_table(plan: Plan, feature: TensorVariable) -> TensorVariable:
    """Return each node's probabilities of the features and, last, of stopping."""
    stop, given = plan.stop[:, : plan.branches, None], plan.given[:, : plan.branches, None]
    if len(plan.feature) == 1 and (stop == stop[0]).all() and (given == given[0]).all():
        stop, given = stop[:1], given[:1]  # one table serves all the trees
    choice = pm.math.switch(given < 0, feature[:, None], pt.eq(given, np.arange(plan.features)))
    table = pt.concatenate([(1 - stop) * choice, stop], axis=-1)
    return table[0] if len(stop) == 1 else table


def _add(member: Member, role: str, distribution: TensorVariable) -> TensorVariable:
    model, shape = pm.modelcontext(None), member.plan.shapes()[role]
    dims = member.plan.dims(model.name_for(member.name))[role]
    for dim, length in zip(dims, shape, strict=True):
        if dim not in model.coords:
            model.add_coord(dim, range(length))
    return add_variable(member, role, distribution, dims)
