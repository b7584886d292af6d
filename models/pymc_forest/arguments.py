"""Checks of users' arguments, and the limits that they are held to."""

import math
import os
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from pymc_forest.errors import InputError

type PathLike = str | os.PathLike[str]

MAX_DEPTH = 14
MAX_TREES = 5000
MAX_SWEEPS = 10**9
MAX_EFFORT = 10**6
FREEDOM = 4.0  # the degrees of freedom of a level's effect
EDGE = 0.5  # a leaf of a monotone column's tree adds only what it has above this
DIGITS = 15  # of the number of a level, in a column of many
MAX_FEATURES = 32_000  # a split is stored in 16 bits


def whole_number(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Return an argument as an int, or say what it should have been."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise InputError(f"{name} must be a whole number, at least {low}, not {value!r}.")
    if high is not None and int(value) > high:
        raise InputError(f"{name} is {value}, but the limit is {high}. Lower it.")
    return int(value)


def number(
    name: str, value: Any, low: float, high: float = math.inf, *, ends: bool = True
) -> float:
    """Return an argument as a finite float in a range, which includes its ``ends`` or not."""
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        given = float(value)
        if low < given < high or (ends and given in (low, high)):
            return given
    lower = f"at least {low:g}" if ends else f"above {low:g}"
    lower = "that is finite" if low == -math.inf else lower
    upper = "" if high == math.inf else f" and {'at most' if ends else 'below'} {high:g}"
    raise InputError(f"{name} must be a number {lower}{upper}, not {value!r}.")


def expanded(path: PathLike) -> Path:
    """Return a path with ``~`` spelled out. ``~$book.xlsx`` names no user, and stays as it is."""
    if not isinstance(path, str | os.PathLike) or "\0" in str(path):
        raise InputError(f"Give the path of a file, not {path!r}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111
