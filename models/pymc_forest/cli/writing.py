"""Tables as CSV in which a user's text stays text."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

from pymc_forest.cli.terminal import say, tell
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


def say_beside(path: str | None, text: object) -> None:
    """Print a result: on standard error, if a table written to ``path`` may be on the output."""
    (tell if path and is_stream(path) else say)(text)


@contextmanager
def opened(path: str, inputs: Iterable[str]) -> Iterator[TextIO]:
    """Open a CSV file that appears only when it is whole. ``-`` is standard output."""
    target = Path(path)
    if path in _STANDARD_OUTPUT:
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
    names = [_harmless(name, shown) for name in table.columns if header]
    columns, texts = [], set(names)
    for _, column in table.items():
        codes, values = pd.factorize(column)
        if pd.api.types.is_float_dtype(column):
            cells = [repr(value).removesuffix(".0") for value in values.tolist()]
        else:
            texts.update(cells := [_harmless(text_of(value), shown) for value in values])
        columns.append(np.array([*cells, ""], dtype=object)[codes])  # -1 is a missing value
    # Some spreadsheets split at semicolons and tabs too, which could start a formula mid-cell.
    risky = re.search(r"[;\t\r]", "".join(texts))
    writer = csv.writer(
        stream, lineterminator="\n", quoting=csv.QUOTE_ALL if risky else csv.QUOTE_MINIMAL
    )
    writer.writerows(chain([names] * header, zip(*columns, strict=True)))


def _harmless(text: str, shown: bool) -> str:
    """Keep a spreadsheet from running a text as a formula, and a terminal from obeying it."""
    if text.lstrip().startswith(("=", "+", "-", "@")) and not _HARMLESS.fullmatch(text):
        text = f"'{text}"
    return plain(text) if shown else text
