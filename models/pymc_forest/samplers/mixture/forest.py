"""Trees whose likelihoods are averaged: their chain and their plan."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.plans import Plan, Rule, Summary
from pymc_forest.kernels.bitsets import aligned, transpose
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.samplers.chains import ConjugateChain, Pace
from pymc_forest.samplers.mixture.shares import Share
from pymc_forest.samplers.mixture.survey import make_survey
from pymc_forest.samplers.mixture.sweep import Mixture, sweep_mixture
from pymc_forest.samplers.table import Packed
from pymc_forest.variables import Dirichlet, Values, Variable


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
