"""A model's variables, each declared once: its role, its axes, and its prior with its support.

The graph, a chain's state, draws from the prior and the checks of a file all read these. A class is
named after PyMC's distribution. A value has three forms, all with any leading axes:

- *natural*, as the PyMC variable has it;
- *free*, on the unconstrained scale of PyMC's samplers;
- *held*, as the kernels have it: with a last axis, and as logarithms if it is positive, because a
  draw from a prior with small parameters rounds to 0 or 1.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats

type Values = Mapping[str, Any]  # by role: arrays, or a graph's tensors

# The probabilities nearest to 0 and 1 whose logarithms and log-odds are finite.
LOWEST, HIGHEST = 1e-300, 1 - 2.0**-53


def constantly(*parameters: Any) -> Callable[[Values], tuple[Any, ...]]:
    """Give a variable parameters that depend on no other variable."""
    return lambda _: parameters


@dataclass(frozen=True)
class Variable(ABC):
    """A variable. Unless a subclass says otherwise, it can be any real number."""

    role: str
    axes: dict[str, int]
    parameters: Callable[[Values], tuple[Any, ...]]  # PyMC's, from the earlier natural values

    dtype: ClassVar[type] = float

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of a natural value."""
        return tuple(self.axes.values())

    def in_graph(self, distribution: Any, earlier: Values) -> Any:
        """Return the prior as PyMC's distribution of the same name."""
        whole = {} if self.dtype is float else {"dtype": np.dtype(self.dtype).name}
        return distribution.dist(*self.parameters(earlier), shape=self.shape, **whole)

    @abstractmethod
    def draw(self, rng: Generator, earlier: Values) -> Any:
        """Draw a natural value from the prior."""

    def start(self, rng: Generator, earlier: Values) -> Any:
        """Return a natural value for a chain to start at: the prior's middle, if it has one."""
        return self.draw(rng, earlier)

    def allows(self, natural: Floats) -> bool:
        """Say whether values lie in the support."""
        return bool(np.isfinite(natural).all())

    def hold(self, natural: Any) -> Floats:
        """Turn a natural value into a held one."""
        return np.asarray(natural, float)[..., None]

    def natural(self, held: Floats) -> Floats:
        """Undo `hold`."""
        return held[..., 0].copy()

    def free(self, held: Floats) -> Floats:
        """Turn a held value into a new, free one."""
        return held[..., 0].copy()

    def from_free(self, free: Floats) -> Floats:
        """Undo `free`."""
        return np.asarray(free, float)[..., None]


class Normal(Variable):
    """A real number. The parameters are its mean and standard deviation."""

    def draw(self, rng: Generator, earlier: Values) -> Any:
        mean, sigma = self.parameters(earlier)
        return rng.normal(mean, sigma, self.shape)

    def start(self, rng: Generator, earlier: Values) -> Any:
        return np.full(self.shape, self.parameters(earlier)[0])


class StudentT(Variable):
    """A real number around 0. The parameters are its degrees of freedom and its scale."""

    def in_graph(self, distribution: Any, earlier: Values) -> Any:
        freedom, scale = self.parameters(earlier)
        return distribution.dist(freedom, sigma=scale, shape=self.shape)

    def draw(self, rng: Generator, earlier: Values) -> Any:
        freedom, scale = self.parameters(earlier)
        return scale * rng.standard_t(freedom, self.shape)

    def start(self, rng: Generator, earlier: Values) -> Any:
        return np.zeros(self.shape)


class Categorical(Variable):
    """Whole numbers from 0, the same in all three forms. The parameter is their probabilities."""

    dtype = np.int16

    def draw(self, rng: Generator, earlier: Values) -> Any:
        (p,) = self.parameters(earlier)
        return rng.choice(len(p), self.shape, p=p)

    def allows(self, natural: Floats) -> bool:
        return bool(((natural >= 0) & (natural < len(self.parameters({})[0]))).all())

    def hold(self, natural: Any) -> Any:
        return np.asarray(natural, self.dtype)[..., None]

    def from_free(self, free: Floats) -> Any:
        return self.hold(free)


class _Positive(Variable):
    def allows(self, natural: Floats) -> bool:
        return super().allows(natural) and bool((natural > 0).all())

    def hold(self, natural: Any) -> Floats:
        return np.log(super().hold(natural))

    def natural(self, held: Floats) -> Floats:
        return np.exp(held[..., 0])


class LogNormal(_Positive):
    """A positive number. The parameters are its logarithm's mean and standard deviation."""

    def draw(self, rng: Generator, earlier: Values) -> Any:
        mean, sigma = self.parameters(earlier)
        return rng.lognormal(mean, sigma, self.shape)

    def start(self, rng: Generator, earlier: Values) -> Any:
        return np.full(self.shape, np.exp(self.parameters(earlier)[0]))


class Gamma(_Positive):
    """A positive number. The parameters are its shape and rate."""

    def draw(self, rng: Generator, earlier: Values) -> Any:
        shape, rate = self.parameters(earlier)
        return rng.gamma(shape, size=self.shape) / rate

    def start(self, rng: Generator, earlier: Values) -> Any:
        shape, rate = self.parameters(earlier)
        return np.full(self.shape, shape / rate)


class InverseGamma(_Positive):
    """A positive number. The parameters are its shape and scale."""

    def draw(self, rng: Generator, earlier: Values) -> Any:
        shape, scale = self.parameters(earlier)
        return scale / rng.gamma(shape, size=self.shape)

    def start(self, rng: Generator, earlier: Values) -> Any:
        shape, scale = self.parameters(earlier)
        return np.full(self.shape, scale / (shape - 1))


class Dirichlet(Variable):
    """Probabilities along the last axis. The parameter is their pseudo-counts."""

    def draw(self, rng: Generator, earlier: Values) -> Any:
        (alpha,) = self.parameters(earlier)
        return rng.dirichlet(alpha, self.shape[:-1]).clip(LOWEST, HIGHEST)

    def start(self, rng: Generator, earlier: Values) -> Any:
        (alpha,) = self.parameters(earlier)
        return np.full(self.shape, alpha / alpha.sum())

    def allows(self, natural: Floats) -> bool:
        return bool((natural >= 0).all() and np.allclose(natural.sum(axis=-1), 1))

    def hold(self, natural: Any) -> Floats:
        return np.log(np.asarray(natural, float).clip(LOWEST))

    def natural(self, held: Floats) -> Floats:
        return np.exp(held).clip(LOWEST, HIGHEST)

    def free(self, held: Floats) -> Floats:
        """PyMC's simplex transform: centred logarithms, less the last."""
        return np.asarray(held[..., :-1] - held.mean(axis=-1, keepdims=True))

    def from_free(self, free: Floats) -> Floats:
        centred = np.concatenate([free, -free.sum(axis=-1, keepdims=True)], axis=-1, dtype=float)
        return np.asarray(centred - np.logaddexp.reduce(centred, axis=-1, keepdims=True))


class Beta(Dirichlet):
    """One probability, held with its complement first. The parameters are α and β."""

    def draw(self, rng: Generator, earlier: Values) -> Any:
        alpha, beta = self.parameters(earlier)
        return np.clip(rng.beta(alpha, beta, self.shape), LOWEST, HIGHEST)

    def start(self, rng: Generator, earlier: Values) -> Any:
        alpha, beta = self.parameters(earlier)
        return np.full(self.shape, alpha / (alpha + beta))

    def allows(self, natural: Floats) -> bool:
        return bool(((natural >= 0) & (natural <= 1)).all())

    def hold(self, natural: Any) -> Floats:
        return super().hold(np.stack([1 - natural, natural], axis=-1))

    def natural(self, held: Floats) -> Floats:
        return super().natural(held[..., 1])

    def free(self, held: Floats) -> Floats:
        return held[..., 1] - held[..., 0]

    def from_free(self, free: Floats) -> Floats:
        return np.asarray(-np.logaddexp(0, np.stack([free, -free], axis=-1, dtype=float)))
