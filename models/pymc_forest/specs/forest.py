"""`Forest`, whose trees' likelihoods are averaged."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from pymc_forest.arguments import MAX_TREES, whole_number
from pymc_forest.errors import InputError
from pymc_forest.samplers.mixture.forest import MixturePlan
from pymc_forest.specs.base import CONJUGATE, FixedLeafPrior
from pymc_forest.specs.given import predict_given
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node, as_structure

_FOREST_TREES = 12
# Sparser weights predict a little better, and mix much worse. So their prior is flat on a small
# table and grows with the rows, but never so far as to outweigh those of the rarest class.
_ROWS_PER_COUNT, _RAREST_PER_COUNT, _MOST_COUNTS = 800, 64, 4.0


@dataclass(frozen=True, kw_only=True, repr=False)
class Forest(FixedLeafPrior):
    """Trees whose likelihoods are averaged: p(x) = Σ w_t θ_t(x).

    An average of flat leaves cannot get far from the base rate, so by default a leaf's
    pseudo-counts sum to only 0.4. For numbers and counts the trees' densities are averaged, so a
    prediction can have several humps.

    Parameters
    ----------
    trees : int, optional
        By default 12, or the number of structures.
    weights : {"learned", "equal"}
        Learned weights have a Dirichlet prior: flat up to 800 rows, and from there rising with
        the rows to 4 pseudo-counts for each tree, unless a class is rare.
    structures : sequence, optional
        What is known of each tree, as for `Tree`.
    max_depth : int, default 8
    split_prob, split_decay, feature_prior, leaf_prior
        As for `Tree`.

    Examples
    --------
    >>> pmf.Forest(trees=6, max_depth=5)
    """

    max_depth: int = 8
    trees: int | None = None
    weights: Literal["learned", "equal"] = "learned"
    structures: Sequence[Any] | None = None

    _name = "forest"
    _plan_types = dict.fromkeys(CONJUGATE, MixturePlan)
    _strength = 0.4

    def __post_init__(self) -> None:
        if not isinstance(self.weights, str) or self.weights not in ("learned", "equal"):
            raise InputError(f'weights must be "learned" or "equal", not {self.weights!r}.')
        if self.trees is not None:
            self._set("trees", whole_number("trees", self.trees, 1, MAX_TREES))
        trees = self.trees or _FOREST_TREES
        if self.structures is not None:
            if not isinstance(self.structures, list | tuple) or not self.structures:
                raise InputError(f"structures must list some trees, but is {self.structures!r}.")
            self._set("structures", tuple(map(as_structure, self.structures)))
            trees = len(self.structures)
            if self.trees not in (None, trees):
                raise InputError(
                    f"trees is {self.trees}, but there are {trees} structures. Leave trees out, "
                    "or add Learn() for each tree that is not given."
                )
        self._set("trees", whole_number("trees", trees, 1, MAX_TREES))
        super().__post_init__()

    @property
    def _structures(self) -> tuple[Node, ...]:
        return tuple(self.structures or [Learn()] * cast(int, self.trees))

    def _plan(self, problem: Problem) -> MixturePlan:
        learned = self.weights == "learned" and self.trees != 1
        per_row = min(
            1 / _ROWS_PER_COUNT, problem.family.rarest_share(problem.centre) / _RAREST_PER_COUNT
        )
        counts = float(np.clip(problem.size * per_row, 1, _MOST_COUNTS))
        return MixturePlan(
            **self._trees(problem, self._leaf_prior(problem)),
            weight_concentration=counts if learned else 0.0,
        )

    def predict_proba(self, table: Any) -> pd.DataFrame:
        """Return the trees' mean probabilities for a ``table``, if all of them are wholly given.

        Examples
        --------
        >>> pmf.Forest(structures=[t.frozen_structure for t in fit.top_trees(2)]).predict_proba(new)
        """
        return predict_given(self._structures, table)
