"""One tree: its chain and its plan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Ints, Splits
from pymc_forest.samplers.chains import ConjugateChain, Pace, Start
from pymc_forest.samplers.single.atlas import make_atlas
from pymc_forest.samplers.single.recursion import estimate_cost, run_recursion
from pymc_forest.samplers.single.separate import explore_around
from pymc_forest.samplers.table import Packed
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
        if self.explores and not table.prepared:
            self._solve()
        self.exact = bool(table.prepared)
        if self.exact:  # chains in other threads share it, so each has its own working memory
            (shared,) = table.prepared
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
            self.table.prepared[:] = [whole.atlas] if whole else []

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

    def total(self, terms: Any, X: Any, shared: Values, offset: Any) -> Any:
        return terms[0]
