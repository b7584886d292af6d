"""The corrected average effect. Most models here know nothing, so the correction does it all."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pymc_forest as pmf
from tests.analysis.given import independent
from tests.workflow import SPECS, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore:For .* hardly occurs")
BLIND = pmf.Tree(structure=pmf.Leaf())


def study(rows=4000, seed=0):
    """The old are treated more often, and gain more: 1 or 3."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"old": rng.random(rows) < 0.5, "x": rng.normal(size=rows)})
    table["treated"] = rng.random(rows) < expit(2 * table["old"] - 1 + table["x"] / 2)
    gain = 1 + 2 * table["old"]
    return table.assign(y=rng.normal(table["x"] - 2 * table["old"] + table["treated"] * gain)), gain


@cache
def blind():
    return independent(study()[0], BLIND, 100)


def assert_near(found, true):
    assert np.all(found["corrected"])
    assert np.all(abs(found["effect"] - true) < 3 * found["effect_draws"].std(("chain", "draw")))
    assert np.all(found["upper"] - found["lower"] < 0.45)


def test_in_a_trial_it_is_the_difference_of_means_with_its_standard_error():
    table = study(400)[0][["treated"]].assign(y=np.random.default_rng(1).standard_t(5, 400))
    found, arms = (
        independent(table, BLIND, 1000).contrast("treated", 0, 1),
        table.groupby("treated"),
    )
    assert not found["row_effect"].any()
    np.testing.assert_allclose(found["effect"], np.diff(arms["y"].mean()))
    assert found["effect_draws"].dims == ("chain", "draw")
    assert found["effect_draws"].mean() == pytest.approx(found["effect"])
    assert found["effect_draws"].std() == pytest.approx(np.hypot(*arms["y"].sem()), rel=0.1)


def test_it_is_right_for_all_rows_for_the_treated_for_a_subgroup_and_for_new_rows():
    (table, gain), (new, theirs) = study(), study(seed=1)
    assert_near(blind().contrast("treated", 0, 1), gain.mean())
    for rows, true, kept in [
        (table, gain, table["treated"]),
        (table, gain, table["x"] > 0),
        (table, gain, table["treated"] & table["old"]),
        (new, theirs, new["old"] | new["treated"]),
    ]:
        assert_near(blind().contrast("treated", 0, 1, rows[kept]), true[kept].mean())


def test_by_gives_an_effect_for_each_level_or_quarter():
    table, gain = study()
    found = blind().contrast("treated", 0, 1, by="old")
    assert found["effect_draws"].dims == ("chain", "draw", "level")
    assert found["level"].values.tolist() == ["no", "yes"]
    assert_near(found, [1, 3])
    by_arm = gain.groupby(table["treated"]).mean().to_numpy()
    assert_near(blind().contrast("treated", 0, 1, by="treated"), by_arm)
    quarters = blind().contrast("treated", 0, 1, by="x")
    np.testing.assert_allclose(quarters["effect"], [2] * 4, atol=0.4)


def test_a_few_rows_and_a_number_of_many_values_keep_the_models_own_effect():
    for found in blind().contrast("treated", 0, 1, study()[0][:5]), blind().contrast("x", -1, 1):
        assert not found["corrected"]
        assert not found["effect_draws"].any()


def test_counts_are_corrected_for_each_rows_exposure_and_classes_add_up():
    table, rng = study()[0], np.random.default_rng(0)
    table["years"] = np.where(rng.random(len(table)) < 0.3 + 0.4 * table["treated"], 2, 0.5)
    table["y"] = rng.poisson(table["years"] * (1 + table["old"] + table["treated"]))
    fit = independent(table, BLIND, 100, family="poisson", exposure="years", ignore="x")
    untreated = table[~table["treated"]]
    assert_near(fit.contrast("treated", 0, 1, untreated), untreated["years"].mean())
    classes = table.assign(y=table["y"].clip(upper=2))[:500]
    draws = independent(classes, BLIND, 20, family="categorical").contrast("old", 0, 1)
    np.testing.assert_allclose(draws["effect_draws"].sum("label"), 0, atol=1e-9)


def test_arms_without_an_event_still_leave_doubt():
    table = study(300)[0].assign(y=lambda t: t["old"] & (t["x"] > 0))
    young = independent(table, BLIND).contrast("treated", 0, 1, by="old").sel(level="no")
    assert young["lower"] < -0.02 < 0.02 < young["upper"]


def test_overlap_follows_a_propensity_that_no_single_question_shows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1000, 5))).add_prefix("x")
    chance = expit(table.sum(axis=1))
    table = table.assign(treated=rng.random(1000) < chance, y=rng.normal(size=1000))
    with pytest.warns(pmf.DataWarning, match="treated = . hardly occurs"):
        overlap = independent(table, BLIND, 5).contrast("treated", 0, 1)["overlap"].values
    assert not overlap[abs(chance - 0.5) > 0.48].any()
    assert overlap[abs(chance - 0.5) < 0.25].all()


@pytest.mark.filterwarnings("ignore:Pooled levels")
def test_a_store_of_twenty_rows_is_not_rare_among_many():
    store = np.tile(np.arange(120), 20)
    y = np.random.default_rng(0).normal(store % 3)
    fit = quick_fit({"store": [f"s{n:03}" for n in store], "y": y}, "y", SPECS["product"])
    with warnings.catch_warnings(action="error"):
        found = fit.contrast("store", "s117", "s119")
    assert found["overlap"].all()
    np.testing.assert_allclose(
        found["effect"], y[store == 119].mean() - y[store == 117].mean(), 0.02
    )


def test_a_treatment_of_whole_groups_is_judged_between_groups():
    rng, school = np.random.default_rng(0), np.arange(30).repeat(20)
    y = rng.normal(rng.normal(size=30)[school] + school % 2 / 2)
    table = pd.DataFrame({"school": school, "treated": school % 2, "y": y})
    fit = quick_fit(table, "y", SPECS["product"], groups="school", draws=300)
    found, arms = fit.contrast("treated", 0, 1), table.groupby("school").mean().groupby("treated")
    np.testing.assert_allclose(found["effect"], np.diff(arms["y"].mean()), atol=1e-6)
    assert found["effect_draws"].std() == pytest.approx(np.hypot(*arms["y"].sem()), rel=0.15)
    assert found["overlap"].all()


@pytest.mark.parametrize("model", SPECS)
def test_every_model_finds_the_effect(model):
    table, gain = study(1500)
    fit = quick_fit(table, "y", SPECS[model], binarizer=pmf.Binarizer(max_thresholds=7))
    assert_near(fit.contrast("treated", 0, 1), gain.mean())
