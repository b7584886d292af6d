"""The lines of a text file or a worksheet, as lists of cells."""

import csv
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from itertools import islice
from typing import Any, NamedTuple

from pymc_forest.errors import InputError
from pymc_forest.messages import notify, quote, suggest
from pymc_forest.reading.sources import File, encoding_of
from pymc_forest.reading.spellings import TypedNumber, text_of

#: The number of a record's first line, and its cells.
type Record = tuple[int, list[str]]

#: How many records decide the delimiter and the header.
SAMPLE = 200
# In order of preference: a comma is the likeliest to turn up inside the cells of another format.
_DELIMITERS = ("\t", ";", "|", ",")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class Records(NamedTuple):
    """A file's records, which `read` goes through from the start each time it is called."""

    read: Callable[[], Iterator[Record]]
    #: None for a worksheet.
    delimiter: str | None


def text_records(
    file: File, delimiter: str | None, encoding: str | None, header_line: int | None
) -> Records:
    """Open delimited text, finding its encoding and delimiter unless they are given."""
    codec = encoding_of(file, encoding)
    # The default limit would refuse a cell that holds a long document.
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))

    def read(mark: str) -> Iterator[Record]:
        return _split(file, codec, mark, header_line or 1)

    if delimiter is None:
        chosen = _find_delimiter(read)
    elif len(chosen := _DELIMITER_NAMES.get(delimiter, delimiter)) != 1 or chosen in '"\r\n':
        raise InputError(
            f"delimiter={delimiter!r} (--delimiter) must be one character, such as ';', or 'tab'."
        )
    return Records(lambda: read(chosen), chosen)


def _split(file: File, encoding: str, delimiter: str, first: int) -> Iterator[Record]:
    text = ""

    def lines() -> Iterator[str]:
        nonlocal text
        with file.path.open(encoding=encoding, newline="") as stream:
            for line in islice(stream, first - 1, None):
                # Joined files have a byte-order mark at each seam; DOS ends a file with Ctrl-Z.
                text = line.lstrip("\ufeff\x1a")
                yield text

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = first + reader.line_num
        try:
            cells = next(reader, None)
        except csv.Error as error:
            # Text after a closing quote is harmless. A quote that swallows other lines is not.
            if first + reader.line_num > line + 1 or "expected after" not in str(error):
                raise InputError(
                    f"A quote opened on line {line} of {file.name} is never closed. "
                    'Close it, and write a quote inside a quoted cell twice ("").'
                ) from error
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        if cells is None:
            return
        yield line, cells


def _find_delimiter(read: Callable[[str], Iterator[Record]]) -> str:
    """Choose the delimiter that cuts the most lines into the same number of cells."""

    def agreement(delimiter: str) -> int:
        widths: list[int] = []
        with suppress(InputError):
            for _, cells in islice(read(delimiter), SAMPLE):
                if cells:
                    widths.append(len(cells))
        usual = Counter(width for width in widths if width > 1).most_common(1)
        if not usual or usual[0][1] * 2 < len(widths) - widths.index(usual[0][0]):
            return 0
        return usual[0][1]

    scores = {delimiter: agreement(delimiter) for delimiter in _DELIMITERS}
    best = max(_DELIMITERS, key=scores.__getitem__)
    return best if scores[best] else ","


def sheet_records(file: File, sheet: str | int | None, header_line: int | None) -> Records:
    """Open a worksheet."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError as error:
        raise InputError(
            f"Reading the workbook {file.name} needs the 'excel' extra: "
            "pip install 'pymc-forest[excel]'. Or save the sheet as CSV."
        ) from error
    try:
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            name = (
                _first_table(book, shown, file)
                if sheet is None
                else _sheet_name(sheet, book.sheet_names)
            )
            rows = _sheet(book, name).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"Cannot read the workbook {file.name}: {error}.") from error

    def written(cell: object) -> str:
        return TypedNumber(text_of(cell)) if isinstance(cell, float | timedelta) else text_of(cell)

    def read() -> Iterator[Record]:
        for line, row in islice(enumerate(rows, start=1), (header_line or 1) - 1, None):
            yield line, [written(cell) for cell in row]

    return Records(read, None)


def _sheet(book: Any, name: str) -> Any:
    return book.get_sheet_by_name(name, load_merged_cells=False)


def _first_table(book: Any, shown: list[str], file: File) -> str:
    sheets = (_sheet(book, name) for name in shown)
    sizes = {sheet.name: min(sheet.height, sheet.width) for sheet in sheets}
    filled = [name for name in shown if sizes[name]]
    # A cover sheet has a single row or column.
    name = ([name for name in filled if sizes[name] > 1] or filled or book.sheet_names)[0]
    if others := [other for other in filled if other != name]:
        notify(
            f"Read the sheet {name!r} of {file.name}, not {quote(others)}. "
            "Choose another with sheet= (--sheet)."
        )
    return str(name)


def _sheet_name(sheet: str | int, names: list[str]) -> str:
    text = str(sheet)
    if text in names and isinstance(sheet, str):
        return text
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(
        f"sheet={sheet!r} (--sheet) is neither a sheet's name nor its position, counting from 1. "
        + suggest(text, names, "sheets")
    )
