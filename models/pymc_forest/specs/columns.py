"""What the plans of `ProductForest` share: many small trees, and learned column probabilities."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from pymc_forest.graphs.plans import TINY, Plan, Rule, Summary
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.visits import Columns
from pymc_forest.sampling.state import State
from pymc_forest.specs.base import Spec
from pymc_forest.specs.problem import Problem
from pymc_forest.variables import Dirichlet, Values, Variable

# Under 1 for each column, so that useless ones fade. A few columns have little to gain from that,
# and their probabilities would drift too slowly to settle, so they share at least the second.
_COLUMN_CONCENTRATION, _ALL_COLUMNS = 0.5, 10.0


class OpenColumns(NamedTuple):
    """The columns that a product forest may split on."""

    alpha: Floats  # (column,) Dirichlet pseudo-counts
    place: Ints  # (feature,) its column's place in ``alpha``
    share: Floats  # (feature,) its probability within its column; 0 if that is not open


def column_concentration(trees: dict[str, Any]) -> float:
    """Return the default, given the other fields of a plan."""
    columns = np.count_nonzero(np.bincount(trees["column"], trees["feature"][0]))
    return max(_COLUMN_CONCENTRATION, _ALL_COLUMNS / int(columns))


@dataclass(frozen=True, eq=False, kw_only=True)
class ColumnPlan(Plan, ABC):
    """Trees that add up on the scale of a link. ``feature`` is the centre of a prior."""

    base: Floats  # a row's total before any tree
    column_concentration: float  # the Dirichlet pseudo-count of an average column

    linked: ClassVar[str] = "mean"  # the name of that scale

    @property
    def additive(self) -> tuple[str, Floats]:
        return self.linked, self.base.ravel()[-len(self.family.shown) :]

    @classmethod
    @abstractmethod
    def of(cls, spec: Spec, problem: Problem) -> Self:
        """Set the priors for a table."""

    def rules(self, rows: int) -> dict[str, Rule]:
        own = {
            "base": Rule(float, self.family.shape),
            "column_concentration": Rule(float, (), TINY),
        }
        return super().rules(rows) | own

    def open_columns(self) -> OpenColumns:
        """Describe the columns whose prior weight is not zero."""
        mass = np.bincount(self.column, self.feature[0])
        return OpenColumns(
            alpha=self.column_concentration * np.count_nonzero(mass) * mass[mass > 0],
            place=np.maximum(np.cumsum(mass > 0) - 1, 0)[self.column],
            share=self.feature[0] / np.where(mass > 0, mass, 1)[self.column],
        )

    def kernel_columns(self, state: State) -> Columns:
        """Return the columns as the kernels take them, sharing a state's memory."""
        columns, held = self.open_columns(), state.shared.get("column_prob", np.zeros(1))
        with np.errstate(divide="ignore"):
            return Columns(columns.alpha, held, columns.place, np.log(columns.share))

    @abstractmethod
    def scales(self) -> list[Variable]:
        """Declare the variables that say how large the leaves are, and any others."""

    def shared_variables(self) -> list[Variable]:
        alpha = self.open_columns().alpha
        columns = Dirichlet("column_prob", {"column": len(alpha)}, lambda _: (alpha,))
        return [*super().shared_variables(), *self.scales(), *[columns] * (len(alpha) > 1)]

    def features_given(self, shared: Values) -> Any:
        if "column_prob" not in shared:
            return self.feature
        columns = self.open_columns()
        return (shared["column_prob"][columns.place] * columns.share)[None]

    def summaries(self, shared: Values, all_given: bool) -> Iterator[Summary]:
        return ((variable.role, shared[variable.role], {}) for variable in self.scales())

    def weights(self, shared: Values) -> Any:
        return np.ones(self.trees)
