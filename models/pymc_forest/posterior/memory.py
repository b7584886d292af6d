"""Refuse a fit that cannot be held, before any work is done on it."""

from pathlib import Path

import psutil

from pymc_forest.errors import InputError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def available_memory() -> float:
    """Return the bytes that this machine, or this container, has to give."""
    limits = [float(psutil.virtual_memory().available)]
    for name in _CONTAINER_LIMITS:
        try:
            limits.append(float(Path(name).read_text()))
        except (OSError, ValueError):  # no such limit, or "max"
            continue
    return min(limits)


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Raise an error if ``needed`` bytes are more than there are."""
    if needed > (available := available_memory()):
        raise InputError(
            f"{what} would need about {needed / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB is available. {remedy}"
        )


def fit_bytes(
    *, trees: int, depth: int, classes: int, rows: int, features: int, draws: int, tune: int
) -> float:
    """Estimate a fit's peak memory. ``draws`` and ``tune`` are totals over the chains."""
    nodes = trees * 2.0 ** (depth + 1)
    draw = nodes * (8 * (classes if classes > 2 else 1) + 2) + 100
    # PyMC keeps the tuning draws, and copies the others when it stacks the chains.
    trace = draw * (tune + 2 * draws)
    # The table and its copies; each tree's likelihood of the row; a bit in each leaf of one tree.
    row = 3.0 * features + 8 * trees + 32 * classes + 2.0**depth / 8
    return trace + rows * row + 16 * nodes * features  # the last is the table of splits
