"""A record in ArviZ's form."""

import numpy as np
import xarray as xr

from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.derived import SAMPLE, derived_variables
from pymc_forest.posterior.memory import require_memory
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.trees import HIGHEST, LOWEST
from pymc_forest.sampling.interrupts import uninterrupted
from pymc_forest.sampling.state import state_of


def to_datatree(record: Record) -> xr.DataTree:
    """Return the groups that ``pm.sample`` gives, with the derived variables in the posterior."""
    name, training = record.spec._name, record.training
    dims, posterior = record.plan.dims(name), derived_variables(record)
    for role, values in (_heaps(record) | record.draws.others).items():
        posterior[f"{name}_{role}"] = (*SAMPLE, *dims[role]), values
    posterior.attrs = {"inference_library": "pymc", "tuning_steps": record.run.tune}
    groups = {
        "posterior": posterior,
        "sample_stats": xr.Dataset({"log_likelihood": (SAMPLE, record.draws.log_likelihood)}),
        "observed_data": xr.Dataset({"y": ("row", training.labels)}),
        "constant_data": xr.Dataset(
            {"X": (("row", "feature"), training.features)},
            {"feature": list(training.binarizer.features.names)},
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
    plan, draws, trees = record.plan, record.draws, record.draws.trees
    state, shapes = state_of(plan), plan.shapes()
    rng = np.random.default_rng([record.run.seed, 1])
    split = np.empty((draws.count, *shapes["split"]), np.int16)
    leaf = np.empty((draws.count, *shapes["leaf"]))
    others = {role: v.reshape(draws.count, *shapes[role]) for role, v in draws.others.items()}
    owner, node = trees.owner, trees.listing.node
    for number, first in enumerate(trees.listing.start[: -1 : plan.trees]):
        items = slice(first, trees.listing.start[(number + 1) * plan.trees])
        state.forest.split[owner[items] % plan.trees, node[items]] = trees.split[items]
        state.condition_on({role: values[number] for role, values in others.items()})
        with uninterrupted():
            state.complete(rng)
        split[number] = state.splits()
        drawn = state.forest.leaf[..., 1] if plan.classes == 2 else state.forest.leaf
        leaf[number] = np.exp(drawn).reshape(shapes["leaf"])
    owner, node = owner[trees.split == STOP], node[trees.split == STOP]
    fixed = ~np.isnan(plan.fixed[owner % plan.trees, node, 0])
    values = np.where(fixed[:, None], rng.dirichlet(plan.alpha, len(fixed)), trees.leaf)
    leaf.reshape(trees.count, plan.nodes, -1)[owner, node] = values[:, int(plan.classes == 2) :]
    leaf.clip(LOWEST, HIGHEST, out=leaf)
    return {
        "split": split.reshape(*draws.shape, *shapes["split"]),
        "leaf": leaf.reshape(*draws.shape, *shapes["leaf"]),
    }


def replicated_labels(record: Record, rng: np.random.Generator) -> xr.Dataset:
    """Draw a label for each training row in each draw."""
    rows = len(record.training.labels)
    require_memory(
        record.draws.count * rows, "The replicated labels", "The checks work in blocks instead."
    )
    labels = np.empty((record.draws.count, rows), np.int8)
    for part, block in Predictor.for_spread(record).blocks(record.training.features):
        labels[:, part] = draw_labels(block, rng)
    return _numbered(xr.Dataset({"y": ((*SAMPLE, "row"), labels.reshape(*record.draws.shape, -1))}))


def draw_labels(probabilities: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw a class from each distribution on the last axis."""
    uniform = rng.random((*probabilities.shape[:-1], 1))
    labels: np.ndarray = (probabilities[..., :-1].cumsum(axis=-1) <= uniform).sum(axis=-1)
    return labels
