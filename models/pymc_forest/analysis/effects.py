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
    family, variables = record.family, {}
    names = (family.quantity, "lower", "upper", "ice", "ice_lower", "ice_upper")
    for key, quantities in zip(names, (*average, *ice), strict=True):
        values, labels = family.labelled(quantities, "label")
        variables[key] = (*("row", "level")[1 - quantities.ndim :], *labels), values
    coords = {
        "row": index.to_flat_index().to_numpy(),
        "level": [level.label for level in column.levels],
        **{axis: pd.Index(listed).to_numpy() for axis, listed in labels.items()},
        "low": ("level", np.array([level.low for level in column.levels], float)),
        "high": ("level", np.array([level.high for level in column.levels], float)),
        "training_rows": ("level", column.sizes(record)),
    }
    facts = {"column": column.name, "interval": record.plan.interval, "prob": prob}
    return xr.Dataset(variables, coords, facts)


def sensitivity(record: Record, table: Any) -> pd.DataFrame:
    """Move each column to each of its other levels; see `Fit.sensitivity`."""
    _, features = rows_to_use(record, table, _ROWS)
    predictor = Predictor.of(record, enough_draws(record))
    columns = [column.to_try(record) for column in columns_of(record)]
    sizes = [column.sizes(record) for column in columns]
    totals, largest = np.zeros((len(columns), 3)), np.zeros(len(columns))
    for rows, before in predictor.blocks(features):
        for at, column in enumerate(columns):
            # Each other level is as likely as it was in training.
            chance = sizes[at] * (column.codes(features[rows])[:, None] != range(len(sizes[at])))
            chance = chance / chance.sum(axis=1, keepdims=True).clip(1e-300)
            for level in np.flatnonzero(sizes[at]).tolist():
                effects = _effects(predictor, before, column.set_to(features[rows], level))
                totals[at] += effects @ chance[:, level]
                largest[at] = max(largest[at], effects[2].max())
    index = pd.Index([column.name for column in columns], name="column")
    found = pd.DataFrame(totals / len(features), index, ["moves", "flips", "mean_change"])
    found = found if record.family.classes else found.drop(columns="flips")
    return found.assign(max_change=largest).sort_values(
        "mean_change", ascending=False, kind="stable"
    )


def _effects(predictor: Predictor, before: Floats, changed: Bools) -> Floats:
    """Return (effect, row): the share of draws that move, whether the class flips, the change."""
    after = predictor.draws(changed)
    old, new = before.mean(axis=0), after.mean(axis=0)
    moves = (after != before).any(axis=2).mean(axis=0)
    return np.array([moves, old.argmax(axis=1) != new.argmax(axis=1), np.abs(new - old).max(1)])
