"""Hold back Ctrl-C while compiled code may run Python, as a term's sweep does to ask its model.

An exception that a signal handler raised there would be lost, or would crash the process.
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
