"""How some rows' outcomes are distributed in some draws: a mixture, often of one component."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats

if TYPE_CHECKING:
    from pymc_forest.families.base import Family


@dataclass(frozen=True, eq=False)
class Predictive:
    """Unless a method says otherwise, it takes (row,) and returns (draw, row)."""

    family: "Family"
    parameters: Floats  # (draw, component, row, ...) with any exposure applied
    weights: Floats  # (draw, component, row), or 1 along any axis

    @classmethod
    def single(cls, family: "Family", parameters: Floats) -> Self:
        """Take parameters (draw, row, ...)."""
        return cls(family, parameters[:, None], np.ones((1, 1, 1)))

    @property
    def _is_single(self) -> bool:
        return bool(self.parameters.shape[1] == 1)

    def average(self, values: Floats) -> Floats:
        """Average (draw, component, row, ...) over the components."""
        if self._is_single:
            return values[:, 0]
        weights = np.broadcast_to(self.weights, values.shape[:3])
        return np.asarray(np.einsum("dcr,dcr...->dr...", weights, values))

    def mean(self) -> Floats:
        """Return the shown quantities (draw, row, quantity)."""
        return self.average(self.family.expected(self.parameters))

    def variance(self) -> Floats:
        """Return the variances of what is observed of those."""
        if self._is_single:
            return self.family.variance(self.parameters[:, 0])
        apart = self.family.expected(self.parameters) - self.mean()[:, None]
        return self.average(self.family.variance(self.parameters) + apart**2)

    def log_likelihood(self, values: np.ndarray) -> Floats:
        """Return the log-probabilities of outcomes."""
        logs = self.family.log_likelihood(self.parameters, values)
        if self._is_single:
            return logs[:, 0]
        logs = np.where(self.weights > 0, logs, -np.inf)
        top = logs.max(axis=1).clip(-1e300)
        return np.asarray(top + np.log(self.average(np.exp(logs - top[:, None])).clip(1e-300)))

    def replicate(self, rng: Generator) -> np.ndarray:
        """Draw outcomes."""
        if self._is_single:
            return self.family.replicate(self.parameters[:, 0], rng)
        draws, _, rows = self.parameters.shape[:3]
        chosen = (self.weights.cumsum(axis=1)[:, :-1] <= rng.random((draws, 1, rows))).sum(axis=1)
        own = self.parameters[np.arange(draws)[:, None], chosen, np.arange(rows)]
        return self.family.replicate(own, rng)

    def pooled(self, chances: Floats | None = None) -> Self:
        """Mix all draws into one. They are equally likely, unless given ``chances`` (draw, row)."""
        draws, components, *rest = self.parameters.shape
        weights = self.weights * (1 / draws if chances is None else chances[:, None])
        weights = np.broadcast_to(weights, (draws, components, weights.shape[2]))
        every = replace(
            self,
            parameters=self.parameters.reshape(1, draws * components, *rest),
            weights=weights.reshape(1, draws * components, -1),
        )
        if self.family.is_closed:
            return self.single(self.family, every.average(every.parameters))
        return every
