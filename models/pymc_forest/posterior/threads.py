"""Use all the cores that this process may."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import proclimits
import psutil


def usable_cores() -> int:
    """Count the cores that this process may run on, or its CPU quota if that is less."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return math.ceil(min(cores or 1, proclimits.get_cpu_limit() or math.inf))


def in_threads[A, R](work: Callable[[A], R], pieces: Sequence[A]) -> list[R]:
    """Do each piece of some work that releases the GIL. After a failure, no more are started."""
    if len(pieces) < 2:
        return [work(piece) for piece in pieces]
    with ThreadPoolExecutor(usable_cores(), "pymc-forest") as pool:
        return list(pool.map(work, pieces))
