"""A term: sums of a given scale, whose likelihood is someone else's model."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from pymc_forest.families.base import Noise
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.graphs.sums import Part, Placed, SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.samplers.additive.term_chain import TermChain
from pymc_forest.variables import Values


@dataclass(frozen=True, eq=False, kw_only=True)
class TermPlan(SumPlan):
    """One sum for each value that a row has. In place of outcomes, the centre has their scales."""

    scale: float  # each sum's prior standard deviation

    chain = TermChain

    @classmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        return [Part(trees=trees)] * len(centre)

    @classmethod
    def own_fields(cls, centre: Floats, noise: Noise) -> dict[str, Any]:
        return {"scale": centre[0]}

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"scale": Rule(float, (), TINY)}

    @property
    def expected_scales(self) -> Floats:
        return np.full(len(self.base), self.scale)

    def scales(self, shared: Values) -> Any:
        return self.expected_scales

    def weights(self, shared: Values) -> Any:
        return self.loadings(shared).sum(axis=-1)

    def inverse_link(self, total: Any, math: Any) -> Any:
        return math.stack([0 * total + 1, total], axis=-1)  # as the family `Real` has it

    def likelihood(self, response: Response, placed: Placed) -> NoReturn:
        raise NotImplementedError("The chain is given the model.")
