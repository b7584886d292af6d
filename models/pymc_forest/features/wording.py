"""What some answers about a table's columns come to, in the fewest words."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition
from pymc_forest.features.encoding import Encoding
from pymc_forest.messages import all_of, show


class Answer(NamedTuple):
    """A question, and whether it holds."""

    condition: Condition
    holds: bool


def rule_words(binarizer: Binarizer, answers: Iterable[Answer]) -> str:
    """Word the rule that all the answers are given, with one clause for each column."""
    by_column: dict[str, list[Answer]] = {}
    for answer in answers:
        by_column.setdefault(answer.condition.column, []).append(answer)
    return all_of([_clause(binarizer._encoding(name), own) for name, own in by_column.items()])


def _clause(encoding: Encoding, answers: Sequence[Answer]) -> str:
    """A missing value answers no to every question but its own."""
    asked = [answer for answer in answers if answer.condition.kind != "missing"]
    if not asked or any(a.holds for a in answers if a.condition.kind == "missing"):
        return _as_given([next(a for a in answers if a.condition.kind == "missing")])
    kinds = {answer.condition.kind for answer in asked}
    if kinds == {"above"}:
        words = _range(encoding, asked)
    elif kinds == {"equals"} and encoding.has_levels and encoding.typical is not None:
        words = _levels(encoding, asked)
    else:
        words = _as_given(asked)
    if not encoding.had_missing or len(asked) < len(answers) or any(a.holds for a in asked):
        return words or _as_given(asked)
    return f"{words} or missing" if words else f"{encoding.column} is missing"


def _as_given(answers: Iterable[Answer]) -> str:
    return " and ".join(c.name if holds else c.negation for c, holds in dict.fromkeys(answers))


def _range(encoding: Encoding, answers: Sequence[Answer]) -> str:
    rising = sorted(answers, key=lambda answer: encoding.test(answer.condition))
    lows, highs = ([a for a in rising if a.holds == holds] for holds in (True, False))
    if not (lows and highs):
        return _as_given(lows[-1:] + highs[:1])
    low = lows[-1].condition
    start = f"{show(low.value)} <" if low.least is None else f"{low.least} ≤"
    return f"{start} {highs[0].condition.negation}"


def _levels(encoding: Encoding, answers: Sequence[Answer]) -> str:
    """Name the levels that are left, or those that are not, whichever are fewer."""
    left = every = set(range(len(encoding.levels)))
    for condition, holds in answers:
        members = {int(point) for point in encoding.test(condition).points}
        left = left & members if holds else left - members
    if not left:
        return ""
    by_name = len(left) <= len(every - left) or any(answer.holds for answer in answers)
    named = [encoding.levels[at] for at in (left if by_name else every - left)]
    return _as_given([Answer(Condition(encoding.column, "equals", named), by_name)])
