"""Amounts from end to end: the new families, and the questions that every number can answer."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_forest as pmf
from pymc_forest.choosing import choice
from pymc_forest.cli import main
from pymc_forest.posterior.predict import Predictor
from pymc_forest.specs import effects
from tests.workflow import SPECS, assert_same_draws, fitted, quick_fit

RNG, ROWS = np.random.default_rng(0), 400
TABLE = pd.DataFrame({"x": RNG.random(ROWS), "city": RNG.random(ROWS) < 0.5})
TABLE["years"] = RNG.uniform(0.5, 2, ROWS)
SIZES = RNG.gamma(2, 100 * np.exp(TABLE["x"]))
OUTCOMES = {
    "normal": SIZES,
    "student_t": 5 * TABLE["x"] + RNG.standard_t(3, ROWS),
    "gamma": SIZES * TABLE["years"],
    "hurdle_gamma": SIZES * RNG.poisson((0.2 + TABLE["city"]) * TABLE["years"]),
    "poisson": RNG.poisson(3 * TABLE["years"]),
    "negative_binomial": RNG.poisson(SIZES * TABLE["years"] / 100),
}
NEW, SUM = TABLE[:8].set_axis(list("abcdefgh")), pmf.ProductForest(trees=20, max_depth=3)
CASES = [(family, "product") for family in OUTCOMES]
CASES += [("normal", "tree"), ("normal", "forest"), ("poisson", "bagged")]


@cache
def fit_of(family, model="product"):
    exposure = None if family in ("normal", "student_t") else "years"
    options = {"family": "number" if (family, model) == ("normal", "tree") else family}
    spec, table = SUM if model == "product" else SPECS[model], TABLE.assign(y=OUTCOMES[family])
    return quick_fit(table, "y", spec, exposure=exposure, draws=100, tune=60, **options)


@pytest.mark.parametrize(("family", "model"), CASES)
def test_quantiles_exceedances_and_outcomes_are_of_one_distribution(family, model):
    fit = fit_of(family, model)
    quantiles, ends = fit.predict_quantiles(NEW, [0.05, 0.95]), fit.predict(NEW)
    assert (list(quantiles), list(quantiles.index)) == ([0.05, 0.95], list(NEW.index))
    np.testing.assert_allclose(quantiles, ends[["outcome_lower", "outcome_upper"]])
    many = NEW.iloc[np.zeros(50, int)]
    drawn = fit.predict_outcomes(many, random_seed=1)
    assert drawn.sizes == {"chain": 2, "draw": 100, "row": 50}
    assert drawn.equals(fit.predict_outcomes(many, random_seed=1))
    values = [-1e9, 0, 2.5, *quantiles.iloc[0], 1e300]
    shares = (drawn.values.ravel()[:, None] > values).mean(axis=0)
    np.testing.assert_allclose(fit.predict_exceedance(NEW, values).iloc[0], shares, atol=0.02)
    assert fit.predict_quantiles(NEW[:0], 0.5).shape == (0, 1)


def test_classes_and_bad_values_are_refused():
    with pytest.raises(pmf.InputError, match="predict_proba"):
        fitted("tree").predict_outcomes(NEW)
    for wrong in (50, "half", [0.5, np.nan]):
        with pytest.raises(pmf.InputError, match="number"):
            fit_of("gamma").predict_quantiles(NEW, wrong)
    with pytest.raises(pmf.InputError, match="at least one quantile"):
        fit_of("gamma").predict_quantiles(NEW, [])


@pytest.mark.parametrize("family", ["gamma", "hurdle_gamma"])
def test_a_mean_follows_the_exposure_and_the_means_add_up(family):
    fit = fit_of(family)
    none, one, three = (fit.predict(NEW.assign(years=years)) for years in (0, 1, 3))
    assert not none.to_numpy().any()
    np.testing.assert_allclose(three["mean"], 3 * one["mean"])
    assert fit.predict(TABLE)["mean"].sum() == pytest.approx(sum(OUTCOMES[family]), rel=0.1)


def test_a_hurdles_explanation_has_both_of_its_sums():
    fit = fit_of("hurdle_gamma")
    why, means = fit.explain(NEW), fit.predict_draws(NEW.assign(years=1))
    np.testing.assert_allclose(why["total"], np.log(means).mean(["chain", "draw"]))
    np.testing.assert_allclose(why["base"] + why["contribution"].sum("column"), why["total"])
    assert (np.sign(why["contribution"].sel(column="city")) == 2 * NEW["city"].values - 1).all()


@pytest.mark.parametrize(("family", "model"), [*CASES[1:4], ("normal", "tree")])
def test_a_saved_fit_keeps_its_predictions_its_limits_and_its_reason(family, model, tmp_path):
    fit = fit_of(family, model)
    fit.save(tmp_path / "fit.nc")
    again = pmf.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(again.predict(NEW), fit.predict(NEW))
    assert again._posterior.schema.reason == fit._posterior.schema.reason
    assert np.isfinite(again.score()).all()
    assert again.check().passed or model == "tree"


def test_a_normal_that_is_never_negative_predicts_nothing_below_zero():
    table = TABLE.assign(y=SIZES * (TABLE["x"] > 0.3) * (np.arange(ROWS) % 3 == 0))
    fit = quick_fit(table, "y")
    assert "The family is normal: the target is often zero" in " ".join(repr(fit.summary()).split())
    assert fit.predict(table).to_numpy().min() == fit.predict_outcomes(table).min() == 0


def test_a_checkpoint_resumes_with_the_family_that_was_chosen(tmp_path):
    table, options = TABLE.assign(y=SIZES), {"checkpoint": tmp_path / "fit.nc"}
    first = quick_fit(table, "y", SUM, **options)
    assert first.family == "gamma"
    assert_same_draws(first, quick_fit(table, "y", SUM, **options | {"random_seed": None}))


def test_students_noise_names_a_wild_value_and_keeps_it_from_the_means():
    table = TABLE.assign(y=np.where(TABLE.index == 137, 99999, OUTCOMES["student_t"]))
    with pytest.warns(pmf.DataWarning, match="99999.*137"):
        fit = quick_fit(table, "y", SUM, family="student_t", tune=100)
    assert np.abs(fit.predict(TABLE)["mean"] - 5 * TABLE["x"]).max() < 1.5


def test_a_trees_quiet_rows_get_narrow_intervals():
    table = TABLE.assign(y=np.where(TABLE["city"], 40, 30_000) * RNG.lognormal(0, 0.1, ROWS))
    ends = quick_fit(table, "y").predict(table[table["city"]]).median()
    assert ends["outcome_upper"] - ends["outcome_lower"] < 2 * 13.2  # the true width


def test_the_checks_fail_if_the_noise_swallows_a_small_group(monkeypatch):
    monkeypatch.setattr(effects, "_MOST_STEPS", 0)  # which would find the group by themselves
    table = TABLE.assign(flag=TABLE.index < 6)
    table["y"] = 30 * table["flag"] + np.random.default_rng(1).normal(size=ROWS)
    options = {"model": replace(SUM, trees=50), "family": "normal", "draws": 60, "tune": 100}
    assert quick_fit(table, "y", **options).predict(table[:6])["mean"].mean() > 24
    monkeypatch.setattr(choice, "keeps_the_means", lambda *_: True)
    unguarded = quick_fit(table, "y", **options)
    assert unguarded.predict(table[:6])["mean"].mean() < 10
    assert not unguarded.check().statistics.loc[("worst group", "flag"), "passed"]


def test_the_shell_gives_quantiles_exceedances_outcomes_and_a_total(tmp_path, capsys):
    fit, (saved, rows, out) = fit_of("hurdle_gamma"), (tmp_path / n for n in ("f.nc", "r.csv", "o"))
    fit.save(saved)
    TABLE.to_csv(rows, index=False)
    asked = "--quantile 0.9 --exceedance 0 --exceedance 500 --outcomes 2 --total --seed 3"
    assert main(["predict", str(saved), str(rows), "--out", str(out), *asked.split()]) == 0
    found, drawn = pd.read_csv(out), fit.predict_outcomes(TABLE, random_seed=3)
    np.testing.assert_allclose(found["quantile_0.9"], fit.predict_quantiles(TABLE, 0.9)[0.9], 1e-4)
    above = fit.predict_exceedance(TABLE, [0, 500])
    np.testing.assert_allclose(found[["p_above_0", "p_above_500"]], above, 1e-4)
    np.testing.assert_allclose(found["outcome_2"], drawn[1, 0], 1e-4)
    low, high = drawn.sum("row").quantile([0.05, 0.95]).values
    assert f"90% interval of {low:,.0f} to {high:,.0f}" in capsys.readouterr().out


def test_a_regressor_chooses_a_number_whatever_its_values():
    options = {"draws": 10, "tune": 10, "chains": 1, "sweeps": 1, "random_state": 0}
    with pytest.warns(pmf.ConvergenceWarning):
        regressor = pmf.Regressor(SUM, **options).fit(TABLE, np.arange(ROWS) % 3)
    assert regressor.fit_.family in ("poisson", "negative_binomial", "normal")


@pytest.mark.slow
def test_counts_in_the_millions_are_not_split_on_noise():
    rng = np.random.default_rng(5)
    table = pd.DataFrame({"a": rng.integers(5, size=1200), "z": rng.normal(size=1200)})
    rate = 3e6 * np.array([1, 4, 2, 9, 3])[table["a"]]
    train = table.assign(y=rng.poisson(rate))[:400]
    fit = quick_fit(train, "y", pmf.ProductForest(), family="poisson", tune=125)
    np.testing.assert_allclose(fit.predict_draws(table).mean(("chain", "draw")), rate, rtol=0.005)


def test_a_row_whose_mean_is_far_less_sure_than_its_noise_is_answered_from_all_the_draws():
    """From a part of them, its outcome's interval could be narrower than its mean's."""
    day = np.arange(80.0)
    table = pd.DataFrame({"day": day, "y": np.random.default_rng(0).normal(day - 40)})
    fit = quick_fit(table, "y", pmf.ProductForest(trees=5), family="normal", draws=500, sweeps=1)
    far = pd.DataFrame({"day": [-500.0, 40, 600]})
    with pytest.warns(pmf.DataWarning):
        found = fit.predict(far)
    parameters = Predictor.of(fit._posterior).parameters(fit.binarizer.transform(far))
    below = stats.norm.cdf(found["outcome_upper"], parameters[..., 1], parameters[..., 0] ** 0.5)
    np.testing.assert_allclose(below.mean(axis=0)[[0, 2]], 0.95, atol=1e-6)
    np.testing.assert_allclose(fit.predict_quantiles(far, [0.95])[0.95], found["outcome_upper"])


@pytest.mark.parametrize("family", ["gamma", "hurdle_gamma", "poisson"])
def test_what_the_prior_expects_is_not_set_by_its_most_extreme_draw(family):
    checks = fit_of(family).check(prior=True)
    for table in (checks.overall, checks.rates):
        assert (table["expected"] < table["upper"]).all()
    assert 0.5 < (checks.overall["expected"] / checks.overall["observed"]).item() < 5
