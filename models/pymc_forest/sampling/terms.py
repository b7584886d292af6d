"""The chain of a term: blocks of trees are proposed by a stand-in, and judged by the likelihood."""

import math

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.plans import TermPlan
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.effects import make_term
from pymc_forest.kernels.terms import add_term, shift_leaves, update_trees
from pymc_forest.sampling.chains import Chain
from pymc_forest.sampling.stand_in import Centre, RowLikelihood
from pymc_forest.sampling.table import Packed

_LEAST_EDITS, _EDITS = 10, 300  # of each tree in a sweep, and of all together
_ACCEPTANCE = 0.7  # that the size of a block is tuned for


class _Flat:
    """No likelihood."""

    def log_density(self, values: Floats) -> float:
        return 0.0

    def slope(self, values: Floats) -> Floats:
        return np.zeros_like(values)


class TermChain[P: TermPlan](Chain[P]):
    """Updates a term under whatever `likelihood` it has been given."""

    full_sweeps, tallies = 3, 2

    def __init__(self, plan: P, table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        self.scene.work.path[0] = self.data.rows  # those of every tree's root
        log_scale, no_prior = np.log([plan.scale]), np.zeros(2)
        self.term = make_term(self.data, plan.depth, range(plan.trees), log_scale, no_prior)
        self.residual, self.precision = aligned(2, len(self.data.weight))
        self.likelihood: RowLikelihood = _Flat()
        self.centre = Centre(len(table.response), float(plan.scale))
        self.block = 1.0  # how many trees to propose at once
        self.accepted = 0.0  # the share of trees, in the last sweeps

    @classmethod
    def warm_up(cls, plan: P, table: Packed) -> None:
        super().warm_up(plan, table)
        cls(plan, table, 1).shift(0.0)

    def values(self) -> Floats:
        """Return each row's value of the term."""
        self.residual[:] = 0
        add_term(self.term, self.scene, self.residual)
        return np.asarray(self.residual[self.table.positions])

    def shift(self, change: float) -> tuple[float, float]:
        """Add to every row's value, through all the reached leaves alike.

        Return the mean and variance of the leaves' prior, as a Normal in a further change.
        """
        gain = float(self.plan.scale) * math.sqrt(self.plan.trees)
        leaves, total = shift_leaves(self.term, self.scene.forest, change / gain)
        return -gain * total / leaves, gain**2 / leaves

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        self._values, trees, accepted = self.values(), self.plan.trees, 0
        self._log_density = self.likelihood.log_density(self._values)
        if tuning:
            self.centre.learn(self._values)
        self._stand_in = self.centre.stand_in(self.likelihood, tuning)
        for _ in range(sweeps):
            blocks = 1 if self._stand_in.is_exact else round(trees / self.block)
            # In a random order, a block's updates are reversible as a whole.
            for block in np.array_split(rng.permutation(trees), blocks):
                taken = self._propose(rng, block, 1.0)
                accepted += taken * len(block)
                if tuning and not self._stand_in.is_exact:
                    grown = self.block * math.exp(0.2 * (taken - _ACCEPTANCE) / math.sqrt(blocks))
                    self.block = min(max(grown, 1), trees)
            if not self._stand_in.is_exact:
                # Far from the stand-in, where the likelihood has the heavier tails, all else fails.
                self._propose(rng, rng.integers(trees, size=1), rng.random() ** 2)
            self._update_shared(rng)
        self.accepted = accepted / (sweeps * trees)
        return self._log_density

    def _update_shared(self, rng: Generator) -> None:
        """Draw the variables that belong to no one tree, if there are any."""

    def _propose(self, rng: Generator, trees: Ints, power: float) -> bool:
        """Update some trees under a power of the stand-in, and keep the result or undo it."""
        forest, positions = self.scene.forest, self.table.positions
        split, leaf = forest.split[trees], forest.leaf[trees]
        self.residual[positions] = before = self._stand_in.peak - self._values
        self.precision[positions] = precision = power * self._stand_in.precision
        edits = max(_LEAST_EDITS, _EDITS // self.plan.trees)
        update_trees(rng, self.term, self.residual, self.precision, self.scene, trees, edits)
        change = before - self.residual[positions]
        proposed = self.likelihood.log_density(values := self._values + change)
        ratio = proposed - self._log_density - float((precision * change) @ (before - change / 2))
        # From an impossible start any move will do.
        if self._log_density == -np.inf or ratio > -rng.exponential():
            self._values, self._log_density = values, proposed
            return True
        forest.split[trees], forest.leaf[trees] = split, leaf
        return False
