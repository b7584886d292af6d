"""Where in its interval each row's value lies, so that checks can look finer than the cuts."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.parsing import Table

QUARTERS = 4


def quarters_of(binarizer: Binarizer, table: Table) -> NDArray[np.uint8]:
    """Return (row, column) quarters, by rank, of the rows that a column's features leave alike.

    Equal values share a quarter. A column that has no order is all zeros.
    """
    quarters = np.zeros((len(table.frame), len(binarizer.columns)), np.uint8)
    for own, (encoding, parsed) in zip(
        quarters.T, binarizer._parsed(table, binarizer.columns), strict=True
    ):
        if encoding.type not in ("yes_no", "category"):
            edges = sorted({p for t in encoding.tests if t.form == "interval" for p in t.points})
            values = pd.Series(parsed, dtype=float)
            alike = values.groupby(np.searchsorted(np.array(edges, float), values))
            share = (alike.rank() - 0.5) / alike.transform("count")
            own[:] = (QUARTERS * share).fillna(0)
    return quarters
