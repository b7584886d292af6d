"""Parquet files, whose columns already have types."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.messages import require_columns
from pymc_forest.reading.cells import cells_of
from pymc_forest.reading.sources import File
from pymc_forest.reading.spellings import column_names


def parquet_blocks(
    file: File, rows: int | None, columns: Sequence[str] | None, missing: frozenset[str]
) -> Iterator[pd.DataFrame]:
    """Yield a Parquet file in blocks, or whole if `rows` is None."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise InputError(
            f"Reading the Parquet file {file.name} needs the 'parquet' extra: "
            "pip install 'pymc-forest[parquet]'."
        ) from error
    try:
        # Spark's dates would wrap round outside the years that nanoseconds can count.
        with pyarrow.parquet.ParquetFile(file.path, coerce_int96_timestamp_unit="us") as parquet:
            # pandas stores an index without a name as a column, which is not one of the user's.
            fields = [n for n in parquet.schema_arrow.names if not n.startswith("__index_level_")]
            names = column_names(fields)
            require_columns(columns or (), names, f"wanted from {file.name}")
            wanted = [
                f for f, n in zip(fields, names, strict=True) if columns is None or n in columns
            ]
            if rows is None or not parquet.metadata.num_rows:
                batches = [parquet.read(columns=wanted)]
            else:
                batches = parquet.iter_batches(batch_size=rows, columns=wanted)
            yield from (_frame(batch, missing) for batch in batches)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file {file.name} is damaged: {error}") from error


def from_arrow(table: Any, **options: bool) -> pd.DataFrame:
    """Convert an Arrow table. Whole numbers with gaps stay whole: floats would round long ones."""
    frame: pd.DataFrame = table.to_pandas(**options)
    for name, column in zip(table.column_names, table.columns, strict=True):
        if column.null_count and str(column.type) in ("int64", "uint64") and name in frame:
            kind = "Int64" if str(column.type) == "int64" else "UInt64"
            frame[name] = pd.array(column.to_pylist(), kind)
    return frame


def _frame(batch: Any, missing: frozenset[str]) -> pd.DataFrame:
    frame = from_arrow(batch, ignore_metadata=True)
    frame = frame.set_axis(column_names(frame.columns), axis="columns")
    for name in frame.columns if missing else ():
        frame[name] = _without(frame[name], missing)
    return frame


def _without(column: pd.Series, missing: frozenset[str]) -> pd.Series:
    cells = cells_of(column)
    absent = cells.spread([text.casefold() in missing for text in cells.texts]) == 1
    if absent.any() and column.dtype.kind in "biu":
        column = column.convert_dtypes()
    return column.mask(absent)
