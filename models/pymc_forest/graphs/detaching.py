"""A model's log-probability as a function of its terms' values, in place of their trees."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from pymc_forest.families.real import Real
from pymc_forest.graphs.marks import Member, is_features, is_term
from pymc_forest.graphs.recognition import (
    NotStandardError,
    check_features,
    evaluate,
    members,
    require_intact,
)
from pymc_forest.graphs.sums import SumPlan
from pymc_forest.kernels.arrays import Bools


class Term(NamedTuple):
    """A term that the rest of the model sees only through its values."""

    plan: SumPlan
    names: dict[str, str]  # of its value variables, by role
    features: Bools  # (row, feature)
    values: TensorVariable  # (row, part) the input that takes its place

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and of values in each."""
        return len(self.features), len(self.plan.base)


@dataclass(frozen=True)
class CutModel:
    """The terms of a model, and the rest of it."""

    terms: dict[Member, Term]
    refusals: dict[Member, str]  # why each other term is not among them
    factors: dict[TensorVariable, TensorVariable]  # the unsummed logp, by variable or potential


def detach(model: pm.Model) -> CutModel:
    """Cut the graph of the log-probability at each term's values."""
    intact, refusals = {}, {}
    for member, variables in members(model).items():
        if isinstance(member.plan, SumPlan) and isinstance(member.plan.family, Real):
            try:
                require_intact(model, member.plan, variables, model.value_vars)
                intact[member] = member.plan, variables
            except NotStandardError as reason:
                refusals[member] = str(reason)
    if not intact:
        return CutModel({}, refusals, {})
    priors = {rv for _, variables in intact.values() for rv in variables.values()}
    others = [rv for rv in (*model.basic_RVs, *model.potentials) if rv not in priors]
    factors = model.logp(others, sum=False) if others else []
    terms: dict[Member, Term] = {}
    cuts: dict[TensorVariable, TensorVariable] = {}
    for member, (plan, variables) in intact.items():
        own = {role: model.rvs_to_values[rv] for role, rv in variables.items()}
        marks = list(_marks(factors, own["split"]))
        try:
            if not set(own.values()).isdisjoint(ancestors(factors, blockers=marks)):
                raise NotStandardError("its variables are used apart from its values")
            # From the model's own graph: that of the logp has lost the mark of constant features.
            features = _features(plan, _marks(others, variables["split"]))
        except NotStandardError as reason:
            refusals[member] = str(reason)
            continue
        values = (marks[0] if marks else pt.matrix()).type(f"{own['split'].name}_values__")
        terms[member] = Term(plan, {role: v.name for role, v in own.items()}, features, values)
        cuts |= dict.fromkeys(marks, values)
    if cuts:
        factors = graph_replace(factors, cuts, strict=False)
    return CutModel(terms, refusals, dict(zip(others, _as_tensors(factors), strict=True)))


def _as_tensors(factors: list[Any]) -> list[TensorVariable]:
    """Spell any factors of ``pymc.dims`` in plain operations, whose rows can be followed."""
    plain = [pt.as_tensor(factor, allow_xtensor_conversion=True) for factor in factors]
    return list(rewrite_graph(plain, include=("lower_xtensor",), clone=True))


def _marks(graphs: list[TensorVariable], split: TensorVariable) -> Iterator[TensorVariable]:
    return (m for m in ancestors(graphs) if is_term(m) and split in ancestors(m.owner.inputs[1:]))


def _features(plan: SumPlan, marks: Iterator[TensorVariable]) -> Bools:
    tables = filter(is_features, ancestors(marks))
    found = [evaluate(X.owner.inputs[0], "its features") for X in tables]
    if not found:  # nothing uses the term, so any row will do
        return np.zeros((1, plan.features), bool)
    if not len(found[0]) or not all(np.array_equal(found[0], other) for other in found):
        raise NotStandardError("it has no one table of rows")
    return check_features(found[0], plan.features)
