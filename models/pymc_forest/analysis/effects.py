"""What happens to predictions when one column changes and the others stay."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.columns import Column, columns_of, enough_draws, rows_to_use
from pymc_forest.arguments import number
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record

_ROWS = 256


def partial_dependence(record: Record, name: str, table: Any, prob: float) -> xr.Dataset:
    """Set a column to each of its levels in every row; see `Fit.partial_dependence`."""
    record.require("effects")
    prob = number("prob", prob, 0, 1, ends=False)
    column = Column.of(record.training.binarizer, name).to_try(record)
    index, features = rows_to_use(record, table, _ROWS)
    # Bagged draws take the trees in turn, so each must get the same number of turns.
    predictor = Predictor.of(record, record.plan.trees * max(1, 1000 // record.plan.trees))
    shape = len(column.levels), len(record.family.quantities)
    average, ice = np.empty((3, *shape)), np.empty((3, len(index), *shape))
    for level in range(len(column.levels)):
        changed = column.set_to(features, level)
        ice[:, :, level] = predictor.estimate(changed, prob)
        by_draw = np.sum(
            [block.sum(axis=1) for _, block in predictor.spread.blocks(changed)], axis=0
        )
        average[0, level] = ice[0, :, level].mean(axis=0)
        average[1:, level] = np.quantile(by_draw / len(index), [0.5 - prob / 2, 0.5 + prob / 2], 0)
    values = zip(
        ("probability", "lower", "upper", "ice", "ice_lower", "ice_upper"),
        (*average, *ice),
        strict=True,
    )
    coords = {
        "row": index.to_flat_index().to_numpy(),
        "level": [level.label for level in column.levels],
        "label": pd.Index(record.training.target.classes).to_numpy(),
        "low": ("level", np.array([level.low for level in column.levels], float)),
        "high": ("level", np.array([level.high for level in column.levels], float)),
        "training_rows": ("level", column.sizes(record.training.features)),
    }
    return xr.Dataset(
        {key: (("row", "level", "label")[-value.ndim :], value) for key, value in values},
        coords,
        {"column": column.name, "interval": record.plan.interval, "prob": prob},
    )


def sensitivity(record: Record, table: Any) -> pd.DataFrame:
    """Move each column to each of its other levels; see `Fit.sensitivity`."""
    record.require("effects")
    _, features = rows_to_use(record, table, _ROWS)
    predictor = Predictor.of(record, enough_draws(record))
    columns = [column.to_try(record) for column in columns_of(record)]
    sizes = [column.sizes(record.training.features) for column in columns]
    totals, largest = np.zeros((len(columns), 3)), np.zeros(len(columns))
    for rows, before in predictor.blocks(features):
        for at, column in enumerate(columns):
            # Each other level is as likely as it was in training.
            chance = sizes[at] * (column.codes(features[rows])[:, None] != range(len(sizes[at])))
            chance = chance / np.maximum(chance.sum(axis=1, keepdims=True), 1)
            for level in np.flatnonzero(sizes[at]).tolist():
                effects = _effects(predictor, before, column.set_to(features[rows], level))
                totals[at] += effects @ chance[:, level]
                largest[at] = max(largest[at], effects[2].max())
    index = pd.Index([column.name for column in columns], name="column")
    found = pd.DataFrame(totals / len(features), index, ["moves", "flips", "mean_change"])
    return found.assign(max_change=largest).sort_values(
        "mean_change", ascending=False, kind="stable"
    )


def _effects(predictor: Predictor, before: Floats, changed: Bools) -> Floats:
    """Return (effect, row): the share of draws that move, whether the class flips, the change."""
    after = predictor.draws(changed)
    old, new = before.mean(axis=0), after.mean(axis=0)
    moves = (np.abs(after - before) > 1e-12).any(axis=2).mean(axis=0)
    return np.array([moves, old.argmax(axis=1) != new.argmax(axis=1), np.abs(new - old).max(1)])
