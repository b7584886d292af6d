"""The two step methods: a fast one over the kernels, and a general one over the model's logp."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from numpy.random import Generator
from pymc.blocking import PointType
from pymc.step_methods.compound import BlockedStep, StepMethodState
from pymc.util import get_random_generator
from pytensor.graph.traversal import ancestors

from pymc_forest.errors import InputError
from pymc_forest.graphs.building import Tensors
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.recognition import Likelihood
from pymc_forest.kernels.blind import propose_blindly
from pymc_forest.kernels.heap import empty_tree
from pymc_forest.samplers.chains import STATISTIC, Chain, Start
from pymc_forest.samplers.interrupts import uninterrupted
from pymc_forest.samplers.state import State
from pymc_forest.samplers.table import Packed
from pymc_forest.variables import Values

type Step = tuple[PointType, list[dict[str, Any]]]


class TreeStep(BlockedStep):  # type: ignore[misc]
    """What the steps share: finding a tree's values in a point."""

    _state_class = StepMethodState
    default_tune_steps = 500

    def __init__(self, vars: list[Any], model: pm.Model, plan: Plan, variables: Tensors) -> None:
        self.vars, self.plan, self.tune = vars, plan, True
        self.var_names = [variable.name for variable in vars]
        self.names = {role: model.rvs_to_values[rv].name for role, rv in variables.items()}
        self.rng = get_random_generator(None)

    def _values(self, point: PointType) -> Values:
        return {role: point[name] for role, name in self.names.items()}

    def _updated(self, point: PointType, values: Values) -> PointType:
        """Keep the point's order, on which PyMC's trace relies."""
        named = {self.names[role]: value for role, value in values.items()}
        return {**point, **{n: v.astype(point[n].dtype, copy=False) for n, v in named.items()}}


class FastStep(TreeStep):
    """Updates all of one tree's or forest's variables, under the likelihood that it assumes."""

    name = "conjugate_tree"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {STATISTIC: (np.float64, [])}

    def __init__(
        self,
        vars: list[Any],
        *,
        model: pm.Model,
        plan: Plan,
        variables: Tensors,
        likelihood: Likelihood,
        sweeps: int | None,
        compile_kwargs: dict[str, Any],
    ) -> None:
        super().__init__(vars, model, plan, variables)
        self.sweeps = sweeps
        self.table = Packed.of(plan, likelihood.features, likelihood.response)
        self.offset: Callable[[PointType], np.ndarray] | None = None
        if likelihood.offset is not None:
            (offset,) = model.replace_rvs_by_values([likelihood.offset])
            self.offset = model.compile_fn(
                offset, inputs=model.value_vars, on_unused_input="ignore", **compile_kwargs
            )
        plan.chain.warm_up(plan, self.table)

    def setup_chain(self, rng: Generator, tune: int, draws: int) -> None:
        """Start afresh: chains share nothing."""
        super().setup_chain(rng, tune, draws)
        self.tune = tune > 0
        self._chain: Chain[Any] | None = None
        self.written: Values = {}

    @property
    def chain(self) -> Chain[Any]:
        """The chain, which is made in the process that runs it."""
        self._chain = self._chain or self.plan.chain(self.plan, self.table, self.sweeps)
        return self._chain

    def __getstate__(self) -> dict[str, Any]:
        """PyMC's population samplers pickle a step that is set up. A copy reads the point anew."""
        return self.__dict__ | {"_chain": None, "written": {}}

    def step(self, point: PointType) -> Step:
        """Make one draw."""
        values, state = self._values(point), self.chain.state
        if not all(np.array_equal(values[role], self.written.get(role, ())) for role in values):
            state.read(values)
        if self.offset is not None:
            if not np.isfinite(offset := self.offset(point)).all():
                raise InputError("The offset is not finite for every row.")
            self.chain.set_offset(offset)
        log_likelihood = self.chain.advance(self.rng, self.tune)
        state.complete(self.rng)
        point = self._updated(point, state.write())
        self.written = self._values(point)
        return point, [{STATISTIC: log_likelihood}]


class ReachedStep(FastStep):
    """For a model that is the trees alone, and a caller who reads their reached nodes from `chain`.

    Nothing looks at the point then, so the unreached nodes are neither drawn nor written to it.
    """

    start: Start | None = None  # where to begin, in place of splits from the prior

    def step(self, point: PointType) -> Step:
        """Make one draw."""
        if not self.written:
            self.written = self._values(point)
            self.chain.state.start(self.rng)
            if self.start is not None:
                self.chain.go_to(self.start)
        return point, [{STATISTIC: self.chain.advance(self.rng, self.tune)}]


class SubtreeStep(TreeStep):
    """Proposes subtrees with their leaves, and judges them by the model's own logp."""

    name = "subtree"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"subtrees_accepted": (np.float64, [])}
    proposals: ClassVar[int] = 60  # in a sweep, shared among the trees

    def __init__(
        self,
        vars: list[Any],
        *,
        model: pm.Model,
        plan: Plan,
        variables: Tensors,
        sweeps: int | None,
        compile_kwargs: dict[str, Any],
    ) -> None:
        super().__init__(vars, model, plan, variables)
        self.count = (sweeps or 1) * max(self.proposals, 2 * plan.trees)
        # Look in the logp, not the model: through a variable's transform, such as bounds that the
        # tree sets, it also reaches the terms that use that variable.
        others = [rv for rv in model.basic_RVs if model.rvs_to_values[rv] not in vars]
        terms = model.logp(vars=others + model.potentials, sum=False)
        self.log_likelihood = model.compile_fn(
            sum(term.sum() for term in terms if not set(vars).isdisjoint(ancestors([term]))),
            inputs=model.value_vars,
            on_unused_input="ignore",
            **compile_kwargs,
        )

    def setup_chain(self, rng: Generator, tune: int, draws: int) -> None:
        """Start afresh: chains share nothing."""
        super().setup_chain(rng, tune, draws)
        self.state = State(self.plan)
        self.draft = empty_tree(self.plan.nodes, parts=self.state.forest.leaf.shape[-1])

    @uninterrupted()
    def step(self, point: PointType) -> Step:
        """Make one draw."""
        state, forest, accepted = self.state, self.state.forest, 0
        state.read(self._values(point))
        current = float(self.log_likelihood(point))
        for index in self.rng.integers(self.plan.trees, size=self.count):
            split, leaf = forest.split[index].copy(), forest.leaf[index].copy()
            ratio = propose_blindly(self.rng, state.priors, forest, index, self.draft)
            if ratio > -np.inf:
                draft = self._updated(point, state.write_trees())
                proposed = float(self.log_likelihood(draft))
                # From an impossible start any move will do.
                if current == -np.inf or ratio + proposed - current > -self.rng.exponential():
                    point, current, accepted = draft, proposed, accepted + 1
                    continue
            forest.split[index], forest.leaf[index] = split, leaf
        return point, [{"subtrees_accepted": accepted / self.count}]
