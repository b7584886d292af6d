"""Run each round's chains, in threads here or on an executor's workers."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import psutil

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.posterior.progress import progress
from pymc_forest.posterior.record import Draws
from pymc_forest.posterior.rounds import Stretch
from pymc_forest.sampling.chains import Start

if TYPE_CHECKING:
    from pymc_forest.posterior.chains import Job

# Takes a title for the progress bar, and each chain's start, or None for the prior.
type RunChains = Callable[[str, Stretch, list[Start | None]], list[Draws]]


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
        from pymc_forest.posterior.chains import Sampler, run_sent_chain

        halt = np.zeros(1, bool)

        def run(title: str, stretch: Stretch, starts: list[Start | None]) -> list[Draws]:
            steps, tasks = stretch.tune + stretch.draws, list(enumerate(starts))
            with progress(title, len(starts) * steps, self.progressbar) as tick:
                if self.executor is None:
                    here = [pool.submit(sampler.run, n, stretch, at, tick) for n, at in tasks]
                    return _results(here, lambda: None)
                submit = self.executor.submit
                sent = [submit(run_sent_chain, job, halt, n, stretch, at) for n, at in tasks]
                return _results(sent, lambda: tick(steps))

        with ExitStack() as stack:
            if self.executor is None:
                sampler = Sampler(job, halt)
                pool = stack.enter_context(ThreadPoolExecutor(self._threads(), "pymc-forest"))
            stack.callback(halt.fill, True)
            yield run

    def _threads(self) -> int | None:
        process = psutil.Process()
        own = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else None
        return self.cores or own or psutil.cpu_count()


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
