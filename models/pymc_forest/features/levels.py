"""The states that a column can be in, as far as its features can tell."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pymc_forest.features.conditions import list_levels
from pymc_forest.features.encoding import UNSEEN, Encoding
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import show


class _State(NamedTuple):
    label: str
    #: A parsed value that is in this state.
    point: float
    low: float | None = None
    high: float | None = None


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
        None for every other state, dates and times included.
    at : float or None
        A number in that interval that has this very pattern.
    """

    label: str
    pattern: Bools
    low: float | None = None
    high: float | None = None
    at: float | None = None


def levels_of(encoding: Encoding) -> list[Level]:
    """List a column's states in order, with the missing one last."""
    if encoding.type == "yes_no":
        states = [_State("no", 0), _State("yes", 1)]
    elif encoding.has_levels:
        states = [_State(level, at) for at, level in enumerate(encoding.levels)]
        if encoding.typical is None:
            states.append(_State("other", UNSEEN))
    else:
        states = _intervals(encoding)
    if encoding.expects_missing:
        states.append(_State("missing", math.nan))
    patterns = encoding.answers(np.array([state.point for state in states], dtype=object)).T
    if encoding.ruler:  # an interval's digits are those of its middle
        middles = _middles(encoding, np.array([state.point for state in states], float))
        patterns[:, : encoding.digits] = encoding.answers(middles).T[:, : encoding.digits]
        states = [state._replace(point=at) for state, at in zip(states, middles, strict=True)]
    alike: dict[bytes, list[_State]] = {}
    first: dict[bytes, bytes] = {}
    for state, pattern in zip(states, patterns, strict=True):
        telling = pattern[encoding.digits if encoding.ruler else 0 :].tobytes()
        alike.setdefault(first.setdefault(telling, pattern.tobytes()), []).append(state)
    levels = [
        Level(
            list_levels([s.label for s in group]),
            np.frombuffer(bits, bool).copy(),
            group[0].low,
            group[0].high,
            None if group[0].high is None else float(min(group[0].point, group[0].high)),
        )
        for bits, group in alike.items()
    ]
    if encoding.pooled_test is None:
        return levels
    pooled = encoding.tests.index(encoding.pooled_test)
    named = len(levels) - encoding.expects_missing
    return sorted(levels[:named], key=lambda level: bool(level.pattern[pooled])) + levels[named:]


def _middles(encoding: Encoding, points: Floats) -> Floats:
    """Return for each point the middle of the training values that no threshold parts from it."""
    if encoding.span is None or encoding.ruler is None:
        return points
    (least, most), cuts = map(encoding.point, encoding.span), []
    for condition, test in zip(encoding.conditions, encoding.tests, strict=True):
        if condition.kind == "above":
            sides = map(encoding.point, condition.gap) if condition.gap else test.points[:1] * 2
            cuts.append([test.points[0], *sides])
    edges, below, above = np.array(cuts, float).reshape(-1, 3).T
    place = np.searchsorted(edges, points)
    low, high = np.r_[least, above][place].astype(float), np.r_[below, most][place].astype(float)
    middles = encoding.ruler.between(low.clip(min=float(least)), high.clip(max=float(most)))
    return np.where(np.isnan(points), np.nan, middles)


def _intervals(encoding: Encoding) -> list[_State]:
    singles = {p for test in encoding.tests if test.form == "member" for p in test.points}
    span = [encoding.point(end) for end in encoding.span or ()]
    # An edge such as 64.5 is written as the least whole value above it.
    least = {
        encoding.point(c.value): encoding.point(c.least)
        for c in encoding.conditions
        if c.least is not None
    }
    states: list[_State] = []
    for low, high in pairwise(sorted({-math.inf, *encoding.edges, math.inf})):
        inside = high
        while inside in singles:
            inside = math.nextafter(inside, -math.inf)
        first, last = least.get(low, low), least.get(high, high)
        start = first if low > -math.inf else min(span[0], last) if span else None
        end = last if high < math.inf else max(span[1], first) if span else None
        states.append(_State(_label(encoding, low, high, least), inside, start, end))
        states += [
            _State(show(encoding.value(p)), p, p, p) for p in sorted(singles) if low < p <= high
        ]
    if encoding.type != "number":
        return [_State(state.label, state.point) for state in states]
    return states


def _label(encoding: Encoding, low: float, high: float, least: dict[float, float]) -> str:
    first, last = (
        show(encoding.value(least.get(end, end))) if abs(end) < math.inf else ""
        for end in (low, high)
    )
    if first and last:
        return f"{'[' if low in least else '('}{first}, {last}{')' if high in least else ']'}"
    if last:
        return f"{'<' if high in least else '≤'} {last}"
    return f"{'≥' if low in least else '>'} {first}" if first else "any value"
