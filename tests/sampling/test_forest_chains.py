"""The forests' chains against enumeration and importance sampling."""

import numpy as np
import pytest
from scipy.special import softmax

from pymc_forest import BaggedForest, Forest, Leaf, Learn, Split
from tests import oracles
from tests.problems import CASES, assert_posterior_matches, plan_of, run_chain

X = np.array([[0, 0], [0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], bool)
Y = np.array([0, 0, 1, 1, 0, 1])
PRIOR = {"split_prob": 0.8, "split_decay": 0.5, "feature_prior": (1, 2)}
GIVEN = [Split("a", Leaf(0.9), Learn()), Learn()]
SLOW = pytest.mark.slow


@pytest.mark.parametrize(
    ("options", "y", "draws"),
    [
        pytest.param({"structures": GIVEN, "max_depth": 2}, Y, 6000, id="partly given"),
        pytest.param({"trees": 2, "max_depth": 3}, Y, 20_000, id="learned", marks=SLOW),
        pytest.param(
            {"trees": 2, "max_depth": 2, "weights": "equal"}, Y, 20_000, id="equal", marks=SLOW
        ),
        pytest.param(
            {"trees": 2, "max_depth": 2}, Y + X[:, 0], 20_000, id="three classes", marks=SLOW
        ),
    ],
)
def test_a_forest_matches_the_sum_over_assignments_of_rows(options, y, draws):
    plan = plan_of(Forest(**PRIOR, **options, leaf_prior=0.4), "ab", y.max() + 1)
    events, weight, mean = oracles.enumerate_mixture(plan, X, y)
    sampled = run_chain(plan, X, y, draws)
    for tree in range(plan.trees):
        oracles.assert_frequencies(oracles.events(plan, sampled.split[:, tree]), events[tree])
    oracles.assert_means(np.exp(sampled.weight), weight)
    oracles.assert_means(
        np.exp(oracles.log_probabilities(plan, sampled, oracles.patterns(2))), mean
    )


@pytest.mark.parametrize("name", ["xor", "three classes"])
def test_each_bagged_tree_matches_enumeration_on_its_own_rows_and_columns(name):
    case = CASES[name]
    spec = BaggedForest(trees=3, max_depth=3, row_fraction=0.5, column_fraction=0.6, leaf_prior=1)
    plan = plan_of(spec, case.columns, case.classes, rows=len(case.y))
    sampled = run_chain(plan, case.X, case.y, 6000, sweeps=3)
    for tree, bag in enumerate(plan.in_bag):
        exact = oracles.enumerate_trees(plan, case.X[bag], case.y[bag], tree)
        assert_posterior_matches(plan, sampled, exact, tree, error=0.03)


@SLOW
def test_weighted_rows_of_three_classes_match_the_priors_draws_weighed():
    plan, y = plan_of(Forest(trees=2, max_depth=2, **PRIOR), "ab", 3), Y + X[:, 0]
    rng, row_weights = np.random.default_rng(1), np.array([2.0, 1, 1, 2, 1, 1])

    def describe(draws):
        p = np.exp(oracles.log_probabilities(plan, draws, oracles.patterns(2)))
        parts = p, p**2, draws.split[:, :, 0, None] == np.arange(3)
        return np.hstack([part.reshape(len(p), -1) for part in parts])

    expected = []
    for _ in range(oracles.BATCHES):
        prior = oracles.draw_prior(plan, rng, 20_000)
        log_p = oracles.log_probabilities(plan, prior, X)[:, np.arange(len(y)), y]
        share = softmax(log_p @ row_weights)
        assert 1 / (share @ share) > 100, "too few of the prior's draws count"
        expected.append(share @ describe(prior))
    sampled = describe(run_chain(plan, X, y, 16_000, sweeps=2, row_weights=row_weights))
    batches = sampled.reshape(oracles.BATCHES, -1, sampled.shape[1]).mean(axis=1)
    oracles.assert_means(batches - expected, 0, independent=True)
