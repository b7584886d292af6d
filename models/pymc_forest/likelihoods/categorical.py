"""Classes. Of two, one sum is the log-odds. Of more, each class has a sum, under a softmax.

Given the other sums, a class's own matters only through its log-odds against all the rest.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.response import Response
from pymc_forest.graphs.sums import Part, Placed, SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp, log
from pymc_forest.samplers.additive.chain import SumChain
from pymc_forest.samplers.additive.likelihood import Row, expand_row, turn_to

_SCALE = 2.0  # the prior mean of the log-odds' spread over the rows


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
def _add_others(labels: Labels, total: Floats, part: int) -> None:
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


@dataclass(frozen=True, eq=False, kw_only=True)
class ClassPlan(SumPlan):
    """Sums for the classes' log-odds."""

    family: CategoricalFamily

    chain, linked, renormalises = SumChain, "log-odds", True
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
