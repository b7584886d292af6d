"""Monotone columns, as a user meets them."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_forest as pmf
from tests.workflow import assert_same_draws, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
RNG, ROWS = np.random.default_rng(0), 240
GRADES = pd.CategoricalDtype(["poor", "fair", "good", "best"], ordered=True)
TABLE = pd.DataFrame(
    {
        "dose": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.uniform(0, 10, ROWS)),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(900, size=ROWS), "D"),
        "grade": pd.Categorical(RNG.choice(GRADES.categories, ROWS), dtype=GRADES),
        "site": RNG.choice(list("abc"), ROWS),
    }
)
# It goes up and down in every column, so that the data push against each direction.
WAVY = np.sin(TABLE["dose"].fillna(3)) + np.cos(TABLE["day"].dt.month) + (TABLE["grade"] == "fair")
WAVY = (WAVY * (1 + (TABLE["site"] == "a")) + RNG.normal(0, 0.5, ROWS)).to_numpy()
WAYS = {"dose": 1, "day": -1, "grade": 1}
MODEL = pmf.ProductForest(trees=8, max_depth=3, monotone=WAYS)
GRIDS = {
    "dose": np.r_[-1e6, np.linspace(-5, 15, 30), 1e6],
    "day": pd.date_range("2015", "2030", periods=30),
    "grade": GRADES.categories,
}
OUTCOMES = {
    "normal": {"y": WAVY},
    "categorical": {"y": WAVY > 0},
    "hurdle_gamma": {"y": np.exp(WAVY) * (WAVY > 0)},
    "ordinal": {"y": np.digitize(WAVY, [-1, 0, 1])},
    "survival": {"y": np.exp(WAVY).clip(max=5), "ended": np.log(5) > WAVY},
}


def assert_monotone(predict):
    """``predict`` gives (..., row)."""
    for name, grid in GRIDS.items():
        rows = pd.concat([TABLE[:12].assign(**{name: value}) for value in grid])
        draws = np.asarray(predict(rows))
        steps = WAYS[name] * np.diff(draws.reshape(-1, len(grid), 12), axis=1)
        assert steps.min() > -1e-12, name
        assert steps.max() > 1e-6, name


@pytest.mark.parametrize("family", OUTCOMES)
def test_no_draw_goes_the_wrong_way(family):
    options = {"event": "ended"} if family == "survival" else {}
    fit = quick_fit(TABLE.assign(**OUTCOMES[family]), "y", MODEL, family=family, **options)
    if family == "survival":
        assert_monotone(lambda rows: [fit.predict_draws(rows, time=t) for t in (0.05, 1, 4)])
    elif family in ("categorical", "ordinal"):
        assert_monotone(
            lambda rows: (
                fit.predict_draws(rows).values[..., ::-1].cumsum(-1)[..., :-1].swapaxes(2, 3)
            )
        )
    else:
        assert_monotone(fit.predict_draws)


def test_a_term_is_monotone_too():
    with pm.Model():
        pm.Normal("y", MODEL.term("f", TABLE), 1, observed=WAVY)
        idata = pm.sample(
            15, tune=15, chains=1, random_seed=0, quiet=True, compute_convergence_checks=False
        )
        assert_monotone(pmf.extract(idata, "f").predict_draws)


def test_more_trees_a_file_and_explanations_keep_the_stairs(tmp_path):
    table, model = TABLE.assign(y=WAVY), pmf.ProductForest(monotone=WAYS)
    fit = quick_fit(table, "y", model, family="normal", sweeps=None, effort=0.3)
    fit.save(tmp_path / "fit.nc")
    assert_same_draws(fit, loaded := pmf.load(tmp_path / "fit.nc"))
    assert loaded.spec == model
    assert_monotone(loaded.predict_draws)
    explained = loaded.explain(TABLE[:5])
    total = explained["base"] + explained["contribution"].sum("column")
    np.testing.assert_allclose(total, fit.predict(TABLE[:5])["mean"])


def test_a_flat_truth_stays_flat_beside_a_steep_one_whose_size_varies():
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {"flat": rng.random(400), "steep": rng.random(400), "on": rng.random(400) < 0.5}
    )
    table["y"] = table["steep"] * (1 + 4 * table["on"]) + rng.normal(0, 0.5, 400)
    model = pmf.ProductForest(trees=20, monotone={"flat": 1, "steep": 1})
    fit = quick_fit(table, "y", model, family="normal", draws=200, tune=300)
    # A regression's slopes would have errors of 0.09 and 0.12, for a column's whole range.
    assert fit.contrast("flat", 0.05, 0.95)["effect"] < 2 * 0.09
    rises = fit.contrast("steep", 0.1, 0.9, by="on")["effect"]
    np.testing.assert_allclose(rises, [0.8, 4], atol=4 * 0.12)


def test_missing_values_have_an_effect_of_their_own():
    dose = TABLE["dose"]
    table = TABLE[["dose"]].assign(y=dose.fillna(20) + RNG.normal(0, 1, ROWS))
    fit = quick_fit(table, "y", pmf.ProductForest(monotone={"dose": 1}), family="normal", tune=200)
    found = fit.predict({"dose": [2, 8, np.nan]})["mean"]
    np.testing.assert_allclose(found, [2, 8, 20], atol=1)


@pytest.mark.parametrize(
    ("monotone", "y", "cause"),
    [
        ({"site": 1}, WAVY, "'site', because its levels have no order"),
        ({"dose": 1}, TABLE["site"], "3 classes of 'y', because they have no order"),
        ({"dos": 1}, WAVY, "'dos'.*'dose'"),
        ({"dose": 2}, WAVY, "must be 1 for rising"),
        (["dose"], WAVY, "must map columns"),
    ],
)
def test_what_cannot_be_monotone_is_refused(monotone, y, cause):
    with pytest.raises(pmf.InputError, match=cause):
        quick_fit(TABLE.assign(y=y), "y", pmf.ProductForest(monotone=monotone))
