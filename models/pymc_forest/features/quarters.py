"""Where in its interval each row's value lies, so that checks can look finer than the cuts."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.parsing import Table
from pymc_forest.kernels.arrays import Floats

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
            filled, edges = pd.notna(parsed), np.array(encoding.edges, float)
            own[filled] = QUARTERS * _shares(parsed[filled].astype(float), edges)
    return quarters


def _shares(values: Floats, edges: Floats) -> Floats:
    """Return the share of its interval's values that each is above. A tie counts as half."""
    ordered, interval = np.sort(values), np.searchsorted(edges, values)
    rank = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
    starts = np.r_[0, np.searchsorted(ordered, edges, "right"), len(values)]
    return np.asarray((rank - starts[interval]) / np.diff(starts)[interval])
