"""The pictures that `Fit.plot` offers, by name."""

from collections.abc import Callable

from pymc_forest.analysis.checks import check
from pymc_forest.analysis.columns import Column
from pymc_forest.analysis.effects import partial_dependence, sensitivity
from pymc_forest.analysis.importance import importance
from pymc_forest.analysis.residuals import replicated_counts, residuals
from pymc_forest.analysis.use import use_table
from pymc_forest.errors import InputError
from pymc_forest.messages import quote, suggest
from pymc_forest.posterior.record import Record
from pymc_forest.report import distributions, plots
from pymc_forest.report.canvas import Picture
from pymc_forest.report.trees import TopTrees

SHOWING_COLUMNS = (None, "tree", "importance", "use")  # the kinds that rest on column use
_WITHOUT_OUTCOMES = ("importance", "use", "sensitivity", "partial_dependence")
_PANELS = 9


def _rates(record: Record, column: str | None, prior: bool) -> Picture:
    named = [] if column is None else [Column.of(record.training.binarizer, column).name]
    checks = check(record, prior)
    return plots.plot_rates(record, checks, named or plots.worst_columns(checks, _PANELS))


def _calibration(record: Record) -> Picture:
    if record.offers("residuals"):
        return distributions.plot_pit(record, residuals(record), coverage=False)
    return plots.plot_calibration(record, check(record))


def _dependence(record: Record, column: str | None) -> Picture:
    if column is None:
        example = record.training.binarizer.columns[0]
        raise InputError(f"Name a column, as in plot('partial_dependence', {example!r}).")
    return plots.plot_dependence(record, partial_dependence(record, column, None, 0.9))


_OF_A_COLUMN: dict[str, Callable[[Record, str | None], Picture]] = {
    "checks": lambda record, column: _rates(record, column, prior=False),
    "prior_checks": lambda record, column: _rates(record, column, prior=True),
    "partial_dependence": _dependence,
}
_OF_THE_FIT: dict[str, Callable[[Record], Picture]] = {
    "tree": lambda record: TopTrees(record, 1, 0.9)[0].plot(),
    "calibration": _calibration,
    "coverage": lambda record: distributions.plot_pit(record, residuals(record), coverage=True),
    "residuals": lambda record: distributions.plot_residuals(record, residuals(record)),
    "rootogram": lambda record: distributions.plot_rootogram(record, replicated_counts(record)),
    "importance": lambda record: plots.plot_importance(importance(record, None, 0.9)),
    "use": lambda record: plots.plot_use(use_table(record)),
    "sensitivity": lambda record: plots.plot_sensitivity(record, sensitivity(record, None)),
}


def plot(record: Record, kind: str | None, column: str | None) -> Picture:
    """Compute what a picture needs, and draw it."""
    if kind is None:
        kind = "tree" if record.offers("best tree") and not record.embedding else "importance"
    if record.embedding and kind not in _WITHOUT_OUTCOMES:
        raise InputError(
            f"An extracted forest has no outcomes. Its plots are {quote(_WITHOUT_OUTCOMES)}."
        )
    if kind in _OF_A_COLUMN:
        return _OF_A_COLUMN[kind](record, column)
    if kind not in _OF_THE_FIT:
        hint = suggest(str(kind), [*_OF_THE_FIT, *_OF_A_COLUMN], "kinds")
        raise InputError(f"There is no plot called {kind!r}. {hint}")
    if column is not None:
        raise InputError(f"The plot {kind!r} takes no column. Only {quote(_OF_A_COLUMN)} do.")
    return _OF_THE_FIT[kind](record)
