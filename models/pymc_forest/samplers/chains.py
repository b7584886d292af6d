"""A chain: a model's state and the working memory of its moves."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import transpose
from pymc_forest.kernels.heap import empty_tree
from pymc_forest.kernels.leaves.summed import Summed
from pymc_forest.kernels.metropolis import Scene, Workspace
from pymc_forest.samplers.grouping import draw_groups, rank_groups
from pymc_forest.samplers.interrupts import uninterrupted
from pymc_forest.samplers.single.atlas import make_atlas
from pymc_forest.samplers.single.separate import sweep_separate
from pymc_forest.samplers.state import Draw, State
from pymc_forest.samplers.table import Packed

# Under the name "log_likelihood", ArviZ would take it for that of a single data point.
STATISTIC = "total_log_likelihood"
_PIECE = 4  # usual draws' worth of sweeps


def tuning_sweeps(sweeps: int) -> int:
    """Spend less on draws that are thrown away: they only have to leave the start behind."""
    return -(-sweeps // 3)


class Pace(NamedTuple):
    """How a default fit spends its work. Sweeps are given as shares of the usual number."""

    first: float = 0.25  # the first round's sweeps
    second: float = 0.5
    growth: float = 2.0  # of the sweeps in each round after that
    budget: float = 4.0  # the most work, in runs at the usual sweeps
    least: float = 0.0  # and the least that may be, in runs of one sweep
    aim: float = 1.025  # the R-hat that 19 rows in 20 must be under, to stop
    hoped_for: float = 0.5  # the share of rows that the budget must look able to settle, to go on
    # If its budget would leave some row above this R-hat, a fit that may add chains does so.
    apart: float = 1.4
    retunes: bool = False  # whether each round tunes, to learn what a draw does not hold


class Start(NamedTuple):
    """Where a chain is to go on from."""

    draw: Draw
    guides: Sequence[Draw] = ()  # earlier draws of all chains, for one that tunes again


class Chain[P: Plan](ABC):
    """Moves a model's state towards its posterior. Each model has a subclass."""

    # The usual sweeps of a draw, which past ``full_rows`` fall so as to hold its time steady.
    full_sweeps: ClassVar[int]
    full_rows: ClassVar[int] = 5000
    pace: ClassVar[Pace] = Pace()

    def __init__(self, plan: P, table: Packed, sweeps: int | None) -> None:
        self.plan, self.table, self.state = plan, table.for_chain(), State(plan)
        self.data, self._fresh = self.table.data, True
        response = table.response
        constants = plan.by_observation(plan.family.log_constants(response))
        self._constant = float(np.sum(constants * plan.observation_weights(response.weights)))
        self.sweeps = sweeps or self.default_sweeps(len(table.response))
        path = np.zeros((plan.depth + 1, len(self.data.rows)), np.uint64)
        draft = empty_tree(plan.nodes, parts=self.state.forest.leaf.shape[-1])
        work = Workspace(draft, path, table.halt)
        self.scene = Scene(self.data, self.state.priors, self.state.forest, work)

    @classmethod
    def default_sweeps(cls, rows: int) -> int:
        """Return the usual sweeps of a draw for a table of this size."""
        return max(1, round(cls.full_sweeps * min(1, cls.full_rows / max(rows, 1))))

    @classmethod
    def warm_up(cls, plan: P, table: Packed) -> None:
        """Compile or load the kernels here, where Ctrl-C can stop that and forks inherit them."""
        chain, rng = cls(plan, table, 1), np.random.default_rng(0)
        chain.state.draw_prior(rng)
        chain.advance(rng, True)
        chain.state.complete(rng)
        chain.state.draw()

    def advance(self, rng: Generator, tuning: bool) -> float:
        """Make one draw, and return its log-likelihood. Ctrl-C is heard between its pieces."""
        if len(self.plan.groupings):
            self._regroup(rng, ranked=tuning and self._fresh)
        self._fresh = False
        piece = _PIECE * self.default_sweeps(len(self.table.response))
        for left in range(self._sweeps(tuning), 0, -piece):
            with uninterrupted():
                log_likelihood = self._sweep(rng, tuning, min(left, piece))
            if self.table.halt[0]:
                break
        return log_likelihood + self._constant

    @abstractmethod
    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        """Make some sweeps, and return the log-likelihood less the family's constants."""

    def _regroup(self, rng: Generator, ranked: bool) -> None:
        if ranked:
            rank_groups(rng, self.state, self.table)
        else:
            draw_groups(rng, self.state, self.table, self._beside_trees())
        self.table.ask_about(self.state.shared["group"][:, 0], self.plan.groupings)

    def _beside_trees(self) -> Floats | float:
        """Return what is added to each row's total, other than the trees and the plan's level."""
        return 0.0

    def set_offset(self, offset: Floats) -> None:
        """Take what a user's model adds to each row's total. Only a sum has such a thing."""
        raise NotImplementedError

    def go_to(self, start: Start) -> None:
        """Stand where an earlier chain stopped."""
        self.state.load(start.draw)
        self._fresh = False

    def _some_depths(self, rng: Generator, chance: float) -> Ints:
        """Pick the depths at which to propose one subtree."""
        return (rng.random(self.plan.depth + 1) < chance).astype(np.int64)

    def _sweeps(self, tuning: bool) -> int:
        return tuning_sweeps(self.sweeps) if tuning else self.sweeps


class ConjugateChain[P: Plan](Chain[P]):
    """A chain that integrates leaves out, and proposes subtrees from an atlas, at first empty."""

    def __init__(self, plan: P, table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        self.leaves = plan.family.conjugate.kernel_leaves(
            table.data, table.positions, table.response, plan.leaf_prior
        )
        self.atlas, self.rows = make_atlas(0, 0, plan.features, plan.nodes), self.data.rows[None]
        self.weights = np.zeros((0, 0))

    def _regroup(self, rng: Generator, ranked: bool) -> None:
        super()._regroup(rng, ranked)
        if isinstance(self.leaves, Summed):
            transpose(self.data.features, self.leaves.answers)

    def _sweep_apart(self, rng: Generator, sweeps: int, tries: Ints, edits: int) -> float:
        """Update each tree on its own ``rows``, proposing ``tries[depth]`` subtrees at a node."""
        return sweep_separate(
            rng, self.atlas, self.leaves, self.scene, self.rows, self.weights, sweeps, tries, edits
        )
