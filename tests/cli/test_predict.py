"""``pymc-forest predict``."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from pymc_forest.cli import tables
from tests.workflow import SPECS, example, fitted, quick_fit

INBOX = example("inbox")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_ROWS", 70)


def parsed(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("model", SPECS)
def test_blocks_give_exactly_what_python_predicts(run, model):
    assert run(f"predict {model}.nc inbox.csv --out p.csv --draws 25 --prob 0.5").code == 0
    fit = fitted(model)
    parts = [
        fit.predict_proba(INBOX, draws=25).add_prefix("p_"),
        fit.predict(INBOX, draws=25, prob=0.5),
        fit.predict(INBOX, draws=25, prob=0.5, label=1)[["lower", "upper"]].add_suffix("_1"),
    ]
    pd.testing.assert_frame_equal(
        parsed(Path("p.csv").read_text()), pd.concat(parts, axis=1), check_exact=True
    )


def test_a_fit_remembers_what_was_declared_missing(run):
    Path("t.csv").write_text("x,y\n" + "1,0\n2,0\n-999,1\n" * 20)
    Path("new.csv").write_text("x,y\n-999,-999\n,1\n1,0\n")
    short = "--model tree --draws 20 --tune 20 --chains 1"
    assert run(f"fit t.csv --target y --out t.nc --missing=-999 {short}").code == 0
    _, out, err = run("predict t.nc new.csv")
    assert parsed(out)["class"].tolist() == [1, 1, 0]
    assert err.startswith("On 2 labelled rows")


def test_scores_cover_the_labelled_rows_and_stay_out_of_the_table(run):
    INBOX.assign(replied=INBOX["replied"][:250]).to_csv("inbox.csv", index=False)
    _, out, err = run("predict forest.nc inbox.csv")
    y, p = INBOX["replied"][:250], parsed(out)["p_1"][:250]
    assert len(parsed(out)) == 300
    assert err == (
        f"On 250 labelled rows: log loss {metrics.log_loss(y, p):.4f}, accuracy "
        f"{metrics.accuracy_score(y, p > 0.5):.4f}, AUC {metrics.roc_auc_score(y, p):.4f}\n"
    )
    assert run("predict forest.nc inbox.csv --out p.csv").out.endswith(err)
    assert run(f"predict forest.nc inbox.csv --out {os.devnull}").err.endswith(err)


def test_an_unknown_label_costs_only_the_scores(run):
    INBOX.assign(replied=[0] * 299 + ["maybe"]).to_csv("inbox.csv", index=False)
    code, out, err = run("predict tree.nc inbox.csv")
    assert (code, len(parsed(out))) == (0, 300)
    assert "not scored" in err
    assert "log loss" not in err


@pytest.mark.parametrize("table", [INBOX, INBOX.drop(columns="replied")])
def test_standard_input_with_or_without_the_target(run, monkeypatch, table):
    expected = run("predict tree.nc inbox.csv").out
    # A column that the model does not use may be unreadable.
    text = table.assign(day="01/02/2024").to_csv(index=False)
    monkeypatch.setattr("sys.stdin", io.StringIO(text))
    _, out, err = run("predict tree.nc -")
    assert out == expected
    assert ("log loss" in err) == ("replied" in table)


def test_parquet_predicts_as_csv_does(run):
    INBOX.to_parquet("inbox.parquet")
    assert run("predict tree.nc inbox.parquet") == run("predict tree.nc inbox.csv")


def test_no_rows_give_a_header(run):
    INBOX[:0].to_csv("inbox.csv", index=False)
    header = "p_0,p_1,class,probability,lower,upper,lower_1,upper_1\n"
    assert run("predict tree.nc inbox.csv") == (0, header, "")


def test_a_kept_column_cannot_take_the_name_of_an_output(refused):
    INBOX.assign(lower=1).to_csv("inbox.csv", index=False)
    assert "output has a column" in refused("predict tree.nc inbox.csv --keep lower")


def test_a_notice_is_given_once_for_all_blocks(run):
    INBOX.assign(sender="stranger").drop(columns="replied").to_csv("inbox.csv", index=False)
    [notice] = run("predict tree.nc inbox.csv").err.splitlines()
    assert notice.startswith("Notice: Levels not seen in training: 'stranger'")


def test_kept_columns_are_copied_and_no_cell_is_a_formula(run):
    labels = ["=1+1", "@sum(A1)", "-1"]
    table = pd.DataFrame({"x": ["a", "b", "c"] * 20, "y": labels * 20})
    quick_fit(table, "y").save("odd.nc")
    kept = {"+id": ["007", "-2+3", 'a;=1,"b"\nc']}
    table[:3].assign(**kept).to_csv("new.csv", index=False)
    out = run("predict odd.nc new.csv --keep +id").out
    found = pd.read_csv(io.StringIO(out), dtype=str)
    assert found["class"].tolist() == ["'=1+1", "'@sum(A1)", "-1"]
    assert found["'+id"].tolist() == ["007", "'-2+3", 'a;=1,"b"\nc']
    assert float(found["p_=1+1"][0]) > 0.8


def test_a_bad_row_in_a_late_block_leaves_the_previous_file(refused):
    INBOX.assign(body_length=[300.0] * 299 + [np.inf]).to_csv("inbox.csv", index=False)
    Path("p.csv").write_text("old")
    before = set(Path().iterdir())
    assert "infinite" in refused("predict tree.nc inbox.csv --out p.csv")
    assert Path("p.csv").read_text() == "old"
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("predict inbox.csv tree.nc", "not a saved fit"),
        ("predict tree.nc absent.csv", "no file 'absent.csv'"),
        ("predict tree.nc inbox.csv --out inbox.csv", "also an input"),
        ("predict tree.nc inbox.csv --out tree.nc", "also an input"),
        ("predict tree.nc inbox.csv --out p.xlsx", "written as CSV"),
        ("predict tree.nc inbox.csv --keep name", "no column 'name'"),
        ("predict tree.nc inbox.csv --draws 0", "draws must be"),
        ("predict tree.nc inbox.csv --prob 90", "prob must be"),
    ],
)
def test_bad_input_is_refused(refused, line, cause):
    assert cause in refused(line)
