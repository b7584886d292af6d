"""A report's bytes, pictures included, are searched for what a few simulated rows hold."""

import base64
import html
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.analysis.scoring.checks import check
from pymc_forest.report import disclosure
from tests.analysis.given import independent
from tests.workflow import SPECS, quick_fit

pytestmark = pytest.mark.filterwarnings(
    "ignore::pymc_forest.DataWarning", "ignore::pymc_forest.ConvergenceWarning"
)
RANKS = ["junior", "SECRET rank", "senior", "chief"]
BINARIZER = pmf.Binarizer(types={"rank": RANKS})


def planted(rows=400):
    """The first three rows are paid about 987,654, and have levels and values of their own."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"role": rng.choice(["clerk", "nurse", "porter"], rows).astype(object)})
    table["rank"] = rng.choice(["junior", "senior", "chief"], rows).astype(object)
    table["town"] = [f"town {at % 66}" for at in range(rows)]
    table["hours"] = rng.uniform(20, 60, rows)
    table["pay"] = rng.normal(50_000 + 9000 * (table["role"] == "nurse"), 3000)
    table["band"] = np.where(table["pay"] > 54_000, "high", "low").astype(object)
    table.loc[:2, ["role", "rank", "town", "band"]] = (
        "SECRET role",
        RANKS[1],
        "SECRET town",
        "SECRET",
    )
    table.loc[:2, ["hours", "pay"]] = [[7311.5, 987_654], [7654.25, 987_000], [7913.75, 988_000]]
    table.loc[3, ["role", "hours"]] = "SECRET too", -4321.5
    return table


def contents(fit, folder):
    """Return all the bytes as text, and the figures that a reader sees outside the axes' ticks."""
    fit.report(folder / "report.html")
    page = (folder / "report.html").read_text(encoding="utf-8")
    pictures = [
        base64.b64decode(data).decode() for data in re.findall(r"xml;base64,([^\"]+)", page)
    ]
    page = re.sub(r"base64,[^\"]+|<style>.*</style>", "", page, flags=re.DOTALL)
    words = [html.unescape(re.sub("<[^>]+>", " ", page))]
    for picture in map(ElementTree.fromstring, pictures):
        words += [text.text or "" for text in picture.findall(".//{*}text")]
    text = " ".join(words)
    figures = [float(x.replace(",", "")) for x in re.findall(r"\d+(?:,\d{3})*\.?\d*", text)]
    return re.sub(r"base64,[^\"]+", "", page + "".join(pictures)), text, np.array(figures)


def assert_nothing_planted(fit, folder):
    everything, text, figures = contents(fit, folder)
    assert "nurse" in text
    assert "SECRET" not in everything
    assert not re.search(r"7,?311\.5|7,?654\.25|7,?913\.75|4,?321\.5|987,?654", text)
    # A leaf of those rows is shrunk, and a change to their level is less the usual pay.
    unround = figures[figures % 50_000 != 0]  # the ticks of an axis that holds unlabelled dots
    assert not ((unround > 700_000) & (unround < 1_000_000)).any()
    assert not re.search(r"(?<![\d,])(?<!than )[1-4] rows?\b", text)
    assert not re.search(r"hours [>≤] (-\d|\d{3})", text)


@pytest.mark.slow
@pytest.mark.parametrize("target", ["pay", "band"])
@pytest.mark.parametrize("model", SPECS)
def test_no_model_gives_the_planted_rows_away(model, target, tmp_path):
    table = planted().drop(columns="band" if target == "pay" else "pay")
    assert_nothing_planted(quick_fit(table, target, SPECS[model], binarizer=BINARIZER), tmp_path)


def test_a_tree_that_is_told_to_set_the_planted_rows_apart_does_not_give_them_away(tmp_path):
    leaves = pmf.Leaf(), pmf.Leaf()
    usual = pmf.Split(
        "rank", pmf.Split("role", *leaves, equals="nurse"), pmf.Leaf(), above=RANKS[1]
    )
    others = pmf.Split("hours", pmf.Leaf(), usual, above=7654.25)
    model = pmf.Tree(structure=pmf.Split("role", pmf.Leaf(), others, equals="SECRET role"))
    fit = independent(
        planted().drop(columns=["band", "town"]), model, 15, "pay", binarizer=BINARIZER
    )
    assert "SECRET" in str(fit.summary())
    assert_nothing_planted(fit, tmp_path)


def test_moving_every_row_to_a_level_of_one_row_does_not_give_its_outcome_away(tmp_path):
    table = planted(100)[["role", "pay"]][3:].replace({"role": {"porter": "clerk"}})
    table["owner"] = table.index == 3
    table.loc[3, "pay"] = 987_654
    model = pmf.Tree(structure=pmf.Split("owner", pmf.Leaf(), pmf.Learn()), max_depth=2)
    fit = independent(table, model, 15, "pay")
    assert fit.sensitivity()["mean_change"]["owner"] > 700_000
    assert_nothing_planted(fit, tmp_path)


@pytest.mark.parametrize(("weight", "named"), [(1, False), (5, True), (20.5, False)])
def test_a_row_stands_for_its_count_but_not_for_its_survey_weight(weight, named):
    table = planted(60)[["role", "band"]][3:].assign(w=[weight] + [1] * 56)
    record = independent(table, pmf.Tree(max_depth=1), 1, "band", row_weights="w")._record
    shown = disclosure.shown_columns(disclosure.without_rare_names(record), checked=False)
    assert ("SECRET too" in [level.label for level in shown["role"].column.levels]) == named


def test_small_intervals_are_joined_and_their_rates_are_those_of_their_rows():
    table = planted(44)[["hours", "pay"]][4:]
    record = independent(table, pmf.Tree(max_depth=1), 15, "pay")._record
    assert check(record).rates["rows"].min() < 5
    column = disclosure.shown_columns(record, checked=True)["hours"].column
    rates, cuts = check(record, False, [column]).rates, [x.high for x in column.levels[:-1]]
    expected = table["pay"].groupby(np.searchsorted(cuts, table["hours"])).agg(["size", "mean"])
    np.testing.assert_allclose(rates[["rows", "observed"]], expected)
    assert rates["rows"].between(5, 12).all()


def test_a_class_of_three_rows_against_the_rest_gets_only_the_verdict(tmp_path):
    table = planted(60)[["role", "band"]].replace({"band": {"high": "low"}})
    everything, text, _ = contents(independent(table, pmf.Tree(max_depth=1), 15, "band"), tmp_path)
    assert "Converged." in text
    assert "SECRET" not in everything
