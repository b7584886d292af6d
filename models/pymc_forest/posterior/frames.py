"""Predictions for a user's table, labelled with its index and the classes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.arguments import number
from pymc_forest.errors import InputError
from pymc_forest.families.base import Estimate
from pymc_forest.families.numeric import Numeric
from pymc_forest.families.predictive import Predictive
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.memory import require_memory
from pymc_forest.posterior.decisions import Decision
from pymc_forest.posterior.inputs.tables import encode_exposed
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Posterior, Schema
from pymc_forest.posterior.times import checked_times, listed, medians

_OUTCOME_DRAWS = 400  # each is a whole distribution, so few give the ends of a new outcome
_DOUBT = 2.0  # unless the variance of a row's mean is so many times that of its noise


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
    family, few = posterior.family, predictor.thinned(_OUTCOME_DRAWS)
    deciding = family.classes or label is not None or costs is not None
    decision = Decision.of(posterior.schema, label, costs) if deciding else None

    def predict(table: Any) -> tuple[Estimate, pd.DataFrame]:
        index, features, exposure = encode_exposed(posterior.schema, table, posterior)
        estimate = Estimate(*(_exposed(p, exposure) for p in predictor.estimate(features, prob)))
        columns = decision.columns(*estimate) if decision else [part[:, 0] for part in estimate]
        if family.is_censored:
            columns = medians(few.spread, features, prob)
        elif "outcome_lower" in family.columns:
            ends = partial(_quantiles, shares=(0.5 - prob / 2, 0.5 + prob / 2))
            columns += list(_of_outcomes(predictor, few, ends, features, exposure).T)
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


def _of_outcomes(
    predictor: Predictor,
    few: Predictor,
    answer: Callable[[Predictive], np.ndarray],
    features: Bools,
    exposure: Floats | None,
) -> np.ndarray:
    """Answer a question about each row's new outcome from a ``few`` draws, or all if need be."""
    # A survival's bands come from the few draws too, and a bagged draw is many lines already.
    may_redo = len(few.picks) < len(predictor.picks) and few.spread is few
    may_redo &= not predictor.plan.family.is_censored
    is_doubtful = np.zeros(len(features), bool)

    def first_answer(rows: slice, block: Predictive) -> np.ndarray:
        if may_redo:
            doubt = block.mean().var(axis=0) > _DOUBT * block.variance().mean(axis=0)
            is_doubtful[rows] = doubt[:, 0]
        return answer(block)

    found = few.spread.summarise(first_answer, features, exposure)
    if is_doubtful.any():
        own = features[is_doubtful], None if exposure is None else exposure[is_doubtful]
        found[is_doubtful] = predictor.summarise(lambda _, block: answer(block), *own)
    return found


def _quantiles(block: Predictive, shares: Iterable[float]) -> Floats:
    pooled, family = block.pooled(), cast(Numeric, block.family)
    return np.column_stack([family.quantile(pooled, share) for share in shares])


def _exceedances(block: Predictive, values: Iterable[float]) -> Floats:
    pooled, family, rows = block.pooled(), cast(Numeric, block.family), block.parameters.shape[2]
    below = [family.share_up_to(pooled, np.full(rows, value)) for value in values]
    return (1 - np.column_stack(below)).clip(0, 1)


def _above_classes(block: Predictive, places: Iterable[int]) -> Floats:
    mean = block.mean().mean(axis=0)
    return np.column_stack([mean[:, at + 1 :].sum(axis=1) for at in places])


def _by_value(
    posterior: Posterior, answer: Callable[[Predictive], np.ndarray], asked: pd.Index
) -> Callable[[Any], pd.DataFrame]:
    predictor = Predictor.of(posterior)
    few = predictor.thinned(None if posterior.family.classes else _OUTCOME_DRAWS)

    def predict(table: Any) -> pd.DataFrame:
        index, features, exposure = encode_exposed(posterior.schema, table, posterior)
        found = _of_outcomes(predictor, few, answer, features, exposure)
        return pd.DataFrame(found, index, asked)

    return predict


def quantile_predictor(posterior: Posterior, quantiles: Any) -> Callable[[Any], pd.DataFrame]:
    """Return `Fit.predict_quantiles` as a function of a table."""
    posterior.require("quantiles")
    shares = [number("A quantile", q, 0, 1, ends=False) for q in listed(quantiles, "quantile")]

    def answer(block: Predictive) -> np.ndarray:
        return posterior.family.in_own_units(_quantiles(block, shares))

    return _by_value(posterior, answer, pd.Index(shares, name="quantile"))


def exceedance_predictor(posterior: Posterior, values: Any) -> Callable[[Any], pd.DataFrame]:
    """Return `Fit.predict_exceedance` as a function of a table."""
    posterior.require("exceedance")
    if (family := posterior.family).classes:
        places = [posterior.schema.target.index(label) for label in listed(values, "class")]
        labels = pd.Index([family.classes[at] for at in places], name="above")
        return _by_value(posterior, partial(_above_classes, places=places), labels)
    if family.is_censored:
        asked = checked_times(posterior, "Exceeding a time", values)
    else:
        asked = np.array([number("A value to exceed", v, -np.inf) for v in listed(values, "value")])
    labels = pd.Index(family.in_own_units(asked), name="above")
    return _by_value(posterior, partial(_exceedances, values=asked), labels)


def at_least(schema: Schema, mean: Floats) -> Floats:
    """Turn ordered classes' probabilities (row, class) into those of each class or a higher one."""
    if not schema.family.is_ordered:
        raise InputError(
            "at_least is for three or more ordered classes. Fit with order= (--order), or with an "
            "ordered Categorical."
        )
    return mean[:, ::-1].cumsum(axis=1)[:, ::-1].clip(max=1)


def drawn_outcomes(
    predictor: Predictor, features: Bools, exposure: Floats | None, rng: np.random.Generator
) -> Iterator[tuple[slice, Floats]]:
    """Yield a slice of rows with an outcome for each in each draw, (draw, row)."""
    for rows, block in predictor.spread.distributions(features, exposure):
        yield rows, block.replicate(rng)


def predict_outcomes(posterior: Posterior, table: Any, rng: np.random.Generator) -> xr.DataArray:
    """Draw an outcome for each row in each draw, (chain, draw, row)."""
    posterior.require("drawn outcomes")
    index, features, exposure = encode_exposed(posterior.schema, table, posterior)
    shape = posterior.draws.count, len(index)
    require_memory(8.0 * shape[0] * shape[1], "The outcomes", "Give a part of the rows at a time.")
    values = np.empty(shape, np.int64 if posterior.family.discrete else float)
    for rows, drawn in drawn_outcomes(Predictor.of(posterior), features, exposure, rng):
        values[:, rows] = drawn
    values = posterior.family.in_own_units(values)
    return _by_draw(posterior, index, values, {}).rename(posterior.schema.target.name)


def predict_draws(posterior: Posterior, table: Any) -> xr.DataArray:
    """Return each draw's quantities (chain, draw, row), with an axis of labels if there are any."""
    index, features, exposure = encode_exposed(posterior.schema, table, posterior)
    values = _exposed(Predictor.of(posterior).spread.draws(features), exposure)
    return _by_draw(posterior, index, *posterior.family.labelled(values, "label"))


def _by_draw(
    posterior: Posterior, index: pd.Index, values: np.ndarray, axes: dict[str, Any]
) -> xr.DataArray:
    coords = {**posterior.sample, "row": index.to_flat_index().to_numpy()}
    coords |= {axis: pd.Index(labels).to_numpy() for axis, labels in axes.items()}
    values = values.reshape(*posterior.draws.shape, *values.shape[1:])
    return xr.DataArray(values, coords, dims=list(coords), name=posterior.family.quantity)
