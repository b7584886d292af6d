"""Numbers and counts beside their predictions, row by row, for pictures."""

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.scoring import forecasts
from pymc_forest.analysis.strata import typical_rows
from pymc_forest.families.numeric import BELOW, MEAN, UP_TO, is_covered
from pymc_forest.messages import notify
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Stream

_ROWS, _DRAWS, _REPLICATES = 2000, 1000, 200


def residuals(record: Record) -> pd.DataFrame:
    """Return ``observed``, ``mean``, ``covered`` and ``pit`` of some rows, as if they were unseen.

    The last is the predictive probability of a smaller outcome, with a tie split at random. It is
    uniform if the predictive distributions are right.
    """
    record.require("residuals")
    rows, training = typical_rows(record, _ROWS), record.training
    if obstacle := forecasts.hiding(record, rows)[1]:
        notify(f"The residuals are of rows that were fitted, so they look too good. {obstacle}")
        predictor = forecasts.forecaster(record, _DRAWS)
        found = forecasts.held_out(predictor, training.features[rows], training.response[rows])
    else:
        found = forecasts.as_if_unseen(record, rows, _DRAWS)
    figures, response = found.figures, found.response
    tie = Stream.CHECKS.of(record.run.seed).random(len(response))
    pit = figures[:, BELOW] + tie * (figures[:, UP_TO] - figures[:, BELOW])
    columns = {"observed": response.values, "mean": figures[:, MEAN], "pit": pit.clip(0, 1)}
    return pd.DataFrame(columns | {"covered": is_covered(figures)})


def replicated_counts(record: Record) -> xr.DataTree:
    """Return some rows' counts with replicates of them, as ArviZ's predictive plots take them."""
    record.require("rootogram")
    rows, rng = typical_rows(record, _ROWS), Stream.CHECKS.of(record.run.seed)
    response, predictor = record.training.response[rows], Predictor.of(record, _REPLICATES).spread
    blocks = predictor.distributions(record.training.features[rows], response.exposure)
    drawn = np.hstack([block.replicate(rng) for _, block in blocks])
    groups = {
        "observed_data": xr.Dataset({"y": ("row", response.values.astype(np.int64))}),
        "posterior_predictive": xr.Dataset({"y": (("chain", "draw", "row"), drawn[None])}),
    }
    return xr.DataTree.from_dict(groups)
