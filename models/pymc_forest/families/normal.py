"""Numbers with Normal noise. The parameters are a variance v and a mean.

A leaf's prior is the vector (m, κ, a, b): v ~ InverseGamma(a, b), and the mean ~ Normal(m, v / κ).
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammaln, ndtr, stdtrit

from pymc_forest import variables
from pymc_forest.families.base import Estimate
from pymc_forest.families.measures import Symmetric
from pymc_forest.families.numeric import NumericLeaves
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.leaves.normal import NormalPrior

# The prior of a leaf's mean is worth a tenth of a row. That of its variance is worth three rows,
# with a tenth of the target's variance: an empty leaf then predicts about as widely as the target.
_MEAN_ROWS, _SHAPE, _SHARE_OF_VARIANCE = 0.1, 1.5, 0.1
_QUIET = 4.0  # the prior's noise is at most so many times that of the quietest rows


class NormalFamily(NumericLeaves, Symmetric):
    """An outcome that is a real number."""

    name, distribution, prior_size = "normal", "Normal", 4

    def arguments(self, parameters: Any) -> dict[str, Any]:
        return {"mu": parameters[..., 1], "sigma": parameters[..., 0] ** 0.5}

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        variance, error = parameters[..., 0], values - parameters[..., 1]
        return np.asarray(-0.5 * (np.log(2 * np.pi * variance) + error**2 / variance))

    def log_constants(self, response: Response) -> Floats:
        return np.full(len(response), -0.5 * np.log(2 * np.pi))

    def _draw(self, parameters: Floats, rng: Generator) -> Floats:
        sd, mean, profile = np.sqrt(parameters[..., 0]), parameters[..., 1], self.noise.profile
        return mean + sd * (profile.draw(mean, rng) if profile else rng.standard_normal(mean.shape))

    def variance(self, parameters: Floats) -> Floats:
        profile = self.noise.profile
        return parameters[..., :1] * (profile.variance(parameters[..., 1:]) if profile else 1)

    def _cdf(self, parameters: Floats, values: Floats) -> Floats:
        mean, profile = parameters[..., 1], self.noise.profile
        errors = (values - mean) / np.sqrt(parameters[..., 0])
        return profile.cdf(mean, errors) if profile else np.asarray(ndtr(errors))

    def baseline(self, response: Response) -> Floats:
        return self.centre(response)[::-1]

    def remedy(self, failed: Mapping[str, bool]) -> str:
        return (
            "The noise is not Normal, so the outcome's bounds may be off, though not its means. A "
            "ProductForest() can take family='gamma' or 'hurdle_gamma' for skewed amounts that are "
            "never negative and have no ceiling, and 'student_t' for long tails on both sides. Do "
            "not transform the target: a mean of logarithms does not give the mean."
        )

    def allows_prior(self, prior: Floats) -> bool:
        return super().allows_prior(prior[1:])

    def leaf_variables(self, axes: dict[str, int], prior: Any) -> list[variables.Variable]:
        return [
            variables.InverseGamma("leaf_variance", axes, lambda _: (prior[2], prior[3])),
            variables.Normal(
                "leaf_mean",
                axes,
                lambda v: (prior[0], (v["leaf_variance"] / prior[1]) ** 0.5),
            ),
        ]

    def _default_prior(self, centre: Floats) -> Floats:
        """Where some rows are far quieter than the rest, both κ and b shrink to let them be."""
        mean, variance = centre
        share = min(_SHARE_OF_VARIANCE, (_QUIET * self.noise.least) ** 2 / variance or 1)
        rows = _MEAN_ROWS * (share / _SHARE_OF_VARIANCE)
        return np.array([mean, rows, _SHAPE, _SHAPE * share * variance])

    def given_leaf(self, value: Any) -> Floats:
        return np.array([np.nan, value])

    def single_statistics(self, response: Response, prior: Floats) -> Floats:
        return np.vander(response.values - prior[0], 3, increasing=True)

    def log_evidence(self, prior: Floats, statistics: Floats) -> Floats:
        (_, k0, a0, b0), (_, k, a, b) = prior, _posterior(prior, statistics)
        scales = gammaln(a) - gammaln(a0) + a0 * np.log(b0) - a * np.log(b)
        return np.asarray(scales + 0.5 * np.log(k0 / k))

    def leaf_estimate(self, prior: Floats, statistics: Floats, prob: float) -> Estimate:
        m, k, a, b = _posterior(prior, statistics[None])  # the mean is exactly Student's t
        reach = stdtrit(2 * a, 0.5 + prob / 2) * np.sqrt(b / (a * k))
        return Estimate(*np.clip([m, m - reach, m + reach], *self.limits))

    def kernel_prior(self, prior: Floats) -> NormalPrior:
        return NormalPrior(prior)


def _posterior(prior: Floats, statistics: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Update (m, κ, a, b) by the rows' number, and their sums of y - m and of its square."""
    (m, k, a, b), (rows, first, second) = prior, np.moveaxis(statistics, -1, 0)
    squares = np.maximum(second - first**2 / (k + rows), 0)
    return m + first / (k + rows), k + rows, a + rows / 2, b + squares / 2
