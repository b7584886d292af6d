"""What a page that is handed on may say: nothing that stands for only a few training rows."""

from dataclasses import fields, replace
from typing import NamedTuple, Self

import numpy as np

from pymc_forest.analysis.columns import EncodedColumn, columns_of
from pymc_forest.families.response import sample_copies
from pymc_forest.features.concealing import LEAST_ROWS
from pymc_forest.features.conditions import Condition
from pymc_forest.features.encoding import Encoding
from pymc_forest.features.levels import Level, levels_of
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import count, percent, plain
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.samples import CHECKED_ROWS
from pymc_forest.report.summary import describe_outcomes

_QUOTES = {"'", '"'}


class Unnamed(str):
    """What stands in place of a rare class's name. Tables and pictures leave such a class out."""

    __slots__ = ()


def _rare_classes(record: Record) -> Bools:
    response = record.training.response
    own, classes = record.family.strata(response)
    return np.bincount(own, response.repeats, classes) < LEAST_ROWS


def is_too_small(record: Record) -> bool:
    """Say whether all that a fit tells is about a handful of rows."""
    response = record.training.response
    if record.family.is_censored:  # only the rows whose event was seen count
        return bool(response.repeats @ (response.values >= 0) < LEAST_ROWS)
    return bool(np.sum(~_rare_classes(record)) < (2 if record.family.classes else 1))


def without_rare_names(record: Record) -> Record:
    """Return the same fit, with other names for its rare levels and classes."""
    schema, family = record.concealed().schema, record.family
    encodings = dict(schema.binarizer._fitted)
    for name, encoding in encodings.items():
        if encoding.type == "ordered":
            column = EncodedColumn.of(schema.binarizer, name)
            sizes = column.sizes(record, record.training.response.repeats)
            common = {x.label for x, n in zip(column.levels, sizes, strict=True) if n >= LEAST_ROWS}
            encodings[name] = _by_position(encoding, common)
    classes = tuple(
        Unnamed(f"rare class {at + 1}") if rare else label
        for at, (label, rare) in enumerate(zip(family.classes, _rare_classes(record), strict=False))
    )
    family = replace(family, classes=classes)
    schema = replace(
        schema,
        binarizer=schema.binarizer._with(encodings.values()),
        target=replace(schema.target, classes=classes),
        family=family,
    )
    return replace(record, schema=schema, plan=replace(record.plan, family=family))


def _by_position(encoding: Encoding, common: set[str]) -> Encoding:
    """Call the other levels of an ordered column by their places."""
    names = [x if x in common else f"(level {at + 1})" for at, x in enumerate(encoding.levels)]

    def renamed(condition: Condition) -> Condition:
        values = [None if v is None else names[int(encoding.point(v))] for v in condition.values]
        value = values[0] if len(values) == 1 else values or None
        return Condition(condition.column, condition.kind, value)

    conditions = tuple(map(renamed, encoding.conditions))
    return replace(encoding, levels=tuple(names), conditions=conditions, span=None)


def outcome_words(record: Record) -> str:
    """Describe the outcomes, without the shares of the rare classes."""
    if not (rare := _rare_classes(record)).any():
        return describe_outcomes(record)
    shares = zip(record.family.classes, record.family.centre(record.training.response), strict=True)
    named = (f"{plain(c)} ({percent(s)})" for c, s in shares if not isinstance(c, Unnamed))
    others = count(int(rare.sum()), "other")
    return f"The classes are {', '.join(named)} and {others} of fewer than {LEAST_ROWS} rows."


def model_words(record: Record) -> str:
    """Write the model, without the arguments that hold text: a given split can name any value."""
    spec = record.spec
    given = {f.name: repr(v) for f in fields(spec) if (v := getattr(spec, f.name)) != f.default}
    shown = (f"{name}={'…' if _QUOTES & {*value} else value}" for name, value in given.items())
    return f"{type(spec).__name__}({', '.join(shown)})"


class Shown(NamedTuple):
    """A column as the page shows it. Small intervals are joined, other small levels left out."""

    column: EncodedColumn
    conditions: list[Condition]  # those that part its levels

    @classmethod
    def of(
        cls, record: Record, column: EncodedColumn, repeats: Floats, least: float = LEAST_ROWS
    ) -> Self:
        """Count each training row as so many, and join intervals until they have ``least``."""
        encoding = record.schema.binarizer._encoding(column.name)
        sizes = column.sizes(record, repeats)
        patterns = np.array([x.pattern for x in column.levels])
        kept = _enough_apart(encoding, patterns, sizes, least)
        conditions = [encoding.conditions[at] for at in kept]
        if not column.scale:
            levels = [x for x, size in zip(column.levels, sizes, strict=True) if size >= LEAST_ROWS]
            return cls(replace(column, levels=levels), conditions)
        # Without a span, the outermost intervals do not end at some row's own value.
        coarse = levels_of(replace(encoding, conditions=tuple(conditions), span=None))
        from_middle = np.abs(sizes.cumsum() - (sizes + sizes.sum()) / 2)
        pools, scale = dict[Level, Bools](), 0
        for level in coarse:
            parts = np.flatnonzero((patterns[:, kept] == level.pattern).all(axis=1))
            if sizes[parts].sum() >= LEAST_ROWS:
                # Predictions are made for one part: the largest, but never a few outlying rows.
                large = sizes[parts] * (sizes[parts] >= LEAST_ROWS)
                part = parts[np.lexsort([from_middle[parts], -large])[0]]
                pools[replace(level, pattern=patterns[part])] = patterns[parts]
                scale += int(parts[0] < column.scale)
        return cls(replace(column, levels=list(pools), scale=scale, pools=pools), conditions)


def shown_columns(record: Record, *, checked: bool) -> dict[str, Shown]:
    """List the columns, for figures about all training rows or about those that are checked."""
    response, repeats = record.training.response, record.training.response.repeats
    if checked:
        picks = np.bincount(sample_copies(response, CHECKED_ROWS), minlength=len(response))
        repeats = np.minimum(repeats, picks)
    return {column.name: Shown.of(record, column, repeats) for column in columns_of(record)}


def _enough_apart(encoding: Encoding, patterns: Bools, sizes: Floats, least: float) -> list[int]:
    """Take a column's conditions in turn, and keep each that sets enough rows apart."""
    forms = [test.form for test in encoding.tests]
    kept = [at for at, form in enumerate(forms) if form == "missing"]
    part = patterns[:, kept].sum(axis=1)
    for at in (at for at, form in enumerate(forms) if form in ("interval", "member")):
        sides = np.bincount(2 * part + patterns[:, at], sizes, 2 * part.max() + 2).reshape(-1, 2)
        parted = sides[sides.all(axis=1)]
        if len(parted) and parted.min() >= least:
            kept.append(at)
            part = np.unique(2 * part + patterns[:, at], return_inverse=True)[1]
    return sorted(kept)
