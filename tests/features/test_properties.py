import csv
import datetime
import io
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.stored import binarizer_from_dict, binarizer_to_dict
from pymc_forest.features.thresholds.cuts import choose_cuts, round_number
from pymc_forest.reading.tables import read_blocks, read_table

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.errors.DataWarning")
seeded = settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)

NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
CELLS = [
    st.booleans(),
    st.integers(-5, 5),
    st.floats(-1e9, 1e9),
    st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)),
    st.sampled_from(["a", "é", "b, c", "d;e", 'say "f"', "two\nlines", "x|y"]),
]


@st.composite
def tables(draw):
    rows = draw(st.integers(2, 25))
    table = {"flag": [row % 2 for row in range(rows)]}
    for index, cells in enumerate(draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=3))):
        optional = st.none() | cells if draw(st.booleans()) else cells
        table[f"c{index}"] = draw(st.lists(optional, min_size=rows, max_size=rows))
    return table


def holds(condition, cell):
    if cell is None or condition.kind == "missing":
        return cell is None and condition.kind == "missing"
    if condition.kind == "above":
        if isinstance(cell, datetime.date):
            return pd.Timestamp(cell) > pd.Timestamp(condition.value)
        return cell > condition.value
    return bool(cell) if condition.kind == "yes" else cell in condition.values


@seeded
@given(tables(), st.integers(1, 8))
def test_features_mean_what_they_say_and_every_row_is_one_level(table, thresholds):
    binarizer = Binarizer(max_thresholds=thresholds).fit(table)
    matrix = binarizer.transform(table)
    for condition, feature in zip(binarizer.conditions, matrix.T, strict=True):
        assert feature.tolist() == [holds(condition, cell) for cell in table[condition.column]]
        assert 0 < feature.sum() < len(feature)
    for column in binarizer.columns:
        patterns = [tuple(level.pattern) for level in binarizer.levels(column)]
        assert len(set(patterns)) == len(patterns)
        assert set(map(tuple, matrix[:, binarizer.feature_slice(column)])) <= set(patterns)


@settings(seeded, max_examples=20)
@given(tables())
def test_an_encoding_survives_saving_and_being_required(table):
    binarizer = Binarizer().fit(table)
    saved = json.dumps(binarizer_to_dict(binarizer), allow_nan=False)
    for rebuilt in (
        binarizer_from_dict(json.loads(saved)),
        Binarizer().fit(table, required=binarizer.conditions),
        Binarizer.for_conditions(binarizer.conditions),
    ):
        assert rebuilt.features == binarizer.features
        assert np.array_equal(rebuilt.transform(table), binarizer.transform(table))


@seeded
@given(st.lists(NUMBERS | st.integers(0, 3), min_size=1, max_size=80), st.integers(1, 20))
def test_cuts_use_the_budget_and_each_parts_the_values_differently(numbers, budget):
    values = np.array(numbers, dtype=float)
    above = [
        (values > cut).sum()
        for cut in choose_cuts(*np.unique(values, return_counts=True), budget, round_number)
    ]
    assert len(above) == min(budget, len(set(values)) - 1)
    assert (np.diff([len(values), *above, 0]) < 0).all()


@seeded
@given(
    tables(),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["", "NA", "null"]),
    st.integers(3, 9),
)
def test_any_dialect_gives_the_same_features_whole_or_in_blocks(
    table, delimiter, decimal, encoding, missing, rows
):
    def written(cell):
        if cell is None:
            return missing
        return repr(cell).replace(".", decimal) if isinstance(cell, float) else cell

    writer = csv.writer(text := io.StringIO(), delimiter=delimiter)
    writer.writerows([table, *(map(written, row) for row in zip(*table.values(), strict=True))])
    content = text.getvalue().encode(encoding)
    binarizer = Binarizer().fit(table)
    assert Binarizer().fit(read_table(io.BytesIO(content), decimal=decimal)) == binarizer
    blocks = read_blocks(
        io.BytesIO(content), rows=rows, decimal=decimal, text_columns=binarizer.text_columns
    )
    matrix = np.concatenate([binarizer.transform(block) for block in blocks])
    assert np.array_equal(matrix, binarizer.transform(table))


@settings(seeded, max_examples=200)
@given(st.text('ab01.,;-/\t"\n\r #', max_size=40).map(str.encode) | st.binary(max_size=20))
def test_any_bytes_give_a_table_or_an_input_error(content):
    try:
        table = read_table(io.BytesIO(content))
    except InputError:
        return
    assert table.columns.is_unique
    assert len(table) <= content.count(b"\n") + content.count(b"\r")
