"""A table or a tree means the same by whichever route it arrives."""

import string

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pymc_forest as pmf
from pymc_forest.reading.frames import as_frame
from tests.workflow import quick_fit

LOW, HIGH = pmf.Leaf(0.1), pmf.Leaf(0.9)


def test_more_spellings_of_missing_apply_to_parquet(tmp_path):
    table = pd.DataFrame({"n": [1, -999, 3], "x": [-999.0, 0.5, 1], "word": ["a", "b", "TBD"]})
    table.to_parquet(path := tmp_path / "table.parquet")
    found = pmf.read_table(path, missing=["-999", "tbd"])
    assert found.isna().to_numpy().tolist() == [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    assert found.loc[2, "n"] == 3
    with pytest.raises(pmf.InputError, match=r"--day-first\) does not apply"):
        pmf.read_table(path, day_first=True)


def test_long_whole_numbers_keep_every_digit_beside_a_gap(tmp_path):
    numbers = pd.DataFrame({"id": pd.array([2**60 + 1, None], "Int64")})
    numbers.to_parquet(path := tmp_path / "table.parquet")
    for table in (pmf.read_table(path), as_frame(pa.table({"id": [2**60 + 1, None]}))):
        assert int(table.loc[0, "id"]) == 2**60 + 1
        assert pd.isna(table.loc[1, "id"])


def test_a_path_keeps_declared_levels_apart_and_ignored_columns_unread(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("version,day,y\n" + "1.1,01/02/2024,0\n1.10,02/03/2024,1\n" * 20)
    binarizer = pmf.Binarizer(types={"version": "category"})
    found = pmf.exact(path, "y", pmf.Tree(max_depth=1), ignore=["day"], binarizer=binarizer)
    predicted = found.predict_proba({"version": ["1.1", "1.10"]})[1]
    np.testing.assert_allclose(predicted, [1 / 22, 21 / 22], atol=1e-6)


def test_a_given_tree_takes_unknown_as_a_level_among_words():
    absent = pmf.Split("job", missing=True, yes=HIGH, no=LOW)
    tree = pmf.Tree(structure=pmf.Split("job", equals="nurse", yes=pmf.Leaf(0.5), no=absent))
    assert tree.predict_proba({"job": ["unknown", None, "nurse"]})[1].tolist() == [0.1, 0.9, 0.5]
    with pytest.warns(pmf.DataWarning, match="'unknown' in column 'job', taken as missing"):
        found = pmf.Tree(structure=absent).predict_proba({"job": ["unknown", "7"]})
    assert found[1].tolist() == [0.9, 0.1]


@pytest.mark.parametrize("labels", [list(string.ascii_lowercase), [0.5, 1.5, 2.5]])
def test_a_given_tree_takes_any_classes(labels):
    chances = np.arange(1, len(labels) + 1) / sum(range(len(labels) + 1))
    yes, no = (pmf.Leaf(dict(zip(labels, p, strict=True))) for p in (chances, chances[::-1]))
    found = pmf.Tree(structure=pmf.Split("a", yes, no)).predict_proba({"a": [1, 0]})
    assert list(found.columns) == labels
    np.testing.assert_allclose(found, [chances, chances[::-1]])


def test_exported_trees_predict_alone_with_ordered_levels_and_named_classes():
    sizes = pd.Categorical(["S", "M", "L"] * 20, ["S", "M", "L"], ordered=True)
    table = pd.DataFrame({"size": sizes, "y": ["keep", "return", "return"] * 20})
    model = pmf.Tree(max_depth=1, leaf_prior=1)
    best = pmf.exact(table, "y", model).map_tree
    frozen = quick_fit(table, "y", model).top_trees(1)[0].frozen_structure
    for structure in (best, frozen):
        found = pmf.Tree(structure=structure).predict_proba({"size": ["S", "M", "L"]})
        np.testing.assert_allclose(found["return"], [1 / 22, 41 / 42, 41 / 42])


def test_spellings_of_yes_are_one_class_beside_unknown():
    table = pd.DataFrame({"a": [0, 1] * 6, "y": ["yes", "yes", "Y", "no", "no", "unknown"] * 2})
    fit = quick_fit(table, "y")
    assert fit.classes == ["no", "unknown", "yes"]
    assert fit._record.training.response.values[:6].tolist() == [2, 2, 2, 0, 0, 1]


def test_checks_leave_out_a_level_that_a_reused_binarizer_never_saw():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"kind": list("abcd") * 25, "flag": [0, 1, 1, 1, 1] * 20})
    binarizer = pmf.Binarizer().fit(table[table["kind"] != "d"])
    with pytest.warns(pmf.DataWarning, match="not seen in training"):
        fit = quick_fit(table.assign(y=rng.integers(2, size=100)), "y", binarizer=binarizer)
    rows = fit.check().rates["rows"]
    assert rows.tolist() == [25, 25, 25, 20, 80]
