"""The plain record of a fit. It holds arrays and values only: no PyMC model, no process."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.target import Target
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.trees import Trees
from pymc_forest.specs.base import Spec


@dataclass(frozen=True, eq=False)
class Training:
    """A training table as the model saw it."""

    binarizer: Binarizer
    target: Target
    features: Bools  # (row, feature)
    labels: Ints  # (row,) positions in ``target.classes``
    fingerprints: dict[str, str]  # a hash of each used column's raw values


@dataclass(frozen=True, eq=False)
class Draws:
    """Posterior draws. Elsewhere a draw's *number* counts through chain after chain."""

    trees: Trees
    log_likelihood: Floats  # (chain, draw)
    others: dict[str, Floats]  # (chain, draw, ...) by role: weight, concentration, column_prob

    @classmethod
    def joined(cls, chains: Sequence[Self]) -> Self:
        """Put chains together."""
        return cls(
            Trees.joined([chain.trees for chain in chains]),
            np.concatenate([chain.log_likelihood for chain in chains]),
            {role: np.concatenate([c.others[role] for c in chains]) for role in chains[0].others},
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The number of chains, and of draws in each."""
        chains, draws = self.log_likelihood.shape
        return chains, draws

    @property
    def count(self) -> int:
        """The number of draws in all."""
        return self.log_likelihood.size

    @property
    def weights(self) -> Floats:
        """Each tree's weight (draw number, tree); equal unless the model learns them."""
        trees = self.trees.count // self.count
        equal = np.full((self.count, trees), 1 / trees)
        return self.others.get("weight", equal).reshape(self.count, trees)


@dataclass(frozen=True)
class Run:
    """How the draws were made."""

    seed: int  # the one given, or one drawn, with which the fit can be repeated
    tune: int
    sweeps: int  # 0 for independent draws from the exact posterior


@dataclass(frozen=True, eq=False)
class Record:
    """Everything that a fit is."""

    spec: Spec
    plan: Plan
    training: Training
    draws: Draws
    run: Run
