import warnings

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from tests.analysis.given import given_fit, independent, learned_fit, simulated
from tests.analysis.test_explanations import small_fit, small_table
from tests.workflow import SPECS, example, fitted


def test_a_given_trees_contrast_is_the_difference_of_its_leaves():
    found, b = given_fit().contrast("a", 0, 1), simulated()["b"]
    np.testing.assert_allclose(found["row_effect"], np.where(b, 0.8, 0.4))
    assert found["overlap"].all()


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@pytest.mark.parametrize("model", SPECS)
def test_the_intervals_are_those_of_paired_draws(model):
    fit, rows = fitted(model, "penguins"), example("penguins")[:20]
    found = fit.contrast("bill_length_mm", 36, 50, rows, prob=0.8)
    before, after = (rows.assign(bill_length_mm=value) for value in (36, 50))
    change = fit.predict_draws(after) - fit.predict_draws(before)
    means = fit.predict_proba(after) - fit.predict_proba(before)
    np.testing.assert_allclose(found["row_effect"], means, atol=1e-12)
    np.testing.assert_allclose(found["effect"], means.mean(), atol=1e-12)
    for prefix, draws in {"row_": change, "": change.mean("row")}.items():
        ends = draws.quantile([0.1, 0.9], ("chain", "draw"))
        np.testing.assert_allclose(
            [found[f"{prefix}lower"], found[f"{prefix}upper"]], ends, 1e-9, 1e-12
        )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@pytest.mark.parametrize(
    ("column", "values"), [("size", (0.0, None)), ("town", ("town 0", "town 1"))]
)
def test_a_counts_contrast_is_for_each_rows_exposure(column, values):
    fit, rows = small_fit("product", "claims"), small_table()
    before, after = (fit.predict(rows.assign(**{column: v}))["mean"] for v in values)
    for table in (rows, None):
        found = fit.contrast(column, *values, table)
        np.testing.assert_allclose(found["row_effect"], after - before, atol=1e-12)


def test_the_average_counts_a_row_by_its_weight():
    table = simulated().assign(copies=lambda t: 1 + 2 * t["b"])
    fit = independent(table, given_fit().spec, 2, row_weights="copies")
    copied = table.loc[table.index.repeat(table["copies"])]
    expected = independent(copied, given_fit().spec, 2).contrast("a", 0, 1)["effect"]
    assert expected == pytest.approx(0.4 + 0.4 * copied["b"].mean(), abs=0.06)
    np.testing.assert_allclose(
        [fit.contrast("a", 0, 1, t)["effect"] for t in (None, table)], expected, atol=0.005
    )


def test_a_value_that_similar_rows_never_have_gets_a_notice_and_a_mark():
    table = simulated().assign(a=lambda t: t["a"] * (t["colour"] != "red"))
    with pytest.warns(pmf.DataWarning, match="a = 1 hardly occurs .* with colour = red, 0 have it"):
        found = independent(table, given_fit().spec, 2).contrast("a", 0, 1)
    assert found["overlap"].values.tolist() == (table["colour"] != "red").tolist()


def test_a_value_beyond_the_data_gets_a_notice_and_a_common_one_none():
    with pytest.warns(pmf.DataWarning, match="size = 500: it is outside"):
        learned_fit().contrast("size", 20, 500)
    with warnings.catch_warnings(action="error", category=pmf.DataWarning):
        assert learned_fit().contrast("size", 20, 80)["overlap"].all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("color", "red", "blue"), "Did you mean 'colour'"),
        (("colour", "red", "bleu"), "Did you mean 'blue'"),
        (("colour", "red", None), "never missing"),
        (("size", 0, 0.5), "cannot tell 0 from 0.5"),
        (("size", 1, "big"), "'big'"),
        (("size", 1, [2, 3]), "single values"),
        (("a", 0, 1, simulated()[:0]), "no rows"),
    ],
)
def test_bad_requests_say_what_is_wrong(arguments, message):
    with pytest.raises(pmf.InputError, match=message):
        learned_fit().contrast(*arguments)


@pytest.mark.parametrize("model", SPECS)
def test_the_dependence_on_two_columns_is_the_prediction_with_both_set(model):
    fit, rows = fitted(model, "penguins"), example("penguins")[:10]
    found = fit.partial_dependence(["bill_length_mm", "island"], rows)
    assert found["probability"].dims == ("level", "second_level", "label")
    cells = [(at, name) for at in found["at"].values for name in found["second_level"].values]
    table = pd.concat([rows.assign(bill_length_mm=at, island=name) for at, name in cells])
    expected = fit.predict_proba(table).to_numpy().reshape(*found["probability"].shape[:2], 10, 3)
    np.testing.assert_allclose(found["probability"], expected.mean(axis=2), atol=1e-12)


def test_a_rare_level_does_not_pass_for_its_whole_pool():
    table = simulated()
    table.loc[:14, "colour"] = list("vwxyz") * 3
    with pytest.warns(pmf.DataWarning, match="Pooled"):
        fit = independent(table, given_fit().spec, 2)
    with pytest.warns(pmf.DataWarning, match="colour = x: it is one of the rare levels"):
        assert not fit.contrast("colour", "red", "x")["overlap"].any()
