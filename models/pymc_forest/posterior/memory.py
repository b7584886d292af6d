"""Refuse a fit that cannot be held, before any work is done on it."""

from contextlib import suppress
from pathlib import Path

import psutil

from pymc_forest.errors import InputError

_LEAVES = 32  # of a large tree, whatever its depth allows
_CGROUP = Path("/sys/fs/cgroup")
# For each version of control groups: the limit, the use, and the part of that which can be dropped.
_CONTAINER_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_inactive_file"),
)


def available_memory() -> float:
    """Return the bytes that this machine, or this container, has left to give."""
    free = [float(psutil.virtual_memory().available)]
    for limit, use, cached in _CONTAINER_FILES:
        with suppress(OSError, ValueError):  # no such limit, or "max"
            free.append(float((_CGROUP / limit).read_text()))
            free[-1] -= float((_CGROUP / use).read_text())
            lines = (_CGROUP / use).with_name("memory.stat").read_text().splitlines()
            free[-1] += float(dict(map(str.split, lines)).get(cached, 0))
    return max(min(free), 0)


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Raise an error if ``needed`` bytes are more than there are."""
    if needed > (available := available_memory()):
        raise InputError(
            f"{what} would need about {needed / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB is available. {remedy}"
        )


def fit_bytes(
    *, trees: int, depth: int, parts: int, rows: int, features: int, draws: int, tune: int
) -> float:
    """Estimate a fit's peak memory. ``draws`` and ``tune`` are totals over the chains."""
    nodes, leaves = trees * 2.0 ** (depth + 1), trees * min(2.0**depth, _LEAVES)
    # Each leaf, its split, their places in the heap, and a copy while the chains are joined.
    trace = (leaves * (16 * parts + 24) + 600) * draws + 100 * tune
    # The table and its copies; each tree's likelihood of the row; a bit in each leaf of one tree.
    row = 3.0 * features + 8 * trees + 32 * parts + 2.0**depth / 8
    # The chains' own trees, and the graph's table of splits.
    return trace + rows * row + nodes * (200 * parts + 16 * features)
