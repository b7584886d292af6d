"""Times to an event, of which some are censored. `lifetimes` has their distribution.

A mean time can be infinite, and never rests on the data alone. So the quantity that is predicted is
the probability of surviving beyond a *horizon*, which by default is near the median event time.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.random import Generator

from pymc_forest.errors import InputError
from pymc_forest.families.base import Shape
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.measures import FARTHEST
from pymc_forest.families.numeric import Numeric
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response, weighted_quantiles
from pymc_forest.families.times import lifetimes
from pymc_forest.families.times.censoring import LifeTable, brier, concordance
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import percent, plain
from pymc_forest.variables import LOWEST

DAY = 86_400.0  # seconds
_LONGEST = 9e12  # seconds, that a duration can hold
_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.85, 0.95)  # shares of the events
_LEAST_EVENTS = 5  # in a piece
_CHANCES = CategoricalFamily((0, 1))


@dataclass(frozen=True)
class Survival(Numeric):
    """An outcome that is a time. Its own times are rounded, so that none is a row's."""

    knots: tuple[float, ...] = (1.0,)
    quartiles: tuple[float, ...] = (1.0, 1.0, 1.0)  # of the event times; the second is the origin
    horizon: float = 1.0
    follow_up: float = 1.0  # the longest time, rounded down
    step: float = 0.0  # to which the times are recorded
    earliest: float = 0.0  # for an event that is not recorded at 0; above 0 if any is
    in_seconds: bool = False  # whether they are durations

    name, distribution, quantity = "survival", "TimeToEvent", "survival"
    average, support, bounded, discrete = "survival rate", (0, 1), "the median", False
    cells = "times"
    is_censored = True
    baseline_words = "one curve for all rows"
    columns = ("median", "lower", "upper", "outcome_lower", "outcome_upper", "beyond_follow_up")
    kept = ("knots", "quartiles", "horizon", "follow_up", "step", "earliest", "in_seconds")
    lacks: ClassVar[Mapping[str, str]] = {
        "classes": "it predicts a time. Call predict() or predict_survival().",
        "total": "a sum of times would rest on what lies beyond follow-up. See predict_survival().",
    } | dict.fromkeys(
        ("residuals", "rootogram"), "a censored time has none. See plot('kaplan_meier')."
    )
    shape_checks: ClassVar[Mapping[str, Shape]] = {
        "Kaplan-Meier": Shape("the Kaplan-Meier curves", "above")
    }

    def __post_init__(self) -> None:
        for name in ("knots", "quartiles"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        times = np.r_[self.knots, self.quartiles, self.horizon, self.follow_up]
        in_order = self.knots and (np.diff(self.knots) > 0).all() and len(self.quartiles) == 3
        in_range = 0 < times.min() <= times.max() < np.inf
        if not (in_order and in_range and 0 <= self.earliest <= self.step < np.inf):
            raise InputError("The times of a survival curve's pieces must be positive, and rise.")

    def timed(self, response: Response, step: float, in_seconds: bool) -> Self:
        """Place the knots among the event times, which are recorded to a ``step``."""
        events = response[response.values >= 0]
        times, unit = np.maximum(events.values, step / 2), DAY if in_seconds else 1.0
        quantiles = partial(weighted_quantiles, times, weights=events.weights)
        spread = np.ptp(quantiles([0.25, 0.75])) or np.inf

        def rounded(time: float) -> float:
            """Keep about two digits, or fewer of few events; and land on a time that can occur."""
            grain = _round_number(min(time, spread) / unit / 10) * unit
            grain = grain if events.size >= 4 * _LEAST_EVENTS else _round_number(time / 3)
            return _multiple(max(round(round(time / grain) * grain / step), 1), step)

        own = np.abs(response.values)
        longest = max(own.max(), step)
        if response.repeats @ (own == longest) < _LEAST_EVENTS:
            grain = _round_number(longest / unit / 8) * unit
            longest = _multiple(longest // grain, grain)
        knots, counted, last = list[float](), 0.0, max(1 - _LEAST_EVENTS / events.size, 0.5)
        for knot in map(rounded, quantiles([*(share for share in _KNOTS if share < last), last])):
            if (before := events.weights @ (times <= knot)) >= counted + _LEAST_EVENTS:
                knots, counted = [*knots, knot], before
        quartiles = tuple(map(rounded, quantiles([0.25, 0.5, 0.75])))
        return replace(
            self,
            knots=tuple(knots) or quartiles[1:2],
            quartiles=quartiles,
            horizon=quartiles[1],
            follow_up=float(longest),
            step=step,
            earliest=step / 2 * bool((events.values == 0).any()),
            in_seconds=in_seconds,
        )

    # The outcome

    @cached_property
    def pieces(self) -> Floats:
        """As `lifetimes` takes them."""
        return lifetimes.pieces_of(self.knots, self.quartiles[1])

    @property
    def recording(self) -> Floats:
        """The `step` and the `earliest` time, as `lifetimes` takes them."""
        return np.array([self.step, self.earliest])

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.knots) + 4,)

    def arguments(self, parameters: Any) -> dict[str, Any]:
        return {"parameters": parameters, "pieces": self.pieces, "recording": self.recording}

    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        return ~(np.abs(values) < FARTHEST), f"a time must be under {FARTHEST:g}"

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        return np.asarray(lifetimes.log_likelihood(parameters, values, self.pieces, self.recording))

    def log_constants(self, response: Response) -> Floats:
        start, end = lifetimes.intervals(response.values, self.recording)
        return np.asarray(-np.log(np.where(response.values >= 0, end - start, 1).clip(LOWEST)))

    def in_own_units(self, outcomes: np.ndarray) -> np.ndarray:
        if not self.in_seconds:
            return outcomes
        return np.asarray(np.round(1e6 * outcomes.clip(max=_LONGEST)).astype("timedelta64[us]"))

    @property
    def conditions(self) -> dict[str, float]:
        return {"time": self.horizon}

    def cumulative_hazard(self, parameters: Floats, times: Any) -> Floats:
        """Return -log S at one time, or at one for each row."""
        return np.asarray(lifetimes.cumulative_hazard(parameters, np.asarray(times), self.pieces))

    def time_at(self, parameters: Floats, hazard: Floats | float) -> Floats:
        """Undo that."""
        return lifetimes.time_at(parameters, hazard, self.pieces)

    def cdf(self, parameters: Floats, values: Floats) -> Floats:
        return -np.expm1(-self.cumulative_hazard(parameters, values))

    def quantile(self, pooled: Predictive, share: float) -> Floats:
        from scipy.optimize.elementwise import find_root

        each = np.log(self.time_at(pooled.parameters[0], -math.log1p(-share)))
        low, high = each.min(axis=0), each.max(axis=0)

        def excess(log_time: Any, row: Any) -> Any:
            return self.share_up_to(pooled, np.exp(log_time), row) - share

        found = find_root(
            excess, (low, high), args=(np.arange(len(low)),), tolerances={"xatol": 1e-9}
        )
        at_end = np.where(found.f_bracket[0] >= 0, low, high)
        return np.asarray(np.exp(np.where(found.success, found.x, at_end)))

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        return self.time_at(parameters, rng.standard_exponential(parameters.shape[:-1]))

    def completed(self, block: Predictive, values: np.ndarray, rng: Generator) -> np.ndarray:
        own = block.parameters[:, 0]
        hazard = self.cumulative_hazard(own, -values) + rng.standard_exponential(own.shape[:-1])
        return np.where(values < 0, self.time_at(own, hazard), values)

    def recorded(self, values: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        return np.abs(values), {"y": (values >= 0).astype(np.int8)}

    # Predictions

    def expected(self, parameters: Floats) -> Floats:
        return np.exp(-self.cumulative_hazard(parameters, self.horizon))[..., None]

    def observed(self, values: np.ndarray) -> Floats:
        """A row that was censored before the horizon counts as surviving."""
        return np.asarray((values > self.horizon) | (values < 0), float)[..., None]

    def variance(self, parameters: Floats) -> Floats:
        return (chance := self.expected(parameters)) * (1 - chance)

    def surprises(self, block: Predictive, values: np.ndarray, whole: Response) -> Floats:
        """A row that was censored before the horizon has its own chance of getting there.

        That hides some of the model's error, in proportion to the events that were not seen. The
        rows speak only of the last time up to the horizon at which an event can be recorded.
        """
        last = _multiple(math.floor(self.horizon / self.step + 1e-9), self.step) or self.earliest
        own, hazard = block.parameters[:, 0], self.cumulative_hazard
        left = np.exp(hazard(own, np.abs(values).clip(0, last)) - hazard(own, last))
        errors = left[..., None] * self.observed(values) - np.exp(-hazard(own, last))[..., None]
        all_events = 1 - LifeTable.of(whole.values, whole.weights).survival(np.array(self.horizon))
        seen = whole.average(1 - self.observed(whole.values)[:, 0])
        return np.asarray(errors * (all_events / seen if seen else 1))

    def signal(self, response: Response) -> tuple[Floats, Floats]:
        """Return how many fewer events each row had than the average one would in its time."""
        events = self.stand_in(response)[1]
        return (events.exposures - events.values)[:, None], response.weights

    def baseline(self, response: Response) -> Floats:
        """Return the likeliest curve of proportional odds, with a weak prior on its slopes."""
        from scipy.optimize import minimize

        score, slope, pieces = self.centre(response)

        def parameters(free: Floats) -> Floats:
            return np.concatenate([[1, 1], slope * np.exp(free[1:]), score + free[:1]])

        def loss(free: Floats) -> float:
            fit = response.average(self.log_likelihood(parameters(free), response.values))
            return float(free @ free / 8 / response.size - fit)

        start = np.zeros(1 + int(pieces))
        return parameters(minimize(loss, start, bounds=[(-9, 9)] * len(start)).x)

    def forecast(self, pooled: Predictive, values: np.ndarray) -> Floats:
        """Return the log-likelihood, and survival at the `quartiles`."""
        gone = (self.share_up_to(pooled, np.full(len(values), time)) for time in self.quartiles)
        return np.column_stack([pooled.log_likelihood(values)[0], *(1 - share for share in gone)])

    def log_losses(self, forecast: Floats, values: np.ndarray) -> Floats:
        return -forecast[:, 0]

    def scores(self, forecast: Floats, response: Response) -> dict[str, float]:
        survival, outcomes = forecast[:, 1:], (response.values, response.weights)
        return {
            "log_loss": -response.average(forecast[:, 0]),
            "concordance": concordance(survival.mean(axis=1).round(12), *outcomes),
            "brier": brier(survival, np.array(self.quartiles), *outcomes),
        }

    def bin_edges(self, means: Floats) -> Floats:
        return np.linspace(0, 1, 11)

    def remedy(self, failed: Mapping[str, bool]) -> str:
        return (
            "See plot('kaplan_meier') for where. The curves are smooth, so they miss events that "
            "heap at one time, such as the end of a contract."
        )

    # Words

    def time_words(self, time: float) -> str:
        """Write a time, in days if it is a duration."""
        return f"{time / DAY:,.6g} days" if self.in_seconds else f"{time:,.6g}"

    def subject(self, target: str, quantity: int) -> str:
        return plain(f"{target} > {self.time_words(self.horizon)}")

    def wording(self, target: str, quantity: int, *, capital: bool = False) -> str:
        return f"P({self.subject(target, quantity)})"

    def figures(self, mean: float, lower: float, upper: float) -> list[str]:
        return _CHANCES.figures(mean, lower, upper)

    def describe(self, target: str, response: Response) -> str:
        events = response.average(response.values >= 0)
        left = LifeTable.of(response.values, response.weights).survival(np.array(self.horizon))
        return (
            f"The event is seen in {percent(events)} of rows, and follow-up lasts to about "
            f"{self.time_words(self.follow_up)}. By Kaplan and Meier's estimate, "
            f"{self.wording(target, 0)} is {percent(float(left))}."
        )

    # Priors

    def centre(self, response: Response) -> Floats:
        """Return a rough η, a rough slope, and the number of pieces."""
        first, origin, third = self.quartiles
        table = LifeTable.of(response.values, response.weights)
        hazard = max(table.cumulative_hazard(np.array([origin]))[0], 0.5 / response.size)
        # A few events may lie close together by chance, in a long follow-up.
        width = max(math.log(third / first) / 1.4, math.log(self.follow_up / origin) / 5)
        slope = 1 / np.clip(width, 0.01, 10)
        return np.array([-math.log(hazard), slope, len(self.knots) + 1])

    def stand_in(self, response: Response) -> tuple[Poisson, Response]:
        """A row's event is a count, whose exposure is the average row's cumulative hazard."""
        table = LifeTable.of(response.values, response.weights)
        exposure = table.cumulative_hazard(np.abs(response.values)).clip(0.5 / response.size)
        events = replace(
            response, values=(response.values >= 0).astype(np.int64), exposure=exposure
        )
        return Poisson(exposure="hazard"), events


def _round_number(most: float) -> float:
    """Return the largest of 1, 2 and 5 times a power of ten, up to a number."""
    power = 10.0 ** math.floor(math.log10(most))
    return power * (5 if most >= 5 * power else 2 if most >= 2 * power else 1)


def _multiple(times: float, step: float) -> float:
    """Return a product as a file would have it: 0.3, and not 0.30000000000000004."""
    return float(f"{times * step:.12g}")
