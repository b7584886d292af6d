from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

from pymc_forest.errors import DataWarning, InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition
from pymc_forest.features.stored import binarizer_from_dict, binarizer_to_dict

pytestmark = pytest.mark.filterwarnings("error::pymc_forest.DataWarning")


def names(table, **options):
    return Binarizer(**options).fit(table).features.names


def rows(binarizer, **columns):
    return binarizer.transform(columns).astype(int).tolist()


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([" Y", "n", "YES", "false"], ["x"]),
        ([True, None, False], ["x", "x is missing"]),
        (["yes", None, "yes"], ["x"]),
        ([1, 2, 3, 3], ["x ≥ 2", "x ≥ 3"]),
        (["1.26", "1.94", "n/a"], ["x > 1.5", "x is missing"]),
        (["a", "b", "c"], ["x = a", "x = b", "x = c"]),
        (["F", "N", "T"], ["x = F", "x = N", "x = T"]),
        (["m", "m", "w"], ["x = w"]),
        (["007", "012", "100"], ["x = 007", "x = 012", "x = 100"]),
        (["2023-11-20", "2024-02-10", "2024-03-05"], ["x ≥ 2024-01-01", "x ≥ 2024-03-01"]),
        (pd.to_timedelta([30, 90], unit="s"), ["x ≥ 50"]),
        (pd.Categorical(list("SLM"), list("SML"), ordered=True), ["x > S", "x > M"]),
        (pd.Categorical([10, 2, 3]), ["x = 2", "x = 3", "x = 10"]),
    ],
)
def test_each_type_gives_its_features(column, expected):
    assert list(names({"x": column})) == expected


@pytest.mark.parametrize(
    "dtype", ["bool", "int8", "float32", "float64", "Int64", "boolean", "category", "str", "object"]
)
def test_a_binary_table_is_the_same_in_any_dtype(dtype):
    matrix = np.random.default_rng(0).integers(0, 2, (30, 3))
    plain, table = pd.DataFrame(matrix), pd.DataFrame(matrix).astype(dtype)
    binarizer = Binarizer().fit(table)
    assert binarizer.features.names == ("0", "1", "2")
    assert np.array_equal(binarizer.transform(table), matrix)
    assert np.array_equal(binarizer.transform(matrix), matrix)
    assert binarizer.fingerprints(table) == Binarizer().fit(plain).fingerprints(plain)


def test_float32_values_fall_on_the_same_side_of_a_cut():
    column = np.arange(1, 400) / 10
    binarizer = Binarizer(cuts={"x": column[::3]}).fit({"x": column})
    assert rows(binarizer, x=column.astype("float32")) == rows(binarizer, x=column)


def test_fingerprints_follow_the_data_and_not_the_encoding():
    table = {"x": [1, 2, 3], "c": ["a", "b", "c"]}
    prints = Binarizer().fit(table).fingerprints(table)
    assert Binarizer(types={"x": "category"}).fit(table).fingerprints(table) == prints
    other = {"x": [1, 2, 3], "c": ["a", "b", "d"]}
    changed = Binarizer().fit(other).fingerprints(other)
    assert changed["x"] == prints["x"]
    assert changed["c"] != prints["c"]


def test_a_tie_takes_one_cut_and_the_tails_get_some():
    rng = np.random.default_rng(0)
    tied = np.where(rng.random(5000) < 0.9, 0, np.ceil(rng.lognormal(4, 1, 5000)))
    cuts = [c.value for c in Binarizer(max_thresholds=15).fit({"x": tied}).conditions]
    assert len(cuts) == 15
    assert 0 < cuts[0] < tied[tied > 0].min()
    smooth = rng.normal(size=5000)
    shares = Binarizer().fit({"x": smooth}).transform({"x": smooth}).mean(axis=0)
    assert shares[0] > 0.99
    assert shares[-1] < 0.01
    assert np.abs(np.diff(shares)).max() < 2 / 31


def test_the_default_thresholds_yield_to_the_option():
    table = {"x": np.linspace(0, 1, 200)}
    assert len(Binarizer().fit(table, default_thresholds=7).conditions) == 7
    assert len(Binarizer(max_thresholds=3).fit(table, default_thresholds=7).conditions) == 3


def test_own_cuts_buckets_and_types_are_used():
    table = {"age": [10, 18, 35, 70]}
    assert names(table, cuts={"age": [65, 18]}) == ("age > 18", "age > 65")
    bucketed = Binarizer(buckets={"age": [18, 35]}).fit(table)
    assert bucketed.features.names == ("age ≤ 18", "18 < age ≤ 35", "age > 35")
    assert rows(bucketed, **table) == [[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]
    assert rows(Binarizer(buckets={"age": 2}).fit(table), **table) == [[1, 0]] * 2 + [[0, 1]] * 2
    assert names({"x": ["lo", "hi", "mid"]}, types={"x": ["lo", "mid", "hi"]}) == (
        "x > lo",
        "x > mid",
    )


def test_identifiers_are_dropped_with_one_notice_and_measurements_kept():
    rng = np.random.default_rng(0)
    table = {
        "rownames": rng.permutation(200) + 1,
        "CustomerID": rng.choice(10**6, 200, replace=False),
        "name": [f"p{i}" for i in range(200)],
        "note": [f"call them on day {i}" for i in range(200)],
        "same": ["a"] * 200,
        "blank": [None] * 200,
        "income": rng.choice(10**6, 200, replace=False),
        "weight": rng.normal(size=200),
        "year": np.arange(1800, 2000),
    }
    with pytest.warns(DataWarning, match="Dropped 6 columns") as notices:
        binarizer = Binarizer().fit(table)
    assert len(notices) == 1
    assert binarizer.columns == ("income", "weight", "year")
    assert binarizer.describe().loc["note", "detail"] == "looks like free text"


def test_an_identifier_is_kept_if_it_is_given_a_type_or_a_condition():
    table = {"user_id": np.arange(50)}
    assert len(names(table, types={"user_id": "number"})) == 31
    required = [Condition("user_id", "above", 7)]
    assert Binarizer().fit(table, required=required).features.names == ("user_id > 7",)


@pytest.mark.parametrize(
    ("levels", "options", "features"),
    [(64, {}, 64), (65, {}, 65 + 15), (65, {"max_levels": 10}, 11)],
)
def test_many_levels_are_numbered_unless_max_levels_is_given(levels, options, features):
    table = {"x": [f"level {n}" for n in range(levels)] * 5}
    with pytest.warns(DataWarning, match="Pooled levels") if levels > 64 else nullcontext():
        assert len(Binarizer(**options).fit(table).conditions) == features


def test_rare_levels_are_pooled_and_unseen_ones_join_them():
    with pytest.warns(DataWarning, match=r"2 of the 4 levels of 'x' are rare.*'a', 'c'"):
        binarizer = Binarizer().fit({"x": ["b"] * 50 + ["z"] * 50 + ["c", "a"]})
    assert binarizer.features.names == ("x in (a, c)", "x = b", "x = z")
    assert [level.label for level in binarizer.levels("x")] == ["b", "z", "a, c"]
    with pytest.warns(DataWarning, match="'new' in column 'x', taken as one of its rare levels"):
        assert rows(binarizer, x=["new", "c", "z"]) == [[1, 0, 0], [1, 0, 0], [0, 0, 1]]


def test_a_lone_row_scores_as_in_a_batch_and_an_unseen_level_answers_no():
    binarizer = Binarizer().fit({"x": ["a", "b", "c"]})
    assert rows(binarizer, x=["c"]) == [[0, 0, 1]]
    assert binarizer.transform({"x": []}).shape == (0, 3)
    with pytest.warns(DataWarning, match="'d' in column 'x'"):
        assert rows(binarizer, x=["d"]) == [[0, 0, 0]]


def test_an_unexpected_missing_value_is_taken_as_the_typical_one():
    binarizer = Binarizer().fit({"n": [1, 2, 3], "c": ["a", "b", "b"], "y": [1, 1, 0]})
    with pytest.warns(DataWarning, match="column 'n', taken as 2") as notices:
        assert rows(binarizer, n=[None], c=[np.nan], y=[""]) == rows(binarizer, n=2, c="b", y=1)
    assert len(notices) == 1


def test_an_expected_missing_value_answers_only_its_own_feature():
    binarizer = Binarizer().fit({"x": [1, 2, None]})
    assert rows(binarizer, x=[None, 2]) == [[0, 1], [1, 0]]
    assert binarizer.negations == ("x < 2 or missing", "x is not missing")


@pytest.mark.parametrize(
    ("levels", "read_otherwise"),
    [
        (["007", "012", "x"], 7),
        (["1", "2", "x"], 1.0),
        (["1.50", "2", "x"], 1.5),
        (["TRUE", "maybe", "x"], True),
        (["(1, 5]", "[1, 5)", "x"], pd.Interval(1.0, 5.0)),
        (["Boss", "c", "d"], " boss"),
        (["2024-01-05", "c", "d"], pd.Timestamp("2024-01-05")),
    ],
)
def test_a_level_read_as_another_type_still_matches(levels, read_otherwise):
    assert rows(Binarizer().fit({"x": levels}), x=[read_otherwise]) == [[1, 0, 0]]


@pytest.mark.parametrize("level", ["NA", "None"])
def test_a_level_that_another_reader_made_missing_is_recovered(level):
    binarizer = Binarizer().fit({"x": [level, "a", "a", "b"]})
    with pytest.warns(DataWarning, match=level):
        assert rows(binarizer, x=[np.nan]) == rows(binarizer, x=[level])


def test_levels_that_differ_only_in_case_stay_apart_with_a_notice():
    with pytest.warns(DataWarning, match="'AA', 'Aa', 'aa' in 'x'"):
        assert names({"x": ["AA", "Aa", "aa"]}) == ("x = AA", "x = Aa", "x = aa")


def test_columns_are_matched_by_name():
    binarizer = Binarizer().fit({"a": [0, 1], "b": [1, 0]})
    assert rows(binarizer, extra=[np.inf], b=[0], a=[1]) == [[1, 0]]
    with pytest.raises(InputError, match=r"no column 'b'.*Did you mean 'B'"):
        binarizer.transform({"a": [1], "B": [1]})


def test_names_stay_unique_when_a_column_is_named_like_a_feature():
    table = {"âge": [50, 51], "âge ≥ 51": [1, 0], "[red]": [0, 1]}
    features = Binarizer().fit(table).features
    assert features.names == ("âge ≥ 51 (2)", "âge ≥ 51", "[red]")
    assert features.columns == tuple(table)


def test_levels_cover_the_training_range_in_order():
    levels = Binarizer(cuts={"x": [18, 35]}).fit({"x": [3, 20, 80, None]}).levels("x")
    assert [(v.label, v.low, v.high, v.pattern.tolist()) for v in levels] == [
        ("≤ 18", 3, 18, [0, 0, 0]),
        ("(18, 35]", 18, 35, [1, 0, 0]),
        ("> 35", 35, 80, [1, 1, 0]),
        ("missing", None, None, [0, 0, 1]),
    ]


TABLE = {"age": [20, 30, 40], "sex": ["f", "m", "m"], "flag": [0, 1, 1], "same": [0, 0, 0]}


@pytest.mark.parametrize(
    ("condition", "answers"),
    [
        (Condition("age", "above", 33), [0, 0, 1]),
        (Condition("age", "above", 30.0), [0, 0, 1]),
        (Condition("age", "equals", 30), [0, 1, 0]),
        (Condition("age", "between", (20, 30)), [0, 1, 0]),
        (Condition("age", "missing"), [0, 0, 0]),
        (Condition("sex", "equals", "f"), [1, 0, 0]),
        (Condition("sex", "equals", "m"), [0, 1, 1]),
        (Condition("flag", "equals", "no"), [1, 0, 0]),
        (Condition("flag", "equals", True), [0, 1, 1]),
        (Condition("same", "yes"), [0, 0, 0]),
    ],
)
def test_a_required_condition_is_a_feature_however_the_binarizer_was_made(condition, answers):
    with pytest.warns(DataWarning, match="'same'"):
        frozen = Binarizer().fit(TABLE)
    extended = frozen.fit(TABLE, required=[condition, condition])
    assert set(frozen.conditions) <= set(extended.conditions)
    assert len(extended.conditions) <= len(frozen.conditions) + 1
    fresh = Binarizer().fit({condition.column: TABLE[condition.column]}, required=[condition])
    for binarizer in (fresh, extended, Binarizer.for_conditions([condition])):
        assert binarizer.transform(TABLE)[:, binarizer.index(condition)].tolist() == answers


def test_a_required_group_keeps_the_levels_that_training_lacks():
    group = Condition("x", "equals", ("a", "z"))
    with pytest.warns(DataWarning, match="names 'z'"):
        binarizer = Binarizer().fit({"x": ["a", "b", "c"]}, required=[group])
    assert binarizer.transform({"x": ["z", "b"]})[:, binarizer.index(group)].tolist() == [1, 0]
    assert binarizer_from_dict(binarizer_to_dict(binarizer)) == binarizer


def test_fitting_changes_neither_the_binarizer_nor_a_frozen_encoding():
    blank = Binarizer()
    fitted = blank.fit({"x": [1, 2]})
    assert not blank.fitted
    assert fitted.fit({"x": [5, 6, 7]}) == fitted


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (Condition("agee", "yes"), "Did you mean 'age'"),
        (Condition("age", "yes"), "not a yes/no column"),
        (Condition("age", "above", "old"), "with a number"),
        (Condition("age", "equals", 31), "never has the value 31"),
        (Condition("age", "between", (40, 20)), "never holds"),
        (Condition("sex", "equals", "x"), "never has the level 'x'"),
        (Condition("sex", "above", "f"), "no order"),
    ],
)
def test_a_condition_that_does_not_suit_its_column_is_refused(condition, message):
    with pytest.raises(InputError, match=message):
        Binarizer().fit(TABLE, required=[condition])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"x": [1, np.inf]}, {}, "'x' has 'inf' in the row with index 1, an infinite"),
        ({"x": [*map(str, range(30)), "ten"]}, {}, "'ten' in the row with index 30"),
        ({"x": ["01/02/2024", "03/04/2024"]}, {}, "two different dates"),
        ({"x": []}, {}, "no rows"),
        ({"x": [1, 1]}, {}, "no column to predict from"),
        ({"x": [1, 2]}, {"cuts": {"y": [1]}}, "no column 'y'"),
        ({"x": [1, 2]}, {"cuts": {"x": 1}}, "list of cut points"),
        ({"x": [1, 2]}, {"types": {"x": "float"}}, "Use one of"),
        ({"x": [1, 2]}, {"types": {"x": "yes_no"}}, "yes/no column"),
        ({"x": ["a", "z"]}, {"types": {"x": ["a", "b"]}}, "'z'.*ordered levels"),
        ({"x": [1, 2]}, {"max_thresholds": 0}, "max_thresholds"),
    ],
)
def test_bad_input_is_refused_with_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        Binarizer(**options).fit(table)


def test_among_words_an_unseen_none_is_a_level_and_not_a_missing_value():
    binarizer = Binarizer().fit({"job": ["nurse", "clerk", None] * 5})
    assert binarizer.features.names == ("job = clerk", "job = nurse", "job is missing")
    with pytest.warns(DataWarning, match="not seen in training.*'none'"):
        assert rows(binarizer, job=["none", "N/A"]) == [[0, 0, 0], [0, 0, 1]]


def test_a_declared_category_in_a_file_has_its_missing_values(tmp_path):
    (path := tmp_path / "t.csv").write_text("zip\n" + "10\n20\nNA\n?\n" * 5)
    assert names(path, types={"zip": "category"}) == ("zip = 10", "zip = 20", "zip is missing")


def test_a_declared_category_of_words_keeps_the_level_na():
    found = names({"r": ["NA", "EMEA", None] * 5}, types={"r": "category"})
    assert found == ("r = EMEA", "r = NA", "r is missing")
