"""A user's new rows, encoded as the training rows were."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.outcomes import read_exposure, read_response, read_weights
from pymc_forest.posterior.record import Schema


def encode(schema: Schema, table: Any) -> tuple[pd.Index, Bools]:
    """Return a table's index and its binary features."""
    binarizer = schema.binarizer
    frame = binarizer._frame(table, binarizer.columns)
    return frame.index, binarizer.transform(frame)


def encode_exposed(schema: Schema, table: Any) -> tuple[pd.Index, Bools, Floats | None]:
    """Return the same, and the rows' exposures if the family has them."""
    binarizer = schema.binarizer
    frame = binarizer._frame(table, schema.columns)
    return frame.index, binarizer.transform(frame), read_exposure(frame, schema.family)


def encode_weighted(schema: Schema, table: Any) -> tuple[pd.Index, Bools, Floats, Floats]:
    """Return a table's index, features, exposures and weights. Without a column, each is 1."""
    frame = schema.binarizer._frame(table, None if schema.row_weights else schema.columns)
    index, features, exposure = encode_exposed(schema, frame)
    weights = read_weights(frame, schema.row_weights if schema.row_weights in frame else None)
    if not weights.any():
        raise InputError("The table has no rows that count. Leave it out to use the training rows.")
    return index, features, np.ones(len(index)) if exposure is None else exposure, weights


def encode_labelled(schema: Schema, table: Any) -> tuple[Bools, Response]:
    """Return the features and the outcomes of a table's rows that have one."""
    binarizer, target = schema.binarizer, schema.target
    wanted, texts = [*schema.columns, target.name], [target.name] * bool(target.classes)
    frame = binarizer._frame(table, None if schema.row_weights else wanted, *texts)
    kept, response = read_response(frame, target, schema.family, schema.row_weights)
    return binarizer.transform(frame[kept]), response
