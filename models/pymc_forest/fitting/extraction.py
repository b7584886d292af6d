"""The record of some trees in someone else's model, from that model's posterior."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from pymc.model.core import BaseModel
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import graph_inputs

from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.recognition import NotStandardError, check_features, evaluate, members
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.heap import STOP
from pymc_forest.messages import notify, suggest
from pymc_forest.posterior.record import Draws, Embedding, Record, Run, Schema, Training
from pymc_forest.posterior.samples import CHECKED_ROWS
from pymc_forest.posterior.trees import reached
from pymc_forest.samplers.state import Draw
from pymc_forest.specs.embedding import Embedded, checksum_of_rows

_REBUILD = "Give the model that was sampled, or build it from the same table and arguments."


def extract_record(idata: Any, name: str, model: pm.Model | None) -> Record | list[Record]:
    """See `extract`."""
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise InputError("idata must be what pm.sample() returned, with its posterior group.")
    member, prefix = _find(model, name)
    posterior, problem = idata["posterior"].to_dataset(), member.problem
    data = idata["constant_data"].to_dataset() if "constant_data" in idata.children else {}
    if (sampled := data.get(f"{prefix}_checksum")) is not None and sampled != member.checksum():
        raise InputError(
            f"{name!r} has other columns, thresholds or priors than when it was sampled. {_REBUILD}"
        )
    features = _features(member, data)
    binarizer = _binarizer(member, features)
    training = Training(
        features=features,
        response=Response(np.zeros(len(features), problem.family.dtype)),
        fingerprints={},
        quarters=np.zeros((min(len(features), CHECKED_ROWS), len(binarizer.columns)), np.uint8),
    )
    values = {
        role: _variable(posterior, f"{prefix}_{role}", tuple(axes.values()))
        for role, axes in member.plan.axes().items()
    }
    labels = Embedding(*(posterior[axis].to_numpy().tolist() for axis in ("chain", "draw")))
    schema = Schema(binarizer, problem.target, problem.family)

    def record_of(plan: Plan, own: dict[str, np.ndarray]) -> Record:
        draws = _draws(plan, own, np.zeros((len(labels.chains), len(labels.draws))))
        return Record(member.spec, plan, schema, draws, Run(0, 0, 1), labels, training=training)

    if not member.has_shape:
        return record_of(member.plan, values)
    # The first axis of a variable runs through the sums, unless they all share it.
    one, sums = member.spec._plan(replace(problem, centre=problem.centre[:1])), len(problem.centre)
    apart = {
        role: [each] * sums if role == "column_prob" else np.split(each, sums, axis=1)
        for role, each in values.items()
    }
    return [record_of(one, {role: each[at] for role, each in apart.items()}) for at in range(sums)]


def _find(model: pm.Model | None, name: str) -> tuple[Embedded, str]:
    """Return some trees, and their name with that of any model that they are nested in."""
    if model is None and (model := pm.Model.get_context(error_if_none=False)) is None:
        raise InputError("Give the model, as in extract(idata, name, model=model).")
    if not isinstance(model, BaseModel):
        raise InputError(f"model must be the pm.Model that was sampled, not {model!r}.")
    found = {
        variables["split"].name.removesuffix("_split"): member
        for member, variables in members(model).items()
        if isinstance(member, Embedded) and "split" in variables
    }
    if (prefix := model.name_for(str(name))) not in found:
        hint = suggest(str(name), list(found), "forests") if found else "It has none."
        raise InputError(f"{name!r} is no forest that .term() or .prior() added. {hint}")
    return found[prefix], prefix


def _features(member: Embedded, data: Any) -> Bools:
    """Return the rows that were sampled, whatever ``pm.set_data`` has put in their place."""
    sampled = {
        source: pt.as_tensor(data[source.name].to_numpy().astype(source.dtype))
        for source in graph_inputs([member.X])
        if hasattr(source, "get_value") and source.name in data
    }
    try:
        X = sampled.get(member.X)
        X = graph_replace(member.X, sampled, strict=False) if X is None else X
        features = check_features(evaluate(X, "its features"), member.plan.features)
    except NotStandardError as reason:
        raise InputError(f"Cannot extract {member.name!r}: {reason}.") from None
    if checksum_of_rows(features) != member.rows_checksum:
        notify(
            f"The {len(features):,} rows of {member.name!r} in idata.constant_data count as its "
            "training rows, though it was built with others. If they are new rows that "
            "sample_posterior_predictive left there, call that with predictions=True."
        )
    return features


def _binarizer(member: Embedded, features: Bools) -> Binarizer:
    encoding = member.problem.encoding
    if isinstance(encoding, Binarizer):
        return encoding
    if encoding.names != encoding.columns:
        raise InputError(f"To extract {member.name!r}, give it the Binarizer itself as features=.")
    names = encoding.names
    return Binarizer(types=dict.fromkeys(names, "yes_no")).fit(
        pd.DataFrame(features, columns=names), required=[Condition(n, "yes") for n in names]
    )


def _variable(posterior: xr.Dataset, name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return (draw number, ...)."""
    if name not in posterior or not {"chain", "draw"} <= set(posterior[name].dims):
        raise InputError(
            f"The posterior has no {name!r} by chain and draw. Keep all of the trees' variables."
        )
    values = posterior[name].transpose("chain", "draw", ...).to_numpy()
    if values.shape[2:] != shape:
        raise InputError(f"{name!r} has shape {values.shape[2:]}, not {shape}. {_REBUILD}")
    return values.reshape(-1, *shape)


def _depth_first(nodes: int, root: int = 0) -> list[int]:
    if root >= nodes:
        return []
    return [root, *_depth_first(nodes, 2 * root + 1), *_depth_first(nodes, 2 * root + 2)]


def _draws(plan: Plan, values: dict[str, np.ndarray], log_likelihood: Floats) -> Draws:
    order: Ints = np.array(_depth_first(plan.nodes))
    heap, draws = np.full((plan.trees, plan.nodes), STOP, np.int16), []
    for number, split in enumerate(values["split"]):
        if split.max() > plan.features:
            raise InputError(f"The posterior asks about features that the model lacks. {_REBUILD}")
        heap[:, : plan.branches] = np.where(split == plan.features, STOP, split)
        own = {role: each[number] for role, each in values.items()}
        leaf = plan.leaf_kind.join(own).reshape(*heap.shape, *plan.leaf_kind.shape)
        live, listed = reached(heap)[:, order], heap[:, order]
        shared = {v.role: np.asarray(own[v.role], v.dtype) for v in plan.shared_variables()}
        leaves = leaf[:, order][live & (listed == STOP)].astype(float)
        draws.append(Draw(listed[live], leaves, shared))
    return Draws.of(plan, draws, log_likelihood)
