"""Small pieces of wording and layout."""

import textwrap
import unicodedata
from collections.abc import Sequence

from pymc_forest.messages import count, plain
from pymc_forest.posterior.record import Record


def shortened(text: object, most: int) -> str:
    """Return plain text with its middle cut out: a question's threshold is at its end."""
    whole = plain(text)
    return whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[1 - (most + 1) // 2 :]}"


def wrapped(text: object, width: int, lines: int = 3) -> str:
    """Return plain text on about so many lines at most."""
    return "\n".join(textwrap.wrap(shortened(text, width * lines - 6), width))


def width_of(text: str) -> int:
    """Return the columns that text takes on a terminal."""
    return sum(
        0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1
        for c in text
    )


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lay out a table, the first column to the left and the others to the right."""
    widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - width_of(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *rest]).rstrip())
    return "\n".join(lines)


def percent(share: float) -> str:
    """Write a share, without rounding it to none or to all."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1%" if share < 0.5 else "over 99.9%"
    return f"{share:.1%}" if 0 < share < 0.1 or 0.99 < share < 1 else f"{share:.0%}"


def event(record: Record, label: int = -1) -> str:
    """Name a class, by default the positive one, as in ``replied = yes``."""
    target = record.training.target
    return plain(f"{target.name} = {target.classes[label]}")


def headline(record: Record) -> str:
    """Say in one line what was fitted to what."""
    training, (chains, draws) = record.training, record.draws.shape
    trees = f" of {count(record.plan.trees, 'tree')}" if record.plan.is_forest else ""
    return (
        f"{type(record.spec).__name__}{trees} for {plain(training.target.name)}: "
        f"{count(len(training.labels), 'row')}, "
        f"{count(len(training.binarizer.columns), 'column')}, {chains} × {draws:,} draws"
    )
