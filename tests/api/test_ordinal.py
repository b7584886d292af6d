"""Ordered classes, as a user meets them."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pymc_forest as pmf
from tests.workflow import SPECS, quick_fit

RNG, ROWS = np.random.default_rng(0), 600
ORDER = ["poor", "fair", "unused", "good", "excellent"]
COLUMNS = pd.DataFrame({"x": RNG.uniform(-1, 1, ROWS), "city": RNG.random(ROWS) < 0.5})


def rated(latent):
    names = np.array(ORDER)[[0, 1, 3, 4]][np.digitize(latent, [-1.5, 0, 1.5])]
    return COLUMNS.assign(y=pd.Categorical(names, ORDER, ordered=True))


TABLE = rated(2 * COLUMNS["x"] + RNG.logistic(size=ROWS))
TEXT = TABLE.astype({"y": str})


@cache
def fitted():
    return quick_fit(TABLE, "y", None, draws=100, tune=100)


def test_the_classes_keep_their_order_and_one_may_have_no_rows(tmp_path):
    fitted().save(tmp_path / "fit.nc")
    for fit in (fitted(), pmf.load(tmp_path / "fit.nc")):
        assert (fit.family, fit.classes, type(fit.spec)) == ("ordinal", ORDER, pmf.ProductForest)
        chances = fit.predict_proba(TABLE)
        np.testing.assert_allclose(chances.sum(axis=1), 1)
        np.testing.assert_allclose(
            chances.mean(), TABLE["y"].value_counts(normalize=True)[ORDER], atol=0.02
        )
        assert chances["unused"].min() > 0


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (TEXT, {"order": ORDER}),
        (pl.DataFrame(TEXT.to_dict("list"), schema_overrides={"y": pl.Enum(ORDER)}), {}),
    ],
    ids=["named", "enum"],
)
@pytest.mark.parametrize("model", ["tree", "product"])
def test_the_order_can_be_named_or_declared(table, options, model):
    assert quick_fit(table, "y", SPECS[model], **options).classes == ORDER


def test_numbers_are_in_their_own_order():
    table = COLUMNS.assign(y=RNG.choice(["2", "10", "9"], ROWS))
    assert quick_fit(table, "y", family="ordinal").classes == ["2", "9", "10"]
    assert quick_fit(table.astype({"y": int}), "y", order=["10", "9", "2"]).classes == [10, 9, 2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "ordinal"}, "order of the classes of 'y' is unknown"),
        ({"order": ORDER[:-1]}, "'excellent'.*not one of the classes"),
        ({"order": [*ORDER, "poor"]}, "each once"),
        ({"order": "poor"}, "must list the classes"),
        ({"order": ORDER, "family": "normal"}, "is for the ordinal family"),
        ({"order": ORDER, "positive": "good"}, "positive= does not apply"),
    ],
)
def test_an_unclear_order_is_refused(options, cause):
    with pytest.raises(pmf.InputError, match=cause):
        quick_fit(TEXT, "y", **options)


def test_higher_classes_and_the_ranked_score_follow_from_the_probabilities():
    fit, rows = fitted(), TABLE[:50]
    chances, higher = fit.predict_proba(rows), fit.predict_proba(rows, at_least=True)
    np.testing.assert_allclose(higher["good"], chances["good"] + chances["excellent"])
    np.testing.assert_allclose(fit.predict_exceedance(rows, "unused")["unused"], higher["good"])
    reached = rows["y"].cat.codes.to_numpy()[:, None] >= np.arange(1, 5)
    assert fit.score(rows)["rps"] == pytest.approx(np.mean((higher.values[:, 1:] - reached) ** 2))
    assert (fit.predict(rows, costs={"poor": 1e3})["class"] == "poor").all()


def test_a_row_is_explained_on_the_one_scale():
    fit, rows = fitted(), TABLE[:4]
    explained = fit.explain(rows)
    assert explained["contribution"].dims == ("row", "column")
    above = fit.predict_draws(rows).values[..., fit._record.plan.anchor + 1 :].sum(axis=-1)
    np.testing.assert_allclose(explained["total"], np.log(above / (1 - above)).mean(axis=(0, 1)))


def test_a_check_finds_the_column_along_which_the_spread_differs():
    assert fitted().check().passed
    table = rated(COLUMNS["x"] + RNG.logistic(size=ROWS) * np.where(COLUMNS["city"], 1.8, 0.6))
    checks = quick_fit(table, "y", None, draws=100, tune=100).check()
    assert checks.statistics.loc["shared scale", "passed"].to_dict() == {"x": True, "city": False}
    assert "family='categorical'" in checks.message


def test_two_levels_keep_their_order_and_half_points_are_classes():
    two = quick_fit(COLUMNS.assign(y=pd.cut(COLUMNS["x"], 2, labels=["low", "high"])), "y")
    assert (two.family, two.classes) == ("categorical", ["low", "high"])
    stars = quick_fit(COLUMNS.assign(y=RNG.integers(11, size=ROWS) / 2), "y", family="ordinal")
    assert stars.classes == [half / 2 for half in range(11)]
