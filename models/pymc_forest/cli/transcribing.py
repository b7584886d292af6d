"""Answer a table of any length, a block of rows at a time."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import pandas as pd

from pymc_forest.cli.tables import blocks_of
from pymc_forest.cli.writing import opened, write_rows
from pymc_forest.errors import InputError
from pymc_forest.messages import quote
from pymc_forest.posterior.record import Schema
from pymc_forest.progress import progress
from pymc_forest.reading.sources import File, chunks_of, on_disk
from pymc_forest.reading.spellings import text_of


def transcribe(
    flags: dict[str, Any],
    schema: Schema,
    title: str,
    answer: Callable[[pd.DataFrame], pd.DataFrame],
    size: int | None = None,
) -> int:
    """Write an answer for each piece of the table, after the kept columns. Count the rows.

    A piece's index is its rows' numbers, from 1. That of its answer says which each line is about.
    """
    keep, rows = list(dict.fromkeys(map(text_of, flags["keep"] or ()))), 0
    with ExitStack() as stack:
        stream = stack.enter_context(opened(flags["out"], [flags["fit"], flags["table"]]))
        file = stack.enter_context(on_disk(flags["table"]))
        blocks = stack.enter_context(blocks_of(file, flags, schema, keep, size))
        shown = False if stream.isatty() else flags["progressbar"]
        tick = stack.enter_context(progress(title, _lines(file), shown))
        for number, block in enumerate(blocks):
            block.index = pd.RangeIndex(rows + 1, rows + 1 + len(block))
            lines = answer(block)
            if taken := [name for name in keep if name in lines]:
                raise InputError(
                    f"Cannot --keep {quote(taken)}: the output has a column of that name."
                )
            kept = block[keep].loc[lines.index]
            write_rows(pd.concat([kept, lines], axis="columns"), stream, header=number == 0)
            rows += len(block)
            tick(len(block))
    return rows


def _lines(file: File) -> int | None:
    """Estimate the number of rows, for the progress bar."""
    if file.format != "text":
        return None
    return sum(chunk.count(b"\n") for chunk in chunks_of(file.path)) or None
