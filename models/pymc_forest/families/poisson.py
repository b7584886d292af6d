"""Counts of independent events. The parameter is a rate, and a leaf is Gamma(a, b)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import gammaincinv, gammaln, pdtr

from pymc_forest.arguments import number
from pymc_forest.families.base import Estimate
from pymc_forest.families.counts import LARGEST, Count
from pymc_forest.families.numeric import NumericLeaves
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.kernels.leaves.gamma import GammaPrior
from pymc_forest.variables import LOWEST, Gamma, Variable

_EVENTS = 1.0  # what a leaf's prior is worth


class Poisson(NumericLeaves, Count):
    """An outcome that is a count, with a variance equal to its mean."""

    name, distribution, prior_size = "poisson", "Poisson", 2

    def arguments(self, parameters: Any) -> dict[str, Any]:
        return {"mu": parameters}

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        log_mean = np.log(parameters.clip(LOWEST))
        return np.asarray(values * log_mean - parameters - gammaln(values + 1))

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        return np.asarray(rng.poisson(np.minimum(parameters, LARGEST)))

    def variance(self, parameters: Floats) -> Floats:
        return parameters[..., None]

    def cdf(self, parameters: Floats, values: Floats) -> Floats:
        return np.where(values < 0, 0, pdtr(np.floor(values.clip(0, LARGEST)), parameters))

    def baseline(self, response: Response) -> Floats:
        return np.asarray(response.rate)

    def remedy(self, failed: Mapping[str, bool]) -> str:
        if failed.get("dispersion", failed.get("zeros", True)):
            return (
                "The counts vary more than a Poisson's: try family='negative_binomial' with "
                "ProductForest()."
            )
        other = "hurdle_gamma" if self.exposure else "normal"
        return f"The counts vary less than a Poisson's: try family={other!r}, or classes if few."

    def leaf_variables(self, axes: dict[str, int], prior: Any) -> list[Variable]:
        return [Gamma("leaf", axes, lambda _: (prior[0], prior[1]))]

    def _default_prior(self, centre: Floats) -> Floats:
        return np.array([_EVENTS, _EVENTS / centre[0]])

    def given_leaf(self, value: Any) -> Floats:
        return np.array(max(number("A leaf's rate", value, 0), LOWEST))

    def can_rule_out(self, parameters: Floats) -> bool:
        return bool((parameters <= LOWEST).any())

    def rules_out(self, parameters: Floats, values: np.ndarray) -> Bools:
        return np.asarray((parameters <= 2 * LOWEST) & (values > 0))

    def single_statistics(self, response: Response, prior: Floats) -> Floats:
        return np.column_stack([response.values, response.exposures])

    def log_evidence(self, prior: Floats, statistics: Floats) -> Floats:
        (a0, b0), (a, b) = prior, np.moveaxis(prior + statistics, -1, 0)
        return np.asarray(gammaln(a) - gammaln(a0) + a0 * np.log(b0) - a * np.log(b))

    def leaf_estimate(self, prior: Floats, statistics: Floats, prob: float) -> Estimate:
        a, b = (prior + statistics)[:, None]
        return Estimate(a / b, *(gammaincinv(a, 0.5 + side * prob / 2) / b for side in (-1, 1)))

    def kernel_prior(self, prior: Floats) -> GammaPrior:
        return GammaPrior(prior)
