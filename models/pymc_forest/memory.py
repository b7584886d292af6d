"""Refuse a table or a fit that cannot be held, before any work is done on it."""

import proclimits
import psutil

from pymc_forest.errors import InputError

_LEAVES = 32  # of a large tree, whatever its depth allows


def available_memory() -> float:
    """Return the bytes that are left under the machine, any container or job, and ``ulimit -v``."""
    free = float(psutil.virtual_memory().available)
    if hasattr(psutil, "RLIMIT_AS"):
        limit, _ = (process := psutil.Process()).rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            free = min(free, max(0, limit - process.memory_info().vms))
    budget = proclimits.get_memory_budget()
    return free if budget is None else min(free, budget.available)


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
