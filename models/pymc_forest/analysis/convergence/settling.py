"""When a fit stops, and how much more work would settle one that has not."""

from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pymc_forest.analysis.convergence.agreement import ESS_PER_CHAIN, R_HAT_LIMIT, failed
from pymc_forest.fitting.rounds import (
    Round,
    affordable,
    first_sweeps,
    usual_budget,
    with_chains,
    with_trees,
)
from pymc_forest.kernels.arrays import Floats
from pymc_forest.posterior.record import Record

# A fit that stopped the first time it passed would often owe that to luck. So it goes on until
# it would pass with this much less work.
_MARGIN = 1.25
_FORESEEABLE = 4  # times the work done; further out, slow chains gain less than 1/n promises
# Up to each share of the budget that a pilot's trees would need, so many times those trees.
_LADDER = ((0.08, 1), (0.15, 4), (np.inf, 10))
_HOPE = 4  # a pilot is still leaving its start, and so overrates the work by up to this factor
# Later, too, a fit takes so many times the trees: if at least so much of its budget is left, and
# that looks like less than so many times the work that it needs.
_MORE_TREES, _LEFT, _SAFETY = 4, 0.6, 2.0


class Stop(Enum):
    """Why a fit makes no further round."""

    SETTLED = auto()
    INDEPENDENT = auto()  # wider spacing would add nothing to its draws
    HOPELESS = auto()
    SPENT = auto()


class Distance(NamedTuple):
    """How many times its present work a fit needs, if R-hat² - 1 and 1 / ESS fall as 1 / work."""

    to_stop: float
    typical: float  # for the share of rows that the model's pace hopes for to pass
    r_hat: float  # the worst
    independent: bool
    excess: float = 0.0  # R-hat² - 1, which 19 rows in 20 are under

    @classmethod
    def of(cls, record: Record, table: pd.DataFrame) -> Self:
        """Read it off the predictions' lines of the diagnostics."""
        excess = table["r_hat"].fillna(1.0) ** 2 - 1
        ess = table[["ess", "tail_ess"]].fillna(np.inf).to_numpy()
        to_stop = max(
            _MARGIN * excess.max() / (R_HAT_LIMIT**2 - 1),
            _MARGIN * ESS_PER_CHAIN * record.draws.shape[0] / ess.min(),
            _MARGIN * failed(table).any(),
            excess.quantile(0.95) / (record.plan.chain.pace.aim**2 - 1),
        )
        typical = excess.quantile(record.plan.chain.pace.hoped_for) / (R_HAT_LIMIT**2 - 1)
        worst = float(np.sqrt(1 + excess.max()))
        independent, most = are_independent(record, table), float(excess.quantile(0.95))
        return cls(float(to_stop), float(typical), worst, independent, most)


def are_independent(record: Record, table: pd.DataFrame) -> bool:
    """Say whether the draws of some quantities are so far apart that only their number matters."""
    share = table[["ess", "tail_ess"]] / record.draws.count
    return not ((share["ess"] < 1 / 3).any() or (share.median() < 0.8).any())


def is_drifting(log_likelihood: Floats) -> bool:
    """Say whether the first quarter of the draws (chain, draw) still remembers the start.

    It does if the chains have all moved one way since, or if one of them has moved far.
    """
    chains, draws = log_likelihood.shape
    if draws < 8:
        return False
    late = log_likelihood[:, draws // 2 :]
    moves = late.mean(axis=1) - log_likelihood[:, : draws // 4].mean(axis=1)
    scale, error = np.sqrt(late.var(axis=1).mean()), moves.std() / np.sqrt(max(chains - 1, 1))
    scale += 1e-9 * np.abs(late).max()  # rounding
    return bool(abs(moves.mean()) > max(scale / 2, 3 * error) or np.abs(moves).max() > 3 * scale)


def decide(record: Record, distance: Distance) -> Round | Stop:
    """Return a fit's next round, or why it has none."""
    run, draws = record.run, record.draws.shape[1]
    pace, done = record.plan.chain.pace, draws * run.sweeps * run.cost
    if run.is_pilot:
        return _after_pilot(record, distance.excess / (pace.aim**2 - 1) * done)
    drifting = is_drifting(record.draws.log_likelihood)
    if distance.to_stop <= 1 and not drifting:
        return Stop.SETTLED
    if distance.independent and not drifting:
        return Stop.INDEPENDENT
    step, rows = affordable(record, drifting), len(record.training.response)
    tried_more = run.sweeps > first_sweeps(record.plan, rows, run.tune, draws, run.budget)
    reach = 1 + (run.budget - run.work) / done
    may_grow = run.may_add_trees and run.work < (1 - _LEFT) * run.budget
    should_grow = may_grow and _SAFETY * distance.to_stop > reach
    if should_grow and (more := with_trees(record, _MORE_TREES, run.budget / 4)):
        return more
    if run.may_add_chains:
        is_apart = tried_more and (distance.r_hat**2 - 1) / reach > pace.apart**2 - 1
        return (with_chains(record) if is_apart else None) or step or Stop.SPENT
    if step is None:
        return Stop.SPENT
    return Stop.HOPELESS if tried_more and distance.typical > reach else step


def _after_pilot(record: Record, needed: float) -> Round:
    """Take as few trees as look able to settle, given the work that the pilot's would need."""
    budget = record.run.budget
    times = next(times for share, times in _LADDER if needed <= share * budget)
    step = with_trees(record, times, min(needed / _HOPE, budget / 3))
    assert step is not None
    return step


def effort_needed(record: Record, distance: Distance) -> tuple[int, bool]:
    """Return an effort to try, and whether there is reason to think that it would be enough."""
    run, draws = record.run, record.run.draws or record.draws.shape[1]
    unit = usual_budget(record.plan, len(record.training.response), run.tune, draws)
    if distance.to_stop > _FORESEEABLE:
        return int(np.ceil(4 * max(run.budget, run.work) / unit - 0.01)), False
    return int(np.ceil(max(distance.to_stop * run.work, 1.5 * run.budget) / unit)), True
