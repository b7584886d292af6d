"""What cannot be fitted is refused with its cause, before any sampling."""

import io

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest import memory
from pymc_forest.arguments import MAX_DEPTH, MAX_FEATURES, MAX_TREES
from tests.workflow import example, quick_fit, run_python

INBOX = example("inbox")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (INBOX.assign(body_length=np.inf), "'body_length'.*infinite"),
        (INBOX.rename(columns={"sender": "to_line"}), "duplicate column names: 'to_line'"),
        (INBOX.assign(replied=1), "only one class"),
        (INBOX.assign(replied=[f"c{i % 101}" for i in range(300)]), "limit is 100 classes"),
        (INBOX.drop(columns="replied"), "no column 'replied'"),
        (INBOX[:0], "no rows"),
        (INBOX[["replied"]], "no column to predict from"),
        ("no such file.csv", "no file 'no such file.csv'"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(table, cause):
    with pytest.raises(pmf.InputError, match=cause):
        quick_fit(table, "replied")


@pytest.mark.parametrize(
    ("text", "cause"), [("", "empty"), ("x,y\n1,0\n2,1\n3,1,5\n4,0\n", "[Ll]ine 4")]
)
def test_a_bad_file_is_refused_with_its_cause(text, cause):
    with pytest.raises(pmf.InputError, match=cause):
        quick_fit(pmf.read_table(io.StringIO(text)), "y")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"draws": 0}, "draws must be"),
        ({"sweeps": 10**30}, "sweeps is .* the limit"),
        ({"chains": 2.5}, "chains must be"),
        ({"random_seed": -1}, "seed must be"),
        ({"executor": "tcp"}, "get_executor"),
        ({"model": pmf.Tree}, "with the brackets"),
        ({"model": pmf.Tree(structure=pmf.Split("cc", pmf.Leaf(), pmf.Leaf()))}, "no column 'cc'"),
        ({"draws": 10**9}, "GB of memory.*Lower"),
        ({"tune": 10**9}, "GB of memory.*Lower"),
        ({"chains": 10**9}, "GB of memory.*Lower"),
    ],
)
def test_a_bad_argument_is_refused_by_name(options, cause):
    with pytest.raises(pmf.InputError, match=cause):
        quick_fit(INBOX, "replied", **options)


def test_depth_and_trees_have_stated_limits():
    with pytest.raises(pmf.InputError, match=f"max_depth is 40, but the limit is {MAX_DEPTH}"):
        pmf.Tree(max_depth=40)
    with pytest.raises(pmf.InputError, match=f"limit is {MAX_TREES}"):
        pmf.ProductForest(trees=MAX_TREES + 1)


@pytest.mark.slow
def test_features_have_a_stated_limit():
    table = {"x": [0.5, 1e6] * 10, "y": [0, 1] * 10}
    binarizer = pmf.Binarizer(cuts={"x": range(1, MAX_FEATURES + 2)})
    with pytest.raises(pmf.InputError, match=f"{MAX_FEATURES:,}.*max_thresholds"):
        quick_fit(table, "y", binarizer=binarizer)


def test_an_encoding_that_cannot_be_held_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 100_000)
    table = pd.DataFrame({"x": np.random.default_rng(0).random(20_000), "y": [0, 1] * 10_000})
    with pytest.raises(pmf.InputError, match=r"20,000 rows of \d+ binary features"):
        quick_fit(table, "y")


def test_a_continuous_target_cannot_be_classes():
    with pytest.raises(pmf.InputError, match="'replied' looks continuous"):
        quick_fit(INBOX.assign(replied=np.linspace(0, 1, 300)), "replied", family="categorical")


def test_an_oversized_fit_is_refused_before_the_table_is_read_or_pymc_is_imported():
    """Those two are all that could make a refusal slow."""
    script = """
import sys, pymc_forest as pmf
try:
    pmf.fit("never read.csv", "y", draws=10**9)
except pmf.InputError as error:
    print(error, "pymc" in sys.modules)
"""
    said = run_python("-c", script).stdout
    assert "GB of memory" in said
    assert said.endswith("False\n")


@pytest.mark.slow
def test_a_table_of_thousands_of_columns_fits_and_finds_the_one_that_matters():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 2500))).add_prefix("gene ")
    fit = quick_fit(table.assign(ill=table["gene 7"] > 0.3), "ill", pmf.Tree(max_depth=2))
    assert fit.predict(table)["class"].tolist() == (table["gene 7"] > 0.3).tolist()
    assert "gene 7" in fit.diagnostics().table.loc["column_use"].index
