"""Poisson counts. One sum is the logarithm of the rate."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pymc_forest.families.response import Response
from pymc_forest.graphs.sums import Part, Placed, SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import exp
from pymc_forest.samplers.additive.chain import SumChain
from pymc_forest.samplers.additive.likelihood import Row, expand_row


class Events(NamedTuple):
    """The outcomes. Each array is (position,)."""

    counts: Floats
    exposure: Floats


@expand_row.register(Events)
def _expand(events: Events, total: Floats, part: int, value: float, row: int) -> Row:
    count, mean = events.counts[row], events.exposure[row] * exp(value)
    return count * value - mean, count - mean, mean


@dataclass(frozen=True, eq=False, kw_only=True)
class PoissonPlan(SumPlan):
    """A sum for the log-rate."""

    chain, linked = SumChain, "log rate"
    note = "The trees' leaves add up to the logarithm of the rate."

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        return [Part(np.log(centre[0]), trees, scale=(2, 2))]

    def inverse_link(self, total: Any, math: Any) -> Any:
        return math.exp(total)

    def likelihood(self, response: Response, placed: Placed) -> Any:
        return Events(placed(response.values), placed(response.exposures))
