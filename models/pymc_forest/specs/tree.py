"""One tree."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pymc_forest.graphs.plans import Plan
from pymc_forest.specs.base import FixedLeafPrior
from pymc_forest.specs.given import predict_given
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node, as_structure


@dataclass(frozen=True, kw_only=True, repr=False)
class Tree(FixedLeafPrior):
    """A decision tree: gates on binary features lead each row to a Beta or Dirichlet leaf.

    Parameters
    ----------
    max_depth : int, default 6
        The most splits on a path, given ones included.
    split_prob, split_decay : float, default 0.95 and 0.5
        A node at depth d splits with probability ``split_prob * (1 + d) ** -split_decay``.
    feature_prior : mapping or sequence, optional
        A weight for each column, 1 unless given. A column's features share its weight.
    leaf_prior : float or mapping, optional
        One pseudo-count for all classes, or one for each. By default they sum to 2, in
        proportion to the classes' rates in the training data.
    structure : Split, Leaf, Learn or JSON, optional
        What is known beforehand. JSON may be parsed, text, or the path of a file.
    """

    max_depth: int = 6
    structure: Any = None

    _name = "tree"
    _plan_type = Plan

    def __post_init__(self) -> None:
        if self.structure is not None:
            self._set("structure", as_structure(self.structure))
        super().__post_init__()

    @property
    def _structures(self) -> tuple[Node, ...]:
        return (self.structure or Learn(),)

    def _plan(self, problem: Problem) -> Plan:
        return Plan(**self._trees(problem, self._alpha(problem)))

    def predict_proba(self, table: Any) -> pd.DataFrame:
        """Return a column of probabilities for each class, if the whole tree is given."""
        return predict_given(self._structures, table)
