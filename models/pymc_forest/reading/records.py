"""The lines of a text file, as lists of cells."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from pymc_forest.errors import InputError
from pymc_forest.reading.limits import MAX_LINE
from pymc_forest.reading.sources import File, encoding_of

#: The number of a record's first line, and its cells.
type Record = tuple[int, list[str]]

#: The most records, and the most characters, that decide the delimiter and the header.
SAMPLE, SAMPLE_SIZE = 200, 2_000_000
# In order of preference: a comma is the likeliest to turn up inside the cells of another format.
_DELIMITERS = ("\t", ";", "|", ",")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_reader = partial(csv.reader, skipinitialspace=True)


class Records(NamedTuple):
    """A file's records, which `read` goes through from the start each time it is called."""

    read: Callable[[], Iterator[Record]]
    #: None for a worksheet.
    delimiter: str | None
    #: About how many there are.
    rows: float


def text_records(file: File, delimiter: str | None, encoding: str | None, first: int) -> Records:
    """Open delimited text at a line, finding its encoding and delimiter unless they are given."""
    codec = "utf-8" if file.decoded else str(encoding or encoding_of(file))
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    sample = io.StringIO(newline="")
    for line in islice(_lines(file, codec, first), 10 * SAMPLE):
        sample.write(line[:SAMPLE_SIZE])
        if sample.tell() >= SAMPLE_SIZE:
            break

    def widths(mark: str) -> list[int]:
        sample.seek(0)
        return [len(cells) for cells in _reader(sample, delimiter=mark) if cells]

    if delimiter is None:
        votes = {mark: _agreement(widths(mark)[:SAMPLE]) for mark in _DELIMITERS}
        chosen = max(votes, key=votes.__getitem__) if any(votes.values()) else ","
    elif not _is_mark(chosen := _DELIMITER_NAMES.get(str(delimiter), delimiter)):
        raise InputError(
            f"delimiter={delimiter!r} (--delimiter) must be one character, such as ';', or 'tab'."
        )
    share = max(1, len(sample.getvalue().encode(codec))) / max(1, file.path.stat().st_size)
    return Records(partial(_split, file, codec, chosen, first), chosen, len(widths(chosen)) / share)


def _is_mark(delimiter: object) -> bool:
    return isinstance(delimiter, str) and len(delimiter) == 1 and delimiter not in '"\r\n'


def _agreement(widths: list[int]) -> int:
    """Count the records of the commonest width, if they are half of those from the first on.

    Under a title, the sniffers of CleverCSV and DuckDB can take a cell's comma for the mark.
    """
    for width, times in Counter(width for width in widths if width > 1).most_common(1):
        if 2 * times >= len(widths) - widths.index(width):
            return times
    return 0


def _lines(file: File, encoding: str, first: int) -> Iterator[str]:
    number = 0
    try:
        with file.path.open(encoding=encoding, newline="") as stream:
            for number, line in enumerate(iter(partial(stream.readline, MAX_LINE), ""), start=1):
                if len(line) == MAX_LINE:
                    raise InputError(
                        f"Line {number} of {file.name} has {MAX_LINE:,} characters or more, which "
                        "is the limit. Give each row of the table a line of its own."
                    )
                if number >= first:
                    # Joined files have a byte-order mark at each seam; DOS ends one with Ctrl-Z.
                    yield line.lstrip("\ufeff\x1a")
    except LookupError as error:
        raise InputError(
            f"encoding={encoding!r} (--encoding) is unknown. Try 'utf-8', 'utf-16' or 'cp1252'."
        ) from error
    except UnicodeError as error:
        number += getattr(error, "object", b"")[: getattr(error, "start", 0)].count(b"\n")
        raise InputError(
            f"Line {number + 1} of {file.name} is not valid {encoding}. "
            "Name the file's encoding with encoding= (--encoding), or save it as UTF-8."
        ) from error


def _split(file: File, encoding: str, delimiter: str, first: int) -> Iterator[Record]:
    text = ""
    lines = ((text := line) for line in _lines(file, encoding, first))
    reader = _reader(lines, delimiter=delimiter, strict=True)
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
            cells = next(_reader([text], delimiter=delimiter))
        if cells is None:
            return
        yield line, cells
