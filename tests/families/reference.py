"""Every model of every family, written again with SciPy. It reads a plan's arrays and no more.

Values are by role, as the PyMC variables have them, with a leading axis of draws.
"""

import numpy as np
from scipy import stats
from scipy.special import logsumexp, softmax

from pymc_forest.arguments import DIGITS
from pymc_forest.features.conditions import Features
from pymc_forest.features.targets.target import Target
from pymc_forest.graphs.sums import SumPlan
from pymc_forest.samplers.single.bagged import BaggedPlan
from pymc_forest.samplers.table import Packed
from pymc_forest.specs.problem import Problem
from tests import oracles
from tests.sampling.additive.likelihoods import DISTRIBUTIONS

# SciPy's form of each prior that a sum of trees declares, from PyMC's parameters.
_DECLARED = {
    "Normal": stats.norm,
    "Gamma": lambda shape, rate: stats.gamma(shape, scale=1 / rate),
    "LogNormal": lambda mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
}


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
    if not isinstance(plan, SumPlan):
        if name == "normal":
            yield "leaf_variance", stats.invgamma(prior[2], scale=prior[3])
            yield "leaf_mean", stats.norm(prior[0], np.sqrt(values["leaf_variance"] / prior[1]))
        elif name == "poisson":
            yield "leaf", stats.gamma(prior[0], scale=1 / prior[1])
        else:
            yield "leaf", stats.beta(prior[1], prior[0])
        return
    yield "leaf", stats.norm()
    for variable in plan.shared_variables():
        if variable.role == "column_prob":
            yield variable.role, stats.dirichlet(column_prior(plan)[0])
        elif variable.role == "ramp":
            yield "ramp", stats.norm(0, values["ramp_scale"][..., plan.ramp_source[:, 2]])
        elif variable.role == "level_effect":
            spreads = values["level_spread"].repeat(plan.clusters[:, 1], axis=-1)
            yield "level_effect", stats.t(4, scale=spreads)
        elif variable.role != "group":
            yield variable.role, _DECLARED[type(variable).__name__](*variable.parameters(values))


def column_prior(plan):
    """Return the open columns' pseudo-counts, and the features' shares (column, feature)."""
    share = (plan.column == np.unique(plan.column[plan.feature[0] > 0])[:, None]) * plan.feature[0]
    mass = share.sum(axis=1)
    return plan.column_concentration * len(mass) * mass, share / mass[:, None]


def _choices(plan, values):
    feature = values["column_prob"] @ column_prior(plan)[1] if "column_prob" in values else None
    for tree, node in np.ndindex(plan.trees, plan.branches):
        yield tree, node, oracles.choices(plan, tree, node, feature)


def draw_prior(plan, rng, size):
    """Draw every variable. The trees' have an axis of trees, even if there is only one."""
    values = {}
    for role, prior in _priors(plan, values):
        shape = (size, plan.trees, plan.nodes) if role.startswith("leaf") else size
        if role not in ("weight", "column_prob") and shape == size:
            shape = (size, *plan.axes()[role].values())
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


def totals(plan, values, X):
    """Return the parts (draw, row, part) of a sum of trees."""
    z = np.take_along_axis(values["leaf"], oracles.route(values["split"], X), axis=2)
    size, named = len(z), plan.first_sum
    total = np.tile(plan.base, (size, len(X), 1))
    own = values["scale"] if "scale" in values else np.full(size, plan.scale)
    own = np.broadcast_to(own.reshape(size, -1), (size, len(plan.base) - named))
    scales = [values.get(f"{plan.named[0]}_scale") for _ in range(named)] + [*own.T]
    if "odds_scale" in values:
        scales[1] = values["odds_scale"]
    if named:
        intercepts = np.hstack([values[name].reshape(size, -1) for name in plan.named])
        total[..., :named] += np.log(intercepts)[:, None]
    code = plan.stair if len(plan.stair) else 0 * plan.part
    for part in np.unique(plan.part):
        trees = z[:, (plan.part == part) & (code == 0)]
        factor = plan.gains[part] * scales[part] / np.sqrt(trees.shape[1])
        total[..., part] += factor[:, None] * trees.sum(axis=1)
    nodes, hosts = oracles.route(values["split"], X), sorted(set(plan.part[code != 0]))
    for tree in np.flatnonzero(code):
        part, column = plan.part[tree], abs(code[tree])
        count = np.sum((plan.part == part) & (np.abs(code) == column))
        scale = values["stair_scale"][:, hosts.index(part), column - 1, None] / count / 0.1978
        height = (z[:, tree] - 0.5).clip(0) * np.isnan(plan.fixed[tree, nodes[:, tree]])
        total[..., part] += np.sign(code[tree]) * scale * height
    for at, (first, digits, _) in enumerate(plan.ramp_source):
        low, high, centre, unit = plan.ramp_shape[at]
        number = X[:, first : first + digits] @ 2 ** np.arange(digits)
        value = np.where((number > 0) | (digits == 1), (number.clip(low, high) - centre) / unit, 0)
        total[..., named:] += values["ramp"][:, None, :, at] * value[:, None]
    for at, (first, _) in enumerate(plan.clusters):
        place = plan.clusters[:at, 1].sum() + X[:, first : first + DIGITS] @ 2 ** np.arange(DIGITS)
        total[..., named:] += values["level_effect"][..., place].swapaxes(1, 2)
    return total


def components(plan, values, X, exposure=None, offset=0):
    """Return SciPy's distribution (draw, component, row), and the components' weights."""
    name, size = plan.family.name, len(values["split"])
    exposure = 1 if exposure is None else exposure
    if isinstance(plan, SumPlan):
        parts = np.moveaxis(totals(plan, values, X) + offset, -1, 0)[:, :, None]
        return DISTRIBUTIONS[name](plan, exposure, *parts), np.ones((size, 1, 1))
    nodes = oracles.route(values["split"], X)

    def leaves(role, given):
        return np.take_along_axis(np.where(np.isnan(given), values[role], given), nodes, axis=2)

    weights = values.get("weight", np.full((size, plan.trees), 1 / plan.trees))[..., None]
    if name == "normal":
        variance = leaves("leaf_variance", np.nan)
        return stats.norm(leaves("leaf_mean", plan.fixed[..., 1]), np.sqrt(variance)), weights
    leaf = leaves("leaf", plan.fixed)
    return stats.poisson(leaf * exposure) if name == "poisson" else stats.bernoulli(leaf), weights


def log_densities(distribution, y):
    return (distribution.logpmf if hasattr(distribution, "logpmf") else distribution.logpdf)(y)


def pointwise(plan, values, X, y, exposure=None, offset=0):
    """Return the predictive log-probabilities (draw, row) of outcomes (row,) or (draw, row)."""
    distribution, weights = components(plan, values, X, exposure, offset)
    return logsumexp(log_densities(distribution, y[..., None, :]), axis=1, b=weights)


def log_likelihood(plan, values, X, response):
    """Return each draw's log-likelihood."""
    if not isinstance(plan, BaggedPlan):
        return pointwise(plan, values, X, response.values, response.exposure) @ response.weights
    each = log_densities(components(plan, values, X, response.exposure)[0], response.values)
    return (each * (plan.bag_share if plan.bag_share.size else plan.in_bag)).sum(
        1
    ) @ response.weights


def means(plan, values, X):
    """Return the mean (draw, row) for one unit of exposure."""
    distribution, weights = components(plan, values, X)
    return (distribution.mean() * weights).sum(axis=1)


def draw_outcomes(plan, values, X, exposure, rng, offset=0):
    """Return an outcome (draw, row)."""
    distribution, weights = components(plan, values, X, exposure, offset)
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


def assert_matches_weighed_prior(plan, X, response, describe, start=start_chain):
    """Compare a chain's means of ``describe(values)`` with those of importance sampling."""
    rng, found, log_weights = np.random.default_rng(0), [], []
    for _ in range(10):
        values = draw_prior(plan, rng, 60_000)
        every = log_likelihood(plan, values, X, response)
        counts = every > every.max() - 20  # the rest have next to none of the weight
        found.append(describe({role: drawn[counts] for role, drawn in values.items()}))
        log_weights.append(every[counts])
    found, weights = np.concatenate(found), softmax(np.concatenate(log_weights))
    assert 1 / (weights @ weights) > 300, "too few of the prior's draws count"
    expected = weights @ found
    error = np.sqrt(weights**2 @ (found - expected) ** 2)

    chain = start(plan, X, response, point_of(plan, draw_prior(plan, rng, 1), 0), 2)
    values, reported = run(chain, rng, 8000)
    if plan.family.name != "term":  # which leaves that to its model
        np.testing.assert_allclose(reported, log_likelihood(plan, values, X, response))
    found = describe(values)
    batches = found.reshape(oracles.BATCHES, -1, len(expected)).mean(axis=1)
    error = np.sqrt(error**2 + batches.var(axis=0, ddof=1) / oracles.BATCHES)
    z = np.abs(batches.mean(axis=0) - expected) / (error + 1e-9)
    assert z.max() < stats.t.isf(oracles.FALSE_ALARM / 2 / len(z), oracles.BATCHES - 1)
    assert (error <= 0.12 * found.std(axis=0) + 1e-9).all(), "the errors are too wide to show much"


def run(chain, rng, draws, tune=100):
    """Return a chain's values, and the log-likelihoods that it reports.

    Edits leave scratch values in unreached leaves, so as in a step those are first drawn afresh.
    """
    points, reported, of_unreached = [], [], np.random.default_rng(0)
    for draw in range(-tune, draws):
        reported.append(chain.advance(rng, draw < 0))
        chain.state.complete(of_unreached)
        points.append(chain.state.write())
    return values_of(chain.plan, points[tune:]), reported[tune:]
