"""Shapley values against their definition, which asks a fit for nothing but predictions."""

from dataclasses import replace
from itertools import product
from math import comb
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import pymc_forest as pmf
from pymc_forest.analysis.explaining import explanations
from pymc_forest.features import learning
from tests.analysis.given import given_fit, independent, reordered, simulated
from tests.workflow import SPECS, quick_fit

COLUMNS = ["size", "colour", "flag", "town"]
TARGETS = {
    "two": {},
    "three": {},
    "price": {"family": "normal"},
    "claims": {"family": "poisson", "exposure": "years"},
    "spread": {"family": "negative_binomial"},
}
FAST = [(model, "two") for model in SPECS] + [("product", "three")]
CASES = [
    pytest.param(*case, marks=[] if case in FAST else pytest.mark.slow)
    for case in product(SPECS, TARGETS)
    if case[1] != "spread" or case[0] == "product"
]


def small_table(rows=90):
    """Return simulated numbers and categories with gaps, and towns enough to be grouped."""
    rng = np.random.default_rng(0)
    size, colour = rng.normal(size=rows), rng.choice(["red", "green", "blue", None], rows)
    flag, town = rng.random(rows) < 0.5, rng.integers(9, size=rows)
    size[:15] = np.nan
    signal = np.nan_to_num(np.abs(size), nan=2) * flag + (colour == "red") + 2 * (town % 3 == 0)
    return pd.DataFrame({"size": size, "colour": colour, "flag": flag}).assign(
        town=[f"town {number}" for number in town],
        years=rng.uniform(0.5, 2, rows),
        two=signal + rng.logistic(size=rows) / 2 > 1.5,
        three=np.digitize(signal + rng.logistic(size=rows) / 3, [0.8, 2]),
        price=10 * signal + rng.normal(size=rows),
        claims=lambda t: rng.poisson(t["years"] * np.exp(signal / 2)),
        spread=rng.poisson(np.exp(signal / 2) * rng.gamma(5, 0.2, rows)),
    )


def small_fit(model, target):
    options = TARGETS[target]
    table = small_table()[[*COLUMNS, *["years"] * ("exposure" in options), target]]
    with patch.object(learning, "_MANY_LEVELS", 5):
        return quick_fit(table, target, SPECS[model], **options)


def by_definition(value, row, background):
    """Return the Shapley values (column, ...) of a function of a table, and its base."""
    sets = list(product([False, True], repeat=len(COLUMNS)))
    hybrids = [
        background.assign(**{c: row[c] for c, own in zip(COLUMNS, s, strict=True) if own})
        for s in sets
    ]
    values = value(pd.concat(hybrids).assign(years=1.0))
    worth = dict(zip(sets, np.mean(np.split(values, len(sets)), axis=1), strict=True))
    shares = [
        sum(
            (worth[*s[:at], True, *s[at + 1 :]] - worth[s]) / len(s) / comb(len(s) - 1, sum(s))
            for s in sets
            if not s[at]
        )
        for at in range(len(COLUMNS))
    ]
    return np.array(shares), worth[sets[0]]


def centred_log(p):
    return np.log(p) - np.log(p).mean(axis=-1, keepdims=True)


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@pytest.mark.parametrize(("model", "target"), CASES)
def test_shapley_values_and_their_intervals_are_those_of_brute_force(model, target):
    fit, table = small_fit(model, target), small_table()
    assert fit.binarizer._encoding("town").is_numbered
    rows = table.iloc[[0, 20, 21, table["colour"].isna().argmax()]].reset_index(drop=True)
    rows.loc[2, ["colour", "town"]] = "never seen"
    links = {"two": ("log-odds", logit), "three": ("log-odds", centred_log)}
    links |= {"claims": ("log rate", np.log), "spread": ("log rate", np.log)}
    plain = "probability" if target in ("two", "three") else "mean", np.asarray
    scale, link = links.get(target, plain) if model == "product" else plain

    def draws(hybrids):
        found = fit.predict_draws(hybrids).stack(sample=("chain", "draw"))
        found = found.isel(label=1) if target == "two" else found
        return link(found.transpose("row", "sample", ...).to_numpy())

    def mean(hybrids):
        if model != "bagged":
            return draws(hybrids).mean(axis=1)
        if scale == "mean":
            return fit.predict(hybrids)["mean"].to_numpy()
        return fit.predict_proba(hybrids).to_numpy()[:, 1 if target == "two" else slice(None)]

    found = fit.explain(rows, prob=0.8)
    assert found.attrs["scale"] == scale
    assert ("label" in found.dims) == (target == "three")
    for at, row in rows.iterrows():
        own, (shares, base) = found.isel(row=at), by_definition(mean, row, table[COLUMNS])
        np.testing.assert_allclose(own["contribution"], shares, atol=1e-9)
        np.testing.assert_allclose(own["base"], base, atol=1e-9)
        ends = np.quantile(by_definition(draws, row, table[COLUMNS])[0], [0.1, 0.9], axis=1)
        np.testing.assert_allclose([own["lower"], own["upper"]], ends, atol=1e-9)
    np.testing.assert_allclose(found["total"], mean(rows.assign(years=1.0)), atol=1e-9)
    np.testing.assert_allclose(found["base"] + found["contribution"].sum("column"), found["total"])


def test_a_column_that_no_tree_asks_about_gets_nothing(monkeypatch):
    monkeypatch.setattr(explanations, "_BLOCK_ROWS", 7)
    rows = simulated(30, seed=1)
    found = given_fit().explain(rows)
    assert not found["contribution"].sel(column=["colour", "size"]).any()
    assert (np.sign(found["contribution"].sel(column="a")) == 2 * rows["a"].to_numpy() - 1).all()
    np.testing.assert_allclose(found["total"], given_fit().predict_proba(rows)[1])
    assert found["value"].sel(column="colour").values.tolist() == rows["colour"].tolist()


def test_a_row_of_weight_three_is_three_rows_of_the_background():
    table = pd.DataFrame({"a": [1, 0] * 10, "copies": [3, 1] * 10, "y": [1, 1, 0, 0] * 5})
    model = pmf.Tree(structure=pmf.Split("a", pmf.Leaf(0.9), pmf.Leaf(0.1)))
    found = independent(table, model, 2, row_weights="copies").explain(table[:2])
    np.testing.assert_allclose(found["base"], 0.7)
    np.testing.assert_allclose(found["contribution"][:, 0], [0.2, -0.6])


def test_a_tree_of_more_leaves_than_a_byte_can_number_is_predicted_and_explained():
    def halves(low, high):
        if high - low == 1:
            return pmf.Leaf((low + 1) / 400)
        middle = (low + high) // 2
        return pmf.Split("x", halves(middle, high), halves(low, middle), above=middle - 1)

    table = pd.DataFrame({"x": np.arange(300), "y": np.arange(300) % 2})
    fit = independent(table, pmf.Tree(structure=halves(0, 300), max_depth=9), 2)
    found = fit.explain(table)
    np.testing.assert_allclose(found["total"], (table["x"] + 1) / 400)
    np.testing.assert_allclose(found["contribution"][:, 0], found["total"] - found["base"])


def test_no_rows_get_no_lines():
    assert given_fit().explain(simulated()[:0])["contribution"].shape == (0, 4)


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@pytest.mark.parametrize("weights", ["none", "counts", "fractions"])
def test_the_background_is_every_training_row_by_its_weight_in_any_order(weights):
    rng, table = np.random.default_rng(1), small_table(700)[[*COLUMNS, "two"]]
    table["flag"] &= rng.random(700) < 0.02
    own = {"none": np.ones(700), "counts": rng.integers(1, 4, 700), "fractions": rng.random(700)}
    with patch.object(learning, "_MANY_LEVELS", 5):
        record = quick_fit(table, "two", pmf.Forest(trees=3, max_depth=6), draws=5)._record
    response = replace(record.training.response, row_weights=1.0 * own[weights])
    if weights != "none":
        record = replace(record, training=replace(record.training, response=response))
    fit, row = pmf.Fit(record), table.iloc[[20]]

    def weighted(hybrids):
        chance = fit.predict_proba(hybrids).to_numpy()[:, 1]
        return chance * np.resize(own[weights] / own[weights].mean(), len(chance))

    shares, base = by_definition(weighted, row.iloc[0], table[COLUMNS])
    for order in np.arange(700), rng.permutation(700), np.argsort(table["flag"].to_numpy()):
        found = reordered(fit, order).explain(row)
        np.testing.assert_allclose(found["contribution"][0], shares, atol=1e-12)
        np.testing.assert_allclose(found["base"], base, atol=1e-12)
