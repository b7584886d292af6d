"""Times to an event, as `lifetimes` has them. The parts are log k, log λ, the log slopes, and η.

With x = λ exp(z), the cumulative hazard is H = log(1 + x) / λ. A row's log-likelihood is -H at the
start of its interval, and for an event also log(1 - exp(-ΔH)).

If z were k h - η, a new λ would need new values of every other variable, and could hardly move. So
z = a + b (k h - η), where a and b depend on λ in such a way that at a typical H, the *anchor*,
log H equals k h - η and rises just as fast. λ then only bends the curve on either side.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.families.base import Family, Noise
from pymc_forest.families.response import Response
from pymc_forest.families.times import lifetimes
from pymc_forest.families.times.survival import Survival
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.graphs.sums import Part, Placed, SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.elementary import exp, log
from pymc_forest.likelihoods.noise import noise_part
from pymc_forest.samplers.additive.likelihood import Row, expand_row, prepare_rows, turn_to
from pymc_forest.samplers.additive.together import JointChain

STEEPNESS, TAIL, SLOPES = 0, 1, 2
_MOST = 300.0  # of an exponent, so that a product of two exponentials is finite


class Times(NamedTuple):
    """The rows' intervals, and room to work. An axis of 2 is an interval's start and its end."""

    is_event: Floats  # (position,)
    lengths: Floats  # (part, 2, position) zeros but for the slopes
    anchor: float
    shared: Floats  # λ, a and b
    h: Floats  # (2, position) without the slope that changes
    held: Floats  # (2, position) x without η, while that changes
    x: Floats  # (2, position)
    hazards: Floats  # (2, position) H at the start, and ΔH


@inline
def _log1p(x: float) -> float:
    return x * (1 - x / 2 + x * x / 3) if x < 1e-4 else log(1 + x)


@inline
def _set_tail(times: Times, log_tail: float) -> None:
    """Work out a and b, as `SurvivalPlan.inverse_link` does."""
    tail = exp(min(log_tail, 100.0))
    y = tail * times.anchor
    b = y / -math.expm1(-y)
    times.shared[0], times.shared[1], times.shared[2] = (
        tail,
        y - log(b) + (1 - b) * log(times.anchor),
        b,
    )


@routine
def _write_x(
    times: Times, log_k: Floats, eta: Floats, slope: float, part: int, out: Floats
) -> None:
    """Take the slope of the ``part`` that changes. An empty ``eta`` is left out."""
    tail, a, b = times.shared[0], times.shared[1], times.shared[2]
    k, shift = times.hazards[0], times.hazards[1]
    for row in range(k.size):
        k[row], shift[row] = b * exp(min(log_k[row], 100.0)), a
    for row in range(eta.size):
        shift[row] -= b * eta[row]
    for side in range(2):
        h, lengths, own = times.h[side], times.lengths[part, side], out[side]
        for row in range(k.size):
            z = k[row] * (h[row] + slope * lengths[row]) + shift[row]
            own[row] = tail * exp(min(z, _MOST))


@turn_to.register(Times)
def _hold(times: Times, rng: Generator, total: Floats, part: int) -> None:
    """λ and the slopes are the same in all rows."""
    last = len(total) - 1
    _set_tail(times, total[TAIL, 0])
    for side in range(2):
        h = times.h[side]
        for row in range(h.size):
            h[row] = 0.0
        for piece in range(SLOPES, last):
            slope, lengths = exp(total[piece, 0]) * (piece != part), times.lengths[piece, side]
            for row in range(h.size):
                h[row] += slope * lengths[row]
    if part == last:
        _write_x(times, total[STEEPNESS], total[last, :0], 0.0, last, times.held)


@prepare_rows.register(Times)
def _write_hazards(times: Times, total: Floats, part: int, values: Floats) -> None:
    last, before, after = len(total) - 1, times.x[0], times.x[1]
    if part == TAIL:
        _set_tail(times, values[0])
    inverse, b = 1 / times.shared[0], times.shared[2]
    if part == last:
        for row in range(values.size):
            risk = exp(min(-b * values[row], _MOST))
            before[row], after[row] = risk * times.held[0, row], risk * times.held[1, row]
    else:
        log_k = values if part == STEEPNESS else total[STEEPNESS]
        _write_x(times, log_k, total[last], exp(min(values[0], 100.0)), part, times.x)
    for row in range(values.size):
        times.hazards[0, row] = _log1p(before[row]) * inverse
        times.hazards[1, row] = _log1p((after[row] - before[row]) / (1 + before[row])) * inverse


@expand_row.register(Times)
def _expand(times: Times, total: Floats, part: int, value: float, row: int) -> Row:
    is_event, added = times.is_event[row], times.hazards[1, row]
    chance = added * (1 - added / 2 + added**2 / 6) if added < 1e-4 else 1 - exp(-added)
    chance = max(chance, 1e-300) if is_event else 1.0
    before, after, inverse, b = (
        times.x[0, row],
        times.x[1, row],
        1 / times.shared[0],
        times.shared[2],
    )
    # What a step in the value adds to z, and then to H, at either end.
    k, late = b * exp(min(value, 100.0)), 1 / (1 + after)
    first, second = (k * times.h[0, row], k * times.h[1, row]) if part == STEEPNESS else (-b, -b)
    gain, late_gain = before / (1 + before) * inverse * first, after * late * inverse * second
    precision = after * late**2 * (inverse + is_event) * second**2 + is_event * (part == STEEPNESS)
    slope = (late_gain - gain) * (1 / chance - 1) - gain
    return log(chance) - times.hazards[0, row], slope, precision


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalPlan(SumPlan):
    """A sum for η, a few stumps for the curve's steepness, and a shape that all rows share."""

    family: Survival
    anchor: float

    chain, linked, named = JointChain, "survival score", ("steepness", "tail", "slope")
    named_gains: ClassVar[dict[str, float]] = {"steepness": 0.5}
    note = "The trees' leaves add up to a score, with which survival rises."

    @classmethod
    def sizes(cls, family: Family) -> tuple[int, int]:
        return family.shape[0] - 1, 1

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        """The last piece has few events, and must be free to lie flat."""
        score, slope, pieces = centre
        steepness = noise_part(1, trees)._replace(intercept=(0, 0.5))
        slopes = [Part(intercept=(np.log(slope), sd)) for sd in [*[0.5] * int(pieces - 1), 1.5]]
        return [steepness, Part(intercept=(-0.7, 1)), *slopes, Part(score, trees, scale=(2, 2))]

    @classmethod
    def own_fields(cls, centre: Floats, noise: Noise) -> dict[str, Any]:
        return {"anchor": np.exp(-centre[0])}

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"anchor": Rule(float, (), TINY)}

    def inverse_link(self, total: Any, math: Any) -> Any:
        k, tail, slopes = (math.exp(total[..., at]) for at in np.s_[:1, 1:2, SLOPES:-1])
        y = tail * self.anchor
        b = y / -math.expm1(-y)
        a = y - math.log(b) + (1 - b) * np.log(self.anchor)
        return math.concatenate([b * k, tail, slopes, b * total[..., -1:] - a], axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Times:
        is_event = placed((response.values >= 0).astype(float))
        lengths = np.zeros((len(self.base), 2, len(is_event)))
        for side, ends in enumerate(lifetimes.intervals(response.values, self.family.recording)):
            lengths[SLOPES:-1, side] = [*map(placed, lifetimes.lengths(ends, self.family.pieces).T)]
        room = aligned(4, 2, len(is_event))
        return Times(is_event, lengths, float(self.anchor), np.zeros(3), *room)
