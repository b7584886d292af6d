"""What is asked only of times to an event: medians, curves, and survival at a time."""

import datetime
from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.arguments import number
from pymc_forest.errors import InputError
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.times.survival import Survival
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import count, notify
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Posterior
from pymc_forest.posterior.summaries import summarised

_POINTS = 60  # of a curve


def survival_of(posterior: Posterior, what: str) -> Survival:
    """Return a fit's family, or say that something is only for survival."""
    if not isinstance(family := posterior.family, Survival):
        raise InputError(
            f"{what} is for times to an event, but this fit is of the {family.name} family. Fit "
            "with event= (--event)."
        )
    return family


def checked_time(family: Survival, time: Any) -> float:
    """Return a time in the fit's units. If those are durations it must be one, such as "30D"."""
    is_duration = isinstance(time, datetime.timedelta | np.timedelta64)
    if not family.in_seconds:
        if is_duration:
            raise InputError(f"The training times were plain numbers, so give one, not {time!r}.")
        return number("A time", time, 0)
    has_unit = isinstance(time, str) and time[-1:].isalpha()
    if not (is_duration or has_unit) or pd.isna(own := pd.to_timedelta(time, errors="coerce")):
        raise InputError(
            f"The training times were durations, so give one, such as '30D', and not {time!r}."
        )
    return number("A time", own.total_seconds(), 0)


def checked_times(posterior: Posterior, what: str, times: Any) -> Floats:
    """Return one time or several in the fit's units, and say if any is beyond follow-up."""
    family = survival_of(posterior, what)
    checked = np.array([checked_time(family, time) for time in listed(times, "time")])
    _notify_late(family, checked.max())
    return checked


def _notify_late(family: Survival, time: float) -> None:
    """Say if survival is asked for at a time that no row reached."""
    if time > 1.125 * family.follow_up:  # with a margin, as follow_up is rounded down
        notify(
            f"Follow-up ended at about {family.time_words(family.follow_up)}. Survival at "
            f"{family.time_words(time)} only carries the curve on, and rests on no row."
        )


def at_time[P: Posterior](posterior: P, time: Any) -> P:
    """Return a fit that predicts survival at another time, if one is given."""
    if time is None:
        return posterior
    family = survival_of(posterior, "time=")
    if not (horizon := checked_time(family, time)):
        raise InputError("Every row survives to the time 0. Give a later one.")
    family = replace(family, horizon=horizon)
    _notify_late(family, horizon)
    schema = replace(posterior.schema, family=family)
    return replace(posterior, schema=schema, plan=replace(posterior.plan, family=family))


def medians(predictor: Predictor, features: Bools, prob: float) -> list[np.ndarray]:
    """Return the columns of `Fit.predict`."""
    family = cast(Survival, predictor.plan.family)

    def of_block(_: slice, block: Predictive) -> Floats:
        pooled, each = block.pooled(), family.time_at(block.parameters[:, 0], np.log(2))
        median, *ends = (family.quantile(pooled, 0.5 + side * prob / 2) for side in (0, -1, 1))
        return np.column_stack([median, *summarised(each, prob)[1:], *ends])

    found = predictor.summarise(of_block, features, None)
    if (is_late := found[:, 0] > family.follow_up).any():
        notify(
            f"For {count(int(is_late.sum()), 'row')}, marked beyond_follow_up, the median is not "
            f"reached by about {family.time_words(family.follow_up)}, when follow-up ended. Such a "
            "figure only carries the curve on. Ask for survival at a time instead."
        )
    return [*family.in_own_units(found.T), is_late]


def curves(
    posterior: Posterior, index: pd.Index, features: Bools, times: Any, prob: float
) -> xr.Dataset:
    """Return survival (row, time) with its band; by default from 0 to the end of follow-up."""
    family = survival_of(posterior, "A survival curve")
    if times is None:
        grid = np.linspace(0, family.follow_up, _POINTS + 1)
    else:
        grid = checked_times(posterior, "A survival curve", times)

    def of_block(_: slice, block: Predictive) -> Floats:
        each = (np.exp(-family.cumulative_hazard(block.parameters[:, 0], time)) for time in grid)
        return np.transpose([summarised(draws, prob) for draws in each])

    found = Predictor.of(posterior).summarise(of_block, features, None)
    parts = zip(("survival", "lower", "upper"), found.swapaxes(0, 1), strict=True)
    return xr.Dataset(
        {name: (("row", "time"), values) for name, values in parts},
        {"row": index.to_flat_index().to_numpy(), "time": family.in_own_units(grid)},
        {"interval": posterior.plan.interval, "prob": prob},
    )


def listed(values: Any, noun: str) -> list[Any]:
    """Return one value, or several, as a list. Durations stay what they are."""
    if not (every := list(values) if pd.api.types.is_list_like(values) else [values]):
        raise InputError(f"The list is empty. Give at least one {noun}.")
    return every
