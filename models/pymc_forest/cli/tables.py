"""Read new rows as a fit's training rows were read: whole, or a block at a time."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from itertools import chain
from typing import Any

import pandas as pd

from pymc_forest.arguments import expanded
from pymc_forest.cli.flags import READING, given
from pymc_forest.errors import InputError
from pymc_forest.posterior.record import Schema
from pymc_forest.reading.sources import File, on_disk
from pymc_forest.reading.tables import read_blocks

BLOCK_ROWS = 10_000


def _options(flags: dict[str, Any], schema: Schema, keep: Sequence[str]) -> dict[str, Any]:
    binarizer = schema.binarizer
    texts = [*keep, *[schema.target.name] * bool(schema.target.classes)]
    others = [name for name in texts if name not in (*binarizer.columns, schema.family.exposure)]
    options = given(flags, *READING) | {"text_columns": [*binarizer.text_columns, *others]}
    return options | {"missing": [*options.get("missing", ()), *binarizer._missing]}


def whole(path: str | None, flags: dict[str, Any], schema: Schema) -> pd.DataFrame | None:
    """Read a table, if one was named."""
    if path is None:
        return None
    with on_disk(path) as file, blocks_of(file, flags | {"table": path}, schema, []) as blocks:
        return pd.concat(blocks)


@contextmanager
def blocks_of(
    file: File,
    flags: dict[str, Any],
    schema: Schema,
    keep: Sequence[str],
    size: int | None = None,
) -> Iterator[Iterator[pd.DataFrame]]:
    """Read only the columns that are needed, and the target and row weights if they are there."""
    table, options = flags["table"], _options(flags, schema, keep)

    @contextmanager
    def opened(columns: list[str], **changes: Any) -> Iterator[Iterator[pd.DataFrame]]:
        # A pipe cannot be read twice, so its copy stands in.
        again = table != "-" and expanded(table).is_file()
        with nullcontext(table) if again else file.path.open("rb") as source:
            blocks = read_blocks(source, columns=columns, **options | changes)
            with closing(blocks):  # type: ignore[type-var]
                yield chain([next(blocks)], blocks)

    def has(name: str) -> bool:
        """As text no cell can be refused, and a fault of the whole file comes up again."""
        with suppress(InputError), opened([name], rows=1, text_columns=[name]):
            return True
        return False

    optional = [name for name in (*schema.target.columns, schema.row_weights) if name and has(name)]
    with opened([*schema.columns, *keep, *optional], rows=size or BLOCK_ROWS) as blocks:
        yield blocks
