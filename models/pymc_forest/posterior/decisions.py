"""Which class to pick for a row, and whose probability to give."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pymc_forest.arguments import number
from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Floats
from pymc_forest.posterior.record import Schema


class Decision(NamedTuple):
    """The arguments ``label`` and ``costs``, by the positions of the classes."""

    classes: pd.Index
    label: int | None
    costs: Floats

    @classmethod
    def of(
        cls, schema: Schema, label: Any = None, costs: Mapping[Any, float] | None = None
    ) -> Self:
        """Check the arguments."""
        schema.family.require("classes")
        target = schema.target
        if not isinstance(named := {} if costs is None else costs, Mapping):
            example = {target.classes[-1]: 20}
            raise InputError(f"costs must map classes to numbers, as in {example}, not {costs!r}.")
        given = {
            target.index(name): number(f"The cost of missing {name!r}", cost, 0)
            for name, cost in named.items()
        }
        if len(given) < len(named):
            raise InputError(f"costs names a class twice: {costs!r}.")
        every = np.array([given.get(at, 1.0) for at in range(len(target.classes))])
        if not every.any():
            raise InputError("Every cost is 0, so no class is cheaper than another.")
        at = None if label is None else target.index(label)
        return cls(pd.Index(list(target.classes)), at, every)

    def columns(self, mean: Floats, *ends: Floats) -> list[Any]:
        """Return each row's cheapest class, then a probability and any ends of its interval.

        Picking a class saves the cost of missing it, times its probability.
        """
        picked = (mean * self.costs).argmax(axis=1)
        own = np.arange(len(picked)), picked if self.label is None else self.label
        return [self.classes[picked], *(part[own] for part in (mean, *ends))]
