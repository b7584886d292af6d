"""What a kind of leaf is made of. Its prior is a vector of numbers, whose meaning is its own."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.leaves.standard import StandardPrior
from pymc_forest.variables import Normal, Values, Variable


class LeafKind(ABC):
    """The variables of a leaf, and their forms. A conjugate family's are its parameters."""

    @property
    @abstractmethod
    def prior_size(self) -> int:
        """The length of the prior's vector."""

    def allows_prior(self, prior: Floats) -> bool:
        """Say whether a vector of finite numbers is a prior."""
        return bool((prior > 0).all())

    @abstractmethod
    def leaf_variables(self, axes: dict[str, int], prior: Any) -> list[Variable]:
        """Declare leaves along some axes, with a prior."""

    @abstractmethod
    def kernel_prior(self, prior: Floats) -> Any:
        """Return a leaf's prior as the kernels take it."""

    # A leaf of several variables has them along a last axis, as parameters and when held.

    @property
    def _parts(self) -> list[Variable]:
        return self.leaf_variables({}, None)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one set of parameters."""
        first, *others = self._parts
        return (1 + len(others),) if others else first.shape

    def join(self, values: Values, math: Any = NUMPY) -> Any:
        """Turn the leaf variables' natural values into parameters."""
        parts = [values[part.role] for part in self._parts]
        return math.stack(parts, axis=-1) if len(parts) > 1 else parts[0]

    def separate(self, parameters: Floats) -> dict[str, Floats]:
        """Undo `join`."""
        roles = [part.role for part in self._parts]
        parts = np.moveaxis(parameters, -1, 0) if len(roles) > 1 else [parameters]
        return dict(zip(roles, parts, strict=True))

    def hold(self, parameters: Floats) -> Floats:
        """Return parameters as the kernels hold them."""
        values = self.separate(parameters)
        return np.concatenate([part.hold(values[part.role]) for part in self._parts], axis=-1)

    def views(self, held: Floats) -> dict[str, Floats]:
        """Return each leaf variable's part of held parameters."""
        roles = [part.role for part in self._parts]
        return dict(zip(roles, np.split(held, len(roles), axis=-1), strict=True))

    def release(self, held: Floats) -> Floats:
        """Undo `hold`."""
        views = self.views(held)
        return np.asarray(self.join({p.role: p.natural(views[p.role]) for p in self._parts}))

    def allows(self, parameters: Floats) -> bool:
        """Say whether parameters lie in their support."""
        values = self.separate(parameters)
        return all(part.allows(values[part.role]) for part in self._parts)


class StandardLeaves(LeafKind):
    """Standard Normal leaves, which a learned scale turns into effects."""

    prior_size = 1

    def leaf_variables(self, axes: dict[str, int], prior: Any) -> list[Variable]:
        return [Normal("leaf", axes, lambda _: (0.0, 1.0))]

    def kernel_prior(self, prior: Floats) -> StandardPrior:
        return StandardPrior(prior)

    def release(self, held: Floats) -> Floats:
        """Single precision halves the size of a saved fit."""
        return held[..., 0].astype(np.float32).astype(float)
