"""Numbers with Student's noise. The parameters are a squared scale, degrees of freedom and a mean.

The degrees of freedom are above 2, so that there is a variance.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, stdtr

from pymc_forest.families.measures import Symmetric
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Floats

_NEARLY_NORMAL = 1e6  # degrees of freedom


class StudentFamily(Symmetric):
    """An outcome that is a real number, now and then far from its mean on either side."""

    name, distribution, shape = "student_t", "StudentT", (3,)

    def arguments(self, parameters: Any) -> dict[str, Any]:
        square, nu, mean = (parameters[..., at] for at in range(3))
        return {"nu": nu, "mu": mean, "sigma": square**0.5}

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        square, nu, mean = np.moveaxis(parameters, -1, 0)
        height = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(np.pi * nu * square) / 2
        return np.asarray(height - (nu + 1) / 2 * np.log1p((values - mean) ** 2 / (nu * square)))

    def _draw(self, parameters: Floats, rng: Generator) -> Floats:
        square, nu, mean = np.moveaxis(parameters, -1, 0)
        return np.asarray(mean + np.sqrt(square) * rng.standard_t(nu))

    def _cdf(self, parameters: Floats, values: Floats) -> Floats:
        square, nu, mean = np.moveaxis(parameters, -1, 0)
        return np.asarray(stdtr(nu, (values - mean) / np.sqrt(square)))

    def variance(self, parameters: Floats) -> Floats:
        return parameters[..., :1] * parameters[..., 1:2] / (parameters[..., 1:2] - 2)

    def baseline(self, response: Response) -> Floats:
        """It is the Normal's, so that the two families' scores have one baseline."""
        mean, variance = self.centre(response)
        return np.array([variance, _NEARLY_NORMAL, mean])

    def stand_in(self, response: Response) -> tuple[NormalFamily, Response]:
        return NormalFamily(), replace(response, values=response.values.clip(*self.noise.usual))

    def remedy(self, failed: Mapping[str, bool]) -> str:
        return (
            "The noise is not Student's, so the outcome's bounds may be off. For skewed amounts "
            "that are never negative, try family='gamma' or 'hurdle_gamma'. Else try "
            "a Forest(), which mixes Normals."
        )
