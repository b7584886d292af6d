"""Noiseless rules are found where they are, and a grid that misses one fails the checks."""

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from tests import oracles
from tests.workflow import quick_fit

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "hours": RNG.integers(0, 200, 2500),
        "price": RNG.lognormal(3, 1.2, 2500).round(2),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=2500), "D"),
        "member": RNG.random(2500) < 0.5,
    }
)
RULES = {
    "whole": TABLE["hours"] >= 137,
    "tail": TABLE["price"] > 270,
    "rare value": TABLE["hours"] == 83,
    "date": TABLE["day"] >= "2021-05-19",
    "branches": TABLE["hours"] >= np.where(TABLE["member"], 43, 151),
}
MODELS = [pmf.Tree(), pmf.Forest(), pmf.BaggedForest(column_fraction=1), pmf.ProductForest()]


def wrong(result, table):
    return int(((result.predict_proba(table)[True] > 0.5) != table["y"]).sum())


@pytest.mark.parametrize("rule", RULES)
def test_exact_inference_finds_the_rule(rule):
    table = TABLE.assign(y=RULES[rule])
    assert wrong(pmf.exact(table, "y", pmf.Tree(max_depth=2)), table) == 0


@pytest.mark.slow
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)
def test_every_model_finds_the_rule(model, rule):
    table = TABLE.assign(y=RULES[rule])
    assert wrong(quick_fit(table, "y", model, draws=100, tune=300, sweeps=None), table) == 0


@pytest.mark.slow
def test_intervals_cover_truths_whose_thresholds_lie_in_any_gap():
    rng, covered = np.random.default_rng(0), []
    model = pmf.Tree(max_depth=1, leaf_prior=1)
    for seed in range(300):
        table = pd.DataFrame(rng.random((600, 2)), columns=["a", "b"])
        yes = (table[rng.choice(["a", "b"])] > rng.random()) & (rng.random() < model.split_prob)
        truth = rng.random(2)[yes.to_numpy(int)]
        if 0 < (y := rng.random(600) < truth).sum() < 600:
            fit = pmf.exact(table.assign(y=y), "y", model).sample(100, chains=2, random_seed=seed)
            draws = fit.predict_draws(table).values[..., 1]
            low, high = np.quantile(draws, [0.05, 0.95], axis=(0, 1), method="weibull")
            covered.append(np.mean((low <= truth) & (truth <= high)))
    print(f"covers {np.mean(covered):.3f} ± {np.std(covered) / len(covered) ** 0.5:.3f}")
    oracles.assert_means(covered, 0.9, independent=True)


def test_the_rule_is_printed_as_it_is_and_new_rows_feed_the_model():
    fit = quick_fit(TABLE.assign(y=RULES["whole"]), "y", pmf.Tree(max_depth=1))
    assert list(fit.top_trees(1)[0].leaves.index) == ["hours ≥ 137", "hours < 137"]
    np.testing.assert_array_equal(fit.binarizer.transform(TABLE), fit.model["X"].get_value())
    assert fit.check().passed


@pytest.mark.parametrize("rule", ["whole", "tail"])
def test_an_explicit_grid_is_kept_and_fails_the_checks_if_it_is_too_coarse(rule):
    table, coarse = TABLE.assign(y=RULES[rule]), pmf.Binarizer(max_thresholds=7)
    fit = pmf.exact(table, "y", pmf.Tree(max_depth=2), binarizer=coarse).sample(100, random_seed=0)
    assert fit.binarizer.describe()["features"].max() == 7
    checks = fit.check()
    column = "hours" if rule == "whole" else "price"
    assert not checks.statistics.loc[("between cuts", column), "passed"]
    assert f"between the cuts of '{column}'" in checks.message
