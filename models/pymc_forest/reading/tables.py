"""Reading a table from a file, whole or in blocks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched, chain, islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.messages import notify, require_columns
from pymc_forest.reading import layout, notes
from pymc_forest.reading.cells import Cells
from pymc_forest.reading.conversion import Block, Converter
from pymc_forest.reading.missing import without_declared
from pymc_forest.reading.parquet import parquet_blocks
from pymc_forest.reading.records import Record, sheet_records, text_records
from pymc_forest.reading.sources import File, Source, on_disk
from pymc_forest.reading.spellings import DATE, NUMBER, Notation, text_of

#: How many cells are held as separate Python strings at a time.
_CELLS = 200_000
#: The options that mean nothing to each format.
_IDLE = {
    "text": ("sheet",),
    "workbook": ("delimiter", "encoding"),
    "parquet": ("delimiter", "encoding", "header_line", "sheet"),
}


def read_table(
    source: Source,
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    sheet: str | int | None = None,
    day_first: bool | None = None,
    missing: Iterable[str] = (),
    columns: Iterable[str] | None = None,
    text_columns: Iterable[str] = (),
) -> pd.DataFrame:
    """Read delimited text, Parquet or an Excel workbook, compressed or not.

    The format is found from the content. Where the content allows two readings, the error names
    the option that settles it.

    Parameters
    ----------
    source : path, "-" or file object
        ``"-"`` is standard input.
    delimiter : str, optional
        One character, or ``"tab"``. Commas, semicolons, tabs and bars need no option.
    decimal, thousands : str, optional
        The marks within numbers. Giving ``"."`` or ``","`` for one settles the other.
    encoding : str, optional
        UTF-8, UTF-16 and Windows-1252 need no option.
    header_line : int, optional
        The line that holds the column names, counting from 1. With 0 there is none, and the
        columns are ``"0"``, ``"1"`` and so on.
    sheet : str or int, optional
        A worksheet's name, or its position counting from 1. By default the first with a table.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    missing : iterable of str
        More spellings of a missing value, such as ``"-999"``. A fit to the table remembers them.
    columns : iterable of str, optional
        Read only these columns.
    text_columns : iterable of str
        Columns to leave as text, such as a fitted `Binarizer`'s ``text_columns``.

    Returns
    -------
    DataFrame
        Numbers, dates, booleans (from true and false) and text, indexed from 0.
    """
    [table] = _read(_Request(**locals()))
    return table


def read_blocks(source: Source, *, rows: int, **options: Any) -> Iterator[pd.DataFrame]:
    """Read a table in blocks of at most `rows` rows, with the options of `read_table`.

    The index runs on from block to block, and a table with no rows gives one empty block. Numbers
    and dates are read as they are in the whole file. A block cannot know that its digits are
    levels of a category, so name such columns in `text_columns`.
    """
    options = (read_table.__kwdefaults__ or {}) | options
    return _read(_Request(source=source, rows=whole_number("rows", rows, 1), **options))


def _texts(given: Iterable[str]) -> list[str]:
    return [text_of(text) for text in ([given] if np.isscalar(given) else given)]


@dataclass(frozen=True, kw_only=True)
class _Request:
    """The arguments of `read_table`, and the most rows in a block."""

    source: Source
    rows: int | None = None
    delimiter: str | None
    decimal: str | None
    thousands: str | None
    encoding: str | None
    header_line: int | None
    sheet: str | int | None
    day_first: bool | None
    missing: Iterable[str]
    columns: Iterable[str] | None
    text_columns: Iterable[str]

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal={self.decimal!r} (--decimal) must be '.' or ','.")
        if self.thousands not in (None, *{".", ",", " ", "'"} - {self.decimal}):
            raise InputError(
                f"thousands={self.thousands!r} (--thousands) must be a point, a comma, a space or "
                "an apostrophe, and differ from the decimal mark."
            )
        if self.header_line is not None:
            whole_number("header_line (--header-line)", self.header_line, 0)

    def conventions(self) -> dict[Notation, bool]:
        given: dict[Notation, bool] = {}
        if self.decimal or self.thousands in (".", ","):
            given[NUMBER] = self.decimal == "." or self.thousands == ","
        if self.day_first is not None:
            given[DATE] = bool(self.day_first)
        return given


def _read(request: _Request) -> Iterator[pd.DataFrame]:
    columns = None if request.columns is None else _texts(request.columns)
    missing = frozenset(text.casefold() for text in _texts(request.missing))
    with on_disk(request.source) as file:
        for option in _IDLE[file.format]:
            if getattr(request, option) is not None:
                notify(
                    f"{option} (--{option.replace('_', '-')}) was ignored: it does not apply to "
                    f"{file.name}, which is a {file.format} file."
                )
        if file.format != "parquet":
            blocks = _text_blocks(file, columns, missing, request)
        else:
            blocks = parquet_blocks(file, request.rows, columns)
            for option in ("decimal", "thousands", "day_first"):
                if getattr(request, option) is not None:
                    raise InputError(
                        f"{option} (--{option.replace('_', '-')}) does not apply to {file.name}: a "
                        "Parquet file's columns already have types. Convert the column in the file."
                    )
        start = 0
        for block in blocks:
            if missing:
                for name in block.columns:
                    block[name] = without_declared(block[name], missing)
                block.attrs[notes.DECLARED_MISSING] = sorted(missing)
            yield block.set_axis(pd.RangeIndex(start, start + len(block)))
            start += len(block)


def _text_blocks(
    file: File, columns: Sequence[str] | None, missing: frozenset[str], request: _Request
) -> Iterator[pd.DataFrame]:
    given, line, rows = request.conventions(), request.header_line, request.rows
    if file.format == "workbook":
        records = sheet_records(file, request.sheet, line)
    else:
        records = text_records(file, request.delimiter, request.encoding, line)
    header = layout.find_header(records, file.name, line)
    require_columns(columns or (), header.names, f"wanted from {file.name}")
    wanted = {n: at for at, n in enumerate(header.names) if columns is None or n in columns}
    unnamed = [name for name, at in wanted.items() if not header.cells[at].strip()]
    texts = set(_texts(request.text_columns))
    aside = {n: at for at, n in enumerate(header.names) if n in texts or n not in wanted}

    reduce = _sheet_cells if file.format == "workbook" else _text_cells

    def blocks(places: dict[str, int], *, quiet: bool) -> Iterator[Block]:
        table = layout.table_rows(records, header, file.name, quiet=quiet)
        return _blocks(table, rows, places, missing, max(1, _CELLS // len(header.names)), reduce)

    def others() -> Iterable[Block]:
        return blocks(aside, quiet=True) if aside else ()

    def survey() -> None:
        for block in blocks(wanted, quiet=True):
            converter.observe(block)

    only_decimal = request.thousands in (" ", "'")
    converter = Converter(
        file.name, records.delimiter, given, only_decimal, texts, others, survey if rows else None
    )
    for block in blocks(wanted, quiet=False):
        frame = converter.convert(block)
        if not header.line:
            frame.attrs[notes.WIDTHS] = [len(header.names)]
        empty = [name for name in unnamed if not block.columns[name].texts]
        yield frame.drop(columns=empty) if columns is None else frame


def _text_cells(column: NDArray[np.object_]) -> Cells:
    codes, texts = pd.factorize(column)
    return Cells(list(map(str.strip if "".join(texts).isascii() else text_of, texts)), codes)


def _sheet_cells(column: NDArray[np.object_]) -> Cells:
    """Keep the number 1.234 apart from the text 1.234, which may mean 1234."""
    seen: dict[tuple[type, str], int] = {}
    codes = [seen.setdefault((type(text), text), len(seen)) for text in column]
    return Cells([text for _, text in seen], np.array(codes))


def _blocks(
    table: Iterator[Record],
    rows: int | None,
    wanted: dict[str, int],
    missing: frozenset[str],
    step: int,
    reduce: Callable[[NDArray[np.object_]], Cells],
) -> Iterator[Block]:
    """Group rows into blocks. There is always a first one, even if it is empty."""
    first = True
    while True:
        lines: list[int] = []
        texts: dict[str, list[str]] = {name: [] for name in wanted}
        codes = {name: [np.empty(0, dtype=np.intp)] for name in wanted}
        for batch in batched(islice(table, rows), step):
            lines += [line for line, _ in batch]
            cells = list(chain.from_iterable(row for _, row in batch))
            grid = np.fromiter(cells, dtype=object, count=len(cells)).reshape(len(batch), -1)
            for name, position in wanted.items():
                different, found = reduce(grid[:, position])
                codes[name].append(found + len(texts[name]))
                texts[name] += different
        if not lines and not first:
            return
        first = False
        columns = {
            name: Cells(texts.pop(name), np.concatenate(codes.pop(name))).without(missing | {""})
            for name in wanted
        }
        yield Block(columns, np.array(lines, dtype=np.intp))
