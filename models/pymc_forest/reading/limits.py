"""The sizes past which a table is refused, before time and memory are spent on it."""

from pymc_forest.errors import InputError
from pymc_forest.memory import require_memory

MAX_COLUMNS = 100_000
#: The characters of a line or a cell, which may hold a long document.
MAX_LINE = 50_000_000
#: An archive may unpack to so many bytes, or else to so many times its own size.
MAX_UNPACKED, MAX_EXPANSION = 200_000_000, 100
#: Smaller tables are not worth asking the system about.
_FEW_CELLS = 100_000


def require_room(name: str, rows: float, columns: int, cell_bytes: int) -> None:
    """Refuse a table that has too many columns, or more cells than the free memory holds."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"There are {columns:,} columns in {name}, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer, or transpose the table if its columns are the observations."
        )
    if rows * columns > _FEW_CELLS:
        what = f"The {rows:,.0f} rows and {columns:,} columns of {name}"
        require_memory(rows * columns * cell_bytes, what, "Use fewer rows or columns.")


def require_modest_expansion(name: str, packed: int, unpacked: int) -> None:
    """Refuse an archive that unpacks to far more than real tables do."""
    if unpacked > (most := max(MAX_UNPACKED, MAX_EXPANSION * packed)):
        raise InputError(
            f"Cannot read {name}: its {packed / 1e6:,.1f} MB unpack to over {most / 1e6:,.0f} MB. "
            "If the table really is so large, pass it as CSV that is not compressed."
        )
