"""A Normal likelihood that stands in for the user's, so that the conjugate kernel can propose.

Each row's slope and curvature are averaged over where its value tends to be, by Gauss-Hermite
quadrature of the gradient at three points. That is exact for a Normal whose mean is linear in the
term. Once tuned, a stand-in depends on the model's other variables but never on the term itself,
so the trees' update is reversible and a ratio of likelihoods corrects it.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import brentq

from pymc_forest.kernels.arrays import Floats

_DAMPED_DRAWS = 25  # at the start of tuning, when a step of Newton's can overshoot
# In the term's scales: how far from a row's value its stand-in may peak, at first and later;
_DAMPED_REACH, _REACH = 1.0, 1e4
_FIRST_SPREAD, _LEAST_SPREAD = 0.2, 1e-3  # and how far a value is taken to wander.


class RowLikelihood(Protocol):
    """The log-probability as a function of one term's values, with all else held."""

    def log_density(self, values: Floats) -> float:
        """Return it, up to a constant."""

    def slope(self, values: Floats) -> Floats:
        """Return its derivative by each row's value."""


class StandIn(NamedTuple):
    """A Normal observation of each row's value."""

    peak: Floats
    precision: Floats
    is_exact: bool


class Centre:
    """Where a term's values tend to be. Their level is kept apart, as an intercept can take it."""

    def __init__(self, rows: int, scale: float) -> None:
        self.scale, self.draws, self.level = scale, 0, 0.0
        self.mean, self.variance = np.zeros(rows), np.full(rows, (_FIRST_SPREAD * scale) ** 2)

    def learn(self, values: Floats) -> None:
        """Take a tuning draw into running averages that soon forget the start."""
        self.draws += 1
        rate = 1 if self.draws <= _DAMPED_DRAWS else 3 / (self.draws - _DAMPED_DRAWS + 5)
        change = values - values.mean() - self.mean
        self.level += rate * (float(values.mean()) - self.level)
        self.mean += rate * change
        self.variance += min(rate, 0.2) * (change**2 - self.variance)

    def stand_in(self, likelihood: RowLikelihood, tuning: bool) -> StandIn:
        """Fit one to the likelihood as it is now."""
        if tuning and self.draws <= _DAMPED_DRAWS:
            return self._around(likelihood, self.level, _DAMPED_REACH)
        found = self._around(likelihood, self.level, _REACH)
        if found.is_exact:
            return found
        return self._around(likelihood, self._best_level(likelihood), _REACH)

    def _around(self, likelihood: RowLikelihood, level: float, reach: float) -> StandIn:
        centre = self.mean + level
        step = np.sqrt(3 * self.variance) + _LEAST_SPREAD * self.scale
        with np.errstate(all="ignore"):
            below, at, above = (likelihood.slope(centre + side * step) for side in (-1, 0, 1))
            slope, curvature = (below + 4 * at + above) / 6, (below - above) / (2 * step)
            is_exact = bool((np.abs(slope - at) <= 1e-9 * (np.abs(below) + np.abs(above))).all())
        # A row that curves the wrong way still pulls. One that is not finite says nothing.
        slope, curvature = np.where(np.isfinite(slope + curvature), (slope, curvature), 0)
        least = np.abs(slope) / ((_REACH if is_exact else reach) * self.scale)
        precision = np.maximum(curvature, least)
        peak = centre + slope / np.where(precision > 0, precision, 1)
        return StandIn(peak, precision, is_exact and bool((curvature >= least).all()))

    def _best_level(self, likelihood: RowLikelihood) -> float:
        """Return the level that the other variables now call for."""

        def pull(level: float) -> float:
            return float(likelihood.slope(self.mean + level).sum() - level / self.scale**2)

        with np.errstate(all="ignore"):
            near, step = self.level, math.copysign(self.scale / 4, pull(self.level))
            for _ in range(8):
                if not math.isfinite(there := pull(near + step)):
                    break
                if there * step <= 0:
                    try:
                        return float(brentq(pull, near, near + step, xtol=1e-3 * self.scale))
                    except ValueError:  # it met a value that the likelihood rules out
                        break
                near, step = near + step, 2 * step
        return near
