"""What a fit says of rows whose outcomes are known: held out, or predicted as if they had been."""

from typing import Any, NamedTuple

import numpy as np

from pymc_forest.analysis.loo import require_loo
from pymc_forest.analysis.smoothing import left_out_weights
from pymc_forest.errors import InputError
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.frames import encode_labelled
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record

_MOST_COMPONENTS = 24_000  # of a row's mixture over draws and trees


class Forecasts(NamedTuple):
    """The family's forecasts (row, figure), and what happened."""

    figures: Floats
    response: Response


def forecaster(record: Record, draws: int | None = None) -> Predictor:
    """Return a predictor of whole distributions. Those of many trees use fewer draws."""
    predictor = Predictor.of(record, draws)
    return predictor.thinned(
        -(-_MOST_COMPONENTS // record.plan.trees) if record.plan.mixes else None
    )


def held_out(
    predictor: Predictor, features: Bools, response: Response, seen: Bools | None = None
) -> Forecasts:
    """Forecast rows that the fit, or the trees that are marked in ``seen``, never saw."""

    def forecast(rows: slice, block: Predictive) -> Floats:
        return predictor.plan.family.forecast(block.pooled(), response.values[rows])

    return Forecasts(predictor.summarise(forecast, features, response.exposure, seen), response)


def out_of_bag(record: Record, rows: Ints, draws: int | None = None) -> Forecasts:
    """Forecast those of some training rows that a tree's bag left out."""
    if (unseen := record.plan.unseen()) is None or not unseen[rows].any():
        raise InputError("Every tree saw every row, so none is out of bag. Lower row_fraction.")
    rows, training = rows[unseen[rows].any(axis=1)], record.training
    return held_out(
        forecaster(record, draws), training.features[rows], training.response[rows], unseen[rows]
    )


def as_if_unseen(record: Record, rows: Ints, draws: int | None = None) -> Forecasts:
    """Forecast training rows by leaving each out of the posterior, or else out of bag."""
    if record.offers("out-of-bag rows"):
        return out_of_bag(record, rows, draws)
    return left_out(record, rows, draws)[0]


def left_out(record: Record, rows: Ints, draws: int | None = None) -> tuple[Forecasts, Floats]:
    """Forecast training rows by reweighting the draws. Also return each row's Pareto k."""
    require_loo(record)
    features, response = record.training.features[rows], record.training.response[rows]

    def forecast(part: slice, block: Predictive) -> Floats:
        values = response.values[part]
        weights, k = left_out_weights(block.log_likelihood(values), response.weights[part])
        return np.column_stack([record.family.forecast(block.pooled(weights), values), k])

    figures = forecaster(record, draws).summarise(forecast, features, response.exposure)
    return Forecasts(figures[:, :-1], response), figures[:, -1]


def baseline(record: Record, response: Response) -> Forecasts:
    """Forecast every row by the one distribution that suits all the training rows."""
    family, same = record.family, record.family.baseline(record.training.response)
    every = np.broadcast_to(same, (1, len(response), *family.shape))
    pooled = Predictive.single(family, family.exposed(every, response.exposure))
    return Forecasts(family.forecast(pooled, response.values), response)


def forecasts_of(record: Record, table: Any) -> Forecasts:
    """Forecast a table's rows that have an outcome, or else the training rows as if unseen."""
    if table is None:
        return as_if_unseen(record, np.arange(len(record.training.response)))
    features, response = encode_labelled(record.training, table)
    if not len(response):
        raise InputError(f"No row has a value in {record.training.target.name!r} to score.")
    return held_out(forecaster(record), features, response)
