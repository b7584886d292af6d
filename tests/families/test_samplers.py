"""Averaged trees' chains for numbers, counts and weighted rows, against SciPy alone."""

from dataclasses import replace

import numpy as np
import pytest

from pymc_forest import BaggedForest, Forest, Leaf, Learn, Split, Tree
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.response import Response
from pymc_forest.samplers.single.tree import TreeChain
from tests import oracles
from tests.families import reference

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:overflow:RuntimeWarning")]

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], bool)
EXPOSURE = np.array([1.0, 0.4, 2.0, 1.5, 0.7])
OUTCOMES = {
    "classes": (CategoricalFamily((0, 1)), Response(np.array([0, 0, 1, 1, 0]))),
    "normal": (NormalFamily(), Response(np.array([9.0, 9.4, 11.5, 12.2, 10.1]))),
    "poisson": (Poisson((), "e"), Response(np.array([0.0, 1, 7, 2, 4]), None, EXPOSURE)),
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
    }


def describe(plan, values, rows, y, exposure):
    """Return functions (draw, quantity) of the variables and the outcomes, with light tails."""
    split, size = oracles.reached_only(plan, values["split"]), len(values["split"])
    scale = plan.leaf_prior[0] if plan.family.name == "normal" else 0
    mean = reference.means(plan, values, oracles.patterns(plan.features)) - scale
    shared = [np.log(values[v.role]) for v in plan.shared_variables()]
    quantities = [
        split[..., :2, None] == np.arange(plan.features + 1),
        np.arcsinh(mean),
        np.arcsinh(reference.pointwise(plan, values, rows, y, exposure)[:, :5]),
        *shared,
        *(np.square(logs - np.log(2)).clip(max=9) for logs in shared),
    ]
    return np.hstack([np.reshape(quantity, (size, -1)) for quantity in quantities])


@pytest.mark.parametrize(
    ("model", "outcome", "weights"),
    [
        ("given tree", "classes", "fractional"),
        ("forest", "classes", "whole"),
        ("given forest", "classes", "fractional"),
        ("bagged", "classes", "whole"),
        ("given tree", "normal", "fractional"),
        ("forest", "normal", "plain"),
        ("given forest", "normal", "whole"),
        ("bagged", "normal", "plain"),
        ("tree", "poisson", "plain"),
        ("given tree", "poisson", "whole"),
        ("forest", "poisson", "fractional"),
        ("given forest", "poisson", "plain"),
        ("bagged", "poisson", "fractional"),
    ],
)
def test_a_chain_matches_the_priors_draws_weighed_by_their_likelihood(
    model, outcome, weights, monkeypatch
):
    monkeypatch.setattr(TreeChain, "affordable_work", 0)
    family, response = OUTCOMES[outcome]
    response = replace(response, row_weights=WEIGHTS[weights])
    plan = reference.plan_of(specs(outcome)[model], family, response)
    reference.assert_matches_weighed_prior(
        plan, X, response, lambda v: describe(plan, v, X, response.values, response.exposure)
    )


@pytest.mark.parametrize("outcome", ["normal", "poisson"])
def test_a_forest_keeps_the_joint_distribution(outcome):
    """Geweke's test, as in tests/sampling/test_joint.py, on rows that fill more than a word."""
    (family, response), rng, replicates = OUTCOMES[outcome], np.random.default_rng(1), 2000
    plan = reference.plan_of(replace(specs(outcome)["forest"], trees=3), family, response)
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
    oracles.assert_unchanged(old, new)
