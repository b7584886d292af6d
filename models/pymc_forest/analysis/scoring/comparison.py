"""Rank fits of the same rows by their leave-one-out scores."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats import compare
from scipy.special import ndtr

from pymc_forest.analysis.scoring.loo import error_of_sum, leave_one_out, pareto_notice, require_loo
from pymc_forest.errors import InputError
from pymc_forest.messages import quote
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.samples import weighted_rows

_STACKED_ROWS = 100_000


def compare_records(records: Mapping[str, Record]) -> pd.DataFrame:
    """Rank fits of the same rows, and warn of each one whose Pareto k is high."""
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
    response, rows = record.training.response, weighted_rows(record, _STACKED_ROWS)
    each = {name: loo.elpd_i.to_numpy() / response.weights for name, loo in results.items()}
    sampled = {
        name: replace(loo, elpd_i=xr.DataArray(each[name][rows]), n_data_points=len(rows))
        for name, loo in results.items()
    }
    table: pd.DataFrame = compare(sampled, round_to="none")
    gaps = table["elpd"] - table["elpd"].iloc[0]
    best = each[table.index[0]]
    errors = [error_of_sum(each[name] - best, response, ddof=0) for name in table.index]
    worse = ndtr(-gaps / np.maximum(errors, 1e-12)).where(gaps != 0)
    # ArviZ's own cautions about that probability, for all the copies.
    if response.size < 100:
        caution = np.where(gaps != 0, "N < 100", "")
    else:
        caution = np.where((gaps != 0) & (gaps.abs() < 4), "|elpd_diff| < 4", "")
    return table.assign(elpd_diff=gaps, dse=errors, p_worse=worse, diag_diff=caution)


def _type_in(record: Record, column: str) -> str | None:
    """Times of day hash alike only if both fits read them as times; version 1 had no such type."""
    if column not in record.training.fingerprints:
        return None
    return "time" if record.schema.binarizer._encoding(column).type == "time" else "other"


def _difference(first: Record, second: Record) -> str | None:
    a, b = first.training, second.training
    if len(a.response) != len(b.response):
        return f"they have {len(a.response):,} and {len(b.response):,} rows"
    if first.family.cells != second.family.cells or not first.family.same_outcomes(
        a.response, b.response
    ):
        names = first.schema.target.name, second.schema.target.name
        return f"the {first.family.cells} of {names[0]!r} and {names[1]!r} differ"
    if first.family.discrete != second.family.discrete:
        return "one gives its outcomes densities, and the other probabilities"
    if first.family.has_atom != second.family.has_atom and not a.response.values.all():
        return "one gives its zeros densities, and the other probabilities"
    if not np.array_equal(a.response.weights, b.response.weights):
        return "their row weights differ"
    shared = [name for name in a.fingerprints if _type_in(first, name) == _type_in(second, name)]
    if changed := [name for name in shared if a.fingerprints[name] != b.fingerprints[name]]:
        return f"the values of {quote(changed)} differ"
    return None
