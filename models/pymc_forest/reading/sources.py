"""From a path, standard input or a file object to plain bytes on disk, and their encoding."""

import bz2
import codecs
import gzip
import lzma
import os
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple

from pymc_forest.arguments import expanded
from pymc_forest.errors import InputError
from pymc_forest.messages import notify, quote

type Source = str | os.PathLike[str] | IO[Any]

_CHUNK = 1 << 20
_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
# UTF-32's little-endian mark begins with that of UTF-16, so it comes first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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
    with ExitStack() as stack:

        def spool(stream: IO[Any]) -> tuple[Path, bool]:
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "table"
            with path.open("wb") as copy:
                while chunk := stream.read(_CHUNK):
                    copy.write(chunk.encode() if isinstance(chunk, str) else chunk)
            return path, isinstance(chunk, str)

        name, decoded = "the table", False
        try:
            if isinstance(source, str) and source == "-":
                name = "standard input"
                path, decoded = spool(getattr(sys.stdin, "buffer", sys.stdin))
            elif isinstance(source, str | os.PathLike):
                name, path = repr(os.fspath(source)), expanded(source)
                if not path.is_file():  # A pipe can be read only once.
                    with path.open("rb") as pipe:
                        path, _ = spool(pipe)
            elif hasattr(source, "read"):
                path, decoded = spool(source)
            else:
                raise InputError(f"Pass a path or an open file, not a {type(source).__name__}.")
            if unpacked := _unpacked(path, name, stack):
                path, _ = spool(unpacked)
            file = File(path, name, _format(path, name), decoded)
        except FileNotFoundError as error:
            raise InputError(f"There is no file {name}. Check the path.") from error
        except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
            raise InputError(
                f"Cannot read {name}: {getattr(error, 'strerror', None) or error}."
            ) from error
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise InputError(f"Cannot read {name}: it is damaged or locked ({error}).") from error
        yield file


def _start(path: Path, size: int = 8) -> bytes:
    with path.open("rb") as stream:
        return stream.read(size)


def _unpacked(path: Path, name: str, stack: ExitStack) -> Any:
    """Open the content of a compressed file, or return None for any other."""
    start = _start(path)
    for magic, opener in _COMPRESSED.items():
        if start.startswith(magic):
            return stack.enter_context(opener(path))
    if not start.startswith(b"PK\x03\x04"):
        return None
    archive = stack.enter_context(zipfile.ZipFile(path))
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
    if {"[Content_Types].xml", "mimetype"} & set(members):
        return None
    if len(members) != 1:
        raise InputError(f"The archive {name} holds {quote(members)}. Extract the table first.")
    return stack.enter_context(archive.open(members[0]))


def _format(path: Path, name: str) -> Literal["text", "parquet", "workbook"]:
    start = _start(path, _CHUNK)
    lines = (line.strip() for line in start.removeprefix(codecs.BOM_UTF8).splitlines())
    opening = next((line for line in lines if line and not line.startswith(b"%")), b"")
    if opening.lower().split()[:1] == [b"@relation"]:
        raise InputError(
            f"Cannot read {name}: it is an ARFF file. Save it as CSV, or load it with "
            "scipy.io.arff.loadarff and pass the array."
        )
    if start.startswith(b"PAR1\x15"):
        return "parquet"
    return "workbook" if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) else "text"


def encoding_of(file: File, given: str | None) -> str:
    """Return the encoding of a text file, having checked that all of it decodes."""
    start = _start(file.path, 4096)
    marked = next((encoding for mark, encoding in _MARKS if start.startswith(mark)), None)
    if file.decoded:
        return "utf-8"
    known = given or marked
    if known is None and b"\0" in start:
        even, odd = start[0::2].count(0), start[1::2].count(0)
        if min(even, odd) * 10 > max(even, odd) or max(even, odd) * 8 < len(start):
            raise InputError(
                f"Cannot read {file.name}: it holds NUL bytes, so it is not text. "
                "Save it as CSV, Parquet or xlsx."
            )
        known = "utf-16-le" if odd > even else "utf-16-be"
    line = _undecodable_line(file.path, known or "utf-8")
    if line is None:
        return known or "utf-8"
    # Reading a file that is partly UTF-8 as Windows-1252 would garble that part.
    if known is None and not _has_utf8(file.path) and not _undecodable_line(file.path, "cp1252"):
        notify(
            f"Read {file.name} as Windows-1252, since it is not UTF-8. If its letters look "
            "wrong, pass encoding= (--encoding)."
        )
        return "cp1252"
    raise InputError(
        f"Line {line} of {file.name} is not valid {known or 'UTF-8'}. "
        "Name the file's encoding with encoding= (--encoding), or save it as UTF-8."
    )


def _undecodable_line(path: Path, encoding: str) -> int | None:
    try:
        "".encode(encoding)
    except LookupError as error:
        raise InputError(
            f"encoding={encoding!r} (--encoding) is unknown. Try 'utf-8', 'utf-16' or 'cp1252'."
        ) from error
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with path.open("rb") as stream:
        try:
            while chunk := stream.read(_CHUNK):
                line += decoder.decode(chunk).count("\n")
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            return line + chunk[: getattr(error, "start", 0)].count(b"\n")
    return None


def _has_utf8(path: Path) -> bool:
    """Tell whether valid multi-byte characters outnumber the invalid bytes at a file's start."""
    text = _start(path, _CHUNK).decode(errors="replace")
    invalid = text.count("\ufffd")
    return len(text) - len(text.encode("ascii", errors="ignore")) - invalid >= max(invalid, 1)
