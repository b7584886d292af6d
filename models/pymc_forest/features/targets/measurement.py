"""A target column that holds numbers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pymc_forest.errors import InputError
from pymc_forest.features import stored
from pymc_forest.features.conditions import Scalar
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.target import Target
from pymc_forest.kernels.arrays import Bools


@dataclass(frozen=True)
class Measurement(Target):
    """A target whose values are read as any column of numbers is."""

    classes: tuple[Scalar, ...] = ()

    @classmethod
    def learn(cls, column: Column, positive: Any = None) -> Self:
        if positive is not None:
            raise InputError(
                f"The target {column.name!r} is a number, so positive= does not apply."
            )
        return cls(column.name)

    def encode(self, column: Column) -> NDArray[Any]:
        """Return each row's number, or NaN if it has none."""
        return column.numbers()

    def known(self, values: NDArray[Any]) -> Bools:
        return ~np.isnan(values)

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        return cls(stored.entry(content, "name", str))
