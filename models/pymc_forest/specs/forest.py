"""`Forest`, whose trees' likelihoods are averaged: its chain, its plan and its description."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from numpy.random import Generator

from pymc_forest.arguments import MAX_TREES, whole_number
from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import Plan, Rule, Summary
from pymc_forest.kernels.bitsets import aligned, transpose
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.samplers.chains import ConjugateChain, Pace
from pymc_forest.samplers.mixture.shares import Share
from pymc_forest.samplers.mixture.survey import make_survey
from pymc_forest.samplers.mixture.sweep import Mixture, sweep_mixture
from pymc_forest.samplers.table import Packed
from pymc_forest.specs.base import CONJUGATE, FixedLeafPrior
from pymc_forest.specs.given import predict_given
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node, as_structure
from pymc_forest.variables import Dirichlet, Values, Variable

_FOREST_TREES = 12
# Sparser weights predict a little better, and mix much worse. So their prior is flat on a small
# table and grows with the rows, but never so far as to outweigh those of the rarest class.
_ROWS_PER_COUNT, _RAREST_PER_COUNT, _MOST_COUNTS = 800, 64, 4.0


class MixtureChain(ConjugateChain["MixturePlan"]):
    """Edits judged by the average, and now and then subtrees regrown from assigned rows."""

    full_sweeps, full_rows = 12, 1500
    # Chains whose heavy trees differ near the root stay apart, however long they run.
    pace = Pace(apart=1.08)

    def __init__(self, plan: "MixturePlan", table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        words = len(self.data.rows)
        self._deals_exactly = table.response.is_whole  # a fraction of a row cannot be assigned
        log_unit, room, rest = aligned(3, WIDTH * words)
        self.mixture = Mixture(
            log_weight=self.state.shared.get("weight", np.log(plan.weights({}))),
            concentration=float(plan.weight_concentration),
            likelihood=aligned(plan.trees + 1, WIDTH * words),
            sums=aligned(3, WIDTH * words),
            share=Share(self.leaves, log_unit, room, rest, 1.0),
            assigned=np.zeros((plan.trees, words), np.uint64),
            copies=np.zeros((plan.trees, WIDTH * words * self.data.weighted)),
            room=np.zeros((2, plan.trees)),
            survey=make_survey(self.data),
        )
        transpose(self.data.features, self.mixture.survey.answers)

    def _regroup(self, rng: Generator, ranked: bool) -> None:
        super()._regroup(rng, ranked)
        transpose(self.data.features, self.mixture.survey.answers)

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        return sweep_mixture(
            rng,
            self.mixture,
            self.atlas,
            self.scene,
            sweeps=sweeps,
            assign_chance=0.25 if tuning else 0.06 * self._deals_exactly,
            tries=self._some_depths(rng, 0.3),
            edits=250,
            surveys=60,
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class MixturePlan(Plan):
    """Trees whose likelihoods are averaged."""

    weight_concentration: float  # of the weights' Dirichlet prior; 0 for equal weights

    chain = MixtureChain

    def rules(self, rows: int) -> dict[str, Rule]:
        return super().rules(rows) | {"weight_concentration": Rule(float, (), 0)}

    def shared_variables(self) -> list[Variable]:
        alpha = np.full(self.trees, self.weight_concentration)
        weight = Dirichlet("weight", self.tree_axis, lambda _: (alpha,))
        return super().shared_variables() + [weight] * bool(self.weight_concentration)

    def summaries(self, shared: Values, all_given: bool) -> Iterator[Summary]:
        if "weight" in shared and all_given:
            yield "weight", shared["weight"], {"tree": range(self.trees)}
        elif "weight" in shared:  # learned trees can trade places
            yield "ranked_weight", -np.sort(-shared["weight"]), {"rank": range(1, self.trees + 1)}

    def weights(self, shared: Values) -> Any:
        return shared.get("weight", super().weights(shared))

    def link(self, total: Any, math: Any) -> Any:
        # Rounding can carry an average of ones past 1.
        return math.minimum(total, 1.0) if self.family.classes else total

    @property
    def selector(self) -> str:
        return "Categorical" if self.weight_concentration else "Uniform"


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
    """

    max_depth: int = 8
    trees: int | None = None
    weights: Literal["learned", "equal"] = "learned"
    structures: Sequence[Any] | None = None

    _name = "forest"
    _plan_types = dict.fromkeys(CONJUGATE, MixturePlan)
    _strength = 0.4

    def __post_init__(self) -> None:
        if self.weights not in ("learned", "equal"):
            raise InputError(f'weights must be "learned" or "equal", not {self.weights!r}.')
        trees = _FOREST_TREES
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
        trees = trees if self.trees is None else self.trees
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
        """Return the plain mean of the trees' probabilities, if all of them are wholly given."""
        return predict_given(self._structures, table)
