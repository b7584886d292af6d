"""The Gammas and Student's t: their mathematics against SciPy, and their graphs."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_forest as pmf
from pymc_forest.families.catalogue import FAMILIES
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.graphs.recognition import find_likelihood, members
from pymc_forest.specs.embedding import build_model
from tests.families.reference import plan_of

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
    family, size = NormalFamily(within=(0, 1)), 200_000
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
def test_the_graph_is_recognised_and_can_be_drawn_from(name):
    response = RESPONSES[name]
    family = FAMILIES[name]((), None if response.exposure is None else "years")
    plan = plan_of(pmf.ProductForest(trees=2, max_depth=2), family, response)
    model = build_model("f", plan, X, response)
    (variables,) = members(model).values()
    seen = find_likelihood(model, plan, variables).response
    np.testing.assert_array_equal(seen.exposures, response.exposures)
    assert np.isfinite(pm.draw(model["y"], random_seed=0, mode="FAST_COMPILE")).all()
