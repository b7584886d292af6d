"""What ``prior`` and ``term`` take their ``X`` to be."""

import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytest

from pymc_forest import Binarizer, DataWarning, Forest, Leaf, Split, Tree
from pymc_forest.specs.inputs import encode

pytestmark = pytest.mark.filterwarnings("error::pymc_forest.DataWarning")

BITS = np.array([[0], [1], [1]])


def given(column, **condition):
    return Tree(structure=Split(column, Leaf(0.9), Leaf(0.1), **condition))


def drawn(p):
    return pm.draw(p, random_seed=0, mode="FAST_COMPILE").round(6).tolist()


def probabilities(tree, X, features=None):
    with pm.Model():
        return drawn(tree.prior("t", X, features=features))


@pytest.mark.parametrize("holder", [np.asarray, pd.DataFrame])
def test_zeros_and_ones_that_fit_two_readings_are_features_with_a_notice(holder):
    binarizer = Binarizer(types={"0": "category"}).fit(BITS)
    with pytest.warns(DataWarning, match="taken as the Binarizer's features, '0 = 0'"):
        found = probabilities(given("0", equals=0), holder(binarizer.transform(BITS)), binarizer)
    assert found == [0.9, 0.1, 0.1]


def test_names_say_which_reading_is_meant():
    binarizer = Binarizer(types={"0": "category"}).fit(BITS)
    for X in pd.DataFrame(BITS, columns=["0"]), pd.DataFrame(1 - BITS, columns=["0 = 0"]):
        assert probabilities(given("0", equals=0), X, binarizer) == [0.9, 0.1, 0.1]


@pytest.mark.parametrize(
    ("cells", "condition"),
    [([1, 0, 0], {}), (["F", "M", "M"], {"equals": "F"}), ([50, 20, 20], {"above": 35})],
)
def test_features_that_have_no_other_meaning_give_no_notice(cells, condition):
    binarizer = Binarizer().fit(table := {"x": cells})
    X = binarizer.transform(table)
    assert probabilities(given("x", **condition), X, binarizer) == [0.9, 0.1, 0.1]


def test_zeros_and_ones_that_fit_only_the_columns_are_encoded():
    binarizer = Binarizer().fit({"x": [0, 1, 2]})
    assert probabilities(given("x", above=0.5), BITS, binarizer) == [0.1, 0.9, 0.9]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_of_features_is_read_by_its_names(frame):
    binarizer = Binarizer(cuts={"a": [1], "b": [1]}).fit({"a": [0, 2], "b": [2, 0]})
    X = frame({"b > 1": [1, 0], "a > 1": [0, 1]})
    for features in binarizer, binarizer.features, binarizer.features.names, None:
        assert probabilities(given("a", above=1), X, features) == [0.1, 0.9]


def test_the_graph_asks_for_a_list_of_values_and_not_for_their_range():
    with pm.Model():
        p = given("0", equals=(1, 3)).prior("t", pm.Data("X", np.array([[1.0], [3], [5]])))
        pm.set_data({"X": np.arange(5.0)[:, None]})
    assert drawn(p) == [0.1, 0.9, 0.1, 0.9, 0.1]


def test_a_fitted_binarizer_gains_columns_in_the_order_of_the_trees():
    forest = Forest(structures=[Split(name, Leaf(), Leaf()) for name in "gbfcead"])
    table = {name: [0, 1] for name in "abcdefgx"}
    with pm.Model():
        binarizer, _ = encode("t", forest, table, Binarizer().fit({"x": [0, 1]}), of_term=False)
    assert binarizer.columns == tuple("xgbfcead")
