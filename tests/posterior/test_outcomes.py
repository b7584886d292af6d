"""Reading a table's outcomes, weights and exposures."""

import warnings

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled

TABLE = pd.DataFrame(
    {"x": [1, 2, 3, 4], "y": [0, 3, 1, 7], "years": [1, 2.5, 1, 4], "w": [1, 2, 0.5, 1]},
    index=[10, 11, 12, 13],
)
COUNTS = Request("y", "poisson", "years", "w")


def changed(column, value):
    return TABLE.assign(**{column: TABLE[column].astype(object).mask(TABLE.index == 11, value)})


@pytest.mark.parametrize(
    ("column", "value", "cause"),
    [
        ("y", -1, "whole number, at least 0"),
        ("y", 2.5, "whole number, at least 0"),
        ("y", np.inf, "infinite"),
        ("y", "many", "not a number"),
        ("years", 0, "is not 0 there"),
        ("years", -2, "cannot be negative"),
        ("years", None, "needs an exposure"),
        ("w", -1, "cannot be negative"),
        ("w", None, "needs a row weight"),
        ("w", np.inf, "infinite"),
    ],
)
def test_a_bad_value_is_named_with_its_row(column, value, cause):
    with pytest.raises(pmf.InputError, match=f"Column '{column}'.* index 11.*{cause}"):
        read_labelled(changed(column, value), COUNTS)


@pytest.mark.parametrize(
    ("table", "request_", "cause"),
    [
        (TABLE.assign(y=2, years=3), COUNTS, "never varies"),
        (TABLE.assign(y=0), COUNTS, "never varies"),
        (TABLE.assign(y=np.nan), COUNTS, "never varies"),
        (TABLE.assign(w=[0, 1, 0, 0]), COUNTS, "never varies"),
        (TABLE.assign(w=0), COUNTS, "Every weight in 'w' is zero"),
        (TABLE, COUNTS._replace(family="normal"), "An exposure is for counts"),
        (TABLE, COUNTS._replace(exposure="year"), "Did you mean 'years'"),
        (TABLE, COUNTS._replace(row_weights="y"), "One column cannot be"),
        (TABLE, COUNTS._replace(row_weights=[1, 2, 3, 4]), "must name a column"),
    ],
)
def test_what_cannot_be_fitted_says_why(table, request_, cause):
    with pytest.raises(pmf.InputError, match=cause), warnings.catch_warnings(action="ignore"):
        read_labelled(table, request_)


@pytest.mark.parametrize("spec", [pmf.Tree(), pmf.Forest(), pmf.BaggedForest()], ids=repr)
def test_a_model_that_cannot_take_a_family_names_one_that_can(spec):
    with pytest.raises(pmf.InputError, match=r"Use ProductForest\(\)"):
        pmf.fit(TABLE, "y", spec, family="negative_binomial")


@pytest.mark.parametrize(
    ("leaf", "family", "cause"),
    [
        (1.5, "categorical", "probability must be a number at least 0 and at most 1"),
        (-1, "poisson", "rate must be a number at least 0"),
        ({0: 0.5, 1: 0.5}, "normal", "names classes"),
    ],
)
def test_a_given_leaf_must_suit_the_family(leaf, family, cause):
    with pytest.raises(pmf.InputError, match=cause):
        pmf.fit(
            TABLE.assign(y=[0, 1, 0, 1]), "y", pmf.Tree(structure=pmf.Leaf(leaf)), family=family
        )


def test_equal_counts_in_different_exposures_are_different_rates():
    table = pd.DataFrame({"a": [0, 1] * 100, "y": 2, "years": [1, 10] * 100})
    exact = pmf.exact(table, "y", pmf.Tree(max_depth=1), family="poisson", exposure="years")
    rates = (1 + 200) / (1100 / 400 + np.array([100, 1000]))  # the prior is worth one event
    np.testing.assert_allclose(exact.predict({"a": [0, 1], "years": 1})["mean"], rates)


def test_rows_that_can_teach_nothing_are_dropped():
    table = TABLE.assign(years=[0, 2.5, 1, 4], w=[1, 2, 0, 1])
    with pytest.warns(pmf.DataWarning, match="1 row with no exposure"):
        found = read_labelled(table, COUNTS)
    assert found.predictors.to_dict("list") == {"x": [2, 4]}
    np.testing.assert_equal(
        vars(found.response),
        {"values": [3, 7], "row_weights": [2, 1], "exposure": [2.5, 4], "relative": False},
    )


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$1,200", "$950", "$12,000.50"], [1200, 950, 12000.5]),
        (["3,5", "12,25", "7"], [3.5, 12.25, 7]),
    ],
)
def test_a_target_is_read_as_a_column_is(cells, values, tmp_path):
    cells, values = cells + [str(n) for n in range(20, 40)], values + list(range(20, 40))
    table = pd.DataFrame({"x": range(23), "y": cells})
    table.to_csv(tmp_path / "table.csv", index=False, sep=";")
    for source in (table, tmp_path / "table.csv"):
        found = read_labelled(source, Request("y"))
        assert (found.family.name, found.response.values.tolist()) == ("normal", values)


def test_evenly_used_codes_stay_classes_with_a_notice_unless_that_is_asked_for():
    table = {"x": np.arange(300), "y": np.arange(300) % 15}
    with pytest.warns(pmf.DataWarning, match="family='number'"):
        assert len(read_labelled(table, Request("y")).family.classes) == 15
    with warnings.catch_warnings(action="error", category=pmf.DataWarning):
        read_labelled(table, Request("y", "categorical"))
        read_labelled(table | {"y": table["y"] % 4}, Request("y"))


@pytest.mark.parametrize(("ignore", "left"), [(None, ["1", "2"]), (2, ["1"]), ([1], ["2"])])
def test_ignore_takes_no_column_or_one_numbered_column_as_well_as_a_list(ignore, left):
    labelled = read_labelled(np.eye(3), Request(0, ignore=ignore))
    assert list(labelled.predictors.columns) == left
