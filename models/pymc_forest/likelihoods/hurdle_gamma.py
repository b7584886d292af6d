"""Amounts that are often zero. The parts are log σ, the log-odds of any amount, and its log size.

At the usual exposure an amount is positive with probability p, and its mean is p × size. At u times
that exposure it is positive with probability P = 1 - (1 - p)^u, and its mean is u × p × size.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.families.base import Noise
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.graphs.sums import Part, Placed
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.compile import inline
from pymc_forest.kernels.elementary import exp, log
from pymc_forest.likelihoods.gamma import Amounts, GammaPlan
from pymc_forest.samplers.additive.likelihood import Row, expand_row, turn_to

ODDS, SIZE = 1, 2


class Losses(NamedTuple):
    """The outcomes. Each array is (position,)."""

    rates: Floats  # the amounts for one unit of exposure
    exposure: Floats  # u
    sizes: Amounts  # whose rates are those times P / p; while the odds change, over the size


@inline
def _chances(log_odds: float, exposure: float) -> tuple[float, float, float]:
    """Return p, -log(1 - P) and P."""
    odds = exp(log_odds)
    hazard = exposure * (odds if odds < 1e-8 else log(1 + odds))
    return odds / (1 + odds), hazard, hazard if hazard < 1e-8 else 1 - exp(-hazard)


@expand_row.register(Losses)
def _expand(losses: Losses, total: Floats, part: int, value: float, row: int) -> Row:
    positive = losses.rates[row] > 0
    if part != ODDS:
        own = expand_row(losses.sizes, total, part, value, row)
        return own if positive else (0.0, 0.0, 0.0)
    exposure, alpha = losses.exposure[row], losses.sizes.held[row]
    p, hazard, chance = _chances(value, exposure)
    gain = exposure * p * (1 - chance) / chance  # of log P, for a step in the value
    drift, ratio = gain - (1 - p), losses.sizes.rates[row] * chance / p  # that of log r, and r
    precision = gain * exposure * p + chance * alpha * drift**2
    log_density = log(chance) + alpha * (log(chance / p) - ratio)
    slope = gain + alpha * drift * (1 - ratio)
    return (log_density, slope, precision) if positive else (-hazard, -exposure * p, precision)


@turn_to.register(Losses)
def _hold(losses: Losses, rng: Generator, total: Floats, part: int) -> None:
    rates, exposure, sizes = losses
    for row in range(rates.size):
        p, _, chance = _chances(total[ODDS, row], exposure[row])
        sizes.rates[row] = rates[row] * (exp(-total[SIZE, row]) if part == ODDS else chance / p)
    turn_to(sizes, rng, total, part)


@dataclass(frozen=True, eq=False, kw_only=True)
class HurdleGammaPlan(GammaPlan):
    """A Gamma's sums, and one for the log-odds of a positive amount."""

    usual_exposure: float

    named, named_in_mean = ("noise", "odds"), 1
    note = "One sum of trees is the log-odds of any amount, and another the logarithm of its size."

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        (noise, size), share = super().parts(centre, trees), centre[3]
        odds = Part(np.log(share / (1 - share)), trees, scale=(2, 2), intercept=(0, 1))
        return [noise, odds, size]

    @classmethod
    def own_fields(cls, centre: Floats, noise: Noise) -> dict[str, Any]:
        return super().own_fields(centre, noise) | {"usual_exposure": centre[4]}

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"usual_exposure": Rule(float, (), TINY)}

    def inverse_link(self, total: Any, math: Any) -> Any:
        hazard = math.log1p(math.exp(total[..., ODDS])) / self.usual_exposure
        mean = math.sigmoid(total[..., ODDS]) * math.exp(total[..., SIZE])
        return math.stack([self.variance(total, math), hazard, mean], axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Losses:
        sizes = super().likelihood(response, placed)
        relative = placed(response.exposures / self.usual_exposure)
        return Losses(sizes.rates.copy(), np.where(relative > 0, relative, 1), sizes)

    def on_scale(self, base: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """A row's shares of the log-odds are scaled alike, to add up to its change in log p."""
        start, change = base[:, None, 0], shares[..., 0].sum(axis=-1)
        change = np.where(np.abs(change) < 1e-7, 1e-7, change)
        slope = (np.logaddexp(0, -start) - np.logaddexp(0, -start - change)) / change
        together = slope[..., None, None] * shares[..., :1] + shares[..., 1:]
        return base[:, 1:] - np.logaddexp(0, -base[:, :1]), together
