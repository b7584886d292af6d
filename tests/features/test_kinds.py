import datetime
import io
import json

import numpy as np
import pandas as pd
import pytest

from pymc_forest.errors import DataWarning, InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition
from pymc_forest.features.stored import binarizer_from_dict, binarizer_to_dict
from pymc_forest.features.thresholds.refining import movable_columns
from pymc_forest.reading.tables import read_table

pytestmark = pytest.mark.filterwarnings("error::pymc_forest.DataWarning")

CLOCKS = [
    ["0:15", "09:05", "12:00", "17:59", "18:00:00"],
    ["12:15 AM", "9:05am", "12 pm", "5:59 p.m.", "6PM"],
    [datetime.time(*at) for at in [(0, 15), (9, 5), (12, 0), (17, 59), (18, 0)]],
]


def saved(binarizer):
    return binarizer_from_dict(json.loads(json.dumps(binarizer_to_dict(binarizer))))


@pytest.mark.parametrize("clock", CLOCKS)
def test_times_of_day_are_ordered_however_they_are_written(clock):
    binarizer = saved(Binarizer().fit({"x": clock}))
    assert binarizer.features.names == ("x ≥ 04:00", "x ≥ 10:00", "x ≥ 14:00", "x ≥ 18:00")
    for other in CLOCKS:
        assert binarizer.transform({"x": other}).sum(axis=1).tolist() == [0, 1, 2, 3, 4]


def test_a_time_can_be_a_given_threshold():
    binarizer = Binarizer.for_conditions([Condition("x", "above", datetime.time(9, 30))])
    assert binarizer.transform({"x": ["9:30", "9:30:10"]}).ravel().tolist() == [False, True]
    with pytest.raises(InputError, match=r"'9:75'.*not a time of day"):
        binarizer.transform({"x": ["9:75"]})


def from_file(values):
    return read_table(io.StringIO("x,y\n" + "".join(f"{v or ''},1\n" for v in values)))["x"]


@pytest.mark.parametrize(
    ("base", "holder"),
    [
        (2**53, lambda values: pd.array(values, "Int64")),
        (-(2**62), lambda values: pd.array(values, "int64[pyarrow]")),
        (2**64 - 9, lambda values: pd.array(values, "UInt64")),
        (10**30, lambda values: pd.Series(values, dtype=object)),
        (2**62, from_file),
        (-(2**62), from_file),
    ],
)
def test_whole_numbers_too_long_for_a_float_stay_distinct_and_ordered(base, holder):
    values = sorted([7, base, base + 1, base + 2])
    table = {"x": holder([*values, None])}
    fitted = Binarizer().fit(table)
    assert movable_columns(fitted, table)["x"].ranks.tolist() == [0, 1, 2, 3, -1]
    assert f"x ≥ {base + 2}" in fitted.features.names
    assert len(fitted.levels("x")) == 5
    for binarizer in (saved(fitted), Binarizer.for_conditions(fitted.conditions)):
        assert binarizer.transform(table)[:, :3].sum(axis=1).tolist() == [0, 1, 2, 3, 0]


def test_a_given_condition_on_a_long_number_is_exact():
    table = {"x": 2**60 + np.arange(3)}
    asked = [Condition("x", "equals", 2**60 + 1), Condition("x", "between", (None, 2**60 + 1))]
    binarizer = Binarizer().fit(table, required=asked)
    found = binarizer.transform(table)[:, [binarizer.index(condition) for condition in asked]]
    assert found.T.tolist() == [[0, 1, 0], [1, 1, 0]]


def test_the_first_and_last_dates_of_a_database_can_be_learned():
    x = np.array(["0001-01-01", "2024-01-01", "9999-12-31T23:59:59.999999"], "datetime64[us]")
    assert saved(Binarizer().fit({"x": x})).transform({"x": x}).sum(axis=1).tolist() == [0, 1, 2]


def test_minutes_and_seconds_beside_hours_rank_below_them_also_in_new_rows():
    race = ["19:30", "48:10", "55:00", "1:02:10", "1:15:00"]
    with pytest.warns(DataWarning, match="read as mm:ss in 'x'"):
        binarizer = saved(Binarizer().fit({"x": race}))
    assert binarizer.transform({"x": race}).sum(axis=1).tolist() == [0, 1, 2, 3, 4]
    assert [binarizer.transform({"x": [time]}).sum() for time in race] == [0, 1, 2, 3, 4]


def test_new_times_with_hours_give_a_notice_if_training_had_only_two_parts():
    binarizer = Binarizer().fit({"x": ["20:00", "59:00"]})
    with pytest.warns(DataWarning, match="still taken as hh:mm"):
        binarizer.transform({"x": ["48:10", "1:02:10"]})
