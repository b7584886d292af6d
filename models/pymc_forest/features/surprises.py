"""What new rows have that the training rows did not: how it is taken, and the notices."""

import numpy as np
import pandas as pd

from pymc_forest.features.encoding import UNSEEN, Encoding
from pymc_forest.features.parsing import Column
from pymc_forest.kernels.arrays import Floats
from pymc_forest.messages import notify, quote
from pymc_forest.reading.spellings import is_missing

_UNSEEN = "Levels not seen in training: {}."
_UNKNOWN = "a level of which nothing is known"
_MISSING = "Missing values where none were expected: {}."
_FAR = (
    "Values far outside the training range: {}. Check the units, and declare any code for a "
    "missing value with missing= (--missing)."
)
_UNIT = "Written otherwise than in training: {}. Write new rows as the training rows were."
#: By type and by whether it is the training rows that had a unit.
_UNIT_CHANGES = {
    ("date", True): "had a time zone and now has none, so it is taken as UTC",
    ("date", False): "had no time zone and now has one, so it is converted to UTC",
    ("number", True): "held durations and now holds numbers, taken as seconds",
    ("number", False): "held numbers and now holds durations, taken as seconds",
    ("time", False): "now has mm:ss beside h:mm:ss, but two parts are still taken as hh:mm",
}


class Surprises:
    """Gathers the surprises of a table's columns, to give one notice of each kind."""

    def __init__(self) -> None:
        self._found: dict[str, list[str]] = {_UNSEEN: [], _MISSING: [], _FAR: [], _UNIT: []}

    def announce(self) -> None:
        """Give the notices."""
        for notice, cases in self._found.items():
            if cases:
                notify(notice.format("; ".join(cases)))

    def settle(self, encoding: Encoding, column: Column) -> Floats:
        """Parse a column and apply the rules for unseen and missing values, noting each use."""
        parsed, about = encoding.parse(column), f"column {encoding.column!r}"
        absent = pd.isna(parsed)
        if encoding.span is not None and not absent.all():
            self._compare(encoding, column, parsed[~absent])
        if encoding.has_levels and encoding.typical is not None and (new := parsed == UNSEEN).any():
            rule = "one of its rare levels" if encoding.pooled else "no to each of its conditions"
            if encoding.is_numbered:
                rule = _UNKNOWN
            elif encoding.type == "ordered":
                rule = "missing" if encoding.expects_missing else repr(encoding.typical)
                point = np.nan if encoding.expects_missing else encoding.point(encoding.typical)
                parsed = np.where(new, point, parsed)
            self._found[_UNSEEN].append(
                f"{quote(column.texts_in(new), 3)} in {about}, taken as {rule}"
            )
        if absent.any() and not encoding.expects_missing:
            rule = _UNKNOWN if encoding.is_numbered else "no to each of its conditions"
            if (fill_value := encoding.fill_value()) is not None:
                parsed = np.where(
                    absent, np.array(encoding.point(fill_value), parsed.dtype), parsed
                )
                rule = repr(fill_value)
            self._found[_MISSING].append(f"{about}, taken as {rule}")
        elif encoding.has_levels and encoding.typical is None:
            # A given tree may not know whether its column holds numbers or words.
            words = [text for text in column.texts_in(absent) if not is_missing(text)]
            if words:
                self._found[_MISSING].append(f"{quote(words, 3)} in {about}, taken as missing")
        return parsed

    def _compare(self, encoding: Encoding, column: Column, present: Floats) -> None:
        assert encoding.span is not None
        about = f"column {encoding.column!r}"
        change = _UNIT_CHANGES.get((encoding.type, encoding.unit != "none"))
        if change and encoding.unit not in (None, column.unit(encoding.type)):
            self._found[_UNIT].append(f"{about} {change}")
        low, high = map(encoding.point, encoding.span)
        least, most = present.item(present.argmin()), present.item(present.argmax())
        far = max(low - least, most - high) > 2 * (high - low)
        if encoding.type == "number" and low >= 0:
            # A code like -999, or a larger unit, is near a range that starts near 0.
            far |= least < -low or 0 < most < low / 10
        if far:
            self._found[_FAR].append(
                f"{about} runs from {encoding.value(least)} to {encoding.value(most)}, but ran "
                f"from {encoding.span[0]} to {encoding.span[1]}"
            )
