"""A progress bar on standard error."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from importlib.util import find_spec

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn

_SHOWN: ContextVar[bool | None] = ContextVar("shown", default=None)


@contextmanager
def progress(
    title: str, total: int | None, shown: bool | None, stays: bool = True
) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar. By default only a terminal or a notebook shows it."""
    console = Console(stderr=True)
    if shown is None:
        shown = find_spec("ipywidgets") is not None if console.is_jupyter else console.is_terminal
    if not shown:
        yield lambda steps: None
        return
    columns = (*Progress.get_default_columns(), TimeElapsedColumn())
    bar = Progress(*columns, console=console, redirect_stdout=False, transient=not stays)
    with bar, showing_compilation(False):  # two bars would write over each other
        task = bar.add_task(title, total=total)
        yield lambda steps: bar.advance(task, steps)
        done = bar.tasks[0].completed or 1  # the total may have been an estimate, or unknown
        bar.update(task, total=done, completed=done)


def compiling(kernel: str) -> AbstractContextManager[object]:
    """Show a kernel's name, and the time that it is taking."""
    shown = _SHOWN.get() if threading.current_thread() is threading.main_thread() else False
    return progress(f"Compiling {kernel.strip('_').replace('_', ' ')}", None, shown, stays=False)


@contextmanager
def showing_compilation(shown: bool | None) -> Iterator[None]:
    """Say whether `compiling` shows its bar, in this thread and for the length of the block."""
    token = _SHOWN.set(shown)
    try:
        yield
    finally:
        _SHOWN.reset(token)
