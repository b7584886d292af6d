"""Pieces of errors and notices that several modules share."""

import difflib
import math
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

from pymc_forest.errors import DataWarning, InputError

_PACKAGE = str(Path(__file__).parent)
# Controls, surrogates, line and paragraph separators; then direction overrides and what XML bars.
_UNSAFE_KINDS = {"Cc", "Cs", "Zl", "Zp"}
_UNSAFE = {*map(chr, [*range(0x202A, 0x202F), *range(0x2066, 0x206A), 0xFFFE, 0xFFFF])}


def plain(text: object) -> str:
    r"""Return text on one line, with control characters spelled out, as in ``\x1b``.

    Brackets are left alone: print the result as it is, or with Rich's markup turned off.
    """
    return "".join(
        ascii(c)[1:-1] if c in _UNSAFE or unicodedata.category(c) in _UNSAFE_KINDS else c
        for c in str(text)
    )


def notify(message: str) -> None:
    """Give a notice, attributed to the caller's own code."""
    warnings.warn(message, DataWarning, skip_file_prefixes=(_PACKAGE,))


def quote(values: Iterable[object], limit: int = 8) -> str:
    """List values, each quoted so that control characters stay harmless."""
    shown = [repr(value) for value in values]
    more = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def show(value: object) -> str:
    """Write a value as a person would: 35, not 35.0."""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e16:
        return str(int(value))
    return str(value)


def count(number: int, noun: str) -> str:
    """Write "1 row" or "2 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(share: float) -> str:
    """Write a share, without rounding it to none or to all."""
    if 0 < (edge := min(share, 1 - share)) < 1e-6:
        return "under 0.0001%" if share < 0.5 else "over 99.9999%"
    if 0 < edge < 0.01:
        return f"{share:.{places_for(100 * edge, 2)}%}"
    return f"{share:.1%}" if 0 < share < 0.1 else f"{share:.0%}"


def places_for(value: float, digits: int) -> int:
    """Return the decimal places that show so many significant digits of a number other than 0."""
    return max(0, digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]))


def significant(value: float, digits: int = 3) -> str:
    """Write a number with so many significant digits, and all those before the point."""
    if not value or not math.isfinite(value):
        return "–" if math.isnan(value) else f"{value:z.0f}"
    return (
        f"{value:.{digits - 1}e}"
        if abs(value) < 1e-7
        else f"{value:,.{places_for(value, digits)}f}"
    )


def all_of(conditions: Sequence[str]) -> str:
    """Word the rule that all of some conditions hold."""
    bracketed = (f"({c})" if " or " in c and len(conditions) > 1 else c for c in conditions)
    return " and ".join(bracketed) or "all rows"


def suggest(name: str, known: Sequence[str], noun: str) -> str:
    """Point to the closest known names, or list them."""
    folded = {option.casefold(): option for option in known}
    if close := difflib.get_close_matches(name.casefold(), folded):
        return f"Did you mean {' or '.join(repr(folded[match]) for match in close)}?"
    return f"The {noun} are {quote(known, 20)}." if known else f"There are no {noun}."


def require_rows(rows: int) -> None:
    """Raise an error if a training table is empty."""
    if not rows:
        raise InputError("The table has no rows, so there is nothing to learn from.")


def require_columns(names: Iterable[str], known: Sequence[str], purpose: str) -> None:
    """Raise an error that names every wanted column that a table lacks."""
    wanted, present = dict.fromkeys(names), set(known)
    if absent := [name for name in wanted if name not in present]:
        spare = [name for name in known if name not in wanted]
        hint = suggest(absent[0], spare, "other columns" if len(spare) < len(known) else "columns")
        raise InputError(
            f"The table has no column {quote(absent, 20)} ({purpose}). "
            + (hint if spare else "Check the table's header.")
        )
