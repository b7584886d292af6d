"""Times to an event, as `lifetimes` has them. The parts are log k, log λ, the log slopes, and η.

With x = λ exp(z) and z = k h - η, the cumulative hazard is H = log(1 + x) / λ. A row's
log-likelihood is -H at the start of its interval, and for an event also log(1 - exp(-ΔH)).
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.families.base import Family
from pymc_forest.families.response import Response
from pymc_forest.families.times import lifetimes
from pymc_forest.families.times.survival import Survival
from pymc_forest.graphs.sums import Part, Placed, SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.compile import inline
from pymc_forest.kernels.elementary import exp, log
from pymc_forest.likelihoods.noise import noise_part
from pymc_forest.samplers.additive.chain import SumChain
from pymc_forest.samplers.additive.likelihood import Row, expand_row, turn_to

STEEPNESS, TAIL, SLOPES = 0, 1, 2


class Times(NamedTuple):
    """The rows' intervals, and what is kept of the other parts."""

    is_event: Floats  # (position,)
    lengths: Floats  # (part, 2, position) at the start and the end; zeros but for the slopes
    h: Floats  # (2, position) without the slope that changes
    held: Floats  # (2, position) k and λ


@inline
def _log1p(x: float) -> float:
    return x * (1 - x / 2 + x * x / 3) if x < 1e-4 else log(1 + x)


@expand_row.register(Times)
def _expand(times: Times, total: Floats, part: int, value: float, row: int) -> Row:
    last, own, is_event = len(total) - 1, exp(min(value, 100.0)), times.is_event[row]
    k = own if part == STEEPNESS else times.held[0, row]
    tail = own if part == TAIL else times.held[1, row]
    eta = value if part == last else total[last, row]
    start = k * (times.h[0, row] + own * times.lengths[part, 0, row])
    end = k * (times.h[1, row] + own * times.lengths[part, 1, row])
    before, after = tail * exp(min(start - eta, 650.0)), tail * exp(min(end - eta, 650.0))
    early, late, inverse = 1 / (1 + before), 1 / (1 + after), 1 / tail
    added = _log1p((after - before) * early) * inverse
    chance = added * (1 - added / 2 + added**2 / 6) if added < 1e-4 else 1 - exp(-added)
    chance = max(chance, 1e-300) if is_event else 1.0
    # What a step in the value adds to z, and then to H, at either end.
    first, second = (start, end) if part == STEEPNESS else (-1.0, -1.0)
    gain, late_gain = before * early * inverse * first, after * late * inverse * second
    precision = after * late**2 * (inverse + is_event) * second**2 + is_event * (part == STEEPNESS)
    slope = (late_gain - gain) * (1 / chance - 1) - gain
    return log(chance) - _log1p(before) * inverse, slope, precision


@turn_to.register(Times)
def _hold(times: Times, rng: Generator, total: Floats, part: int) -> None:
    _, lengths, h, held = times
    for side in range(2):
        for row in range(h.shape[1]):
            h[side, row], held[side, row] = 0.0, exp(total[side, row])
        for piece in range(SLOPES, len(total) - 1):
            slope = exp(total[piece, 0]) * (piece != part)
            for row in range(h.shape[1]):
                h[side, row] += slope * lengths[piece, side, row]


@dataclass(frozen=True, eq=False, kw_only=True)
class SurvivalPlan(SumPlan):
    """A sum for η, a few stumps for the curve's steepness, and a shape that all rows share."""

    family: Survival

    chain, linked, named = SumChain, "survival score", ("steepness", "tail", "slope")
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

    def inverse_link(self, total: Any, math: Any) -> Any:
        return math.concatenate([math.exp(total[..., :-1]), total[..., -1:]], axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Times:
        is_event = placed((response.values >= 0).astype(float))
        lengths = np.zeros((len(self.base), 2, len(is_event)))
        for side, ends in enumerate(lifetimes.intervals(response.values, self.family.recording)):
            lengths[SLOPES:-1, side] = [*map(placed, lifetimes.lengths(ends, self.family.pieces).T)]
        return Times(is_event, lengths, *np.zeros((2, 2, len(is_event))))
