"""Numbers with Normal noise. The parameters are a variance v and a mean.

A leaf's prior is the vector (m, κ, a, b): v ~ InverseGamma(a, b), and the mean ~ Normal(m, v / κ).
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest import variables
from pymc_forest.families.base import Estimate, Shape
from pymc_forest.families.numeric import Numeric
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.kernels.leaves.normal import NormalPrior
from pymc_forest.messages import plain

# The prior of a leaf's mean is worth a tenth of a row. That of its variance is worth three rows,
# with a tenth of the target's variance: an empty leaf then predicts about as widely as the target.
_MEAN_ROWS, _SHAPE, _SHARE_OF_VARIANCE = 0.1, 1.5, 0.1
_FARTHEST = 1e100  # beyond it, sums of squares and their products leave the range of floats


class Normal(Numeric):
    """An outcome that is a real number."""

    name, discrete, prior_size, limits = "normal", False, 4, (-np.inf, np.inf)
    lacks: ClassVar[Mapping[str, str]] = {
        **Numeric.lacks,
        "rootogram": "that is for counts. See plot('residuals').",
    }
    shape_checks: ClassVar[Mapping[str, Shape]] = {
        "skew": Shape("the residuals' skew"),
        "tails": Shape("the residuals' long tails", "above"),  # short ones do no harm
        **Numeric.shape_checks,
    }

    @property
    def distribution(self) -> str:
        return "Normal"

    def arguments(self, parameters: Any) -> dict[str, Any]:
        return {"mu": parameters[..., 1], "sigma": parameters[..., 0] ** 0.5}

    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        return ~(np.abs(values) < _FARTHEST), f"a number must be finite and under {_FARTHEST:g}"

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        variance, error = parameters[..., 0], values - parameters[..., 1]
        return np.asarray(-0.5 * (np.log(2 * np.pi * variance) + error**2 / variance))

    def log_constants(self, response: Response) -> Floats:
        return np.full(len(response), -0.5 * np.log(2 * np.pi))

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        return rng.normal(parameters[..., 1], np.sqrt(parameters[..., 0]))

    def expected(self, parameters: Floats) -> Floats:
        return parameters[..., 1:]

    def variance(self, parameters: Floats) -> Floats:
        return parameters[..., :1]

    def cdf(self, parameters: Floats, values: Floats) -> Floats:
        from scipy.special import ndtr

        return np.asarray(ndtr((values - parameters[..., 1]) / np.sqrt(parameters[..., 0])))

    def quantile(self, pooled: Predictive, share: float) -> Floats:
        from scipy.optimize.elementwise import find_root

        low, high = self._bracket(pooled, share)

        def excess(part: Any, row: Any) -> Any:
            return self._share_up_to(pooled, low[row] + part * (high - low)[row], row) - share

        found = find_root(excess, (0, 1), args=(np.arange(len(low)),), tolerances={"xatol": 1e-7})
        return np.asarray(low + found.x * (high - low))

    def baseline(self, response: Response) -> Floats:
        return self.centre(response)[::-1]

    def standard(self, response: Response) -> tuple[float, float]:
        mean, variance = self.centre(response)
        return mean, variance**0.5

    def shapes(self, values: np.ndarray, residual: Floats) -> dict[str, Floats]:
        squares = residual**2
        return {"skew": squares * residual, "tails": squares**2}

    def remedy(self, failed: Mapping[str, bool], response: Response, mixes: bool) -> str:
        if failed.get("skew") and (least := response.values.min()) >= 0:
            logs = "its logarithm" if least else "log(1 + target)"
            counts = " Or, for counts, family='negative_binomial' with ProductForest()."
            whole = not (response.values % 1).any()
            return f"The target is skewed to the right: try {logs}.{counts * whole}"
        mixture = "" if mixes else " Or try a Forest(), which mixes Normals."
        return f"The noise is not Normal: look for outliers, or transform the target.{mixture}"

    def describe(self, target: str, response: Response) -> str:
        mean, sd = self.standard(response)
        centre, _, spread = self.figures(mean, sd - sd / 10, sd)
        return f"{plain(target)} has mean {centre} and standard deviation {spread}."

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

    def centre(self, response: Response) -> Floats:
        mean = response.average(response.values)
        return np.array([mean, response.average((response.values - mean) ** 2)])

    def _default_prior(self, centre: Floats) -> Floats:
        return np.array([centre[0], _MEAN_ROWS, _SHAPE, _SHAPE * _SHARE_OF_VARIANCE * centre[1]])

    def given_leaf(self, value: Any) -> Floats:
        return np.array([np.nan, value])

    def single_statistics(self, response: Response, prior: Floats) -> Floats:
        return np.vander(response.values - prior[0], 3, increasing=True)

    def log_evidence(self, prior: Floats, statistics: Floats) -> Floats:
        from scipy.special import gammaln

        (_, k0, a0, b0), (_, k, a, b) = prior, _posterior(prior, statistics)
        scales = gammaln(a) - gammaln(a0) + a0 * np.log(b0) - a * np.log(b)
        return np.asarray(scales + 0.5 * np.log(k0 / k))

    def leaf_estimate(self, prior: Floats, statistics: Floats, prob: float) -> Estimate:
        from scipy.special import stdtrit

        m, k, a, b = _posterior(prior, statistics[None])  # the mean is exactly Student's t
        reach = stdtrit(2 * a, 0.5 + prob / 2) * np.sqrt(b / (a * k))
        return Estimate(m, m - reach, m + reach)

    def kernel_prior(self, prior: Floats) -> NormalPrior:
        return NormalPrior(prior)


def _posterior(prior: Floats, statistics: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Update (m, κ, a, b) by the rows' number, and their sums of y - m and of its square."""
    (m, k, a, b), (rows, first, second) = prior, np.moveaxis(statistics, -1, 0)
    squares = np.maximum(second - first**2 / (k + rows), 0)
    return m + first / (k + rows), k + rows, a + rows / 2, b + squares / 2
