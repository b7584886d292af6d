"""Numbers with Normal noise. The parameters are a variance v and a mean.

A leaf's prior is the vector (m, κ, a, b): v ~ InverseGamma(a, b), and the mean ~ Normal(m, v / κ).
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest import variables
from pymc_forest.errors import InputError
from pymc_forest.families.base import Estimate, Family, Response
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.normal import Moments, NormalPrior, make_moments, transposed
from pymc_forest.messages import plain

# The prior of a leaf's mean is worth a tenth of a row. That of its variance is worth three rows,
# with a tenth of the target's variance: an empty leaf then predicts about as widely as the target.
_MEAN_ROWS, _SHAPE, _SHARE_OF_VARIANCE = 0.1, 1.5, 0.1
_FOR_CLASSES = "that is for classes. For a number, see predict(), summary() and loo()."


class Normal(Family):
    """An outcome that is a real number."""

    name, quantity, cells, dtype = "normal", "mean", "numbers", np.float64
    columns = ("mean", "lower", "upper", "outcome_lower", "outcome_upper")
    bounded, counting_cost = "the mean", 8.0
    lacks: ClassVar[Mapping[str, str]] = {
        "classes": "it predicts a number. Call predict() or predict_draws().",
    } | dict.fromkeys(("predictive checks", "effects", "drawn tree"), _FOR_CLASSES)

    @property
    def distribution(self) -> str:
        return "Normal"

    def arguments(self, parameters: Any, math: Any) -> dict[str, Any]:
        return {"mu": parameters[..., 1], "sigma": parameters[..., 0] ** 0.5}

    def check(self, response: Response, name: str) -> None:
        if not np.isfinite(response.values).all():
            raise InputError(f"{name} holds a number that is not finite.")

    def log_likelihood(self, parameters: Floats, response: Response) -> Floats:
        variance, error = parameters[..., 0], response.values - parameters[..., 1]
        return np.asarray(-0.5 * (np.log(2 * np.pi * variance) + error**2 / variance))

    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        return rng.normal(parameters[..., 1], np.sqrt(parameters[..., 0]))

    @property
    def quantities(self) -> tuple[Any, ...]:
        return ("mean",)

    def expected(self, parameters: Floats) -> Floats:
        return parameters[..., 1:]

    def observed(self, response: Response) -> Floats:
        return response.values[..., None]

    def labelled(self, quantities: Floats, axis: str) -> tuple[Floats, dict[str, Any]]:
        return quantities[..., 0], {}

    def prediction(self, mean: Estimate, draws: Iterable[Floats], prob: float) -> Sequence[Any]:
        ends = [[_quantile(block, 0.5 + side * prob / 2) for side in (-1, 1)] for block in draws]
        return [*(part[:, 0] for part in mean), *np.hstack([np.empty((2, 0)), *ends])]

    def scores(self, mean: Floats, response: Response) -> dict[str, float]:
        return {"RMSE": float(np.sqrt(np.mean((mean[:, 0] - response.values) ** 2)))}

    def wording(self, target: str, quantity: int) -> str:
        return f"mean {plain(target)}"

    def describe(self, target: str, response: Response) -> str:
        mean, variance = self.centre(response)
        return f"{plain(target)} has mean {mean:.6g} and standard deviation {variance**0.5:.3g}."

    @property
    def prior_size(self) -> int:
        return 4

    def allows_prior(self, prior: Floats) -> bool:
        return bool((prior[1:] > 0).all())

    def leaf_variables(self, axes: dict[str, int], prior: Any) -> list[variables.Variable]:
        return [
            variables.InverseGamma("leaf_variance", axes, lambda v: (prior(v)[2], prior(v)[3])),
            variables.Normal(
                "leaf_mean",
                axes,
                lambda v: (prior(v)[0], (v["leaf_variance"] / prior(v)[1]) ** 0.5),
            ),
        ]

    def centre(self, response: Response) -> Floats:
        return np.array([response.values.mean(), response.values.var()])

    def leaf_prior(self, centre: Floats, strength: float, given: Any) -> Floats:
        if given is not None:
            raise InputError(
                "leaf_prior counts classes, and this target is a number. Leave it out."
            )
        return np.array([centre[0], _MEAN_ROWS, _SHAPE, _SHAPE * _SHARE_OF_VARIANCE * centre[1]])

    def given_leaf(self, value: Any) -> Floats:
        raise InputError(
            f"Leaf({value}) gives a probability, and this target is a number. Use Leaf()."
        )

    def leaf_argument(self, quantities: Floats) -> Any:
        raise InputError(
            "A leaf of numbers cannot be given. Take the structure that is not frozen."
        )

    def statistics(self, response: Response, prior: Floats) -> Floats:
        return np.vander(response.values - prior[0], 3, increasing=True)

    def log_evidence(self, prior: Floats, statistics: Floats) -> Floats:
        from scipy.special import gammaln

        (_, k0, a0, b0), (_, k, a, b) = prior, _posterior(prior, statistics)
        scales = gammaln(a) - gammaln(a0) + a0 * np.log(b0) - a * np.log(b)
        return np.asarray(scales + 0.5 * np.log(k0 / k) - (a - a0) * np.log(2 * np.pi))

    def leaf_estimate(self, prior: Floats, statistics: Floats, prob: float) -> Estimate:
        from scipy.special import stdtrit

        m, k, a, b = _posterior(prior, statistics[None])  # the mean is exactly Student's t
        reach = stdtrit(2 * a, 0.5 + prob / 2) * np.sqrt(b / (a * k))
        return Estimate(m, m - reach, m + reach)

    def kernel_prior(self, prior: Floats) -> NormalPrior:
        return NormalPrior(prior)

    def kernel_leaves(
        self, data: Data, positions: Ints, response: Response, prior: Floats
    ) -> Moments:
        return make_moments(data, positions, response.values, prior)

    def refresh_leaves(self, leaves: Moments, data: Data) -> None:
        leaves.by_row[:] = transposed(data.features)


def _posterior(prior: Floats, statistics: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Update (m, κ, a, b) by the rows' number, and their sums of y - m and of its square."""
    (m, k, a, b), (rows, first, second) = prior, np.moveaxis(statistics, -1, 0)
    squares = np.maximum(second - first**2 / (k + rows), 0)
    return m + first / (k + rows), k + rows, a + rows / 2, b + squares / 2


def _quantile(parameters: Floats, share: float) -> Floats:
    """Return each row's quantile of the mixture of its draws' Normals, (draw, row, 2)."""
    from scipy.optimize.elementwise import find_root
    from scipy.special import ndtr, ndtri

    centre, unit = parameters[..., 1].mean(axis=0), np.sqrt(parameters[..., 0].mean(axis=0))
    mean, sd = (parameters[..., 1] - centre) / unit, np.sqrt(parameters[..., 0]) / unit
    own = mean + ndtri(share) * sd  # the mixture's lies among these

    def excess(x: Any, row: Any) -> Any:
        return ndtr((x - mean[:, row]) / sd[:, row]).mean(axis=0) - share

    bracket, rows = (own.min(axis=0) - 1e-3, own.max(axis=0) + 1e-3), np.arange(len(unit))
    return np.asarray(
        centre + unit * find_root(excess, bracket, args=(rows,), tolerances={"xatol": 1e-7}).x
    )
