"""What lets a description be a sum of trees: as a term, or under a likelihood of ours."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pymc_forest.graphs.sums import SumPlan
from pymc_forest.specs.base import Spec
from pymc_forest.specs.effects import effects_of
from pymc_forest.specs.problem import Problem

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


@dataclass(frozen=True, kw_only=True, repr=False)
class Summable(Spec):
    """A description whose trees can add up to a real number."""

    def term(
        self,
        name: str,
        X: Any,
        *,
        scale: float = 1.0,
        shape: int | None = None,
        features: Any = None,
    ) -> "TensorVariable":
        """Add a sum of trees with Normal leaves to the PyMC model in context.

        Parameters
        ----------
        name : str
            The variables are called ``<name>_split``, ``<name>_leaf`` and so on.
        X : table or pm.Data
            Any table, which is encoded and kept as the data ``<name>_X``. Or your own ``pm.Data``
            of numbers, which the graph encodes.
        scale : float, default 1
            The prior standard deviation of a row's value, whose prior mean is 0.
        shape : int, optional
            Give each row so many values, each a sum of trees of its own.
        features : Binarizer or sequence of str, optional
            How to encode ``X``, or a name for each of its columns.

        Returns
        -------
        TensorVariable
            Each row's value, with shape (rows,), or (rows, shape).
        """
        from pymc_forest.specs.embedding import embed_term

        return embed_term(name, self, X, features, scale, shape)

    def _sum_plan(self, problem: Problem, trees: int) -> SumPlan:
        """Return the plan of the family's likelihood, with so many trees in each of its sums."""
        kind = cast(type[SumPlan], self._plan_types[problem.family.name])
        parts = kind.heeding(kind.parts(problem.centre, trees), problem.family.noise)
        # The sums that are predicted come first among the trees.
        order = np.roll(np.arange(len(parts)), -len(kind.named))
        part = order.repeat([parts[at].trees for at in order])
        fields = self._trees(problem, np.ones(1), kind.leaf_kind)
        for name in ("stop", "given", "fixed"):
            fields[name] = fields[name][np.zeros_like(part)]
        fields["stop"][np.array([own.stumps for own in parts])[part], 1:] = 1
        asked = fields["feature"][0] * (fields["stop"][0, 0] < 1)
        return kind(
            **fields,
            **kind.own_fields(problem.centre, problem.family.noise),
            **effects_of(
                problem, problem.column_weights(self.feature_prior), asked, kind.linked != "mean"
            ),
            part=part,
            base=np.array([own.base for own in parts], float),
            scale_prior=np.array([own.scale for own in parts], float),
            intercept_prior=np.array([own.intercept for own in parts], float),
            column_concentration=0.0,
        )
