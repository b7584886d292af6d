"""A class's label as the table's own object, and as JSON."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_forest.reading.spellings import text_of

#: Text, a number, a boolean, or an object of one of the kinds below.
type Label = Any


class _Kind(NamedTuple):
    type: type
    #: Returns the plain values that `build` takes as arguments.
    parts: Callable[[Any], list[Any]]
    build: Callable[..., Label]


def _moment(text: str, zone: str | None) -> pd.Timestamp:
    return pd.Timestamp(text).tz_convert(zone) if zone else pd.Timestamp(text)


def _end(end: Any) -> Any:
    return label_to_json(end.item() if isinstance(end, np.generic) else end)


# A datetime is also a date, so it comes first.
_KINDS = {
    "interval": _Kind(
        pd.Interval,
        lambda x: [_end(x.left), _end(x.right), x.closed],
        lambda left, right, closed: pd.Interval(
            label_from_json(left), label_from_json(right), closed
        ),
    ),
    "datetime": _Kind(
        datetime.datetime, lambda x: [x.isoformat(), getattr(x.tzinfo, "key", None)], _moment
    ),
    "date": _Kind(datetime.date, lambda x: [x.isoformat()], datetime.date.fromisoformat),
    "time": _Kind(datetime.time, lambda x: [x.isoformat()], datetime.time.fromisoformat),
    "duration": _Kind(datetime.timedelta, lambda x: [str(pd.Timedelta(x))], pd.Timedelta),
    "period": _Kind(
        pd.Period,
        lambda x: [x.ordinal, x.freqstr],
        lambda at, freq: pd.Period(ordinal=at, freq=freq),
    ),
    "decimal": _Kind(Decimal, lambda x: [str(x)], Decimal),
    "bytes": _Kind(bytes, lambda x: [x.hex()], bytes.fromhex),
}


def own_label(cell: Any) -> Label:
    """Return a cell as a label that can be saved. Objects of unknown kinds become text."""
    if isinstance(cell, str):
        return str.__str__(cell)  # Plain text, even of an enum or a NumPy string.
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    text = text_of(cell)
    if isinstance(cell, int | float | np.integer | np.floating):
        # One missing label turns a column of whole numbers into floats; the classes stay 0 and 1.
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return cell if any(isinstance(cell, kind.type) for kind in _KINDS.values()) else text


def label_order(label: Label) -> tuple[str, Label]:
    """Sort labels by value, with numbers first and each other type apart."""
    return "" if isinstance(label, int | float) else type(label).__name__, label


def label_to_json(label: Label) -> Any:
    """Write an object as its kind and parts. Text and numbers stay as they are."""
    for name, kind in _KINDS.items():
        if isinstance(label, kind.type):
            return {"kind": name, "parts": kind.parts(label)}
    return label


def label_from_json(content: Any) -> Label:
    """Undo `label_to_json`."""
    plain = isinstance(content, str | int | float)
    return content if plain else _KINDS[content["kind"]].build(*content["parts"])
