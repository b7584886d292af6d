"""Rows that are copies of others, as after a careless join or oversampling.

A model takes each copy for new evidence. It then finds too little noise, and a row that is left out
is still there. But a table of a few coarse columns repeats by chance, and there every row counts.
So copies are dropped only when they agree in more detail than any two different rows come near.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd

from pymc_forest.families.response import Response
from pymc_forest.features import inference
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.parsing import Column
from pymc_forest.kernels.arrays import Bools, Ints
from pymc_forest.messages import notify
from pymc_forest.posterior.inputs.outcomes import Labelled

_LEAST_REPEATED, _LEAST_SHARE = 10, 0.02  # different rows that recur, and copies among all rows
_NEAR_MISSES = 0.25  # for each row that recurs, so many different rows may agree in the details
_UNEVEN = 2.5  # the median gap between values over the lowest decile: 1 on a grid, 6.6 at random
_BEYOND_CHANCE = 10  # chance must give this many times more alike rows with unlike outcomes
_COMMON = 5  # times the usual number of copies; such a row, all zeros say, recurs in its own right


def without_copies(labelled: Labelled, binarizer: Binarizer) -> Labelled:
    """Drop the copies, if chance cannot explain them. Rows with weights are taken as given."""
    if labelled.row_weights is not None:
        return labelled
    frame, response = labelled.predictors, labelled.response
    pattern = _patterns(_outcomes(response), len(frame))
    columns, codes = list[Column](), list[Ints]()
    for name in frame.columns:
        if pattern.max() + 1 > (1 - _LEAST_SHARE) * len(frame):
            return labelled
        own = _codes(column := Column(frame[name]))
        if _is_compared(column, own, binarizer):
            columns.append(column)
            codes.append(own)
            pattern = _patterns([pattern, own], len(frame))
    kept = _originals(pattern)
    if np.mean(~kept) < _LEAST_SHARE or not _are_copies(pattern, columns, codes, response):
        return labelled
    notify(
        f"Dropped {np.sum(~kept):,} of {len(kept):,} rows that repeat earlier ones more exactly "
        "than chance allows, since copies would make the fit too sure. If each was really "
        "observed, add a column of ones and name it with row_weights."
    )
    return labelled._replace(
        predictors=frame[kept], response=response[kept], cells=labelled.cells[kept]
    )


def originals(frame: pd.DataFrame, response: Response) -> Bools:
    """Mark the rows that `without_copies` keeps, once it has found copies."""
    codes = (_codes(Column(frame[name])) for name in frame.columns)
    return _originals(_patterns([*_outcomes(response), *codes], len(frame)))


def _originals(pattern: Ints) -> Bools:
    """Keep the first of each row's copies, and of a common row its share among the others."""
    counts = np.bincount(pattern)
    usual = counts <= _COMMON * np.median(counts[counts > 1] if counts.max() > 1 else 1)
    most = np.where(usual, 1, np.ceil(counts / counts[usual].mean()))
    return np.asarray(pd.Series(pattern).groupby(pattern).cumcount() < most[pattern])


def _codes(column: Column) -> Ints:
    codes = pd.factorize(column.series)[0] if column.is_numeric else column.cells.codes
    return codes.astype(np.int64) + 1


def _outcomes(response: Response) -> Iterator[Ints]:
    """Yield codes for the outcome, and for whatever comes with it, such as an exposure."""
    return (pd.factorize(own)[0] for own in vars(response).values() if isinstance(own, np.ndarray))


def _patterns(codes: Iterable[Ints], rows: int) -> Ints:
    """Number the different combinations of some codes."""
    pattern = np.zeros(rows, np.int64)
    for own in codes:
        pattern = pd.factorize(pattern * (own.max() + 1) + own)[0]
    return pattern


def _is_compared(column: Column, codes: Ints, binarizer: Binarizer) -> bool:
    """Copies may have been numbered afresh, in a column that the model will not use."""
    if binarizer.fitted:
        return column.name in binarizer.columns
    if column.name in binarizer._options.columns or codes.max() < len(codes):
        return True
    if (kind := inference.infer_type(column)) == "number" and column.is_numeric:
        return not inference.is_numeric_identifier(column.name, column.numbers(), len(codes))
    return kind != "category"


def _are_copies(
    pattern: Ints, columns: Sequence[Column], codes: Sequence[Ints], response: Response
) -> bool:
    """Look for details that different rows hardly ever share: a measurement, or many columns."""
    first, repeated = np.unique(pattern, return_index=True)[1], np.sum(np.bincount(pattern) > 1)
    if repeated < _LEAST_REPEATED:
        return False

    def tell_apart(some: Iterable[Ints]) -> bool:
        """Say whether these columns alone tell nearly all the different rows apart."""
        different = _patterns((own[first] for own in some), len(first)).max() + 1
        return bool(len(first) - different <= _NEAR_MISSES * repeated)

    def is_measured(values: np.ndarray) -> bool:
        """Say whether a number tells the rows apart, and lies on no grid as an identifier would."""
        if not tell_apart([pd.factorize(values)[0] + 1]):
            return False
        gaps = np.diff(np.unique(values[np.isfinite(values)]).astype(float))
        return bool(np.median(gaps) > _UNEVEN * np.quantile(gaps, 0.1))

    alike, outcome = _patterns(codes, len(pattern)), pd.factorize(response.values)[0]
    disputed = np.sum(np.bincount(alike[first]) > 1)  # sets of alike rows whose outcomes differ
    if disputed and is_measured(response.values):
        return True
    by_detail = sorted(codes, key=np.max)  # dealt into two halves, each of which must suffice
    numbers = (c.series.to_numpy(float, na_value=np.nan) for c in columns if c.is_numeric)
    if not (
        all(tell_apart(by_detail[half::2]) for half in (0, 1)) or any(map(is_measured, numbers))
    ):
        return False
    # Rows may share every detail because they are of one store. Their outcomes then differ.
    shares, sets = np.bincount(outcome) / len(outcome), np.bincount(np.bincount(alike))
    expected = sum(sets[size] * (1 - np.sum(shares**size)) for size in np.flatnonzero(sets))
    return bool(expected >= _BEYOND_CHANCE * max(int(disputed), 1))
