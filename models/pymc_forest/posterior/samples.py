"""Fixed samples of a table's rows."""

import numpy as np
import pandas as pd

from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Ints
from pymc_forest.posterior.record import Record

CHECKED_ROWS = 20_000


def sample_rows(rows: int, most: int) -> Ints:
    """Pick rows by steps of the golden ratio, which spread evenly whatever the table's order."""
    stride = (np.arange(2 * most) * (np.sqrt(5) - 1) / 2 % 1 * rows).astype(np.int64)
    return np.arange(rows) if rows <= most else np.sort(pd.unique(stride)[:most])


def sample_copies(response: Response, most: int) -> Ints:
    """Pick rows as from the table of their copies, so that each pick counts once."""
    if response.row_weights is None:
        return sample_rows(len(response), most)
    ends = response.row_weights.cumsum()
    copies = max(len(response), round(ends[-1]))
    picks: Ints = np.searchsorted(ends, (sample_rows(copies, most) + 0.5) * (ends[-1] / copies))
    return picks


def unweighted_rows(record: Record, most: int) -> Ints:
    """Return a fixed sample of the training rows, each as likely whatever its weight."""
    return sample_rows(len(record.training.response), most)


def weighted_rows(record: Record, most: int) -> Ints:
    """Return such a sample in which a row appears by its weight, and then counts once."""
    return sample_copies(record.training.response, most)
