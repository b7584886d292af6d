"""A table gives its own values back, in whichever dialect it is written."""

import bz2
import csv
import datetime
import gzip
import io
import random

import openpyxl
import pandas as pd
import pytest

from pymc_forest.reading.tables import read_blocks, read_table

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.errors.DataWarning")

WESTERN = ["Zürich", "São Paulo", "it’s", "„Gruß“", "a, b", "c; d", 'say "e"', "f\ng", "h|i", "x"]
OTHERS = ["Москва", "東京", "Łódź", "😀"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
DAYS = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%y", "%A, %B %d, %Y"]
CLOCKS = ["", " %H:%M", "T%H:%M:%S", " %I:%M:%S %p", " %H:%M+00:00"]
MARKS = [(".", ""), (".", ","), (".", "'"), (",", ""), (",", "."), (",", " ")]
ABOVE = [[], [], [["Pay report"]], [["Staff, by city"], ["Exported", "2024-05-01"], []]]
BELOW = [[], [], [[]], [[], ["Source: payroll"]]]


def simulated(random, words):
    """Return rows of values, and of their text. The first row leaves no convention in doubt."""
    day, clock = random.choice(DAYS), random.choice(CLOCKS)
    decimal, thousands = random.choice(MARKS)
    marks, blank = str.maketrans({".": decimal, ",": thousands}), random.choice(["", "NA", "null"])
    values, texts = [], [["city", "pay", "count", "joined"]]
    for row in range(random.choice([3, 8, 30])):
        joined = datetime.datetime(2020, 1, 31) + datetime.timedelta(row * random.randrange(40))
        joined += datetime.timedelta(minutes=random.randrange(1440) if clock else 0)
        city, pay = random.choice(words), random.randrange(-(10**8), 10**8) / 100
        number = None if row and random.random() < 0.2 else random.randrange(100)
        values.append([city, pay, number, joined])
        written = blank if number is None else str(number)
        texts.append([city, f"{pay:,.2f}".translate(marks), written, f"{joined:{day}{clock}}"])
    return values, [*random.choice(ABOVE), *texts, *random.choice(BELOW)]


def assert_read_as(content, values):
    for table in (
        read_table(io.BytesIO(content)),
        pd.concat(read_blocks(io.BytesIO(content), rows=7)),
    ):
        assert list(table) == ["city", "pay", "count", "joined"]
        assert table.astype(object).where(table.notna(), None).to_numpy().tolist() == values


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("delimiter", ",;\t|")
def test_text_gives_its_values_back_without_options(delimiter, encoding):
    generator = random.Random(delimiter + encoding)
    for _ in range(6):
        values, rows = simulated(generator, WESTERN + OTHERS * (encoding != "cp1252"))
        quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        ending = generator.choice(["\n", "\r\n"])
        text = io.StringIO()
        csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(
            rows
        )
        pack = generator.choice([bytes, bytes, gzip.compress, bz2.compress])
        assert_read_as(pack(text.getvalue().encode(encoding)), values)


@pytest.mark.parametrize("seed", range(10))
def test_a_workbook_gives_its_values_back_whether_cells_are_typed_or_text(seed):
    generator = random.Random(seed)
    values, rows = simulated(generator, WESTERN + OTHERS)
    first = rows.index(["city", "pay", "count", "joined"]) + 1
    for at, typed in enumerate(values[1:], start=first + 1):
        rows[at] = [generator.choice(pair) for pair in zip(typed, rows[at], strict=True)]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(content := io.BytesIO())
    assert_read_as(content.getvalue(), values)
