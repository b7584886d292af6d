"""Read a table's outcomes, with their row weights and exposures."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_forest.choosing.support import rounding_of
from pymc_forest.errors import InputError
from pymc_forest.families.base import Family
from pymc_forest.families.catalogue import FAMILIES, NUMBER, family_named
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.ordinal import Ordinal
from pymc_forest.families.response import Response
from pymc_forest.families.times.survival import Survival
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.lifetime import Lifetime
from pymc_forest.features.targets.meaning import meaning_of_target
from pymc_forest.features.targets.measurement import Measurement
from pymc_forest.features.targets.order import declared_order, in_order
from pymc_forest.features.targets.target import Target
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import count, notify, quote, require_columns, require_rows
from pymc_forest.posterior.inputs.weights import (
    WeightsAre,
    checked_meaning,
    meaning_of,
    scaled,
    weighed,
)
from pymc_forest.reading import notes
from pymc_forest.reading.frames import as_frame
from pymc_forest.reading.spellings import text_of

TARGETS: dict[str, type[Target]] = {"labels": Target, "numbers": Measurement, "times": Lifetime}
_LEAST_SPREAD = 1e-100  # a target's, whose square must be an ordinary float


class Request(NamedTuple):
    """The arguments of ``pmf.fit`` that say what is to be predicted, and from what."""

    target: str
    family: str | None = None
    exposure: str | None = None
    row_weights: str | None = None
    positive: Any = None
    ignore: Any = ()
    weights_are: str | None = None
    keep_outliers: bool = False
    event: str | None = None
    order: Any = None

    @property
    def named_family(self) -> str | None:
        """The family that these arguments name or imply."""
        family = self.family
        for option, implied in (("event", Survival.name), ("order", Ordinal.name)):
            if getattr(self, option) is not None:
                if family not in (None, implied):
                    raise InputError(
                        f"{option}= (--{option}) is for the {implied} family, not for {family!r}."
                    )
                family = implied
        if family == Survival.name and self.event is None:
            raise InputError("Survival needs event= (--event), the column of each time's status.")
        return family


class Labelled(NamedTuple):
    """The rows that have an outcome."""

    predictors: pd.DataFrame
    target: Target
    family: Family  # of a number that is not ``is_named``, only a stand-in until one is chosen
    response: Response
    row_weights: str | None  # the column's name
    weights_are: WeightsAre
    durations: dict[str, bool]  # as `Schema` has them
    is_named: bool
    cells: pd.Series  # the outcomes as they were written
    keep_outliers: bool


def read_labelled(table: Any, request: Request, text_columns: tuple[str, ...] = ()) -> Labelled:
    """Split a training table, tell classes from a number, and drop rows that teach nothing."""
    kind = None if request.named_family is None else family_named(request.named_family)
    exposure, weights, event = (_name(request, w) for w in ("exposure", "row_weights", "event"))
    meaning = checked_meaning(request.weights_are, weights)
    is_named = request.named_family not in (None, NUMBER)
    if exposure is not None and kind and is_named and not kind.takes_exposure:
        able = quote(name for name, own in FAMILIES.items() if own.takes_exposure)
        raise InputError(
            f"An exposure is for counts and amounts. Leave family (--family) out, or give one of "
            f"{able}."
        )
    if not isinstance(request.keep_outliers, bool | np.bool_):
        raise InputError(f"keep_outliers must be True or False, not {request.keep_outliers!r}.")
    amounts = {"the exposure": exposure, "the row weights": weights, "the status": event}
    named = {purpose: name for purpose, name in amounts.items() if name is not None}
    predictors, frame = split_table(table, request.target, request.ignore, text_columns, named)
    name = str(frame.columns[0])
    given = read_weights(frame, weights, frame.iloc[:, 0].notna().to_numpy())
    if not (heavy := given != 0).all():
        predictors, frame, given = predictors[heavy], frame[heavy], given[heavy]
        if frame.empty:
            raise InputError(f"Every weight in {weights!r} is zero, which leaves no rows.")
    known, copies = frame[name].notna().to_numpy(), np.zeros(len(given))
    if meaning is None and weights is not None:
        rows = pd.concat([predictors, frame[[name, *filter(None, [event])]]], axis="columns")[known]
        meaning = meaning_of(given[known], rows, weights)
    meaning = meaning or "counts"
    copies[known] = scaled(given[known], meaning, weights)
    column = Column(frame[name], copies)
    kind = kind or family_named(_suggested(column, request) if exposure is None else NUMBER)
    target = _target(kind, column, None if event is None else frame[event], request)
    if len(target.classes) == 2:  # of two, an order says nothing more
        kind = CategoricalFamily
    family = kind(target.classes, exposure)
    kept, response = read_response(frame, target, family, weights, column)
    if event is not None and not (response.values >= 0).any():
        raise InputError(
            f"No row has the event: by {event!r} every time is censored, so there is nothing to "
            "learn. If the event has another value, name it with positive= (--positive)."
        )
    rates = response.values / response.exposures
    if not len(response) or max(np.ptp(response.values), np.ptp(rates)) < _LEAST_SPREAD:
        raise InputError(f"The target {name!r} never varies, so there is nothing to predict.")
    # Classes are matched as text, and relative weights have no unit.
    measured = [
        None if target.classes else name,
        exposure,
        weights if meaning == "counts" else None,
    ]
    response = weighed(response, meaning, weights)
    if isinstance(family, Survival):
        family = family.timed(response, _time_step(response), holds_durations(frame[name]))
    return Labelled(
        predictors=predictors if kept.all() else predictors[kept],
        target=target,
        family=family,
        response=response,
        row_weights=weights,
        weights_are=meaning,
        durations={own: holds_durations(frame[own]) for own in measured if own is not None},
        is_named=is_named,
        cells=frame[name][kept],
        keep_outliers=request.keep_outliers,
    )


def split_table(
    table: Any,
    target: str,
    ignore: Any = (),
    text_columns: Iterable[str] = (),
    amounts: Mapping[str, str] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the predictors, and the target with the columns of any ``amounts``, by purpose."""
    if not pd.api.types.is_list_like(ignore):
        ignore = [] if ignore is None else [ignore]
    ignored = [text_of(column) for column in ignore]
    named = {"the target": (name := text_of(target)), **(amounts or {})}
    # Left as text, a column that is ignored cannot stop the reading.
    frame = as_frame(table, text_columns=[*text_columns, *ignored])
    for purpose, column in named.items():
        require_columns([column], list(frame.columns), purpose)
    require_columns(ignored, list(frame.columns), "to be ignored")
    require_rows(len(frame))
    if len(set(named.values())) < len(named):
        raise InputError(f"One column cannot be {' and '.join(named)}. Give each its own.")
    predictors, width = frame.drop(columns=[*named.values(), *ignored]), frame.shape[1]
    # Leaving a numbered target out of an array shifts the columns after it; so does putting in a
    # named one.
    widths = [width] if name.isdecimal() else [width - len(named)]
    predictors.attrs[notes.WIDTHS] = [width, width - 1] if name == frame.columns[-1] else widths
    return predictors, frame[list(named.values())]


def _name(request: Request, what: str) -> str | None:
    if (name := getattr(request, what)) is not None and np.ndim(name):
        raise InputError(f"{what} must name a column of the table. Add the values to it as one.")
    return None if name is None else text_of(name)


def _target(kind: type[Family], column: Column, status: pd.Series | None, asked: Request) -> Target:
    if status is not None:
        return Lifetime(column.name).ending(status, asked.positive)
    if not kind.is_ordered:
        return TARGETS[kind.cells].learn(column, asked.positive)
    if asked.positive is not None:
        raise InputError("Ordered classes keep their order, so positive= does not apply.")
    return in_order(column, asked.order)


def _time_step(response: Response) -> float:
    """Return the step to which events are recorded. It is above 0, for the sake of events at 0."""
    times = response.values[response.values > 0]  # censoring often has round times of its own
    times = times if len(times) else np.abs(response.values).max(keepdims=True)
    return max(rounding_of(times), 10 ** np.floor(np.log10(np.median(times)) - 4))


def _suggested(column: Column, request: Request) -> str:
    """Return a family of classes or `NUMBER`, or refuse to guess."""
    if len(declared_order(column)) > 1 and request.positive is None:
        return Ordinal.name
    meaning = meaning_of_target(column)
    ways = (
        "To predict a count or a number, give family='number' (--family number). For classes, give "
        "family='categorical'."
    )
    if meaning == "ambiguous":
        raise InputError(
            f"The whole numbers in the target {column.name!r} could be counts, or codes for "
            f"classes. {ways}"
        )
    if meaning == "classes, probably":
        notify(f"Each number in the target {column.name!r} is taken as a class of its own. {ways}")
    return NUMBER if meaning == "number" else "categorical"


def holds_durations(column: pd.Series) -> bool:
    """Tell whether a column's numbers are read from lengths of time, as seconds."""
    return Column(column).unit("number") == "seconds"


def read_response(
    frame: pd.DataFrame,
    target: Target,
    family: Family,
    row_weights: str | None,
    column: Column | None = None,
) -> tuple[Bools, Response]:
    """Mark the rows that have an outcome and any weight, and return their response.

    The weights' column may be absent. ``column`` is the target's, if that is already parsed.
    """
    require_columns(target.columns, list(frame.columns), "the target")
    column = column or Column(frame[target.name])
    known = target.known(values := target.encode(column))
    wrong, rule = family.outside(np.where(known, values, 0))
    column.refuse(wrong & known, f"but {rule}. Correct it, or choose another family.")
    values = target.marked(values, frame)
    if not known.all():
        dropped = count(int((~known).sum()), "row")
        notify(f"Dropped {dropped} of {len(known):,} with no label in {target.name!r}.")
    weights = read_weights(frame, row_weights if row_weights in frame.columns else None, known)
    kept = known & (weights > 0)
    if (exposure := read_exposure(frame, family, kept)) is not None:
        idle = kept & (exposure == 0)
        reason = f"but {target.name!r} is not 0 there. Give it a positive exposure, or drop it."
        Column(frame[family.exposure]).refuse(idle & (values > 0), reason)
        if idle.any():
            notify(
                f"Dropped {count(int(idle.sum()), 'row')} with no exposure in {family.exposure!r}."
            )
        kept &= ~idle
    response = Response(values, None if (weights[kept] == 1).all() else weights, exposure)[kept]
    return kept, replace(response, values=response.values.astype(family.dtype))


def read_exposure(
    frame: pd.DataFrame, family: Family, needed: Bools | bool = True
) -> Floats | None:
    """Return each row's exposure, if the family has one."""
    if family.exposure is None:
        return None
    purpose = "the exposure; a column of ones gives the rates"
    require_columns([family.exposure], list(frame.columns), purpose)
    return _amounts(frame, family.exposure, "an exposure", needed)


def read_weights(frame: pd.DataFrame, name: str | None, needed: Bools | bool = True) -> Floats:
    """Return the row weights in a column, or ones."""
    return np.ones(len(frame)) if name is None else _amounts(frame, name, "a row weight", needed)


def _amounts(frame: pd.DataFrame, name: str, what: str, needed: Bools | bool) -> Floats:
    values = (column := Column(frame[name])).numbers()
    column.refuse(
        needed & np.isnan(values), f"but every row needs {what}. Fill it in, or drop the row."
    )
    column.refuse(needed & (values < 0), f"but {what} cannot be negative. Correct it.")
    return values
