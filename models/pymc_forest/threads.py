"""Use all the cores that this process may."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import proclimits
import psutil
from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # which takes a while to find the libraries


class _OneBlasThread:
    """Between small products, more would only spin. The last user to leave restores them."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limit.restore_original_limits()


ONE_BLAS_THREAD = _OneBlasThread()


def usable_cores() -> int:
    """Count the cores that this process may run on, or its CPU quota if that is less."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    return math.ceil(min(cores or 1, proclimits.get_cpu_limit() or math.inf))


def in_threads[A, R](work: Callable[[A], R], pieces: Sequence[A]) -> list[R]:
    """Do each piece of some work that releases the GIL. After a failure, no more are started."""
    with ONE_BLAS_THREAD:
        if len(pieces) < 2:
            return [work(piece) for piece in pieces]
        with ThreadPoolExecutor(usable_cores(), "pymc-forest") as pool:
            return list(pool.map(work, pieces))
