"""Check a record that came from a file. The kernels index with its arrays and check no bounds."""

from typing import Any

import numpy as np

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.families.catalogue import FAMILIES
from pymc_forest.features.quarters import QUARTERS
from pymc_forest.graphs.plans import TINY, Rule
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.samples import CHECKED_ROWS, sample_copies
from pymc_forest.posterior.training import problem_of


def validate(record: Record) -> Record:
    """Return a record, or raise an error that names the first array found wrong."""
    spec, plan, training, draws = record.spec, record.plan, record.training, record.draws
    schema, family, rows = record.schema, record.family, len(training.features)
    features = len(schema.binarizer.conditions)
    response, kind = training.response, plan.leaf_kind
    _check("training/features", training.features, Rule(bool, (max(rows, 1), features)))
    _check("training/values", response.values, Rule(family.dtype, (rows,)))
    family.check(response.values, "training/values")
    _check("training/row_weights", response.weights, Rule(float, (rows,), TINY))
    _check("training/exposure", response.exposures, Rule(float, (rows,), TINY))
    _require("training/exposure", (family.exposure is None) == (response.exposure is None))
    _require("The exposure", family.takes_exposure or family.exposure is None)
    names = family.exposure, schema.row_weights
    _require("A column's name", all(isinstance(name, str | None) for name in names))
    checked = len(sample_copies(response, CHECKED_ROWS)), len(schema.binarizer.columns)
    _check("training/quarters", training.quarters, Rule(np.uint8, checked, 0, QUARTERS - 1))

    shape = len(spec._structures) + plan.extra_trees, 2 ** (spec._depth + 1) - 1
    _require("plan/stop", plan.stop.shape == shape)
    for name, rule in plan.rules(rows).items():
        values = getattr(plan, name)
        _check(f"plan/{name}", np.nan_to_num(values) if name == "fixed" else values, rule)
    _require("plan/stop", (plan.stop[:, plan.branches :] == 1).all())
    _require("plan/fixed", kind.allows(np.nan_to_num(plan.fixed[plan.is_given], nan=1)))
    _require("plan/feature", np.allclose(plan.feature.sum(axis=1), 1))
    _require("plan/column", np.array_equal(plan.column, problem_of(schema, training).column))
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
