"""The rows of a worksheet, as lists of cells."""

import datetime
import fnmatch
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from pymc_forest.errors import InputError
from pymc_forest.messages import count, notify, quote, suggest
from pymc_forest.reading.limits import require_modest_expansion, require_room
from pymc_forest.reading.records import Record, Records
from pymc_forest.reading.sources import File
from pymc_forest.reading.spellings import TypedNumber, text_of

# A cell with a formula, and its saved value if that is none or 0. Empty text is a value.
_FORMULA = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v>(0?)</v>)?</c>'
)
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
#: calamine holds every cell up to the last, in 32 bytes each, and itself refuses more than these.
_MOST_CELLS = 100_000_000


def sheet_records(file: File, sheet: str | int | None, first: int) -> Records:
    """Open a worksheet at a row."""
    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum
    except ImportError as error:
        raise InputError(
            f"Reading the workbook {file.name} needs the 'excel' extra: "
            "pip install 'pymc-forest[excel]'. Or save the sheet as CSV."
        ) from error
    try:
        parts = zipfile.Path(file.path) if zipfile.is_zipfile(file.path) else None
        if parts:
            _check_size(parts.root, file)
        with file.path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            names = book.sheet_names
            name = _first_table(book, shown, file) if sheet is None else _named(sheet, names)
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            require_room(file.name, cells.total_height + 1, cells.total_width + 1, cell_bytes=48)
            rows = cells.to_python(skip_empty_area=False)
        if parts:
            _check_formulas(parts, names.index(name) + 1, file.name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
        raise InputError(f"Cannot read the workbook {file.name}: {error}.") from error
    timed = [datetime.time in map(type, column) for column in zip(*rows, strict=True)]

    def read() -> Iterator[Record]:
        for line, row in enumerate(rows[first - 1 :], start=first):
            yield line, list(map(_written, row, timed))

    return Records(read, None, len(rows))


def _check_size(archive: zipfile.ZipFile, file: File) -> None:
    """Go by what a workbook says of itself, since calamine aborts if the memory runs out."""
    unpacked = sum(part.file_size for part in archive.infolist())
    require_modest_expansion(file.name, file.path.stat().st_size, unpacked)
    for part in fnmatch.filter(archive.namelist(), "xl/worksheets/*.xml"):
        with archive.open(part) as xml:
            for letters, rows in _EXTENT.findall(xml.read(4096)):
                width = sum((ord(c) - 64) * 26**at for at, c in enumerate(letters.decode()[::-1]))
                if int(rows) * width <= _MOST_CELLS:
                    require_room(file.name, int(rows), width, cell_bytes=32)


def _written(cell: object, among_times: bool) -> str:
    """Write a cell as text. From 24:00 on, a time of day arrives as a date or as a duration."""
    if among_times and isinstance(cell, datetime.date) and cell.year <= 1904:
        return f"{cell:%H:%M:%S}"
    if among_times and isinstance(cell, datetime.timedelta) and cell.days >= 0:
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    text = text_of(cell)
    return TypedNumber(text) if isinstance(cell, float | datetime.timedelta) else text


def _check_formulas(parts: zipfile.Path, position: int, name: str) -> None:
    """Name the formulas that a program wrote without calculating them, which calamine cannot."""
    sheet, book = parts / f"xl/worksheets/sheet{position}.xml", parts / "xl/workbook.xml"
    if not (sheet.exists() and book.exists() and b"</f>" in (xml := sheet.read_bytes())):
        return
    # Some programs save 0 for every formula, and ask the spreadsheet to calculate on opening.
    stale = b'fullCalcOnLoad="1"' in book.read_bytes()
    if cells := [cell.decode() for cell, zero in _FORMULA.findall(xml) if stale or not zero]:
        notify(
            f"No result is saved for {count(len(cells), 'formula')} of {name}, read as missing or "
            f"as 0: {quote(cells)}. Open the workbook in a spreadsheet, and save it again."
        )


def _first_table(book: Any, shown: list[str], file: File) -> str:
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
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


def _named(sheet: str | int, names: list[str]) -> str:
    text = str(sheet)
    if text in names and isinstance(sheet, str):
        return text
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    raise InputError(
        f"sheet={sheet!r} (--sheet) is neither a sheet's name nor its position, counting from 1. "
        + suggest(text, names, "sheets")
    )
