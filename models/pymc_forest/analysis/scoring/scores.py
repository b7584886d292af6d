"""How well a fit predicts, beside predicting the same for every row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.scoring import forecasts
from pymc_forest.errors import InputError
from pymc_forest.messages import significant
from pymc_forest.posterior.record import Record

_WORDS = {
    "auc": "AUC",
    "brier": "Brier score",
    "rps": "ranked probability score",
    "rmse": "RMSE",
    "mae": "MAE",
    "coverage": "90% coverage",
}


def score(record: Record, table: Any) -> pd.Series:
    """Score a table's rows, or the training rows as if unseen; see `Fit.score`."""
    found = forecasts.forecasts_of(record, table)
    base = forecasts.baseline(record, found.response).scores(record.family)
    scores = found.scores(record.family) | {f"base_{name}": value for name, value in base.items()}
    return pd.Series(scores, dtype=float, name="score")


def thresholds(record: Record, found: forecasts.Forecasts, label: int) -> pd.DataFrame:
    """Return ``share``, ``precision``, ``recall`` and ``lift`` of the rows at each threshold.

    They say what acting on every row above a probability would catch, and what it would cost.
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


def score_words(name: str) -> str:
    """Write a score's name. Most need only spaces, so a family may bring its own."""
    return _WORDS.get(name, name.replace("_", " "))


def worded(scores: Mapping[str, float], places: int) -> str:
    """List the chief scores. One that is in the target's units keeps its digits."""
    return ", ".join(
        f"{score_words(name)} {_figure(value, places)}"
        for name, value in scores.items()
        if "accuracy" not in scores or name not in ("brier", "average_precision")
    )


def _figure(value: float, places: int) -> str:
    if np.isnan(value):
        return "undefined for these outcomes"
    return significant(value, places) if abs(value) < 0.1 else f"{value:,.{places}f}"


@dataclass(frozen=True, repr=False)
class OutOfBag:
    """Scores of each training row, as predicted by the trees that never saw it.

    Attributes
    ----------
    log_loss : float
    accuracy : float
        NaN unless the outcome is a class. `Fit.score` has the other scores.
    rows : int
        The rows scored.
    left_out : int
        The rows that every tree saw, which have no such prediction.
    """

    log_loss: float
    accuracy: float
    rows: int
    left_out: int

    def __repr__(self) -> str:
        rest = f" ({self.left_out:,} more are in every bag)" if self.left_out else ""
        scores = {"log_loss": self.log_loss, "accuracy": self.accuracy}
        known = {name: value for name, value in scores.items() if not np.isnan(value)}
        return f"Out of bag: {worded(known, 3)}, on {self.rows:,} rows{rest}."


def out_of_bag(record: Record, draws: int | None = None) -> OutOfBag:
    """Score a bagged forest on the rows outside each tree's bag."""
    record.require("out-of-bag rows")
    rows = len(record.training.response)
    found = forecasts.as_new_rows(record, np.arange(rows), draws)
    scores, scored = found.scores(record.family), len(found.response)
    accuracy = scores.get("accuracy", np.nan)
    return OutOfBag(float(scores["log_loss"]), float(accuracy), scored, rows - scored)
