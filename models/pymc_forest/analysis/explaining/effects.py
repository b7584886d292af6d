"""What happens to predictions when one column changes and the others stay."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.columns import EncodedColumn, enough_draws, rows_to_use
from pymc_forest.analysis.explaining.varying import RowBlock
from pymc_forest.analysis.strata import Sample, sample_patterns, widened
from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Floats
from pymc_forest.posterior.predict import Predictor, with_hidden
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.summaries import summarised

_CURVES = 256  # the most training rows that get a curve of their own
_PATTERNS, _DRAWS = 1024, 1000  # the most rows and draws that are averaged
_GRID = 12  # the most levels of each of two columns


def varied_columns(record: Record, named: Any) -> list[EncodedColumn]:
    """Look up one column or two, with the levels that are worth a prediction each."""
    names = list(named) if isinstance(named, list | tuple) else [named]
    columns = [EncodedColumn.of(record.schema.binarizer, name) for name in names]
    if not 1 <= len({column.name for column in columns}) == len(columns) <= 2:
        raise InputError(
            f"Partial dependence takes one column or two different ones, not {named!r}."
        )
    return [c.to_try(record) if len(columns) == 1 else c.thinned(record, _GRID) for c in columns]


def partial_dependence(
    record: Record, columns: list[EncodedColumn], table: Any, prob: float
) -> xr.Dataset:
    """Set one or two columns to each of their levels in every row; see `Fit.partial_dependence`."""
    index, features = rows_to_use(record, table, _CURVES)
    # Bagged draws take the trees in turn, so each must get the same number of turns.
    turns = max(1, _DRAWS // len(columns) ** 2 // record.plan.trees)
    predictor, family = Predictor.of(record, record.plan.trees * turns), record.family
    grid, spread = [len(column.levels) for column in columns], predictor.spread
    sample = Sample.whole(len(index))
    if table is None:  # the rows whose curves are returned are too few to average
        others = record.training.features
        for column in columns:
            others = column.set_to(others, column.levels[column.sizes(record).argmax()].pattern)
        sample = sample_patterns(predictor, others, record.training.response.weights, _PATTERNS)
        features = np.concatenate([features, others[sample.rows]])
    first = len(features) - len(sample.rows)  # the rows before it are not in the average
    shares = np.r_[np.zeros(first), sample.shares]
    # Each row's own curve (its individual conditional expectation): mean, lower and upper.
    ice = np.empty((3, len(features), *grid, len(family.shown)))
    by_draw = np.zeros((len(spread.picks), *grid, len(family.shown)))
    for rows in predictor.slices(len(features)):
        # Means come from whole forests, and intervals from ``spread``. Only bagged ones differ.
        whole = apart = RowBlock(predictor, features[rows]).varying(columns, all_draws=True)
        if spread is not predictor:
            apart = RowBlock(spread, features[rows]).varying(columns, all_draws=True)
        for cell in np.ndindex(*grid):
            draws = apart.at_levels(cell)
            if rows.start < len(index):
                ice[:, rows][:, :, *cell] = summarised(draws, prob)
            np.moveaxis(by_draw, 0, -2)[cell] += np.einsum("r,drq->dq", shares[rows], draws)
            ice[0, rows][:, *cell] = (draws if whole is apart else whole.at_levels(cell)).mean(0)
    means, ice = ice[0, first:], ice[:, : len(index)]
    average = np.array([np.tensordot(sample.shares, means, 1), *summarised(by_draw, prob)[1:]])
    average = widened(average, sample.margin(means, prob)).clip(*family.limits)
    axes, variables = ("level", "second_level")[: len(columns)], {}
    names = (family.quantity, "lower", "upper", "ice", "ice_lower", "ice_upper")
    for key, found in zip(
        names, (*with_hidden(family, average), *with_hidden(family, ice)), strict=True
    ):
        values, labels = family.labelled(found, "label")
        variables[key] = (*["row"] * key.startswith("ice"), *axes, *labels), values
    coords: dict[str, Any] = {"row": index.to_flat_index().to_numpy()}
    facts: dict[str, Any] = {"interval": record.plan.interval, "prob": prob}
    for axis, column in zip(axes, columns, strict=True):
        prefix = axis.removesuffix("level")
        facts[f"{prefix}column"], coords[axis] = column.name, [x.label for x in column.levels]
        for end in ("low", "high", "at"):
            coords[prefix + end] = axis, np.array([getattr(x, end) for x in column.levels], float)
        coords[f"{prefix}training_rows"] = axis, column.sizes(record)
    coords |= {axis: pd.Index(listed).to_numpy() for axis, listed in labels.items()}
    return xr.Dataset(variables, coords, facts)


def sensitivity(record: Record, columns: list[EncodedColumn], table: Any) -> pd.DataFrame:
    """Move each column to each of its other levels; see `Fit.sensitivity`."""
    predictor = Predictor.of(record, enough_draws(record))
    if table is None:
        features, weights = record.training.features, record.training.response.weights
        sample = sample_patterns(predictor, features, weights, _PATTERNS)
        features = features[sample.rows]
    else:
        _, features = rows_to_use(record, table, _PATTERNS)
        sample = Sample.whole(len(features))
    columns = [column.to_try(record) for column in columns]
    sizes = [column.sizes(record) for column in columns]
    by_row, largest = np.zeros((len(features), len(columns), 3)), np.zeros(len(columns))
    for rows in predictor.slices(len(features)):
        block = RowBlock(predictor, features[rows])
        mean = record.family.with_hidden(block.whole.shown().mean(axis=0))
        for at, column in enumerate(columns):
            # Each other level is as likely as it was in training.
            chance = sizes[at] * (column.codes(features[rows])[:, None] != range(len(sizes[at])))
            chance = chance / chance.sum(axis=1, keepdims=True).clip(1e-300)
            varying = block.varying([column], all_draws=False)
            before = varying.shown()
            for level in np.flatnonzero(sizes[at]).tolist() if len(varying.lines) else ():
                effects = _effects(varying.at_levels([level]) - before, mean, predictor)
                by_row[rows, at] += (effects * chance[:, level]).T
                largest[at] = max(largest[at], effects[2].max())
    index = pd.Index([column.name for column in columns], name="column")
    means = np.tensordot(sample.shares, by_row, 1)
    found = pd.DataFrame(means, index, ["moves", "flips", "mean_change"]).assign(max_change=largest)
    if table is None:
        change, margin = means[:, 2], sample.margin(by_row[..., 2], 0.9)
        found = found.assign(lower=(change - margin).clip(0), upper=change + margin)
    found = found if record.family.classes else found.drop(columns="flips")
    return found.sort_values("mean_change", ascending=False, kind="stable")


def _effects(changes: Floats, old: Floats, predictor: Predictor) -> Floats:
    """Return (effect, row): the share of draws that move, whether the class flips, the change."""
    family, draws = predictor.plan.family, len(predictor.picks)
    new = family.with_hidden(old[:, family.shown] + changes.sum(axis=0) / draws)
    moves = np.count_nonzero(changes.any(axis=2), axis=0) / draws
    return np.array([moves, old.argmax(axis=1) != new.argmax(axis=1), np.abs(new - old).max(1)])
