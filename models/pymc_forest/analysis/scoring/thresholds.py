"""What acting on every row above a probability would catch, and what it would cost."""

import numpy as np
import pandas as pd

from pymc_forest.analysis.scoring.forecasts import Forecasts
from pymc_forest.errors import InputError
from pymc_forest.posterior.record import Record


def thresholds(record: Record, found: Forecasts, label: int) -> pd.DataFrame:
    """Return ``share``, ``precision``, ``recall`` and ``lift`` of the rows at or above each.

    The highest threshold is first. ``rows`` counts those that reach it.
    """
    chances, rank = np.unique(-found.ranked[:, label], return_inverse=True)
    weights, happened = found.response.weights, found.response.values == label
    if not happened.any():
        raise InputError(
            f"No row has the class {record.family.classes[label]!r}, so none is caught."
        )
    rows, hits = (np.bincount(rank, weights * marks).cumsum() for marks in (True, happened))
    share, recall = rows / rows[-1], hits / hits[-1]
    columns = {"rows": rows, "share": share, "precision": hits / rows, "recall": recall}
    return pd.DataFrame(columns | {"lift": recall / share}, pd.Index(-chances, name="threshold"))
