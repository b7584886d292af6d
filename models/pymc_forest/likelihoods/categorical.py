"""Classes. Of two, one sum is the log-odds. Of more, each class has a sum, under a softmax.

Given the other sums, a class's own matters only through its log-odds against all the rest.

Given a Pólya-Gamma variable ω for each row, the likelihood of the log-odds v is exactly Normal:
±v / 2 - ω v² / 2. Then no block of visits is refused, and none has to weigh its way back. But where
a class is rare or nearly certain, ω is far above the true curvature, and the steps become short.
So each chain picks one of the two forms during warm-up.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.response import Response
from pymc_forest.graphs.sums import Part, Placed, SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp, log
from pymc_forest.kernels.polya_gamma import Trials, draw_polya_gamma
from pymc_forest.samplers.additive.chain import SumChain
from pymc_forest.samplers.additive.likelihood import Row, expand_row, turn_to
from pymc_forest.samplers.table import Packed

_SCALE = 2.0  # the prior mean of the log-odds' spread over the rows
_MOST_EXCESS = 2.2  # the rows' mean ω over their mean true curvature, for a chain to take ω up
_SURE, _MOST_SURE = 4.5, 0.04  # log-odds at which that ratio is 10, and the share of such rows
_SLACK = 1.5  # a chain that has taken ω up keeps it until so many times those limits
_JUDGED = 1000  # rows, on which they are measured


class Labels(NamedTuple):
    """The rows' classes, numbered as the parts are. The first of two has no part, and is -1."""

    part: Floats  # (position,)
    others: Floats  # (position,) the logarithm of the other classes' summed weights
    room: Floats


@expand_row.register(Labels)
def _expand(labels: Labels, total: Floats, part: int, value: float, row: int) -> Row:
    sign = 1.0 if labels.part[row] == part else -1.0
    log_odds = sign * (value - labels.others[row])  # of what happened
    small = exp(-abs(log_odds))
    large = 1 / (1 + small)  # the greater of the two probabilities
    miss = small * large if log_odds > 0 else large
    return min(log_odds, 0.0) + log(large), sign * miss, small * large**2


@turn_to.register(Labels)
def _add_others(labels: Labels, rng: Generator, total: Floats, part: int) -> None:
    _, others, room = labels
    if len(total) == 1:
        return
    for row in range(others.size):
        others[row], room[row] = -np.inf, 0.0
    for other in range(len(total)):
        for row in range(others.size * (other != part)):
            others[row] = max(others[row], total[other, row])
    for other in range(len(total)):
        for row in range(others.size * (other != part)):
            room[row] += exp(total[other, row] - others[row])
    for row in range(others.size):
        others[row] += log(room[row])


class Augmented(NamedTuple):
    """The same, given the Pólya-Gamma variables. Every row must have a weight of 1."""

    labels: Labels
    omega: Floats  # (position,)
    trials: Trials


@expand_row.register(Augmented)
def _expand_given(given: Augmented, total: Floats, part: int, value: float, row: int) -> Row:
    half = 0.5 if given.labels.part[row] == part else -0.5
    log_odds, omega = value - given.labels.others[row], given.omega[row]
    return log_odds * (half - omega * log_odds / 2), half - omega * log_odds, omega


@turn_to.register(Augmented)
def _draw_omega(given: Augmented, rng: Generator, total: Floats, part: int) -> None:
    labels, omega, trials = given
    turn_to(labels, rng, total, part)
    for row in range(omega.size):
        omega[row] = total[part, row] - labels.others[row]
    draw_polya_gamma(rng, omega, trials)


class ClassChain(SumChain["ClassPlan"]):
    """Uses the Pólya-Gamma variables unless they would shorten its steps too much."""

    @classmethod
    def warm_up(cls, plan: "ClassPlan", table: Packed) -> None:
        super().warm_up(plan, table)
        cls(plan, table, 1).augment(True)

    def augment(self, wanted: bool) -> None:
        """Take one of the likelihood's two forms."""
        if wanted != isinstance(self.likelihood, Augmented):
            labels, rows = self._likelihood(), len(self.data.weight)
            self.use(Augmented(labels, np.zeros(rows), Trials.blank(rows)) if wanted else labels)
            for blocks in (self.kernel.blocks, *(flight.blocks for flight in self.flights)):
                blocks.restart(exact=wanted)

    def _adapt(self) -> None:
        if self.data.weighted or not len(self.table.response):
            return
        total = self.parts.total[:, self.table.positions[:: 1 + len(self.data.weight) // _JUDGED]]
        p = np.clip(self.plan.inverse_link(total.T, NUMPY), 1e-12, 1 - 1e-12)
        log_odds = np.abs(np.log(p / (1 - p))) + 1e-6
        excess = np.sum(np.tanh(log_odds / 2) / (2 * log_odds)) / np.sum(p * (1 - p))
        slack = _SLACK if isinstance(self.likelihood, Augmented) else 1
        self.augment(max(excess / _MOST_EXCESS, np.mean(log_odds > _SURE) / _MOST_SURE) < slack)


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassPlan(SumPlan):
    """Sums for the classes' log-odds."""

    family: CategoricalFamily

    chain, linked, renormalises = ClassChain, "log-odds", True
    note = "The trees' leaves and the base rate add up to the log-odds."

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        logs = np.log(centre)
        bases, scale = (np.diff(logs), _SCALE) if len(logs) == 2 else (logs, _SCALE / math.sqrt(2))
        return [Part(base, trees, scale=(2, 2 / scale)) for base in bases]

    def inverse_link(self, total: Any, math: Any) -> Any:
        return math.sigmoid(total) if len(self.base) == 1 else math.softmax(total, axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Labels:
        part = placed(response.values - (len(self.base) == 1))
        return Labels(part, *np.zeros((2, len(part))))
