"""A record in ArviZ's form."""

import math

import numpy as np
import xarray as xr

from pymc_forest.memory import require_memory
from pymc_forest.posterior.derived import SAMPLE, derived_variables, for_arviz
from pymc_forest.posterior.pointwise import pointwise
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Stream
from pymc_forest.sampling.interrupts import uninterrupted
from pymc_forest.sampling.state import State


def to_datatree(record: Record) -> xr.DataTree:
    """Return the groups that ``pm.sample`` gives, with the derived variables in the posterior."""
    name, training = record.spec._name, record.training
    axes, posterior = record.plan.axes(), derived_variables(record)
    posterior.update(for_arviz(posterior))
    for role, values in (_heaps(record) | record.draws.shared).items():
        posterior[f"{name}_{role}"] = (*SAMPLE, *(f"{name}_{axis}" for axis in axes[role])), values
    posterior.attrs = {"inference_library": "pymc", "tuning_steps": record.run.tune}
    amounts = {"exposure": training.response.exposure, "row_weights": training.response.row_weights}
    groups = {
        "posterior": posterior,
        "log_likelihood": pointwise(record),
        "sample_stats": xr.Dataset({"log_likelihood": (SAMPLE, record.draws.log_likelihood)}),
        "observed_data": xr.Dataset({"y": ("row", training.response.values)}),
        "constant_data": xr.Dataset(
            {"X": (("row", "feature"), training.features)}
            | {name: ("row", values) for name, values in amounts.items() if values is not None},
            {"feature": list(record.schema.binarizer.features.names)},
        ),
    }
    return xr.DataTree.from_dict({group: _numbered(data) for group, data in groups.items()})


def _numbered(data: xr.Dataset) -> xr.Dataset:
    return data.assign_coords(
        {d: np.arange(n) for d, n in data.sizes.items() if d not in data.coords}
    )


def _heaps(record: Record) -> dict[str, np.ndarray]:
    """Rebuild the split and leaf variables.

    Given the rest, the nodes that no row can reach follow their priors exactly. The record drops
    them, and they are drawn again here, the same each time.
    """
    plan, draws, kind = record.plan, record.draws, record.plan.leaf_kind
    require_memory(
        draws.count * (8.0 * plan.fixed.size + plan.stop.size),
        "Every node of every draw",
        "Fit with a lower max_depth or fewer draws. Predictions and checks need no idata.",
    )
    state, rng = State(plan), Stream.UNREACHED_NODES.of(record.run.seed)
    split = np.empty((draws.count, *plan.split_axes.values()), np.int16)
    leaf = np.empty((draws.count, *plan.fixed.shape))
    for number in range(draws.count):
        state.load(draws[number])
        with uninterrupted():
            state.complete(rng)
        split[number], leaf[number] = state.splits(), kind.release(state.forest.leaf)
    tree, node = draws.trees.leaf_places  # the reached leaves, without the rounding of that trip
    learned = np.isnan(plan.fixed[tree % plan.trees, node])
    by_tree = leaf.reshape(draws.trees.count, *plan.fixed.shape[1:])
    by_tree[tree, node] = np.where(learned, draws.trees.leaf, by_tree[tree, node])
    heaps = {"split": split} | kind.separate(leaf)
    return {role: v.reshape(*draws.shape, *plan.axes()[role].values()) for role, v in heaps.items()}


def replicates(record: Record, rng: np.random.Generator) -> xr.Dataset:
    """Draw an outcome for each training row in each draw."""
    family, predictor, training = record.family, Predictor.of(record).spread, record.training
    kind = family.replicate(np.ones((0, *family.shape)), rng).dtype
    shape = record.draws.count, len(training.response)
    require_memory(
        kind.itemsize * math.prod(shape), "The replicates", "The checks work in blocks instead."
    )
    drawn = np.empty(shape, kind)
    for rows, block in predictor.distributions(training.features, training.response.exposure):
        drawn[:, rows] = block.replicate(rng)
    return _numbered(xr.Dataset({"y": ((*SAMPLE, "row"), drawn.reshape(*record.draws.shape, -1))}))
