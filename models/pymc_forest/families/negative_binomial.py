"""Counts that vary more than a Poisson's. The parameters are a dispersion α and a rate.

The variance is μ + μ² / α. No leaf is conjugate to that, so the Poisson's leaves serve only the
search for thresholds.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from pymc_forest.families.poisson import Poisson
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Floats
from pymc_forest.variables import LOWEST

_NEARLY_POISSON = 1e6  # an α


class NegativeBinomial(Poisson):
    """An outcome that is an overdispersed count."""

    name, shape = "negative_binomial", (2,)

    @property
    def distribution(self) -> str:
        return "NegativeBinomial"

    def arguments(self, parameters: Any) -> dict[str, Any]:
        return {"mu": parameters[..., 1], "alpha": parameters[..., 0]}

    def exposed(self, parameters: Any, exposure: Any) -> Any:
        if exposure is None:
            return parameters
        return parameters * (exposure[..., None] * np.array([0.0, 1.0]) + np.array([1.0, 0.0]))

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        from scipy.special import gammaln

        alpha, ratio = parameters[..., 0], (parameters[..., 1] / parameters[..., 0]).clip(LOWEST)
        ways = gammaln(values + alpha) - gammaln(alpha) - gammaln(values + 1)
        return np.asarray(ways + values * np.log(ratio) - (values + alpha) * np.log1p(ratio))

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        alpha = parameters[..., 0]
        return super().replicate(rng.gamma(alpha, parameters[..., 1] / alpha), rng)

    def expected(self, parameters: Floats) -> Floats:
        return parameters[..., 1:]

    def variance(self, parameters: Floats) -> Floats:
        return parameters[..., 1:] * (1 + parameters[..., 1:] / parameters[..., :1])

    def cdf(self, parameters: Floats, values: Floats) -> Floats:
        from scipy.special import betainc

        alpha = parameters[..., 0]
        return np.asarray(betainc(alpha, values + 1, alpha / (alpha + parameters[..., 1])))

    def baseline(self, response: Response) -> Floats:
        """The dispersion is the likeliest one."""
        from scipy.optimize import minimize_scalar

        rate = self.centre(response)[0]

        def loss(log_alpha: float) -> float:
            own = self.exposed(np.array([np.exp(log_alpha), rate]), response.exposures)
            return -float(response.average(self.log_likelihood(own, response.values)))

        reach = np.log(_NEARLY_POISSON)
        return np.array([np.exp(minimize_scalar(loss, bounds=(-reach, reach)).x), rate])

    def remedy(self, failed: Mapping[str, bool], response: Response, mixes: bool) -> str:
        if failed.get("zeros") or failed.get("dispersion") or failed.keys() == {"coverage"}:
            return "One dispersion does not suit all rows: try family='poisson' with a Forest()."
        logs = f"log(1 + {'rate' if self.exposure else 'count'})"
        return f"The counts have fewer zeros or extremes than that: try family='normal' on {logs}."
