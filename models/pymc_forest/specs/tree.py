"""`Tree`."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from pymc_forest.graphs.plans import Plan
from pymc_forest.likelihoods.term import TermPlan
from pymc_forest.samplers.single.tree import TreePlan
from pymc_forest.specs.base import CONJUGATE, FixedLeafPrior
from pymc_forest.specs.given import predict_given
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node, as_structure
from pymc_forest.specs.terms import Summable


@dataclass(frozen=True, eq=False, kw_only=True)
class TreeTermPlan(TermPlan):
    """One tree as a term, or one for each of a row's values."""

    @property
    def tree_axis(self) -> dict[str, int]:
        return super().tree_axis if self.trees > 1 else {}


@dataclass(frozen=True, kw_only=True, repr=False)
class Tree(FixedLeafPrior, Summable):
    """A decision tree: gates on binary features lead each row to a leaf.

    A leaf is Beta or Dirichlet for classes, Normal with its own variance for numbers, and Gamma for
    Poisson counts.

    Parameters
    ----------
    max_depth : int, default 6
        The most splits on a path, given ones included.
    split_prob, split_decay : float, default 0.95 and 0.5
        A node at depth d splits with probability ``split_prob * (1 + d) ** -split_decay``.
    feature_prior : mapping or sequence, optional
        A weight for each column, 1 unless given. A column's features share its weight.
    leaf_prior : float or mapping, optional
        For classes: one pseudo-count for all, or one for each. By default they sum to 2, in
        proportion to the classes' rates in the training data.
    structure : Split, Leaf, Learn or JSON, optional
        What is known beforehand. JSON may be parsed, text, or the path of a file.

    Examples
    --------
    >>> pmf.Tree(max_depth=3, feature_prior={"subject_length": 0})
    """

    max_depth: int = 6
    structure: Any = None

    _name = "tree"
    _plan_types = dict.fromkeys(CONJUGATE, TreePlan) | {"term": TreeTermPlan}

    def __post_init__(self) -> None:
        if self.structure is not None:
            self._set("structure", as_structure(self.structure))
        super().__post_init__()

    @property
    def _structures(self) -> tuple[Node, ...]:
        return (self.structure or Learn(),)

    def _plan(self, problem: Problem) -> Plan:
        leaf_prior = self._leaf_prior(problem)  # which refuses pseudo-counts for a number
        if self._plan_types[problem.family.name] is TreeTermPlan:
            return self._sum_plan(problem, 1)
        return TreePlan(**self._trees(problem, leaf_prior))

    def predict_proba(self, table: Any) -> pd.DataFrame:
        """Return each class's probability for a ``table``'s rows, if the whole tree is given.

        Examples
        --------
        >>> given = pmf.Split("to_line", yes=pmf.Leaf(0.4), no=pmf.Leaf(0.05))
        >>> pmf.Tree(structure=given).predict_proba(new)
        """
        return predict_given(self._structures, table)
