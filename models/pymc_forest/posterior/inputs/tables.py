"""A user's new rows, encoded as the training rows were."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.features.parsing import Table
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.inputs.outcomes import (
    holds_durations,
    read_exposure,
    read_response,
    read_weights,
)
from pymc_forest.posterior.inputs.ranges import notify_beyond
from pymc_forest.posterior.inputs.weights import scaled, weighed
from pymc_forest.posterior.record import Posterior, Schema


def encode(schema: Schema, table: Any) -> tuple[pd.Index, Bools]:
    """Return a table's index and its binary features."""
    binarizer = schema.binarizer
    frame = binarizer._frame(table, binarizer.columns)
    return frame.index, binarizer.transform(frame)


def encode_exposed(
    schema: Schema, table: Any, fit: Posterior | None = None
) -> tuple[pd.Index, Bools, Floats | None]:
    """Return the same, and the rows' exposures if the family has them.

    Given the fit that is to predict them, say which rows are beyond its range.
    """
    binarizer = schema.binarizer
    frame = binarizer._frame(table, schema.columns)
    _require_units(schema, frame, schema.family.exposure)
    features = binarizer.transform(parsed := Table(frame))
    if fit is not None and len(frame):
        notify_beyond(fit, parsed, features)
    return frame.index, features, read_exposure(frame, schema.family)


def encode_weighted(schema: Schema, table: Any) -> tuple[pd.Index, Bools, Floats, Floats]:
    """Return a table's index, features, exposures and weights. Without a column, each is 1."""
    frame = schema.binarizer._frame(table, None if schema.row_weights else schema.columns)
    index, features, exposure = encode_exposed(schema, frame)
    _require_units(schema, frame, schema.row_weights)
    weights = read_weights(frame, schema.row_weights if schema.row_weights in frame else None)
    if not weights.any():
        raise InputError("The table has no rows that count. Leave it out to use the training rows.")
    weights = weights.copy()
    weights[weights > 0] = scaled(weights[weights > 0], schema.weights_are, schema.row_weights)
    return index, features, np.ones(len(index)) if exposure is None else exposure, weights


def encode_labelled(schema: Schema, table: Any) -> tuple[Bools, Response]:
    """Return the features and the outcomes of a table's rows that have one."""
    frame, response = labelled_rows(schema, table)
    return schema.binarizer.transform(frame), response


def labelled_rows(schema: Schema, table: Any) -> tuple[pd.DataFrame, Response]:
    """Return those rows as they are, and their outcomes. Weights mean what they did in training."""
    target = schema.target
    wanted, texts = [*schema.columns, *target.columns], [target.name] * bool(target.classes)
    frame = schema.binarizer._frame(table, None if schema.row_weights else wanted, *texts)
    kept, response = outcomes_in(schema, frame)
    return frame[kept], weighed(response, schema.weights_are, schema.row_weights)


def outcomes_in(schema: Schema, frame: pd.DataFrame) -> tuple[Bools, Response]:
    """Mark the rows that have an outcome, and return it with their weights as they are written."""
    _require_units(schema, frame, *schema.durations)
    return read_response(frame, schema.target, schema.family, schema.row_weights)


def _require_units(schema: Schema, frame: pd.DataFrame, *names: str | None) -> None:
    """Refuse numbers where training had durations, and the reverse: a number's unit is unknown."""
    for name, was_duration in schema.durations.items():
        given = name in names and name in frame and frame[name].notna().any()
        if given and holds_durations(frame[name]) != was_duration:
            then, now = ("durations", "numbers") if was_duration else ("numbers", "durations")
            how = (
                "pd.to_timedelta(column, unit='D')"
                if was_duration
                else "column / pd.Timedelta('1D')"
            )
            raise InputError(
                f"Column {name!r} held {then} in training and now holds {now}, so their units "
                f"cannot be matched. Convert it to {then}; for days, with {how}."
            )
