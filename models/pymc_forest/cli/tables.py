"""Read new rows as a fit's training rows were read: whole, or a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from pymc_forest.arguments import expanded
from pymc_forest.cli.flags import READING, given
from pymc_forest.cli.writing import opened, write_rows
from pymc_forest.errors import InputError
from pymc_forest.messages import quote
from pymc_forest.posterior.progress import progress
from pymc_forest.posterior.record import Training
from pymc_forest.reading.sources import File, on_disk
from pymc_forest.reading.spellings import text_of
from pymc_forest.reading.tables import read_blocks

BLOCK_ROWS = 10_000


def _options(flags: dict[str, Any], training: Training, keep: Sequence[str]) -> dict[str, Any]:
    binarizer = training.binarizer
    texts = [*keep, *[training.target.name] * bool(training.target.classes)]
    others = [name for name in texts if name not in (*binarizer.columns, training.family.exposure)]
    options = given(flags, *READING) | {"text_columns": [*binarizer.text_columns, *others]}
    return options | {"missing": [*options.get("missing", ()), *binarizer._missing]}


def whole(path: str | None, flags: dict[str, Any], training: Training) -> pd.DataFrame | None:
    """Read a table, if one was named."""
    if path is None:
        return None
    with on_disk(path) as file, _blocks(file, flags | {"table": path}, training, []) as blocks:
        return pd.concat(blocks)


def transcribe(
    flags: dict[str, Any],
    training: Training,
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
        blocks = stack.enter_context(_blocks(file, flags, training, keep, size))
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


@contextmanager
def _blocks(
    file: File,
    flags: dict[str, Any],
    training: Training,
    keep: Sequence[str],
    size: int | None = None,
) -> Iterator[Iterator[pd.DataFrame]]:
    """Read only the columns that are needed, and the target if it is there."""
    table, options = flags["table"], _options(flags, training, keep)
    with ExitStack() as stack:

        def start(*columns: str) -> Iterator[pd.DataFrame]:
            # A pipe cannot be read twice, so its copy stands in.
            again = table != "-" and expanded(table).is_file()
            source = table if again else stack.enter_context(file.path.open("rb"))
            blocks = read_blocks(source, rows=size or BLOCK_ROWS, columns=columns, **options)
            return chain([next(stack.enter_context(closing(blocks)))], blocks)  # type: ignore[type-var]

        needed, target = training.columns, training.target.name
        for optional in ([target, training.row_weights], [target])[training.row_weights is None :]:
            with suppress(InputError):  # any other cause than an absent column comes up again
                blocks = start(*needed, *keep, *map(str, optional))
                break
        else:
            blocks = start(*needed, *keep)
        yield blocks


def _lines(file: File) -> int | None:
    """Estimate the number of rows, for the progress bar."""
    if file.format != "text":
        return None
    with file.path.open("rb") as stream:
        chunks = iter(partial(stream.read, 1 << 20), b"")
        return sum(chunk.count(b"\n") for chunk in chunks) or None
