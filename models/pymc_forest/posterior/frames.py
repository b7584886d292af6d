"""Predictions for a user's table, labelled with its index and the classes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.arguments import number
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Training
from pymc_forest.reading.frames import as_frame


def encode(training: Training, table: Any) -> tuple[pd.Index, Bools]:
    """Return a table's index and its binary features."""
    binarizer = training.binarizer
    frame = as_frame(table, columns=binarizer.columns, text_columns=binarizer.text_columns)
    return frame.index, binarizer.transform(frame)


def by_class(training: Training, index: pd.Index, probabilities: Floats) -> pd.DataFrame:
    """Label probabilities (row, class)."""
    return pd.DataFrame(probabilities, index=index, columns=list(training.target.classes))


def table_predictor(
    record: Record, prob: float, draws: int | None
) -> Callable[[Any], tuple[pd.DataFrame, pd.DataFrame]]:
    """Prepare the draws once, and return a function of a table.

    It gives every class's probability; and the likeliest class, its probability and interval.
    """
    prob = number("prob", prob, 0, 1, ends=False)
    spread = Predictor.for_spread(record, draws)
    whole = None if record.plan.is_joint else Predictor.of(record, draws)

    def predict(table: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        index, features = encode(record.training, table)
        mean, low, high = spread.interval(features, prob)
        if whole is not None:
            mean = whole.mean(features)
        probabilities = by_class(record.training, index, mean)
        best = np.arange(len(mean)), mean.argmax(axis=1)
        columns = {"probability": mean[best], "lower": low[best], "upper": high[best]}
        likeliest = pd.DataFrame({"class": probabilities.columns[best[1]]} | columns, index=index)
        return probabilities, likeliest

    return predict


def interval_name(record: Record) -> str:
    """Say what a prediction's interval is."""
    return "credible interval" if record.plan.is_joint else "spread of single trees"


def predict_draws(record: Record, table: Any) -> xr.DataArray:
    """Return each draw's probabilities (chain, draw, row, label)."""
    index, features = encode(record.training, table)
    values, (chains, draws) = Predictor.for_spread(record).draws(features), record.draws.shape
    coords = {
        "chain": range(chains),
        "draw": range(draws),
        "row": index.to_flat_index().to_numpy(),
        "label": pd.Index(record.training.target.classes).to_numpy(),
    }
    values = values.reshape(chains, draws, *values.shape[1:])
    return xr.DataArray(values, coords, dims=list(coords), name="probability")
