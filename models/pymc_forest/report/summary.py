"""A fit in plain text, and as a notebook shows it."""

import textwrap
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from pymc_forest.analysis.convergence.diagnostics import Diagnostics
from pymc_forest.analysis.explaining.best_trees import trees_to_keep
from pymc_forest.analysis.explaining.importance import use_table
from pymc_forest.analysis.scoring.scores import out_of_bag
from pymc_forest.messages import count, percent, plain, significant
from pymc_forest.posterior.record import Detached, Posterior, Record, with_rows
from pymc_forest.report.text import aligned, headline
from pymc_forest.report.trees import TopTrees

_COLUMNS_SHOWN = 15
_LONG_TABLE = 20_000  # rows; the out-of-bag scores of more come from few draws
_NO_USE = "To see which columns matter, call importance() or write the report."


@dataclass(frozen=True, repr=False)
class Summary:
    """Text that shows as it is, at a prompt as well as through ``print``."""

    text: str

    def __repr__(self) -> str:
        return self.text


def summarise(fit: Posterior, diagnostics: Diagnostics) -> Summary:
    """Describe the best tree, or what a forest uses, and whether the chains agree."""
    parts = [f"{headline(fit)}\n{_fill(describe_outcomes(fit))}"]
    if not fit.offers("best tree"):
        parts += [_fill(describe_forest(fit)), _use(fit) if shows_use(fit) else _NO_USE]
    else:
        top = TopTrees(fit, 1, 0.9)
        parts += [repr(top[0]), _fill(top.message)]
    if isinstance(fit, Record) and fit.plan.unseen() is not None:
        draws = 50 if len(fit.training.response) > _LONG_TABLE else None
        parts.append(repr(out_of_bag(fit, draws)))
    return Summary("\n\n".join([*parts, _fill(plain(diagnostics.message))]))


def card(fit: Posterior, diagnostics: Diagnostics) -> str:
    """Return the summary as HTML, with a margin whose colour is the verdict on predictions."""
    title, _, rest = summarise(fit, diagnostics).text.partition("\n")
    colour = "#009e73" if diagnostics.settled["intervals"] else "#c0392b"
    # The classes ask Jupyter not to read a name such as $x$ as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" '
        f'style="border-left: 4px solid {colour}; padding-left: 0.8em">'
        f"<code><strong>{escape(title)}</strong></code>"
        f'<pre style="line-height: 1.25; white-space: pre; overflow-x: auto">{escape(rest)}</pre>'
        "</div>"
    )


def shows_use(fit: Posterior) -> bool:
    """Beside lines and levels' effects, what the trees ask about says little of what matters."""
    return not fit.plan.effects


def _fill(text: str) -> str:
    return textwrap.fill(text, 88, break_long_words=False, break_on_hyphens=False)


def findings_to_keep(record: Record, diagnostics: Diagnostics) -> dict[str, Any]:
    """Work out what a fit is to tell without its rows, as JSON values."""
    found: dict[str, Any] = {"diagnostics": diagnostics._to_dict()}
    if not record.embedding:
        found["outcomes"] = describe_outcomes(record)
        if record.offers("best tree"):
            found["trees"] = trees_to_keep(record)
    return found


def describe_outcomes(fit: Posterior) -> str:
    """Say what the training rows' outcomes are, and why they have their family."""
    if isinstance(fit, Detached) and "outcomes" in fit.findings:
        return str(fit.findings["outcomes"])
    words = fit.family.describe(fit.schema.target.name, with_rows(fit).training.response)
    return f"{words} {plain(fit.schema.reason)}".rstrip()


def describe_forest(fit: Posterior) -> str:
    """Say how large the trees are, and how many of them carry the weight."""
    trees, weights = fit.draws.trees, fit.weights
    words = f"A tree has {len(trees.leaf) / trees.count:.1f} leaves on average."
    if effects := fit.plan.effects:
        columns = np.unique(fit.plan.column[np.r_[effects.ramps.first, effects.clusters[:, 0]]])
        words += (
            f" Outside the trees, the model also has a slope, a step or group effects for "
            f"{count(len(columns), 'column')}. So a column can matter even if no tree splits on it."
        )
    if not np.ptp(weights):
        return words
    return (
        f"{words} The weight is spread as if over {(1 / (weights**2).sum(axis=1)).mean():.1f}"
        f" equal trees; the heaviest has {percent(weights.max(axis=1).mean())} of it."
    )


def _use(fit: Posterior) -> str:
    table = use_table(fit).sort_values("use", ascending=False, kind="stable")
    lines = [
        [plain(name), significant(use, 2), significant(prior, 2)]
        for name, use, prior in table.head(_COLUMNS_SHOWN).itertuples()
    ]
    more = f"\nand {len(table) - _COLUMNS_SHOWN} more" * (len(table) > _COLUMNS_SHOWN)
    return aligned([["Probability that a tree asks about", "posterior", "prior"], *lines]) + more
