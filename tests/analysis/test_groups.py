"""``groups=``, and the effects of levels, on simulated schools."""

import base64
import re
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_forest as pmf
from pymc_forest.fitting import folds
from tests.workflow import SPECS, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore:(Levels not seen|Pooled levels|Some rows are)")
SMALL = {"binarizer": pmf.Binarizer(max_thresholds=15), "model": pmf.ProductForest(trees=20)}
EFFECT = np.random.default_rng(1).normal(0, 2, 100)


@pytest.fixture(autouse=True)
def few_folds(monkeypatch):
    monkeypatch.setattr(folds, "_FOLDS_OF_FEW", 3)


def schools(first=0, end=30):
    """A school's `size` is noise, by which trees could tell it from the others."""
    rng, school = np.random.default_rng(first), np.arange(first, end).repeat(8)
    table = pd.DataFrame({"school": school + 7000, "size": rng.random(100)[school]})
    table["x"] = rng.normal(size=len(school))
    return table.assign(y=rng.normal(2 * table["x"] + EFFECT[school], 0.5))


@cache
def fitted():
    return quick_fit(schools(), "y", groups="school", draws=200, tune=100, **SMALL)


def test_the_table_has_each_groups_effect_with_its_interval():
    found = fitted().group_effects()
    true = pd.Series(EFFECT[:30] - EFFECT[:30].mean(), map(str, range(7000, 7030)))[found.index]
    assert found["effect"].is_monotonic_decreasing
    assert (found["rows"] == 8).all()
    assert np.corrcoef(found["effect"], true)[0, 1] > 0.9
    assert ((found["lower"] < true) & (true < found["upper"])).mean() > 0.7
    assert len(fitted().plot("groups").axes[0].get_yticklabels()) == 30


def test_a_new_group_has_one_effect_of_its_own_in_whatever_table_it_comes():
    rows = pd.DataFrame({"school": [1, 1, 2, None], "size": 0.5, "x": [0, 1, 0, 0]})
    with pytest.warns(pmf.DataWarning, match="Missing .* a level of which nothing is known"):
        draws = fitted().predict_draws(rows).values.reshape(-1, 4)
    np.testing.assert_allclose(fitted().predict_draws(rows[2:3]).values.ravel(), draws[:, 2])
    together = np.corrcoef(draws.T)[0]
    assert together[1] > 0.98
    assert np.abs(together[2:]).max() < 0.4
    np.testing.assert_allclose(draws.std(axis=0), EFFECT[:30].std(), rtol=0.35)
    assert draws[:, 0].mean() == pytest.approx(draws[:, 2].mean(), abs=0.05)


def test_explanations_include_known_and_new_groups_and_add_up():
    rows = schools(29, 31)
    why = fitted().explain(rows)
    total = why["base"] + why["contribution"].sum("column")
    np.testing.assert_allclose(total, fitted().predict(rows)["mean"])
    width = (why["upper"] - why["lower"]).sel(column="school")
    assert width[-1] > 2 * width[0]


def test_the_score_and_the_importance_are_those_of_new_groups():
    own, true = fitted().score(), np.hypot(EFFECT[:30].std(), 0.5)
    assert own["rmse"] == pytest.approx(true, rel=0.2)
    assert 0.8 < own["coverage"] < 0.98
    ranked = fitted().importance()
    assert ranked["lower"]["x"] > 0 >= ranked["lower"]["size"]
    assert ranked["loss"]["school"] == pytest.approx(0, abs=1e-9)
    with warnings.catch_warnings(record=True, action="always") as heard:
        fitted().loo()
    assert "new rows in known groups" in str(heard[0].message)


def test_a_saved_fit_keeps_its_groups(tmp_path):
    fitted().save(tmp_path / "fit.nc", rows=False)
    loaded, rows = pmf.load(tmp_path / "fit.nc", table=schools()), schools(28, 32)
    assert loaded.binarizer._groups == ("school",)
    pd.testing.assert_frame_equal(loaded.predict(rows), fitted().predict(rows))
    pd.testing.assert_frame_equal(loaded.group_effects(), fitted().group_effects())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
def test_the_report_speaks_of_new_groups_and_names_none(tmp_path):
    fitted().report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    pictures = [base64.b64decode(data).decode() for data in re.findall(r"base64,([^\"]+)", page)]
    assert "New groups of school" in page
    assert any("30 groups, in order" in picture for picture in pictures)
    texts = re.sub("<[^>]+>", " ", page + "".join(pictures))
    assert not re.findall(r"(?<![\d.])70[0-2]\d\b", texts)


@pytest.mark.parametrize(
    "cells", [lambda s: s / 4, lambda s: pd.to_datetime(s, unit="D"), lambda s: s % 2 == 0]
)
def test_groups_of_any_type_alone_make_a_product_forest_of_classes(cells):
    table = schools().pipe(lambda t: pd.DataFrame({"g": cells(t["school"]), "y": t["y"] > 0}))
    fit = quick_fit(table, "y", None, groups="g", draws=5, tune=5, chains=1)
    assert fit.spec == pmf.ProductForest()
    assert fit.group_effects()["rows"].sum() == len(table)
    assert fit.predict(table)["probability"].nunique() == table["g"].nunique()


def test_many_levels_that_are_all_rare_get_effects():
    table = schools()[["school", "y"]][::2].rename(columns={"school": "school_id"})
    fit = quick_fit(table, "y", SPECS["product"], draws=300)
    assert (
        np.corrcoef(fit.predict(table)["mean"][::4], table.groupby("school_id")["y"].mean())[0, 1]
        > 0.99
    )
    assert repr(fit.binarizer).startswith("<Binarizer: 0 features")


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:A BaggedForest learns no groups")
@pytest.mark.parametrize("model", SPECS)
def test_every_model_scores_new_groups_of_three_classes(model):
    table = schools().assign(y=lambda t: np.digitize(t["y"], [-1, 1]), room=np.arange(240) // 4)
    fit = quick_fit(table, "y", SPECS[model], family="categorical", groups=["school", "room"])
    made = folds.folds_of(fit._record)
    assert pd.Series(made.fold).groupby(table["school"]).nunique().max() == 1
    assert not made.features[:, fit.binarizer.feature_slice("room")].any()
    assert fit.score()["accuracy"] > fit.score()["base_accuracy"]
    assert fit.group_effects("room").index.names == ["label", "room"]


@pytest.mark.slow
def test_a_term_gets_levels_effects_that_can_be_extracted():
    table = schools().astype({"school": str}).rename(columns={"school": "school_id"})
    with pm.Model() as model:
        f = pmf.ProductForest(trees=5).term("f", table[["school_id", "x"]], scale=3, shape=2)
        pm.Normal("y", pm.Deterministic("values", f)[:, 0], 0.5, observed=table["y"])
        sizes = {"draws": 100, "tune": 100, "chains": 1, "compute_convergence_checks": False}
        idata = pm.sample(**sizes, random_seed=0, quiet=True)
    both = pmf.extract(idata, "f", model)
    for at, term in enumerate(both):
        drawn = idata.posterior["values"][..., at]
        np.testing.assert_allclose(term.predict_draws(table), drawn, atol=1e-5)
    np.testing.assert_allclose(both[0].centred().predict(table)["mean"].mean(), 0, atol=1e-6)
    assert np.corrcoef(both[0].group_effects().sort_index()["effect"], EFFECT[:30])[0, 1] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": "schol"}, "Did you mean 'school'"),
        ({"groups": "y"}, "not the target"),
        ({"groups": "x"}, "No two rows share"),
        ({"groups": "one"}, "1 different value,"),
        ({"groups": np.arange(240)}, "must name a column"),
        ({"groups": "school", "binarizer": pmf.Binarizer(cuts={"school": [3]})}, "no cuts"),
    ],
)
def test_bad_groups_say_what_is_wrong(options, message):
    with pytest.raises(pmf.InputError, match=message):
        pmf.fit(schools().assign(one=1), "y", **options)
