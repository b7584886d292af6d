"""Run each round's chains, in threads here or on an executor's workers."""

import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.fitting.rounds import Stretch
from pymc_forest.graphs.plans import Plan
from pymc_forest.posterior.record import Draws
from pymc_forest.progress import progress
from pymc_forest.samplers.chains import Start
from pymc_forest.threads import usable_cores

if TYPE_CHECKING:
    from pymc_forest.fitting.running import Job

# Takes a title for the progress bar, and each chain's start by its number: None for the prior.
type RunChains = Callable[[str, Plan, Stretch, dict[int, Start | None]], list[Draws]]


@dataclass(frozen=True)
class Workers:
    """Where chains run. It has no bearing on their draws."""

    cores: int | None
    executor: Executor | None
    progressbar: bool | None

    def __post_init__(self) -> None:
        if self.cores is not None:
            whole_number("cores", self.cores, 1)
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise InputError(
                f"executor must be a concurrent.futures.Executor, not {self.executor!r}. "
                "For Dask, pass client.get_executor()."
            )

    @contextmanager
    def running(self, job: "Job") -> Iterator[RunChains]:
        """The kernels release the GIL. The main thread only waits, and so hears Ctrl-C at once."""
        from pymc_forest.fitting.running import Sampler, run_sent_chain

        halt = np.zeros(1, bool)
        sampler_of = lru_cache(1)(lambda plan: Sampler(replace(job, plan=plan), halt))

        def run(
            title: str, plan: Plan, stretch: Stretch, starts: dict[int, Start | None]
        ) -> list[Draws]:
            steps, tasks = stretch.tune + stretch.draws, starts.items()
            sampler = sampler_of(plan) if self.executor is None else None
            with progress(title, len(starts) * steps, self.progressbar) as tick:
                if sampler:
                    here = [pool.submit(sampler.run, n, stretch, at, tick) for n, at in tasks]
                    return _results(here, lambda: None)
                submit, own = cast(Executor, self.executor).submit, replace(job, plan=plan)
                sent = [submit(run_sent_chain, own, flag, n, stretch, at) for n, at in tasks]
                return _results(sent, lambda: tick(steps))

        if self.executor is not None:
            with _flag_set_on_failure() as flag:
                yield run
            return
        with ThreadPoolExecutor(self.cores or usable_cores(), "pymc-forest") as pool:
            try:
                yield run
            finally:
                halt[0] = True


@contextmanager
def _flag_set_on_failure() -> Iterator[str]:
    """Yield a file of one byte, which stops the chains of any process that can map it.

    An executor cannot cancel a task that has started. Once set, the file stays, for those to come.
    """
    with tempfile.NamedTemporaryFile(prefix="pymc-forest-", suffix=".halt", delete=False) as file:
        file.write(b"\0")
    try:
        yield file.name
    except BaseException:
        np.memmap(file.name, bool).fill(True)
        raise
    with suppress(OSError):  # Windows refuses while a worker still has it mapped
        Path(file.name).unlink()


def _results[T](futures: list[Future[T]], on_each: Callable[[], None]) -> list[T]:
    """Wait for them all. After a failure or an interruption, start no more."""
    pending = set(futures)
    try:
        while pending:  # on Windows, only a wait that times out can be interrupted
            done, pending = wait(pending, 0.1, FIRST_COMPLETED)
            for future in done:
                future.result()
                on_each()
    finally:
        for future in pending:
            future.cancel()
    return [future.result() for future in futures]
