import datetime
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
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
    "plain",
    [
        pd.Series(pd.Categorical(["lo", "mid", "hi", None], ["lo", "mid", "hi"], ordered=True)),
        pd.Series(pd.Categorical([3, 1, 2, None])),
        pd.Series([2**60, 2**60 + 1, 2**60 + 2, None], dtype="Int64"),
        pd.Series(pd.date_range("2024-01-01", periods=4, tz="Asia/Tokyo")),
        pd.Series(pd.to_timedelta([1, 2, 3, None], unit="h")),
    ],
    ids=lambda plain: str(plain.dtype),
)
def test_an_arrow_backed_column_keeps_its_order_digits_and_zone(plain):
    table = pd.concat([plain] * 6).to_frame("x")
    backed = table.assign(x=pd.arrays.ArrowExtensionArray(pa.array(table["x"])))
    assert Binarizer().fit(backed) == (expected := Binarizer().fit(table))
    assert np.array_equal(expected.transform(backed), expected.transform(table))


def test_an_arrow_string_view_is_text():
    words = ["lo", "mid", "hi", None] * 6
    viewed = pd.arrays.ArrowExtensionArray(pa.array(words, pa.string_view()))
    assert Binarizer().fit({"x": viewed}) == Binarizer().fit({"x": words})


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
@pytest.mark.parametrize("numbers", [[1, 5, 9], [0, 1, None], [2**100, 2**100 + 2, None]])
def test_polars_integers_of_128_bits_are_whole_numbers(dtype, numbers):
    table = pl.DataFrame({"x": pl.Series(numbers * 6, dtype=dtype)})
    plain = {"x": pd.Series(numbers * 6, dtype=object)}
    assert as_frame(table)["x"].tolist() == numbers * 6
    assert Binarizer().fit(table) == Binarizer().fit(plain)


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
