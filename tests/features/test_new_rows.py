import io
import json
from contextlib import nullcontext

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pymc_forest.errors import DataWarning, InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.stored import binarizer_from_dict, binarizer_to_dict
from pymc_forest.posterior.inputs.outcomes import split_table
from pymc_forest.reading.tables import read_table

pytestmark = pytest.mark.filterwarnings("error::pymc_forest.DataWarning")


def fitted(table):
    """Fit, and pass through saving."""
    return binarizer_from_dict(json.loads(json.dumps(binarizer_to_dict(Binarizer().fit(table)))))


def read(text, **options):
    return read_table(io.StringIO(text), **options)


@pytest.mark.parametrize(
    ("trained", "new", "ranges"),
    [
        ([0.1, 0.9], [15, 80], "15 to 80, but ran from 0.1 to 0.9"),
        ([15, 80], [0.1, 0.9], "0.1 to 0.9, but ran from 15 to 80"),
        ([0, 90_000], [-99, 500], "-99 to 500, but ran from 0 to 90000"),
        ([-20, 40], [9999, None], "9999 to 9999, but ran from -20 to 40"),
        (["2024-01-01", "2024-06-01"], ["1970-01-01"], "1970-01-01, but ran from 2024-01-01"),
    ],
)
def test_values_far_from_training_get_a_notice_with_both_ranges(trained, new, ranges):
    with pytest.warns(DataWarning, match=f"far outside.*'x'.*{ranges}"):
        fitted({"x": [*trained, None]}).transform({"x": new})


@pytest.mark.parametrize("new", [[0], [1, 30], [150], [None]])
def test_values_a_little_outside_get_none(new):
    assert len(fitted({"x": [18, 90, None]}).transform({"x": new})) == len(new)


def test_numbers_for_durations_get_a_notice_even_inside_the_range():
    binarizer = fitted({"x": pd.to_timedelta([0, 30], unit="D")})
    with pytest.warns(DataWarning, match="held durations and now holds numbers"):
        binarizer.transform({"x": [20]})


NAIVE = pd.to_datetime(["2024-05-01 03:00", "2024-05-09 03:00"])
ZONED = NAIVE.tz_localize("UTC").tz_convert("America/Lima")
WITH_ZONE = [
    pd.DataFrame({"x": ZONED}),
    pd.DataFrame({"x": ZONED}).convert_dtypes(dtype_backend="pyarrow"),
    pl.DataFrame({"x": ZONED.to_pydatetime().tolist()}),
    {"x": ZONED.astype(str)},
    read("x\n2024-05-01T03:00Z\n2024-05-09T03:00Z\n"),
]


@pytest.mark.parametrize("zoned", WITH_ZONE)
@pytest.mark.parametrize("naive", [{"x": NAIVE}, read("x\n2024-05-01\n2024-05-09 03:00\n")])
def test_a_zone_that_comes_or_goes_gets_a_notice(zoned, naive):
    with pytest.warns(DataWarning, match="had a time zone and now has none"):
        fitted(zoned).transform(naive)
    with pytest.warns(DataWarning, match="had no time zone and now has one"):
        fitted(naive).transform(zoned)
    assert fitted(zoned).transform(WITH_ZONE[0]).tolist() == [[False], [True]]


CODED = "n;word;y\n1,5;a;0\n-99,0;b;1\n2,5;tbd;1\ntbd;a;0\n"


@pytest.mark.parametrize(
    "raw",
    [
        {"n": [-99], "word": ["TBD"]},
        {"n": np.float32([-99]), "word": pd.Categorical(["tbd"])},
        {"n": ["-99.00"], "word": [-99]},
        {"n": ["tbd"], "word": [None]},
    ],
)
def test_what_was_declared_missing_is_missing_in_new_rows(raw):
    predictors, *_ = split_table(read(CODED, missing=["-99", "tbd"]), "y")
    binarizer = fitted(predictors)
    found = np.array(binarizer.features.names)[binarizer.transform(raw)[0]]
    assert found.tolist() == ["n is missing", "word is missing"]


def test_a_new_file_is_read_without_what_was_declared_missing(tmp_path):
    binarizer = fitted(read(CODED, missing=["-99", "tbd"])[["n"]])
    (path := tmp_path / "new.csv").write_text("n;m\n1.200;0,5\ntbd;1\n")
    with pytest.raises(InputError, match=r"could be 1\.2 or 1200"):  # as text it would be 1.2
        binarizer.transform(path)


def test_a_column_made_after_reading_keeps_its_values():
    table = read("n\n0\n5\n7\n", missing=["0"]).assign(big=[0, 0, 1])
    assert fitted(table).transform({"n": [0], "big": [0]}).tolist() == [[False, True, False]]


def test_a_binarizer_that_is_already_fitted_learns_what_is_declared():
    binarizer = fitted({"n": [1, 5, None]}).fit(read("n\n1\n9\n", missing=[9]))
    assert binarizer.transform({"n": [9]}).tolist() == [[False, True]]


@pytest.mark.parametrize(("target", "accepted"), [(3, [3, 4]), (1, [4])])
@pytest.mark.parametrize("width", [3, 4, 5])
def test_an_unnamed_table_of_another_width_gets_a_notice(target, accepted, width):
    binarizer = fitted(split_table(np.eye(4), target, ignore=[3] * (target == 1))[0])
    array = np.eye(width, dtype=int)
    headless = read(pd.DataFrame(array).to_csv(header=False, index=False), header_line=0)
    for table in (array, array.tolist(), pd.DataFrame(array), headless):
        notice = pytest.warns(DataWarning, match=f"{width} unnamed")
        with nullcontext() if width in accepted else notice:
            binarizer.transform(table)


def test_a_series_is_one_row():
    table = pd.DataFrame({"n": [1.5, 2.5, None], "word": list("abc"), "at": ZONED[[0, 1, 1]]})
    binarizer = fitted(table)
    for row, expected in enumerate(binarizer.transform(table)):
        assert binarizer.transform(table.iloc[row]).tolist() == [expected.tolist()]
