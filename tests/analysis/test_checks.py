from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_forest as pmf
from pymc_forest.analysis.scoring.checks import _judged
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.poisson import Poisson
from pymc_forest.posterior import predict
from tests.analysis.given import TRUTH, given_fit, independent, learned_fit, simulated
from tests.workflow import SPECS, example, fitted, quick_fit

STUMP = pmf.Tree(max_depth=1)


def failures(checks):
    return set(checks.statistics.index[~checks.statistics["passed"]])


def test_the_true_model_passes_whether_given_or_learned():
    assert given_fit().check().passed
    assert learned_fit().check().passed
    assert learned_fit().check(prior=True).passed


@pytest.mark.parametrize("weights", ["learned", "equal"])
def test_a_forests_prior_is_judged_by_its_single_trees(weights):
    """The average of many prior trees hardly varies, so it would fail on any strong column."""
    forest = replace(SPECS["forest"], trees=12, weights=weights)
    checks = quick_fit(simulated(), "y", forest).check(prior=True)
    assert checks.passed
    assert "of its single trees" in checks.message
    timid = quick_fit(simulated(), "y", replace(forest, leaf_prior=500)).check(prior=True)
    assert ("column", "a") in failures(timid)
    assert "leaf_prior" in timid.message


def test_a_shallow_tree_fails_on_the_column_that_it_ignores():
    checks = independent(simulated(), STUMP).check()
    assert failures(checks) == {("column", "b"), ("worst pair", "a × b")}
    assert not checks.passed
    assert "the rates within 'b'" in checks.message
    rates = checks.rates.loc["b", "yes", 1]
    assert rates["observed"] > rates["upper"]


def test_a_missed_interaction_fails_although_every_margin_fits():
    table = simulated()
    table["y"] = table["a"] ^ table["b"]
    assert failures(independent(table, STUMP).check()) == {("worst pair", "a × b")}


@pytest.mark.parametrize("prior", [False, True])
def test_wrong_given_leaves_fail_on_the_overall_rate(prior):
    model = pmf.Tree(structure=pmf.Split("a", pmf.Leaf(0.3), pmf.Leaf(0.1)))
    failed = failures(independent(simulated(), model).check(prior=prior))
    assert {("rate", "1"), ("column", "a")} <= failed
    assert prior or ("calibration", "") in failed


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        (pmf.ProductForest(trees=2, max_depth=0), "Try deeper trees or more trees."),
        (pmf.Tree(max_depth=0), "Try deeper trees or a ProductForest."),
        (pmf.Tree(structure=pmf.Leaf()), "a structure with fewer given parts or a ProductForest."),
    ],
)
def test_advice_is_what_the_model_can_take(model, advice):
    assert quick_fit(simulated(), "y", model).check().message.endswith(advice)


@pytest.mark.parametrize(
    ("model", "family", "takes_it"),
    [("tree", "categorical", True), ("product", "categorical", False), ("tree", "normal", False)],
)
def test_leaf_prior_is_advised_only_where_it_can_be_given(model, family, takes_it):
    spec = replace(SPECS[model], max_depth=0)
    message = quick_fit(simulated(), "y", spec, family=family).check(prior=True).message
    assert "surprise the prior" in message
    assert ("leaf_prior" in message) == takes_it


@pytest.mark.parametrize(
    ("family", "failed"), [(NormalFamily(), "tails"), (Poisson(), "dispersion")]
)
def test_a_mixture_is_not_told_to_become_one(family, failed):
    assert "a Forest()" not in family.remedy({failed: True})


def test_advice_takes_no_logarithm_and_gives_no_exposure_to_a_normal():
    assert "Do not transform" in NormalFamily().remedy({"skew": True})
    assert "'normal'" not in Poisson(exposure="years").remedy({"dispersion": False})


def test_among_hundreds_of_statistics_one_may_just_outdo_every_replicate():
    drawn = stats.chi2(3).ppf((np.arange(1000) + 0.5) / 1000)
    reals = [drawn.max() + 0.1, 40, *[3] * 300]
    found = _judged(
        [("column", str(at), np.full(1000, r), drawn) for at, r in enumerate(reals)], {}
    )
    assert list(np.flatnonzero(~found["passed"])) == [1]
    assert found["tail"].iloc[0] == pytest.approx(stats.chi2(3).sf(reals[0]), rel=0.1)


def test_rates_and_bands_are_the_binomials_of_a_given_tree(monkeypatch):
    monkeypatch.setattr(predict, "_BLOCK_ROWS", 128)
    checks, without = given_fit().check(), simulated().query("a == 0")
    for line in checks.rates.loc["a", "no", 1], checks.calibration.loc[1, "0.1–0.2"]:
        assert line["rows"] == len(without)
        assert line["observed"] == pytest.approx(without["y"].mean())
        assert line["expected"] == pytest.approx(0.1)
        band = stats.binom.ppf([0.05, 0.95], len(without), 0.1)
        # A 5% quantile of 1,000 draws has an error of 0.35 rows here, and counts are whole.
        np.testing.assert_allclose(line[["lower", "upper"]] * len(without), band, atol=2)


@pytest.mark.slow
def test_tail_probabilities_are_uniform_under_a_given_true_model():
    model = pmf.Tree(structure=TRUTH)
    tails = np.array(
        [independent(simulated(seed=s), model, 1).check().statistics["tail"] for s in range(100)]
    )
    assert all(stats.kstest(column, "uniform").pvalue > 0.001 for column in tails.T)


@pytest.mark.slow
@pytest.mark.parametrize("model", SPECS)
def test_every_class_is_checked_in_every_model(model):
    table = example("penguins")
    expected = table.groupby("island")["species"].value_counts(normalize=True)
    for prior in (False, True):
        rates = fitted(model, "penguins").check(prior=prior).rates.xs("island")
        np.testing.assert_allclose(rates.loc[expected.index, "observed"], expected)
        np.testing.assert_allclose(rates["expected"].groupby("level").sum(), 1)


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
def test_the_overall_rate_counts_rows_whose_level_the_binarizer_never_saw():
    table = pd.DataFrame({"kind": list("abcd") * 25, "y": [0, 0, 1, 1] * 25})
    binarizer = pmf.Binarizer().fit(table.loc[table["kind"] != "d", ["kind"]])
    fit = pmf.exact(table, "y", STUMP, binarizer=binarizer).sample(50, random_seed=0)
    assert fit.check().overall["observed"].tolist() == [0.5]


@pytest.mark.parametrize("prior", [0, 1, None])
def test_prior_is_taken_as_true_or_false(prior):
    found, expected = (given_fit().check(prior=value) for value in (prior, bool(prior)))
    pd.testing.assert_frame_equal(found.statistics, expected.statistics)
