"""Hold back Ctrl-C while a kernel that takes a random generator runs.

Numba runs Python code to unpack a generator and does not check it for errors, so an exception
raised there by a signal handler would crash the process.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver Ctrl-C and ``kill`` only after the block, which should be short."""
    if threading.current_thread() is not threading.main_thread():  # handlers run only there
        yield
        return
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda received, frame: arrived.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
        if callable(signal.getsignal(number))
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for received in arrived:
            signal.raise_signal(received)
