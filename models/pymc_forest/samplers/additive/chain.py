"""The chain of every sum of trees."""

from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.graphs.sums import SumPlan
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.samplers.additive.blocks import Blocks
from pymc_forest.samplers.additive.parts import Parts, add_up
from pymc_forest.samplers.additive.shared import Columns, Leaves
from pymc_forest.samplers.additive.sweep import Additive, sweep_parts
from pymc_forest.samplers.chains import Chain, Pace, Start
from pymc_forest.samplers.table import Packed

_VISITS = 400
_RETUNING = 10  # sweeps, in which a chain that goes on finds the size of its blocks again


class SumChain[P: SumPlan](Chain[P]):
    """Samples the likelihood that its plan hands to the kernels."""

    full_sweeps, full_rows = 5, 3200
    pace = Pace(budget=3, hoped_for=1)
    most_passes: ClassVar[int] = 4

    @classmethod
    def visits(cls, plan: P) -> Ints:
        """Return the visits that a sweep pays each part. Few trees are each visited more often."""
        trees = plan.trees_of_parts
        return trees * int(np.clip(_VISITS // trees[-1], 1, cls.most_passes))

    def __init__(self, plan: P, table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        self.likelihood = self._likelihood()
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
            offset=aligned(len(trees), positions),
            total=aligned(len(trees), positions),
        )
        self.set_offset(np.zeros(1))
        self.kernel = Additive(
            parts=self.parts,
            columns=self._columns(),
            blocks=Blocks.blank(self.scene, self.visits(plan)),
            leaves=Leaves(self.state.forest.leaf.ravel(), np.zeros(plan.stop.size, np.int64)),
        )
        self._homes = [
            (self.state.shared[role].reshape(-1), getattr(self.parts, kind), places)
            for kind, roles in (
                ("log_scale", plan.scale_roles),
                ("intercept", plan.intercept_roles),
            )
            for role, places in roles.items()
        ]
        self._retuning = 0

    def _likelihood(self) -> Any:
        return self.plan.likelihood(self.table.response, self.table.placed)

    def _columns(self) -> Columns:
        alpha, place, share = self.plan.open_columns()
        held = self.state.shared.get("column_prob", np.zeros(0))
        with np.errstate(divide="ignore"):
            return Columns(alpha[: len(held)], held, place, np.log(share))

    def set_offset(self, offset: Floats) -> None:
        super().set_offset(offset)
        self.parts.offset[:] = self.plan.base[:, None]
        self.parts.offset[:, self.table.positions] += offset.T

    def totals(self) -> Floats:
        """Return each part's totals (part, position), as the state now has them."""
        for held, own, places in self._homes:
            own[places] = held
        add_up(self.parts, self.scene, self.kernel.blocks.visits.sets)
        return self.parts.total

    def go_to(self, start: Start) -> None:
        self._retuning = _RETUNING
        super().go_to(start)

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        self.totals()
        if self._retuning:
            sweep_parts(rng, self.kernel, self.likelihood, self.scene, self._retuning, True)
            self._retuning = 0
        sweep_parts(rng, self.kernel, self.likelihood, self.scene, sweeps, tuning)
        for held, own, places in self._homes:
            held[:] = own[places]
        return np.nan if tuning else self._log_likelihood()

    def _log_likelihood(self) -> float:
        plan, response = self.plan, self.table.response
        total = self.totals()[:, self.table.positions]
        parameters = plan.inverse_link(total[0] if len(total) == 1 else total.T, NUMPY)
        exposed = plan.family.exposed(parameters, response.exposure)
        logs = plan.family.log_likelihood(exposed, response.values)
        return float(np.einsum("r,r", logs, response.weights)) - self._constant
