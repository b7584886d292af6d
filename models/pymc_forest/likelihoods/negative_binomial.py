"""Negative binomial counts, whose variance is μ + μ² / α. The parts are log α and the log-rate.

With one α for all rows, the fit heeds relative errors, and the rows of the highest rates can be too
high in sum. If α is instead in proportion to the rate, the variance is so too, as a Poisson's is.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pymc_forest.families.base import Noise
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import Rule
from pymc_forest.graphs.sums import Part, Placed
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp, log, log_gamma
from pymc_forest.likelihoods.poisson import PoissonPlan
from pymc_forest.samplers.additive.likelihood import Row, expand_row

DISPERSION, RATE = 0, 1
_CONSTANT = np.int64(0)
_STEP = 1e-4  # in log α, for a slope


class DispersedEvents(NamedTuple):
    """The outcomes. Each array is (position,)."""

    counts: Floats
    exposure: Floats


@expand_row.register(DispersedEvents)
def _expand(events: DispersedEvents, total: Floats, part: int, value: float, row: int) -> Row:
    """The dispersion has no trees, so only the rate needs a slope and a precision."""
    log_alpha = value if part == DISPERSION else total[DISPERSION, row]
    log_ratio = (value if part == RATE else total[RATE, row]) - log_alpha
    count, alpha, ratio = events.counts[row], exp(log_alpha), events.exposure[row] * exp(log_ratio)
    log_density, share = count * log_ratio - (count + alpha) * log(1 + ratio), ratio / (1 + ratio)
    if part == DISPERSION:
        log_density += log_gamma(count + alpha) - log_gamma(alpha)
    return log_density, count - (count + alpha) * share, (count + alpha) * share * (1 - share)


class ProportionalEvents(NamedTuple):
    """The same, where the first part is log α at the overall rate."""

    counts: Floats
    usual_mean: Floats  # (position,) at that rate
    usual_log_rate: float


@expand_row.register(ProportionalEvents)
def _expand_proportional(
    events: ProportionalEvents, total: Floats, part: int, value: float, row: int
) -> Row:
    log_usual = value if part == DISPERSION else total[DISPERSION, row]
    alpha = exp(log_usual + (value if part == RATE else total[RATE, row]) - events.usual_log_rate)
    count, ratio = events.counts[row], events.usual_mean[row] * exp(-log_usual)  # μ / α
    up, down = (1 + _STEP) * alpha, (1 - _STEP) * alpha
    rise = log_gamma(count + up) - log_gamma(count + down) - log_gamma(up) + log_gamma(down)
    ways, log_zero = log_gamma(count + alpha) - log_gamma(alpha), -alpha * log(1 + ratio)
    log_density = ways + log_zero - count * (log_usual + log(1 + ratio))
    # The rate is known best from the number of clumps of events, whose mean is -log P(0).
    return log_density, rise / (2 * _STEP) + log_zero, -log_zero


@dataclass(frozen=True, eq=False, kw_only=True)
class NegativeBinomialPlan(PoissonPlan):
    """A sum for the log-rate, and one dispersion."""

    power: np.int64 = _CONSTANT  # of the rate in α: 0 or 1

    named = ("dispersion",)

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        return [Part(intercept=(1, 2)), *super().parts(centre, trees)]

    @classmethod
    def own_fields(cls, centre: Floats, noise: Noise) -> dict[str, Any]:
        return {"power": np.int64(noise.follows_mean)}

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"power": Rule(np.int64, (), 0, 1)}

    def inverse_link(self, total: Any, math: Any) -> Any:
        shift = self.power * (total[..., RATE:] - self.base[RATE])
        return math.exp(total + shift * np.array([1, 0]))

    def likelihood(self, response: Response, placed: Placed) -> Any:
        counts, exposure = placed(response.values), placed(response.exposures)
        if self.power:
            log_rate = float(self.base[RATE])
            return ProportionalEvents(counts, exposure * np.exp(log_rate), log_rate)
        return DispersedEvents(counts, exposure)
