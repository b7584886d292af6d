"""Classes that have an order. The parameters are their probabilities, as for any classes."""

import numpy as np

from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Floats


class Ordinal(CategoricalFamily):
    """An outcome that is one of at least three classes, from the lowest to the highest."""

    name, is_ordered = "ordinal", True
    lacks = {what: why for what, why in CategoricalFamily.lacks.items() if what != "exceedance"}  # noqa: RUF012

    def centre(self, response: Response) -> Floats:
        """A class with no rows counts as half of one."""
        counts = np.bincount(response.values, response.weights, len(self.classes))
        counts[counts == 0] = 0.5
        return counts / counts.sum()

    def scores(self, forecast: Floats, response: Response) -> dict[str, float]:
        """The ranked probability score is the mean Brier score of being up to each class."""
        errors = (forecast - self.observed(response.values)).cumsum(axis=1)[:, :-1]
        return super().scores(forecast, response) | {"rps": response.average(errors**2).mean()}

    def describe(self, target: str, response: Response) -> str:
        return (
            super().describe(target, response).replace("classes are", "classes, in order, are", 1)
        )
