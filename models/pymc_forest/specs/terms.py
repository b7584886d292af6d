"""What lets a description be a sum of trees: as a term, or under a likelihood of ours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from pymc_forest.graphs.sums import SumPlan
from pymc_forest.specs.base import Spec
from pymc_forest.specs.effects import effects_of
from pymc_forest.specs.monotone import Ladder, with_stairs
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

        Examples
        --------
        >>> with pm.Model():
        ...     f = pmf.ProductForest(trees=20).term("f", penguins[["species", "sex"]], scale=800)
        """
        from pymc_forest.specs.embedding import embed_term

        return embed_term(name, self, X, features, scale, shape)

    def _sum_plan(self, problem: Problem, trees: int, ladders: Sequence[Ladder] = ()) -> SumPlan:
        """Return the plan of the family's likelihood, with so many trees in each of its sums."""
        kind = cast(type[SumPlan], self._plan_types[problem.family.name])
        parts = kind.heeding(kind.parts(problem.centre, trees), problem.family.noise)
        # The sums that are predicted come first among the trees.
        order = np.roll(np.arange(len(parts)), -(named := kind.sizes(problem.family)[0]))
        part = order.repeat([parts[at].trees for at in order])
        barred = [feature for ladder in ladders for feature in ladder.barred]
        unasked = replace(problem, barred=(*barred, *problem.effects_only()))
        fields = self._trees(unasked, np.ones(1), kind.leaf_kind)
        by_tree = {name: fields[name][np.zeros_like(part)] for name in ("stop", "given", "fixed")}
        by_tree["stop"][np.array([own.stumps for own in parts])[part], 1:] = 1
        asked = fields["feature"][0] * (fields["stop"][0, 0] < 1)
        hosts = range(named - kind.named_in_mean, len(parts))
        weights = problem.column_weights(self.feature_prior)
        weights[problem.column[barred]] = 0
        return kind(
            **fields | with_stairs(by_tree | {"part": part}, problem, ladders, hosts),
            **kind.own_fields(problem.centre, problem.family.noise),
            **effects_of(problem, weights, asked, kind.linked != "mean"),
            base=np.array([own.base for own in parts], float),
            scale_prior=np.array([own.scale for own in parts], float),
            intercept_prior=np.array([own.intercept for own in parts], float),
            column_concentration=0.0,
        )
