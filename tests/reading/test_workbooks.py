"""What a worksheet holds that a text file cannot."""

import datetime
import io
import zipfile

import openpyxl
import pytest

from pymc_forest import memory
from pymc_forest.errors import DataWarning, InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.reading.tables import read_table

pytestmark = pytest.mark.filterwarnings("error::pymc_forest.DataWarning")


def workbook(cells, style=None):
    """Return a workbook whose second sheet has the cells in column x."""
    book = openpyxl.Workbook()
    sheet = book.create_sheet("data")
    for row in [("x", "y"), *((cell, at) for at, cell in enumerate(cells))]:
        sheet.append(row)
    for cell in sheet["A"][1:]:
        cell.number_format = style or cell.number_format
    return book


def saved(book, changes=()):
    """Save a workbook, with its XML changed to what another program would write."""
    book.save(original := io.BytesIO())
    with zipfile.ZipFile(original) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            xml = old.read(name).decode().replace("<v></v>", "<v />")
            for before, after in changes:
                xml = xml.replace(before, after)
            new.writestr(name, xml)
    return io.BytesIO(changed.getvalue())


CALCULATED = ('fullCalcOnLoad="1"', "")


@pytest.mark.parametrize("value", ["<v />", "", "<v>0</v>"])
def test_a_formula_that_was_never_calculated_is_named(value):
    with pytest.warns(DataWarning, match="No result is saved for 1 formula .* 'A3'"):
        table = read_table(saved(workbook([1.5, "=B3*2", 2]), [("<v />", value)]))
    assert table["x"].fillna(0).tolist() == [1.5, 0, 2]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ([("<v />", "<v>7</v>")], 7),
        ([("<v />", "<v>0</v>"), CALCULATED], 0),
        ([('<c r="A3"', '<c r="A3" t="str"'), CALCULATED], -1),
    ],
)
def test_a_calculated_formula_gives_its_result(changes, expected):
    table = read_table(saved(workbook([1.5, "=B3*2"]), changes))
    assert table["x"].fillna(-1).tolist() == [1.5, expected]


def test_the_formulas_of_another_sheet_are_no_concern():
    book = workbook([1, 2])
    book.active["A1"] = "=1+1"
    assert read_table(saved(book), sheet="data")["x"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("cells", "style", "expected"),
    [
        ([0.5, 1, 1.25], "h:mm", ["12:00:00", "00:00:00", "06:00:00"]),
        ([datetime.time(12), datetime.timedelta(hours=24)], None, ["12:00:00", "24:00:00"]),
    ],
)
def test_a_time_from_midnight_on_is_the_time_that_the_sheet_shows(cells, style, expected):
    table = read_table(saved(workbook(cells, style)))
    assert table["x"].tolist() == expected
    assert Binarizer().fit(table[["x"]]) == Binarizer().fit({"x": expected})


def test_the_first_day_of_1900_is_a_date_among_dates():
    days = [datetime.datetime(1900, 1, 1), datetime.datetime(2024, 1, 1)]
    assert read_table(saved(workbook(days)))["x"].tolist() == days


@pytest.mark.parametrize("stated", [True, False])
def test_a_sheet_with_a_far_cell_is_refused_if_it_cannot_be_held(stated, monkeypatch):
    book = workbook([1, 2])
    book["data"]["AB20000"] = 1
    if stated:  # then the sheet must not even be loaded
        monkeypatch.setattr("python_calamine.CalamineWorkbook", None)
    monkeypatch.setattr(memory, "available_memory", lambda: 1_000_000)
    with pytest.raises(InputError, match="20,000 rows and 28 columns"):
        read_table(saved(book, [] if stated else [("A1:AB20000", "A1")]))
