"""A column of any dtype as floats: numbers, seconds, 0 and 1, or positions among levels."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.errors import InputError
from pymc_forest.features.matching import TRUTH, match_levels
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import notify
from pymc_forest.reading import notes
from pymc_forest.reading.cells import Cells, cells_of, floats_of, is_numeric, without_declared
from pymc_forest.reading.frames import with_plain_dtype
from pymc_forest.reading.spellings import (
    DATE,
    NUMBER,
    PLACEHOLDERS,
    TIME,
    WIDE,
    Notation,
    Readings,
    are_stopwatch_times,
    exactly,
    has_zone,
    is_short_time,
    seconds_of,
    text_of,
)

Unit = Literal["none", "UTC", "seconds"]


class Column:
    """A table's column. Its text is reduced and parsed once, however often it is asked for."""

    def __init__(self, series: pd.Series, weights: Floats | None = None) -> None:
        series = with_plain_dtype(series)
        self.weights = np.ones(len(series)) if weights is None else weights  # the rows' own
        self.series, self.name, self.is_numeric = series, str(series.name), is_numeric(series)
        self._readings: dict[Notation, Readings] = {}
        self._cautioned = False

    @cached_property
    def copies(self) -> Floats:
        """How often each row is repeated. Fractional weights say nothing of that."""
        return np.ones(len(self.weights)) if (self.weights % 1).any() else self.weights

    @cached_property
    def cells(self) -> Cells:
        """The different texts."""
        return cells_of(self.series)

    @cached_property
    def filled(self) -> Cells:
        """The different texts, without those that stand in for a value, such as "unknown"."""
        return self.cells.without(PLACEHOLDERS)

    def readings(self, notation: Notation) -> Readings:
        """Return the values of the `filled` texts under each convention that fits them all."""
        if notation not in self._readings:
            self._readings[notation] = notation.readings(self.filled.texts)
        return self._readings[notation]

    def without(self, declared: Sequence[str]) -> "Column":
        """Return the column with some values taken as missing."""
        series = without_declared(self.series, declared)
        return self if series is self.series else Column(series, self.weights)

    @property
    def declared_missing(self) -> tuple[str, ...]:
        """What its table was read without, unless the column has been given such values since."""
        declared = self.series.attrs.get(notes.DECLARED_MISSING, ())
        return tuple(text for text in declared if self.without([text]) is self)

    def unit(self, kind: str) -> Unit:
        """Return what the values, read as this type, are measured in, if the column says."""
        if kind == "time":
            return "seconds" if are_stopwatch_times(self.filled.texts) else "none"
        if kind != "date":
            lengths = (
                self.series.dtype.kind == "m"
                or pd.api.types.infer_dtype(self.series) == "timedelta"
            )
            return "seconds" if lengths and kind == "number" else "none"
        if self.series.dtype.kind != "M":
            return "UTC" if has_zone(self.filled.texts) else "none"
        noted = self.name in self.series.attrs.get(notes.ZONED, ())
        return "UTC" if noted or getattr(self.series.dtype, "tz", None) else "none"

    def texts_in(self, rows: Bools) -> list[str]:
        """Return the different texts of some rows."""
        return [self.cells.texts[code] for code in np.unique(self.cells.codes[rows]) if code >= 0]

    def refuse(self, wrong: Bools, reason: str) -> None:
        """Raise an error that names the first wrong cell, if there is one."""
        if wrong.any():
            row = int(np.argmax(wrong))
            others = f" (and {wrong.sum() - 1:,} more like it)" if wrong.sum() > 1 else ""
            cell = self.series.iloc[row]
            shown = "no value" if pd.isna([cell]).all() else repr(text_of(cell)[:60])
            raise InputError(
                f"Column {self.name!r} has {shown} in the row "
                f"with index {self.series.index[row]}{others}, {reason}"
            )

    def truths(self) -> Floats:
        """Read yes and no as 1 and 0, with NaN where missing."""
        if self.is_numeric:
            values = floats_of(self.series)
        else:
            values = self.filled.spread([TRUTH.get(t.casefold(), -1) for t in self.filled.texts])
        wrong = (values != 0) & (values != 1) & ~np.isnan(values)
        self.refuse(wrong, "but it is a yes/no column. Use 1/0, yes/no or true/false.")
        return values

    def numbers(self) -> Floats:
        """Read finite numbers, with NaN where missing. Durations become seconds."""
        if self.series.dtype.kind == "m":
            return floats_of(self.series.dt.total_seconds())
        values = floats_of(self.series) if self.is_numeric else self._parsed(NUMBER)
        self.refuse(np.isinf(values), "an infinite value. Use a finite number, or leave it empty.")
        return values

    def exact_numbers(self) -> NDArray[Any]:
        """Read as `numbers` does, but into Python objects if a float would round whole ones."""
        values = self.numbers()
        if self.series.dtype.kind in "fm" or not (np.abs(values) >= WIDE).any():
            return values
        exact = map(
            exactly, self.filled.texts, self.readings(NUMBER)[max(self.readings(NUMBER))].tolist()
        )
        return np.array([*exact, np.nan], dtype=object).take(self.filled.codes)

    def times(self, unit: Unit | None) -> Floats:
        """Read times as seconds, with NaN where missing. In the unit "seconds", 9:30 is mm:ss."""
        values, cells = self._parsed(TIME), self.filled
        if (unit or self.unit("time")) != "seconds":
            return values
        return values / cells.spread([60 if is_short_time(text) else 1 for text in cells.texts])

    def dates(self) -> Floats:
        """Read dates as seconds since 1970, with NaN where missing."""
        return seconds_of(self.series) if self.series.dtype.kind == "M" else self._parsed(DATE)

    def positions(
        self, levels: Sequence[str], blanks: frozenset[str], but: Collection[str] = ()
    ) -> Floats:
        """Read positions among the levels: NaN for blanks, as in `Cells.without`, or else -1."""
        texts = self.cells.texts
        return self.cells.spread(
            [
                (np.nan if text.casefold() in blanks and text not in but else -1)
                if at is None
                else at
                for text, at in zip(texts, match_levels(texts, levels), strict=True)
            ]
        )

    def _parsed(self, notation: Notation) -> Floats:
        """Accept the text if the conventions that fit it leave no doubt."""
        cells, readings, noun = self.filled, self.readings(notation), notation.noun
        # Outside a file, 1.234 has no rival reading: it is how Python writes the number.
        if len(readings) == 2 and (notation is DATE or any("," in text for text in cells.texts)):
            self.refuse(
                cells.spread(readings[True] != readings[False]) == 1,
                f"which can be read as two different {noun}s. Convert the column, or read the "
                f"file with read_table and {notation.option}.",
            )
        if readings:
            values = readings[max(readings)]
            if not self._cautioned and (caveat := notation.caveat(cells.texts, values)):
                notify(f"Column {self.name!r} has {cells.texts[caveat[0]]!r}, {caveat[1]}")
            self._cautioned = True
            return cells.spread(values)
        for code, text in enumerate(cells.texts):
            if not notation.readings([text]):
                self.refuse(
                    cells.codes == code,
                    f"which is not a {noun}. Correct it, or read it as missing with "
                    f"missing=[{text[:60]!r}] (--missing). If the column holds categories, say so "
                    f"when fitting, with Binarizer(types={{{self.name!r}: 'category'}}).",
                )
        raise InputError(
            f"Column {self.name!r} writes its {noun}s in more than one way. Use one way throughout."
        )


class Table:
    """A DataFrame as `Column`s. Give one to several of a binarizer's methods to parse it once."""

    def __init__(self, frame: pd.DataFrame, weights: Floats | None = None) -> None:
        self.frame, weights = frame, np.ones(len(frame)) if weights is None else weights
        self.columns = {name: Column(frame[name], weights) for name in frame.columns}
