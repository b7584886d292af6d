import datetime
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.reading.frames import as_frame

COLUMNS = {
    "n": [1, None, 3],
    "flag": [True, None, False],
    "word": ["a", "b", None],
    "day": [datetime.date(2024, 1, 5), None, datetime.date(2024, 3, 5)],
}


def test_polars_without_pyarrow_is_encoded_as_pandas_is(monkeypatch):
    sizes = ["S", "M", "L"]
    pandas = pd.DataFrame(COLUMNS).assign(size=pd.Categorical(sizes, sizes, ordered=True))
    polars = pl.DataFrame(COLUMNS).with_columns(size=pl.Series(sizes, dtype=pl.Enum(sizes)))
    expected = Binarizer().fit(pandas)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pyarrow", None)
        frame = as_frame(polars)
    assert Binarizer().fit(frame) == expected
    assert np.array_equal(expected.transform(polars.lazy()), expected.transform(pandas))


def test_arrow_dtypes_are_encoded_as_plain_ones_are():
    arrow = pl.DataFrame(COLUMNS).to_pandas(use_pyarrow_extension_array=True)
    assert Binarizer().fit(arrow) == Binarizer().fit(COLUMNS)


@pytest.mark.parametrize(
    "table",
    [
        np.array([[1, 2]]),
        np.array([(1, 2)], dtype=[("0", int), ("1", int)]),
        {0: [1], 1: [2]},
        {"0": 1, "1": 2},
        [[1, 2]],
        [{"0": 1, " 1": 2}],
    ],
)
def test_column_names_become_text(table):
    assert as_frame(table).to_dict("list") == {"0": [1], "1": [2]}


def test_the_index_is_kept_and_the_callers_table_untouched():
    table = pd.DataFrame({0: [1, 2]}, index=["p", "q"])
    frame = as_frame(table)
    frame.iloc[0, 0] = 9
    assert list(frame.index) == ["p", "q"]
    assert table.to_dict() == {0: {"p": 1, "q": 2}}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), "duplicate column names: '1'"),
        (np.zeros(3), "reshape"),
        ({"a": [1, 2], "b": [1, 2], "c": [1]}, "'c': 1"),
        ([[1, 2], [1]], "differ in length"),
        (None, "not a table"),
    ],
)
def test_what_is_not_a_table_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        as_frame(table)
