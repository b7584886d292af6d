"""A fit in plain text."""

import textwrap
from dataclasses import dataclass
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
_LONG_TABLE = 20_000
_NO_USE = "To see which columns matter, call importance() or write the report."


@dataclass(frozen=True, repr=False)
class Summary:
    """Text that shows as it is, at a prompt as well as through ``print``."""

    text: str

    def __repr__(self) -> str:
        return self.text


def summarise(record: Posterior, diagnostics: Diagnostics) -> Summary:
    """Describe the best tree, or what a forest uses, and whether the chains agree."""
    parts = [f"{headline(record)}\n{_fill(describe_outcomes(record))}"]
    if not record.offers("best tree"):
        parts += [_fill(describe_forest(record)), _use(record) if shows_use(record) else _NO_USE]
    else:
        top = TopTrees(record, 1, 0.9)
        parts += [repr(top[0]), _fill(top.message)]
    if isinstance(record, Record) and record.plan.unseen() is not None:
        parts.append(describe_bags(record))
    return Summary("\n\n".join([*parts, _fill(plain(diagnostics.message))]))


def shows_use(record: Posterior) -> bool:
    """Beside lines and levels' effects, what the trees ask about says little of what matters."""
    return not record.plan.effects


def _fill(text: str) -> str:
    return textwrap.fill(text, 88, break_long_words=False, break_on_hyphens=False)


def findings(record: Record, diagnostics: Diagnostics) -> dict[str, Any]:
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


def describe_forest(record: Posterior) -> str:
    """Say how large the trees are, and how many of them carry the weight."""
    trees, weights = record.draws.trees, record.weights
    words = f"A tree has {len(trees.leaf) / trees.count:.1f} leaves on average."
    if effects := record.plan.effects:
        columns = np.unique(record.plan.column[np.r_[effects.ramps.first, effects.clusters[:, 0]]])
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


def describe_bags(record: Record) -> str:
    """Give the out-of-bag scores; on a long table, from fewer draws."""
    return repr(out_of_bag(record, 50 if len(record.training.response) > _LONG_TABLE else None))


def _use(record: Posterior) -> str:
    table = use_table(record).sort_values("use", ascending=False, kind="stable")
    lines = [
        [plain(name), significant(use, 2), significant(prior, 2)]
        for name, use, prior in table.head(_COLUMNS_SHOWN).itertuples()
    ]
    more = f"\nand {len(table) - _COLUMNS_SHOWN} more" * (len(table) > _COLUMNS_SHOWN)
    return aligned([["Probability that a tree asks about", "posterior", "prior"], *lines]) + more
