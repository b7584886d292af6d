"""Ordered classes. One sum f serves them all: P(class > k) = sigmoid(f - c[k]).

The cut nearest the median is 0. The first parts are the logarithms of the gaps between the cuts.
A class between the cuts l and u has the probability

    sigmoid(u - f) × sigmoid(f - l) × (1 - exp(l - u)).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.families.base import Family, Noise
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import Rule
from pymc_forest.graphs.sums import Part, Placed, SumPlan
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.elementary import dot, exp, log
from pymc_forest.samplers.additive.likelihood import Row, expand_row, turn_to
from pymc_forest.samplers.additive.together import JointChain

_FAR = 1e4  # in place of the cuts beyond the first and the last class


class Ranks(NamedTuple):
    """The rows' classes, and where their cuts are while one part changes."""

    rank: Ints  # (position,)
    crossed: Floats  # (cut, part) how often each gap counts in a cut, the two far ones included
    gaps: Floats  # (part,) the others; the last entry is `_FAR`
    cuts: Floats  # (cut,)
    held: Floats  # (4, position) the lower and the upper cut, and how often the gap counts in each


@expand_row.register(Ranks)
def _expand(ranks: Ranks, total: Floats, part: int, value: float, row: int) -> Row:
    held, last, gap = ranks.held, len(total) - 1, exp(min(value, 100.0))
    f = value if part == last else total[last, row]
    below = exp(held[0, row] + held[2, row] * gap - f)
    above = exp(f - held[1, row] - held[3, row] * gap)
    up_to, beyond = 1 / (1 + above), 1 / (1 + below)
    log_density = log(max(up_to * beyond * (1 - below * above), 0.0))
    return log_density, up_to - beyond, above * up_to**2 + below * beyond**2


@turn_to.register(Ranks)
def _hold(ranks: Ranks, rng: Generator, total: Floats, part: int) -> None:
    rank, crossed, gaps, cuts, held = ranks
    for gap in range(len(total) - 1):
        gaps[gap] = exp(total[gap, 0]) * (gap != part)
    for cut in range(cuts.size):
        cuts[cut] = dot(crossed[cut], gaps)
    for row in range(rank.size):
        for side in range(2):
            held[side, row] = cuts[rank[row] + side]
            held[2 + side, row] = crossed[rank[row] + side, part] * (part < len(total) - 1)


def _anchor(centre: Floats) -> int:
    return int(np.abs(centre.cumsum()[:-1] - 0.5).argmin())


@dataclass(frozen=True, eq=False, kw_only=True)
class OrdinalPlan(SumPlan):
    """A sum for the log-odds of the higher classes, and the gaps between their cuts."""

    anchor: int  # the cut that is 0

    chain, linked, named, shares_scale = JointChain, "cumulative log-odds", ("gap",), True
    note = "The trees' leaves add up to the log-odds of a higher class, at every cut alike."

    @classmethod
    def sizes(cls, family: Family) -> tuple[int, int]:
        return len(family.classes) - 2, 1

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        cuts = np.log(centre.cumsum()[:-1] / centre[::-1].cumsum()[-2::-1])
        gaps = [Part(intercept=(np.log(gap), 1)) for gap in np.diff(cuts)]
        return [*gaps, Part(-cuts[_anchor(centre)], trees, scale=(2, 1))]

    @classmethod
    def own_fields(cls, centre: Floats, noise: Noise) -> dict[str, Any]:
        return {"anchor": np.int64(_anchor(centre))}

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"anchor": Rule(np.int64, (), 0, self.first_sum)}

    @property
    def _crossed(self) -> Floats:
        """How often each gap counts in each cut, (cut, gap)."""
        below = np.tri(self.first_sum + 1, self.first_sum, -1)
        return np.asarray(below - below[self.anchor])

    def inverse_link(self, total: Any, math: Any) -> Any:
        gaps, one = math.exp(total[..., :-1]), 0 * total[..., :1] + 1
        cuts = gaps @ self._crossed.T - total[..., -1:]
        up_to = math.concatenate([math.sigmoid(cuts), one], axis=-1)
        beyond = math.concatenate([one, math.sigmoid(-cuts)], axis=-1)
        return up_to * beyond * math.concatenate([one, -np.expm1(-gaps), one], axis=-1)

    def likelihood(self, response: Response, placed: Placed) -> Ranks:
        rank, crossed = placed(response.values).astype(np.int64), np.pad(self._crossed, [1, 1])
        crossed = np.ascontiguousarray(crossed[:, 1:])
        crossed[[0, -1], -1] = -1, 1
        gaps, cuts = np.full(len(self.base), _FAR), np.zeros(len(crossed))
        return Ranks(rank, crossed, gaps, cuts, np.zeros((4, len(rank))))
