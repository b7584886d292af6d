"""Where the table is among a file's records: its header, its rows, and what surrounds them."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from pymc_forest.errors import InputError
from pymc_forest.messages import count, notify, quote
from pymc_forest.reading.records import SAMPLE, Record, Records
from pymc_forest.reading.spellings import MISSING, PLACEHOLDERS, column_names, is_value

_TOTALS = frozenset(
    spelled + colon
    for word in ("total", "totals", "grand total", "sum")
    for spelled in (word, word.upper(), word.title(), word.capitalize())
    for colon in ("", ":")
)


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


def find_header(records: Records, name: str, header_line: int | None) -> Header:
    """Find the header, passing over titles and blank lines."""
    sample = list(islice((r for r in records.read() if _filled(r[1])), SAMPLE))
    if not sample:
        where = f" from line {header_line} on" if header_line else ""
        raise InputError(f"There is no table in {name}: it is empty{where}.")
    if header_line == 0:
        width = Counter(len(row) for _, row in sample).most_common(1)[0][0]
        return Header(0, [""] * width, column_names(range(width)), width, recurs=True)
    skipped = 0 if header_line else _count_titles(sample)
    line, cells = sample[skipped]
    if not header_line:
        _check_is_header(sample, skipped, name)
        _check_names_are_not_values(sample, skipped, name)
    titles = [cells for _, cells in sample[:skipped] if not cells[0].startswith(("sep=", "#"))]
    if titles:
        notify(
            f"Took line {line} of {name} as the header, and skipped the lines above it. "
            "Choose another with header_line= (--header-line)."
        )
    widths = Counter(len(row) for _, row in sample[skipped + 1 :])
    names = column_names(cell.strip() or f"Unnamed: {at}" for at, cell in enumerate(cells))
    width = widths.most_common(1)[0][0] if widths else len(cells)
    return Header(line, cells, names, width, _recurring(sample, skipped) == _filled(cells))


def _count_titles(sample: list[Record]) -> int:
    filled = [_filled(cells) for _, cells in sample]
    # The later half of the sample is sure to be the table, whatever stands above it.
    body = len(sample) // 2
    width = Counter(len(cells) for _, cells in reversed(sample[body:])).most_common(1)[0][0]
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
                if words and (apart or values) and not _recurring(sample, later):
                    return later
                break
        return index
    return len(sample) - 1 if headed <= filled[-1] and len(filled[-1]) > 1 else 0


def _recurring(sample: list[Record], index: int) -> set[int]:
    """Return where a record's cells are repeated below it, as data are and headings are not."""
    cells, below = sample[index][1], [row for _, row in sample[index + 1 :]]
    # Joined files repeat their header, but not in every few lines and not above numbers.
    if below.count(cells) > max(2, len(below) / 10) and not _heads_values(sample, index):
        return _filled(cells)
    return {
        at
        for row in below
        if row != cells
        for at, (cell, other) in enumerate(zip(cells, row, strict=False))
        if cell.strip() == other.strip() != ""
    }


def _heads_values(sample: list[Record], index: int) -> bool:
    """Tell whether a word of a record stands above nothing but numbers or dates."""
    cells = sample[index][1]
    below = [row for _, row in sample[index + 1 :] if row != cells and len(row) == len(cells)]
    for cell, *column in zip(cells, *below, strict=True):
        filled = {text for text in column if text.strip().casefold() not in PLACEHOLDERS}
        word = cell.strip().casefold() not in PLACEHOLDERS and not is_value(cell)
        if word and filled and all(map(is_value, filled)):
            return True
    return False


def _check_names_are_not_values(sample: list[Record], index: int, name: str) -> None:
    line, cells = sample[index]
    recurring, words = (
        _recurring(sample, index),
        {at for at in _filled(cells) if not is_value(cells[at])},
    )
    # Numbered columns may well hold their own numbers.
    if not (recurring & words or recurring == _filled(cells)) or _heads_values(sample, index):
        return
    repeated = quote((cells[at].strip() for at in sorted(recurring)), 4)
    doubt = (
        f"Line {line} of {name} may be data, not column names: the rows below also have "
        f"{repeated}. Pass header_line=0 (--header-line 0) if there is no header, or "
        f"header_line={line} if this is it."
    )
    # One column, such as spam, may be named after one of its levels.
    if 2 * len(recurring & words) > len(words):
        raise InputError(doubt)
    notify(doubt)


def _check_is_header(sample: list[Record], index: int, name: str) -> None:
    line, cells = sample[index]
    headings = [cell.strip() for cell in cells if cell.strip()]
    numbers = [cell for cell in headings if is_value(cell)]
    # Columns may be numbered, or be years; a row of data rarely counts upwards.
    whole = [int(cell) for cell in numbers if cell.isdecimal()]
    counting = False
    if whole and len(whole) == len(numbers):
        counting = whole == list(range(whole[0], whole[0] + len(whole)))
        counting &= len(whole) > 2 or whole[0] == 0 or whole[0] > 1900
    below = [row for _, row in sample[index + 1 :][:20] if len(row) == len(cells)]
    numeric = [at for at in range(len(cells)) if any(is_value(row[at]) for row in below)]
    data = all(is_value(cells[at]) or not cells[at].strip() for at in numeric)
    if numbers and not counting and data and (numeric or len(numbers) == len(headings)):
        raise InputError(
            f"Line {line} of {name} looks like data, not column names: {quote(headings, 4)}. "
            "Pass header_line=0 (--header-line 0) if there is no header, or else its line. If the "
            "lines are split in the wrong places, pass delimiter= (--delimiter)."
        )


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
        units, opening = opening and _are_units(cells), False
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


def _are_units(cells: list[str]) -> bool:
    texts = [cell.strip() for cell in cells if cell.strip()]
    return all(text[0] + text[-1] in ("()", "[]", "--") and not is_value(text) for text in texts)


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
