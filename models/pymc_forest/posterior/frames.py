"""Predictions for a user's table, labelled with its index and the classes."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.arguments import number
from pymc_forest.families.base import Estimate
from pymc_forest.families.numeric import Numeric
from pymc_forest.families.predictive import Predictive
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.decisions import Decision
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Posterior, Schema
from pymc_forest.posterior.tables import encode_exposed

_OUTCOME_DRAWS = 400  # each is a whole distribution, so few give the ends of a new outcome


def checked_prob(prob: Any) -> float:
    """Return the argument of that name: the mass of an interval."""
    return number("prob", prob, 0, 1, ends=False)


def by_class(schema: Schema, index: pd.Index, mean: Floats) -> pd.DataFrame:
    """Label the classes' probabilities (row, class). An outcome without classes gets no column."""
    classes = list(schema.family.classes)
    return pd.DataFrame(mean[:, : len(classes)], index=index, columns=classes)


def table_predictor(
    posterior: Posterior,
    prob: float,
    draws: int | None,
    label: Any = None,
    costs: Mapping[Any, float] | None = None,
) -> Callable[[Any], tuple[Estimate, pd.DataFrame]]:
    """Prepare the draws once, and return a function of a table.

    It gives every quantity's estimate, and the table of `Fit.predict`.
    """
    prob, predictor = checked_prob(prob), Predictor.of(posterior, draws)
    family, few = posterior.family, predictor.thinned(_OUTCOME_DRAWS).spread
    deciding = family.classes or label is not None or costs is not None
    decision = Decision.of(posterior.schema, label, costs) if deciding else None

    def predict(table: Any) -> tuple[Estimate, pd.DataFrame]:
        index, features, exposure = encode_exposed(posterior.schema, table, posterior)
        estimate = Estimate(*(_exposed(p, exposure) for p in predictor.estimate(features, prob)))
        columns = decision.columns(*estimate) if decision else [part[:, 0] for part in estimate]
        if "outcome_lower" in family.columns:
            ends = few.summarise(lambda _, block: _outcome_ends(block, prob), features, exposure)
            columns += list(ends.T)
        return estimate, pd.DataFrame(dict(zip(family.columns, columns, strict=True)), index=index)

    return predict


def predict_means(
    schema: Schema, table: Any, mean_of: Callable[[Bools], Floats], fit: Posterior | None = None
) -> pd.DataFrame:
    """Return the table of `Fit.predict` without its intervals, given how features give means."""
    index, features, exposure = encode_exposed(schema, table, fit)
    family, mean = schema.family, _exposed(mean_of(features), exposure)
    columns = Decision.of(schema).columns(mean) if family.classes else [mean[:, 0]]
    return pd.DataFrame(dict(zip(family.columns, columns, strict=False)), index=index)


def _exposed(quantities: Floats, exposure: Floats | None) -> Floats:
    """Turn quantities (..., row, quantity) for one unit of exposure into those of the rows."""
    return quantities if exposure is None else quantities * exposure[:, None]


def _outcome_ends(block: Predictive, prob: float) -> Floats:
    pooled, family = block.pooled(), cast(Numeric, block.family)
    return np.column_stack([family.quantile(pooled, 0.5 + side * prob / 2) for side in (-1, 1)])


def predict_draws(posterior: Posterior, table: Any) -> xr.DataArray:
    """Return each draw's quantities (chain, draw, row), with an axis of labels if there are any."""
    index, features, exposure = encode_exposed(posterior.schema, table, posterior)
    values = _exposed(Predictor.of(posterior).spread.draws(features), exposure)
    values, axes = posterior.family.labelled(values, "label")
    chains, draws = posterior.draws.shape
    coords = {**posterior.sample, "row": index.to_flat_index().to_numpy()}
    coords |= {axis: pd.Index(labels).to_numpy() for axis, labels in axes.items()}
    values = values.reshape(chains, draws, *values.shape[1:])
    return xr.DataArray(values, coords, dims=list(coords), name=posterior.family.quantity)
