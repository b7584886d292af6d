"""Check a record that came from a file. The kernels index with its arrays and check no bounds."""

from dataclasses import fields
from typing import Any

import numpy as np

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.training import problem_of

_TINY, _HUGE = np.finfo(float).tiny, np.finfo(float).max


def validate(record: Record) -> Record:
    """Return a record, or raise an error that names the first array found wrong."""
    spec, training, draws = record.spec, record.training, record.draws
    features, classes = len(training.binarizer.conditions), len(training.target.classes)
    rows, trees, nodes = len(training.features), len(spec._structures), 2 ** (spec._depth + 1) - 1
    _check("training/features", training.features, bool, (max(rows, 1), features), 0, 1)
    _check("training/labels", training.labels, np.int64, (rows,), 0, classes - 1)
    rules = {
        "stop": (float, (trees, nodes), 0, 1),
        "given": (np.int16, (trees, nodes), -1, features - 1),
        "fixed": (float, (trees, nodes, classes), 0, 1),
        "feature": (float, (1 if record.plan.is_joint else trees, features), 0, 1),
        "column": (np.int64, (features,), 0, features),
        "alpha": (float, (classes,), _TINY, _HUGE),
        "in_bag": (bool, (trees, rows), 0, 1),
        "log_base": (float, (classes,), -_HUGE, 0),
        "weight_concentration": (float, (), 0, _HUGE),
        "concentration_spread": (float, (), _TINY, _HUGE),
        "column_concentration": (float, (), _TINY, _HUGE),
    }
    plan = {field.name: getattr(record.plan, field.name) for field in fields(record.plan)}
    for name, values in plan.items():
        _check(f"plan/{name}", np.nan_to_num(values) if name == "fixed" else values, *rules[name])
    _require("plan/stop", (plan["stop"][:, nodes // 2 :] == 1).all())
    _require("plan/feature", np.allclose(plan["feature"].sum(axis=1), 1))
    _require("plan/column", np.array_equal(plan["column"], problem_of(training).column))
    _require("plan/in_bag", "in_bag" not in plan or np.ptp(plan["in_bag"].sum(axis=1)) == 0)

    sample = tuple(max(size, 1) for size in draws.shape)
    _check("draws/log_likelihood", draws.log_likelihood, float, sample, -_HUGE, _HUGE)
    _check(
        "draws/split", draws.trees.split, np.int16, (len(draws.trees.split),), STOP, features - 1
    )
    _check("draws/leaf", draws.trees.leaf, float, (len(draws.trees.leaf), classes), 0, 1)
    _require("draws/leaf", np.allclose(draws.trees.leaf.sum(axis=1), 1))
    _require("draws/split", draws.trees.count <= len(draws.trees.listing.split))
    shapes = {r: s for r, s in record.plan.shapes().items() if r not in ("split", "leaf")}
    _require("draws", draws.others.keys() == shapes.keys())
    for role, shape in shapes.items():
        _check(f"draws/{role}", draws.others[role], float, (*sample, *shape), _TINY, _HUGE)
        _require(f"draws/{role}", not shape or np.allclose(draws.others[role].sum(axis=-1), 1))
    for field in fields(record.run):
        whole_number(field.name, getattr(record.run, field.name), 0)
    return record


def _check(
    name: str, values: Any, dtype: type, shape: tuple[int, ...], low: float, high: float
) -> None:
    if values.dtype != dtype or values.shape != shape:
        raise InputError(
            f"{name} is {values.dtype} {values.shape}, but should be {np.dtype(dtype)} {shape}."
        )
    if values.size and not low <= values.min() <= values.max() <= high:
        raise InputError(f"{name} has values outside {low:g} to {high:g}.")


def _require(name: str, holds: Any) -> None:
    if not holds:
        raise InputError(f"{name} does not fit the rest of the file.")
