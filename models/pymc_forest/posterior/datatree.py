"""A record in ArviZ's form."""

import math
from functools import partial

import numpy as np
import xarray as xr

from pymc_forest.memory import require_memory
from pymc_forest.posterior.derived import SAMPLE, derived_variables, for_arviz
from pymc_forest.posterior.frames import drawn_outcomes
from pymc_forest.posterior.lazy import Key, lazy
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Stream
from pymc_forest.samplers.chains import STATISTIC
from pymc_forest.samplers.state import State


def to_datatree(record: Record) -> xr.DataTree:
    """Return the groups that ``pm.sample`` gives, with the derived variables in the posterior."""
    name, training = record.spec._name, record.training
    axes, posterior = record.plan.axes(), derived_variables(record)
    posterior.update(for_arviz(posterior))
    sample = dict(zip(SAMPLE, record.draws.shape, strict=True))
    for role, own in axes.items():
        every = sample | {f"{name}_{axis}": size for axis, size in own.items()}
        if role in record.draws.shared:
            posterior[f"{name}_{role}"] = tuple(every), record.draws.shared[role]
        else:
            kind = np.int16 if role == "split" else float
            posterior[f"{name}_{role}"] = lazy(every, kind, partial(_heaps, record, role))
    rows = sample | {"row": len(training.response)}
    pointwise = {"y": lazy(rows, float, partial(_pointwise, record))}
    posterior.attrs = {"inference_library": "pymc", "tuning_steps": record.run.tune}
    amounts = {"exposure": training.response.exposure, "row_weights": training.response.row_weights}
    observed, status = record.family.recorded(training.response.values)
    amounts |= status
    groups = {
        "posterior": posterior,
        "log_likelihood": xr.Dataset(pointwise if record.offers("LOO") else {}),
        "sample_stats": xr.Dataset({STATISTIC: (SAMPLE, record.draws.log_likelihood)}),
        "observed_data": xr.Dataset({"y": ("row", observed)}),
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


def _heaps(record: Record, role: str, key: Key) -> np.ndarray:
    """Rebuild some draws of the splits, or of a leaf variable.

    Given the rest, the nodes that no row can reach follow their priors exactly. The record drops
    them, and they are drawn again here, the same each time.
    """
    plan, draws, kind = record.plan, record.draws, record.plan.leaf_kind
    numbers = np.arange(draws.count).reshape(draws.shape)[key[:2]]
    shape = plan.axes()[role].values()
    one = np.empty(tuple(shape), np.int16 if role == "split" else float)[key[2:]]
    require_memory(
        numbers.size * one.nbytes,
        "Every node of every draw",
        "Select fewer draws, or fit with a lower max_depth. Predictions and checks need no idata.",
    )
    state, out = State(plan), np.empty((*numbers.shape, *one.shape), one.dtype)
    for place, number in zip(np.ndindex(numbers.shape), numbers.ravel().tolist(), strict=True):
        reached = state.load(draw := draws[number])
        state.complete(Stream.UNREACHED_NODES.of(record.run.seed, number))
        leaf = kind.release(state.forest.leaf)
        # The learned leaves that are reached, without the rounding of that trip.
        leaf[reached] = np.where(np.isnan(plan.fixed[reached]), draw.leaf, leaf[reached])
        heaps = {"split": state.splits()} | kind.separate(leaf)
        out[place] = heaps[role].reshape(*shape)[key[2:]]
    return out


def _pointwise(record: Record, key: Key) -> np.ndarray:
    """Return some draws' log-likelihoods of some training rows, times the rows' weights."""
    training = record.training
    rows = np.arange(len(training.response))[key[2]]
    require_memory(
        8.0 * record.draws.count * rows.size,
        "The pointwise log-likelihood",
        "fit.loo() works in blocks instead.",
    )
    features, response = training.features[rows.ravel()], training.response[rows.ravel()]
    values = Predictor.of(record).log_likelihoods(features, response) * response.weights
    return np.asarray(values.reshape(*record.draws.shape, *rows.shape)[key[:2]])


def replicates(record: Record, rng: np.random.Generator) -> xr.Dataset:
    """Draw an outcome for each training row in each draw."""
    family, training = record.family, record.training
    kind = family.replicate(np.ones((0, *family.shape)), rng).dtype
    shape = record.draws.count, len(training.response)
    require_memory(
        kind.itemsize * math.prod(shape), "The replicates", "The checks work in blocks instead."
    )
    drawn, exposure = np.empty(shape, kind), training.response.exposure
    for rows, block in drawn_outcomes(Predictor.of(record), training.features, exposure, rng):
        drawn[:, rows] = block
    return _numbered(xr.Dataset({"y": ((*SAMPLE, "row"), drawn.reshape(*record.draws.shape, -1))}))
