"""The trees that make a sum monotone in some columns.

No other tree, and no line, reads such a column. It has a *stair* for each of its thresholds: a tree
whose root asks about that threshold. The side towards the column's median adds nothing. The other
side may split on the free columns, and each of its leaves z adds

    ± scale × max(z - EDGE, 0) / (stairs × MEAN_HEIGHT),

with one sign for the whole tree. So every stair goes the right way in every row, while the leaves
stay independent. Most add exactly nothing, which keeps a flat stretch flat and a jump sharp. The
column's scale is what all its stairs are expected to add up to.

Two monotone columns interact through stairs that ask about a threshold of each. Those that add, and
those that take away, each count as one more column.
"""

from typing import Any, NamedTuple

import numpy as np

from pymc_forest.arguments import EDGE
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.variables import Gamma, Variable, constantly

MEAN_HEIGHT = 0.1978  # of max(z - EDGE, 0)
# The shape of the scale's Gamma prior, which under 1 is densest at no effect; and its mean, in a
# sum's usual scales.
_SHAPE, _MEAN = 0.5, 2.0


class Stairs(NamedTuple):
    """Which trees are stairs. The first two arrays are (tree,)."""

    # 0 for any other tree; else the place of its column, from 1, with the sign of its leaves
    code: Ints
    part: Ints
    usual: Floats  # (part,) the scales in which the priors are given

    def __bool__(self) -> bool:
        return bool(self.code.any())

    @property
    def hosts(self) -> Ints:
        """The parts that have stairs."""
        return np.unique(self.part[self.code != 0])

    @property
    def columns(self) -> int:
        """The number of monotone columns."""
        return int(np.abs(self.code).max())

    def of_column(self, column: int) -> Bools:
        """Mark one column's trees."""
        return np.asarray(np.abs(self.code) == column + 1)

    @property
    def scale_prior(self) -> Floats:
        """The shape and rate (part, 2) of a column's scale."""
        return np.column_stack([np.full(len(self.usual), _SHAPE), _SHAPE / _MEAN / self.usual])

    def variables(self) -> list[Variable]:
        """Declare the scales."""
        if not self:
            return []
        axes = {"stair_sum": len(self.hosts), "stair_column": self.columns}
        return [Gamma("stair_scale", axes, constantly(*self.scale_prior[self.hosts].T[..., None]))]

    def heights(self, leaf: Any, is_stair: Bools) -> Any:
        """Return the heights of the stairs' leaves, and the other leaves as they are."""
        return (leaf - EDGE * is_stair).clip(np.where(is_stair, 0, -np.inf), np.inf)

    def loadings(self, scale: Any) -> Any:
        """Return what each tree's heights are multiplied by (..., tree), given the scales."""
        host = np.searchsorted(self.hosts, self.part).clip(max=len(self.hosts) - 1)
        column = (np.abs(self.code) - 1).clip(0)
        counts = np.bincount(column, self.code != 0)[column] / len(self.hosts)
        return scale[..., host, column] * (np.sign(self.code) / (counts * MEAN_HEIGHT))
