"""Counts of independent events. The parameter is a rate, and a leaf is Gamma(a, b)."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest.arguments import number
from pymc_forest.families.base import Estimate, Shape
from pymc_forest.families.numeric import MEAN, Numeric
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.kernels.leaves.gamma import GammaPrior
from pymc_forest.messages import percent, plain
from pymc_forest.variables import LOWEST, Gamma, Variable

_EVENTS = 1.0  # what a leaf's prior is worth
_LARGEST = 2.0**53  # floats hold every whole number up to here


class Poisson(Numeric):
    """An outcome that is a count, with a variance equal to its mean."""

    name, takes_exposure, prior_size = "poisson", True, 2
    shape_checks: ClassVar[Mapping[str, Shape]] = {
        "zeros": Shape("the share of zeros"),
        "dispersion": Shape("the counts' dispersion"),
        **Numeric.shape_checks,
    }

    @property
    def distribution(self) -> str:
        return "Poisson"

    def arguments(self, parameters: Any) -> dict[str, Any]:
        return {"mu": parameters}

    def exposed(self, parameters: Any, exposure: Any) -> Any:
        return parameters if exposure is None else parameters * exposure

    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        counts = (values >= 0) & (values <= _LARGEST) & (values == np.floor(values))
        return ~counts, "a count must be a whole number, at least 0"

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        from scipy.special import gammaln

        log_mean = np.log(parameters.clip(LOWEST))
        return np.asarray(values * log_mean - parameters - gammaln(values + 1))

    def log_constants(self, response: Response) -> Floats:
        from scipy.special import gammaln

        counts = response.values
        return np.asarray(counts * np.log(response.exposures) - gammaln(counts + 1))

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        return np.asarray(rng.poisson(np.minimum(parameters, _LARGEST)))

    def expected(self, parameters: Floats) -> Floats:
        return parameters[..., None]

    def variance(self, parameters: Floats) -> Floats:
        return parameters[..., None]

    def cdf(self, parameters: Floats, values: Floats) -> Floats:
        from scipy.special import pdtr

        return np.asarray(pdtr(values, parameters))

    def quantile(self, pooled: Predictive, share: float) -> Floats:
        low, high = (np.floor(end.clip(0, _LARGEST)) for end in self._bracket(pooled, share))
        while len(rows := np.flatnonzero(low < high)):
            middle = low[rows] + (high[rows] - low[rows]) // 2
            reached = self._share_up_to(pooled, middle, rows) >= share
            high[rows[reached]], low[rows[~reached]] = middle[reached], middle[~reached] + 1
        return low

    def baseline(self, response: Response) -> Floats:
        return np.asarray(self.centre(response)[0])

    def scores(self, forecast: Floats, response: Response) -> dict[str, float]:
        from scipy.special import kl_div

        deviance = 2 * response.average(kl_div(response.values, forecast[:, MEAN]))
        return super().scores(forecast, response) | {"deviance": deviance}

    def shapes(self, values: np.ndarray, residual: Floats) -> dict[str, Floats]:
        return {"zeros": np.asarray(values == 0, float), "dispersion": residual**2}

    def remedy(self, failed: Mapping[str, bool], response: Response, mixes: bool) -> str:
        if failed.get("dispersion", failed.get("zeros", True)):
            return (
                "The counts vary more than a Poisson's: try family='negative_binomial' with "
                f"ProductForest(){'' if mixes else ', or a Forest(), which mixes rates'}."
            )
        if self.exposure:  # which no other family takes
            return "The counts vary less than a Poisson's: try family='normal' on their rates."
        return "The counts vary less than a Poisson's: try family='normal', or classes if few."

    def describe(self, target: str, response: Response) -> str:
        rate, zeros = self.centre(response)[0], response.average(response.values == 0)
        per = f" for each unit of {plain(self.exposure)}" if self.exposure else ""
        shown = self.figures(rate, 0, rate / 10)[0]
        return f"{plain(target)} averages {shown}{per}, and is 0 in {percent(zeros)} of rows."

    def leaf_variables(self, axes: dict[str, int], prior: Any) -> list[Variable]:
        return [Gamma("leaf", axes, lambda _: (prior[0], prior[1]))]

    def centre(self, response: Response) -> Floats:
        return np.array([response.average(response.values) / response.average(response.exposures)])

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
        from scipy.special import gammaln

        (a0, b0), (a, b) = prior, np.moveaxis(prior + statistics, -1, 0)
        return np.asarray(gammaln(a) - gammaln(a0) + a0 * np.log(b0) - a * np.log(b))

    def leaf_estimate(self, prior: Floats, statistics: Floats, prob: float) -> Estimate:
        from scipy.special import gammaincinv

        a, b = (prior + statistics)[:, None]
        return Estimate(a / b, *(gammaincinv(a, 0.5 + side * prob / 2) / b for side in (-1, 1)))

    def kernel_prior(self, prior: Floats) -> GammaPrior:
        return GammaPrior(prior)
