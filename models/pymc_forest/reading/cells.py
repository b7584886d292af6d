"""A column reduced to its different texts, so that each is parsed once."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.kernels.arrays import Floats
from pymc_forest.reading.spellings import (
    MISSING,
    NAMES,
    PLACEHOLDERS,
    are_initials,
    is_value,
    read_number,
    text_of,
)


class Cells(NamedTuple):
    """A column's different texts, and which one each row has (-1 if blank or missing)."""

    texts: list[str]
    codes: NDArray[np.signedinteger]

    def spread(self, values: Sequence[float] | Floats) -> Floats:
        """Give each row the value of its text, and NaN if it has none."""
        return np.append(np.asarray(values, dtype=np.float64), np.nan).take(self.codes)

    def counts(self, weights: Floats) -> NDArray[Any]:
        """Add up the weights of each text's rows."""
        return np.bincount(self.codes + 1, weights, len(self.texts) + 1)[1:]

    def without(self, words: frozenset[str], but: Collection[str] = ()) -> "Cells":
        """Treat some words as missing, in any case but the given spellings."""
        if words.isdisjoint(map(str.casefold, self.texts)):
            return self
        keep = np.array([t.casefold() not in words or t in but for t in self.texts], dtype=bool)
        position = np.append(np.where(keep, keep.cumsum() - 1, -1), -1).astype(self.codes.dtype)
        return Cells([self.texts[i] for i in np.flatnonzero(keep)], position[self.codes])

    def without_missing(self) -> "Cells":
        """Leave out the missing values of a column that is kept as text."""
        if are_initials(self.texts):
            return self
        if names := NAMES.intersection(self.texts):
            others = self.without(PLACEHOLDERS).texts
            if others and all(is_value(t) or t.casefold() in ("true", "false") for t in others):
                return self.without(MISSING)
        return self.without(MISSING, but=names)


def cells_of(column: pd.Series) -> Cells:
    """Reduce a column to its different texts."""
    if is_numeric(column) and column.dtype.kind == "f":
        column = pd.Series(floats_of(column))
    try:
        codes, cells = pd.factorize(column)
    except (TypeError, NotImplementedError):  # Cells such as lists cannot be hashed.
        codes, cells = pd.factorize(column.astype(object).map(text_of, na_action="ignore"))
    position = {"": -1}
    merged = [position.setdefault(text_of(cell), len(position) - 1) for cell in cells.tolist()]
    small = np.min_scalar_type(-len(position) - 1)
    return Cells(list(position)[1:], np.array([*merged, -1], dtype=small)[codes])


def is_numeric(column: pd.Series) -> bool:
    """Tell whether the dtype holds real numbers or booleans."""
    return column.dtype.kind in "biuf" and not isinstance(column.dtype, pd.CategoricalDtype)


def floats_of(column: pd.Series) -> Floats:
    """Return a numeric column as floats, with NaN where it is missing."""
    values = column.to_numpy(dtype=np.float64, na_value=np.nan)
    if column.dtype.kind == "f" and getattr(column.dtype, "itemsize", 8) == 4:
        return shortened(values)
    return values


def shortened(values: Floats) -> Floats:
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


def without_declared(column: pd.Series, declared: Collection[str]) -> pd.Series:
    """Blank the cells that are declared missing. If there are none, return the column itself."""
    if not declared:
        return column
    wanted = {_meaning(text) for text in declared}
    suspects = np.arange(len(column))
    if is_numeric(column) and column.dtype.kind != "b":  # Not worth writing every number as text.
        numbers = [number for text in wanted if (number := read_number(text)) is not None]
        suspects = suspects[np.isin(floats_of(column), numbers)]
    cells, absent = cells_of(column.iloc[suspects]), np.zeros(len(column), bool)
    absent[suspects] = cells.spread([_meaning(text) in wanted for text in cells.texts]) == 1
    if not absent.any():
        return column
    return (column.convert_dtypes() if column.dtype.kind in "biu" else column).mask(absent)


def _meaning(text: str) -> str:
    """Spell -999, -999.0 and -999.00 alike."""
    try:
        return text if text.lstrip("-").isdecimal() else text_of(float(text))
    except ValueError:
        return text.casefold()
