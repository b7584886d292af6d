"""The chains for numbers, counts and weighted rows, against SciPy alone."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from pymc_forest import BaggedForest, Forest, Leaf, Learn, ProductForest, Split, Tree
from pymc_forest.families.categorical import Categorical
from pymc_forest.families.negative_binomial import NegativeBinomial
from pymc_forest.families.normal import Normal
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.response import Response
from pymc_forest.samplers.single.tree import TreeChain
from tests import oracles
from tests.families import reference

pytestmark = pytest.mark.slow

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], bool)
EXPOSURE = np.array([1.0, 0.4, 2.0, 1.5, 0.7])
OUTCOMES = {
    "classes": (Categorical((0, 1)), Response(np.array([0, 0, 1, 1, 0]))),
    "normal": (Normal(), Response(np.array([9.0, 9.4, 11.5, 12.2, 10.1]))),
    "poisson": (Poisson((), "e"), Response(np.array([0.0, 1, 7, 2, 4]), None, EXPOSURE)),
    "dispersed": (
        NegativeBinomial((), "e"),
        Response(np.array([0.0, 1, 12, 0, 6]), None, EXPOSURE),
    ),
}
WEIGHTS = {
    "plain": None,
    "whole": np.array([2.0, 1, 1, 2, 1]),
    "fractional": np.array([1.4, 0.3, 0.7, 1.6, 0.5]),
}
PRIOR = {"max_depth": 2, "split_prob": 0.8, "split_decay": 0.5, "feature_prior": (1, 2)}


def specs(outcome):
    given = Split("a", Leaf({"classes": 0.7, "normal": 11.0}.get(outcome, 2.5)), Learn())
    return {
        "tree": Tree(**PRIOR),
        "given tree": Tree(**PRIOR, structure=given),
        "forest": Forest(**PRIOR, trees=2),
        "given forest": Forest(**PRIOR, structures=[given, Learn()]),
        "bagged": BaggedForest(**PRIOR, trees=2, row_fraction=0.5, column_fraction=1),
        "product": ProductForest(**PRIOR, trees=3),
    }


def describe(plan, values, rows, y, exposure):
    """Return functions (draw, quantity) of the variables and the outcomes, with light tails."""
    split, size = oracles.reached_only(plan, values["split"]), len(values["split"])
    scale = plan.leaf_prior[0] if plan.family.name == "normal" and not plan.extra_trees else 0
    mean = reference.means(plan, values, oracles.patterns(plan.features)) - scale
    shared = [np.log(values[v.role]) for v in plan.shared_variables()]
    quantities = [
        split[..., :2, None] == np.arange(plan.features + 1),
        np.arcsinh(mean - (plan.base[1] if plan.extra_trees else 0)),
        np.arcsinh(reference.pointwise(plan, values, rows, y, exposure)[:, :5]),
        *shared,
        *(np.square(logs - np.log(2)).clip(max=9) for logs in shared),
    ]
    if hasattr(plan, "scale_prior"):
        used = np.take_along_axis(values["leaf"], oracles.route(values["split"], rows), axis=2)
        quantities += [used.mean(axis=2), np.square(used).mean(axis=2)]
    return np.hstack([np.reshape(quantity, (size, -1)) for quantity in quantities])


def weigh_the_prior(plan, response, rng):
    """Return posterior means by importance sampling, and their standard errors."""
    found, log_weights = [], []
    for _ in range(10):
        values = reference.draw_prior(plan, rng, 60_000)
        every = reference.log_likelihood(plan, values, X, response)
        counts = every > every.max() - 20  # the rest have next to none of the weight
        values = {role: drawn[counts] for role, drawn in values.items()}
        found.append(describe(plan, values, X, response.values, response.exposure))
        log_weights.append(every[counts])
    found, weights = np.concatenate(found), softmax(np.concatenate(log_weights))
    assert 1 / (weights @ weights) > 300, "too few of the prior's draws count"
    mean = weights @ found
    return mean, np.sqrt(weights**2 @ (found - mean) ** 2)


@pytest.mark.parametrize(
    ("model", "outcome", "weights"),
    [
        ("given tree", "classes", "fractional"),
        ("forest", "classes", "whole"),
        ("given forest", "classes", "fractional"),
        ("bagged", "classes", "whole"),
        ("product", "classes", "fractional"),
        ("given tree", "normal", "fractional"),
        ("forest", "normal", "plain"),
        ("given forest", "normal", "whole"),
        ("bagged", "normal", "plain"),
        ("product", "normal", "plain"),
        ("product", "normal", "fractional"),
        ("tree", "poisson", "plain"),
        ("given tree", "poisson", "whole"),
        ("forest", "poisson", "fractional"),
        ("given forest", "poisson", "plain"),
        ("bagged", "poisson", "fractional"),
        ("product", "poisson", "whole"),
        ("product", "dispersed", "fractional"),
    ],
)
def test_a_chain_matches_the_priors_draws_weighed_by_their_likelihood(
    model, outcome, weights, monkeypatch
):
    monkeypatch.setattr(TreeChain, "affordable_work", 0)
    family, response = OUTCOMES[outcome]
    response, rng = replace(response, row_weights=WEIGHTS[weights]), np.random.default_rng(0)
    plan = reference.plan_of(specs(outcome)[model], family, response)
    expected, error = weigh_the_prior(plan, response, rng)
    start = reference.point_of(plan, reference.draw_prior(plan, rng, 1), 0)
    chain, points, fits = reference.start_chain(plan, X, response, start, 2), [], []
    for draw in range(-100, 8000):
        fits.append(chain.advance(rng, draw < 0))
        points.append(chain.state.write())
    values = reference.values_of(plan, points[100:])
    np.testing.assert_allclose(fits[100:], reference.log_likelihood(plan, values, X, response))
    found = describe(plan, values, X, response.values, response.exposure)
    batches = found.reshape(oracles.BATCHES, -1, len(expected)).mean(axis=1)
    error = np.sqrt(error**2 + batches.var(axis=0, ddof=1) / oracles.BATCHES)
    z = np.abs(batches.mean(axis=0) - expected) / (error + 1e-9)
    assert z.max() < stats.t.isf(oracles.FALSE_ALARM / 2 / len(z), oracles.BATCHES - 1)
    assert (error <= 0.12 * found.std(axis=0) + 1e-9).all(), "the errors are too wide to show much"


@pytest.mark.parametrize(
    ("model", "outcome"),
    [
        ("forest", "normal"),
        ("forest", "poisson"),
        ("product", "normal"),
        ("product", "poisson"),
        ("product", "dispersed"),
    ],
)
def test_a_chain_keeps_the_joint_distribution(model, outcome):
    """Geweke's test, as in tests/sampling/test_joint.py, on rows that fill more than a word."""
    (family, response), rng, replicates = OUTCOMES[outcome], np.random.default_rng(1), 2000
    trees = {"forest": 3, "product": 20}[model]
    plan = reference.plan_of(replace(specs(outcome)[model], trees=trees), family, response)
    rows = rng.random((70, 2)) < [0.3, 0.6]
    exposure = None if response.exposure is None else rng.uniform(0.2, 2, len(rows))
    before, points = reference.draw_prior(plan, rng, replicates), []
    outcomes = reference.draw_outcomes(plan, before, rows, exposure, rng)
    for replicate, y in enumerate(outcomes):
        start = reference.point_of(plan, before, replicate)
        chain = reference.start_chain(plan, rows, Response(y, None, exposure), start, 4)
        for _ in range(3):
            chain.advance(rng, False)
        points.append(chain.state.write())
    after = reference.values_of(plan, points)
    old, new = (describe(plan, values, rows, outcomes, exposure) for values in (before, after))
    varies = old.std(axis=0) > 0
    np.testing.assert_array_equal(new[:, ~varies], old[:, ~varies])
    change = (new - old)[:, varies] / old.std(axis=0)[varies]
    oracles.assert_means(change, 0, error=2 / np.sqrt(replicates), independent=True)
    assert change.std(axis=0).min() > 0.1, "standing still would pass too"
