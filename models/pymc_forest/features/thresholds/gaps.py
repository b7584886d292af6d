"""The gaps between a column's different training values, and the threshold that each can hold."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.features.conditions import Condition
from pymc_forest.features.encoding import Encoding
from pymc_forest.features.thresholds.cuts import choose_cuts, round_date, round_number
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.reading.cells import shortened
from pymc_forest.reading.spellings import WIDE

#: A threshold keeps this far from a value, relative to its size: a few steps of a float32.
_CLEARANCE = 2.0**-22


class Gaps:
    """The different values of an ordered kind of column. Gap g lies between ranks g and g + 1.

    Values that differ only by rounding, as 0.3 and 0.1 + 0.2 do, have one rank.
    """

    def __init__(self, encoding: Encoding, parsed: Floats, weights: Floats | None = None) -> None:
        self._encoding = encoding
        self._round = round_number if encoding.type == "number" else round_date
        present = parsed[pd.notna(parsed)]
        exact = parsed.dtype == object
        whole = (present == np.floor(present)).all()
        self._whole = bool(whole and (exact or np.abs(present).max() < WIDE))
        if exact:
            present = (
                np.array([*map(int, present)], object) if self._whole else present.astype(float)
            )
        counts: NDArray[Any]
        if weights is None or (weights == 1).all():
            points, counts = np.unique(present, return_counts=True)
        else:
            points, place = np.unique(present, return_inverse=True)
            counts = np.bincount(place, weights[pd.notna(parsed)])
        apart = np.ones(len(points) - 1, bool) if self._whole else ~_same_but_for_rounding(points)
        self._lows, self._highs = points[np.r_[True, apart]], points[np.r_[apart, True]]
        self._counts = np.add.reduceat(counts, np.flatnonzero(np.r_[True, apart]))

    def __len__(self) -> int:
        return len(self._lows) - 1

    def ranks(self, parsed: Floats) -> NDArray[np.int32]:
        """Return the rank of each training row's value, or -1 if it has none."""
        ranks, present = np.full(len(parsed), -1, np.int32), pd.notna(parsed)
        ranks[present] = np.searchsorted(self._highs, parsed[present].astype(self._highs.dtype))
        return ranks

    def holding(self, threshold: Condition) -> int:
        """Return the gap that a threshold is in: -1 below all values, ``len(self)`` above them."""
        return self._at(self._encoding.point(threshold.value))

    def held(self) -> dict[int, Condition]:
        """Return the encoding's thresholds by their gaps, ascending."""
        found = {self.holding(c): c for c in self._encoding.conditions if c.kind == "above"}
        return {gap: threshold for gap, threshold in found.items() if 0 <= gap < len(self)}

    def moved(self, masses: Mapping[int, float], required: Collection[Condition]) -> Encoding:
        """Return the encoding with thresholds in these gaps, and in no other unless required.

        They divide, in proportion to the masses, the share that the thresholds had before.
        """
        held, before = self.held(), self._encoding.masses
        freed = {c for gap, c in held.items() if gap in masses or c not in required}
        scale = sum(share for c, share in before.items() if c in freed) / sum(masses.values())
        kept = {c: share for c, share in before.items() if c not in freed}
        placed = {held.get(g) or self.threshold(g): mass * scale for g, mass in masses.items()}
        return self._encoding.weighing(kept | placed)

    def _at(self, point: float) -> int:
        return int(np.searchsorted(self._lows, point, side="right")) - 1

    def spaced(self, budget: int) -> list[int]:
        """Choose at most `budget` gaps, near evenly spaced quantiles and round values."""
        return [self._at(cut) for cut in self._cuts(budget, int(self._whole), tails=True)]

    def bucket_edges(self, budget: int) -> list[float]:
        """Return the upper ends of buckets that hold about as many rows each."""
        cuts = self._cuts(budget, 0, tails=False)
        return cuts if self._whole else [self._inside(self._at(cut)) for cut in cuts]

    def _cuts(self, budget: int, shift: int, *, tails: bool) -> list[float]:
        """With a shift of 1, it is the least whole value above each cut that is round."""

        def rounder(low: float, high: float) -> float:
            if self._encoding.type == "ordered":
                return (low + high - 1) // 2
            return self._round(low + shift, high + shift) - shift

        return choose_cuts(self._lows, self._counts, budget, rounder, tails=tails)

    def threshold(self, gap: int) -> Condition:
        """Return the condition that parts the values at a gap, at a round value inside it."""
        column, value = self._encoding.column, self._encoding.value
        ends = [value(end) for end in self._ends(gap)]
        if self._encoding.type == "ordered":
            return Condition(column, "above", value((sum(self._ends(gap)) - 1) // 2))
        if not self._whole:
            return Condition(column, "above", value(self._inside(gap)), gap=ends)
        least = self._least(gap)
        cut = least - 0.5 if abs(least) <= WIDE else least - 1
        return Condition(column, "above", value(cut), least=value(least), gap=ends)

    def _ends(self, gap: int) -> tuple[float, float]:
        return self._highs.item(gap), self._lows.item(gap + 1)

    def _inside(self, gap: int) -> float:
        low, high = self._ends(gap)
        return self._round(low + _clearance(low, high), high - _clearance(low, high))

    def _least(self, gap: int) -> float:
        """Return a round whole value inside a gap, or its upper end if the two are neighbours."""
        low, high = self._ends(gap)
        units = (1,) if self._encoding.type == "number" else (1, 60, 86_400)
        if high - low in units and low % (high - low) == 0:
            return high
        room = int(_clearance(low, high))
        return self._round(low + room + 1, high - room)


def _clearance(low: float, high: float) -> float:
    return min((high - low) / 4, max(abs(low), abs(high)) * _CLEARANCE)


def _same_but_for_rounding(points: Floats) -> Bools:
    """Tell for each pair of neighbours among ascending values whether they are one value."""
    meant, size = points.copy(), np.abs(points)
    with np.errstate(over="ignore"):
        # What is left of a difference that should be 0 is tiny, and has only a few bits.
        tiny = np.flatnonzero(size < 1e-12 * min(1, size.max()))
        meant[tiny[np.frexp(points[tiny])[0] * 2**10 % 1 == 0]] = 0
        narrow, short = points.astype(np.float32) == points, points.copy()
        short[narrow] = shortened(points[narrow])
        # The cap keeps microseconds apart in seconds since 1970.
        noise = np.maximum(np.minimum(1e-12 * size[1:], 1e-7), np.spacing(size[1:]))
        steps = np.diff(meant)
        return np.asarray(((steps <= noise) & (steps < 0.5)) | (short[1:] == short[:-1]))
