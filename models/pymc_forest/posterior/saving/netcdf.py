"""Arrays and JSON as the bytes of a netCDF file, and back. Reading trusts nothing in the file."""

import hashlib
import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from pymc_forest.arguments import PathLike, expanded
from pymc_forest.errors import InputError
from pymc_forest.memory import require_memory
from pymc_forest.version import __version__

VERSION = 3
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


class Content(NamedTuple):
    """What a file holds."""

    version: int
    description: dict[str, Any]
    arrays: dict[str, dict[str, Any]]  # by group and name


def to_bytes(kind: str, description: Mapping[str, Any], **groups: xr.Dataset) -> bytes:
    """Return a whole file, whose attribute ``format`` is ``kind``."""
    groups["description"] = group(json=np.frombuffer(json.dumps(description).encode(), np.uint8))
    for data in groups.values():
        for variable in data.data_vars.values():
            if variable.ndim:  # the checksum turns a damaged byte into an error
                variable.encoding = {
                    "zlib": True,
                    "complevel": 1,
                    "shuffle": True,
                    "fletcher32": True,
                }
    root = xr.Dataset(attrs={"format": kind, "format_version": VERSION, "seal": _SEAL})
    root.attrs["pymc_forest_version"] = __version__
    # Built in memory: HDF5 does not fail cleanly on a full disk.
    # And copied: Python 3.12 can crash when it collects a view of a BytesIO from a traceback.
    return sealed(bytes(xr.DataTree.from_dict({"/": root} | groups).to_netcdf(engine="h5netcdf")))


def sealed(content: bytes) -> bytes:
    """Append the checksum. Programs that read netCDF ignore it."""
    return content + _SEAL.encode() + hashlib.sha256(content).hexdigest().encode()


def group(**arrays: Any) -> xr.Dataset:
    """Gather the arrays that are there."""
    return xr.Dataset(
        {
            name: ([f"{name}_axis_{axis}" for axis in range(np.ndim(values))], values)
            for name, values in arrays.items()
            if values is not None and np.size(values)  # netCDF has no empty axes
        }
    )


@contextmanager
def opened(path: PathLike, kind: str, noun: str) -> Iterator[Content]:
    """Read a file. Whatever goes wrong in using its content is reported as damage."""
    import h5py

    file, name = expanded(path), repr(str(path))
    subject = f"The {noun} {name}"
    try:
        require_memory(2 * file.stat().st_size, subject, _LARGER_MACHINE)
        whole = file.read_bytes()  # HDF5 would refuse a file that it has open with other settings
    except OSError as error:
        raise InputError(f"Cannot read the {noun} {name}: {error.strerror}.") from error
    # Before HDF5 sees it: damage can make that library loop for ever.
    if _SEAL.encode() in whole and sealed(whole[: -len(sealed(b""))]) != whole:
        raise InputError(f"{subject} is damaged or incomplete: its checksum does not match.")
    if not whole.startswith(b"\x89HDF\r\n\x1a\n"):
        raise InputError(f"{name} is not a saved {noun}: it is not a netCDF-4 file.")
    try:
        with h5py.File(io.BytesIO(whole), "r") as content:
            if str(content.attrs.get("format")) != kind:
                raise _ForeignError(
                    f"{name} is a netCDF file, but not a {noun} saved by pymc-forest."
                )
            if (version := int(np.ravel(content.attrs["format_version"])[0])) > VERSION:
                raise _ForeignError(
                    f"{name} has format version {version}, but this release reads up to "
                    f"version {VERSION}. Upgrade pymc-forest."
                )
            _require_readable(content, subject)
            arrays = {
                part: {key: _array(a) for key, a in content[part].items() if not a.is_scale}
                for part in content.keys() - {"posterior"}  # which is for other programs
            }
        yield Content(version, json.loads(arrays["description"]["json"].tobytes()), arrays)
    except _ForeignError as error:
        raise InputError(str(error)) from None
    except _SIGNS_OF_DAMAGE as error:
        raise InputError(f"{subject} is damaged or incomplete: {error}") from error


class _ForeignError(Exception):
    """The file may be sound, but this release or this machine cannot read it."""


def _require_readable(content: Any, subject: str) -> None:
    """Refuse a file that points into other files, or whose arrays cannot be held."""
    import h5py

    links: dict[str, Any] = {}
    content.visititems_links(links.__setitem__)
    if outside := [path for path, link in links.items() if not isinstance(link, h5py.HardLink)]:
        raise InputError(f"{outside[0]!r} is a link, not an array.")
    sizes = {path: getattr(content[path], "nbytes", 0) for path in links}
    unpacked = 8 * sizes.get("training/features", 0)
    try:
        require_memory(sum(sizes.values()) + unpacked, subject, _LARGER_MACHINE)
    except InputError as error:
        raise _ForeignError(error) from None


def _array(stored: Any) -> Any:
    if stored.dtype.kind not in "biuf" or stored.external or stored.is_virtual:
        raise InputError(f"{stored.name} is not a plain array of numbers.")
    values = stored[()]
    # netCDF has no booleans, so xarray notes the type beside the bytes.
    return values.astype(bool) if stored.attrs.get("dtype") == "bool" else values
