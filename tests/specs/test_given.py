"""Wholly given trees predict with no data."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_forest as pmf
from pymc_forest import Forest, Leaf, Learn, Split, Tree

MAIL = pd.DataFrame(
    {
        "to_line": [True, True, False, False],
        "words": [10, 200, None, 51],
        "sender": ["boss", "list", "boss", None],
    },
    index=list("wxyz"),
)
expects_gaps = pytest.mark.filterwarnings("ignore:Missing values")
BY_LINE = Split("to_line", yes=Split("words", above=50, yes=Leaf(0.3), no=Leaf(0.6)), no=Leaf(0.1))
BY_SENDER = Split(
    "sender", equals="boss", yes=Split("words", Leaf(0.5), Leaf(1.0), missing=True), no=Leaf(0.0)
)


@expects_gaps
def test_a_given_tree_gives_each_row_its_leaf():
    expected = pd.DataFrame({0: [0.4, 0.7, 0.9, 0.9], 1: [0.6, 0.3, 0.1, 0.1]}, MAIL.index)
    pd.testing.assert_frame_equal(Tree(structure=BY_LINE).predict_proba(MAIL), expected)


@expects_gaps
def test_a_given_forest_averages_its_trees():
    found = Forest(structures=[BY_LINE, BY_SENDER]).predict_proba(MAIL)
    np.testing.assert_allclose(found[1], [0.8, 0.15, 0.3, 0.05])


def test_leaves_name_their_classes_and_one_left_out_has_no_probability():
    tree = Split("to_line", Leaf({"reply": 0.75, "file": 0.25}), Leaf({"delete": 1}))
    found = Tree(structure=tree).predict_proba(MAIL)
    assert found.loc["w"].to_dict() == {"delete": 0, "file": 0.25, "reply": 0.75}
    assert found.loc["z"].to_dict() == {"delete": 1, "file": 0, "reply": 0}


@pytest.mark.parametrize("open_part", [Leaf(), Learn(), Split(None, Leaf(0.1), Leaf(0.2))])
def test_a_tree_with_anything_to_learn_refuses_even_if_no_row_gets_there(open_part):
    with pytest.raises(pmf.InputError, match="wholly given"):
        Tree(structure=Split("to_line", Leaf(0.5), open_part)).predict_proba(MAIL[:2])


def test_the_graph_of_a_given_forest_gives_the_same_probabilities():
    trees = [Split("a", Split("b", Leaf(0.3), Leaf(0.6)), Leaf(0.1)), Leaf(0.4)]
    spec, X = (
        Forest(structures=trees, weights="equal"),
        pd.DataFrame({"b": [0, 1, 1], "a": [1, 1, 0]}),
    )
    with pm.Model():
        p = pm.draw(spec.prior("f", X), random_seed=0, mode="FAST_COMPILE")
    np.testing.assert_allclose([p, spec.predict_proba(X)[1]], [[0.5, 0.35, 0.25]] * 2)


@pytest.mark.parametrize(
    ("equals", "cells"),
    [(1.5, ("1,5", "2,5")), (2, ("2,0", "2,5")), ("2024-01-31", ("31.01.2024", "01.02.2024"))]
    + [
        (one, (one, other)) for one, other in [("007", "008"), ("2024-01", "2024-02"), ("7%", "8%")]
    ],
)
def test_a_given_value_is_found_however_a_file_spells_it(equals, cells, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("x;unused\n{};01/02/2024\n{};01/02/2024\n".format(*cells))
    tree = Tree(structure=Split("x", Leaf(0.9), Leaf(0.1), equals=equals))
    assert tree.predict_proba(path)[1].tolist() == [0.9, 0.1]


def test_a_structures_path_may_start_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "tree.json").write_text('{"leaf": 0.25}')
    assert Tree(structure="~/tree.json").structure == Leaf(0.25)


def test_a_name_that_looks_like_a_missing_value_is_a_level():
    tree = Split("x", Leaf(0.9), Split("x", Leaf(0.5), Leaf(0.1), missing=True), equals="K")
    found = Tree(structure=tree).predict_proba({"x": ["K", "Na", "Nat", "NA"]})
    assert found[1].tolist() == [0.9, 0.1, 0.1, 0.5]


@pytest.mark.parametrize(
    ("equals", "same", "others"),
    [
        ("F", ["F", "f", "False"], ["M", "N", "no", "0"]),
        ("Y", ["y", "yes", "True"], ["X", "T", "1"]),
        (True, ["Y", "t", "yes", "1"], ["N", "0"]),
    ],
)
def test_a_given_letter_is_not_every_word_for_yes_or_no(equals, same, others):
    tree = Tree(structure=Split("x", Leaf(1.0), Leaf(0.0), equals=equals))
    found = tree.predict_proba({"x": same + others})[1]
    assert found.tolist() == [1] * len(same) + [0] * len(others)
