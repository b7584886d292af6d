import datetime
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from pymc_forest import Tree
from pymc_forest.errors import DataWarning, InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.target import Target, looks_continuous
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled, split_table
from pymc_forest.posterior.inputs.training import prepare


def column_of(labels, dtype=None):
    return Column(pd.Series(labels, dtype=dtype, name="y"))


@pytest.mark.parametrize(
    ("labels", "classes", "codes"),
    [
        ([True, False], (False, True), [1, 0]),
        ([1.0, np.nan, 0.0], (0, 1), [1, -1, 0]),
        ([10, 2, 2], (2, 10), [1, 0, 0]),
        ([0.5, 1.5, 1.5], (0.5, 1.5), [0, 1, 1]),
        (["Yes", "no", "Yes", " YES", "N/A", "-"], ("no", "Yes"), [1, 0, 1, 1, -1, -1]),
        (["F", "N", "T"], ("F", "N", "T"), [0, 1, 2]),
        (["good", "bad"], ("bad", "good"), [1, 0]),
        (["fraud", "not fraud"], ("not fraud", "fraud"), [1, 0]),
        (["None", "Mild", "Severe"], ("Mild", "None", "Severe"), [1, 0, 2]),
        (["yes", "no", "unknown"], ("no", "unknown", "yes"), [2, 0, 1]),
        (["Lab", "Nat", "NaT"], ("Lab", "Nat"), [0, 1, -1]),
        (["2", "3", "Na"], ("2", "3"), [0, 1, -1]),
        (["EU", "NA", "SA"], ("EU", "NA", "SA"), [0, 1, 2]),
        (pd.Categorical(["b", "a"], categories=["z", "b", "a"]), ("a", "b"), [1, 0]),
    ],
)
def test_classes_are_the_tables_own_labels_with_the_positive_last(labels, classes, codes):
    target = Target.learn(column_of(labels))
    assert repr(target.classes) == repr(classes)
    assert target.encode(column_of(labels)).tolist() == codes
    assert repr(Target.from_dict(json.loads(json.dumps(target.to_dict())))) == repr(target)


@pytest.mark.parametrize(
    ("labels", "text", "positive"),
    [([0, 1], "0", 0), ([False, True], "false", False), ([False, True], "0", False)],
)
def test_a_label_may_arrive_as_text(labels, text, positive):
    target = Target.learn(column_of(labels), positive=text)
    assert target.classes[-1] is positive
    assert target.index(text) == 1


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a", None], "only one class, 'a'"),
        (["yes", "Yes"], "only one class"),
        ([None, None], "no labels"),
        (np.linspace(0, 1, 15), "continuous"),
        (np.arange(60).repeat(5) ** 2, "continuous"),
        ([f"c{i}" for i in range(101)] * 3, "limit is 100"),
        ([0, 1, np.inf], "infinite"),
    ],
)
def test_a_column_that_is_not_a_set_of_classes_is_refused(labels, message):
    with pytest.raises(InputError, match=message):
        Target.learn(column_of(labels))


DAYS = pd.date_range("2024-03-01", periods=3, freq="MS", tz="Europe/Paris")


@pytest.mark.parametrize(
    "ascending",
    [
        pd.cut([2, 7, 20], [0, 5, 10, 30]),
        pd.cut([0.2, 0.7], [-np.inf, 0.5, np.inf], right=False),
        pd.IntervalIndex.from_breaks(DAYS),
        DAYS,
        DAYS.date,
        pd.period_range("2024Q4", periods=2, freq="Q"),
        pd.to_timedelta([90, 600], unit="s"),
        [datetime.time(9), datetime.time(17, 30)],
        [Decimal("2.50"), Decimal("10")],
        [b"no", b"yes"],
        [" <=50K", " >50K"],
    ],
)
def test_labels_are_the_tables_own_objects_after_saving(ascending):
    own = list(ascending)
    column = column_of(pd.Series(ascending).reindex([*range(len(own))[::-1], -1] * 2))
    target = Target.from_dict(json.loads(json.dumps(Target.learn(column).to_dict())))
    assert list(target.classes) == own
    assert target.encode(column).tolist() == [*range(len(own))[::-1], -1] * 2


@pytest.mark.parametrize(
    ("labels", "continuous"),
    [(np.linspace(0, 1, 15), True), ([1, 2, 3] * 5, False), (list(map(chr, range(65, 91))), False)],
)
def test_a_caller_can_ask_whether_a_target_is_continuous(labels, continuous):
    assert looks_continuous(column_of(labels)) is continuous


def test_labels_that_look_alike_give_a_notice():
    with pytest.warns(DataWarning, match="'Spam', 'spam'"):
        Target.learn(column_of(["spam", "ham", "Spam"]))


def test_an_unknown_label_is_refused():
    with pytest.raises(InputError, match="'c' in the row with index 1"):
        Target("y", ("a", "b")).encode(column_of(["a", "c"]))
    with pytest.raises(InputError, match="--positive"):
        Target.learn(column_of(["a", "b"]), positive="c")


@pytest.mark.parametrize(
    "classes", [["a"], ["a", "a"], [[], []], None, ["a", {"kind": "date", "parts": ["x"]}]]
)
def test_a_damaged_target_is_refused(classes):
    with pytest.raises(InputError, match="damaged"):
        Target.from_dict({"name": "y", "classes": classes})


def test_rows_without_a_label_are_dropped_and_counted():
    table = pd.DataFrame({"x": [1, 2, 3], "skip": 0, "y": ["b", None, "a"]}, index=[7, 7, 9])
    with pytest.warns(DataWarning, match="Dropped 1 row of 3"):
        schema, training = prepare(
            read_labelled(table, Request("y", ignore="skip")), Tree(), Binarizer()
        )
    assert schema.binarizer.columns == ("x",)
    assert training.features.tolist() == [[False], [True]]
    assert (schema.target.classes, training.response.values.tolist()) == (("a", "b"), [1, 0])


@pytest.mark.parametrize(("target", "ignore"), [("replyed", []), ("x", ["Replied"])])
def test_an_unknown_name_gets_a_suggestion(target, ignore):
    with pytest.raises(InputError, match="Did you mean 'replied'"):
        split_table({"x": [0, 1], "replied": [0, 1]}, target, ignore=ignore)


@pytest.mark.parametrize(
    ("cells", "family", "values"),
    [
        (["1", "0", "unknown"], "categorical", [1, 0]),
        (["1", "2", "3", "-"], "categorical", [0, 1, 2]),
        (["2024-01-31", "none", "2023-01-31"], "categorical", [1, 0]),
        ([*(f"{n}.5" for n in range(30)), "-"], "normal", [n + 0.5 for n in range(30)]),
    ],
)
def test_a_placeholder_among_values_is_no_label_in_a_file_or_a_frame(
    cells, family, values, tmp_path
):
    table = pd.DataFrame({"x": range(len(cells)), "y": cells})
    table.to_csv(tmp_path / "table.csv", index=False)
    for source in (table, tmp_path / "table.csv"):
        with pytest.warns(DataWarning, match="Dropped 1 row"):
            found = read_labelled(source, Request("y"))
        assert (found.family.name, found.response.values.tolist()) == (family, values)


@pytest.mark.parametrize("labels", [["0", "1", "unknown"], ["-", "1", "2", "3"]])
def test_a_category_that_a_file_would_have_as_missing_is_a_class_with_a_notice(labels):
    with pytest.warns(DataWarning, match="class for '(unknown|-)'.*missing label"):
        assert Target.learn(column_of(labels, dtype="category")).classes == tuple(labels)


def test_a_saved_class_that_is_a_placeholder_is_still_found():
    target = Target.from_dict({"name": "y", "classes": ["0", "1", "unknown"]})
    assert target.encode(column_of(["unknown", "1", "-"])).tolist() == [2, 1, -1]
