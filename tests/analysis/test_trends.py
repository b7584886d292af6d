"""Forecasts beyond the training range, on simulated series."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from tests.analysis.given import independent
from tests.workflow import quick_fit

pytestmark = pytest.mark.filterwarnings("ignore:(Values far|Some rows are beyond)")
CUTS, STEP = pmf.Binarizer(max_thresholds=15), np.arange(300)
START = pd.Timestamp("2022-01-01")


def series(mean, family="normal"):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"day": START + pd.to_timedelta(STEP, "D"), "other": rng.random(300)})
    return table.assign(y=rng.normal(mean) if family == "normal" else rng.poisson(mean))


def on(*days, other=0.5):
    return pd.DataFrame({"day": START + pd.to_timedelta(days, "D"), "other": other})


def fit_to(mean, family="normal"):
    model, sizes = pmf.ProductForest(trees=30), {"draws": 200, "tune": 100}
    return quick_fit(series(mean, family), "y", model, family=family, binarizer=CUTS, **sizes)


@cache
def rising():
    return fit_to(0.05 * STEP)


def test_a_trend_goes_on_and_its_interval_widens():
    with pytest.warns(pmf.DataWarning, match=r"range of 'day' \(2022-01-01 to .* line goes on"):
        found = rising().predict(on(300, 450, 900))
    np.testing.assert_allclose(found["mean"], [15, 22.5, 45], rtol=0.1)
    assert (np.diff(found["upper"] - found["lower"]) > 0.3).all()


def test_the_latest_slope_goes_on_after_a_turn():
    found = fit_to(0.1 * np.abs(STEP - 180)).predict(on(299, 360))
    assert np.diff(found["mean"]) == pytest.approx(6, rel=0.4)


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_a_curve_that_has_levelled_off_stays_level(family):
    found = fit_to(20 * np.minimum(STEP / 150, 1), family).predict(on(450, 1800))
    np.testing.assert_allclose(found["mean"], 20, rtol=0.3)


def test_explanations_include_the_line_and_add_up():
    fit, rows = rising(), on(10, 450)
    why, means = fit.explain(rows), fit.predict(rows)["mean"]
    np.testing.assert_allclose(why["base"] + why["contribution"].sum("column"), means)
    np.testing.assert_allclose(why["contribution"].sel(column="day"), [-7, 15], rtol=0.1)
    assert fit.importance()["lower"]["day"] > 1
    assert np.ptp(fit.partial_dependence("day")["mean"].values) == pytest.approx(14.5, abs=1.2)
    with pytest.warns(pmf.DataWarning, match="outside the training rows' range"):
        change = fit.contrast("day", *rows["day"], rows[:1])
    np.testing.assert_allclose(change["effect"], np.diff(means))


def test_a_saved_fit_forecasts_alike_and_takes_no_training_row_for_one_beyond(tmp_path):
    rising().save(tmp_path / "fit.nc", rows=False)
    alone = pmf.load(tmp_path / "fit.nc")
    with pytest.warns(pmf.DataWarning, match="line goes on"):
        found = alone.predict(on(400))
    pd.testing.assert_frame_equal(found, rising().predict(on(400)))
    with warnings.catch_warnings(action="error"):
        alone.predict(series(STEP))


def test_a_tree_says_at_once_that_it_stays_flat_but_only_of_a_column_that_matters():
    fit = independent(series(0.05 * STEP), pmf.Tree(max_depth=2), 50, binarizer=CUTS)
    with pytest.warns(pmf.DataWarning, match="range of 'day' .* as it does at the end"):
        fit.predict(on(301))
    with warnings.catch_warnings(action="error"):
        fit.predict(on(100, other=1.5))
        fit.predict(on(*range(100), 301))  # as any held-out rows may


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("predict_quantiles", [0.9]), ("predict_exceedance", [20]), ("predict_outcomes", [])],
)
def test_forecasts_of_outcomes_say_too_that_they_are_beyond_the_range(method, arguments):
    with pytest.warns(pmf.DataWarning, match="line goes on"):
        getattr(rising(), method)(on(400), *arguments)


def test_a_slope_on_which_the_chains_disagree_gets_a_warning():
    record = rising()._record
    shared = record.draws.shared | {"ramp": record.draws.shared["ramp"].copy()}
    shared["ramp"][0, ..., 0] += 1
    apart = pmf.Fit(replace(record, draws=replace(record.draws, shared=shared)))
    with pytest.warns(pmf.ConvergenceWarning, match="how the trend in 'day' goes on"):
        apart.predict(on(450))
