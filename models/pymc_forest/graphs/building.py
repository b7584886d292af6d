"""A plan as PyMC variables, and the way from them to each row's outcome."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_forest.families.response import Response
from pymc_forest.graphs.gates import through_gates, with_groups
from pymc_forest.graphs.marks import Member, add_variable, as_amounts
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.times import TimeToEvent
from pymc_forest.variables import Variable

type Tensors = dict[str, TensorVariable]  # by role
type Offset = TensorVariable | None


def add_priors(member: Member) -> Tensors:
    """Add a model's variables to the PyMC model in context."""
    plan = member.plan
    added: Tensors = {}

    def add(variable: Variable) -> None:
        prior = variable.in_graph(getattr(pm, type(variable).__name__), added)
        added[variable.role] = add_variable(member, variable.role, prior, variable.axes)

    for variable in plan.shared_variables():
        add(variable)
    table = _split_table(plan, pt.as_tensor(plan.features_given(added)))
    split = pm.Categorical.dist(table, shape=tuple(plan.split_axes.values()), dtype="int16")
    added["split"] = add_variable(member, "split", split, plan.split_axes)
    for variable in plan.leaf_variables():
        add(variable)
    return added


def _split_table(plan: Plan, feature: TensorVariable) -> TensorVariable:
    """Return each node's probabilities of the features and, last, of stopping."""
    stop, given = plan.stop[:, : plan.branches, None], plan.given[:, : plan.branches, None]
    if len(plan.feature) == 1 and (stop == stop[0]).all() and (given == given[0]).all():
        stop, given = stop[:1], given[:1]  # one table serves all the trees
    choice = pm.math.switch(given < 0, feature[:, None], pt.eq(given, np.arange(plan.features)))
    table = pt.concatenate([(1 - stop) * choice, stop], axis=-1)
    return table[0] if len(stop) == 1 else table


def _terms(plan: Plan, X: TensorVariable, variables: Tensors) -> TensorVariable:
    X = with_groups(plan, X, variables.get("group"))
    leaf = plan.term(plan.leaf_kind.join(variables, pm.math), lambda by_tree: by_tree[:, None])
    return through_gates(plan, X, variables["split"], leaf)


def total(plan: Plan, X: TensorVariable, variables: Tensors, offset: Offset) -> TensorVariable:
    """Return what each row's leaves add up to."""
    return plan.total(_terms(plan, X, variables), X, variables, offset)


def output(plan: Plan, X: TensorVariable, variables: Tensors, offset: Offset) -> TensorVariable:
    """Return the parameters of each observation's distribution; of a mixture, each tree's."""
    if plan.observes_mixture:
        return _terms(plan, X, variables)
    return plan.link(total(plan, X, variables, offset), pm.math)


def distribution_named(name: str) -> Any:
    """Return a distribution of PyMC's, or the one that it lacks."""
    return TimeToEvent if name == TimeToEvent.__name__ else getattr(pm, name)


def distribution(
    plan: Plan, parameters: TensorVariable, variables: Tensors, exposure: TensorVariable | None
) -> tuple[Any, dict[str, Any]]:
    """Return PyMC's distribution of the outcomes, and its arguments."""
    family, kind = plan.family, distribution_named(plan.family.distribution)
    if exposure is not None:
        parameters = family.exposed(parameters, plan.by_observation(exposure))
    if not plan.observes_mixture:
        return kind, family.arguments(parameters)
    trees = kind.dist(**family.arguments(parameters.swapaxes(0, 1)))
    return pm.Mixture, {"w": pt.as_tensor(plan.weights(variables)), "comp_dists": trees}


def observe(
    name: str, plan: Plan, parameters: TensorVariable, variables: Tensors, response: Response
) -> None:
    """Add the outcomes, with any data ``exposure``, and a potential for any row weights."""
    model, (rows, dims) = pm.modelcontext(None), plan.observations(len(response))
    for dim, length in zip(dims, rows.shape, strict=True):
        if dim not in model.dim_lengths:
            model.add_coord(dim, length=length)
    exposure = None
    if response.exposure is not None:
        exposure = as_amounts(pm.Data("exposure", response.exposure, dims="row"))
    kind, arguments = distribution(plan, parameters, variables, exposure)
    outcome = kind(name, **arguments, observed=response.values[rows], dims=dims)
    if response.row_weights is not None:
        weights = as_amounts(pt.as_tensor(response.row_weights))
        pm.Potential("row_weights", repeats(plan, outcome, model.rvs_to_values[outcome], weights))


def repeats(
    plan: Plan, outcome: TensorVariable, observed: TensorVariable, weights: TensorVariable
) -> TensorVariable:
    """Return the log-likelihood of each row's copies but the first, which the outcome has."""
    return pt.sum((plan.observation_weights(weights) - 1) * pm.logp(outcome, observed))
