"""Estimates and scores for times of which some are censored. Those are given as their negatives."""

from typing import NamedTuple, Self

import numpy as np

from pymc_forest.kernels.arrays import Floats, Ints


class LifeTable(NamedTuple):
    """The different times, and at each the share of the rows at risk that leave."""

    times: Floats
    hazards: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats, *, of_censoring: bool = False) -> Self:
        """Count the events, or else the censorings. At a tie the events come first."""
        times, place = np.unique(np.abs(values), return_inverse=True)
        every, events = (np.bincount(place, own) for own in (weights, weights * (values >= 0)))
        at_risk = every[::-1].cumsum()[::-1]
        if of_censoring:
            events, at_risk = every - events, at_risk - events
        return cls(times, (events / at_risk.clip(1e-300)).clip(0, 1))

    def survival(self, times: Floats) -> Floats:
        """Return Kaplan and Meier's share that remains after each of some times."""
        return self._at(np.r_[1, (1 - self.hazards).cumprod()], times)

    def cumulative_hazard(self, times: Floats) -> Floats:
        """Return Nelson and Aalen's estimate."""
        return self._at(np.r_[0, self.hazards.cumsum()], times)

    def _at(self, steps: Floats, times: Floats) -> Floats:
        return steps[np.searchsorted(self.times, times, "right")]


def brier(survival: Floats, times: Floats, values: Floats, weights: Floats) -> float:
    """Return the mean Brier score of predictions (row, time), weighted for censoring.

    A row whose state is known counts for 1 / P(not censored until it was known).
    """
    followed = LifeTable.of(values, weights, of_censoring=True).survival
    own = np.abs(values)[:, None]
    has_died = (own <= times) & (values >= 0)[:, None]
    is_alive = (own >= times) & ~has_died
    chance = followed(np.nextafter(np.minimum(own, times), -1)).clip(1e-300)
    losses = (is_alive | has_died) * (survival - is_alive) ** 2 / chance
    return float(np.average(losses.mean(axis=1), weights=weights))


def concordance(survival: Floats, values: Floats, weights: Floats) -> float:
    """Return Harrell's share of the pairs of a known order in which the longer life is expected."""
    rank, is_event = np.unique(survival, return_inverse=True)[1], values >= 0
    # A row comes after all that outlived it, and beside those that had the event with it.
    turn = np.unique(np.column_stack([-np.abs(values), is_event]), axis=0, return_inverse=True)[1]
    sizes, events = np.bincount(turn, weights), weights * is_event
    pairs, sides = events @ (sizes.cumsum() - sizes)[turn], []
    for own in (rank, rank.max() - rank):
        order = np.lexsort([own, turn])
        sides.append(events[order] @ _higher_before(own[order], weights[order]))
    return float(0.5 + (sides[0] - sides[1]) / (2 * pairs)) if pairs else np.nan


def _higher_before(rank: Ints, weights: Floats) -> Floats:
    """Give each item the weight of the earlier ones of higher rank, a binary digit at a time."""
    total = np.zeros(len(rank))
    for digit in range(int(rank.max()).bit_length()):
        order = np.argsort(rank >> (digit + 1), kind="stable")
        leading, is_high = np.divmod(rank[order] >> digit, 2)
        sums = np.r_[0, (weights[order] * is_high).cumsum()]
        total[order] += (1 - is_high) * (sums[1:] - sums[np.searchsorted(leading, leading)])
    return total
