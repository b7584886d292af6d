"""The pictures that `Fit.plot` offers, by name. Each takes the arguments that it names."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.columns import EncodedColumn, columns_of, rows_to_use
from pymc_forest.analysis.explaining.effects import partial_dependence, sensitivity, varied_columns
from pymc_forest.analysis.explaining.explanations import SHOWN_ROWS, explain
from pymc_forest.analysis.explaining.groups import group_effects
from pymc_forest.analysis.explaining.importance import importance, use_table
from pymc_forest.analysis.scoring.checks import check
from pymc_forest.analysis.scoring.curves import RISKS, curves_of
from pymc_forest.analysis.scoring.forecasts import forecasts_of
from pymc_forest.analysis.scoring.residuals import replicated_counts, residuals
from pymc_forest.analysis.scoring.scores import thresholds
from pymc_forest.errors import InputError
from pymc_forest.messages import count, quote, suggest
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Stream
from pymc_forest.posterior.times import curves, survival_of
from pymc_forest.report import decisions, distributions, plots
from pymc_forest.report.canvas import Picture
from pymc_forest.report.curves import MOST_CURVES, plot_kaplan_meier, plot_survival
from pymc_forest.report.trees import TopTrees

SHOWING_COLUMNS = (None, "tree", "importance", "use")  # the kinds that rest on column use
_PANELS, _DRAWS, _RANKED_ROWS = 9, 200, 256


def _quantity(record: Record, label: Any) -> int:
    """Return the position of a class, by default the positive one, or of the only quantity."""
    if label is None:
        return record.family.shown[-1]
    record.require("classes")
    return record.schema.target.index(label)


def _explained(record: Record, label: Any) -> int:
    """Do the same for a picture of a sum's parts, which of two classes only the positive has."""
    if (at := _quantity(record, label)) not in record.family.shown:
        positive = record.family.classes[-1]
        raise InputError(f"Of two classes the positive one, {positive!r}, is explained.")
    return at


def _rates(record: Record, column: Any = (), *, prior: bool) -> Picture:
    names = column if isinstance(column, list | tuple) else [column]
    look_up = partial(EncodedColumn.of, record.schema.binarizer)
    named, checks = list(map(look_up, names)), check(record, prior)
    worst = map(look_up, plots.worst_columns(checks)[:_PANELS])
    return plots.plot_rates(record, checks, named or list(worst))


def _calibration(record: Record) -> Picture:
    if record.offers("residuals"):
        return distributions.plot_pit(residuals(record), coverage=False)
    return plots.plot_calibration(record, check(record))


def _dependence(record: Record, column: Any = None, rows: Any = None, label: Any = None) -> Picture:
    if column is None:
        example = record.schema.binarizer.columns[0]
        raise InputError(f"Name a column, as in plot('partial_dependence', {example!r}).")
    at, columns = _quantity(record, label), varied_columns(record, column)
    dependence = partial_dependence(record, columns, rows, 0.9)
    if "second_level" in dependence.dims:
        return decisions.plot_map(record, dependence, at)
    if label is not None:
        raise InputError("The dependence on one column shows every class. Leave out label.")
    return plots.plot_dependence(record, dependence, *columns)


def _thresholds(record: Record, rows: Any = None, label: Any = None) -> Picture:
    record.require("classes")
    at = _quantity(record, label)
    source = "each predicted as if unseen" if rows is None else "held out"
    table = thresholds(record, forecasts_of(record, rows), at)
    return decisions.plot_thresholds(record, table, at, source)


def _waterfall(record: Record, rows: Any = None, label: Any = None) -> Picture:
    binarizer = record.schema.binarizer
    frame = () if rows is None else binarizer._frame(rows, binarizer.columns)
    if len(frame) != 1:
        raise InputError(
            f"A waterfall explains one row, and was given {count(len(frame), 'row')}. Pick one, as "
            "in plot('waterfall', rows=table.iloc[[0]]) or with --row."
        )
    at, explained = _explained(record, label), explain(record, frame, 0.9, None)
    if label is None and "label" in explained.dims:
        at = int(explained["total"].to_numpy().argmax())
    return decisions.plot_waterfall(record, explained.isel(label=at, missing_dims="ignore"), at)


def contributions(record: Record, rows: Any = None, label: Any = None) -> Picture:
    """Draw the Shapley values of many rows. Their means need few draws."""
    at, binarizer = _explained(record, label), record.schema.binarizer
    frame = None if rows is None else binarizer._frame(rows, binarizer.columns)
    _, features = rows_to_use(record, frame, SHOWN_ROWS)
    ranks = np.column_stack([column.ranks(features) for column in columns_of(record)])
    explained = explain(record, frame, 0.9, _DRAWS).isel(label=at, missing_dims="ignore")
    return decisions.plot_contributions(record, explained, ranks, at)


def _groups(record: Record, column: Any = None, label: Any = None) -> Picture:
    at = _explained(record, label)
    return decisions.plot_groups(record, group_effects(record, column, 0.9), at, named=True)


def _survival(record: Record, rows: Any = None) -> Picture:
    """By default, draw three training rows that span the risks."""
    survival_of(record, "The plot 'survival'")
    index, features = rows_to_use(record, rows, _RANKED_ROWS)
    if rows is None:
        order = Predictor.of(record, _DRAWS).mean(features)[:, 0].argsort()
        features = features[order[(np.array([0.1, 0.5, 0.9]) * len(order)).astype(int)]]
        index = pd.Index([f"a row of {risk}" for risk in RISKS])
    if len(index) > MOST_CURVES:
        raise InputError(
            f"The plot 'survival' draws from 1 to {MOST_CURVES} rows, and was given "
            f"{len(index):,}. Pick some, or call predict_survival()."
        )
    return plot_survival(record, curves(record, index, features, None, 0.9))


def _kaplan_meier(record: Record) -> Picture:
    found = curves_of(record, Predictor.of(record), Stream.CHECKS.of(record.run.seed))
    return plot_kaplan_meier(record, found.table())


def _importance(record: Record, rows: Any = None) -> Picture:
    return plots.plot_importance(importance(record, rows, 0.9))


def _sensitivity(record: Record, rows: Any = None) -> Picture:
    return plots.plot_sensitivity(record, sensitivity(record, columns_of(record), rows))


_WITHOUT_OUTCOMES: dict[str, Callable[..., Picture]] = {
    "importance": _importance,
    "use": lambda record: plots.plot_use(use_table(record)),
    "sensitivity": _sensitivity,
    "partial_dependence": _dependence,
    "waterfall": _waterfall,
    "contributions": contributions,
    "groups": _groups,
}
_KINDS: dict[str, Callable[..., Picture]] = _WITHOUT_OUTCOMES | {
    "tree": lambda record: TopTrees(record, 1, 0.9)[0].plot(),
    "thresholds": _thresholds,
    "checks": partial(_rates, prior=False),
    "prior_checks": partial(_rates, prior=True),
    "calibration": _calibration,
    "survival": _survival,
    "kaplan_meier": _kaplan_meier,
    "coverage": lambda record: distributions.plot_pit(residuals(record), coverage=True),
    "residuals": lambda record: distributions.plot_residuals(record, residuals(record)),
    "rootogram": lambda record: distributions.plot_rootogram(record, replicated_counts(record)),
}


def plot(record: Record, kind: str | None, **arguments: Any) -> Picture:
    """Compute what a picture needs, and draw it. An argument of None is one not given."""
    if kind is None:
        kind = "tree" if record.offers("best tree") and not record.embedding else "importance"
    if not isinstance(kind, str):
        raise InputError(
            f"kind must name one plot, such as 'importance', not a {type(kind).__name__}. Give "
            "columns as column=, and a table as rows=."
        )
    if record.embedding and kind not in _WITHOUT_OUTCOMES:
        raise InputError(
            f"An extracted forest has no outcomes. Its plots are {quote(_WITHOUT_OUTCOMES)}."
        )
    if kind not in _KINDS:
        hint = suggest(kind, list(_KINDS), "kinds")
        raise InputError(f"There is no plot called {kind!r}. {hint}")
    given = {name: value for name, value in arguments.items() if value is not None}
    for name in given:
        takers = [other for other, draw in _KINDS.items() if name in signature(draw).parameters]
        if kind not in takers:
            raise InputError(f"The plot {kind!r} takes no {name}. Only {quote(takers)} do.")
    return _KINDS[kind](record, **given)
