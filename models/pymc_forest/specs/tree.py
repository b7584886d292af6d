"""`Tree`: its chain, its plan and its description."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.random import Generator

from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Ints, Splits
from pymc_forest.likelihoods.term import TermPlan
from pymc_forest.samplers.chains import ConjugateChain, Pace, Start
from pymc_forest.samplers.single.atlas import make_atlas
from pymc_forest.samplers.single.recursion import estimate_cost, run_recursion
from pymc_forest.samplers.single.separate import explore_around
from pymc_forest.samplers.table import Packed
from pymc_forest.specs.base import CONJUGATE, FixedLeafPrior
from pymc_forest.specs.given import predict_given
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node, as_structure
from pymc_forest.specs.terms import Summable
from pymc_forest.variables import Values

_ATLAS_SIZE = 2_000_000  # entries, and edges: 180 MB if it ever fills


class TreeChain(ConjugateChain[Plan]):
    """Exact draws if the recursion is affordable, else an atlas grown while tuning."""

    full_sweeps = 16
    # Its trouble is a mode that the atlas lacks. Each round learns those that the last one found,
    # so several short rounds do better than one long one.
    pace = Pace(first=1 / 16, second=0.25, growth=1.5, budget=1.5, aim=1.015, retunes=True)
    affordable_work: ClassVar[float] = 3e9  # about a second

    def __init__(self, plan: Plan, table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        self.explores = not len(plan.groupings)  # what an atlas holds would change with the groups
        self.guides: list[Splits] = []
        if self.explores and not table.solved:
            self._solve()
        self.exact = bool(table.solved)
        if self.exact:  # chains in other threads share it, so each has its own working memory
            (shared,) = table.solved
            own = {
                name: np.zeros_like(getattr(shared, name)) for name in ("at", "kept", "kept_for")
            }
            self.atlas = shared._replace(**own)
        elif self.explores:
            self.atlas = make_atlas(_ATLAS_SIZE, _ATLAS_SIZE, plan.features, plan.nodes)

    def _solve(self) -> None:
        plan, data = self.plan, self.data
        if (cost := estimate_cost(plan, data)).work <= self.affordable_work:
            whole = run_recursion(plan, data, self.state.priors, self.leaves, cost)
            self.table.solved[:] = [whole.atlas] if whole else []

    def go_to(self, start: Start) -> None:
        """Explore round every chain's earlier trees too, so as to know each mode that any found."""
        for guide in start.guides:
            self.state.load(guide)
            self.guides.append(self.state.forest.split[0].copy())
        super().go_to(start)

    def _sweeps(self, tuning: bool) -> int:
        return 1 if self.exact else super()._sweeps(tuning)

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        if self.exact:  # one proposal at the root is a draw from the posterior
            return self._sweep_apart(rng, sweeps, self._tries(1, 0), edits=0)
        if not (tuning and self.explores):
            return self._sweep_apart(rng, sweeps, self._tries(4, 2, 1), edits=200)
        # Edits find modes that the atlas undervalues. Those found only after tuning trap a chain.
        edits, rounds = 60 * min(self.sweeps, 8), min(12, 3 * self.sweeps)
        for _ in range(-(-sweeps // 2)):
            split = self.state.forest.split[0].copy()
            if self.guides and rng.random() < 0.5:
                split[:] = self.guides[rng.integers(len(self.guides))]
            explore_around(rng, self.atlas, self.leaves, self.scene, split, rounds)
            log_likelihood = self._sweep_apart(rng, 1, self._tries(1), edits)
            if self.table.halt[0]:
                break
        return log_likelihood

    def _tries(self, *by_depth: int) -> Ints:
        """Say how many subtrees to propose at each depth; the last number serves all below."""
        return np.array(by_depth + by_depth[-1:] * self.plan.depth, np.int64)


@dataclass(frozen=True, eq=False, kw_only=True)
class TreePlan(Plan):
    """One tree."""

    chain = TreeChain
    lacks: ClassVar[Mapping[str, str]] = {"out-of-bag rows": Plan.lacks["out-of-bag rows"]}

    @property
    def tree_axis(self) -> dict[str, int]:
        return {}

    def total(self, terms: Any, shared: Values, offset: Any) -> Any:
        return terms[0]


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
        """Return a column of probabilities for each class, if the whole tree is given."""
        return predict_given(self._structures, table)
