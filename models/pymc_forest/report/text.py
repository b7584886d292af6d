"""Small pieces of wording and layout."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from pymc_forest.analysis.explaining.best_trees import Reading
from pymc_forest.analysis.explaining.partitions import Path
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.wording import Answer, rule_words
from pymc_forest.messages import count, plain
from pymc_forest.posterior.record import Posterior, extent_of


def shortened(text: object, most: int) -> str:
    """Return plain text with its middle cut out: a question's threshold is at its end."""
    whole = plain(text)
    return whole if len(whole) <= most else f"{whole[: most // 2]}…{whole[1 - (most + 1) // 2 :]}"


def wrapped(text: object, width: int, lines: int = 3) -> str:
    """Return plain text on about so many lines at most."""
    return "\n".join(textwrap.wrap(shortened(text, width * lines - 6), width))


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lay out a table, the first column to the left and the others to the right."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        rest = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
        lines.append("  ".join([row[0] + gaps[0], *rest]).rstrip())
    return "\n".join(lines)


def span_of(low: str, high: str) -> str:
    """Join the ends of an interval. A dash would be hard to tell from a minus sign."""
    return f"{low} to {high}" if low.startswith("-") else f"{low}–{high}"


def interval_words(facts: Mapping[Hashable, Any]) -> str:
    """Name a result's interval from its ``attrs``, as in "90% credible interval"."""
    return f"{100 * facts['prob']:g}% {facts['interval']}"


def path_words(binarizer: Binarizer, path: Path) -> str:
    """Say what holds where some questions get their answers."""
    conditions = binarizer.conditions
    answers = (Answer(levels or conditions[feature], holds) for (feature, levels), holds in path)
    return rule_words(binarizer, answers)


def leaf_words(fit: Posterior, reading: Reading) -> tuple[str, str]:
    """Write a leaf's leading quantity, and its interval."""
    mean, low, high = fit.family.figures(*reading.figures)
    return mean, "given" if reading.given else span_of(low, high)


def wording(fit: Posterior, quantity: int) -> str:
    """Name one of the quantities that are predicted, as in ``P(replied = yes)``."""
    return fit.family.wording(fit.schema.target.name, quantity)


def explained_subject(fit: Posterior, quantity: int) -> str:
    """Say what a sum is of. One that serves all classes, or all times, is of the whole target."""
    name = fit.schema.target.name
    is_whole = fit.plan.shares_scale or fit.family.is_censored
    return plain(name) if is_whole else fit.family.subject(name, quantity)


def headline(fit: Posterior) -> str:
    """Say in one line what was fitted to what."""
    plan, schema, (chains, draws) = fit.plan, fit.schema, fit.draws.shape
    rows, weight = extent_of(fit)
    verb = "worth" if schema.weights_are == "relative" else "standing for"
    weighing = "" if weight is None else f" {verb} {weight:,.0f}"
    trees = f" of {count(plan.trees - plan.extra_trees, 'tree')}" if plan.tree_axis else ""
    return (
        f"{type(fit.spec).__name__}{trees} for {plain(schema.target.name)}: "
        f"{count(rows, 'row')}{weighing}, "
        f"{count(len(schema.binarizer.columns), 'column')}, {chains} × {draws:,} draws"
    )
