"""Summaries of the training rows against the same over all of them, on simulated rare values."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.analysis.explaining import effects
from pymc_forest.analysis.scoring.residuals import residuals
from tests.analysis.given import independent, reordered

ROWS = 12_000
pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")


@cache
def rare_fit():
    """Return a fit in which 18 flagged rows gain 5,000 if treated, and its table."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((ROWS, 4)), columns=list("abcd"))
    table = table.assign(flag=rng.permutation(ROWS) < 18, treated=rng.random(ROWS) < 0.4)
    gain = np.where(table["flag"], 5000, 10 * (table["a"] > 0.5))
    table["y"] = gain * table["treated"] + rng.normal(size=ROWS)
    leaves = pmf.Leaf(), pmf.Leaf()
    common = pmf.Split("treated", pmf.Split("a", *leaves, above=0.5), pmf.Leaf())
    model = pmf.Tree(structure=pmf.Split("flag", pmf.Split("treated", *leaves), common))
    return independent(table, model, 15, binarizer=pmf.Binarizer(max_thresholds=9)), table


def test_partial_dependence_keeps_a_rare_value_in_its_proportion():
    fit, table = rare_fit()
    found, whole = (fit.partial_dependence("treated", rows) for rows in (None, table))
    assert whole["mean"][1] > 10  # of which the flagged rows give over half
    assert (found["lower"] <= whole["mean"]).all() & (whole["mean"] <= found["upper"]).all()
    # The others' gains have a standard deviation of 5, and get at least half of the 1,024 picks.
    width, exact = (float(x["upper"][1] - x["lower"][1]) for x in (found, whole))
    assert width < np.hypot(exact, 2 * 1.645 * 5 / np.sqrt(512))


def test_few_patterns_are_all_averaged():
    _, table = rare_fit()
    table = table[["flag", "treated", "y"]]
    fit = independent(table, pmf.Tree(max_depth=2), 15)
    found, whole = (fit.partial_dependence("treated", rows) for rows in (None, table))
    for name in "mean", "lower", "upper":
        np.testing.assert_allclose(found[name], whole[name])
    found, whole = fit.sensitivity(), fit.sensitivity(table)
    pd.testing.assert_frame_equal(found[whole.columns], whole)
    assert found["lower"].equals(found["upper"])


def test_the_band_allows_for_the_sample(monkeypatch):
    monkeypatch.setattr(effects, "_PATTERNS", 64)
    rng, covered = np.random.default_rng(0), []
    inner = pmf.Split("b", pmf.Leaf(0.9), pmf.Leaf(0.1), above=0.5)
    model = pmf.Tree(structure=pmf.Split("on", inner, pmf.Leaf(0.5)))  # so the draws are all alike
    for _ in range(20):
        table = pd.DataFrame(rng.random((600, 2)), columns=["a", "b"])
        table = table.assign(on=rng.random(600) < 0.3, y=rng.integers(2, size=600))
        found = independent(table, model, 1).partial_dependence("on").sel(level="yes", label=1)
        covered.append(found["lower"] < 0.1 + 0.8 * (table["b"] > 0.5).mean() < found["upper"])
    assert sum(covered) >= 14  # under a rate of 90%, fewer has a chance of 0.002


def test_sensitivity_keeps_a_rare_value_in_its_proportion():
    fit, table = rare_fit()
    found = fit.sensitivity()
    whole = fit.sensitivity(table)["mean_change"][found.index]
    error = (found["upper"] - found["mean_change"]) / 1.645
    assert (abs(found["mean_change"] - whole) <= 4 * error + 1e-9).all()
    assert error["treated"] < 0.02 * whole["treated"]


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
def test_importance_keeps_a_rare_value_in_its_proportion():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"flag": rng.permutation(40_000) < 8})
    chances = np.where(table["flag"], 1 - 1e-9, 0.5)
    table["y"] = rng.random(len(table)) < chances
    fit = independent(
        table, pmf.Tree(structure=pmf.Split("flag", pmf.Leaf(1 - 1e-9), pmf.Leaf(0.5))), 1
    )

    def loss(chance):
        return -np.log(np.where(table["y"], chance, 1 - chance)).mean()

    share, found = table["flag"].mean(), fit.importance(prob=0.999).loc["flag"]
    expected = share * loss(1 - 1e-9) + (1 - share) * loss(0.5) - loss(chances)
    assert 0 < found["lower"] < expected < found["upper"]


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
def test_no_summary_depends_on_the_order_of_the_rows():
    def summaries(fit):
        band = fit.partial_dependence("treated")[["mean", "lower", "upper"]].to_pandas()
        return band, fit.sensitivity(), fit.importance(), residuals(fit._record)

    fit, table = rare_fit()
    other = reordered(fit, np.argsort(table["y"].to_numpy()))
    for first, second in zip(summaries(fit), summaries(other), strict=True):
        pd.testing.assert_frame_equal(first, second)


def test_overlap_counts_every_training_row():
    table = pd.DataFrame({"flag": np.arange(100_000) < 30, "y": np.arange(100_000) % 2})
    fit = independent(table, pmf.Tree(structure=pmf.Split("flag", pmf.Leaf(), pmf.Leaf())), 1)
    assert fit.contrast("flag", False, True, table[:1])["overlap"].all()
