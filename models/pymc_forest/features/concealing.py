"""An encoding that can be handed on: it gives the same features, and quotes no training row."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pymc_forest.arguments import DIGITS
from pymc_forest.features import learning
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition, is_mask
from pymc_forest.features.encoding import FIRST_NUMBER, UNSEEN, Encoding
from pymc_forest.features.matching import masked
from pymc_forest.features.parsing import Table
from pymc_forest.features.thresholds.cuts import round_date, round_number
from pymc_forest.kernels.arrays import Bools, Floats

#: What is handed on names no level, and describes no leaf, that has fewer training rows.
LEAST_ROWS = 5


def concealed(binarizer: Binarizer, features: Bools, copies: Floats) -> Binarizer:
    """Mask the rare levels, and round the values that were some row's own.

    ``features`` are those of the training rows, and ``copies`` says how often each is repeated.
    """
    encodings = []
    for name, encoding in binarizer._fitted.items():
        if encoding.type == "category":
            rows = _level_rows(encoding, features[:, binarizer.feature_slice(name)], copies)
            encodings.append(_masked(encoding, rows < LEAST_ROWS))
        else:
            encodings.append(rounded(encoding))
    return binarizer._with(encodings)


def revealed(binarizer: Binarizer, table: Table) -> Binarizer:
    """Give the columns their true extremes back, and the masked levels their names.

    Levels stay masked unless the table's column has just those levels.
    """
    encodings = []
    for name, encoding in binarizer._fitted.items():
        column = table.columns[name].without(encoding.declared_missing)
        if encoding.span is not None:
            parsed = encoding.parse(column)
            if len(present := parsed[pd.notna(parsed)]):
                span = encoding.value(present.min()), encoding.value(present.max())
                encodings.append(replace(encoding, span=span))
        elif any(map(is_mask, encoding.levels)):
            levels = learning.levels_in(column, binarizer._options)
            pairs = zip(encoding.levels, levels, strict=False)
            if len(levels) == len(encoding.levels) and all(a == b or is_mask(a) for a, b in pairs):
                encodings.append(_renamed(encoding, levels))
    return binarizer._with(encodings)


def _level_rows(encoding: Encoding, features: Bools, copies: Floats) -> Floats:
    """Count each level's rows. One that the features do not tell from the others gets 0."""
    if encoding.is_numbered:
        numbers = features[:, :DIGITS] @ 2 ** np.arange(DIGITS)
        return np.bincount(numbers, copies, FIRST_NUMBER + len(encoding.levels))[FIRST_NUMBER:]
    rows, asked = np.zeros(len(encoding.levels)), []
    for test, answers in zip(encoding.tests, features.T, strict=True):
        if test.form == "member" and len(test.points) == 1:
            asked.append(int(test.points[0]))
            rows[asked[-1]] = copies[answers].sum()
    if len(rows) == 2 and len(asked) == 1 and not encoding.had_missing:
        rows[1 - asked[0]] = copies.sum() - rows.sum()
    return rows


def _masked(encoding: Encoding, rare: Bools) -> Encoding:
    patterns = encoding.answers(np.r_[UNSEEN, np.arange(len(encoding.levels))])
    as_unseen = (patterns[:, 1:] == patterns[:, :1]).all(axis=0)
    return _renamed(encoding, masked(encoding.levels, rare.tolist(), as_unseen.tolist()))


def _renamed(encoding: Encoding, levels: Sequence[str]) -> Encoding:
    names = dict(zip(encoding.levels, levels, strict=True))
    conditions = tuple(
        Condition(encoding.column, "equals", [levels[int(at)] for at in test.points])
        if test.form == "member"
        else condition
        for condition, test in zip(encoding.conditions, encoding.tests, strict=True)
    )
    return replace(
        encoding,
        conditions=conditions,
        levels=tuple(levels),
        pooled=tuple(names[level] for level in encoding.pooled),
        typical=None if encoding.typical is None else names[str(encoding.typical)],
    )


def rounded(encoding: Encoding) -> Encoding:
    """Drop the values beside each threshold, and round the extremes inwards."""
    encoding = replace(
        encoding, conditions=tuple(replace(c, gap=None) for c in encoding.conditions)
    )
    if encoding.span is None or encoding.typical is None:
        return encoding
    low, high, typical = map(encoding.point, (*encoding.span, encoding.typical))
    if low == high:
        value = encoding.value(_stand_in(encoding, typical, 0, 2 * typical))
        return replace(encoding, span=(value, value), typical=value)
    room = high / 10 - low / 10
    # An end stays within half of its own size, which is how a change of units is noticed.
    first = _round(encoding, low, low + min(room, abs(low) / 2))
    last = _round(encoding, high - min(room, abs(high) / 2), high)
    typical = _stand_in(encoding, typical, max(low, typical - room), min(high, typical + room))
    span = encoding.value(first), encoding.value(last)
    return replace(encoding, span=span, typical=encoding.value(typical))


def _round(encoding: Encoding, *ends: float) -> float:
    """Return the roundest value between two others, both included."""
    rounder = round_number if encoding.type == "number" else round_date
    low, high = sorted(ends)
    return rounder(low, high + 1 if isinstance(low, int) else math.nextafter(high, math.inf))


def _stand_in(encoding: Encoding, point: float, low: float, high: float) -> float:
    """Return a round value near a point, which answers every condition as the point does."""
    for _ in range(64):
        near = encoding.point(encoding.value(_round(encoding, low, high)))
        answers = encoding.answers(np.array([point, near], object))
        if np.array_equal(*answers.T):
            return near
        low, high = low / 2 + point / 2, high / 2 + point / 2
    return point  # a condition asks for this very value
