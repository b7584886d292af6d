"""Plans and chains for the cases of `likelihoods`, without PyMC."""

import numpy as np

from pymc_forest import ProductForest
from pymc_forest.families.response import Response
from pymc_forest.features.conditions import Features
from pymc_forest.features.targets.target import Target
from pymc_forest.specs.problem import Problem
from tests import oracles
from tests.families import reference
from tests.sampling.additive.likelihoods import CASES, DISTRIBUTIONS

# More outcomes pin an average over the rows so closely that no right chain seems to move it.
_FEW_ROWS = 20


def response_of(name, row_weights=None):
    """Return a case's five rows."""
    family, y, exposure, *_ = CASES[name]
    return Response(np.array(y, family.dtype), row_weights, exposure and np.array(exposure))


def plan_of(name, columns, spec=None, **options):
    """Return a case's arrays. ``columns`` has a letter for each feature."""
    options |= {"monotone": {columns[-1]: CASES[name].monotone}}
    family, spec = CASES[name].family, spec or ProductForest(**{"split_decay": 0.5} | options)
    features = Features(tuple("abcdefghijkl"[: len(columns)]), tuple(columns))
    if family.name == "term":
        return spec._plan(Problem.of_term(features, "f", 1.2, CASES[name].shape))
    centre = family.centre(response_of(name))
    plan = spec._plan(Problem(features, Target("y", family.classes), family, centre))
    if CASES[name].is_calmed:
        plan.intercept_prior[0, 1] /= 3
        plan.scale_prior[0, 1] *= 3
    return plan


class Model:
    """A term's likelihood, from a function of its values (row, part) to the rows' log-densities."""

    def __init__(self, by_row):
        self.by_row = by_row

    def log_density(self, values):
        return self.by_row(values).sum()

    def slope(self, values):
        here = self.by_row(values)
        steps = 1e-6 * np.eye(values.shape[1])
        return np.transpose([self.by_row(values + step) - here for step in steps]) / 1e-6


def start_chain(plan, X, response, point, sweeps):
    """Return a chain, standing at a point. A term's is given its model, and few visits a sweep."""
    if plan.family.name != "term":
        return reference.start_chain(plan, X, response, point, sweeps)
    chain = reference.start_chain(plan, X, Response(np.zeros(len(X))), point, sweeps)
    chain.model = Model(
        lambda values: (
            response.weights * DISTRIBUTIONS["term"](plan, 1, *values.T).logpdf(response.values)
        )
    )
    for own in (chain.kernel, *chain.flights):
        own.blocks.sweep[:] = 8
    return chain


def describe(plan, values, X):
    """Return functions (draw, quantity) of the reached variables, all with light tails."""
    split, size = oracles.reached_only(plan, values["split"]), len(values["split"])
    leaves = oracles.count_leaves(plan, split)
    z = np.take_along_axis(
        values["leaf"] * ~plan.is_given, oracles.route(values["split"], X), axis=2
    )
    total = np.arcsinh(reference.totals(plan, values, X) - plan.base)
    quantities = [total[:, :5]]
    if len(X) <= _FEW_ROWS:
        quantities += [total.mean(axis=1), np.square(total).mean(axis=1)]
    for part in np.unique(plan.part):
        own = plan.part == part
        quantities += [
            (split[:, own, :3, None] == np.arange(plan.features + 1)).mean(axis=1),
            leaves[:, own].mean(axis=1),
            z[:, own].mean(axis=(1, 2)),
            np.square(z[:, own]).mean(axis=(1, 2)),
        ]
    for variable in plan.shared_variables():
        held = np.arcsinh(variable.hold(values[variable.role]))
        quantities += [held, np.square(held)]
    if "column_prob" in values:
        uses = (split == plan.features - 1).sum(axis=(1, 2))
        quantities.append((values["column_prob"][:, -1] - 0.5) * uses)
    return np.hstack([np.reshape(quantity, (size, -1)) for quantity in quantities])


def describe_fit(plan, values, X, y, exposure, offset=0):
    """Add functions of the outcomes."""
    logs = np.arcsinh(reference.pointwise(plan, values, X, y, exposure, offset))
    return np.c_[
        describe(plan, values, X), logs[:, :5], *[logs.mean(axis=1)] * (len(X) <= _FEW_ROWS)
    ]
