"""Move all the parts' intercepts and scales at once, for a likelihood that ties them together.

One at a time, each could only take the small step that the others leave room for. This is a random
walk whose covariance is the inverse of their information, as warm-up last found it. The leaves' z
are held. The likelihood's log-density for its last part may lack only the `log_constants`.
"""

import math
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.sums import SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.bitsets import aligned, copy
from pymc_forest.kernels.compile import kernel, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.draws import accepts
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.samplers.additive.chain import Move, SumChain
from pymc_forest.samplers.additive.likelihood import Expansion, log_likelihood, turn_to
from pymc_forest.samplers.additive.linked import Linked
from pymc_forest.samplers.additive.parts import Parts
from pymc_forest.samplers.additive.shared import gamma_ratio, intercept_ratio
from pymc_forest.samplers.table import Packed

_STEPS_A_VARIABLE = 0.5  # in a sweep
_REACH = 2.38  # over the root of the number of variables: the best step for a Normal posterior
_LEARNING = 20  # steps of warm-up, between two looks at the information
_TINY_STEP = 1e-6
_UNUSED = np.random.default_rng(0)  # for a call that takes no step


@by_reference
class Joint(NamedTuple):
    """The proposal, and room to try one. A step is in the intercepts, and then the log-scales."""

    factor: Floats  # (variable, 2 × part) turns standard Normals into a step
    step: Floats  # (2 × part,)
    total: Floats  # (part, position) after the step
    last: Expansion  # whose values are the last of those


@routine
def _try(rng: Generator, joint: Joint, parts: Parts, likelihood: Any, weight: Floats) -> float:
    """Write the totals after the step, and return their log-likelihood."""
    size = len(parts.total)
    for part in range(size):
        shift, growth = joint.step[part], math.expm1(joint.step[size + part])
        old, new, offset = parts.total[part], joint.total[part], parts.offset[part]
        intercept = parts.intercept[part]
        for row in range(old.size):
            new[row] = old[row] + shift + growth * (old[row] - offset[row] - intercept)
    turn_to(likelihood, rng, joint.total, size - 1)
    return float(log_likelihood(likelihood, joint.total, size - 1, joint.last, weight))


@kernel
def step_together(
    rng: Generator, joint: Joint, parts: Parts, likelihood: Any, weight: Floats, steps: int
) -> None:
    """Take some steps. With none, only leave the rows' log-densities after ``joint.step``."""
    size, step = len(parts.total), joint.step
    current = _try(rng, joint, parts, likelihood, weight)
    for _ in range(steps):
        for direction in joint.factor:
            normal = rng.standard_normal()
            for place in range(step.size):
                step[place] += normal * direction[place]
        proposed = _try(rng, joint, parts, likelihood, weight)
        ratio = proposed - current
        for part in range(size):
            ratio += intercept_ratio(parts, part, step[part])
            ratio += gamma_ratio(parts, part, step[size + part])
        if accepts(rng, ratio):
            current = proposed
            for part in range(size):
                parts.intercept[part] += step[part]
                parts.log_scale[part] += step[size + part]
                copy(joint.total[part], parts.total[part])
        for place in range(step.size):
            step[place] = 0.0


class JointChain[P: SumPlan](SumChain[P]):
    """Follows each sweep with some joint steps."""

    def __init__(self, plan: P, table: Packed, sweeps: int | None) -> None:
        super().__init__(plan, table, sweeps)
        # The priors' information: a Gamma's about the logarithm averages its shape.
        sd, shape = plan.intercept_prior[:, 1], plan.scale_prior[:, 0]
        self._units = np.eye(2 * len(sd))[np.r_[sd, shape] > 0]  # a step in each variable alone
        self._prior_information = np.r_[sd[sd > 0] ** -2.0, shape[shape > 0]]
        total = aligned(*self.parts.total.shape)
        last = self.kernel.blocks.there._replace(values=total[-1])
        self.joint = Joint(0 * self._units, np.zeros(2 * len(sd)), total, last)
        self._propose_by(self.data.weight.sum() * np.eye(len(self._units)))  # a first guess
        self._learns = cycle([True] + [False] * (_LEARNING - 1))

    def _adapt(self) -> None:
        """The rows' information is the sum of the outer products of their slopes."""
        if not next(self._learns):
            return
        here = self._log_densities(0 * self.joint.step)
        slopes = np.array([self._log_densities(_TINY_STEP * unit) - here for unit in self._units])
        slopes = np.nan_to_num(slopes / _TINY_STEP, posinf=0, neginf=0)
        self._propose_by(np.einsum("ar,br,r->ab", slopes, slopes, self.data.weight))

    def _propose_by(self, information: Floats) -> None:
        values, axes = np.linalg.eigh(information + np.diag(self._prior_information))
        sizes = _REACH / np.sqrt(len(values) * values.clip(self._prior_information.min()))
        self.joint.factor[:] = (axes * sizes).T @ self._units

    def _log_densities(self, step: Floats) -> Floats:
        self.joint.step[:] = step
        step_together(_UNUSED, self.joint, self.parts, self.linked, self.data.weight, 0)
        self.joint.step[:] = 0
        return self.joint.last.room.copy()

    def _rows_log_likelihood(self) -> float:
        return float(np.einsum("r,r", self._log_densities(0 * self.joint.step), self.data.weight))

    def _step_together(self, rng: Generator, likelihood: Linked, scene: Scene, _: bool) -> None:
        steps = math.ceil(_STEPS_A_VARIABLE * len(self._units))
        step_together(rng, self.joint, self.parts, likelihood, scene.data.weight, steps)

    def _further_moves(self) -> list[Move]:
        return [*super()._further_moves(), self._step_together]
