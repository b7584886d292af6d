import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.posterior import predict
from tests.analysis.given import given_fit, independent, learned_fit, simulated
from tests.workflow import SPECS, example, fitted


def test_sensitivity_of_a_given_tree_is_what_its_leaves_say():
    found = given_fit().sensitivity(pd.DataFrame(simulated(4)).assign(a=[1, 1, 0, 0], b=[1, 0] * 2))
    assert list(found.columns) == ["moves", "flips", "mean_change", "max_change"]
    np.testing.assert_allclose(
        found.loc["a", ["moves", "mean_change", "max_change"]], [1, 0.6, 0.8]
    )
    np.testing.assert_allclose(
        found.loc["b", ["moves", "mean_change", "max_change"]], [0.5, 0.2, 0.4]
    )
    assert (found.loc[["colour", "size"]] == 0).all(axis=None)


def test_sensitivity_weighs_the_other_levels_by_their_training_rows(monkeypatch):
    monkeypatch.setattr(predict, "_BLOCK_ROWS", 64)
    table = simulated()
    model = pmf.Tree(structure=pmf.Split("colour", pmf.Leaf(0.8), pmf.Leaf(0.2), equals="red"))
    found = independent(table, model, 2).sensitivity(table.query("colour == 'blue'")).loc["colour"]
    red = (table.query("colour != 'blue'")["colour"] == "red").mean()
    np.testing.assert_allclose(found, [red, red, 0.6 * red, 0.6])


@pytest.mark.parametrize("model", SPECS)
def test_ice_is_the_prediction_for_the_changed_table(model):
    fit, rows = fitted(model, "penguins"), example("penguins").iloc[5:25]
    found = fit.partial_dependence("bill_length_mm", rows)
    assert found["level"][-1] == "missing"
    assert list(found["row"]) == list(rows.index)
    for at, value in enumerate(found["at"].values):
        expected = fit.predict_proba(rows.assign(bill_length_mm=value))
        np.testing.assert_allclose(found["ice"][:, at], expected, atol=1e-12)
        np.testing.assert_allclose(found["probability"][at], expected.mean(), atol=1e-12)


def test_the_band_is_the_interval_of_each_draws_mean_over_rows():
    rows = simulated(30, seed=1)
    found = learned_fit().partial_dependence("b", rows, prob=0.8).sel(level="yes", label=1)
    draws = learned_fit().predict_draws(rows.assign(b=1)).sel(label=1)
    np.testing.assert_allclose(
        [found["lower"], found["upper"]], draws.mean("row").quantile([0.1, 0.9])
    )
    np.testing.assert_allclose(found["ice_upper"], draws.quantile(0.9, ("chain", "draw")))


def test_held_out_importance_is_the_expected_loss_of_a_shuffle():
    rows = simulated(3000, seed=1)
    found = given_fit().importance(rows, prob=0.999)

    def loss(table):
        return -np.log(given_fit().predict_proba(table).to_numpy()[rows.index, rows["y"]]).mean()

    for name in "ab":
        shares = rows[name].value_counts(normalize=True)
        expected = sum(s * loss(rows.assign(**{name: v})) for v, s in shares.items()) - loss(rows)
        assert 0 < found.loc[name, "lower"] < expected < found.loc[name, "upper"]
    assert (found.loc[["colour", "size"]] == 0).all(axis=None)
    assert (found.loc[["a", "b"], ["use", "prior_use"]] == 1).all(axis=None)


def test_a_column_that_only_fits_noise_gets_no_credit_on_the_training_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"group": np.arange(400) % 40, "y": rng.integers(2, size=400)})

    def halves(low, high):
        if high - low == 1:
            return pmf.Leaf()
        middle = (low + high) // 2
        return pmf.Split("group", halves(middle, high), halves(low, middle), above=middle - 1)

    fit = independent(table, pmf.Tree(structure=halves(0, 40), max_depth=6))
    assert fit.importance(table).loc["group", "lower"] > 0
    assert fit.importance().loc["group", "lower"] < 0


@pytest.mark.parametrize("model", SPECS)
def test_every_model_ranks_a_true_cause_above_noise(model):
    found = fitted(model).importance()
    assert found.index[0] in ("to_line", "first_on_to_line")
    assert found["lower"].iloc[0] > found.loc["subject_length", "upper"]
    assert found["use"].iloc[0] > found["prior_use"].iloc[0]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda fit: fit.partial_dependence("color"), "Did you mean 'colour'"),
        (lambda fit: fit.partial_dependence("a", prob=90), "prob must be"),
        (lambda fit: fit.sensitivity(simulated().head(0)), "no rows"),
        (lambda fit: fit.importance(simulated().drop(columns="y")), "no column 'y'"),
        (lambda fit: fit.importance(simulated().head(1)), "at least two rows"),
    ],
)
def test_bad_requests_say_what_is_wrong(ask, message):
    with pytest.raises(pmf.InputError, match=message):
        ask(given_fit())


def test_importance_reads_only_the_columns_that_it_needs(tmp_path):
    fit, table = fitted("tree"), example("inbox")
    table.assign(unused="01/02/2024").to_csv(path := tmp_path / "new.csv", index=False)
    pd.testing.assert_frame_equal(fit.importance(path), fit.importance(table))


def test_importance_for_a_rare_event_rests_on_all_its_cases():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.random(60_000) < 0.2})
    table["y"] = rng.random(len(table)) < np.where(table["a"], 0.012, 0.002)
    model = pmf.Tree(structure=pmf.Split("a", pmf.Leaf(0.012), pmf.Leaf(0.002)))
    fit = independent(table, model, 2)
    found, whole = fit.importance(prob=0.999).loc["a"], fit.importance(table).loc["a", "loss"]
    assert 0 < found["lower"] < whole < found["upper"]
