"""The arithmetic of sampling in rounds. Work is counted in sweeps of one chain.

A fit always has the same number of draws. A round spaces the old ones more widely, and fills the
room that this leaves with new ones.
"""

from typing import NamedTuple

import numpy as np

from pymc_forest.arguments import MAX_SWEEPS
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Ints
from pymc_forest.posterior.record import Record
from pymc_forest.sampling.chains import tuning_sweeps

_LEAST_GROWTH = 1.25  # of the sweeps, for a last round to be worth its while
_LEG = 500  # usual draws' worth of work between checkpoints, when the sweeps are given


class Stretch(NamedTuple):
    """What each chain is to do next."""

    tune: int
    draws: int
    sweeps: int
    after: int = 0  # the work done before it, so that each stretch has new random numbers

    @property
    def work(self) -> int:
        """The sweeps that it takes."""
        return self.tune * tuning_sweeps(self.sweeps) + self.draws * self.sweeps


class Round(NamedTuple):
    """A stretch, and the old draws of each chain that stay in front of its new ones."""

    stretch: Stretch
    kept: Ints


def usual_budget(plan: Plan, rows: int, tune: int, draws: int) -> float:
    """Return the work that an ``effort`` of 1 allows. It always has room for a second round."""
    usual, one, two = (
        Stretch(tune, draws, s).work for s in (plan.chain.default_sweeps(rows), 1, 2)
    )
    return float(max(plan.chain.pace.budget * usual, one + two))


def first_sweeps(plan: Plan, rows: int, tune: int, draws: int, budget: int) -> int:
    """Return the sweeps that a fit tries first. There is one even if the budget has no room."""
    sweeps = max(1, round(plan.chain.default_sweeps(rows) * plan.chain.pace.first))
    while sweeps > 1 and Stretch(tune, draws, sweeps).work > budget:
        sweeps -= 1
    return sweeps


def leg(plan: Plan, rows: int, sweeps: int, draws: int) -> int:
    """Return how many of the ``draws`` still wanted to make in one round, at given sweeps."""
    if plan.chain.pace.retunes:
        return draws
    return int(np.clip(_LEG * plan.chain.default_sweeps(rows) // sweeps, 1, draws))


def doubled(record: Record, drifting: bool) -> Round:
    """Return the round that doubles the sweeps."""
    return _widened(record, min(2 * record.run.sweeps, MAX_SWEEPS), drifting)


def affordable(record: Record, drifting: bool) -> Round | None:
    """Return the next round of a default fit, cut down to its budget; or None if none fits."""
    run, chain = record.run, record.plan.chain
    second = chain.pace.second * chain.default_sweeps(len(record.training.response))
    for wanted in np.linspace(
        max(chain.pace.growth * run.sweeps, second), _LEAST_GROWTH * run.sweeps
    ):
        sweeps = min(max(int(wanted), run.sweeps + 1), MAX_SWEEPS)
        if run.work + (step := _widened(record, sweeps, drifting)).stretch.work <= run.budget:
            return step
    return None


def _widened(record: Record, sweeps: int, drifting: bool) -> Round:
    """Count half the old draws as warm-up if they were ``drifting``, and all if tuning is redone.

    Tuning again is what frees a trapped chain, so the draws from before it would only mislead.
    """
    run, draws = record.run, record.draws.shape[1]
    if record.plan.chain.pace.retunes:
        return Round(Stretch(run.tune, draws, sweeps, run.work), np.arange(0))
    size = min(draws - 1, (draws // 2 if drifting else draws) * run.sweeps // sweeps)
    kept = draws - 1 - np.arange(size)[::-1] * sweeps // run.sweeps
    return Round(Stretch(0, draws - size, sweeps, run.work), kept)
