"""The arithmetic of sampling in rounds. Work is counted in sweeps of one chain.

A fit keeps its number of draws. Most rounds space the old ones more widely, and fill the room that
this leaves with new ones. A round may instead start again with more trees, or add chains.
"""

from typing import NamedTuple, cast

import numpy as np

from pymc_forest.arguments import MAX_SWEEPS
from pymc_forest.fitting.regrowing import regrown
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.sums import SumPlan
from pymc_forest.kernels.arrays import Ints
from pymc_forest.posterior.record import Record
from pymc_forest.samplers.chains import tuning_sweeps

LEAST_DRAWS = 20  # of a chain, for it to be judged
_PILOT_SHARE = 4  # a pilot has one in so many of the tuning steps, and of the draws
_MOST_TREES = 1100  # in all the sums together; with more, a file would pass 50 MB
_MORE_CHAINS = 10  # at most, times those at the start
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
    cost: float  # of a sweep in it and after it
    plan: Plan | None = None  # the model from now on, if that changes
    new_chains: int = 0  # if there are any, the old chains rest and these make the stretch

    def work(self, chains: int) -> int:
        """Return the work that it adds to a fit of so many chains."""
        share = self.new_chains / (chains + self.new_chains) if self.new_chains else 1
        return round(self.stretch.work * self.cost * share)

    def purpose(self) -> str:
        """Say what it changes, if anything."""
        if self.plan:
            return f"Sampling {self.plan.trees - self.plan.extra_trees:,} trees"
        return f"Adding {self.new_chains} chains" if self.new_chains else ""


def pilot(tune: int, draws: int) -> Stretch:
    """Return the short first stretch of a fit that chooses its model."""
    return Stretch(-(-tune // _PILOT_SHARE), max(draws // _PILOT_SHARE, LEAST_DRAWS), 1)


def usual_budget(plan: Plan, rows: int, tune: int, draws: int) -> float:
    """Return the work that an ``effort`` of 1 allows. It always has room for a second round."""
    usual, one, two = (
        Stretch(tune, draws, s).work for s in (plan.chain.default_sweeps(rows), 1, 2)
    )
    return float(max(plan.chain.pace.budget * usual, plan.chain.pace.least * one, one + two))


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
        if _fits(record, step := _widened(record, sweeps, drifting)):
            return step
    return None


def _fits(record: Record, step: Round) -> bool:
    return record.run.work + step.work(record.draws.shape[0]) <= record.run.budget


def with_trees(record: Record, times: int, work: float) -> Round | None:
    """Return a round of about so much work that starts again, with up to so many times the trees.

    Only a pilot is followed by as many trees as it had.
    """
    run, plan = record.run, cast(SumPlan, record.plan)
    most = max(_MOST_TREES // int(plan.trees_of_parts.sum()), 1)
    for fewer in range(min(times, most), 0 if run.is_pilot else 1, -1):
        new = regrown(plan, record.draws.trees, fewer)
        cost = run.cost * float(plan.chain.visits(new).sum() / plan.chain.visits(plan).sum())
        most_work = min(work, run.budget - run.work) / cost
        sweeps = int(np.clip(most_work // (run.draws + run.tune / 3), 1, MAX_SWEEPS))
        # The chains go on from where they are, so a part of the warm-up will do.
        tune = -(-run.tune * min(sweeps, 3) // 3)
        step = Round(Stretch(tune, run.draws, sweeps, run.work), np.arange(0), cost, new)
        if _fits(record, step) or fewer == 1:
            return step
    return None


def with_chains(record: Record) -> Round | None:
    """Return the round that spends the rest of the budget on new chains, if there is room.

    All chains share the draws. A new one tunes for half its work, which must be no less than the
    first chains tuned for.
    """
    run, (chains, draws) = record.run, record.draws.shape
    left = (run.budget - run.work) / run.cost
    times = int(min(_MORE_CHAINS, draws // LEAST_DRAWS, 1 + left // max(run.tune, draws)))
    if not run.may_add_chains or times < 2:
        return None
    each, size = int(left // (times - 1)), draws // times
    sweeps = int(np.clip(each // 2 // size, 1, MAX_SWEEPS))
    stretch = Stretch((each - size * sweeps) // tuning_sweeps(sweeps), size, sweeps, run.work)
    kept = draws - 1 - np.arange(size)[::-1] * times
    return Round(stretch, kept, run.cost * times, new_chains=chains * (times - 1))


def _widened(record: Record, sweeps: int, drifting: bool) -> Round:
    """Count half the old draws as warm-up if they were ``drifting``, and all if tuning is redone.

    Tuning again is what frees a trapped chain, so the draws from before it would only mislead.
    """
    run, draws = record.run, record.draws.shape[1]
    if record.plan.chain.pace.retunes or run.is_borrowed:
        return Round(Stretch(run.tune, draws, sweeps, run.work), np.arange(0), run.cost)
    size = min(draws - 1, (draws // 2 if drifting else draws) * run.sweeps // sweeps)
    kept = draws - 1 - np.arange(size)[::-1] * sweeps // run.sweeps
    return Round(Stretch(0, draws - size, sweeps, run.work), kept, run.cost)
