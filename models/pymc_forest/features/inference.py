"""Deciding a column's type, and whether it is only an identifier."""

import re

import numpy as np
import pandas as pd

from pymc_forest.features.encoding import ColumnType
from pymc_forest.features.matching import are_truths
from pymc_forest.features.parsing import Column
from pymc_forest.kernels.arrays import Floats
from pymc_forest.reading.spellings import DATE, NUMBER, TIME, Notation, has_padding

_WRITTEN_AS: dict[ColumnType, Notation] = {"number": NUMBER, "date": DATE, "time": TIME}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ID_WORDS = {"id", "uid", "uuid", "guid", "rowid", "rowname", "rownames"}
_CODE_WORDS = {"no", "nr", "number", "code", "key", "phone", "ref", "serial", "account"}
_TIME_WORDS = {"age", "year", "month", "week", "day", "hour", "time", "date"}
#: With fewer rows than this, a measurement can look like a row number by chance.
_ENOUGH_ROWS = 20


def _last_word(name: str) -> str:
    """Return the last word of a name in lower case: "id" for both customer_id and CustomerID."""
    return "".join(_WORD.findall(name)[-1:]).lower()


def infer_type(column: Column) -> ColumnType:
    """Return the type that a column's values suggest."""
    dtype, named_id = column.series.dtype, _last_word(column.name) in _ID_WORDS
    if column.is_numeric:
        numbers = column.series.to_numpy(dtype=np.float64, na_value=np.nan)
        if ((numbers == 0) | (numbers == 1) | np.isnan(numbers)).all():
            return "yes_no"
        return "category" if named_id and not (np.floor(numbers) < numbers).any() else "number"
    if dtype.kind in "mM":
        return "date" if dtype.kind == "M" else "number"
    texts, codes = column.filled
    if are_truths(texts):
        return "yes_no"
    if isinstance(dtype, pd.CategoricalDtype):
        return "ordered" if dtype.ordered else "category"
    if not texts or named_id or has_padding(texts):
        return "category"
    for kind, notation in _WRITTEN_AS.items():
        if column.readings(notation):
            return kind
    # Measurements with a few stray words are still measurements. Parsing then names the stray
    # cell, which is better than a column of ages silently becoming a category.
    if len(texts) > 10:
        codes = codes[codes >= 0]
        sample = [texts[code] for code in codes[:: max(1, len(codes) // 100)]]
        for kind, notation in _WRITTEN_AS.items():
            if np.mean([bool(notation.readings([text])) for text in sample]) >= 0.9:
                return kind
    return "category"


def is_numeric_identifier(name: str, present: Floats, rows: float) -> bool:
    """Tell row numbers and codes from measurements such as an income."""
    word = _last_word(name)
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
    if _last_word(name) in _ID_WORDS and len(counts) == rows > 2:
        return True
    return bool(
        len(counts) >= 10 and len(counts) > rows / 2 and counts[counts < 5].sum() > 0.9 * rows
    )
