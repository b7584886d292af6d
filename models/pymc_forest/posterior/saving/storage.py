"""A fit as two files: its posterior, and its training rows.

docs/reference/file-format.md has the format.
"""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pymc_forest.arguments import PathLike, expanded
from pymc_forest.errors import InputError
from pymc_forest.families.base import Noise
from pymc_forest.families.catalogue import STORED_FAMILIES
from pymc_forest.families.profile import NoiseProfile
from pymc_forest.families.response import Response
from pymc_forest.features.stored import binarizer_from_dict, binarizer_to_dict
from pymc_forest.messages import notify, plain
from pymc_forest.posterior.derived import derived_variables
from pymc_forest.posterior.inputs.outcomes import TARGETS
from pymc_forest.posterior.record import (
    Detached,
    Draws,
    Embedding,
    Extent,
    Posterior,
    Record,
    Run,
    Schema,
    Training,
)
from pymc_forest.posterior.saving import netcdf, version_1, version_2
from pymc_forest.posterior.saving.files import check_writable, replacing
from pymc_forest.posterior.saving.rows import attached, detached, is_same, row_arrays
from pymc_forest.posterior.saving.validation import validate
from pymc_forest.posterior.trees import Trees
from pymc_forest.specs.catalogue import spec_from_dict, spec_to_dict

FORMAT, ROWS_FORMAT = "pymc-forest", "pymc-forest training rows"
# What a refit needs of the trial's findings. The usual range is left out: its ends are outcomes.
_NOISE = {"varies": bool, "has_tails": bool, "follows_mean": bool, "step": float, "least": float}


def rows_path(path: PathLike) -> Path:
    """Return where a fit's rows are: ``model.rows.nc`` beside ``model.nc``, or a link's target."""
    file = Path(os.path.realpath(expanded(path)))
    return file.parent / f"{file.stem}.rows{file.suffix}"


def check_rows_writable(path: PathLike) -> None:
    """Raise an error now if a fit's rows could not be written, or would replace something else."""
    check_writable(file := rows_path(path))
    if file.exists() and file.stat().st_size and not _holds_rows(file):
        raise InputError(
            f"The training rows of {str(path)!r} belong in {str(file)!r}, but that file holds "
            "something else. Move it, or choose another name."
        )


def _holds_rows(file: Path) -> bool:
    """Even a damaged file is known by its attribute."""
    readable = os.access(file, os.R_OK) and file.is_file()
    return readable and ROWS_FORMAT.encode() in file.read_bytes()


def save(record: Record, path: PathLike, findings: dict[str, Any]) -> None:
    """Write both files. Neither replaces an earlier one until both are written."""
    check_writable(path)
    check_rows_writable(path)
    fit = detached(record, findings)
    with replacing(rows_path(path), private=True) as draft:
        draft.write_bytes(_rows_bytes(record, fit))
        save_posterior(fit, path)


def save_rows(record: Record, fit: Posterior, path: PathLike) -> None:
    """Write just the rows of the fit that is at a path."""
    if not isinstance(fit, Detached):
        raise InputError(f"{str(path)!r} is from an earlier release, and holds its rows itself.")
    check_rows_writable(path)
    with replacing(rows_path(path), private=True) as draft:
        draft.write_bytes(_rows_bytes(record, fit))


def remove_rows(path: PathLike) -> None:
    """Delete any rows that an earlier save left beside a path."""
    if _holds_rows(file := rows_path(path)):
        try:
            file.unlink()
        except OSError as error:
            raise InputError(
                f"The fit is saved, but the earlier rows in {str(file)!r} cannot be deleted: "
                f"{error.strerror}."
            ) from error


def save_posterior(fit: Detached, path: PathLike) -> None:
    """Write the file that can be handed on."""
    schema, draws = fit.schema, fit.draws
    description = {
        "spec": spec_to_dict(fit.spec),
        "family": fit.family.name,
        "exposure": fit.family.exposure,
        "within": fit.family.within and list(map(str, fit.family.within)),  # JSON has no infinity
        "noise": {name: kind(getattr(fit.family.noise, name)) for name, kind in _NOISE.items()},
        "profile": fit.family.noise.profile and asdict(fit.family.noise.profile),
        "family_fields": {name: getattr(fit.family, name) for name in fit.family.kept},
        "reason": schema.reason,
        "row_weights": schema.row_weights,
        "weights_are": schema.weights_are,
        "durations": schema.durations,
        "binarizer": binarizer_to_dict(schema.binarizer),
        "target": schema.target.to_dict(),
        "run": asdict(fit.run),
        "embedding": fit.embedding and asdict(fit.embedding),
        "extent": fit.extent._asdict(),
        "digest": fit.digest,
        "pairing": fit.pairing,
        "row_arrays": list(row_arrays(fit.plan)),
        "findings": fit.findings,
    }
    content = netcdf.to_bytes(
        FORMAT,
        description,
        posterior=_storable(derived_variables(fit)),
        plan=netcdf.group(**{name: getattr(fit.plan, name) for name in fit.plan.rules(0)}),
        draws=netcdf.group(
            split=draws.trees.split,
            leaf=_narrowed(draws.trees.leaf),
            log_likelihood=draws.log_likelihood,
            **draws.shared,
        ),
    )
    with replacing(path) as draft:
        draft.write_bytes(content)


def _rows_bytes(record: Record, fit: Detached) -> bytes:
    training = record.training
    description = {
        "pairing": fit.pairing,
        "binarizer": binarizer_to_dict(record.schema.binarizer),
        "fingerprints": training.fingerprints,
    }
    arrays = netcdf.group(
        features=np.packbits(training.features, axis=1),
        values=training.response.values,
        row_weights=training.response.row_weights,
        exposure=training.response.exposure,
        quarters=training.quarters,
    )
    plan = netcdf.group(**row_arrays(record.plan))
    return netcdf.to_bytes(ROWS_FORMAT, description, training=arrays, plan=plan)


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Use single precision where that loses nothing, as with the leaves of a sum."""
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    return narrow if np.array_equal(narrow, values) else values


def _widened(values: np.ndarray) -> np.ndarray:
    return values.astype(float) if values.dtype == np.float32 else values


def _storable(data: xr.Dataset) -> xr.Dataset:
    """Spell out control characters, some of which netCDF bars. The description has the names."""
    texts = {
        name: list(map(plain, axis))
        for name, axis in data.indexes.items()
        if all(isinstance(text, str) for text in axis)
    }
    return data.assign_coords(texts)


def load(path: PathLike) -> Posterior:
    """Read a fit, with its rows if they are beside it. No fault of their file stops that."""
    fit, file = load_posterior(path), rows_path(path)
    if not (isinstance(fit, Detached) and os.access(file, os.F_OK)):
        return fit
    try:
        with netcdf.opened(file, ROWS_FORMAT, "file of rows") as (_, description, arrays):
            if description["pairing"] == fit.pairing:
                schema = replace(
                    fit.schema, binarizer=binarizer_from_dict(description["binarizer"])
                )
                training = _training(schema, description, arrays["training"])
                record = validate(attached(fit, schema, training, arrays["plan"]))
                if is_same(fit, record):
                    return record
        fault = f"The rows in {str(file)!r} belong to another fit."
    except InputError as error:
        fault = str(error)
    notify(f"{str(path)!r} is opened without its training rows. {fault}")
    return fit


def load_posterior(path: PathLike) -> Posterior:
    """Read a fit's own file. Nothing in it is executed, and its arrays are checked."""
    with netcdf.opened(path, FORMAT, "fit") as (version, description, arrays):
        if version == 1:
            description, arrays = version_1.migrate(description, arrays)
        if version <= 2:
            description, arrays = version_2.migrate(description, arrays)
        spec, schema = spec_from_dict(description["spec"]), _schema(description)
        empty: Any = np.zeros((len(arrays["plan"]["stop"]), 0))
        priors = arrays["plan"] | dict.fromkeys(description.get("row_arrays", ()), empty)
        plan = spec._plan_types[schema.family.name](family=schema.family, **priors)
        values = arrays["draws"]
        log_likelihood = values.pop("log_likelihood")
        count = log_likelihood.size * plan.trees
        trees = Trees(count, plan.nodes, values.pop("split"), _widened(values.pop("leaf")))
        draws, run = Draws(trees, log_likelihood, values), Run(**description["run"])
        embedding = Embedding(**labels) if (labels := description.get("embedding")) else None
        parts = spec, plan, schema, draws, run, embedding
        if version < 3:  # the rows were in the same file
            training = _training(schema, description, arrays["training"])
            return validate(Record(*parts, training=training))
        kept = {name: description[name] for name in ("digest", "pairing", "findings")}
        return validate(Detached(*parts, extent=Extent(**description["extent"]), **kept))


def _schema(description: dict[str, Any]) -> Schema:
    kind = STORED_FAMILIES[description["family"]]
    target = TARGETS[kind.cells].from_dict(description["target"])
    low, high = map(float, description.get("within") or kind.support)
    if not low < high:
        raise InputError(f"The outcome's limits, {low} and {high}, leave nothing between them.")
    within = None if (low, high) == kind.support else (low, high)
    own = {name: description["family_fields"][name] for name in kind.kept}
    noise: dict[str, Any] = {k: _NOISE[k](v) for k, v in description.get("noise", {}).items()}
    profile = description.get("profile")
    own["noise"] = Noise(**noise, profile=profile and NoiseProfile(**profile))
    return Schema(
        binarizer=binarizer_from_dict(description["binarizer"]),
        target=target,
        family=kind(target.classes, description.get("exposure"), within, **own),
        row_weights=description.get("row_weights"),
        weights_are=description.get("weights_are", "counts"),
        durations=dict(description.get("durations", {})),
        reason=str(description.get("reason", "")),
    )


def _training(schema: Schema, description: dict[str, Any], rows: dict[str, Any]) -> Training:
    packed, features = rows["features"], len(schema.binarizer.conditions)
    if packed.shape[1] != -(-features // 8):
        raise InputError("training/features does not match the number of features.")
    weights, relative = rows.get("row_weights"), schema.weights_are == "relative"
    return Training(
        features=np.unpackbits(packed, axis=1, count=features).view(bool),
        response=Response(rows["values"], weights, rows.get("exposure"), relative=relative),
        fingerprints=dict(description["fingerprints"]),
        quarters=rows["quarters"],
    )
