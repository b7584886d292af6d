"""What row weights mean: so many copies of each row, or only the rows' relative importance."""

import math
from dataclasses import replace
from typing import Any, Literal, cast, get_args

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.features.parsing import Column
from pymc_forest.kernels.arrays import Floats

WeightsAre = Literal["counts", "relative"]

_SMALL = 10  # whole weights whose mean is no more than this are repeats
_FEW_VALUES = 12  # a column of a cross-tabulation may have this many, however few the rows
_LEAST_FILLED = 0.1  # the share of its possible cells that a cross-tabulation must list
_MOST_COPIES = 1e12  # with more rows, a log-likelihood is too coarse to compare two trees
_LEAST_SHARE = 1e-300


def checked_meaning(weights_are: Any, name: str | None) -> WeightsAre | None:
    """Return the argument ``weights_are``, given the name of the weights' column."""
    if weights_are is not None and str(weights_are) not in get_args(WeightsAre):
        raise InputError(f"weights_are must be 'counts' or 'relative', not {weights_are!r}.")
    if weights_are is not None and name is None:
        raise InputError("weights_are is about row weights. Name their column with row_weights.")
    return cast(WeightsAre | None, weights_are)


def meaning_of(weights: Floats, table: pd.DataFrame, name: str | None) -> WeightsAre:
    """Say what some rows' weights are, or refuse to guess. The table has the target too."""
    if (weights % 1).any():
        return "relative"
    small = (weights / len(weights)).sum() <= _SMALL + 1e-9
    # A few large weights can hide in a small mean, but not in the mean over the copies.
    if small and weights @ weights <= 2 * _SMALL * weights.sum():
        return "counts"
    if _are_cells(table, 0 if small else _LEAST_FILLED):
        return "counts"
    raise InputError(
        f"The weights in {name!r} are large whole numbers, up to {weights.max():,.6g}, and the "
        "rows are not the cells of a table. Give weights_are='relative' if each row is one "
        "observation, as in a survey, or weights_are='counts' if it was observed that many times."
    )


def _are_cells(table: pd.DataFrame, least_filled: float) -> bool:
    """Tell a cross-tabulation: each row is another combination of values that recur."""
    codes = pd.DataFrame({name: Column(column).cells.codes for name, column in table.items()})
    values, rows = codes.nunique().tolist(), len(table)
    return (
        not codes.duplicated().any()
        and max(values) <= max(_FEW_VALUES, 2 * rows / 3)
        and rows / math.prod(values) >= least_filled
    )


def scaled(weights: Floats, meaning: WeightsAre, name: str | None) -> Floats:
    """Return how many rows' worth of evidence each row is. No weight may be 0.

    Relative weights are made to add up to their effective sample size, (Σw)² / Σw².
    """
    if meaning == "relative" and len(weights):
        shares = (weights / weights.max()).clip(_LEAST_SHARE)
        # Summed exactly, so that every machine finds the same hash of the rows.
        return np.asarray(shares * (math.fsum(shares) / math.fsum(shares**2)))
    if (weights / _MOST_COPIES).sum() > 1:
        raise InputError(
            f"The weights in {name!r} count more than {_MOST_COPIES:,.0f} rows, which is the most "
            "that can be fitted. If they are not counts, give weights_are='relative'."
        )
    return weights


def weighed(response: Response, meaning: WeightsAre, name: str | None) -> Response:
    """Return a response whose weights are `scaled`."""
    weights = scaled(response.weights, meaning, name)
    unequal = None if (weights == 1).all() else weights
    return replace(response, row_weights=unequal, relative=meaning == "relative")
