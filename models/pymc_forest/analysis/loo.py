"""Leave-one-out cross-validation by importance sampling, a block of rows at a time."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.smoothing import greatest_k, left_out_weights
from pymc_forest.errors import InputError
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.messages import quote
from pymc_forest.posterior.datatree import to_datatree
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Training
from pymc_forest.posterior.samples import typical_rows

LEAST_DRAWS = 25  # ArviZ fits a tail to a fifth of the draws, and needs five
_MOST_VARIABLES = 6000
_LEAST = 1e-200  # a sum below this may have lost terms, and is taken again in logarithms
_STACKED_ROWS = 100_000


def require_loo(record: Record, name: str = "This fit") -> None:
    record.require("LOO", name)
    if record.draws.count < LEAST_DRAWS:
        raise InputError(
            f"{name} has {record.draws.count} draws, but LOO needs at least {LEAST_DRAWS}. "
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


def leave_one_out(record: Record, rows: Ints | None = None, efficiency: float | None = None) -> Any:
    """Return ArviZ's pointwise result for the training rows, or for some of them.

    ``efficiency`` is the ESS per draw. By default it is estimated as ArviZ does, which is slow.
    A row's ``elpd_i`` is that of all its copies.
    """
    from arviz_stats.utils import ELPDDataLOO
    from scipy.special import logsumexp

    require_loo(record)
    training, efficiency = record.training, efficiency or _efficiency(record)
    rows = np.arange(len(training.response)) if rows is None else rows
    response = training.response[rows]
    # Rows with the same features and outcome have the same answer.
    outcomes = np.column_stack([response.values, response.exposures, response.weights.clip(0, 1)])
    keys = np.hstack([np.packbits(training.features[rows], axis=1), outcomes.view(np.uint8)])
    _, first, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    features, distinct = training.features[rows[first]], response[first]

    def estimate(part: slice, block: Predictive) -> Floats:
        log_p = block.log_likelihood(distinct.values[part])
        weights, k = left_out_weights(log_p, distinct.weights[part], efficiency)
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
        se=_error_of_sum(elpd, response, ddof=1),
        p=float(response.weights @ (fitted - elpd)),
        n_samples=record.draws.count,
        n_data_points=len(rows),
        scale="log",
        warning=bool((pareto_k > good_k).any()),
        good_k=good_k,
        elpd_i=xr.DataArray(response.weights * elpd, {"row": rows}, name="elpd_i"),
        pareto_k=xr.DataArray(pareto_k, {"row": rows}, name="pareto_k"),
    )


def _error_of_sum(values: Floats, response: Response, ddof: int) -> float:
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


def compare_records(records: Mapping[str, Record]) -> pd.DataFrame:
    """Rank fits of the same rows, and warn of each one whose Pareto k is high."""
    from arviz_stats import compare

    for number, (name, record) in enumerate(records.items()):
        require_loo(record, repr(name))
        for earlier in list(records)[:number]:
            if difference := _difference(records[earlier], record):
                raise InputError(
                    f"{earlier!r} and {name!r} were fitted to different data: {difference}. "
                    "LOO compares only fits of the same rows, in the same order."
                )
    results = {name: leave_one_out(record) for name, record in records.items()}
    for name, loo in results.items():
        if loo.warning:
            warnings.warn(pareto_notice(loo, repr(name)), stacklevel=3)
    record = next(iter(records.values()))
    if record.training.response.row_weights is not None:
        return _compare_copies(record, results)
    table: pd.DataFrame = compare(results, round_to="none")
    return table


def _compare_copies(record: Record, results: Mapping[str, Any]) -> pd.DataFrame:
    """ArviZ counts each point once. So stack a sample of the copies, and mend the differences."""
    from arviz_stats import compare
    from scipy.special import ndtr

    response, rows = record.training.response, typical_rows(record, _STACKED_ROWS)
    each = {name: loo.elpd_i.to_numpy() / response.weights for name, loo in results.items()}
    sampled = {
        name: replace(loo, elpd_i=xr.DataArray(each[name][rows]), n_data_points=len(rows))
        for name, loo in results.items()
    }
    table: pd.DataFrame = compare(sampled, round_to="none")
    gaps = table["elpd"] - table["elpd"].iloc[0]
    best = each[table.index[0]]
    errors = [_error_of_sum(each[name] - best, response, ddof=0) for name in table.index]
    worse = ndtr(-gaps / np.maximum(errors, 1e-12)).where(gaps != 0)
    return table.assign(elpd_diff=gaps, dse=errors, p_worse=worse)


def _type_in(training: Training, column: str) -> str | None:
    """Times of day hash alike only if both fits read them as times; version 1 had no such type."""
    if column not in training.fingerprints:
        return None
    return "time" if training.binarizer._encoding(column).type == "time" else "other"


def _difference(first: Record, second: Record) -> str | None:
    a, b = first.training, second.training
    if len(a.response) != len(b.response):
        return f"they have {len(a.response):,} and {len(b.response):,} rows"
    if a.family.cells != b.family.cells or not a.family.same_outcomes(a.response, b.response):
        return f"the {a.family.cells} of {a.target.name!r} and {b.target.name!r} differ"
    if a.family.discrete != b.family.discrete:
        return "one gives its outcomes densities, and the other probabilities"
    if not np.array_equal(a.response.weights, b.response.weights):
        return "their row weights differ"
    shared = [name for name in a.fingerprints if _type_in(a, name) == _type_in(b, name)]
    if changed := [name for name in shared if a.fingerprints[name] != b.fingerprints[name]]:
        return f"the values of {quote(changed)} differ"
    return None
