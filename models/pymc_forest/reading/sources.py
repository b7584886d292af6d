"""From a path, standard input or a file object to plain bytes on disk, and their encoding."""

import bz2
import gzip
import lzma
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

import chardet

from pymc_forest.arguments import expanded
from pymc_forest.errors import InputError
from pymc_forest.messages import notify, quote
from pymc_forest.reading.limits import require_modest_expansion

type Source = str | os.PathLike[str] | IO[Any]

_CHUNK = 1 << 16
#: How far a file is searched for a letter that shows its encoding.
_SEARCHED = 500_000_000
_OPENERS: dict[str | None, Callable[[Path], Any]] = {
    "application/gzip": gzip.open,
    "application/x-bzip2": bz2.open,
    "application/x-xz": lzma.open,
}
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")


class File(NamedTuple):
    """An uncompressed file that can be read more than once."""

    path: Path
    #: What messages call it.
    name: str
    format: Literal["text", "parquet", "workbook"]
    #: Whether the source was already text, which is kept here as UTF-8.
    decoded: bool


@contextmanager
def on_disk(source: Source) -> Iterator[File]:
    """Provide a source as a file, copying streams and archives to a temporary one."""
    name, decoded = "the table", False

    def copied(stream: IO[Any], archive: Path | None = None) -> Path:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "table"
        with path.open("wb") as copy:
            while chunk := stream.read(_CHUNK):
                copy.write(chunk.encode() if isinstance(chunk, str) else chunk)
                if archive:
                    require_modest_expansion(name, archive.stat().st_size, copy.tell())
        return path

    if isinstance(source, str) and source == "-":
        name, source = "standard input", getattr(sys.stdin, "buffer", sys.stdin)
    with ExitStack() as stack:
        try:
            if isinstance(source, str | os.PathLike):
                name, path = repr(os.fspath(source)), expanded(source)
                if not path.is_file():  # A pipe can be read only once.
                    path = copied(stack.enter_context(path.open("rb")))
            elif hasattr(source, "read"):
                decoded, path = isinstance(source.read(0), str), copied(source)
            else:
                raise InputError(f"Pass a path or an open file, not a {type(source).__name__}.")
            if content := _content(path, name):
                path = copied(stack.enter_context(content), path)
            file = File(path, name, _format(path, name), decoded)
        except FileNotFoundError as error:
            raise InputError(f"There is no file {name}. Check the path.") from error
        except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {name}: {cause}.") from error
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise InputError(f"Cannot read {name}: it is damaged or locked ({error}).") from error
        yield file


def chunks_of(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes, a piece at a time."""
    with path.open("rb") as stream:
        yield from iter(partial(stream.read, _CHUNK), b"")


def _content(path: Path, name: str) -> Any:
    """Open what a compressed file holds, or return None for any other file."""
    start = next(chunks_of(path), b"")
    if not start.startswith(b"PK\x03\x04"):
        # With UTF-16 among the candidates, a short gzip file can pass for text.
        kind = chardet.detect(start, include_encodings=["utf-8"], no_match_encoding=None)
        return opener(path) if (opener := _OPENERS.get(kind["mime_type"])) else None
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
        if {"[Content_Types].xml", "mimetype"} & set(members):
            return None  # a workbook
        if len(members) != 1:
            raise InputError(f"The archive {name} holds {quote(members)}. Extract the table first.")
        return archive.open(members[0])


def _format(path: Path, name: str) -> Literal["text", "parquet", "workbook"]:
    start = next(chunks_of(path), b"")
    if re.match(rb"(\xef\xbb\xbf)?(\s|%.*)*+@relation\s", start, re.IGNORECASE):
        raise InputError(
            f"Cannot read {name}: it is an ARFF file. Save it as CSV, or load it with "
            "scipy.io.arff.loadarff and pass the array."
        )
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    return "workbook" if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else "text"


def encoding_of(file: File) -> str:
    """Return the encoding of a text file, as the first part of it that is not ASCII shows it."""
    start = next(chunks_of(file.path), b"")
    chunks = islice(chunks_of(file.path), _SEARCHED // _CHUNK)
    sample = next((c for c in chunks if b"\0" in start or not c.isascii()), b"")
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found in (None, "utf-8", "cp1252") and b"\0" in start[:4096]:
        raise InputError(
            f"Cannot read {file.name}: it holds NUL bytes, so it is not text. "
            "Save it as CSV, Parquet or xlsx, or name its encoding with encoding= (--encoding)."
        )
    if found != "cp1252":
        return found or "utf-8"
    # Windows-1252 would garble a file that is mostly UTF-8, so its stray bytes are left to fail.
    lines = [line for line in sample.decode(errors="replace").splitlines() if not line.isascii()]
    if 2 * sum("\ufffd" in line for line in lines) <= len(lines):
        return "utf-8"
    notify(
        f"Read {file.name} as Windows-1252, since it is not UTF-8. If its letters look "
        "wrong, pass encoding= (--encoding)."
    )
    return found
