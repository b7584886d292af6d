"""Reading a table from a file, whole or in blocks."""

from array import array
from collections.abc import Iterable, Iterator
from itertools import batched, chain, count, islice
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.arguments import whole_number
from pymc_forest.collecting import not_collecting
from pymc_forest.errors import InputError
from pymc_forest.messages import notify, require_columns
from pymc_forest.reading import layout, notes
from pymc_forest.reading.cells import Cells, without_declared
from pymc_forest.reading.conversion import Block, Converter
from pymc_forest.reading.limits import require_room
from pymc_forest.reading.parquet import parquet_blocks
from pymc_forest.reading.records import Record, text_records
from pymc_forest.reading.sources import File, Source, on_disk
from pymc_forest.reading.spellings import DATE, NUMBER, Notation, text_of
from pymc_forest.reading.workbooks import sheet_records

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
        One character, or ``"tab"``. By default a comma, semicolon, tab or bar, whichever splits the
        lines evenly.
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

    Examples
    --------
    >>> pmf.read_table("data/penguins.csv", missing=["-999"]).shape
    (344, 8)
    """
    [table] = _read(SimpleNamespace(**locals(), rows=None))
    return table


def read_blocks(source: Source, *, rows: int, **options: Any) -> Iterator[pd.DataFrame]:
    """Read a table in blocks of at most `rows` rows, with the options of `read_table`.

    The index runs on from block to block, and a table with no rows gives one empty block. Numbers
    and dates are read as they are in the whole file. A block cannot know that its digits are
    levels of a category, so name such columns in `text_columns`.
    """
    options = (read_table.__kwdefaults__ or {}) | options
    return _read(SimpleNamespace(**options, source=source, rows=whole_number("rows", rows, 1)))


def _texts(given: Iterable[str] | None) -> list[str]:
    if given is None:
        return []
    return [text_of(text) for text in ([given] if np.isscalar(given) else given)]


def _conventions(
    decimal: str | None, thousands: str | None, day_first: bool | None
) -> dict[Notation, bool]:
    """Return the convention of each notation for which the user has chosen one."""
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal={decimal!r} (--decimal) must be '.' or ','.")
    if thousands not in (None, *{".", ",", " ", "'"} - {decimal}):
        raise InputError(
            f"thousands={thousands!r} (--thousands) must be a point, a comma, a space or "
            "an apostrophe, and differ from the decimal mark."
        )
    if day_first not in (None, True, False):
        raise InputError(f"day_first={day_first!r} must be True or False.")
    given = {} if day_first is None else {DATE: bool(day_first)}
    if decimal or thousands in (".", ","):
        given[NUMBER] = decimal == "." or thousands == ","
    return given


def _read(request: SimpleNamespace) -> Iterator[pd.DataFrame]:
    """Carry out a request, which has the arguments of `read_table` and the rows of a block."""
    given = _conventions(request.decimal, request.thousands, request.day_first)
    columns = None if request.columns is None else _texts(request.columns)
    missing = frozenset(text.casefold() for text in _texts(request.missing))
    if request.header_line is not None:
        whole_number("header_line (--header-line)", request.header_line, 0)
    with on_disk(request.source) as file:
        for option in _IDLE[file.format]:
            if getattr(request, option) is not None:
                notify(
                    f"{option} (--{option.replace('_', '-')}) was ignored: it does not apply to "
                    f"{file.name}, which is a {file.format} file."
                )
        if file.format != "parquet":
            blocks = _text_blocks(file, columns, missing, given, request)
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
    file: File,
    columns: list[str] | None,
    missing: frozenset[str],
    given: dict[Notation, bool],
    request: SimpleNamespace,
) -> Iterator[pd.DataFrame]:
    first, rows = request.header_line or 1, request.rows
    if file.format == "workbook":
        records = sheet_records(file, request.sheet, first)
    else:
        records = text_records(file, request.delimiter, request.encoding, first)
    header = layout.find_header(records, file.name, request.header_line)
    require_columns(columns or (), header.names, f"wanted from {file.name}")
    places = {name: at for at, name in enumerate(header.names)}
    unread = set() if columns is None else places.keys() - columns
    wanted = {name: at for name, at in places.items() if name not in unread}
    require_room(file.name, min(rows or records.rows, records.rows), len(wanted), cell_bytes=16)
    texts = set(_texts(request.text_columns))

    def blocks(chosen: dict[str, int], *, quiet: bool = True) -> Iterator[Block]:
        table = layout.table_rows(records, header, file.name, quiet=quiet)
        for number in count():
            block = _block(islice(table, rows), chosen, len(places), missing, file.format == "text")
            if number and not block.lines:  # There is always a first, even if it is empty.
                return
            yield block

    def survey(aside: bool) -> Iterable[Block]:
        chosen = {n: at for n, at in places.items() if (n in texts or n in unread) == aside}
        return blocks(chosen) if chosen and (aside or rows) else ()

    only_decimal = request.thousands in (" ", "'")
    converter = Converter(file.name, records.delimiter, given, only_decimal, texts, survey)
    for block in blocks(wanted, quiet=False):
        frame = converter.convert(block)
        if not header.line:
            frame.attrs[notes.WIDTHS] = [len(places)]
        unnamed = (name for name, at in wanted.items() if not header.cells[at].strip())
        empty = [name for name in unnamed if not block.columns[name].texts]
        yield frame.drop(columns=empty) if columns is None else frame


@not_collecting()
def _block(
    table: Iterable[Record],
    wanted: dict[str, int],
    width: int,
    missing: frozenset[str],
    merge: bool,
) -> Block:
    """Turn rows into columns, a batch at a time. With `merge`, a batch's equal texts become one.

    A workbook's must not, since its number 1.234 equals the text 1.234, which may mean 1234.
    """
    lines = array("q")
    texts: dict[str, list[str]] = {name: [] for name in wanted}
    codes = {name: array("i") for name in wanted}
    for batch in batched(table, max(1, _CELLS // width)):
        lines.extend([line for line, _ in batch])
        cells = chain.from_iterable(row for _, row in batch)
        grid = np.fromiter(cells, dtype=object, count=len(batch) * width).reshape(-1, width)
        for name, position in wanted.items():
            column = grid[:, position]
            found, kept = pd.factorize(column) if merge else (np.arange(len(column)), column)
            codes[name].frombytes((found + len(texts[name])).astype(np.intc).tobytes())
            tidy = str.strip if "".join(kept).isascii() else text_of
            texts[name] += map(tidy, kept) if merge else kept.tolist()
    columns = {name: Cells(texts.pop(name), np.asarray(codes.pop(name))) for name in wanted}
    return Block({name: cells.without(missing | {""}) for name, cells in columns.items()}, lines)
