"""Parquet files, whose columns already have types."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.messages import require_columns
from pymc_forest.reading.limits import require_room
from pymc_forest.reading.sources import File
from pymc_forest.reading.spellings import column_names


def parquet_blocks(
    file: File, rows: int | None, columns: Sequence[str] | None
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
            names = dict(zip(column_names(fields), fields, strict=True))
            length = parquet.metadata.num_rows
            require_columns(columns or (), list(names), f"wanted from {file.name}")
            wanted = [field for name, field in names.items() if columns is None or name in columns]
            require_room(file.name, min(rows or length, length), len(wanted), cell_bytes=16)
            if rows is None or not length:
                batches = [parquet.read(columns=wanted)]
            else:
                batches = parquet.iter_batches(batch_size=rows, columns=wanted)
            for batch in batches:
                frame = from_arrow(batch, ignore_metadata=True)
                yield frame.set_axis(column_names(frame.columns), axis="columns")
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
