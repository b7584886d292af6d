"""A record as one netCDF file of arrays and JSON. docs/saved-fits.md describes the format."""

import hashlib
import io
import json
from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from pymc_forest.arguments import PathLike, expanded
from pymc_forest.errors import InputError
from pymc_forest.families.catalogue import STORED_FAMILIES
from pymc_forest.families.response import Response
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.measurement import TARGETS
from pymc_forest.posterior import version_1
from pymc_forest.posterior.derived import derived_variables
from pymc_forest.posterior.files import replacing
from pymc_forest.posterior.memory import require_memory
from pymc_forest.posterior.record import Draws, Embedding, Record, Run, Schema, Training
from pymc_forest.posterior.trees import Trees
from pymc_forest.posterior.validation import validate
from pymc_forest.specs.catalogue import spec_from_dict, spec_to_dict

FORMAT = "pymc-forest"
VERSION = 2
# A file ends with this and a hash of all before it. An attribute holds it too, so that a file that
# has lost its end is not taken for one of version 1, which has no hash.
_SEAL = "pymc-forest SHA-256:"

_LARGER_MACHINE = "Open it on a larger machine."
_SIGNS_OF_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save(record: Record, path: PathLike) -> None:
    """Write a record, atomically."""
    schema, training, draws = record.schema, record.training, record.draws
    rows = len(training.response)
    description = {
        "spec": spec_to_dict(record.spec),
        "family": record.family.name,
        "exposure": record.family.exposure,
        "row_weights": schema.row_weights,
        "binarizer": schema.binarizer.to_dict(),
        "target": schema.target.to_dict(),
        "fingerprints": training.fingerprints,
        "run": asdict(record.run),
        "embedding": record.embedding and asdict(record.embedding),
    }
    groups = {
        "/": xr.Dataset(attrs={"format": FORMAT, "format_version": VERSION, "seal": _SEAL}),
        "posterior": _storable(derived_variables(record)),
        "description": _group(json=np.frombuffer(json.dumps(description).encode(), np.uint8)),
        "plan": _group(**{name: getattr(record.plan, name) for name in record.plan.rules(rows)}),
        "training": _group(
            features=np.packbits(training.features, axis=1),
            values=training.response.values,
            row_weights=training.response.row_weights,
            exposure=training.response.exposure,
            quarters=training.quarters,
        ),
        "draws": _group(
            split=draws.trees.split,
            leaf=draws.trees.leaf,
            log_likelihood=draws.log_likelihood,
            **draws.shared,
        ),
    }
    for group in groups.values():
        for variable in group.data_vars.values():
            if variable.ndim:  # the checksum turns a damaged byte into an error
                variable.encoding = {"zlib": True, "complevel": 1, "fletcher32": True}
    # Built in memory: HDF5 does not fail cleanly on a full disk.
    # And copied: Python 3.12 can crash when it collects a view of a BytesIO from a traceback.
    content = bytes(xr.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))
    with replacing(path) as draft:
        draft.write_bytes(sealed(content))


def sealed(content: bytes) -> bytes:
    """Append the checksum. Programs that read netCDF ignore it."""
    return content + _SEAL.encode() + hashlib.sha256(content).hexdigest().encode()


def _storable(data: xr.Dataset) -> xr.Dataset:
    """Spell out what netCDF's text cannot hold. The description keeps the true names."""
    texts = {
        name: [
            text.replace("\0", r"\x00").encode(errors="backslashreplace").decode() for text in axis
        ]
        for name, axis in data.indexes.items()
        if all(isinstance(text, str) for text in axis)
    }
    return data.assign_coords(texts)


def _group(**arrays: Any) -> xr.Dataset:
    return xr.Dataset(
        {
            name: ([f"{name}_axis_{axis}" for axis in range(np.ndim(values))], values)
            for name, values in arrays.items()
            if values is not None and np.size(values)  # netCDF has no empty axes
        }
    )


def load(path: PathLike) -> Record:
    """Read a record. Nothing in the file is executed, and its arrays are checked."""
    import h5py

    file, name = expanded(path), repr(str(path))
    try:
        require_memory(2 * file.stat().st_size, f"The fit {name}", _LARGER_MACHINE)
        whole = file.read_bytes()  # HDF5 would refuse a file that it has open with other settings
    except OSError as error:
        raise InputError(f"Cannot read the fit {name}: {error.strerror}.") from error
    # Before HDF5 sees it: damage can make that library loop for ever.
    if _SEAL.encode() in whole and sealed(whole[: -len(sealed(b""))]) != whole:
        raise InputError(f"The fit {name} is damaged or incomplete: its checksum does not match.")
    if not whole.startswith(b"\x89HDF\r\n\x1a\n"):
        raise InputError(f"{name} is not a saved fit: it is not a netCDF-4 file.")
    try:
        with h5py.File(io.BytesIO(whole), "r") as content:
            if str(content.attrs.get("format")) != FORMAT:
                raise _ForeignError(f"{name} is a netCDF file, but not a fit saved by pymc-forest.")
            if (version := int(np.ravel(content.attrs["format_version"])[0])) > VERSION:
                raise _ForeignError(
                    f"{name} has format version {version}, but this release reads up to "
                    f"version {VERSION}. Upgrade pymc-forest."
                )
            _require_readable(content, name)
            return validate(_read(content, version))
    except _ForeignError as error:
        raise InputError(str(error)) from None
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"The fit {name} is damaged or incomplete: {error}") from error


class _ForeignError(Exception):
    """The file may be sound, but this release or this machine cannot read it."""


def _require_readable(content: Any, name: str) -> None:
    """Refuse a file that points into other files, or whose arrays cannot be held."""
    import h5py

    links: dict[str, Any] = {}
    content.visititems_links(links.__setitem__)
    if outside := [path for path, link in links.items() if not isinstance(link, h5py.HardLink)]:
        raise InputError(f"{outside[0]!r} is a link, not an array.")
    size = sum(getattr(content[path], "nbytes", 0) for path in links)
    size += 8 * content["training/features"].nbytes  # once unpacked
    try:
        require_memory(size, f"The fit {name}", _LARGER_MACHINE)
    except InputError as error:
        raise _ForeignError(error) from None


def _array(stored: Any) -> Any:
    if stored.dtype.kind not in "biuf" or stored.external or stored.is_virtual:
        raise InputError(f"{stored.name} is not a plain array of numbers.")
    values = stored[()]
    # netCDF has no booleans, so xarray notes the type beside the bytes.
    return values.astype(bool) if stored.attrs.get("dtype") == "bool" else values


def _read(content: Any, version: int) -> Record:
    description = json.loads(_array(content["description/json"]).tobytes())
    stored = {
        group: {name: _array(array) for name, array in content[group].items() if not array.is_scale}
        for group in ("plan", "training", "draws")
    }
    if version == 1:
        description, stored = version_1.migrate(description, stored)
    spec = spec_from_dict(description["spec"])
    kind = STORED_FAMILIES[description["family"]]
    target = TARGETS[kind.cells].from_dict(description["target"])
    family = kind(target.classes, description.get("exposure"))
    plan = spec._plan_types[family.name](family=family, **stored["plan"])
    rows, values = stored["training"], stored["draws"]
    packed = rows["features"]
    if packed.shape[1] != -(-plan.features // 8):
        raise InputError("training/features does not match the number of features.")
    binarizer = Binarizer.from_dict(description["binarizer"])
    schema = Schema(binarizer, target, family, description.get("row_weights"))
    training = Training(
        features=np.unpackbits(packed, axis=1, count=plan.features).view(bool),
        response=Response(rows["values"], rows.get("row_weights"), rows.get("exposure")),
        fingerprints=dict(description["fingerprints"]),
        quarters=rows["quarters"],
    )
    log_likelihood = values.pop("log_likelihood")
    count = log_likelihood.size * plan.trees
    trees = Trees(count, plan.nodes, values.pop("split"), values.pop("leaf"))
    draws = Draws(trees, log_likelihood, values)
    embedding = Embedding(**labels) if (labels := description.get("embedding")) else None
    return Record(
        spec, plan, schema, draws, Run(**description["run"]), embedding, training=training
    )
