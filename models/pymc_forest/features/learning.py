"""Choosing one column's features from its training rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from pymc_forest.arguments import DIGITS
from pymc_forest.errors import InputError
from pymc_forest.features import inference
from pymc_forest.features.conditions import Condition
from pymc_forest.features.encoding import FIRST_NUMBER, UNSEEN, ColumnType, Encoding
from pymc_forest.features.options import Options
from pymc_forest.features.parsing import Column
from pymc_forest.features.thresholds.gaps import Gaps
from pymc_forest.kernels.arrays import Floats
from pymc_forest.reading import spellings
from pymc_forest.reading.cells import cells_of
from pymc_forest.reading.spellings import text_of

_MAX_LEVELS = 100
MOST_LEVELS = 2**DIGITS - FIRST_NUMBER  # that digits can number
# The levels of a column that has more than so many are numbered. The first is as many as a tree of
# the default depth has leaves. The second is for a model that gives each level an effect.
_MANY_LEVELS, _MANY_FOR_EFFECTS = 64, 20


def learn(
    column: Column,
    options: Options,
    thresholds: int,
    required: Sequence[Condition],
    for_effects: bool = False,
) -> Encoding | str:
    """Return a column's encoding, or the reason why it has no features."""
    name = column.name
    blank = _typed(column, options, required)
    parsed = blank.parse(column)
    filled = pd.notna(parsed)
    present, weights = parsed[filled], column.weights[filled]
    if not len(present):
        return replace(given(name, required), had_missing=True) if required else "empty"
    if blank.type == "ordered":
        column.refuse(parsed == UNSEEN, "which is not among its ordered levels. Add it to them.")
    encoding = _summarised(blank, present, weights, had_missing=len(present) < len(parsed))
    encoding = replace(encoding, unit=column.unit(blank.type)).declaring(column)
    _check_occurrence(encoding, present, required)
    gaps = Gaps(encoding, present, weights)
    constant = not len(gaps) and not encoding.had_missing
    copies = column.copies[filled]
    if reason := "constant" if constant else _reason_to_drop(encoding, present, copies, options):
        return encoding.adding(required) if required else reason
    if name in options.cuts or name in options.buckets:
        encoding = encoding.adding(_own_cuts(encoding, gaps, options))
    elif encoding.type == "category":
        encoding = _with_levels(encoding, present, weights, options, required)
        many = min(_MANY_FOR_EFFECTS, _MANY_LEVELS) if for_effects else _MANY_LEVELS
        if many < len(encoding.levels) <= MOST_LEVELS and not options.max_levels:
            encoding = encoding.with_digits()
    elif encoding.type == "yes_no":
        encoding = encoding.adding([Condition(name, "yes")] if present.any() else [])
    else:
        taken = {gaps.holding(c) for c in required if c.kind == "above"}
        free = [gap for gap in gaps.spaced(thresholds) if gap not in taken]
        encoding = encoding.adding(map(gaps.threshold, free))
    # A lone level, as in a column of "x" and blanks, already says which rows are missing.
    lone = not len(gaps) and any(t.form == "member" for t in encoding.tests)
    if encoding.had_missing and not lone:
        encoding = encoding.adding([Condition(name, "missing")])
    encoding = encoding.adding(required)
    return encoding if encoding.conditions else "every level is rare"


def learn_only(column: Column, options: Options, required: Sequence[Condition]) -> Encoding:
    """Return an encoding that asks nothing but the required conditions."""
    learned = learn(column, options, 1, required)
    assert isinstance(learned, Encoding), "a required column is never dropped"
    return replace(learned, conditions=(), pooled=(), shares=()).adding(required)


def given(name: str, conditions: Sequence[Condition]) -> Encoding:
    """Return the encoding that asks these conditions, knowing nothing else of the column."""
    bounds = [
        value
        for condition in conditions
        if condition.kind in ("above", "between")
        for value in condition.values
        if value is not None
    ]
    words = [b for b in bounds if isinstance(b, str) and spellings.read_number(b) is None]
    if any(condition.kind == "yes" for condition in conditions):
        return Encoding(name, "yes_no").adding(conditions)
    if words and spellings.TIME.readings(words):
        return Encoding(name, "time").adding(conditions)
    if words and not spellings.DATE.readings(words):
        raise InputError(
            f"Without training rows, the order of the levels of column {name!r} is unknown, so "
            f"{words[0]!r} cannot be a threshold. List the levels with equals=(...) instead."
        )
    if bounds:
        return Encoding(name, "date" if words else "number").adding(conditions)
    levels = sorted({text_of(value) for condition in conditions for value in condition.values})
    return Encoding(name, "category", levels=tuple(levels)).adding(conditions)


def levels_in(column: Column, options: Options) -> tuple[str, ...]:
    """Return the levels that a column would be learned with."""
    return _typed(column, options, ()).levels


def _typed(column: Column, options: Options, required: Sequence[Condition]) -> Encoding:
    """Settle the type and the levels."""
    name = column.name
    chosen = options.types.get(name)
    if isinstance(chosen, list):
        return Encoding(name, "ordered", levels=tuple(chosen))
    kind: ColumnType = chosen or inference.infer_type(column)
    cut = name in options.cuts or name in options.buckets
    if cut and not chosen and kind in ("yes_no", "category"):
        kind = "number"
    ordered = any(condition.kind in ("above", "between") for condition in required)
    if ordered and not chosen and kind == "category" and column.is_numeric:
        kind = "number"
    if kind == "category":
        texts = column.cells.texts
        # Numbers that are declared to be a category come as text, and so does NA among them.
        if chosen and column.filled.texts and True in column.readings(spellings.NUMBER):
            texts = column.filled.texts
        numbers = spellings.read_numbers(texts)
        order = sorted(zip(texts if numbers is None else numbers, texts, strict=True))
        return Encoding(name, kind, levels=tuple(text for _, text in order))
    if kind != "ordered":
        return Encoding(name, kind)
    if not isinstance(dtype := column.series.dtype, pd.CategoricalDtype):
        raise InputError(
            f"The order of the levels of column {name!r} is unknown. List them from lowest to "
            f"highest: types={{{name!r}: ['low', 'medium', 'high']}}."
        )
    return Encoding(name, kind, levels=tuple(cells_of(pd.Series(dtype.categories)).texts))


def _summarised(
    encoding: Encoding, present: Floats, weights: Floats, *, had_missing: bool
) -> Encoding:
    if encoding.type in ("category", "yes_no"):
        typical = float(np.bincount(present.astype(np.intp), weights).argmax())
    elif (weights == 1).all():
        typical = np.partition(present, middle := (len(present) - 1) // 2).item(middle)
    else:
        below = weights[order := np.argsort(present)].cumsum()
        typical = present.item(order[np.searchsorted(below, below[-1] / 2)])
    span = None
    if encoding.type in ("number", "date", "time"):
        span = (encoding.value(present.min()), encoding.value(present.max()))
    return replace(encoding, span=span, typical=encoding.value(typical), had_missing=had_missing)


def _check_occurrence(encoding: Encoding, present: Floats, required: Sequence[Condition]) -> None:
    if encoding.span is None:
        return
    for condition in required:
        test = encoding.test(condition)
        if (
            test.form == "member"
            and not np.isin(present, np.array(test.points, present.dtype)).any()
        ):
            raise InputError(
                f"Column {encoding.column!r} never has the value {condition.value!r}. It runs "
                f"from {encoding.span[0]} to {encoding.span[1]}; use above= for a threshold."
            )


def _reason_to_drop(
    encoding: Encoding, present: Floats, copies: Floats, options: Options
) -> str | None:
    name = encoding.column
    if name in options.columns:
        return None
    if encoding.type == "number" and inference.is_numeric_identifier(name, present, copies.sum()):
        return "looks like an identifier"
    if encoding.type == "category":
        counts = np.bincount(present.astype(np.intp), copies).astype(np.float64)
        if inference.is_text_identifier(name, counts):
            prose = np.mean([level.count(" ") for level in encoding.levels]) >= 3
            return "looks like free text" if prose else "looks like an identifier"
    return None


def _own_cuts(encoding: Encoding, gaps: Gaps, options: Options) -> list[Condition]:
    name = encoding.column
    if name in options.cuts:
        return [Condition(name, "above", cut) for cut in options.cuts[name]]
    buckets = options.buckets[name]
    if isinstance(buckets, int):
        points = gaps.bucket_edges(buckets - 1)
    else:
        points = sorted({encoding.point(edge) for edge in buckets})
    edges = [None, *(encoding.value(point) for point in points), None]
    return [Condition(name, "between", ends) for ends in pairwise(edges)] if points else []


def _with_levels(
    encoding: Encoding,
    present: Floats,
    weights: Floats,
    options: Options,
    required: Sequence[Condition],
) -> Encoding:
    if any(condition.kind == "digit" for condition in required):  # it identifies groups
        return encoding
    name, levels = encoding.column, encoding.levels
    counts = np.bincount(present.astype(np.intp), weights, len(levels))
    if len(levels) == 2 and not encoding.had_missing:
        # One feature says it all. Naming the rarer level sends unseen ones with the commoner.
        if any(condition.kind == "equals" and len(condition.values) == 1 for condition in required):
            return encoding
        return encoding.adding([Condition(name, "equals", levels[1 - int(counts.argmax())])])
    least = options.min_level_rows or min(5, math.ceil(weights.sum() / 20))
    commonest = np.argsort(-counts, kind="stable")[: options.max_levels or _MAX_LEVELS]
    common = {levels[index] for index in commonest if counts[index] >= least}
    rare = tuple(level for level in levels if level not in common)
    conditions = [Condition(name, "equals", level) for level in common]
    if rare and (common or len(rare) == 1):
        conditions.append(Condition(name, "equals", rare))
    return replace(encoding, pooled=rare if common and len(rare) > 1 else ()).adding(conditions)
