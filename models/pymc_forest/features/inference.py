"""Deciding a column's type, and whether it is only an identifier."""

import numpy as np
import pandas as pd

from pymc_forest.features.encoding import ColumnType
from pymc_forest.reading import spellings, values
from pymc_forest.reading.names import last_word
from pymc_forest.reading.spellings import PLACEHOLDERS, Floats

_ID_WORDS = {"id", "uid", "uuid", "guid", "rowid", "rowname", "rownames"}
_CODE_WORDS = {"no", "nr", "number", "code", "key", "phone", "ref", "serial", "account"}
_TIME_WORDS = {"age", "year", "month", "week", "day", "hour", "time", "date"}
#: With fewer rows than this, a measurement can look like a row number by chance.
_ENOUGH_ROWS = 20


def infer_type(column: pd.Series) -> ColumnType:
    """Return the type that a column's values suggest."""
    if values.is_numeric(column):
        numbers = column.to_numpy(dtype=np.float64, na_value=np.nan)
        if ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all():
            return "yes_no"
        whole = not (np.floor(numbers) < numbers).any()
        return "category" if whole and last_word(str(column.name)) in _ID_WORDS else "number"
    if column.dtype.kind in "mM":
        return "date" if column.dtype.kind == "M" else "number"
    cells = values.distinct(column).without(PLACEHOLDERS)
    if spellings.are_truths(cells.texts):
        return "yes_no"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "ordered" if column.dtype.ordered else "category"
    if not cells.texts or spellings.has_codes(cells.texts):
        return "category"
    if last_word(str(column.name)) in _ID_WORDS:
        return "category"
    return _type_of_text(cells)


def _type_of_text(cells: values.Distinct) -> ColumnType:
    def parses(texts: list[str], kind: ColumnType) -> bool:
        if kind == "date":
            return any(spellings.read_dates(texts, first) is not None for first in (True, False))
        return any(spellings.read_numbers(texts, mark) is not None for mark in (".", ","))

    kinds: tuple[ColumnType, ...] = ("number", "date")
    for kind in kinds:
        if parses(cells.texts, kind):
            return kind
    # Measurements with a few stray words are still measurements. Parsing then names the stray
    # cell, which is better than a column of ages silently becoming a category.
    if len(cells.texts) > 10:
        codes = cells.codes[cells.codes >= 0]
        sample = [cells.texts[code] for code in codes[:: max(1, len(codes) // 100)]]
        for kind in kinds:
            if np.mean([parses([text], kind) for text in sample]) >= 0.9:
                return kind
    return "category"


def is_numeric_identifier(name: str, present: Floats) -> bool:
    """Tell row numbers and codes from measurements such as an income."""
    rows, word = len(present), last_word(name)
    if rows < _ENOUGH_ROWS or word in _TIME_WORDS or (present != np.floor(present)).any():
        return False
    different = len(pd.unique(present))
    if word in _CODE_WORDS or name.casefold() in ("index", "row", "#", "unnamed: 0"):
        return different >= 0.95 * rows
    # Whole-number measurements packed this closely would repeat.
    return different == rows and bool(np.ptp(present) < 2 * rows)


def is_text_identifier(name: str, counts: Floats) -> bool:
    """Tell whether nearly every row has a text of its own, given the rows of each text."""
    rows = counts.sum()
    if last_word(name) in _ID_WORDS and len(counts) == rows > 2:
        return True
    return bool(
        len(counts) >= 10 and len(counts) > rows / 2 and counts[counts < 5].sum() > 0.9 * rows
    )
