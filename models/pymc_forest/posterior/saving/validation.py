"""Check a record that came from a file. The kernels index with its arrays and check no bounds."""

from typing import Any

import numpy as np

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.families.catalogue import FAMILIES
from pymc_forest.families.response import sample_copies
from pymc_forest.features.quarters import QUARTERS
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.inputs.weights import checked_meaning
from pymc_forest.posterior.record import Posterior, Record, extent_of
from pymc_forest.posterior.samples import CHECKED_ROWS
from pymc_forest.specs.problem import Problem


def validate[P: Posterior](record: P) -> P:
    """Return a posterior, or raise an error that names the first array found wrong."""
    spec, plan, schema, draws = record.spec, record.plan, record.schema, record.draws
    family, kind, features = record.family, plan.leaf_kind, len(schema.binarizer.conditions)
    rows = _checked_rows(record) if isinstance(record, Record) else 0
    whole_number("rows", extent_of(record).rows, 1)
    _require("The exposure", family.takes_exposure or family.exposure is None)
    names = family.exposure, schema.row_weights
    _require("A column's name", all(isinstance(name, str | None) for name in names))
    checked_meaning(schema.weights_are, "")

    named = plan.trees - plan.extra_trees if spec._chooses_trees else len(spec._structures)
    _require("plan/stop", plan.stop.shape == (named + plan.extra_trees, 2 ** (spec._depth + 1) - 1))
    for name, rule in plan.rules(rows).items():
        values = getattr(plan, name)
        if values.size or 0 not in rule.shape:
            _check(f"plan/{name}", np.nan_to_num(values) if name == "fixed" else values, rule)
    _require("plan/stop", (plan.stop[:, plan.branches :] == 1).all())
    _require("plan/fixed", kind.allows(np.nan_to_num(plan.fixed[plan.is_given], nan=1)))
    _require("plan/feature", np.allclose(plan.feature.sum(axis=1), 1))
    problem = Problem(schema.binarizer, schema.target, family, centre=np.zeros(0))
    _require("plan/column", np.array_equal(plan.column, problem.column))
    numbered = set(schema.binarizer.features.numbered)
    _require("plan/groupings", set(map(tuple, plan.groupings.tolist())) <= numbered)
    _require("plan/leaf_prior", kind.allows_prior(plan.leaf_prior))

    sample, trees = tuple(max(size, 1) for size in draws.shape), draws.trees
    _check("draws/log_likelihood", draws.log_likelihood, Rule(float, sample))
    _check("draws/split", trees.split, Rule(np.int16, (len(trees.split),), STOP, features - 1))
    _check("draws/leaf", trees.leaf, Rule(float, (len(trees.leaf), *kind.shape)))
    _require("draws/leaf", kind.allows(trees.leaf))
    _ = trees.listing  # making it refuses splits and leaves that are not whole trees
    _require("draws", draws.shared.keys() == {v.role for v in plan.shared_variables()})
    for variable in plan.shared_variables():
        name, values = f"draws/{variable.role}", draws.shared[variable.role]
        _check(name, values, Rule(variable.dtype, (*sample, *variable.shape)))
        _require(name, variable.allows(values))
    labels = [list(axis) for axis in record.sample.values()]
    _require("The embedding", tuple(map(len, labels)) == draws.shape)
    _require("The embedding", all(isinstance(label, int) for axis in labels for label in axis))
    _require("The family", record.embedding or family.name in FAMILIES)
    for name in ("seed", "tune", "sweeps", "work", "budget"):
        whole_number(name, getattr(record.run, name), 0)
    return record


def _checked_rows(record: Record) -> int:
    """Check the training rows, and count them."""
    training, binarizer, family = record.training, record.schema.binarizer, record.family
    response, rows = training.response, len(training.features)
    shape = max(rows, 1), len(binarizer.conditions)
    _check("training/features", training.features, Rule(bool, shape))
    _check("training/values", response.values, Rule(family.dtype, (rows,)))
    family.check(response.values, "training/values")
    _check("training/row_weights", response.weights, Rule(float, (rows,), TINY))
    _check("training/exposure", response.exposures, Rule(float, (rows,), TINY))
    _require("training/exposure", (family.exposure is None) == (response.exposure is None))
    checked = len(sample_copies(response, CHECKED_ROWS)), len(binarizer.columns)
    _check("training/quarters", training.quarters, Rule(np.uint8, checked, 0, QUARTERS - 1))
    return rows


def _check(name: str, values: Any, rule: Rule) -> None:
    if values.dtype != rule.dtype or values.shape != rule.shape:
        raise InputError(
            f"{name} is {values.dtype} {values.shape}, but should be "
            f"{np.dtype(rule.dtype)} {rule.shape}."
        )
    if values.size and not rule.low <= float(values.min()) <= float(values.max()) <= rule.high:
        raise InputError(f"{name} has values outside {rule.low:g} to {rule.high:g}.")


def _require(name: str, holds: Any) -> None:
    if not holds:
        raise InputError(f"{name} does not fit the rest of the file.")
