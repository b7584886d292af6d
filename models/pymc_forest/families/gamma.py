"""Positive amounts. The parameters are a squared coefficient of variation c², and a mean.

The noise is in proportion to the mean, and the Gamma's shape is 1 / c².
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammainc, gammaln

from pymc_forest.families.measures import FARTHEST, Measure
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.variables import LOWEST

_LEAST_SQUARE = 1e-6  # of the baseline's c, for amounts that are all the same


class GammaFamily(Measure):
    """An outcome that is above 0, and skewed to the right."""

    name, distribution, shape, takes_exposure = "gamma", "Gamma", (2,), True

    def arguments(self, parameters: Any) -> dict[str, Any]:
        square, mean = parameters[..., 0], parameters[..., 1]
        return {"alpha": 1 / square, "beta": 1 / (square * mean)}

    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        rule = f"an amount must be above 0 ('hurdle_gamma' takes 0 too) and under {FARTHEST:g}"
        return ~((values > 0) & (values < FARTHEST)), rule

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        alpha, scaled = 1 / parameters[..., 0], values / _scale(parameters)
        return np.asarray(alpha * np.log(scaled) - scaled - gammaln(alpha) - np.log(values))

    def _draw(self, parameters: Floats, rng: Generator) -> Floats:
        return rng.gamma(1 / parameters[..., 0], parameters[..., 0] * parameters[..., 1])

    def _cdf(self, parameters: Floats, values: Floats) -> Floats:
        with np.errstate(over="ignore"):  # a row without exposure has a mean of 0
            return np.asarray(gammainc(1 / parameters[..., 0], values / _scale(parameters)))

    def variance(self, parameters: Floats) -> Floats:
        return parameters[..., :1] * parameters[..., 1:] ** 2

    def errors(self, parameters: Floats, values: Floats) -> Floats:
        return values / parameters[..., 1] - 1

    def centre(self, response: Response) -> Floats:
        """Return the rate, the logarithms' spread if they were Normal, and the mean amount."""
        ratios = response.values / (response.rate * response.exposures)
        spread = np.sqrt(np.log1p(response.average((ratios - 1) ** 2)))
        return np.array([response.rate, spread, response.average(response.values)])

    def baseline(self, response: Response) -> Floats:
        """The shape is close to the likeliest, by Thom's approximation."""
        ratios = response.values / (response.rate * response.exposures)
        gap = max(response.average(ratios - 1 - np.log(ratios)), _LEAST_SQUARE / 2)
        return np.array([4 * gap / (1 + np.sqrt(1 + 4 * gap / 3)), response.rate])

    def stand_in(self, response: Response) -> tuple[NormalFamily, Response]:
        """A zero counts as a little less than the small amounts."""
        rates = response.values / response.exposures
        small = 0 if rates.all() else np.quantile(rates[rates > 0], 0.1)
        return NormalFamily(), replace(response, values=np.log(rates + small), exposure=None)

    def remedy(self, failed: Mapping[str, bool]) -> str:
        return (
            "The amounts do not have a Gamma's shape. Their means do not rest on that, but bounds "
            "and far quantiles do: see plot('calibration') for which are off."
        )


def _scale(parameters: Floats) -> Floats:
    return np.asarray(parameters[..., 0] * parameters[..., 1]).clip(LOWEST)
