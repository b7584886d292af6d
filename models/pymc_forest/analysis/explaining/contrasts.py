"""What changes in the mean prediction between two values of a column."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.columns import Column, shown_axis
from pymc_forest.analysis.explaining.overlap import Setting, overlap
from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.frames import checked_prob
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.summaries import summarised
from pymc_forest.posterior.tables import encode_weighted
from pymc_forest.posterior.threads import in_threads


def contrast(
    record: Record, name: str, values: tuple[Any, Any], table: Any, prob: float
) -> xr.Dataset:
    """Predict each row with either value in the same draws; see `Fit.contrast`."""
    prob, schema = checked_prob(prob), record.schema
    column = Column.of(schema.binarizer, name)
    before, after = settings = [Setting.of(schema.binarizer, column, value) for value in values]
    if np.array_equal(before.pattern, after.pattern):
        raise InputError(
            f"The fit cannot tell {values[0]!r} from {values[1]!r} in {column.name!r}: it takes "
            f"both as {column.levels[before.level].label}. Give values that differ more, or fit "
            "again with a cut between them."
        )
    index: pd.Index
    if table is None:
        training = record.training
        index, features = pd.RangeIndex(len(training.features)), training.features
        exposure, weights = training.response.exposures, training.response.weights
    else:
        index, features, exposure, weights = encode_weighted(schema, table)
    predictor, shares = Predictor.of(record), weights / weights.sum()
    by_row = np.empty((3, len(index), len(record.family.shown)))

    def change(source: Predictor, rows: slice) -> Floats:
        old, new = (source.shown(column.set_to(features[rows], each.pattern)) for each in settings)
        return np.asarray((new - old) * exposure[rows, None])

    def fill(rows: slice) -> Floats:
        by_row[:, rows] = summarised(draws := change(predictor.spread, rows), prob)
        if predictor.spread is not predictor:
            by_row[0, rows] = change(predictor, rows).mean(axis=0)
        return np.asarray(shares[rows] @ draws)

    by_draw = np.sum(in_threads(fill, predictor.slices(len(index))), axis=0)
    average = shares @ by_row[0], *summarised(by_draw, prob)[1:]
    names = ("effect", "lower", "upper", "row_effect", "row_lower", "row_upper")
    variables = {
        key: (("row", "label")[-found.ndim :], found)
        for key, found in zip(names, (*average, *by_row), strict=True)
    }
    supported: Bools = overlap(record, column, settings, features)
    coords = {"row": index.to_flat_index().to_numpy(), "overlap": ("row", supported)}
    facts: dict[str, Any] = {"column": column.name, "from": before.words, "to": after.words}
    facts |= {"interval": record.plan.interval, "prob": prob}
    return shown_axis(record, xr.Dataset(variables, coords, facts))
