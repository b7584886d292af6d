"""Oversized tables are refused before they are read."""

import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest

from pymc_forest import memory
from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.reading import limits, records
from pymc_forest.reading.tables import read_blocks, read_table

WIDE = limits.MAX_COLUMNS + 1
LONG = pd.DataFrame(np.arange(120_000).reshape(-1, 4) % 7, columns=list("abcd"))


def written(table, writer):
    getattr(table, writer)(buffer := io.BytesIO(), index=False)
    return buffer.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("title", ["", "Report\n"])
def test_a_file_of_too_many_columns_is_refused(delimiter, title):
    lines = [delimiter.join(f"c{at}" for at in range(WIDE)), delimiter.join("1" * WIDE)]
    with pytest.raises(InputError, match=f"{WIDE:,} columns .* limit is 100,000"):
        read_table(io.StringIO(title + "\n".join(lines)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.zeros((2, WIDE)),
        lambda: pd.DataFrame(np.zeros((2, WIDE))),
        lambda: pd.Series(np.zeros(WIDE)),
        lambda: dict.fromkeys(range(WIDE), (0, 1)),
        lambda: [[0] * WIDE],
    ],
)
def test_a_table_of_too_many_columns_is_refused(make):
    with pytest.raises(InputError, match=f"{WIDE:,} columns"):
        Binarizer().fit(make())


def test_an_endless_line_is_refused(monkeypatch):
    monkeypatch.setattr(records, "MAX_LINE", 1000)
    with pytest.raises(InputError, match=r"Line 3 .* 1,000 characters"):
        read_table(io.StringIO("a\n1\n" + "x" * 5000))


def zipped(content, *others):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in {"table": content, **dict.fromkeys(others, "")}.items():
            archive.writestr(name, part)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, zipped, lambda content: zipped(content, "[Content_Types].xml")]
)
def test_an_archive_that_expands_too_far_is_refused(pack, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED", 100_000)
    with pytest.raises(InputError, match="unpack to over"):
        read_table(io.BytesIO(pack(b"a,b\n" + b"1,2\n" * 200_000)))


def test_a_large_archive_that_expands_as_tables_do_is_read(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED", 1000)
    table = pd.DataFrame(np.random.default_rng(0).integers(2, size=(5000, 2)), columns=["a", "b"])
    assert read_table(io.BytesIO(gzip.compress(written(table, "to_csv")))).equals(table)


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet"])
def test_a_file_that_cannot_be_held_can_be_read_in_blocks_or_in_part(writer, monkeypatch):
    content = written(LONG, writer)
    monkeypatch.setattr(memory, "available_memory", lambda: 1_000_000)
    with pytest.raises(InputError, match=r"(29|30),\d{3} rows and 4 columns .* GB of memory"):
        read_table(io.BytesIO(content))
    assert pd.concat(read_blocks(io.BytesIO(content), rows=10_000)).equals(LONG)
    assert read_table(io.BytesIO(content), columns=["b"]).equals(LONG[["b"]])


@pytest.mark.parametrize("make", [pd.DataFrame, np.asarray, lambda table: pl.LazyFrame(table)])
def test_a_table_that_cannot_be_held_again_is_refused(make, monkeypatch):
    monkeypatch.setattr(memory, "available_memory", lambda: 500_000)
    with pytest.raises(InputError, match="30,000 rows and 4 columns"):
        Binarizer().fit(make(LONG))


def test_free_memory_heeds_the_limit_on_addresses(monkeypatch):
    limit = psutil.Process().memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda self, kind: (limit, limit))
    assert memory.available_memory() == pytest.approx(10**8, rel=0.2)


def test_reading_in_blocks_takes_no_more_memory_for_a_longer_file(tmp_path):
    def peak(rows):
        (path := tmp_path / "long.csv").write_text("a,b\n" + "1,x\n" * rows)
        tracemalloc.start()
        assert sum(map(len, read_blocks(path, rows=2000))) == rows
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    peak(10)  # loads what is loaded only once
    assert peak(80_000) < 1.5 * peak(20_000)
