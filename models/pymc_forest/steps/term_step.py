"""The fast step of a term, whose likelihood comes from the user's own graph."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
from pymc.blocking import PointType
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.graphs.building import Tensors
from pymc_forest.graphs.detaching import CutModel, Term
from pymc_forest.graphs.marks import Member
from pymc_forest.graphs.recognition import NotStandardError, evaluate
from pymc_forest.graphs.separation import MismatchError, sum_over_rows
from pymc_forest.kernels.arrays import Floats
from pymc_forest.samplers.additive.term_chain import TermChain
from pymc_forest.samplers.interrupts import uninterrupted
from pymc_forest.samplers.table import Packed
from pymc_forest.steps.tree_steps import Step, TreeStep


class Reader:
    """Finds a term's values in a point."""

    chain: TermChain

    def __init__(self, term: Term) -> None:
        self.plan, self.names, self.input = term.plan, term.names, term.values
        self.shape = term.shape
        self.table = Packed.of(term.plan, term.features, Response(np.zeros(len(term.features))))
        term.plan.chain.warm_up(term.plan, self.table)

    def start(self, sweeps: int | None = None) -> None:
        """Begin a chain, in the process that runs it."""
        self.chain = self.plan.chain(self.plan, self.table, sweeps)

    def read(self, point: PointType) -> None:
        """Put the point's trees into `chain`."""
        self.chain.state.read({role: point[name] for role, name in self.names.items()})

    def values(self, point: PointType) -> Floats:
        """Return the values (row, part)."""
        self.read(point)
        return self.chain.values().astype(self.input.dtype, copy=False)


class _Compiled:
    """The factors that a term enters, and their gradient."""

    def __init__(
        self, total: TensorVariable, term: TensorVariable, others: list[Any], **options: Any
    ) -> None:
        total = rewrite_pregrad(total)
        try:
            slope = pt.grad(total, term, disconnected_inputs="ignore")
        except (NotImplementedError, NullTypeGradError) as error:
            raise NotStandardError("its likelihood has no gradient") from error
        options = options | {"on_unused_input": "ignore", "trust_input": True}
        self._total, self._slope = (
            compile_graph([term, *others], output, **options) for output in (total, slope)
        )
        self.dtype = term.dtype
        self.others: list[np.ndarray] = []

    def log_density(self, values: Floats) -> float:
        return float(self._total(values.astype(self.dtype, copy=False), *self.others))

    def slope(self, values: Floats) -> Floats:
        return np.array(self._slope(values.astype(self.dtype, copy=False), *self.others), float)


class TermStep(TreeStep):
    """Updates all of one term's variables."""

    name = "term"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"trees_accepted": (np.float64, [])}

    def __init__(
        self,
        vars: list[Any],
        *,
        model: pm.Model,
        member: Member,
        variables: Tensors,
        detached: CutModel,
        sweeps: int | None,
        initial_point: PointType,
        compile_kwargs: dict[str, Any],
    ) -> None:
        super().__init__(vars, model, member.plan, variables)
        if member in detached.refusals:
            raise NotStandardError(detached.refusals[member])
        term, self.sweeps = detached.terms[member], sweeps
        factors = _separate_factors(model, member, detached, initial_point)
        used = set(ancestors(factors)) - {term.values}
        self.inputs = [value for value in model.value_vars if value in used]
        self.own = Reader(term)
        self.others = [Reader(t) for t in detached.terms.values() if t.values in used]
        inputs = [*self.inputs, *(other.input for other in self.others)]
        total = pt.add(pt.zeros(()), *(factor.sum() for factor in factors))
        self.likelihood = _Compiled(total, term.values, inputs, **compile_kwargs)

    def setup_chain(self, rng: Generator, tune: int, draws: int) -> None:
        """Start afresh: chains share nothing."""
        super().setup_chain(rng, tune, draws)
        self.tune = tune > 0
        for reader in (self.own, *self.others):
            reader.start(self.sweeps)
        self.own.chain.model = self.likelihood

    def step(self, point: PointType) -> Step:
        """Make one draw."""
        chain = self.own.chain
        with uninterrupted():
            self.own.read(point)
            given = [np.asarray(point[value.name], value.dtype) for value in self.inputs]
            self.likelihood.others = given + [other.values(point) for other in self.others]
        chain.advance(self.rng, self.tune)
        chain.state.complete(self.rng)
        point = self._updated(point, chain.state.write())
        return point, [{"trees_accepted": chain.take_acceptance()}]


def _separate_factors(
    model: pm.Model, member: Member, detached: CutModel, initial_point: PointType
) -> Sequence[TensorVariable]:
    """Return the factors that a term enters, having established that each is a sum over rows."""
    term, found = detached.terms[member], []
    point = {value: initial_point[value.name] for value in model.value_vars}
    point |= {t.values: np.zeros(t.shape, t.values.dtype) for t in detached.terms.values()}
    for source, factor in detached.factors.items():
        inputs = set(ancestors([factor]))
        if term.values not in inputs:
            continue
        lengths = " and ".join(
            f"{other.name!r} has {len(t.features):,}"
            for other, t in detached.terms.items()
            if t.values in inputs
        )
        misfit = f"A term has a value for each row of its X: {lengths}. That does not fit"
        try:
            is_sum, entries = sum_over_rows(factor, term.values, term.shape, point)
        except MismatchError as error:
            raise InputError(f"{misfit} {source.name!r} ({error}).") from error
        if source in model.observed_RVs:
            observed = evaluate(model.rvs_to_values[source], "its outcomes")
            if entries > observed.size:  # which PyMC would broadcast without a word
                raise InputError(f"{misfit} {source.name!r}, of shape {observed.shape}.")
        if not is_sum:
            raise NotStandardError(f"{source.name} cannot be shown to be a sum over separate rows")
        found.append(factor)
    return found
