"""Read new rows as a fit's training rows were read: whole, or a block at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import chain
from typing import Any

import pandas as pd

from pymc_forest.arguments import expanded
from pymc_forest.cli.flags import READING, given
from pymc_forest.errors import InputError
from pymc_forest.posterior.record import Training
from pymc_forest.reading.sources import File, on_disk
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
    with on_disk(path) as file, blocks_of(file, flags | {"table": path}, training, []) as blocks:
        return pd.concat(blocks)


@contextmanager
def blocks_of(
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
        weights = [training.row_weights] if training.row_weights else []
        for optional in ([target, *weights], [target], weights) if weights else ([target],):
            with suppress(InputError):  # any other cause than an absent column comes up again
                blocks = start(*needed, *keep, *optional)
                break
        else:
            blocks = start(*needed, *keep)
        yield blocks
