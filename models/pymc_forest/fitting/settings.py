"""How much a user asks to sample, and from what seed."""

import secrets
from dataclasses import dataclass
from typing import Any

import numpy as np

from pymc_forest.arguments import MAX_EFFORT, MAX_SWEEPS, number, whole_number
from pymc_forest.errors import InputError
from pymc_forest.fitting.rounds import LEAST_DRAWS, Stretch, first_sweeps, pilot, usual_budget
from pymc_forest.graphs.plans import Plan
from pymc_forest.posterior.record import Run

LEAST_CHAINS, FIRST_CHAINS = 2, 4


def can_be_judged(chains: int, draws: int) -> bool:
    """Say whether so many chains, of so many draws, can show that they have converged."""
    return chains >= LEAST_CHAINS and draws >= LEAST_DRAWS


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of ``pmf.fit`` that say how much to sample, checked."""

    draws: int
    tune: int
    chains: int | None = None
    sweeps: int | None = None
    effort: float = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "draws", whole_number("draws", self.draws, 1))
        object.__setattr__(self, "tune", whole_number("tune", self.tune, 0))
        if self.chains is not None:
            object.__setattr__(self, "chains", whole_number("chains", self.chains, 1))
        number("effort", self.effort, 0, MAX_EFFORT, ends=False)
        if self.sweeps is None:
            return
        object.__setattr__(self, "sweeps", whole_number("sweeps", self.sweeps, 1, MAX_SWEEPS))
        if self.effort != 1:
            raise InputError(
                "Give sweeps, which fixes the work, or effort, which limits it, but not both."
            )

    @property
    def first_chains(self) -> int:
        """The chains that a fit starts with."""
        return self.chains or FIRST_CHAINS

    @property
    def call(self) -> str:
        """What a checkpoint must share with the call that takes it up."""
        call = f"draws={self.draws}, tune={self.tune}, chains={self.chains}, sweeps={self.sweeps}"
        judged = can_be_judged(self.first_chains, self.draws)
        return call if judged or self.sweeps else f"{call}, effort={self.effort:g}"

    def run(self, plan: Plan, rows: int, seed: int, chooses_trees: bool) -> Run:
        """Describe a run that has yet to start."""
        budget, sweeps = 0, self.sweeps
        if sweeps is None and not can_be_judged(self.first_chains, self.draws):
            sweeps = int(np.clip(self.effort * plan.chain.default_sweeps(rows), 1, MAX_SWEEPS))
        elif sweeps is None:
            budget = max(1, round(self.effort * usual_budget(plan, rows, self.tune, self.draws)))
            sweeps = first_sweeps(plan, rows, self.tune, self.draws, budget)
        work = pilot(self.tune, self.draws).work + Stretch(self.tune, self.draws, sweeps).work
        has_pilot = chooses_trees and work <= budget
        return Run(
            seed=seed,
            tune=self.tune,
            sweeps=sweeps,
            budget=budget,
            call=self.call,
            draws=self.draws,
            may_add_chains=self.chains is None,
            may_add_trees=has_pilot,
            is_pilot=has_pilot,
        )


def as_seed(random_seed: Any) -> int:
    """Return a seed that can be saved, drawing one if need be."""
    if isinstance(random_seed, np.random.Generator):
        return int(random_seed.integers(2**63))
    return secrets.randbits(63) if random_seed is None else whole_number("The seed", random_seed, 0)
