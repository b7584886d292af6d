"""Negative binomial counts, whose variance is μ + μ² / α. The parts are log α and the log-rate."""

from dataclasses import dataclass
from typing import NamedTuple

from pymc_forest.families.response import Response
from pymc_forest.graphs.sums import Part, Placed
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp, log, log_gamma
from pymc_forest.likelihoods.poisson import PoissonPlan
from pymc_forest.samplers.additive.likelihood import Row, expand_row

DISPERSION, RATE = 0, 1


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


@dataclass(frozen=True, eq=False, kw_only=True)
class NegativeBinomialPlan(PoissonPlan):
    """A sum for the log-rate, and one dispersion for all rows."""

    named = ("dispersion",)

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        return [Part(intercept=(1, 2)), *super().parts(centre, trees)]

    def likelihood(self, response: Response, placed: Placed) -> DispersedEvents:
        return DispersedEvents(placed(response.values), placed(response.exposures))
