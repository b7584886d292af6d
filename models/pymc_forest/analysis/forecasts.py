"""What a fit says of rows whose outcomes are known: held out, or predicted as if they had been."""

from typing import NamedTuple

import numpy as np

from pymc_forest.analysis.loo import left_out_weights, require_loo
from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats, Ints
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
    blocks = predictor.distributions(features, response.exposure, seen)
    forecast = predictor.plan.family.forecast
    figures = [forecast(block.pooled(), response.values[rows]) for rows, block in blocks]
    return Forecasts(np.concatenate(figures), response)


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
    require_loo(record)
    features, response, figures = record.training.features[rows], record.training.response[rows], []
    for part, block in forecaster(record, draws).distributions(features, response.exposure):
        values = response.values[part]
        weights, _ = left_out_weights(block.log_likelihood(values), response.weights[part])
        figures.append(record.family.forecast(block.pooled(np.exp(weights)), values))
    return Forecasts(np.concatenate(figures), response)
