"""Any supported kind of table as a pandas DataFrame with text column names."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.reading import notes
from pymc_forest.reading.limits import require_room
from pymc_forest.reading.parquet import from_arrow
from pymc_forest.reading.spellings import column_names
from pymc_forest.reading.tables import read_table


def as_frame(
    table: Any,
    *,
    columns: Iterable[str] | None = None,
    text_columns: Iterable[str] = (),
    missing: Iterable[str] = (),
) -> pd.DataFrame:
    """Return a table as a DataFrame, leaving the caller's own object as it is.

    Parameters
    ----------
    table : DataFrame, Series, array, mapping, list or path
        A pandas DataFrame (its index is kept), a Polars or Arrow table, a two-dimensional or
        structured NumPy array, a mapping from names to columns, a list of rows, or a file's path.
        A Series is one row.
    columns, text_columns, missing : iterable of str, optional
        Passed to `read_table` if `table` is a path.
    """
    if isinstance(table, str | os.PathLike):
        return read_table(table, columns=columns, text_columns=text_columns, missing=missing)
    _require_room(table)
    frame = _convert(table)
    _require_room(frame)  # A lazy table, or a list, did not know its shape.
    named = frame.set_axis(column_names(frame.columns), axis="columns")
    if frame.columns.equals(pd.RangeIndex(frame.shape[1])):
        named.attrs[notes.WIDTHS] = [frame.shape[1]]
    return named


def with_plain_dtype(column: pd.Series) -> pd.Series:
    """Convert an Arrow-backed column, to which pandas gives only some of its methods."""
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column
    import pyarrow

    values: pd.Series = from_arrow(pyarrow.table({"values": column.array}))["values"]
    values.index, values.name, values.attrs = column.index, column.name, column.attrs
    return values


def _require_room(table: Any) -> None:
    """Refuse a table that is too large to be held once more, as floats."""
    match (1, len(table)) if isinstance(table, Mapping) else getattr(table, "shape", None):
        case int(rows), int(columns):
            require_room("the table", rows, columns, cell_bytes=8)


def _convert(table: Any) -> pd.DataFrame:
    library = type(table).__module__.partition(".")[0]
    if isinstance(table, pd.DataFrame):
        return table
    if isinstance(table, pd.Series):
        require_room("the row", 1, len(table), cell_bytes=8)
        row = table.to_frame().T.infer_objects()
        row.attrs = table.attrs
        return row
    if library == "polars" and hasattr(table, "lazy"):
        columns = table.lazy().collect().get_columns()
        return pd.DataFrame({column.name: _from_polars(column) for column in columns}, copy=False)
    if library == "pyarrow" and hasattr(table, "column_names"):
        return from_arrow(table)
    if isinstance(table, np.ndarray):
        if table.ndim != (1 if table.dtype.names else 2):
            raise InputError(
                f"A table needs rows and columns, but the array has shape {table.shape}. "
                "Use array.reshape(1, -1) for one row, or array.reshape(-1, 1) for one column."
            )
        return pd.DataFrame(table, copy=False)
    if isinstance(table, Mapping):
        return _from_columns(table)
    if isinstance(table, list | tuple):
        listed = all(isinstance(row, list | tuple | np.ndarray) for row in table)
        if listed and len(widths := {len(row) for row in table}) > 1:
            raise InputError(f"The rows differ in length: {sorted(widths)}. Make them equal.")
        if listed or all(isinstance(row, Mapping) for row in table):
            return pd.DataFrame(list(table))
    raise InputError(
        f"A {type(table).__name__} is not a table. Pass a pandas or Polars DataFrame, a "
        "two-dimensional array, a dict of columns or the path of a file."
    )


def _from_columns(columns: Mapping[Any, Any]) -> pd.DataFrame:
    if all(pd.api.types.is_scalar(column) for column in columns.values()):
        return pd.DataFrame([dict(columns)])
    try:
        return pd.DataFrame(dict(columns))
    except (ValueError, TypeError) as error:
        lengths = {name: np.size(column) for name, column in columns.items()}
        usual = Counter(lengths.values()).most_common(1)[0][0]
        odd = {name: length for name, length in lengths.items() if length != usual}
        raise InputError(
            f"Each column needs one value a row. The usual length is {usual}; not so: {odd}."
            if odd
            else f"The columns do not make a table: {error}."
        ) from error


def _from_polars(column: Any) -> pd.Series:
    """Convert one Polars column without pyarrow, which its own `to_pandas` needs."""
    kind = type(column.dtype).__name__
    if kind == "Enum":
        levels = column.dtype.categories.to_list()
        return pd.Series(pd.Categorical(column.to_list(), categories=levels, ordered=True))
    if kind == "Categorical":
        return pd.Series(column.to_list(), dtype="category")
    if column.dtype.is_nested() or kind in ("Int128", "UInt128"):
        return pd.Series(column.to_list(), dtype=object)
    if column.dtype.is_integer() and column.null_count():
        return pd.Series(pd.array(column.to_list()))
    if kind == "Datetime" and column.dtype.time_zone:
        return pd.Series(column.to_numpy()).dt.tz_localize("UTC")
    return pd.Series(column.to_numpy(), copy=False)
