"""The states that a column can be in, as far as its features can tell."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from pymc_forest.features.conditions import list_levels
from pymc_forest.features.encoding import UNSEEN, Encoding
from pymc_forest.messages import show

type _State = tuple[str, float, float | None, float | None]


@dataclass(frozen=True, eq=False)
class Level:
    """One state of a column.

    Attributes
    ----------
    label : str
        The state in words, without the column's name: ``(18, 35]``, ``boss``, ``missing``.
    pattern : ndarray of bool, shape (features of the column,)
        The column's features in this state. No two states of a column share a pattern.
    low, high : float or None
        The ends of an interval of numbers, the outermost being those of the training rows.
        None for every other state, dates included.
    """

    label: str
    pattern: NDArray[np.bool_]
    low: float | None = None
    high: float | None = None


def levels_of(encoding: Encoding) -> list[Level]:
    """List a column's states in order, with the missing one last."""
    states: list[_State]
    if encoding.type == "yes_no":
        states = [("no", 0, None, None), ("yes", 1, None, None)]
    elif encoding.has_levels:
        states = [(level, at, None, None) for at, level in enumerate(encoding.levels)]
        if encoding.typical is None:
            states.append(("other", UNSEEN, None, None))
    else:
        states = _intervals(encoding)
    if encoding.expects_missing:
        states.append(("missing", math.nan, None, None))
    patterns = encoding.answers(np.array([state[1] for state in states], dtype=np.float64)).T
    alike: dict[bytes, list[int]] = {}
    for index, pattern in enumerate(patterns):
        alike.setdefault(pattern.tobytes(), []).append(index)
    levels = [
        Level(
            list_levels([states[index][0] for index in group]),
            patterns[group[0]].copy(),
            states[group[0]][2],
            states[group[0]][3],
        )
        for group in alike.values()
    ]
    if encoding.pooled_test is None:
        return levels
    pooled = encoding.tests.index(encoding.pooled_test)
    named = len(levels) - encoding.expects_missing
    return sorted(levels[:named], key=lambda level: bool(level.pattern[pooled])) + levels[named:]


def _intervals(encoding: Encoding) -> list[_State]:
    edges = {p for test in encoding.tests if test.form == "interval" for p in test.points}
    singles = {p for test in encoding.tests if test.form == "member" for p in test.points}
    span = [encoding.point(end) for end in encoding.span or ()]
    states: list[_State] = []
    for low, high in pairwise(sorted(edges | {-math.inf, math.inf})):
        inside = high
        while inside in singles:
            inside = math.nextafter(inside, -math.inf)
        start = low if low > -math.inf else min(span[0], high) if span else None
        end = high if high < math.inf else max(span[1], low) if span else None
        states.append((_label(encoding, low, high), inside, start, end))
        states += [(show(encoding.value(p)), p, p, p) for p in sorted(singles) if low < p <= high]
    if encoding.type == "date":
        return [(label, inside, None, None) for label, inside, _, _ in states]
    return states


def _label(encoding: Encoding, low: float, high: float) -> str:
    if low == -math.inf:
        return "any value" if high == math.inf else f"≤ {show(encoding.value(high))}"
    if high == math.inf:
        return f"> {show(encoding.value(low))}"
    return f"({show(encoding.value(low))}, {show(encoding.value(high))}]"
