"""The chain of every sum of trees."""

import math
from collections.abc import Callable
from itertools import cycle
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.graphs.sums import SumPlan
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.compiler.ahead import compile_ahead
from pymc_forest.kernels.compiler.indirect import NO_LINK
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.samplers.additive.beside import Beside
from pymc_forest.samplers.additive.blocks import Blocks
from pymc_forest.samplers.additive.cooling import SWEEPS_WHILE_WARM, WATCHED, Cooling
from pymc_forest.samplers.additive.effects import Coefficients, Layout, Room, add_effects
from pymc_forest.samplers.additive.heights import Unchanged
from pymc_forest.samplers.additive.linked import Linked
from pymc_forest.samplers.additive.parts import Parts, add_up
from pymc_forest.samplers.additive.shared import Columns, Leaves
from pymc_forest.samplers.additive.stairs import Flight
from pymc_forest.samplers.additive.sweep import Additive, sweep_parts
from pymc_forest.samplers.chains import Chain, Pace, Start
from pymc_forest.samplers.table import Packed

_COLUMNS = 0.35  # times the root of a sweep's visits: the columns whose effects it updates
# The totals are rebuilt for every draw. Where that costs so many rows times trees, it is for every
# second draw, and so on up to the second figure.
_REBUILDING, _RAREST_REBUILDING = 40_000, 10
_REGROUPING = 4  # sweeps between draws of the levels' groups, each of which costs about one
_RETUNING = 10  # sweeps, in which a chain that goes on finds the size of its blocks again

type Move = Callable[[Generator, Linked, Scene, bool], None]  # the last says whether it is warm-up


class SumChain[P: SumPlan](Chain[P]):
    """Samples the likelihood that its plan hands to the kernels."""

    full_sweeps, full_rows = 10, 3200
    pace = Pace(second=0, budget=3, least=14, hoped_for=1)
    # Few trees are each visited several times in a sweep: up to so often, and so many in all.
    most_passes: ClassVar[int] = 2
    visits_a_sweep: ClassVar[int] = 200

    @classmethod
    def visits(cls, plan: P) -> Ints:
        """Return the visits that a sweep pays each part."""
        trees = plan.trees_of_parts
        return trees * int(np.clip(cls.visits_a_sweep // trees[-1], 1, cls.most_passes))

    def __init__(self, plan: P, table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        trees, positions = plan.trees_of_parts, len(self.data.weight)
        self.parts = Parts(
            first=np.array([span.start for span in plan.spans]),
            trees=trees,
            gain=plan.gains,
            usual_scale=plan.expected_scales,
            log_scale=np.log(plan.expected_scales),
            scale_prior=plan.scale_prior.copy(),
            intercept=np.zeros(len(trees)),
            intercept_prior=plan.intercept_prior.copy(),
            given=aligned(len(trees), positions),
            offset=aligned(len(trees), positions),
            total=aligned(len(trees), positions),
        )
        self.set_offset(np.zeros(1))
        if not table.prepared:
            table.prepared[:] = [Layout.of(plan.effects, plan.column, self.data, table.positions)]
        (self.layout,) = table.prepared
        self._coefficients = Coefficients.of(plan.effects, self.state.shared)
        self._room = Room.blank(self.layout)
        self.kernel = Additive(
            parts=self.parts,
            columns=self._columns(),
            blocks=Blocks.blank(self.scene, self.visits(plan), Unchanged()),
            leaves=Leaves(self.state.forest.leaf.ravel(), np.zeros(plan.stop.size, np.int64)),
        )
        unused, unlinked = np.random.default_rng(0), Linked(NO_LINK, NO_LINK, False)
        compile_ahead(sweep_parts, unused, self.kernel, unlinked, self.scene, 1, True)
        self.use(self._likelihood())
        self.flights = [
            Flight.of(plan, column, self.parts, self.scene, self.kernel.leaves, self.visits(plan))
            for column in range(plan.stairs.columns)
        ]
        # Where the state holds a variable, the kernel's array for it, and its places in that.
        self._homes: list[tuple[Floats, Floats, Any]] = [
            (self.state.shared[role].reshape(-1), getattr(self.parts, kind), places)
            for kind, roles in (
                ("log_scale", plan.scale_roles),
                ("intercept", plan.intercept_roles),
            )
            for role, places in roles.items()
        ]
        self._homes += [
            (self.state.shared["stair_scale"][:, at, 0], flight.parts.log_scale, plan.stairs.hosts)
            for at, flight in enumerate(self.flights)
        ]
        self._retuning, self._is_new = 0, True
        self._cooling = Cooling(0 if plan.family.predicts_chances else WATCHED, plan.has_floor)
        interval = min(1 + positions * plan.trees // _REBUILDING, _RAREST_REBUILDING)
        self._rebuilds = cycle([True] + [False] * (interval - 1))

    def _likelihood(self) -> Any:
        return self.plan.likelihood(self.table.response, self.table.placed)

    def use(self, likelihood: Any) -> None:
        """Take the likelihood in this form from now on."""
        self.likelihood, self.linked = likelihood, Linked.to(likelihood)
        columns = math.ceil(_COLUMNS * math.sqrt(self.visits(self.plan)[-1]))
        self.kernel = self._with_effects(self.linked, self.scene, columns)

    def _with_effects(self, likelihood: Linked, scene: Scene, columns: int) -> Additive:
        """Return the kernel's variables, to update so many columns' effects in a sweep."""
        own = self.parts, self._coefficients, self.layout, self._room
        shared = self.kernel.blocks, self.kernel.leaves, scene, likelihood
        levels, lines = Beside(*own, *shared, columns).links()
        return self.kernel._replace(levels=levels, lines=lines)

    def _columns(self) -> Columns:
        alpha, place, share = self.plan.open_columns()
        held = self.state.shared.get("column_prob", np.zeros(0))
        with np.errstate(divide="ignore"):
            return Columns(alpha[: len(held)], held, place, np.log(share))

    def set_offset(self, offset: Floats) -> None:
        self._added_up = -1  # the state's `changes`, when the totals were last computed
        self.parts.given[:] = self.plan.base[:, None]
        self.parts.given[:, self.table.positions] += offset.T

    def _add_effects(self) -> None:
        add_effects(self.parts, self.layout, self._coefficients, self._room)

    def totals(self) -> Floats:
        """Return each part's totals (part, position), as the state now has them."""
        for held, own, places in self._homes:
            own[places] = held
        self._add_effects()
        for flight in self.flights:
            flight.add_to_offset(self.scene)
        add_up(self.parts, self.scene, self.kernel.blocks.visits)
        self._added_up = self.state.changes
        return self.parts.total

    def _regroup(self, rng: Generator, ranked: bool) -> None:
        """A state that was set from outside needs it at once, to bring the features up to date."""
        if self._added_up != self.state.changes or rng.random() < self.sweeps / _REGROUPING:
            super()._regroup(rng, ranked)
            self._added_up = -1

    def _beside_trees(self) -> Floats:
        self._add_effects()
        added = self.parts.offset[:, self.table.positions].T - self.plan.base
        return np.asarray(added if len(self.plan.base) > 1 else added[:, 0])

    def go_to(self, start: Start) -> None:
        self._retuning, self._is_new, self._cooling = _RETUNING, False, Cooling(0)
        super().go_to(start)

    def advance(self, rng: Generator, tuning: bool) -> float:
        """A step of tuning goes on until the likelihood is no longer softened."""
        found = super().advance(rng, tuning)
        while tuning and self._cooling.is_warm and not self.table.halt[0]:
            super().advance(rng, tuning)
        return found

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        if self._added_up != self.state.changes:
            self.totals()
        if tuning or self._retuning:
            self._adapt()
        if self._retuning:
            self._run(rng, self.kernel, self.linked, self.scene, self._retuning, True)
            self._retuning = 0
        target = self._warming() if tuning else (self.kernel, self.linked, self.scene)
        self._run(rng, *target, SWEEPS_WHILE_WARM if self._cooling.is_warm else sweeps, tuning)
        for held, own, places in self._homes:
            held[:] = own[places]
        return np.nan if tuning else self._log_likelihood()

    def _adapt(self) -> None:
        """Make any choice of a subclass's that may be made only during warm-up."""

    def _run(
        self,
        rng: Generator,
        kernel: Additive,
        likelihood: Linked,
        scene: Scene,
        sweeps: int,
        tuning: bool,
    ) -> None:
        further = self._further_moves()
        for at_once in [1] * sweeps if further else [sweeps]:
            if scene.work.halt[0]:
                return
            sweep_parts(rng, kernel, likelihood, scene, at_once, tuning)
            for move in further:
                move(rng, likelihood, scene, tuning)

    def _further_moves(self) -> list[Move]:
        """Return what follows each sweep. Each is a kernel that other models need not compile."""
        return [flight.sweep for flight in self.flights]

    def _warming(self) -> tuple[Additive, Linked, Scene]:
        """Return what to tune. A new chain, or a warm one, updates every column's effects."""
        cooling, likelihood = self._cooling, self.linked
        if cooling.watched:
            cooling.step(*self._misfit())
        is_new, self._is_new = self._is_new, False
        if not (cooling.is_warm or is_new):
            return self.kernel, likelihood, self.scene
        if cooling.has_floor and cooling.is_warm:
            least = max(self.likelihood.least, cooling.floor)
            likelihood = Linked.to(self.likelihood._replace(least=least))
        scene = self.scene._replace(data=self.data._replace(weight=self.data.weight / cooling.heat))
        return self._with_effects(likelihood, scene, len(self.layout.bin)), likelihood, scene

    def _parameters(self, totals: Floats) -> Floats:
        plan, total = self.plan, totals[:, self.table.positions]
        parameters = plan.inverse_link(total[0] if len(total) == 1 else total.T, NUMPY)
        return np.asarray(plan.family.exposed(parameters, self.table.response.exposure))

    def _misfit(self) -> tuple[float, float]:
        """Return the rows' mean variance in the model, and their mean squared error in those."""
        family, response = self.plan.family, self.table.response
        if not len(response):
            return 0.0, 0.0
        variance = family.variance(own := self._parameters(self.parts.total))
        errors = (family.observed(response.values) - family.expected(own)) ** 2 / variance
        means = np.nan_to_num([response.average(own).mean() for own in (variance, errors)])
        return float(means[0]), float(means[1])

    def _log_likelihood(self) -> float:
        if next(self._rebuilds):
            self.totals()
        return self._rows_log_likelihood()

    def _rows_log_likelihood(self) -> float:
        """Return it at the totals as they stand, less the family's constants."""
        response = self.table.response
        logs = self.plan.family.log_likelihood(self._parameters(self.parts.total), response.values)
        return float(np.einsum("r,r", logs, response.weights)) - self._constant
