import numpy as np

import pymc_forest as pmf
from pymc_forest.analysis.explaining.importance import use_table
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.prior import prior_record
from tests.analysis.given import independent, simulated


def test_prior_use_follows_from_the_split_and_column_probabilities():
    weights = {"a": 5, "b": 2, "colour": 1, "size": 0}
    model = pmf.Tree(max_depth=2, split_prob=0.8, split_decay=1, feature_prior=weights)
    found = use_table(independent(simulated(), model, 5)._record)["prior_use"]
    q = np.array(list(weights.values())) / 8
    expected = 0.8 * (1 - (1 - q) * (1 - 0.4 * q) ** 2)
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected * (1 - expected) / 4000)).all()


def test_prior_draws_keep_what_is_given():
    model = pmf.Tree(max_depth=2, structure=pmf.Split("a", pmf.Leaf(0.3), pmf.Learn()))
    record, table = independent(simulated(), model, 5)._record, simulated()
    prior = prior_record(record, 50, np.random.default_rng(0))
    p = Predictor.of(prior).draws(record.training.features)[..., 1]
    np.testing.assert_allclose(p[:, table["a"] == 1], 0.3)
    assert p[:, table["a"] == 0].std(axis=0).min() > 0.1
