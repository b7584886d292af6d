"""What an analyst would tell a colleague: how well a fit predicts, and what drives it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis import forecasts
from pymc_forest.analysis.columns import Column
from pymc_forest.analysis.forecasts import Forecasts
from pymc_forest.analysis.reasons import stated
from pymc_forest.analysis.scores import score_words
from pymc_forest.analysis.thresholds import thresholds
from pymc_forest.messages import count, percent, plain, significant
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.samples import unweighted_rows

_ROWS, _EVENTS, _MOST_ROWS = 2000, 200, 50_000  # a rare class needs more rows to be scored
_DRAWS, _BAGGED_DRAWS = 1000, 100
_FEW_EVENTS = 100
_WIGGLE = 0.25  # of a curve's range, what it may give back and still count as rising


class Scored(NamedTuple):
    """Training rows, predicted as if unseen."""

    record: Record
    found: Forecasts
    method: str

    @classmethod
    def of(cls, record: Record) -> Self | str:
        """Score enough rows to hold some of every class, or say why that cannot be done."""
        rarest = record.family.rarest_share(record.family.centre(record.training.response))
        rows = unweighted_rows(record, int(np.clip(_EVENTS / rarest, _ROWS, _MOST_ROWS)))
        unseen, obstacle = forecasts.hiding(record, rows)
        if obstacle:
            return f"Only held-out rows can score this fit. {obstacle}"
        draws, method = (
            (_DRAWS, "Leave-one-out") if unseen is None else (_BAGGED_DRAWS, "Out of bag")
        )
        return cls(record, forecasts.as_if_unseen(record, rows, draws), method)

    @property
    def _base(self) -> Forecasts:
        return forecasts.baseline(self.record, self.found.response)

    @property
    def rival(self) -> str:
        """What the fit is compared with."""
        return "the base rate" if self.record.family.classes else "the overall mean"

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

    def verdict(self) -> tuple[bool, str]:
        """Say whether the log loss is below the base's by twice the standard error of the gap."""
        response, family = self.found.response, self.record.family
        own, base = (
            family.log_losses(f.figures, response.values) for f in (self.found, self._base)
        )
        gain = response.average(base - own)
        better = gain > 2 * np.sqrt(response.average((base - own - gain) ** 2) / response.size) > 0
        return bool(better), (
            f"It predicts {'better' if better else 'no better, beyond chance,'} than {self.rival}."
        )

    def in_practice(self) -> str:
        """Put the scores in the user's own terms."""
        record, scores = self.record, self.table()
        target = plain(record.schema.target.name)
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
        rate = curve["precision"].iloc[-1]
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
        sizes = np.bincount(response.values, response.weights, len(classes)) if classes else None
        if sizes is not None and sizes.min() < _FEW_EVENTS:
            yield (
                f"The scores rest on {count(round(sizes.min()), 'row')} of the class "
                f"{plain(classes[sizes.argmin()])}, so they are rough."
            )
        if self.found.doubtful:
            yield self.found.doubt


class Driver(NamedTuple):
    """A column that matters, and which way."""

    column: str
    direction: str


def drivers(record: Record, ranked: pd.DataFrame, curves: Sequence[xr.Dataset]) -> list[Driver]:
    """Describe those of some partial dependences whose columns clearly improve the predictions."""
    clear = (c for c in curves if ranked["lower"][c.attrs["column"]] > 0)
    return [Driver(curve.attrs["column"], _direction(record, curve)) for curve in clear]


def _direction(record: Record, curve: xr.Dataset) -> str:
    family, name = record.family, curve.attrs["column"]
    scale, sizes = Column.of(record.schema.binarizer, name).scale, curve["training_rows"].values
    means = curve[family.quantity].to_numpy().reshape(len(sizes), -1)
    at = max(family.shown, key=lambda quantity: float(np.ptp(means[:, quantity])))
    # A level of a handful of rows is no finding.
    common = np.flatnonzero(sizes >= min(np.median(sizes) / 2, sizes.sum() / 100))
    values = means[:, at]
    low, high = common[values[common].argmin()], common[values[common].argmax()]
    shape = _shape(values[:scale]) if scale > 2 and max(low, high) < scale else ""
    if shape in ("rises", "falls"):
        low, high = (0, scale - 1)[:: 1 if shape == "rises" else -1]
    ends = [
        f"{family.figures(values[level], values[low], values[high])[0]} where "
        f"{plain(stated(name, curve['level'].values[level]))}"
        for level in (low, high)
    ]
    subject = family.wording(record.schema.target.name, at, capital=True)
    if shape in ("rises", "falls"):
        first, last = ends[:: 1 if shape == "rises" else -1]
        return f"{subject} {shape} with it, from {first} to {last}."
    verb = "goes up and down," if shape else "ranges"
    return f"{subject} {verb} from {ends[0]} to {ends[1]}."


def _shape(values: np.ndarray) -> str:
    for name, own in (("rises", values), ("falls", -values)):
        if (np.maximum.accumulate(own) - own).max() <= _WIGGLE * np.ptp(own):
            return name
    return "both"
