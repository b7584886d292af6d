"""Counts that vary more than a Poisson's. The parameters are a dispersion α and a rate.

The variance is μ + μ² / α.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, gammaln

from pymc_forest.families.counts import LARGEST, Count
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Floats
from pymc_forest.variables import LOWEST

_NEARLY_POISSON = 1e6  # an α


class NegativeBinomial(Count):
    """An outcome that is an overdispersed count."""

    name, distribution, shape = "negative_binomial", "NegativeBinomial", (2,)

    def arguments(self, parameters: Any) -> dict[str, Any]:
        return {"mu": parameters[..., 1], "alpha": parameters[..., 0]}

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        alpha, ratio = parameters[..., 0], (parameters[..., 1] / parameters[..., 0]).clip(LOWEST)
        ways = gammaln(values + alpha) - gammaln(alpha) - gammaln(values + 1)
        return np.asarray(ways + values * np.log(ratio) - (values + alpha) * np.log1p(ratio))

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        alpha = parameters[..., 0]
        return Poisson().replicate(rng.gamma(alpha, parameters[..., 1] / alpha), rng)

    def variance(self, parameters: Floats) -> Floats:
        return parameters[..., 1:] * (1 + parameters[..., 1:] / parameters[..., :1])

    def cdf(self, parameters: Floats, values: Floats) -> Floats:
        alpha, counts = parameters[..., 0], np.floor(values.clip(0, LARGEST))
        shares = betainc(alpha, counts + 1, alpha / (alpha + parameters[..., 1]))
        return np.where(values < 0, 0, shares)

    def baseline(self, response: Response) -> Floats:
        """The dispersion is the likeliest one."""
        from scipy.optimize import minimize_scalar

        rate = response.rate

        def loss(log_alpha: float) -> float:
            own = self.exposed(np.array([np.exp(log_alpha), rate]), response.exposures)
            return -float(response.average(self.log_likelihood(own, response.values)))

        reach = np.log(_NEARLY_POISSON)
        return np.array([np.exp(minimize_scalar(loss, bounds=(-reach, reach)).x), rate])

    def stand_in(self, response: Response) -> tuple[Poisson, Response]:
        return Poisson(exposure=self.exposure), response

    def remedy(self, failed: Mapping[str, bool]) -> str:
        return "The dispersion does not suit all rows: try family='poisson' with a Forest()."
