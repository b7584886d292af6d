"""Amounts that are often zero. The parameters are a Gamma's c², a hazard h and the overall mean.

An amount is positive with probability 1 - exp(-h), and is then Gamma. An exposure multiplies both
the hazard and the mean: twice the years bring more rows with a loss, and then larger losses.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest.families.base import Shape
from pymc_forest.families.gamma import GammaFamily
from pymc_forest.families.measures import FARTHEST
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.variables import LOWEST

_GAMMA = GammaFamily()


class HurdleGamma(GammaFamily):
    """An outcome that is 0, or else a positive amount."""

    name, distribution, shape = "hurdle_gamma", "HurdleGamma", (3,)
    has_atom, exposed_parameters = True, 2
    shape_checks: ClassVar[Mapping[str, Shape]] = {
        "zeros": Shape("the share of zeros"),
        **GammaFamily.shape_checks,
    }

    def arguments(self, parameters: Any) -> dict[str, Any]:
        square, chance = parameters[..., 0], -np.expm1(-parameters[..., 1])
        return {"psi": chance, "alpha": 1 / square, "beta": chance / (square * parameters[..., 2])}

    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        rule = f"an amount must be at least 0 and under {FARTHEST:g}"
        return ~((values >= 0) & (values < FARTHEST)), rule

    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        chance, sizes = _apart(parameters)
        positive = np.log(chance) + _GAMMA.log_likelihood(sizes, np.where(values > 0, values, 1))
        return np.where(values > 0, positive, -parameters[..., 1])

    def _draw(self, parameters: Floats, rng: Generator) -> Floats:
        chance, sizes = _apart(parameters)
        return _GAMMA._draw(sizes, rng) * (rng.random(chance.shape) < chance)

    def _cdf(self, parameters: Floats, values: Floats) -> Floats:
        chance, sizes = _apart(parameters)
        return 1 - chance + chance * _GAMMA._cdf(sizes, values)

    def variance(self, parameters: Floats) -> Floats:
        chance = _apart(parameters)[0][..., None]
        return parameters[..., 2:] ** 2 * (parameters[..., :1] + 1 - chance) / chance

    def errors(self, parameters: Floats, values: Floats) -> Floats:
        return np.where(values > 0, _GAMMA.errors(_apart(parameters)[1], values), np.nan)

    def centre(self, response: Response) -> Floats:
        """Return the Gamma's of the positive rows, their share, and the mean exposure."""
        positive = response.values > 0
        share = (response.weights @ positive + 0.5) / (response.size + 1)
        _, spread, amount = _GAMMA.centre(response[positive])
        usual = response.average(response.exposures)
        return np.array([response.rate / share, spread, amount, share, usual])

    def baseline(self, response: Response) -> Floats:
        *_, share, usual = self.centre(response)
        square = _GAMMA.baseline(response[response.values > 0])[0]
        return np.array([square, -np.log1p(-share) / usual, response.rate])

    def shapes(self, values: np.ndarray, residual: Floats) -> dict[str, Floats]:
        return {"zeros": np.asarray(values == 0, float)} | super().shapes(values, residual)


def _apart(parameters: Floats) -> tuple[Floats, Floats]:
    """Return the probability of a positive amount, and the parameters of its Gamma."""
    chance = (-np.expm1(-parameters[..., 1])).clip(LOWEST)
    return chance, np.stack([parameters[..., 0], parameters[..., 2] / chance], axis=-1)
