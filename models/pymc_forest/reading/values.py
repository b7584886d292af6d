"""A column of any dtype as floats: numbers, seconds, 0 and 1, or positions among levels."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.errors import InputError
from pymc_forest.reading import spellings
from pymc_forest.reading.spellings import PLACEHOLDERS, TRUTH, Floats, text_of


class Distinct(NamedTuple):
    """A column's different texts, and which one each row has (-1 if blank or missing)."""

    texts: list[str]
    codes: NDArray[np.intp]

    def spread(self, values: Sequence[float] | Floats) -> Floats:
        """Give each row the value of its text, and NaN if it has none."""
        return np.append(np.asarray(values, dtype=np.float64), np.nan)[self.codes]

    def counts(self) -> NDArray[np.intp]:
        """Count the rows of each text."""
        return np.bincount(self.codes + 1, minlength=len(self.texts) + 1)[1:]

    def without(self, words: frozenset[str]) -> "Distinct":
        """Treat some words, in any case, as missing."""
        if words.isdisjoint(map(str.casefold, self.texts)):
            return self
        keep = np.array([text.casefold() not in words for text in self.texts], dtype=bool)
        position = np.append(np.where(keep, keep.cumsum() - 1, -1), -1)
        return Distinct([self.texts[i] for i in np.flatnonzero(keep)], position[self.codes])


def distinct(column: pd.Series) -> Distinct:
    """Reduce a column to its different texts, so that each is parsed once."""
    if is_numeric(column) and column.dtype.kind == "f":
        column = pd.Series(_floats(column))
    try:
        codes, cells = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Cells such as lists cannot be hashed.
        codes, cells = pd.factorize(column.astype(object).map(text_of, na_action="ignore"))
    position = {"": -1}
    merged = [position.setdefault(text_of(cell), len(position) - 1) for cell in cells.tolist()]
    return Distinct(list(position)[1:], np.array([*merged, -1], dtype=np.intp)[codes])


def is_numeric(column: pd.Series) -> bool:
    """Tell whether the dtype holds real numbers or booleans."""
    return column.dtype.kind in "biuf" and not isinstance(column.dtype, pd.CategoricalDtype)


def _floats(column: pd.Series) -> Floats:
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) == 4:
        return _widen(values)
    return values


def _widen(values: Floats) -> Floats:
    """Give float32 values their short decimal form, so that 0.1 is not above 0.1."""
    rows = np.flatnonzero(np.isfinite(values) & (values != np.round(values)))
    values = values.copy()
    for digits in (6, 7, 8, 9):
        rest = values[rows]
        scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.abs(rest))))
        short = np.round(rest * scale) / scale
        same = short.astype(np.float32) == rest
        values[rows[same]] = short[same]
        rows = rows[~same]
    return values


def refuse(column: pd.Series, wrong: NDArray[np.bool_], reason: str) -> InputError:
    """Make the error for the first wrong cell of a column."""
    row = int(np.argmax(wrong))
    others = f" (and {wrong.sum() - 1:,} more like it)" if wrong.sum() > 1 else ""
    return InputError(
        f"Column {column.name!r} has {text_of(column.iloc[row])[:60]!r} in the row with index "
        f"{column.index[row]}{others}, {reason}"
    )


def as_truths(column: pd.Series) -> Floats:
    """Read a yes/no column as 1, 0 and NaN."""
    if is_numeric(column):
        values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        cells = distinct(column).without(PLACEHOLDERS)
        values = cells.spread([TRUTH.get(text.casefold(), -1) for text in cells.texts])
    if (wrong := (values != 0) & (values != 1) & ~np.isnan(values)).any():
        raise refuse(column, wrong, "but it is a yes/no column. Use 1/0, yes/no or true/false.")
    return values


def as_numbers(column: pd.Series) -> Floats:
    """Read a column as finite numbers and NaN. Durations become seconds."""
    if is_numeric(column):
        values = _floats(column)
    elif column.dtype.kind == "m":
        values = _floats(column.dt.total_seconds())
    else:
        values = _parse(
            column,
            lambda texts, usual: spellings.read_numbers(texts, "." if usual else ","),
            "number",
            "decimal='.' or decimal=',' (--decimal)",
        )
    if (wrong := np.isinf(values)).any():
        raise refuse(column, wrong, "an infinite value. Use a finite number, or leave it empty.")
    return values


def as_dates(column: pd.Series) -> Floats:
    """Read a column as seconds since 1970 and NaN."""
    if column.dtype.kind == "M":
        if isinstance(column.dtype, pd.ArrowDtype):
            column = pd.to_datetime(column.astype(object), utc=True)
        return spellings.seconds_of(column)
    return _parse(column, spellings.read_dates, "date", "day_first=True or False (--day-first)")


def _parse(
    column: pd.Series, read: Callable[[list[str], bool], Floats | None], noun: str, option: str
) -> Floats:
    """Parse text under both of two conventions, and accept it if they leave no doubt."""
    cells = distinct(column).without(PLACEHOLDERS)
    if not cells.texts:
        return cells.spread([])
    usual = read(cells.texts, True)
    # Outside a file, 1.234 has no rival reading: it is how Python writes the number.
    if usual is not None and noun == "number" and not any("," in text for text in cells.texts):
        return cells.spread(usual)
    other = read(cells.texts, False)
    if usual is not None and other is not None and (usual != other).any():
        raise refuse(
            column,
            cells.spread(usual != other) == 1,
            f"which can be read as two different {noun}s. Convert the column, or read the file "
            f"with read_table and {option}.",
        )
    if (values := other if usual is None else usual) is not None:
        return cells.spread(values)
    for code, text in enumerate(cells.texts):
        if read([text], True) is None and read([text], False) is None:
            raise refuse(
                column,
                cells.codes == code,
                f"which is not a {noun}. Correct it, or read it as missing with "
                f"missing=[{text[:60]!r}] (--missing). If the column holds categories, say so "
                f"when fitting, with Binarizer(types={{{column.name!r}: 'category'}}).",
            )
    raise InputError(
        f"Column {column.name!r} writes its {noun}s in more than one way. Use one way throughout."
    )


def _loose(text: str, truths: bool) -> str | Decimal:
    """What is left of a level after another program has read it: 007 and 7.0 are both 7."""
    folded = " ".join(text.casefold().split())
    if truths and folded in TRUTH:
        return Decimal(TRUTH[folded])
    try:
        number = Decimal(folded)
    except InvalidOperation:
        return folded.replace(" 00:00:00", "").replace(" ", "t" if folded[:1].isdigit() else " ")
    return number if number.is_finite() and "_" not in folded else folded


def match_levels(texts: Sequence[str], levels: Sequence[str]) -> list[int | None]:
    """Find each text among the levels: exactly, or else loosely if only one level fits."""
    exact = {level: position for position, level in enumerate(levels)}
    if all(text in exact for text in texts):
        return [exact[text] for text in texts]
    truths = spellings.are_truths(x for x in levels if x.casefold() not in PLACEHOLDERS)
    loose = defaultdict(list)
    for position, level in enumerate(levels):
        loose[_loose(level, truths)].append(position)
    found = ([exact[text]] if text in exact else loose[_loose(text, truths)] for text in texts)
    return [positions[0] if len(positions) == 1 else None for positions in found]


def as_positions(column: pd.Series, levels: Sequence[str], blanks: frozenset[str]) -> Floats:
    """Read a column as positions among the levels: -1 for any other level, NaN if missing."""
    cells = distinct(column)
    found = match_levels(cells.texts, levels)
    return cells.spread(
        [
            (np.nan if text.casefold() in blanks else -1) if at is None else at
            for text, at in zip(cells.texts, found, strict=True)
        ]
    )
