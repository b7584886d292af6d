"""Leave-one-out cross-validation by importance sampling, a block of rows at a time."""

import math
from typing import Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from pymc_forest.analysis.scoring.smoothing import greatest_k, left_out_weights
from pymc_forest.errors import InputError
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Floats
from pymc_forest.messages import notify
from pymc_forest.posterior.datatree import to_datatree
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record

LEAST_TO_REWEIGHT = 25  # draws: ArviZ fits a tail to a fifth of them, and needs five
_MOST_VARIABLES = 6000
_LEAST = 1e-200  # a sum below this may have lost terms, and is taken again in logarithms


def require_loo(record: Record, name: str = "This fit") -> None:
    record.require("LOO", name)
    if record.draws.count < LEAST_TO_REWEIGHT:
        raise InputError(
            f"{name} has {record.draws.count} draws, but LOO needs at least {LEAST_TO_REWEIGHT}. "
            "Fit again with more."
        )


def _efficiency(record: Record) -> float:
    """Return the mean ESS per draw that ``az.loo`` takes from the whole posterior group.

    It only sets the length of the smoothed tail. In a very large model nearly every variable is
    an unreached node, drawn afresh each time, so it is near 1 and not worth computing.
    """
    from arviz_stats import ess

    variables = sum(math.prod(axes.values()) for axes in record.plan.axes().values())
    if record.draws.shape[0] == 1 or variables > _MOST_VARIABLES:
        return 1.0
    sizes = ess(to_datatree(record), method="mean").data_vars.values()
    mean = float(np.hstack([size.values.ravel() for size in sizes]).mean())
    return mean / record.draws.count if np.isfinite(mean) else 1.0


def leave_one_out(record: Record) -> Any:
    """Return ArviZ's pointwise result. A row's ``elpd_i`` is that of all its copies."""
    from arviz_stats.utils import ELPDDataLOO

    require_loo(record)
    if groups := record.schema.binarizer._groups:
        notify(
            f"LOO leaves out one row, so it speaks of new rows in known groups of {groups[0]!r}. "
            "For new groups, see score()."
        )
    training, efficiency = record.training, _efficiency(record)
    response, rows = training.response, np.arange(len(training.response))
    # Rows with the same features and outcome have the same answer.
    outcomes = np.column_stack([response.values, response.exposures, response.left_out])
    keys = np.hstack([np.packbits(training.features, axis=1), outcomes.view(np.uint8)])
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    features, distinct = training.features[first], response[first]

    def estimate(part: slice, block: Predictive) -> Floats:
        log_p = block.log_likelihood(distinct.values[part])
        weights, k = left_out_weights(log_p, distinct.left_out[part], efficiency)
        top = log_p.max(axis=0)
        p = np.exp(log_p - top)
        left_out = top + np.log(np.einsum("dr,dr->r", weights, p).clip(_LEAST))
        if (far := left_out - top <= np.log(_LEAST)).any():
            left_out[far] = logsumexp(log_p[:, far], axis=0, b=weights[:, far])
        return np.column_stack([left_out, top + np.log(p.mean(axis=0)), k])

    found = Predictor.of(record).summarise(estimate, features, distinct.exposure)
    elpd, fitted, pareto_k = found[inverse].T
    good_k = greatest_k(record.draws.count)
    return ELPDDataLOO(
        elpd=float(response.weights @ elpd),
        se=error_of_sum(elpd, response, ddof=1),
        p=float(response.weights @ (fitted - elpd)),
        n_samples=record.draws.count,
        n_data_points=len(rows),
        scale="log",
        warning=bool((pareto_k > good_k).any()),
        good_k=good_k,
        elpd_i=xr.DataArray(response.weights * elpd, {"row": rows}, name="elpd_i"),
        pareto_k=xr.DataArray(pareto_k, {"row": rows}, name="pareto_k"),
    )


def error_of_sum(values: Floats, response: Response, ddof: int) -> float:
    """Return the standard error of a sum over every copy of every row, with ArviZ's ``ddof``."""
    size = max(response.size, len(response))
    variance = response.average((values - response.average(values)) ** 2)
    return float(np.sqrt(response.size * variance * size / max(size - ddof, 1)))


def pareto_notice(loo: Any, name: str = "this fit") -> str:
    """Say how many rows' estimates are unreliable."""
    return (
        f"Pareto k is above {loo.good_k:.2f} for {int((loo.pareto_k > loo.good_k).sum()):,} of "
        f"{loo.n_data_points:,} rows of {name}, so its LOO score may be too good. Draw more, or "
        "score held-out rows."
    )
