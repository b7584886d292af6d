"""A training table as the kernels take it."""

from typing import Any, NamedTuple, Self

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.data import Data, make_data, placed
from pymc_forest.kernels.groups import write_groups
from pymc_forest.kernels.lanes import GROUP, WIDTH
from pymc_forest.samplers.routing import Rows


class Packed(NamedTuple):
    """The rows as bits. Chains share it."""

    data: Data
    positions: Ints  # (row,) each row's bit
    levels: Ints  # (grouping, position)
    rows: Rows | None  # only if there are groups to learn
    response: Response
    halt: Bools  # (1,) set it to make every chain on this table give up
    prepared: list[Any]  # what the first chain works out for all, such as a tree's recursion

    @classmethod
    def of(cls, plan: Plan, features: Bools, response: Response) -> Self:
        """Pack binary features (row, feature)."""
        data, positions = make_data(features, *plan.family.strata(response), response.row_weights)
        levels, rows = np.zeros((len(plan.groupings), WIDTH * len(data.rows)), np.int64), None
        if len(levels):
            rows = Rows.of(plan, features)._replace(exposure=response.exposure)
            levels[:, positions] = rows.levels
        return cls(data, positions, levels, rows, response, np.zeros(1, bool), [])

    def placed(self, values: Floats) -> Floats:
        """Lay the rows' values (..., row) out beside their bits."""
        return placed(values, self.positions, len(self.data.rows))

    def ask_about(self, group: np.ndarray, groupings: Ints) -> None:
        """Rewrite the features that ask about the levels' groups."""
        data, first = self.data, groupings[:, 0].copy()
        write_groups(np.ascontiguousarray(group), self.levels, first, data.features)
        changed = (first[:, None] + np.arange(DIGITS)).ravel()
        data.grouped[changed // GROUP, :, changed % GROUP] = data.features[changed]

    def for_chain(self) -> Self:
        """Return a table whose features a chain may change, if it has groups to learn."""
        if not len(self.levels):
            return self
        features, grouped = self.data.features.copy(), self.data.grouped.copy()
        return self._replace(data=self.data._replace(features=features, grouped=grouped))
