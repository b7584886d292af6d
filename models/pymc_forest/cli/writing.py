"""Tables as CSV in which a user's text stays text."""

import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.messages import plain
from pymc_forest.posterior.saving.files import check_writable, replacing
from pymc_forest.reading.spellings import text_of

_STANDARD_OUTPUT = ("-", "/dev/stdout")
_OTHER_FORMATS = {".bz2", ".gz", ".json", ".nc", ".parquet", ".tsv", ".xls", ".xlsx", ".xz", ".zip"}
# A number, or a grade such as "+" or "--", is nothing that a spreadsheet could run.
_HARMLESS = re.compile(r"[+-]+|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def is_stream(path: str) -> bool:
    """Whether a path is standard output, a pipe or a device, none of which can be replaced."""
    return path in _STANDARD_OUTPUT or Path(path).is_char_device() or Path(path).is_fifo()


@contextmanager
def opened(path: str, inputs: Iterable[str]) -> Iterator[TextIO]:
    """Open a CSV file that appears only when it is whole. ``-`` is standard output."""
    target = Path(path)
    if path in _STANDARD_OUTPUT:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        sys.stdout.flush()
    elif is_stream(path):
        with target.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        check_writable(path, inputs)
        if target.suffix.lower() in _OTHER_FORMATS:
            raise InputError(f"Tables are written as CSV, so name {path!r} with .csv.")
        with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            yield stream


def write_rows(table: pd.DataFrame, stream: TextIO, *, header: bool) -> None:
    """Append a table. Numbers are written in full, so they read back exactly."""
    shown = stream.isatty()
    if header:
        stream.write(",".join(_cell(name, shown) for name in table.columns) + "\n")
    columns = []
    for _, column in table.items():
        codes, values = pd.factorize(column)
        if pd.api.types.is_float_dtype(column):
            cells = [repr(value).removesuffix(".0") for value in values.tolist()]
        else:
            cells = [_cell(text_of(value), shown) for value in values]
        cells.append("")  # the code of a missing value is -1
        columns.append([cells[code] for code in codes.tolist()])
    stream.writelines(",".join(row) + "\n" for row in zip(*columns, strict=True))


def _cell(text: str, shown: bool) -> str:
    if text.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(text):
        text = f"'{text}"
    text = plain(text) if shown else text
    # Some spreadsheets split at semicolons and tabs too, which could start a formula mid-cell.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
