"""A user's new rows, encoded as the training rows were."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.outcomes import read_exposure, read_response, read_weights
from pymc_forest.posterior.record import Training


def encode(training: Training, table: Any) -> tuple[pd.Index, Bools]:
    """Return a table's index and its binary features."""
    binarizer = training.binarizer
    frame = binarizer._frame(table, binarizer.columns)
    return frame.index, binarizer.transform(frame)


def encode_exposed(training: Training, table: Any) -> tuple[pd.Index, Bools, Floats | None]:
    """Return the same, and the rows' exposures if the family has them."""
    binarizer = training.binarizer
    frame = binarizer._frame(table, training.columns)
    return frame.index, binarizer.transform(frame), read_exposure(frame, training.family)


def encode_weighted(training: Training, table: Any) -> tuple[pd.Index, Bools, Floats, Floats]:
    """Return a table's index, features, exposures and weights. Without a column, each is 1."""
    frame = training.binarizer._frame(table, None if training.row_weights else training.columns)
    index, features, exposure = encode_exposed(training, frame)
    weights = read_weights(frame, training.row_weights if training.row_weights in frame else None)
    if not weights.any():
        raise InputError("The table has no rows that count. Leave it out to use the training rows.")
    return index, features, np.ones(len(index)) if exposure is None else exposure, weights


def encode_labelled(training: Training, table: Any) -> tuple[Bools, Response]:
    """Return the features and the outcomes of a table's rows that have one."""
    binarizer, target = training.binarizer, training.target
    wanted, texts = [*training.columns, target.name], [target.name] * bool(target.classes)
    frame = binarizer._frame(table, None if training.row_weights else wanted, *texts)
    kept, response = read_response(frame, target, training.family, training.row_weights)
    return binarizer.transform(frame[kept]), response
