"""Values that the user declares to be missing, such as -999, in a column of any dtype."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from pymc_forest.reading.cells import cells_of, floats_of, is_numeric
from pymc_forest.reading.spellings import read_number, text_of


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
