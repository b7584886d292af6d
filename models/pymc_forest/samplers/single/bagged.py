"""Trees that learn apart, each from a bag of rows: their chain and their plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import Plan, Rule
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.data import as_set
from pymc_forest.samplers.chains import ConjugateChain
from pymc_forest.samplers.table import Packed
from pymc_forest.variables import Values


class BaggedChain(ConjugateChain["BaggedPlan"]):
    """Each tree on its own rows, with proposals that look one split ahead."""

    full_sweeps = 1

    def __init__(self, plan: "BaggedPlan", table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        words = len(self.data.rows)
        self.rows = np.stack([as_set(table.positions[bag], words) for bag in plan.in_bag])
        if plan.bag_share.size:
            self.weights = table.placed(plan.bag_share * table.response.weights)

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        return self._sweep_apart(rng, sweeps, self._some_depths(rng, 0.06), edits=50)


@dataclass(frozen=True, eq=False, kw_only=True)
class BaggedPlan(Plan):
    """Trees that each have a likelihood of their own."""

    in_bag: Bools  # (tree, row); every tree sees the same number of rows
    # (tree, row) or empty: the part of a row's copies that a tree sees, if rows are repeated
    bag_share: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    chain = BaggedChain
    interval = "spread of single trees"
    observes_mixture = False
    note = "This is how it predicts; each tree learns by itself."
    lacks: ClassVar[Mapping[str, str]] = {
        "best tree": Plan.lacks["best tree"],
        "LOO": "each tree has a likelihood of its own, so the draws are no joint posterior of the "
        "labels to reweight. Use its out-of-bag scores (out_of_bag(), or the summary), or score "
        "held-out rows.",
    }

    def __post_init__(self) -> None:
        if np.ptp(self.in_bag.sum(axis=-1)):
            raise InputError("The bags differ in size.")

    def rules(self, rows: int) -> dict[str, Rule]:
        feature = Rule(float, (self.trees, self.features), 0, 1)
        share = Rule(float, (self.trees, rows) if self.bag_share.size else (0, 0), 0, 1)
        bags = {"in_bag": Rule(bool, (self.trees, rows)), "bag_share": share}
        return super().rules(rows) | {"feature": feature} | bags

    def total(self, terms: Any, X: Any, shared: Values, offset: Any) -> Any:
        """Add nothing up: each tree answers for its own rows, so the axes are (tree, bag row)."""
        return terms[np.arange(self.trees)[:, None], self._bags]

    @property
    def selector(self) -> str:
        return "Uniform"

    @property
    def _bags(self) -> Ints:
        return np.nonzero(self.in_bag)[1].reshape(self.trees, -1)

    def observations(self, rows: int) -> tuple[Ints, tuple[str, ...]]:
        if rows != self.in_bag.shape[1]:
            raise InputError(f"X has {rows} rows, but the bags are of {self.in_bag.shape[1]}.")
        return self._bags, ("bag", "bag_row")

    def by_observation(self, values: Any) -> Any:
        return values[self._bags]

    def observation_weights(self, weights: Any) -> Any:
        return weights * self.bag_share if self.bag_share.size else weights[self._bags]

    def unseen(self) -> Bools | None:
        seen = self.bag_share == 1 if self.bag_share.size else self.in_bag
        return None if seen.all() else ~seen.T

    def spread(self, picks: Ints) -> Ints:
        """The mean of the trees varies far too little, so each draw takes one of them, in turn."""
        draws = np.arange(len(picks))
        return picks[draws, draws % self.trees, None]
