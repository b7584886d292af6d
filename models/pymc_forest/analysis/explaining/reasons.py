"""A row's largest Shapley values, in words."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.explaining.explanations import explain
from pymc_forest.posterior.record import Record


def top_reasons(
    record: Record, table: pd.DataFrame, most: int, label: Any, picked: Any, draws: int | None
) -> pd.DataFrame:
    """Return each row's largest contributions, whatever their signs, as text and figures.

    They are about ``label``, or else the positive class, or of more than two the one ``picked``.
    Where one scale serves ordered classes, they are about the higher ones.
    """
    explained, rows = explain(record, table, 0.9, draws), np.arange(len(table))
    shares = explained["contribution"].to_numpy()
    if "label" in explained.dims:
        labels = pd.Series(picked if label is None else label, table.index)
        shares = shares[rows, :, labels.map(record.schema.target.index).to_numpy(int)]
    elif label is not None and record.schema.target.index(label) not in record.family.shown:
        shares = 0 - shares
    names, values, columns = explained["column"].to_numpy(), explained["value"].to_numpy(), {}
    order = np.argsort(-np.abs(shares), axis=1, kind="stable")[:, :most]
    for rank, at in enumerate(order.T, 1):
        words = pd.Series(map(stated, names[at], values[rows, at]), table.index, object)
        columns[f"reason_{rank}"] = words.where(shares[rows, at] != 0)
        columns[f"contribution_{rank}"] = pd.Series(shares[rows, at], table.index)
    return pd.DataFrame(columns)


def stated(column: str, value: str) -> str:
    """Say that a column has a value, or lies in a range."""
    if value[:2] in ("< ", "> ", "≤ ", "≥ "):
        return f"{column} {value}"
    ranged = value[:1] in "([" and value[-1:] in ")]" and ", " in value
    return f"{column} {'is' if value == 'missing' else 'in' if ranged else '='} {value}"
