"""The trees of monotone columns, against enumeration with quadrature, and Geweke's test."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import trapezoid

from pymc_forest import ProductForest
from pymc_forest.arguments import EDGE
from pymc_forest.families.response import Response
from pymc_forest.features.conditions import Features
from pymc_forest.features.targets.target import Target
from pymc_forest.graphs.stairs import MEAN_HEIGHT
from pymc_forest.specs.monotone import Ladder
from pymc_forest.specs.problem import Problem
from tests import oracles, problems
from tests.families import reference
from tests.sampling.additive.chains import plan_of
from tests.sampling.additive.likelihoods import CASES
from tests.sampling.additive.test_joint import check
from tests.sampling.additive.test_visits import NOISE, Normal, Saturating

Z = np.linspace(-8, 8, 32001)


def test_a_stairs_leaves_have_the_stated_mean():
    assert stats.norm.expect(lambda z: z - EDGE, lb=EDGE) == pytest.approx(MEAN_HEIGHT, abs=1e-5)


def leaf(plan, tree, node, y):
    """Integrate a leaf of a stair whose heights are multiplied by 1."""
    height = np.sign(plan.stair[tree]) * np.isnan(plan.fixed[tree, node]) * (Z - EDGE).clip(0)
    density = stats.norm.pdf(Z) * np.exp((y.sum() * height - len(y) * height**2 / 2) / NOISE**2)
    evidence, *moments = trapezoid(density * height ** np.arange(3)[:, None], Z)
    return np.log(evidence), np.array(moments)[:, None] / evidence


@pytest.mark.slow
@pytest.mark.parametrize(("model", "block"), [(Normal, 64), (Saturating, 8)])
def test_a_stair_with_several_splits_matches_enumeration(model, block):
    rng, X = np.random.default_rng(0), oracles.patterns(3).repeat(2, axis=0)
    y = X[:, 2] * (1.5 * X[:, 0] * X[:, 1] - 0.3 + 0.7 * X[:, 0]) + rng.normal(0, 0.3, len(X))
    plan = plan_of("monotone term", "abc", trees=1, max_depth=3)
    names = ("stop", "given", "fixed", "part", "stair")
    plan = replace(plan, **{name: getattr(plan, name)[:2] for name in names})
    start = reference.draw_prior(plan, rng, 1)
    start["leaf"][:, 0], start["stair_scale"][:] = 0, MEAN_HEIGHT
    chain = reference.start_chain(plan, X, Response(0 * y), reference.point_of(plan, start, 0), 1)
    chain.model, chain._tuning, (flight,) = model(y), False, chain.flights
    flight.parts.scale_prior[:] = 1e12, 1e12 / MEAN_HEIGHT  # which holds the scale
    flight.blocks.sweep[:], flight.blocks.size[:] = 64, block
    chain.totals()
    points = []
    for _ in range(8000):
        flight.sweep(rng, chain.linked, chain.scene, False)
        points.append(chain.state.write())
    values, exact = reference.values_of(plan, points), oracles.enumerate_trees(plan, X, y, 1, leaf)
    assert (
        np.mean(oracles.count_leaves(plan, oracles.reached_only(plan, values["split"]))[:, 1] > 3)
        > 0.3
    )
    problems.assert_trees_match(plan, values["split"][:, 1], exact)
    total = reference.totals(plan, values, oracles.patterns(3))
    moments = np.stack([total, total**2], axis=1)
    oracles.assert_means(moments, exact.expect(exact.moments), error=0.04)


@pytest.mark.slow
def test_two_columns_of_several_thresholds_keep_the_joint_distribution():
    family, rng = CASES["two classes"].family, np.random.default_rng(0)
    features = Features(tuple("uvwxyz"), tuple("aaabcd"))
    problem = Problem(features, Target("y", (0, 1)), family, np.array([0.5, 0.5]))
    own = np.arange(3), np.array([4])
    ladders = [Ladder(way, each, each) for way, each in zip((1, -1), own, strict=True)]
    plan = ProductForest(max_depth=3)._sum_plan(problem, 3, ladders)
    X = np.c_[rng.random((30, 1)) > [0.2, 0.5, 0.8], rng.random((30, 3)) < 0.5]
    check(replace(plan, column_concentration=1.0), X, 3000, 10)
