"""Faults that tree libraries are known for, each tried end to end."""

import gc
import io
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest

import pymc_forest as pmf
from tests.workflow import SPECS, assert_same_draws, example, fitted, quick_fit

RATES = {"a": 0.05, "b": 0.5, "c": 0.95}
ODD_NAMES = ["âge > 50", "a/b", "chain", "draw", "class", "[red]", "$x$"]


def xor(rows=100, seed=0):
    a, b, noise = np.random.default_rng(seed).integers(2, size=(3, rows))
    return pd.DataFrame({"a": a, "b": b, "noise": noise, "y": a ^ b})


@pytest.fixture(scope="module")
def by_level():
    rows = [(level, int(i < 100 * rate)) for level, rate in RATES.items() for i in range(100)]
    return quick_fit(pd.DataFrame(rows, columns=["level", "y"]), "y")


@pytest.fixture(scope="module")
def xor_fit():
    return quick_fit(xor(), "y")


def test_a_lone_row_scores_as_it_does_in_a_batch(by_level):
    batch = by_level.predict_proba({"level": list(RATES)})[1]
    np.testing.assert_allclose(batch, list(RATES.values()), atol=0.04)
    for row, level in enumerate(RATES):
        assert by_level.predict_proba({"level": [level]})[1].item() == batch[row]


def test_an_unseen_level_answers_no_to_every_condition(by_level):
    with pytest.warns(pmf.DataWarning, match="'z' in column 'level', taken as no to each"):
        found = by_level.predict_proba({"level": ["z"]})[1].item()
    posterior = by_level.idata.posterior
    splits = posterior["tree_split"].to_numpy().reshape(60, -1)
    expected = []
    for split, leaf in zip(splits, posterior["tree_leaf"].to_numpy().reshape(60, -1), strict=True):
        node = 0
        while node < len(split) and split[node] < len(RATES):
            node = 2 * node + 2
        expected.append(leaf[node])
    assert found == pytest.approx(np.mean(expected))


def test_an_unexpected_missing_value_is_taken_as_the_commonest_level():
    fit, row = fitted("tree"), example("inbox")[:40]
    with pytest.warns(pmf.DataWarning, match="column 'sender', taken as 'colleague'"):
        found = fit.predict_proba(row.assign(sender=None))
    pd.testing.assert_frame_equal(found, fit.predict_proba(row.assign(sender="colleague")))


@pytest.mark.parametrize("rows", [1, 20, 0, 100])
def test_any_number_of_new_rows_gets_its_own_values(xor_fit, rows):
    new = xor(rows, seed=5)
    np.testing.assert_allclose(xor_fit.predict_proba(new)[1], new["y"], atol=0.15)
    assert xor_fit.predict(new)["class"].tolist() == new["y"].tolist()
    assert xor_fit.predict_draws(new).shape == (2, 30, rows, 2)


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "float32", "float64", "Int64", "boolean", "category"]
)
def test_the_dtype_of_a_binary_table_does_not_change_the_draws(xor_fit, dtype):
    assert_same_draws(quick_fit(xor().astype(dtype), "y"), xor_fit)


def test_polars_and_numpy_give_the_draws_of_pandas(xor_fit):
    assert_same_draws(quick_fit(pl.DataFrame(xor().to_dict("list")), "y"), xor_fit)
    assert_same_draws(quick_fit(xor().to_numpy(), "3"), xor_fit)


def test_columns_are_matched_by_name():
    fit, table = fitted("forest"), example("inbox")
    shuffled = table.iloc[:, ::-1].assign(extra=np.inf)
    pd.testing.assert_frame_equal(fit.predict_proba(shuffled), fit.predict_proba(table))
    with pytest.raises(pmf.InputError, match="no column 'body_length'"):
        fit.predict_proba(table.drop(columns="body_length"))


def test_a_small_file_whose_types_read_differently_predicts_the_same(tmp_path):
    lines = ["007,1,,1", "A12,2.5,3,0", "007,2.5,4,0", "A12,1,,0"]
    fit = quick_fit(pmf.read_table(io.StringIO("\n".join(["code,x,gap,y", *lines * 25]))), "y")
    expected = fit.predict_proba({"code": ["007"], "x": [1.0], "gap": [np.nan]})
    assert expected[1].item() > 0.8
    (path := tmp_path / "small.csv").write_text("code,x,gap\n007,1,\n")
    for table in (path, pmf.read_table(path), pd.read_csv(path)):
        pd.testing.assert_frame_equal(fit.predict_proba(table), expected)


def test_feature_prior_and_importance_speak_of_columns():
    table = example("inbox")
    fit = quick_fit(table, "replied", pmf.Tree(max_depth=3, feature_prior={"body_length": 0}))
    assert fit.binarizer.features.columns.count("body_length") > 1
    assert not fit.idata.posterior["column_use"].sel(column="body_length").any()
    assert set(fit.importance().index) == set(table.columns) - {"replied"}


def test_a_fit_outlives_everything_that_made_it():
    fit = (lambda: quick_fit(xor(), "y", SPECS["product"]))()
    gc.collect()
    assert fit.predict(xor(seed=5))["class"].tolist() == xor(seed=5)["y"].tolist()


def test_fits_leave_no_thread():
    before = set(threading.enumerate())
    for model in SPECS.values():
        quick_fit(xor(), "y", model, draws=5, tune=5, cores=2)
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("target", ODD_NAMES)
def test_odd_names_survive_fitting_saving_and_printing(target, tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(80, 7)), columns=ODD_NAMES)
    cause = ODD_NAMES[ODD_NAMES.index(target) - 1]
    table[target] = table[cause]
    quick_fit(table, target).save(tmp_path / "fit.nc")
    fit = pmf.load(tmp_path / "fit.nc")
    assert fit.predict(table)["class"].tolist() == table[target].tolist()
    assert f"P({target} = 1)" in str(fit.summary())
    assert f"├─ {cause}" in str(fit.summary())
    assert list(fit.idata.posterior["column"]) == [name for name in ODD_NAMES if name != target]


def test_rows_without_a_label_are_dropped_and_counted(xor_fit):
    table = pd.concat([xor(), xor(7, seed=3).assign(y=np.nan)])
    with pytest.warns(pmf.DataWarning, match="Dropped 7 rows of 107"):
        assert_same_draws(quick_fit(table, "y"), xor_fit)


def test_the_positive_class_goes_last():
    table = xor().assign(y=lambda t: np.where(t["y"], "ham", "spam"))
    fit = quick_fit(table, "y", positive="ham")
    assert fit.classes == ["spam", "ham"]
    np.testing.assert_allclose(fit.predict_proba(table)["ham"], xor()["y"], atol=0.15)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Pareto")
@pytest.mark.parametrize("model", SPECS)
def test_separable_classes_and_a_class_of_one_row_stay_finite(model, tmp_path):
    table = pd.DataFrame({"x": [0] * 200 + [1] * 5 + [2], "y": [*"a" * 200, *"b" * 5, "c"]})
    quick_fit(table, "y", SPECS[model]).save(tmp_path / "fit.nc")
    fit = pmf.load(tmp_path / "fit.nc")
    assert np.isfinite(np.log(fit.predict_draws(table))).all()
    assert np.isfinite(fit.out_of_bag().log_loss if model == "bagged" else fit.loo().elpd)
