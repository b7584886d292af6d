"""The Gammas and Student's t: their mathematics against SciPy, and their graphs and chains."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import softmax

import pymc_forest as pmf
from pymc_forest.families.base import Noise
from pymc_forest.families.catalogue import FAMILIES
from pymc_forest.families.normal import Normal
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.features.conditions import Features
from pymc_forest.features.targets.measurement import Measurement
from pymc_forest.graphs.recognition import find_likelihood, members
from pymc_forest.kernels.predicting.listing import Listing, locate
from pymc_forest.samplers.routing import Rows, Sums, predictive
from pymc_forest.samplers.state import State
from pymc_forest.samplers.table import Packed
from pymc_forest.specs.embedding import build_model
from pymc_forest.specs.problem import Problem

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1], [0, 0]], bool)
YEARS = np.array([0.3, 1, 2.5, 0.7, 1, 4])
RESPONSES = {
    "student_t": Response(np.array([0.1, -0.4, 2, 2.4, 6, 0.3]), np.array([1, 2, 1, 1, 1, 0.5])),
    "gamma": Response(np.array([0.2, 1.5, 9, 1.1, 4, 3]), None, YEARS),
    "hurdle_gamma": Response(np.array([0, 0, 9, 1.1, 0, 3]), None, YEARS),
}
each_family = pytest.mark.parametrize("name", RESPONSES)


def scipys(name, parameters):
    """Return the probability of a zero, and the distribution of the other outcomes."""
    square, *middle, mean = np.moveaxis(parameters, -1, 0)
    if name == "student_t":
        return 0, stats.t(middle[0], mean, square**0.5)
    zero = np.exp(-middle[0]) if middle else 0
    return zero, stats.gamma(1 / square, scale=square * mean / (1 - zero))


def log_density(name, parameters, values):
    zero, rest = scipys(name, parameters)
    return np.log(np.where(values == 0, zero, (1 - zero) * rest.pdf(np.where(values, values, 1))))


def parameters_of(name, shape):
    low = {"student_t": [0.2, 4.5, -3], "gamma": [0.05, 0.1], "hurdle_gamma": [0.05, 0.05, 0.1]}
    return low[name] + 2 * np.random.default_rng(0).random((*shape, len(low[name])))


def plan_of(name, **noise):
    response = RESPONSES[name]
    family = FAMILIES[name]((), None if response.exposure is None else "years")
    family = replace(family, noise=Noise(least=0.3, **noise))
    problem = Problem(Features(("a", "b"), ("a", "b")), Measurement("y"), family, np.zeros(0))
    problem = replace(problem, centre=family.centre(response))
    return pmf.ProductForest(trees=2, max_depth=2)._plan(problem)


def distributions(plan, draws, exposure):
    split, leaf = (np.concatenate([draw[part] for draw in draws]) for part in range(2))
    locate(listing := Listing.blank(split, len(draws) * plan.trees), plan.nodes)
    shared = {role: np.array([draw.shared[role] for draw in draws]) for role in draws[0].shared}
    rows = Rows.of(plan, X)._replace(exposure=exposure)
    return predictive(plan, Sums.of(plan, listing, leaf, shared), rows)


@each_family
def test_the_density_the_cdf_and_the_moments_are_scipys(name):
    family, parameters, values = FAMILIES[name](), parameters_of(name, [6]), RESPONSES[name].values
    zero, rest = scipys(name, parameters)
    expected = log_density(name, parameters, values)
    np.testing.assert_allclose(family.log_likelihood(parameters, values), expected)
    np.testing.assert_allclose(family.cdf(parameters, values), zero + (1 - zero) * rest.cdf(values))
    mean, second = ((1 - zero) * rest.moment(power) for power in (1, 2))
    np.testing.assert_allclose(family.expected(parameters)[:, 0], mean)
    np.testing.assert_allclose(family.variance(parameters)[:, 0], second - mean**2)


@each_family
@pytest.mark.parametrize("share", [0.02, 0.5, 0.99])
def test_a_mixtures_quantiles_hold_their_share_of_drawn_outcomes(name, share):
    family, size = FAMILIES[name](), 40_000
    pooled = Predictive.single(family, parameters_of(name, [3, 5])).pooled()
    many = replace(pooled, parameters=pooled.parameters.repeat(size, axis=0))
    drawn, quantile = many.replicate(np.random.default_rng(1)), family.quantile(pooled, share)
    error = 4 * np.sqrt(share * (1 - share) / size)
    assert ((drawn <= quantile).mean(axis=0) > share - error).all()
    assert ((drawn < quantile).mean(axis=0) < share + error).all()


def test_a_normal_that_is_held_within_limits_keeps_its_mean():
    family, size = Normal(within=(0, 1)), 200_000
    parameters = np.array([[0.01, 0.02], [0.01, 0.5], [0.01, 0.97]])
    drawn = family.replicate(parameters[None].repeat(size, axis=0), np.random.default_rng(0))
    assert (drawn.min(), drawn.max()) == (0, 1)
    np.testing.assert_allclose(drawn.mean(axis=0), parameters[:, 1], atol=4 * 0.1 / size**0.5)
    single = Predictive.single(family, parameters[None])
    for share in (0.05, 0.95):
        expected = np.quantile(drawn, share, axis=0)
        np.testing.assert_allclose(family.quantile(single, share), expected, atol=2e-3)
    assert family.expected(np.array([[1, -3.0], [1, 2]])).tolist() == [[0], [1]]


@each_family
def test_the_graph_has_scipys_log_probability_and_is_recognised(name):
    plan, response, rng = plan_of(name), RESPONSES[name], np.random.default_rng(0)
    model, state = build_model("f", plan, X, response), State(plan)
    state.draw_prior(rng)
    state.complete(rng)
    (variables,) = members(model).values()
    point = {model.rvs_to_values[variables[role]].name: v for role, v in state.write().items()}
    found = model.compile_logp(model["y"], sum=False, mode="FAST_COMPILE")(point)[0]
    own = distributions(plan, [state.draw()], response.exposure).parameters[0, 0]
    np.testing.assert_allclose(found, log_density(name, own, response.values), rtol=1e-5)
    seen = find_likelihood(model, plan, variables).response
    np.testing.assert_array_equal(seen.exposures, response.exposures)
    assert np.isfinite(pm.draw(model["y"], random_seed=0, mode="FAST_COMPILE")).all()


@pytest.mark.slow
@each_family
@pytest.mark.parametrize("varies", [True, False])
def test_the_chain_matches_draws_from_the_prior_weighed_by_scipy(name, varies):
    plan, response, rng = plan_of(name, varies=varies), RESPONSES[name], np.random.default_rng(0)
    chain, prior, posterior = plan.chain(plan, Packed.of(plan, X, response), 1), [], []
    for _ in range(30_000):
        chain.state.draw_prior(rng)
        prior.append(chain.state.draw())
    for number in range(-200, 6000):
        chain.advance(rng, number < 0)
        posterior.append(chain.state.draw())
    before, after = (
        distributions(plan, draws, response.exposure).parameters[:, 0]
        for draws in (prior, posterior[200:])
    )
    with np.errstate(all="ignore"):
        logs = log_density(name, before, response.values) @ response.weights
    weights = softmax(np.nan_to_num(logs, nan=-np.inf))
    before, after = (np.arctan(own).reshape(len(own), -1) for own in (before, after))
    expected, batches = weights @ before, after.reshape(30, 200, -1).mean(axis=1)
    variance = weights**2 @ (before - expected) ** 2 + batches.var(axis=0, ddof=1) / 30
    assert np.sqrt(variance).max() < 0.03
    assert (np.abs(batches.mean(axis=0) - expected) < 4 * np.sqrt(variance)).all()
