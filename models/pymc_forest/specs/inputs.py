"""From the ``X`` of ``prior`` and ``term`` to an encoding, and a tensor of binary features."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable

from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Features
from pymc_forest.features.parsing import Table
from pymc_forest.graphs.recognition import NotStandardError, check_features, evaluate
from pymc_forest.messages import notify, quote
from pymc_forest.reading.frames import as_frame
from pymc_forest.reading.spellings import text_of
from pymc_forest.specs.structure import conditions_of

if TYPE_CHECKING:
    from pymc_forest.specs.base import Spec

_LEAST_THRESHOLDS = 31  # more than a fit may start from, as no outcome is there to refine them

_AS_BUILT = CheckAndRaise(
    InputError,
    "X must have the columns that the trees were built for, with no missing value, and with only "
    "0 and 1 in a column that had only those.",
)


def encode(
    name: str, spec: "Spec", X: Any, features: Any, *, of_term: bool
) -> tuple[Binarizer | Features, TensorVariable]:
    """Take zeros and ones as they are, and encode anything else.

    An encoded table becomes the data ``<name>_X``, and so do a term's zeros and ones.
    """
    X = _in_order(X, features)
    values = _numbers(X)
    if values is not None or isinstance(X, Variable):
        if len(shape := X.type.shape if values is None else values.shape) != 2:
            raise InputError(f"X must have shape (rows, features), not {shape}.")
        if values is None or _are_features(X, values, features, of_term):
            is_named = features is None and (of_term or isinstance(X, pd.DataFrame))
            names = getattr(X, "columns", None) if is_named else features
            encoding = _of_features(names, shape[1])
            if values is not None:
                own = encoding.features if isinstance(encoding, Binarizer) else encoding
                values = check_features(values, len(own.names))
            if isinstance(X, Variable):
                return encoding, X
            return encoding, pm.Data(f"{name}_X", values) if of_term else pt.as_tensor(values)
    table = values if isinstance(X, Variable) else X
    binarizer, parsed = _fitted(spec, table, features, of_term or spec._has_effects)
    if isinstance(X, Variable):
        return binarizer, _in_graph(X, binarizer, parsed)
    return binarizer, pm.Data(f"{name}_X", binarizer.transform(parsed))


def _in_order(X: Any, features: Any) -> Any:
    """Return a frame as pandas, in the order of the features if it has just their names."""
    if hasattr(X, "columns") and not isinstance(X, pd.DataFrame):
        X = as_frame(X)
    if isinstance(features, Binarizer):
        features = features.features if features.fitted else None
    if features is None or not (names := _names(X)):
        return X
    wanted = list(map(text_of, features.names if isinstance(features, Features) else features))
    return X.iloc[:, list(map(names.index, wanted))] if sorted(names) == sorted(wanted) else X


def _names(X: Any) -> list[str]:
    """Return the names of the columns, unless they are known only by position."""
    named = isinstance(X, pd.DataFrame) and not X.columns.equals(pd.RangeIndex(X.shape[1]))
    return list(map(text_of, X.columns)) if named else []


def _numbers(X: Any) -> np.ndarray | None:
    """Return the present values, or None if they are random or not all numbers."""
    try:
        values = evaluate(X, "X") if isinstance(X, Variable) else np.asarray(X)
        return values if values.dtype.kind in "biuf" else values.astype(float)
    except (NotStandardError, TypeError, ValueError):
        return None


def _are_features(X: Any, values: np.ndarray, features: Any, of_term: bool) -> bool:
    """Say whether some numbers are meant as binary features, and not as a table to encode."""
    binary = (values == 0) | (values == 1)
    if isinstance(features, Features):
        return True
    if isinstance(features, Binarizer):
        if not features.fitted:
            return False
        # A yes/no column and its feature have one name, so the features' own names come first.
        names, own = _names(X), list(map(text_of, features.features.names))
        if names != own and set(names) >= set(features.columns):
            return False
        if not names and binary.all() and (encoded := _encoded(values, features)) is not None:
            if encoded.shape != values.shape:
                return False
            if (encoded != values).any():
                notify(
                    f"X is taken as the Binarizer's features, {quote(own)}, but its zeros and ones "
                    f"could also be the columns {quote(features.columns)}, which mean something "
                    "else. To say which, give X as a DataFrame with those names."
                )
    if of_term or isinstance(X, pd.DataFrame):
        return bool(binary.all())
    # A stray value among zeros and ones is a mistake, which the check of features will name.
    return bool((2 * binary.sum(axis=0) >= len(values)).all())


def _encoded(values: np.ndarray, binarizer: Binarizer) -> np.ndarray | None:
    """Encode zeros and ones as a binarizer's columns, if those could have held them."""
    columns = binarizer.columns
    numbered = all(name.isdecimal() for name in columns)
    places = list(map(int, columns)) if numbered else range(len(columns))
    if not max(places) < values.shape[1] == len(columns) + numbered * len(binarizer.dropped):
        return None
    answers = []
    for place, encoding in zip(places, map(binarizer._encoding, columns), strict=True):
        try:
            points = np.array([encoding.point(0), encoding.point(1)])
        except InputError:
            return None
        low, high = map(encoding.point, encoding.span) if encoding.span else (0, 1)
        if low > 0 or high < 1:
            return None
        answers.append(encoding.answers(points)[:, values[:, place].astype(int)])
    return np.vstack(answers).T


def _of_features(features: Any, width: int | None) -> Binarizer | Features:
    if isinstance(features, Binarizer | Features):
        return features
    if features is None and width is None:
        raise InputError("The number of X's columns is not known. Name them with features=.")
    names = tuple(map(str, range(width or 0) if features is None else features))
    return Features(names, names)


def _fitted(spec: "Spec", table: Any, features: Any, effects: bool) -> tuple[Binarizer, Table]:
    binarizer = features if isinstance(features, Binarizer) else Binarizer()
    binarizer = binarizer._serving(effects=effects)
    if binarizer.fitted and isinstance(table, np.ndarray):
        named = not all(column.isdecimal() for column in binarizer.columns)
        features = binarizer.columns if named else None
        if named and table.shape[1] != len(binarizer.columns):
            raise InputError(
                f"X must have just the Binarizer's columns: {quote(binarizer.columns)}."
            )
    frame = binarizer._frame(table, None)
    if features is not None and not isinstance(features, Binarizer):
        if len(names := list(map(str, features))) != frame.shape[1]:
            raise InputError(f"X has {frame.shape[1]} columns, but features names {len(names)}.")
        frame = frame.set_axis(names, axis="columns")
    required = conditions_of(spec._structures)
    thresholds, parsed = spec._thresholds(*frame.shape, _LEAST_THRESHOLDS), Table(frame)
    return binarizer.fit(parsed, required=required, default_thresholds=thresholds), parsed


def _in_graph(X: TensorVariable, binarizer: Binarizer, present: Table) -> TensorVariable:
    """Ask a binarizer's questions of a tensor of numbers, so that its rows can be replaced."""
    place, spans, binary = [], [], np.zeros(len(present.columns), bool)
    for name in binarizer.columns:
        encoding, column = binarizer._encoding(name), list(present.columns).index(name)
        if encoding.type not in ("number", "yes_no") or encoding.expects_missing:
            raise InputError(f"Column {name!r} is not plain numbers. Give X as a table.")
        binary[column] = encoding.type == "yes_no"
        for form, points in encoding.tests:
            place.append(column)
            spans.append(
                [points]
                if form == "interval"
                else [(np.nextafter(p, -math.inf), p) for p in points]
            )
    X = _AS_BUILT(X, pt.eq(X.shape[1], len(binary)))
    is_known = pt.eq(X, 0) | pt.eq(X, 1) | (~pt.isnan(X) & ~binary)
    asked = _AS_BUILT(X, pt.all(is_known))[:, place][:, None]
    # A feature holds in any of its intervals, which repeat until all have as many.
    most = max(map(len, spans))
    low, high = np.array([np.resize(own, (most, 2)) for own in spans], float).T
    answers: TensorVariable = ((asked > low) & (asked <= high)).any(axis=1)
    if not np.array_equal(evaluate(answers, "X"), binarizer.transform(present)):
        raise InputError("The graph cannot ask this Binarizer's questions. Give X as a table.")
    return answers
