"""One chain of each model: its working memory, and how much of each move a sweep holds."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.plans import BaggedPlan, MixturePlan, Plan, ProductPlan
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.atlas import Atlas, make_atlas
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.conjugate import make_counts
from pymc_forest.kernels.data import Data, as_set
from pymc_forest.kernels.heap import empty_tree
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.metropolis import Bench
from pymc_forest.kernels.mixture import Mixture, sweep_mixture
from pymc_forest.kernels.product import Exposure, sweep_product
from pymc_forest.kernels.separate import explore_around, sweep_separate
from pymc_forest.sampling.recursion import estimate_cost, run_recursion
from pymc_forest.sampling.state import ProductState, state_of

_ATLAS_SIZE = 2_000_000  # entries, and edges: 180 MB if it ever fills


class Chain[P: Plan](ABC):
    """Moves a model's state towards its posterior."""

    # The default sweeps, which past ``full_rows`` fall so as to hold the time of a draw steady.
    full_sweeps: ClassVar[int]
    full_rows: ClassVar[int] = 5000

    def __init__(self, plan: P, data: Data, slots: Ints, sweeps: int | None) -> None:
        self.plan, self.data, self.slots = plan, data, slots
        self.sweeps = sweeps or self.default_sweeps(len(slots))
        self.state = state_of(plan)
        path = np.zeros((plan.depth + 1, len(data.rows)), np.uint64)
        self.bench = Bench(empty_tree(plan.nodes, classes=plan.classes), path)

    @classmethod
    def default_sweeps(cls, rows: int) -> int:
        """Return the sweeps per draw for a table of this size."""
        return max(1, round(cls.full_sweeps * min(1, cls.full_rows / max(rows, 1))))

    @classmethod
    def warm_up(cls, plan: P, data: Data, slots: Ints) -> None:
        """Compile or load the kernels, so that processes forked later inherit them."""
        chain, rng = cls(plan, data, slots, 1), np.random.default_rng(0)
        chain.advance(rng, True)
        chain.state.complete(rng)
        chain.state.read(chain.state.write())

    @abstractmethod
    def advance(self, rng: Generator, tuning: bool) -> float:
        """Make one draw's sweeps, and return the log-likelihood."""

    def _tries(self, *by_depth: int) -> Ints:
        """Say how many subtrees to propose at each depth; the last number serves all below."""
        return np.array(by_depth + by_depth[-1:] * self.plan.depth, np.int64)

    def _some_depths(self, rng: Generator, chance: float) -> Ints:
        """Pick the depths at which to propose one subtree."""
        return (rng.random(self.plan.depth + 1) < chance).astype(np.int64)

    def _sweeps(self, tuning: bool) -> int:
        """Spend less on draws that are thrown away: they only have to leave the start behind."""
        return -(-self.sweeps // 3) if tuning else self.sweeps


class _SeparateChain[P: Plan](Chain[P]):
    """Trees that each have their own likelihood."""

    atlas: Atlas

    def __init__(self, plan: P, data: Data, slots: Ints, sweeps: int | None) -> None:
        super().__init__(plan, data, slots, sweeps)
        self.counts, self.rows = make_counts(data, plan.alpha), data.rows[None]

    def _sweep(self, rng: Generator, sweeps: int, tries: Ints, edits: int) -> float:
        return sweep_separate(
            *(rng, self.atlas, self.counts, self.data, self.state.priors, self.state.forest),
            *(self.bench, self.rows, sweeps, tries, edits),
        )

    def _draw_exactly(self, rng: Generator) -> float:
        """With a complete atlas, one proposal at the root is a draw from the posterior."""
        return self._sweep(rng, 1, self._tries(1, 0), 0)


class TreeChain(_SeparateChain[Plan]):
    """One tree: exact draws if the recursion is affordable, else an atlas grown while tuning."""

    full_sweeps = 16
    affordable_work: ClassVar[float] = 3e9  # about a second

    def __init__(self, plan: Plan, data: Data, slots: Ints, sweeps: int | None) -> None:
        super().__init__(plan, data, slots, sweeps)
        cost, solution = estimate_cost(plan, data), None
        if cost.work <= self.affordable_work:
            solution = run_recursion(plan, data, self.state.priors, self.counts, cost)
        self.exact = solution is not None
        room = (_ATLAS_SIZE, _ATLAS_SIZE, plan.features, plan.nodes)
        self.atlas = solution[0] if solution else make_atlas(*room)

    def advance(self, rng: Generator, tuning: bool) -> float:
        if self.exact:
            return self._draw_exactly(rng)
        if not tuning:
            return self._sweep(rng, self.sweeps, self._tries(4, 2, 1), 200)
        # Edits find modes that the atlas undervalues. Those found only after tuning trap a chain.
        edits, rounds = 60 * min(self.sweeps, 16), min(16, 2 * self.sweeps - 1)
        for _ in range(-(-self.sweeps // 8)):
            split = self.state.forest.split[0].copy()
            problem = (self.counts, self.data, self.state.priors)
            explore_around(rng, self.atlas, *problem, split, self.bench, rounds)
            log_likelihood = self._sweep(rng, 1, self._tries(1), edits)
        return log_likelihood


class ExactChain(_SeparateChain[Plan]):
    """Independent draws of one tree from a complete atlas."""

    def __init__(self, plan: Plan, data: Data, slots: Ints, atlas: Atlas) -> None:
        super().__init__(plan, data, slots, 1)
        # Chains in other threads may share the atlas, so each has its own working memory.
        own = {name: np.zeros_like(getattr(atlas, name)) for name in ("at", "kept", "kept_for")}
        self.atlas = atlas._replace(**own)

    def advance(self, rng: Generator, tuning: bool) -> float:
        return self._draw_exactly(rng)


class BaggedChain(_SeparateChain[BaggedPlan]):
    """Many trees, each on its own rows, with proposals that look one step ahead."""

    full_sweeps = 1

    def __init__(self, plan: BaggedPlan, data: Data, slots: Ints, sweeps: int | None) -> None:
        super().__init__(plan, data, slots, sweeps)
        self.atlas = make_atlas(0, 0, plan.features, plan.nodes)
        self.rows = np.stack([as_set(slots[bag], len(data.rows)) for bag in plan.bags])

    def advance(self, rng: Generator, tuning: bool) -> float:
        return self._sweep(rng, self.sweeps, self._some_depths(rng, 0.06), 50)


class MixtureChain(Chain[MixturePlan]):
    """Trees whose likelihoods are averaged."""

    full_sweeps, full_rows = 20, 1500

    def __init__(self, plan: MixturePlan, data: Data, slots: Ints, sweeps: int | None) -> None:
        super().__init__(plan, data, slots, sweeps)
        self.counts = make_counts(data, plan.alpha)
        self.atlas = make_atlas(0, 0, plan.features, plan.nodes)
        words = len(data.rows)
        self.mixture = Mixture(
            log_weight=self.state.log_weight,
            concentration=float(plan.weight_concentration),
            likelihood=aligned(plan.trees + 1, WIDTH * words),
            sums=aligned(3, WIDTH * words),
            assigned=np.zeros((plan.trees, words), np.uint64),
            room=np.zeros((2, plan.trees)),
        )

    def advance(self, rng: Generator, tuning: bool) -> float:
        assign_chance, tries = 0.25 if tuning else 0.06, self._some_depths(rng, 0.3)
        return sweep_mixture(
            *(rng, self.mixture, self.atlas, self.counts, self.data, self.state.priors),
            *(self.state.forest, self.bench, self._sweeps(tuning), assign_chance, tries, 600),
        )


class ProductChain(Chain[ProductPlan]):
    """Trees whose leaves are multiplied."""

    full_sweeps, full_rows = 8, 3200
    state: ProductState

    def __init__(self, plan: ProductPlan, data: Data, slots: Ints, sweeps: int | None) -> None:
        super().__init__(plan, data, slots, sweeps)
        size = WIDTH * len(data.rows)
        leaves = 2**plan.depth
        self.exposure = Exposure(
            weight=aligned(plan.classes, size),
            room=aligned(size),
            node=np.zeros(leaves, np.int64),
            rows=np.zeros((leaves, len(data.rows)), np.uint64),
            factor=np.zeros((leaves, plan.classes)),
        )
        self.offset = np.repeat(plan.log_base[:, None], size, axis=1)

    def set_offset(self, offset: Floats) -> None:
        """Take the rows' offsets: (row,) log-odds, or (row, class) log-weights."""
        if self.plan.classes == 2:
            self.offset[1, self.slots] = self.plan.log_base[1] + offset
        else:
            self.offset[:, self.slots] = (self.plan.log_base + offset).T

    def advance(self, rng: Generator, tuning: bool) -> float:
        return sweep_product(
            *(rng, self.exposure, self.state.hyper, self.offset, self.data, self.state.priors),
            *(self.state.forest, self.bench, self._sweeps(tuning), 12),
        )


CHAINS: dict[type[Plan], type[Chain]] = {  # type: ignore[type-arg]
    Plan: TreeChain,
    BaggedPlan: BaggedChain,
    MixturePlan: MixtureChain,
    ProductPlan: ProductChain,
}
