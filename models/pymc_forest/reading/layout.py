"""Where the table is among a file's records: its header, its rows, and what surrounds them."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from pymc_forest.errors import InputError
from pymc_forest.messages import count, notify, quote
from pymc_forest.reading.limits import require_room
from pymc_forest.reading.records import SAMPLE, SAMPLE_SIZE, Record, Records
from pymc_forest.reading.spellings import MISSING, PLACEHOLDERS, column_names, is_value

_TOTALS = frozenset(
    spelled + colon
    for word in ("total", "totals", "grand total", "sum")
    for spelled in (word, word.upper(), word.title(), word.capitalize())
    for colon in ("", ":")
)
_UNIT = re.compile(r"|\(.*\)|\[.*\]|-(.*-)?|[A-Z]{0,2}[$€£¥₹]|[%‰]|°[CF]?")


class Header(NamedTuple):
    """A table's header."""

    #: 0 if there is none. Its cells are then blank.
    line: int
    cells: list[str]
    #: A name for each cell, made up where the cell is blank.
    names: list[str]
    #: How many cells the rows have, which a trailing delimiter can make differ from the header.
    row_width: int
    #: Whether a row that equals the header is data, because every name is also a value.
    recurs: bool


def _filled(cells: list[str]) -> set[int]:
    return {position for position, cell in enumerate(cells) if cell.strip()}


def _usual_width(records: list[Record]) -> int:
    return Counter(len(cells) for _, cells in records).most_common(1)[0][0]


def find_header(records: Records, name: str, header_line: int | None) -> Header:
    """Find the header, passing over titles and blank lines."""
    sample: list[Record] = []
    for line, cells in records.read():
        require_room(name, 1, len(cells), cell_bytes=0)
        sample += [(line, cells)] if _filled(cells) else []
        if len(sample) == SAMPLE or len(sample) * len(cells) > SAMPLE_SIZE:
            break
    if not sample:
        where = f" from line {header_line} on" if header_line else ""
        raise InputError(f"There is no table in {name}: it is empty{where}.")
    if header_line == 0:
        width = _usual_width(sample)
        return Header(0, [""] * width, column_names(range(width)), width, recurs=True)
    skipped = 0 if header_line else _count_titles(sample)
    titles, table = sample[:skipped], sample[skipped:]
    (line, cells), *below = table
    if not header_line:
        _check_is_header(table, name)
    if any(not title[0].startswith(("sep=", "#")) for _, title in titles):
        notify(
            f"Took line {line} of {name} as the header, and skipped the lines above it. "
            "Choose another with header_line= (--header-line)."
        )
    names = column_names(cell.strip() or f"Unnamed: {at}" for at, cell in enumerate(cells))
    recurs = _recurring(table) == _filled(cells)
    return Header(line, cells, names, _usual_width(below or table), recurs)


def _count_titles(sample: list[Record]) -> int:
    filled = [_filled(cells) for _, cells in sample]
    # The later half of the sample is sure to be the table, whatever stands above it.
    body = len(sample) // 2
    width = _usual_width(sample[body:][::-1])
    used = sorted({at for row in filled[body:] for at in row if at < width})
    # Row names have no heading.
    headed = set(used[1:] or used)
    for index, (line, cells) in enumerate(sample[:-1]):
        if headed <= filled[index]:
            return index
        if len(filled[index]) < 2 or cells[0].startswith("#"):
            continue
        # This is a header with gaps, unless a complete one follows before any values do.
        for later in range(index + 1, len(sample)):
            if headed <= filled[later]:
                following = [cell.strip() for cell in sample[later][1] if cell.strip()]
                words = len(set(following)) == len(following) and not any(
                    is_value(cell) or cell.casefold() in MISSING for cell in following
                )
                apart = sample[later][0] - line > later - index
                values = any(is_value(cell) for _, row in sample[later + 1 :][:5] for cell in row)
                if words and (apart or values) and not _recurring(sample[later:]):
                    return later
                break
        return index
    return len(sample) - 1 if headed <= filled[-1] and len(filled[-1]) > 1 else 0


def _recurring(table: list[Record]) -> set[int]:
    """Return where the first record's cells recur below, as data do and headings do not."""
    cells, *below = (row for _, row in table)
    # Joined files repeat their header, but not in every few lines and not above numbers.
    if below.count(cells) > max(2, len(below) / 10) and not _heads_values(table):
        return _filled(cells)
    pairs = (enumerate(zip(cells, row, strict=False)) for row in below if row != cells)
    return {at for row in pairs for at, (cell, other) in row if cell.strip() == other.strip() != ""}


def _heads_values(table: list[Record]) -> bool:
    """Tell whether a word of the first record stands above nothing but numbers or dates."""
    cells, *below = (row for _, row in table)
    below = [row for row in below if row != cells and len(row) == len(cells)]
    for cell, *column in zip(cells, *below, strict=True):
        filled = {text for text in column if text.strip().casefold() not in PLACEHOLDERS}
        word = cell.strip().casefold() not in PLACEHOLDERS and not is_value(cell)
        if word and filled and all(map(is_value, filled)):
            return True
    return False


def _check_is_header(table: list[Record], name: str) -> None:
    """Refuse a first record that looks like data, since its row would be lost."""
    line, cells = table[0]
    words = {at for at in _filled(cells) if not is_value(cells[at])}
    numbers = [cells[at].strip() for at in sorted(_filled(cells) - words)]
    # Columns may be numbered, or be years; a row of data rarely counts upwards.
    whole = [int(text) for text in numbers if text.isdecimal()]
    start = min(whole, default=0)
    counting = whole == list(range(start, start + len(numbers)))
    counting &= len(whole) > 2 or start == 0 or start > 1900
    below = [row for _, row in table[1:21] if len(row) == len(cells)]
    remedy = "Pass header_line=0 (--header-line 0) if there is no header, or else its line."
    if not counting:
        numeric = {at for at in range(len(cells)) if any(is_value(row[at]) for row in below)}
        if not numeric & words and (numeric or not words):
            raise InputError(
                f"Line {line} of {name} looks like data, not column names: {quote(cells, 4)}. "
                f"{remedy} If the lines are split wrongly, pass delimiter= (--delimiter)."
            )
    recurring = _recurring(table)
    # Numbered columns may well hold their own numbers.
    if (recurring & words or recurring == _filled(cells)) and not _heads_values(table):
        repeated = quote((cells[at].strip() for at in sorted(recurring)), 4)
        doubt = f"Line {line} of {name} may be data, not column names: the rows below also have"
        # One column, such as spam, may be named after one of its levels.
        if 2 * len(recurring & words) > len(words):
            raise InputError(f"{doubt} {repeated}. {remedy}")
        notify(f"{doubt} {repeated}. {remedy}")


def table_rows(records: Records, header: Header, name: str, *, quiet: bool) -> Iterator[Record]:
    """Yield the table's rows, each as wide as the header."""
    width = len(header.cells)
    named = _filled(header.cells) or range(width)
    first, several = min(named), len(named) > 1
    held: list[Record] = []
    skipped: list[int] = []
    empty: list[int] = []
    totals = set(_TOTALS)
    after_gap, opening, last = False, header.line > 0, 0
    for line, cells in records.read():
        if line <= header.line:
            continue
        lead = cells[first].strip() if first < len(cells) else ""
        if not lead and not _filled(cells):
            # With one column, a blank line between rows is a row with a missing value.
            if width == 1 and cells == [""]:
                yield from held
                yield line, cells
                held = []
            elif width == 1:
                held.append((line, [""]))
            elif len(cells) == width:
                empty.append(line)
            after_gap = True
            continue
        units, opening = opening and all(map(_is_unit, cells)), False
        if several and (units or (cells == header.cells and not header.recurs)):
            skipped.append(line)
        elif several and (lead in totals or (after_gap and _filled(cells) == {first})):
            # A total or a note, if the table turns out to end here.
            held.append((line, cells))
        elif several and len(cells) == 1 and lead.startswith(("#", "```")):
            skipped.append(line)
        else:
            if held:
                yield from ((at, _fitted(at, row, header, name)) for at, row in held)
                totals -= {row[first].strip() for _, row in held}
                held = []
            after_gap, last = False, line
            yield line, cells if len(cells) == width else _fitted(line, cells, header, name)
    skipped += [line for line, _ in held if several]
    if skipped and not quiet:
        notify(
            f"Skipped {count(len(skipped), 'line')} of {name} that held units, a total, a note or "
            f"the header again: {quote(skipped)}."
        )
    if (inside := [line for line in empty if line < last]) and not quiet:
        notify(
            f"Skipped {count(len(inside), 'row')} of {name} with every cell empty, so the rows "
            f"below have moved up. Lines: {quote(inside)}."
        )


def _is_unit(cell: str) -> bool:
    """Tell whether a cell is blank, a dash, a sign such as $, or a word in brackets."""
    return bool(_UNIT.fullmatch(cell.strip())) and not is_value(cell)


def _fitted(line: int, cells: list[str], header: Header, name: str) -> list[str]:
    """Allow for a delimiter that ends every row or the header; refuse any other ragged row."""
    width = len(header.cells)
    spare = cells[width:] + header.cells[len(cells) :]
    if len(cells) == width or (len(cells) == header.row_width and not _filled(spare)):
        return (cells + [""] * width)[:width]
    usual = f"the header on line {header.line} has" if header.line else "most rows have"
    raise InputError(
        f"Line {line} of {name} has {count(len(cells), 'cell')}, but {usual} {width}. Give each "
        "row one cell a column, and quote cells that hold the delimiter. If the file is misread, "
        "pass delimiter= (--delimiter) or header_line= (--header-line)."
    )
