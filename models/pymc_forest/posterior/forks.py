"""Run tasks side by side, each in a fork of this process."""

import multiprocessing
import pickle
import signal
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, cast

from pymc_forest.sampling.interrupts import uninterrupted

type Tick = Callable[[int], None]  # told how many more steps are done

_TICK_SECONDS = 0.1


def forks_by_default() -> bool:
    """Say whether this platform, or the program's own choice, starts processes by forking."""
    chosen = multiprocessing.get_start_method(allow_none=True)
    return (chosen or multiprocessing.get_all_start_methods()[0]) == "fork"


def in_forks[T](tasks: Sequence[Callable[[Tick], T]], tick: Tick) -> list[T]:
    """Return the tasks' results. If one fails, or the caller is interrupted, all are stopped."""
    context = multiprocessing.get_context("fork")
    processes: dict[Connection, Any] = {}
    results: dict[Connection, T] = {}
    try:
        for task in tasks:
            reader, writer = context.Pipe(duplex=False)
            process = context.Process(target=_work, args=(task, reader, writer), daemon=True)
            with uninterrupted(), writer:
                process.start()
                processes[reader] = process
        while running := [reader for reader in processes if reader not in results]:
            for reader in cast(list[Connection], wait(running)):
                kind, content = _receive(reader, processes[reader])
                if kind == "error":
                    raise content
                if kind == "steps":
                    tick(content)
                else:
                    results[reader] = content
    finally:
        with uninterrupted():
            for reader, process in processes.items():
                process.kill()
                process.join()
                reader.close()
    return [results[reader] for reader in processes]


def _receive(reader: Connection, process: Any) -> Any:
    try:
        return reader.recv()
    except (EOFError, OSError):
        process.kill()
        process.join()
        raise ChildProcessError(
            f"A sampling process died with exit code {process.exitcode}. If memory ran out, use "
            "fewer cores, rows, draws or trees, or a lower depth."
        ) from None


def _work(task: Callable[[Tick], object], reader: Connection, writer: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    reader.close()  # so that sending fails, and the work ends, once the parent is gone
    unsent, sent_at = 0, time.monotonic()

    def tick(steps: int) -> None:
        nonlocal unsent, sent_at
        unsent += steps
        if time.monotonic() - sent_at > _TICK_SECONDS:
            writer.send(("steps", unsent))
            unsent, sent_at = 0, time.monotonic()

    with suppress(BrokenPipeError):
        try:
            result = task(tick)
        except Exception as error:
            writer.send(("error", _sendable(error)))
        else:
            writer.send(("steps", unsent))
            writer.send(("result", result))


def _sendable(error: Exception) -> Exception:
    """Return the error being handled, with its traceback as a note; or else just that text."""
    note = f"In a sampling process:\n{traceback.format_exc()}"
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(note)
    copy.add_note(note)
    return copy
