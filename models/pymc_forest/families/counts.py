"""What the families of counts share."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np
from scipy.special import gammaln, kl_div

from pymc_forest.families.base import Shape
from pymc_forest.families.numeric import MEAN, Numeric
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats

LARGEST = 2.0**53  # floats hold every whole number up to here


class Count(Numeric):
    """An outcome that is a whole number, at least 0."""

    takes_exposure = True
    shape_checks: ClassVar[Mapping[str, Shape]] = {
        "zeros": Shape("the share of zeros"),
        "dispersion": Shape("the counts' dispersion"),
        **Numeric.shape_checks,
    }

    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        counts = (values >= 0) & (values <= LARGEST) & (values == np.floor(values))
        return ~counts, "a count must be a whole number, at least 0"

    def log_constants(self, response: Response) -> Floats:
        counts = response.values
        return np.asarray(counts * np.log(response.exposures) - gammaln(counts + 1))

    def quantile(self, pooled: Predictive, share: float) -> Floats:
        low, high = (np.floor(end.clip(0, LARGEST)) for end in self._bracket(pooled, share))
        while len(rows := np.flatnonzero(low < high)):
            middle = low[rows] + (high[rows] - low[rows]) // 2
            reached = self.share_up_to(pooled, middle, rows) >= share
            high[rows[reached]], low[rows[~reached]] = middle[reached], middle[~reached] + 1
        return low

    def centre(self, response: Response) -> Floats:
        return np.array([response.rate])

    def scores(self, forecast: Floats, response: Response) -> dict[str, float]:
        deviance = 2 * response.average(kl_div(response.values, forecast[:, MEAN]))
        return super().scores(forecast, response) | {"deviance": deviance}

    def shapes(self, values: np.ndarray, residual: Floats) -> dict[str, Floats]:
        return {"zeros": np.asarray(values == 0, float), "dispersion": residual**2}
