"""What is said of new rows that are beyond the training range of a column that matters."""

import warnings
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

from pymc_forest.errors import ConvergenceWarning
from pymc_forest.features.encoding import Encoding
from pymc_forest.features.parsing import Table
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import notify
from pymc_forest.posterior.predict import Predictor, spaced
from pymc_forest.posterior.record import Detached, Posterior, extent_of

# Rows that are like the training rows sometimes pass their extremes. That is let go if it is no
# less probable than this, and if they go no further than this share of the range.
_CHANCE, _NEAR = 0.01, 0.25
_ROUNDED = 1 / 8  # of its range, how far a fit without its rows may have drawn the ends inwards
_ROWS, _DRAWS = 32, 200  # with which it is tried whether a column matters
_CLEAR = 1.5  # it does if the change that it makes is so many posterior standard deviations
_MOST_R_HAT, _LEAST_DRAWS = 1.1, 20  # for chains to agree, and for that to be judged

_LINE = (
    "There the model's line goes on and its intervals widen, which assumes that the trend holds."
)
_FLAT = (
    "There the model predicts as it does at the end of that range, with intervals no wider. "
    "To follow a trend takes one of the lines of a fitted ProductForest."
)


def notify_beyond(fit: Posterior, table: Table, features: Bools) -> None:
    """Give one notice for the columns that have a line, and one for those that have none."""
    binarizer, predictor = fit.schema.binarizer, cache(lambda: Predictor.of(fit))
    found: dict[str, list[str]] = {_LINE: [], _FLAT: []}
    for encoding, rows in _beyond(fit, table):
        span, some = binarizer.feature_slice(encoding.column), rows[spaced(len(rows), _ROWS)]
        if not _matters(predictor().thinned(_DRAWS).spread, encoding, span, features[some]):
            continue
        has_line = _goes_on(fit, encoding, span, features[rows[:1]])
        low, high = encoding.span or ("", "")
        found[_LINE if has_line else _FLAT].append(f"{encoding.column!r} ({low} to {high})")
        if has_line and _disagree(fit, predictor().shown(features[rows[:1]])[:, 0]):
            warnings.warn(
                f"The chains disagree about how the trend in {encoding.column!r} goes on, so these "
                "forecasts have not settled. Call extend().",
                ConvergenceWarning,
                stacklevel=5,
            )
    for meaning, columns in found.items():
        if columns:
            notify(f"Some rows are beyond the training range of {' and '.join(columns)}. {meaning}")


def _beyond(fit: Posterior, table: Table) -> Iterator[tuple[Encoding, Ints]]:
    """Yield each column whose range some rows leave, with those rows, the furthest first."""
    binarizer, rows = fit.schema.binarizer, len(table.frame)
    ranged = [name for name, encoding in binarizer._fitted.items() if encoding.span]
    for encoding, parsed in binarizer._parsed(table, ranged):
        low, high = (float(encoding.point(end)) for end in encoding.span or ())
        values, width = np.where(pd.isna(parsed), low, parsed).astype(float), high - low
        distance = np.maximum(low - values, values - high)
        outside = np.flatnonzero(distance > _ROUNDED * width * isinstance(fit, Detached))
        # If new rows are like the training rows, how likely is it that so many of the most extreme
        # are all new ones?
        at_one_end = max(np.sum(values[outside] < low), np.sum(values[outside] > high))
        chance = (rows / (rows + extent_of(fit).rows)) ** at_one_end
        if len(outside) and (chance < _CHANCE or distance.max() > _NEAR * width):
            yield encoding, outside[np.argsort(-distance[outside], kind="stable")]


def _matters(predictor: Predictor, encoding: Encoding, span: slice, features: Bools) -> bool:
    """Say whether some rows' mean prediction clearly changes along a column's range."""
    (low, high), means, features = encoding.span or (0, 0), [], features.copy()
    for value in (low, low if encoding.typical is None else encoding.typical, high):
        features[:, span] = encoding.answers(np.array([encoding.point(value)], object)).T
        means.append(predictor.shown(features).mean(axis=1))
    changes = np.array(means) - np.roll(means, 1, axis=0)
    return bool((np.abs(changes.mean(axis=1)) > _CLEAR * changes.std(axis=1)).any())


def _goes_on(fit: Posterior, encoding: Encoding, span: slice, row: Bools) -> bool:
    """Say whether some ramp tells a row (1, feature) from one at either end of the range."""
    if not (effects := fit.plan.effects):
        return False
    rows = row.repeat(3, axis=0)
    ends = [encoding.point(end) for end in encoding.span or ()]
    rows[1:, span] = encoding.answers(np.array(ends, object)).T
    values = effects.ramps.values(rows)
    return bool((values[1:] != values[0]).any(axis=1).all())


def _disagree(fit: Posterior, draws: Floats) -> bool:
    """Compare the chains' ranks of (draw number, quantity). No diagnostic has seen such a row."""
    ranks = draws.argsort(axis=0).argsort(axis=0).reshape(*fit.draws.shape, -1)
    apart = ranks.var(axis=(0, 1)) > _MOST_R_HAT**2 * ranks.var(axis=1).mean(axis=0)
    return fit.draws.shape[1] >= _LEAST_DRAWS and bool(apart.any())
