"""The frozen rule that turns one column into binary features."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.errors import InputError
from pymc_forest.features.conditions import Condition, Scalar
from pymc_forest.features.matching import TRUTH, are_numbers, match_levels
from pymc_forest.features.parsing import Column, Unit
from pymc_forest.features.rulers import Ruler
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import notify, quote, suggest
from pymc_forest.reading import spellings
from pymc_forest.reading.spellings import DATE, MISSING, NAMES, PLACEHOLDERS, TIME, text_of

ColumnType = Literal["yes_no", "number", "date", "time", "ordered", "category"]

#: The position of a level that the encoding does not list.
UNSEEN = -1.0
#: The numbers of a missing level and of the first known one. One that training never saw is 0.
MISSING_NUMBER, FIRST_NUMBER = 1, 2


class Test(NamedTuple):
    """A condition on a column's parsed values. Tests sort in the order of the features."""

    form: Literal["digit", "interval", "member", "missing"]
    points: tuple[float, ...]


@dataclass(frozen=True)
class Encoding:
    """One column's type, its conditions, and what they need to know of the training rows.

    Attributes
    ----------
    levels : tuple of str
        Every level of a category, or of an ordered column from lowest to highest.
    pooled : tuple of str
        The rare levels that share a feature, which unseen levels join.
    span : (low, high) or None
        The training range of numbers, dates or times.
    typical : scalar or None
        The median or commonest value. None if there were no training values.
    had_missing : bool
        Whether any training row had no value.
    shares : tuple of float
        Each condition's share of the column's prior mass. Empty if they are equal.
    declared_missing : tuple of str
        The values that were read as missing in training, and so are in new rows.
    unit : {"none", "UTC", "seconds"} or None
        Whether the training rows were dates with a zone, or durations, as times written mm:ss
        beside h:mm:ss are. None if unknown.
    ruler : Ruler or None
        The steps in which the first features spell a number or a date, if they do.
    """

    column: str
    type: ColumnType
    conditions: tuple[Condition, ...] = ()
    levels: tuple[str, ...] = ()
    pooled: tuple[str, ...] = ()
    span: tuple[Scalar, Scalar] | None = None
    typical: Scalar | None = None
    had_missing: bool = False
    shares: tuple[float, ...] = ()
    declared_missing: tuple[str, ...] = ()
    unit: Unit | None = None
    ruler: Ruler | None = None

    @property
    def has_levels(self) -> bool:
        """Whether the column's values are matched as text."""
        return self.type in ("ordered", "category")

    @property
    def expects_missing(self) -> bool:
        """Whether a missing value is a state of its own."""
        return self.had_missing or any(test.form == "missing" for test in self.tests)

    @property
    def digits(self) -> int:
        """How many of its first features spell a number: on its `ruler`, or that of a level."""
        return DIGITS if self.conditions and self.conditions[0].kind == "digit" else 0

    @property
    def is_numbered(self) -> bool:
        """Whether that is a level's number, by which models learn its group or its effect."""
        return bool(self.digits) and self.ruler is None

    def with_digits(self) -> Self:
        """Return the encoding with digits. Questions about learned groups get half of its prior."""
        digits = {Condition(self.column, "digit", place): 1 / DIGITS for place in range(DIGITS)}
        return self if self.digits else self.weighing(self.masses | digits)

    @cached_property
    def tests(self) -> tuple[Test, ...]:
        """The test of each condition."""
        return tuple(self.test(condition) for condition in self.conditions)

    @property
    def edges(self) -> list[float]:
        """The ends of the intervals that its conditions ask about, ascending."""
        return sorted({p for test in self.tests if test.form == "interval" for p in test.points})

    @cached_property
    def pooled_test(self) -> Test | None:
        """The test of the feature that rare levels share."""
        return self.test(Condition(self.column, "equals", self.pooled)) if self.pooled else None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {level: position for position, level in enumerate(self.levels)}

    @property
    def masses(self) -> dict[Condition, float]:
        """Each condition's share of the column's prior mass."""
        shares = self.shares or [1 / len(self.conditions) for _ in self.conditions]
        return dict(zip(self.conditions, shares, strict=True))

    def parse(self, column: Column) -> Floats:
        """Read a column as this type: a float for each row, NaN if missing.

        Whole numbers too long for a float are Python ints, in an array of objects.
        """
        column = column.without(self.declared_missing)
        if self.has_levels:
            # Among words, "unknown" is another. Only a learned order has no place for it.
            open_ended = self.type == "category" or self.typical is None
            words = open_ended and not are_numbers(self.levels)
            if not (words and self.levels):
                return column.positions(self.levels, PLACEHOLDERS)
            # If training had missing values and no level "Nan", that may be how they were written.
            return column.positions(self.levels, MISSING, but=() if self.had_missing else NAMES)
        read: dict[str, Callable[[], Floats]] = {
            "yes_no": column.truths,
            "number": column.exact_numbers,
            "date": column.dates,
            "time": lambda: column.times(self.unit),
        }
        return read[self.type]()

    def point(self, value: Scalar) -> float:
        """Return what `parse` makes of a value that a condition names."""
        text = text_of(value)
        if (found := self._read(text)) is not None and math.isfinite(found):
            return spellings.exactly(text, float(found)) if self.type == "number" else float(found)
        if self.has_levels:
            raise InputError(
                f"Column {self.column!r} never has the level {value!r}. "
                + suggest(text, self.levels, "levels")
            )
        wanted = {
            "date": "a date like '2024-01-31'",
            "time": "a time like '18:30'",
            "number": "a number",
            "yes_no": "1 or 0",
        }
        raise InputError(f"Compare column {self.column!r} with {wanted[self.type]}, not {value!r}.")

    def _read(self, text: str) -> float | None:
        if self.has_levels:
            known = self._positions.get(text)
            return match_levels([text], self.levels)[0] if known is None else known
        if self.type in ("date", "time"):
            readings = (DATE if self.type == "date" else TIME).readings([text])
            agreed = len(readings) == 2 and readings[True] == readings[False]
            return float(readings[True][0]) if agreed else None
        if self.type == "yes_no" and text.casefold() in TRUTH:
            return TRUTH[text.casefold()]
        return None if "," in text else spellings.read_number(text)

    def value(self, point: float) -> Scalar:
        """Undo `point`."""
        if self.has_levels:
            return self.levels[int(point)]
        if self.type == "date":
            return spellings.date_text(point)
        if self.type == "time":
            return spellings.time_text(point)
        whole = isinstance(point, int) or (point == int(point) and abs(point) < 1e16)
        return int(point) if whole else float(point)

    def test(self, condition: Condition) -> Test:
        """Translate a condition, refusing one that makes no sense for this column."""
        if condition.kind == "missing":
            return Test("missing", ())
        if condition.kind == "digit":
            return Test("digit", (int(condition.value),))
        if condition.kind == "yes":
            if self.type != "yes_no":
                option = "equals=" if self.type == "category" else "above="
                raise InputError(
                    f"Column {self.column!r} is not a yes/no column (its type is {self.type}), "
                    f"so a split on it needs a condition, such as {option}."
                )
            return Test("member", (1.0,))
        if condition.kind == "equals":
            return Test("member", self._members(condition))
        if self.type == "category":
            raise InputError(
                f"The levels of column {self.column!r} have no order, so {condition.name!r} "
                "cannot be asked. Use equals=, or list the levels in order with "
                f"Binarizer(types={{{self.column!r}: [...]}})."
            )
        first, last = (*condition.values, None)[:2]
        low = -math.inf if first is None else self.point(first)
        high = math.inf if last is None else self.point(last)
        if low >= high:
            raise InputError(
                f"The condition {condition.name!r} never holds. Put the low end first."
            )
        if self.type == "yes_no" and 0 <= low < 1 <= high:
            return Test("member", (1.0,))
        return Test("interval", (low, high))

    def _members(self, condition: Condition) -> tuple[float, ...]:
        members = tuple(sorted({self.point(value) for value in condition.values}))
        if self.type == "yes_no" and not set(members) <= {0, 1}:
            raise InputError(f"{condition.name!r} asks a yes/no column for more than 1 or 0.")
        return members

    def among(self, numbers: Bools) -> Condition | None:
        """Return the condition that a level's number is marked, or None if no known level's is."""
        levels = tuple(np.array(self.levels, object)[numbers[FIRST_NUMBER:]])
        return Condition(self.column, "equals", levels) if levels else None

    def without_order(self, condition: Condition) -> Condition:
        """Restate a threshold on ordered levels as the list of the levels that pass it."""
        if self.type != "ordered" or (test := self.test(condition)).form != "interval":
            return condition
        low, high = test.points
        passing = tuple(level for at, level in enumerate(self.levels) if low < at <= high)
        return Condition(self.column, "equals", passing) if passing else condition

    def adding(self, conditions: Iterable[Condition]) -> Self:
        """Return the encoding with those of the conditions that it does not yet ask."""
        grown, asked = self, dict(zip(self.tests, self.conditions, strict=True))
        for condition in conditions:
            grown = grown._knowing(condition)
            asked.setdefault(grown.test(condition), condition)
        ordered = tuple(asked[test] for test in sorted(asked))
        if not self.shares or len(ordered) == len(self.conditions):
            return replace(grown, conditions=ordered)
        # A newcomer gets the average share.
        return grown.weighing(dict.fromkeys(ordered, 1 / len(self.conditions)) | self.masses)

    def weighing(self, masses: Mapping[Condition, float]) -> Self:
        """Return the encoding that asks just these conditions, with shares in these proportions."""
        conditions, total = tuple(sorted(masses, key=self.test)), sum(masses.values())
        shares = tuple(float(masses[condition] / total) for condition in conditions)
        return replace(self, conditions=conditions, shares=shares)

    def find(self, condition: Condition) -> int | None:
        """Return the position of the condition that parts the training rows in the same way."""
        if (test := self.test(condition)) in self.tests:
            return self.tests.index(test)
        for position, known in enumerate(self.conditions if condition.kind == "above" else ()):
            if known.gap and self.point(known.gap[0]) <= test.points[0] < self.point(known.gap[1]):
                return position
        return None

    def _knowing(self, condition: Condition) -> Self:
        """Learn the rest of a group of levels, which may come from a fit of other rows."""
        if self.type != "category" or condition.kind != "equals":
            return self
        texts = [text_of(value) for value in condition.values]
        found = match_levels(texts, self.levels)
        absent = [text for text, position in zip(texts, found, strict=True) if position is None]
        if len(absent) in (0, len(texts)):
            return self
        notify(f"A split names {quote(absent)}, which column {self.column!r} never has.")
        return replace(self, levels=(*self.levels, *dict.fromkeys(absent)))

    def declaring(self, column: Column) -> Self:
        """Return the encoding that also knows what a training column declared missing."""
        declared = sorted({*self.declared_missing, *column.declared_missing})
        return replace(self, declared_missing=tuple(declared))

    def fill_value(self) -> Scalar | None:
        """Return the value for a cell that is missing where no training row was."""
        # Other readers turn a level such as "None" or "NA" into a missing value.
        lost = [x for x in self.levels if spellings.is_missing(x) or x.casefold() == "none"]
        # The commonest of many levels is no likelier than the rest, and has an effect of its own.
        return lost[0] if len(lost) == 1 else None if self.is_numbered else self.typical

    def answers(self, parsed: Floats) -> Bools:
        """Answer each condition for each parsed value, with shape (features, rows)."""
        answers = np.empty((len(self.tests), len(parsed)), dtype=bool)
        if self.type == "ordered":
            parsed = np.where(parsed == UNSEEN, np.nan, parsed)
        rounded = parsed.astype(np.float64, copy=False)
        absent = np.isnan(rounded)
        exact = np.where(absent, -math.inf, parsed) if parsed.dtype == object else parsed
        number = self._numbers(rounded) if self.digits else np.zeros(0, np.int64)
        for answer, test in zip(answers, self.tests, strict=True):
            parsed = exact if any(isinstance(point, int) for point in test.points) else rounded
            if test.form == "missing":
                answer[:] = absent
            elif test.form == "digit":
                answer[:] = number >> int(test.points[0]) & 1
            elif test.form == "interval":
                np.greater(parsed, test.points[0], out=answer)
                if test.points[1] < math.inf:
                    answer &= parsed <= test.points[1]
            else:
                members = (*test.points, UNSEEN) if test == self.pooled_test else test.points
                answer[:] = np.isin(parsed, np.array(members, parsed.dtype))
        return answers

    def _numbers(self, parsed: Floats) -> Ints:
        if self.ruler:
            return self.ruler.numbers(parsed)
        known = (parsed != UNSEEN) * (parsed + FIRST_NUMBER)
        return np.where(np.isnan(parsed), MISSING_NUMBER, known).astype(np.int64)

    def unseen_digits(self, column: Column, unseen: Bools) -> Bools:
        """Spell (row, digit) for each unseen level a free number, which follows from its name."""
        first = FIRST_NUMBER + len(self.levels)
        free, cells = 2**DIGITS - first, column.cells
        codes, which = np.unique(cells.codes[unseen], return_inverse=True)
        hashes = [hash(_number_for(cells.texts[code])) for code in codes]
        numbers = np.array([first + own % free if free else 0 for own in hashes])
        return np.asarray(numbers[which, None] >> np.arange(DIGITS) & 1, bool)

    def fingerprint(self, column: Column) -> str:
        """Hash a column's values, in row order, whatever dtype holds them."""
        if self.has_levels:
            cells = column.without(self.declared_missing).cells.without(MISSING)
            parsed = cells.spread([_number_for(text) for text in cells.texts])
        else:
            parsed = self.parse(column).astype(np.float64, copy=False)
        # NaN has many bit patterns and zero has two.
        canonical = np.where(np.isnan(parsed), np.inf, parsed + 0.0)
        return hashlib.sha256(canonical.astype("<f8").tobytes()).hexdigest()[:16]


def _number_for(text: str) -> float:
    number = TRUTH.get(text.casefold(), spellings.read_number(text))
    if number is None:
        return int.from_bytes(hashlib.sha256(text.encode(errors="replace")).digest()[:6])
    return number
