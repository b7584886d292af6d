"""What lets a description be a term: the method, and the plan and chain of a forest's."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.plans import TermPlan
from pymc_forest.kernels.terms import update_columns
from pymc_forest.sampling.table import Packed
from pymc_forest.sampling.terms import TermChain
from pymc_forest.specs.base import Spec
from pymc_forest.specs.columns import ColumnPlan, column_concentration
from pymc_forest.specs.problem import Problem
from pymc_forest.variables import Variable

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


@dataclass(frozen=True, kw_only=True, repr=False)
class Summable(Spec):
    """A description whose trees can add up to a real number."""

    def term(
        self, name: str, X: Any, *, scale: float = 1.0, features: Any = None
    ) -> "TensorVariable":
        """Add a sum of trees with Normal leaves to the PyMC model in context.

        Parameters
        ----------
        name : str
            The variables are called ``<name>_split``, ``<name>_leaf`` and so on.
        X : table or pm.Data
            Any table, which is encoded and kept as the data ``<name>_X``. Or your own ``pm.Data``
            of numbers, which the graph encodes.
        scale : float, default 1
            The prior standard deviation of a row's value, whose prior mean is 0.
        features : Binarizer or sequence of str, optional
            How to encode ``X``, or a name for each of its columns.

        Returns
        -------
        TensorVariable
            Each row's value, with shape (rows,).
        """
        from pymc_forest.specs.embedding import embed_term

        return embed_term(name, self, X, features, scale)


def term_fields(spec: Spec, problem: Problem) -> dict[str, Any]:
    """Return the fields of a `TermPlan`."""
    return spec._trees(problem, np.ones(1), TermPlan.leaf_kind) | {
        "scale": problem.centre[1] ** 0.5
    }


class ForestTermChain(TermChain["ForestTermPlan"]):
    """Also learns the columns' probabilities."""

    def __init__(self, plan: "ForestTermPlan", table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        self.columns = plan.kernel_columns(self.state)

    def _update_shared(self, rng: Generator) -> None:
        update_columns(rng, self.columns, self.scene.priors, self.scene.forest)


@dataclass(frozen=True, eq=False, kw_only=True)
class ForestTermPlan(TermPlan, ColumnPlan):
    """A `ProductForest` as a term."""

    chain = ForestTermChain

    @classmethod
    def of(cls, spec: Spec, problem: Problem) -> Self:
        trees = term_fields(spec, problem)
        return cls(**trees, base=np.zeros(2), column_concentration=column_concentration(trees))

    def scales(self) -> list[Variable]:
        return []
