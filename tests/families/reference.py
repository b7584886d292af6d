"""Every model of every family, written again with SciPy. It reads a plan's arrays and no more.

Values are by role, as the PyMC variables have them, with a leading axis of draws.
"""

import numpy as np
from pymc_forest.specs.columns import ColumnPlan
from scipy import stats
from scipy.special import expit, logit, logsumexp

from pymc_forest.features.conditions import Features
from pymc_forest.features.targets.target import Target
from pymc_forest.samplers.single.bagged import BaggedPlan
from pymc_forest.samplers.table import Packed
from pymc_forest.specs.problem import Problem
from tests import oracles


def plan_of(spec, family, response, features=2):
    """Return a description's arrays. The features are a, b, ..., each a column of its own."""
    names, target = tuple("abcd"[:features]), Target("y", family.classes)
    rows = len(response), response.row_weights
    return spec._plan(
        Problem(Features(names, names), target, family, family.centre(response), *rows)
    )


def _priors(plan, values):
    """Yield each continuous variable's role and distribution, in an order in which to draw them."""
    name, prior = plan.family.name, plan.leaf_prior
    if getattr(plan, "weight_concentration", 0):
        yield "weight", stats.dirichlet(np.full(plan.trees, plan.weight_concentration))
    if not isinstance(plan, ColumnPlan):
        if name == "normal":
            yield "leaf_variance", stats.invgamma(prior[2], scale=prior[3])
            yield "leaf_mean", stats.norm(prior[0], np.sqrt(values["leaf_variance"] / prior[1]))
        elif name == "poisson":
            yield "leaf", stats.gamma(prior[0], scale=1 / prior[1])
        else:
            yield "leaf", stats.beta(prior[1], prior[0])
        return
    yield (
        "column_prob",
        stats.dirichlet(plan.column_concentration * plan.features * plan.feature[0]),
    )
    if name == "categorical":
        yield "concentration", stats.lognorm(plan.concentration_spread, scale=prior[0])
        c = plan.least_concentration + values["concentration"][:, None, None]
        yield "leaf", stats.beta(c, c)
        return
    yield "leaf", stats.norm()
    for role in ("scale", "noise_scale"):
        if role in plan.axes():
            shape, rate = getattr(plan, f"{role}_prior")
            yield role, stats.gamma(shape, scale=1 / rate)
    for role in ("noise", "dispersion"):
        if role in plan.axes():
            centre, spread = getattr(plan, f"{role}_prior")
            yield role, stats.lognorm(spread, scale=np.exp(centre))


def _choices(plan, values):
    for tree, node in np.ndindex(plan.trees, plan.branches):
        yield tree, node, oracles.choices(plan, tree, node, values.get("column_prob"))


def draw_prior(plan, rng, size):
    """Draw every variable. The trees' have an axis of trees, even if there is only one."""
    values = {}
    for role, prior in _priors(plan, values):
        shape = (size, plan.trees, plan.nodes) if role.startswith("leaf") else size
        values[role] = prior.rvs(size=shape, random_state=rng)
    values["split"] = np.empty((size, plan.trees, plan.branches), np.int16)
    for tree, node, p in _choices(plan, values):
        values["split"][:, tree, node] = (p.cumsum(-1)[..., :-1] <= rng.random((size, 1))).sum(-1)
    return values


def log_prior(plan, values):
    """Return the density of the one draw in ``values``."""
    total = 0.0
    for role, prior in _priors(plan, values):
        total += np.sum(
            prior.logpdf(values[role][0] if role in ("weight", "column_prob") else values[role])
        )
    for tree, node, p in _choices(plan, values):
        total += np.log(np.ravel(p)[values["split"][0, tree, node]])
    return total


def components(plan, values, X, exposure=None):
    """Return SciPy's distribution (draw, component, row), and the components' weights."""
    name, nodes = plan.family.name, oracles.route(values["split"], X)
    exposure = 1 if exposure is None else exposure

    def leaves(role, given):
        return np.take_along_axis(np.where(np.isnan(given), values[role], given), nodes, axis=2)

    def by_draw(role):
        return values[role][:, None, None]

    if not isinstance(plan, ColumnPlan):
        weights = values.get("weight", np.full((len(nodes), plan.trees), 1 / plan.trees))[..., None]
        if name == "normal":
            variance = leaves("leaf_variance", np.nan)
            return stats.norm(leaves("leaf_mean", plan.fixed[..., 1]), np.sqrt(variance)), weights
        leaf = leaves("leaf", plan.fixed)
        return stats.poisson(leaf * exposure) if name == "poisson" else stats.bernoulli(
            leaf
        ), weights
    leaf, one = leaves("leaf", np.nan), np.ones((len(nodes), 1, 1))
    if name == "categorical":
        return stats.bernoulli(expit(plan.base + logit(leaf).sum(axis=1, keepdims=True))), one

    def term(role, trees):
        return by_draw(role) * trees.sum(axis=1, keepdims=True) / np.sqrt(trees.shape[1])

    if name == "normal":
        mean, noise = np.split(leaf, [-plan.noise_trees], axis=1)
        variance = plan.least_variance + by_draw("noise") ** 2 / np.exp(term("noise_scale", noise))
        return stats.norm(plan.base[1] + term("scale", mean), np.sqrt(variance)), one
    mean = exposure * np.exp(plan.base.flat[-1] + term("scale", leaf))
    if name == "poisson":
        return stats.poisson(mean), one
    return stats.nbinom(by_draw("dispersion"), 1 / (1 + mean / by_draw("dispersion"))), one


def _log_densities(distribution, y):
    return (distribution.logpmf if hasattr(distribution.dist, "pmf") else distribution.logpdf)(y)


def pointwise(plan, values, X, y, exposure=None):
    """Return the predictive log-probabilities (draw, row) of outcomes (row,) or (draw, row)."""
    distribution, weights = components(plan, values, X, exposure)
    return logsumexp(_log_densities(distribution, y[..., None, :]), axis=1, b=weights)


def log_likelihood(plan, values, X, response):
    """Return each draw's log-likelihood."""
    if not isinstance(plan, BaggedPlan):
        return pointwise(plan, values, X, response.values, response.exposure) @ response.weights
    each = _log_densities(components(plan, values, X, response.exposure)[0], response.values)
    return (each * (plan.bag_share if plan.bag_share.size else plan.in_bag)).sum(
        1
    ) @ response.weights


def means(plan, values, X):
    """Return the mean (draw, row) for one unit of exposure."""
    distribution, weights = components(plan, values, X)
    return (distribution.mean() * weights).sum(axis=1)


def draw_outcomes(plan, values, X, exposure, rng):
    """Return an outcome (draw, row)."""
    distribution, weights = components(plan, values, X, exposure)
    every = distribution.rvs(random_state=rng)
    chosen = (np.log(weights) + rng.gumbel(size=every.shape)).argmax(axis=1, keepdims=True)
    return np.take_along_axis(every, chosen, axis=1)[:, 0].astype(plan.family.dtype)


def _variables(plan):
    return *plan.leaf_variables(), *plan.shared_variables()


def point_of(plan, values, draw):
    """Return one draw on the scales of PyMC's samplers."""
    own = {
        role: np.reshape(values[role][draw], [*axes.values()]) for role, axes in plan.axes().items()
    }
    return {"split": own["split"]} | {v.role: v.free(v.hold(own[v.role])) for v in _variables(plan)}


def values_of(plan, points):
    """Undo `point_of` for a list of draws."""
    found = {role: np.array([point[role] for point in points]) for role in points[0]}
    found |= {v.role: v.natural(v.from_free(found[v.role])) for v in _variables(plan)}
    trees = ("split", *(v.role for v in plan.leaf_variables()))
    return found | {role: found[role].reshape(len(points), plan.trees, -1) for role in trees}


def start_chain(plan, X, response, point, sweeps):
    """Return a model's chain, standing at a point."""
    chain = plan.chain(plan, Packed.of(plan, X, response), sweeps)
    chain.state.read(point)
    return chain
