"""The saved form of a table's encoding. Every later release must read it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any, get_args

from pymc_forest.arguments import DIGITS
from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition, are_shares
from pymc_forest.features.encoding import ColumnType, Encoding
from pymc_forest.features.options import Options
from pymc_forest.features.parsing import Unit
from pymc_forest.features.rulers import Ruler

VERSION = 3
#: What a column of version 1 means by the entries that it lacks.
_BEFORE_VERSION_2: dict[str, Any] = {"shares": [], "declared_missing": [], "unit": None}


def entry(content: Any, key: str, kind: Any) -> Any:
    """Return an entry of saved content, checking that it is there and of the right type."""
    if not isinstance(content, Mapping) or key not in content:
        raise InputError(f"The entry {key!r} is absent.")
    if not isinstance(content[key], kind):
        raise InputError(f"The entry {key!r} cannot be a {type(content[key]).__name__}.")
    return content[key]


def binarizer_to_dict(binarizer: Binarizer) -> dict[str, Any]:
    """Return the options and the encoding as plain JSON values."""
    encodings = binarizer._encodings
    return {
        "version": VERSION,
        "options": asdict(binarizer._options),
        "columns": None if encodings is None else list(map(_encoding_to_dict, encodings.values())),
        "dropped": binarizer.dropped,
        "widths": list(binarizer._widths),
        "groups": list(binarizer._groups),
    }


def binarizer_from_dict(content: Mapping[str, Any]) -> Binarizer:
    """Undo `binarizer_to_dict`, checking all of the content."""
    try:
        version = entry(content, "version", int)
        if 1 <= version <= VERSION:
            return _binarizer(content, version)
    except InputError as error:
        raise InputError(f"The saved encoding is damaged. {error}") from error
    raise InputError(
        f"The saved encoding has version {version}, but this release reads up to {VERSION}. "
        "Upgrade pymc-forest."
    )


def _binarizer(content: Mapping[str, Any], version: int) -> Binarizer:
    options = entry(content, "options", Mapping)
    binarizer = Binarizer(**{f.name: entry(options, f.name, object) for f in fields(Options)})
    if (columns := entry(content, "columns", list | None)) is None:
        return binarizer
    encodings = [_encoding_from_dict(column, version) for column in columns]
    dropped = entry(content, "dropped", Mapping)
    names = [encoding.column for encoding in encodings] + list(dropped)
    if len(set(names)) < len(names):
        raise InputError("A column is listed twice.")
    binarizer._dropped = {name: entry(dropped, name, str) for name in dropped}
    binarizer._widths = tuple(entry(content, "widths", list)) if version > 1 else ()
    if not all(isinstance(width, int) for width in binarizer._widths):
        raise InputError("A width is not a whole number.")
    binarizer._groups = tuple(entry(content, "groups", list)) if version > 2 else ()
    numbered = [encoding.column for encoding in encodings if encoding.is_numbered]
    if not all(name in numbered for name in binarizer._groups):
        raise InputError("A column of groups has no numbers for its levels.")
    return binarizer._with(encodings)


def _encoding_to_dict(encoding: Encoding) -> dict[str, Any]:
    """Return an encoding as plain JSON values, with levels and dates as text."""
    content = {field.name: getattr(encoding, field.name) for field in fields(encoding)}
    content["name"] = content.pop("column")
    content["conditions"] = [condition.to_dict() for condition in encoding.conditions]
    return {key: list(v) if isinstance(v, tuple) else v for key, v in content.items()}


def _encoding_from_dict(content: Any, version: int) -> Encoding:
    """Rebuild an encoding, refusing one that contradicts itself."""
    if version == 1 and isinstance(content, Mapping):
        content = {**content, **_BEFORE_VERSION_2}
    ruler = entry(content, "ruler", list | None) if version > 2 else None
    if ruler is not None and not (
        len(ruler) == len(Ruler._fields)
        and all(isinstance(value, float) and math.isfinite(value) for value in ruler)
        and ruler[1] > 0
    ):
        raise InputError(f"The ruler {ruler!r} is not an origin, a step and a reach.")
    span = entry(content, "span", list | None)
    encoding = Encoding(
        column=entry(content, "name", str),
        type=entry(content, "type", str),
        conditions=tuple(map(Condition.from_dict, entry(content, "conditions", list))),
        levels=tuple(entry(content, "levels", list)),
        pooled=tuple(entry(content, "pooled", list)),
        span=None if span is None else tuple(span),
        typical=entry(content, "typical", str | int | float | None),
        had_missing=entry(content, "had_missing", bool),
        shares=tuple(entry(content, "shares", list)),
        declared_missing=tuple(entry(content, "declared_missing", list)),
        unit=entry(content, "unit", str | None),
        ruler=None if ruler is None else Ruler(*ruler),
    )
    if fault := _fault(encoding):
        raise InputError(f"Column {encoding.column!r} has {fault}.")
    return encoding


def _fault(encoding: Encoding) -> str | None:
    levels, span = encoding.levels, encoding.span
    if encoding.type not in get_args(ColumnType):
        return f"the unknown type {encoding.type!r}"
    if not all(
        isinstance(level, str) for level in levels + encoding.pooled + encoding.declared_missing
    ):
        return "a level that is not text"
    if encoding.unit not in (None, *get_args(Unit)):
        return f"the unknown unit {encoding.unit!r}"
    if len(set(levels)) < len(levels) or (levels and not encoding.has_levels):
        return "levels that repeat or do not suit its type"
    if {condition.column for condition in encoding.conditions} != {encoding.column}:
        return "no conditions, or those of another column"
    if list(encoding.tests) != sorted(set(encoding.tests)):
        return "conditions that repeat or are out of order"
    if not set(encoding.pooled) <= set(levels) or (
        encoding.pooled and encoding.pooled_test not in encoding.tests
    ):
        return "pooled levels without a feature"
    digits = [test.points for test in encoding.tests if test.form == "digit"]
    spellable = ("number", "date") if encoding.ruler else ("category",)
    if (digits or encoding.ruler) and (
        encoding.type not in spellable or digits != [(at,) for at in range(DIGITS)]
    ):
        return "digits that do not spell a level's number, or a value on a ruler"
    if encoding.shares and not are_shares(encoding.shares, [c.column for c in encoding.conditions]):
        return "shares that are not one for each condition, summing to 1"
    for c in encoding.conditions:
        if c.least is not None and not (
            c.kind == "above" and 0 < encoding.point(c.least) - encoding.point(c.value) <= 1
        ):
            return f"a threshold that is not {c.name!r}, as it is worded"
    for ends in (e for e in [span, *(c.gap for c in encoding.conditions)] if e is not None):
        if (
            not isinstance(ends, list | tuple)
            or len(ends) != 2
            or encoding.point(ends[0]) > encoding.point(ends[1])
        ):
            return f"the range {ends!r}"
    if encoding.typical is not None:
        encoding.point(encoding.typical)
    return None
