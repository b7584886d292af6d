"""What a fit says of rows whose outcomes are known: held out, or predicted as if they had been."""

from typing import Any, NamedTuple

import numpy as np

from pymc_forest.analysis.scoring.loo import LEAST_TO_REWEIGHT
from pymc_forest.analysis.scoring.ranking import Panel, in_order
from pymc_forest.analysis.scoring.smoothing import greatest_k, left_out_weights
from pymc_forest.errors import InputError
from pymc_forest.families.base import Family
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.fitting.folds import folds_of
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import notify
from pymc_forest.posterior.inputs.tables import encode_labelled
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Posterior, Record

_MOST_COMPONENTS = 24_000  # of a row's mixture over draws and trees
_FEW_DOUBTFUL = 0.01  # so small a share of the rows hardly moves a score


class Forecasts(NamedTuple):
    """The family's forecasts (row, figure), and what happened."""

    figures: Floats
    response: Response
    reordered: Floats | None = None  # the classes' figures, in an order that is fair to rank by
    doubtful: int = 0  # rows with a high Pareto k
    groups: Ints | None = None  # each row's, if they were left out together

    @property
    def ranked(self) -> Floats:
        """The figures to set a threshold on."""
        return self.figures if self.reordered is None else self.reordered

    def scores(self, family: Family) -> dict[str, float]:
        """Return the family's scores."""
        scores = family.scores(self.figures, self.response)
        if self.reordered is not None:
            ranked = family.scores(self.reordered, self.response)
            scores |= {name: ranked[name] for name in ("auc", "average_precision")}
        return scores

    @property
    def is_doubtful(self) -> bool:
        """Whether enough rows are doubtful to move a score."""
        return self.doubtful > _FEW_DOUBTFUL * len(self.response)

    @property
    def doubt(self) -> str:
        """What the doubtful rows mean."""
        return (
            f"{self.doubtful:,} of the {len(self.response):,} scored rows sway the fit too much to "
            "be left out reliably (high Pareto k), so the scores may be too good. Held-out rows "
            "would tell."
        )


def forecaster(fit: Posterior, draws: int | None = None) -> Predictor:
    """Return a predictor of whole distributions. Those of many trees use fewer draws."""
    most = -(-_MOST_COMPONENTS // fit.plan.trees) if fit.plan.mixes else None
    return Predictor.of(fit, draws).thinned(most)


def held_out(
    predictor: Predictor, features: Bools, response: Response, seen: Bools | None = None
) -> Forecasts:
    """Forecast rows that the fit, or the trees that are marked in ``seen``, never saw."""

    def forecast(rows: slice, block: Predictive) -> Floats:
        return predictor.plan.family.forecast(block.pooled(), response.values[rows])

    return Forecasts(predictor.summarise(forecast, features, response.exposure, seen), response)


def hiding(record: Record, rows: Ints) -> tuple[Bools | None, str]:
    """Decide how some training rows are predicted as if unseen.

    Return the trees (row, tree) that never saw each, or None if the draws are to be reweighted
    instead; and why neither can be done, or else nothing. A fit with groups needs neither.
    """
    if record.schema.binarizer._groups:
        return None, ""
    return _hiding_rows(record, rows)


def _hiding_rows(record: Record, rows: Ints) -> tuple[Bools | None, str]:
    if (unseen := record.plan.unseen()) is not None and unseen[rows].any():
        return unseen[rows], ""
    if not record.offers("LOO"):
        return None, "Every tree saw every row, so none is out of bag. Lower row_fraction."
    if record.draws.count < LEAST_TO_REWEIGHT:
        return None, f"Leaving rows out needs at least {LEAST_TO_REWEIGHT} draws. Fit with more."
    return None, ""


def as_if_unseen(record: Record, rows: Ints, draws: int | None = None) -> Forecasts:
    """Forecast training rows as those of new groups, if there are groups, or else as new rows."""
    if not record.schema.binarizer._groups:
        return as_new_rows(record, rows, draws)
    folds, response = folds_of(record), record.training.response
    own = folds.fold[rows]
    parts = ((folds.fits[fold], rows[own == fold]) for fold in np.unique(own))
    found = [held_out(forecaster(f, draws), folds.features[r], response[r]) for f, r in parts]
    figures = np.concatenate([each.figures for each in found])[own.argsort(kind="stable").argsort()]
    return Forecasts(figures, response[rows], groups=folds.group[rows])


def as_new_rows(record: Record, rows: Ints, draws: int | None = None) -> Forecasts:
    """Forecast training rows by leaving each out of the posterior, or those that are out of bag."""
    unseen, obstacle = _hiding_rows(record, rows)
    if obstacle:
        raise InputError(obstacle)
    features, response = record.training.features[rows], record.training.response[rows]
    family, predictor = record.family, forecaster(record, draws)
    if unseen is not None:
        out = unseen.any(axis=1)
        return held_out(predictor, features[out], response[out], unseen[out])
    panel = Panel.of(predictor, features, response) if family.classes else None

    def forecast(part: slice, block: Predictive) -> Floats:
        values = response.values[part]
        weights, k = left_out_weights(block.log_likelihood(values), response.left_out[part])
        wins = [panel.wins(weights, block.mean())] if panel else []
        return np.column_stack([k, *wins, family.forecast(block.pooled(weights), values)])

    found = predictor.summarise(forecast, features, response.exposure)
    k, wins, figures = np.hsplit(found, [1, 1 + len(family.shown) * bool(panel)])
    doubtful = int(np.sum(k > greatest_k(len(predictor.picks))))
    if not panel:
        return Forecasts(figures, response, None, doubtful)
    pairs = zip(figures.T[family.shown], wins.T, strict=True)
    reordered = np.column_stack([in_order(*pair, response.weights) for pair in pairs])
    return Forecasts(figures, response, family.with_hidden(reordered), doubtful)


def baseline(record: Record, response: Response) -> Forecasts:
    """Forecast every row by the one distribution that suits all the training rows."""
    family, same = record.family, record.family.baseline(record.training.response)
    every = np.broadcast_to(same, (1, len(response), *family.shape))
    pooled = Predictive.single(family, family.exposed(every, response.exposure))
    return Forecasts(family.forecast(pooled, response.values), response)


def forecasts_of(record: Record, table: Any) -> Forecasts:
    """Forecast a table's rows that have an outcome, or else the training rows as if unseen."""
    if table is None:
        found = as_if_unseen(record, np.arange(len(record.training.response)))
        if found.is_doubtful:
            notify(found.doubt)
        return found
    features, response = encode_labelled(record.schema, table)
    if not len(response):
        raise InputError(f"No row has a value in {record.schema.target.name!r} to score.")
    return held_out(forecaster(record), features, response)
