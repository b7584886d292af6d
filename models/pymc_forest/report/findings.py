"""What an analyst would tell a colleague: whether to trust a fit, and what drives it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.columns import EncodedColumn
from pymc_forest.analysis.convergence.diagnostics import Diagnostics
from pymc_forest.analysis.explaining.reasons import stated
from pymc_forest.analysis.scoring import forecasts
from pymc_forest.analysis.scoring.checks import Checks
from pymc_forest.analysis.scoring.forecasts import Forecasts
from pymc_forest.analysis.scoring.scores import score_words, thresholds
from pymc_forest.features.concealing import LEAST_ROWS
from pymc_forest.fitting.folds import variance_by_groups
from pymc_forest.messages import count, percent, plain, significant
from pymc_forest.posterior.record import Record
from pymc_forest.report.disclosure import Shown
from pymc_forest.report.plots import shown_classes
from pymc_forest.report.text import span_of

_FORECASTS, _DRAWS = 20_000_000, (250, 1000)  # rows × draws; a long table needs fewer of those
_BAGGED = 10  # each draw holds many independent trees, so a tenth as many will do
_FEW_EVENTS = 100
_QUOTED = 20  # rows; a level of fewer is no finding, unless it has a twentieth of the table
_WIGGLE = 0.25  # of a curve's range, what it may give back and still count as rising


class Scored(NamedTuple):
    """Training rows, predicted as if unseen."""

    record: Record
    found: Forecasts
    method: str

    @classmethod
    def of(cls, record: Record) -> Self | str:
        """Score every row, or say why that cannot be done."""
        rows = np.arange(len(record.training.response))
        unseen, obstacle = forecasts.hiding(record, rows)
        if obstacle:
            return f"Only held-out rows can score this fit. {obstacle}"
        draws, method = int(np.clip(_FORECASTS // len(rows), *_DRAWS)), "Leave-one-out"
        if unseen is not None:
            draws, method = draws // _BAGGED, "Out of bag"
        if groups := record.schema.binarizer._groups:
            method = f"New groups of {plain(groups[0])}"
        return cls(record, forecasts.as_if_unseen(record, rows, draws), method)

    @property
    def _base(self) -> Forecasts:
        return forecasts.baseline(self.record, self.found.response)

    @property
    def rival(self) -> str:
        """What the fit is compared with."""
        return self.record.family.baseline_words

    def table(self) -> pd.DataFrame:
        """Return each score in words, for the ``fit`` and the ``base``."""
        family = self.record.family
        scores = pd.DataFrame({"fit": self.found.scores(family), "base": self._base.scores(family)})
        return scores.rename(score_words).dropna()

    def thresholds(self) -> pd.DataFrame | None:
        """Return what acting on the positive class would catch, if there is one to act on."""
        if len(self.record.family.classes) != 2 or not self.found.response.values.any():
            return None
        return thresholds(self.record, self.found, 1)

    def is_better(self) -> bool:
        """Say whether the log loss is below the base's by twice the standard error of the gap."""
        response, family = self.found.response, self.record.family
        base = family.log_losses(self._base.figures, response.values)
        gains = base - family.log_losses(self.found.figures, response.values)
        gain = response.average(gains)
        error = np.sqrt(response.average((gains - gain) ** 2) / response.size)
        if self.found.groups is not None:
            terms = response.weights * (gains - gain) / response.size
            error = max(error, np.sqrt(variance_by_groups(terms, self.found.groups)))
        return bool(gain > 2 * error > 0)

    def in_practice(self) -> str:
        """Put the scores in the user's own terms."""
        record, scores = self.record, self.table()
        target = plain(record.schema.target.name)
        if record.family.is_censored:
            return (
                "Of two rows for which it is known whose event came first, it picks the right one "
                f"{percent(scores['fit'].get('concordance', 0.5))} of the time."
            )
        if not record.family.classes:
            error, base = map(significant, scores.T[score_words("mae")])
            covered = percent(scores["fit"][score_words("coverage")])
            return (
                f"A prediction of {target} is off by {error} on average, where {self.rival} is off "
                f"by {base}. The 90% intervals hold {covered} of the outcomes."
            )
        if (curve := self.thresholds()) is None:
            own, base = map(percent, scores.T["accuracy"])
            return f"It picks the right {target} for {own} of rows, and the commonest for {base}."
        rate, response = curve["precision"].iloc[-1], self.found.response
        least = LEAST_ROWS * (response.weights / response.repeats).max()
        curve = curve[curve["rows"] >= min(least, curve["rows"].iloc[-1])]
        top = curve.iloc[(curve["share"] - np.clip(2 * rate, 0.01, 0.2)).abs().argmin()]
        return (
            f"Of the {percent(top['share'])} of rows that it ranks highest, "
            f"{percent(top['precision'])} have {target} = {plain(record.family.classes[1])}, "
            f"against {percent(rate)} of all rows. Acting on those would catch "
            f"{percent(top['recall'])} of the cases."
        )

    def caveats(self) -> Iterator[str]:
        """Yield what limits the scores."""
        classes, response = self.record.family.classes, self.found.response
        sizes = np.bincount(response.values, response.repeats) if classes else np.zeros(0)
        if few := [at for at in np.argsort(sizes) if LEAST_ROWS <= sizes[at] < _FEW_EVENTS]:
            yield (
                f"The scores rest on {count(round(sizes[few[0]]), 'row')} of the class "
                f"{plain(classes[few[0]])}, so they are rough."
            )
        if self.found.is_doubtful:
            yield self.found.doubt


class Finding(NamedTuple):
    """One part of the verdict."""

    tone: Literal["bad", "doubtful", "good"]  # which sort worst first
    title: str
    words: str


def verdict(diagnostics: Diagnostics, checks: Checks, scored: Scored | str) -> list[Finding]:
    """Judge the chains, the fit and the predictions, the worst news first.

    Nothing is good news if it comes from chains that have not settled.
    """
    settled, message = diagnostics.settled["intervals"], diagnostics.message
    passes: Literal["good", "doubtful"] = "good" if settled else "doubtful"
    if diagnostics.converged:
        found = [Finding("good", "Converged.", message)]
    elif settled:
        found = [Finding("doubtful", "Predictions have settled.", message)]
    else:
        found = [Finding("bad", "Not converged.", message)]
    if checks.passed:
        found.append(Finding(passes, "No misfit found.", checks.message))
    else:
        found.append(Finding("bad", "Does not fit.", checks.message))
    if isinstance(scored, str):
        found.append(Finding("doubtful", "Not scored.", scored))
    elif scored.is_better():
        found.append(Finding(passes, f"It predicts better than {scored.rival}.", ""))
    else:
        title = f"It predicts no better, beyond chance, than {scored.rival}."
        found.append(Finding("bad", title, ""))
    return sorted(found, key=lambda finding: finding.tone)


class Driver(NamedTuple):
    """A column that matters, and which way."""

    column: str
    direction: str
    quantity: int | None = None  # the one that this speaks of


def _least_quoted(record: Record) -> float:
    return float(np.clip(record.training.response.repeats.sum() / 20, LEAST_ROWS, _QUOTED))


def to_quote(record: Record, name: str) -> EncodedColumn:
    """Return a column with intervals that are large enough to speak of."""
    column = EncodedColumn.of(record.schema.binarizer, name)
    repeats = record.training.response.repeats
    return Shown.of(record, column, repeats, _least_quoted(record)).column.to_try(record)


def driver(record: Record, column: EncodedColumn, curve: xr.Dataset | None) -> Driver:
    """Put a partial dependence into words. A column with only one level to show has none."""
    family, sizes = record.family, column.sizes(record, record.training.response.repeats)
    if curve is None or len(common := np.flatnonzero(sizes >= _least_quoted(record))) < 2:
        return Driver(column.name, "It matters through values that have too few rows to quote.")
    parts = np.array([curve[part].to_numpy() for part in (family.quantity, "lower", "upper")])
    parts = parts.reshape(3, len(sizes), -1)[:, common]
    at = max(shown_classes(record), key=lambda quantity: float(np.ptp(parts[0, :, quantity])))
    values, scale = parts[0, :, at], int(np.sum(common < column.scale))
    ends = np.argsort(values, kind="stable")[[0, -1]]
    shape = _shape(values[:scale]) if scale > 2 and ends.max() < scale else ""
    words = []
    for end in (0, scale - 1) if shape in ("rises", "falls") else ends:
        mean, lower, upper = family.figures(*parts[:, end, at])
        where = plain(stated(column.name, column.levels[common[end]].label))
        words.append(f"{mean} ({span_of(lower, upper)}) where {where}")
    verb = {"": "ranges", "both": "goes up and down,"}.get(shape, f"{shape} with it,")
    subject = family.wording(record.schema.target.name, at, capital=True)
    return Driver(column.name, f"{subject} {verb} from {words[0]} to {words[1]}.", at)


def _shape(values: np.ndarray) -> str:
    for name, own in (("rises", values), ("falls", -values)):
        if (np.maximum.accumulate(own) - own).max() <= _WIGGLE * np.ptp(own):
            return name
    return "both"
