"""Geweke's test of the joint distribution, in independent replicates.

Variables drawn from the prior are a posterior draw for the labels that they generate. So a right
chain, started there, leaves the mean of every function of variables and labels as it was.
"""

import numpy as np
import pytest

from pymc_forest import ProductForest
from pymc_forest.samplers.single.tree import TreeChain
from tests import oracles
from tests.problems import models, plan_of, start_chain

COLUMNS = "aacd"
X = np.random.default_rng(0).random((20, len(COLUMNS))) < [0.7, 0.4, 0.5, 0.5]


def describe(plan, draws, y, offset):
    """Return functions of the variables, used or not, and of the labels: (draw, quantity)."""
    size, split = len(y), oracles.reached_only(plan, draws.split)
    uses = (split[..., None] == np.arange(plan.features + 1)).sum(axis=2)
    leaves, weight = oracles.count_leaves(plan, draws.split), np.exp(draws.weight)
    columns, p = (
        np.exp(draws.column_prob),
        np.exp(oracles.log_probabilities(plan, draws, X, offset)),
    )
    own = np.exp(oracles.log_leaves(plan, draws, X))
    spread = np.square(np.exp(draws.leaf)).mean(axis=(1, 2, 3))
    quantities = [
        (split[..., :3, None] == np.arange(plan.features + 1)).mean(axis=1),
        (draws.split[..., -1, None] == np.arange(plan.features + 1)).mean(axis=1),
        (split[..., 0] == split[..., 1]).mean(axis=1),
        *(leaves[:, :3], leaves.mean(axis=1), leaves.std(axis=1), (weight * leaves).sum(axis=1)),
        *(weight[:, :3], np.square(weight).sum(axis=1), draws.weight.mean(axis=1)),
        *(draws.concentration, draws.concentration**2, spread, draws.concentration * spread),
        *(columns, np.square(columns).sum(axis=1), columns[:, -1] * uses[..., -2].mean(axis=1)),
        *(p.mean(axis=1), np.square(p).mean(axis=(1, 2)), np.square(own).mean(axis=(1, 2, 3))),
        np.take_along_axis(p, y[..., None], axis=2).mean(axis=(1, 2)),
        oracles.log_likelihood(plan, draws, X, y, offset),
    ]
    return np.hstack([np.reshape(quantity, (size, -1)) for quantity in quantities])


def check(plan, replicates, offset=None):
    rng, points = np.random.default_rng(1), []
    before = oracles.draw_prior(plan, rng, replicates)
    labels = oracles.draw_labels(rng, oracles.log_probabilities(plan, before, X, offset))
    for replicate, y in enumerate(labels):
        chain = start_chain(plan, X, y, before.point(plan, replicate), 3, offset)
        for _ in range(3):
            chain.advance(rng, False)
        chain.state.complete(rng)
        points.append(chain.state.write())
    after = oracles.Draws.of(plan, points)
    old, new = (describe(plan, draws, labels, offset) for draws in (before, after))
    varies = old.std(axis=0) > 1e-9
    np.testing.assert_allclose(new[:, ~varies], old[:, ~varies], atol=1e-8)
    change = (new - old)[:, varies] / old.std(axis=0)[varies]
    oracles.assert_means(change, 0, error=2 / np.sqrt(replicates), independent=True)
    assert change.std(axis=0).min() > 0.1, "standing still would pass too"


@pytest.mark.parametrize("name", ["forest", "product"])
def test_a_forest_keeps_the_joint_distribution_in_a_short_run(name):
    check(plan_of(models(2)[name], COLUMNS), 600)


def test_an_offset_may_rule_a_class_out_or_raise_all_of_them():
    plan = plan_of(ProductForest(trees=2, max_depth=2), COLUMNS, 3)
    offset = np.zeros((len(X), 3))
    offset[0, 0], offset[1, 1], offset[2] = -1e6, 1e4, 1e4
    check(plan, 600, offset)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("tree", 2),
        ("given tree", 3),
        ("forest", 2),
        ("forest", 3),
        ("equal forest", 2),
        ("given forest", 2),
        ("given forest", 3),
        ("product", 2),
    ],
)
def test_a_chain_keeps_the_joint_distribution(name, classes, monkeypatch):
    monkeypatch.setattr(TreeChain, "affordable_work", 0)
    check(plan_of(models(classes)[name], COLUMNS, classes), 2500)


@pytest.mark.slow
@pytest.mark.parametrize(("trees", "classes"), [(1, 2), (3, 3), (12, 2), (55, 4)])
def test_a_product_forest_with_an_offset_keeps_the_joint_distribution(trees, classes):
    spec = ProductForest(trees=trees, max_depth=3, split_decay=0.5, feature_prior={"c": 0, "d": 2})
    plan = plan_of(
        spec, COLUMNS, classes, base_rate={2: [0.2, 0.8], 3: [0.2, 0.3, 0.5]}.get(classes)
    )
    shape = (len(X),) if classes == 2 else (len(X), classes)
    check(plan, 4000, np.random.default_rng(2).normal(0, 1.5, shape))
