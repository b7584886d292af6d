"""``score``, ``explain``, ``contrast``, ``plot``, and the flags of ``predict`` that decide."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.cli import predicting
from tests.analysis.given import given_fit, independent, simulated
from tests.workflow import example, fitted

INBOX = example("inbox")


def parsed(text):
    return pd.read_csv(io.StringIO(text))


def test_a_label_and_costs_decide_as_in_python(run):
    found = parsed(run("predict product.nc inbox.csv --label 1 --costs 1=5").out)
    expected = fitted("product").predict(INBOX, label=1, costs={1: 5})
    pd.testing.assert_frame_equal(found[expected.columns], expected)
    assert found["class"].tolist() == (found["p_1"] > 1 / 6).tolist()


def test_reasons_are_the_largest_shapley_values(run):
    found = parsed(run("predict product.nc inbox.csv --reasons 2").out)
    shares = fitted("product").explain(INBOX)["contribution"].to_pandas()
    for row, column in shares.abs().idxmax(axis=1).items():
        assert found.loc[row, "reason_1"] == f"{column} = {INBOX.loc[row, column]}"
        assert found.loc[row, "contribution_1"] == pytest.approx(shares.loc[row, column])
    assert (found["contribution_1"].abs() >= found["contribution_2"].abs()).all()


def test_explain_writes_a_line_for_each_row_and_column(run, monkeypatch):
    monkeypatch.setattr(predicting, "_EXPLAINED_LINES", 500)
    found = parsed(run("explain forest.nc inbox.csv --keep replied").out)
    expected = fitted("forest").explain(INBOX)
    columns = expected.sizes["column"]
    assert found["row"].tolist() == np.repeat(INBOX.index + 1, columns).tolist()
    assert found["replied"].tolist() == INBOX["replied"].repeat(columns).tolist()
    for name in ("contribution", "lower", "upper"):
        np.testing.assert_allclose(found[name], expected[name].values.ravel(), atol=1e-12)


@pytest.mark.parametrize("table", ["", "inbox.csv"])
def test_score_prints_each_beside_the_base(run, table):
    scores = fitted("tree").score(INBOX if table else None)
    lines = [line.split() for line in run(f"score tree.nc {table}").out.splitlines()]
    assert ["AUC", f"{scores['auc']:.4f}", "0.5000"] in lines


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
def test_contrast_prints_the_average_and_writes_the_rows(run):
    expected = fitted("product").contrast("from_manager", 0, 1)
    out = run("contrast product.nc from_manager 0 1 --rows inbox.csv --out rows.csv").out
    assert float(out.splitlines()[-1].split()[-4]) == pytest.approx(
        expected["effect"].item(), abs=0.005
    )
    np.testing.assert_allclose(pd.read_csv("rows.csv")["row_effect"], expected["row_effect"])


def test_contrast_by_a_column_prints_a_line_for_each_level(run):
    expected = fitted("product").contrast("from_manager", 0, 1, by="to_line")["effect"]
    lines = run("contrast product.nc from_manager 0 1 --by to_line").out.splitlines()[-2:]
    assert ["to_line = no" in lines[0], "to_line = yes" in lines[1]] == [True, True]
    np.testing.assert_allclose([float(line.split()[-4]) for line in lines], expected, atol=0.005)


def test_a_fit_with_groups_is_a_product_forest_that_lists_them(run):
    example("inbox").assign(team=[f"{at % 3:03}" for at in range(300)]).to_csv("t.csv", index=False)
    sizes = "--trees 3 --draws 10 --tune 10 --chains 1"
    assert (
        "ProductForest" in run(f"fit t.csv --target replied --groups team {sizes} --out g.nc").out
    )
    listed = pd.read_csv(io.StringIO(run("groups g.nc").out), dtype={"team": str}, index_col=0)
    pd.testing.assert_frame_equal(listed, pmf.load("g.nc").group_effects(), check_index_type=False)
    assert "As new groups of team" in run("score g.nc").out


def test_plot_writes_the_picture_of_one_row(run):
    assert run("plot forest.nc waterfall --rows inbox.csv --row 3 --out why.png").code == 0
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict tree.nc inbox.csv --costs 1", "--costs"),
        ("predict tree.nc inbox.csv --costs 1=many", "'1=many'"),
        ("predict tree.nc inbox.csv --label maybe", "'maybe'"),
        ("predict tree.nc inbox.csv --reasons -1", "--reasons must be"),
        ("explain tree.nc inbox.csv --out inbox.csv", "inbox.csv"),
        ("contrast tree.nc from_manger 0 1", "Did you mean 'from_manager'"),
        ("contrast tree.nc from_manager 0 1 --out a.csv", "--rows"),
        ("groups tree.nc", "no groups"),
        ("plot tree.nc waterfall --out a.png", "--row"),
        ("plot tree.nc waterfall --rows inbox.csv --row 301 --out a.png", "--row is 301"),
        ("plot tree.nc tree --out a.doc", ".png"),
        ("plot tree.nc trees --out a.png", "Did you mean 'tree'"),
    ],
)
def test_bad_requests_say_what_is_wrong(refused, line, message):
    assert message in refused(line)


def test_reasons_for_the_other_class_have_the_other_sign(run):
    yes, no = (run(f"predict tree.nc inbox.csv --reasons 1 --label {label}") for label in (1, 0))
    np.testing.assert_array_equal(
        parsed(no.out)["contribution_1"], -parsed(yes.out)["contribution_1"]
    )
    assert "probability of 0." in no.err


def test_a_contrast_counts_rows_by_their_weights_without_their_target(run):
    table = simulated().assign(copies=lambda t: 1 + 8 * t["b"])
    independent(table, given_fit().spec, 2, row_weights="copies").save("weighted.nc")
    table.drop(columns="y").to_csv("new.csv", index=False)
    effect = run("contrast weighted.nc a 0 1 --rows new.csv").out.split()[-4]
    expected = pmf.load("weighted.nc").contrast("a", 0, 1)["effect"].item()
    assert expected == pytest.approx(
        0.4 + 0.4 * np.average(table["b"], weights=table["copies"]), abs=0.1
    )
    assert float(effect) == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("column", ["copies", "y"])
@pytest.mark.parametrize(
    "line",
    [
        "predict counts.nc new.tsv",
        "score counts.nc new.tsv",
        "contrast counts.nc a 0 1 --rows new.tsv",
        "plot counts.nc importance --rows new.tsv --out a.png",
    ],
)
def test_weights_or_a_target_that_cannot_be_read_are_not_taken_as_absent(
    run, refused, line, column
):
    table = simulated()[["a", "y"]].assign(copies=2)
    independent(table, pmf.Tree(max_depth=1), 2, family="poisson", row_weights="copies").save(
        "counts.nc"
    )
    new = pd.DataFrame({"a": [0, 1], "y": [0, 1], "copies": 1, column: ["9,500", "1,200"]})
    new.to_csv("new.tsv", sep="\t", index=False)
    assert f"Column '{column}' has '9,500'" in refused(line)
    assert run(f"{line} --thousands ,").code == 0
