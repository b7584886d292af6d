"""Geweke's test of the joint distribution, in independent replicates.

Variables drawn from the prior are a posterior draw for the labels that they generate. So a right
chain, started there, leaves the mean of every function of variables and labels as it was.
"""

import numpy as np
import pytest

from pymc_forest.samplers.single.tree import TreeChain
from tests import oracles
from tests.problems import models, plan_of, start_chain

COLUMNS = "aacd"
X = np.random.default_rng(0).random((20, len(COLUMNS))) < [0.7, 0.4, 0.5, 0.5]


def describe(plan, draws, y):
    """Return functions of the variables, used or not, and of the labels: (draw, quantity)."""
    size, split = len(y), oracles.reached_only(plan, draws.split)
    leaves, weight = oracles.count_leaves(plan, draws.split), np.exp(draws.weight)
    p = np.exp(oracles.log_probabilities(plan, draws, X))
    own = np.exp(oracles.log_leaves(plan, draws, X))
    spread = np.square(np.exp(draws.leaf)).mean(axis=(1, 2, 3))
    quantities = [
        (split[..., :3, None] == np.arange(plan.features + 1)).mean(axis=1),
        (draws.split[..., -1, None] == np.arange(plan.features + 1)).mean(axis=1),
        (split[..., 0] == split[..., 1]).mean(axis=1),
        *(leaves[:, :3], leaves.mean(axis=1), leaves.std(axis=1), (weight * leaves).sum(axis=1)),
        *(weight[:, :3], np.square(weight).sum(axis=1), draws.weight.mean(axis=1)),
        spread,
        *(p.mean(axis=1), np.square(p).mean(axis=(1, 2)), np.square(own).mean(axis=(1, 2, 3))),
        np.take_along_axis(p, y[..., None], axis=2).mean(axis=(1, 2)),
        oracles.log_likelihood(plan, draws, X, y),
    ]
    return np.hstack([np.reshape(quantity, (size, -1)) for quantity in quantities])


def check(plan, replicates):
    rng, points = np.random.default_rng(1), []
    before = oracles.draw_prior(plan, rng, replicates)
    labels = oracles.draw_labels(rng, oracles.log_probabilities(plan, before, X))
    for replicate, y in enumerate(labels):
        chain = start_chain(plan, X, y, before.point(plan, replicate), 3)
        for _ in range(3):
            chain.advance(rng, False)
        chain.state.complete(rng)
        points.append(chain.state.write())
    after = oracles.Draws.of(plan, points)
    old, new = (describe(plan, draws, labels) for draws in (before, after))
    oracles.assert_unchanged(old, new)


def test_a_forest_keeps_the_joint_distribution_in_a_short_run():
    check(plan_of(models(2)["forest"], COLUMNS), 600)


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
    ],
)
def test_a_chain_keeps_the_joint_distribution(name, classes, monkeypatch):
    monkeypatch.setattr(TreeChain, "affordable_work", 0)
    check(plan_of(models(classes)[name], COLUMNS, classes), 2500)
