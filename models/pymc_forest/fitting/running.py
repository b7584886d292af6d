"""Run chains through ``pm.sample``, and keep the nodes that their rows can reach."""

import copy
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pymc as pm
from pymc.backends.base import BaseTrace

from pymc_forest.families.response import Response
from pymc_forest.fitting.rounds import Stretch
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.recognition import Likelihood, members
from pymc_forest.kernels.arrays import Bools
from pymc_forest.posterior.record import Draws
from pymc_forest.samplers.chains import STATISTIC, Start
from pymc_forest.samplers.state import Draw, State
from pymc_forest.specs.embedding import build_model
from pymc_forest.steps.tree_steps import ReachedStep

_PYMC_IN_USE = threading.Lock()
_LOGGERS = ("pymc", "pymc.sampling.mcmc", "pymc.stats.convergence")


@dataclass(frozen=True, eq=False)
class Job:
    """All that a chain needs, small enough to send to another machine."""

    name: str
    plan: Plan
    features: Bools
    response: Response
    seed: int


class _ReachedTrace(BaseTrace):  # type: ignore[misc]
    """Keeps each draw's reached nodes, where PyMC's own traces would keep every node."""

    supports_sampler_stats = True

    def __init__(self, model: pm.Model, step: ReachedStep) -> None:
        super().__init__(model=model, vars=[], fn=tuple, var_shapes={}, var_dtypes={})
        self.step, self.steps = step, 0
        self.draws: list[Draw] = []
        self.log_likelihood: list[float] = []

    def record(self, point: Any, stats: Any = None, *, in_warmup: bool) -> None:
        self.steps += 1
        if not in_warmup:
            self.draws.append(self.step.chain.state.draw())
            self.log_likelihood.append(stats[0][STATISTIC])

    def _get_sampler_stats(self, *_: Any) -> np.ndarray:
        return np.array(self.log_likelihood)  # which is the step's only statistic

    def __len__(self) -> int:
        return self.steps

    def _slice(self, part: slice) -> Self:
        return self


@contextmanager
def _pymc_alone() -> Iterator[None]:
    """Take the levels of PyMC's loggers, which all threads share."""
    with _PYMC_IN_USE, ExitStack() as restore:
        for logger in map(logging.getLogger, _LOGGERS):
            restore.callback(logger.setLevel, logger.level)
        yield


class Sampler:
    """A job's model and step. Any number of threads may run its chains at once."""

    def __init__(self, job: Job, halt: Bools) -> None:
        """Setting ``halt[0]`` makes every running chain give up, within a sweep."""
        with _pymc_alone():
            model = build_model(job.name, job.plan, job.features, job.response)
            (variables,) = members(model).values()
            self._step = ReachedStep(
                model.value_vars,
                model=model,
                plan=job.plan,
                variables=variables,
                likelihood=Likelihood(job.features, job.response, None),
                sweeps=None,
                compile_kwargs={},
            )
        # The step finds its own start. To compile PyMC's, PyTensor would change its mode for all
        # threads, and would then weigh every feature at every node.
        point = {self._step.names[role]: free for role, free in State(job.plan).write().items()}
        model._make_initial_point = lambda **_: lambda seed: point
        self.job, self._model = job, model
        self._step.table = self._step.table._replace(halt=halt)

    def run(
        self,
        chain: int,
        stretch: Stretch,
        start: Start | None = None,
        tick: Callable[[int], None] | None = None,
    ) -> Draws:
        """Run a chain from the prior, or from ``start``. Where it stopped is its last draw."""
        plan, step = self.job.plan, copy.copy(self._step)
        step.start, step.sweeps = start, stretch.sweeps
        trace = _ReachedTrace(self._model, step)

        def after_draw(trace: Any, draw: Any) -> None:
            alone.close()  # from its first draw on, PyMC only calls the step
            if step.table.halt[0]:
                raise CancelledError
            if tick:
                tick(1)

        with ExitStack() as alone:
            alone.enter_context(_pymc_alone())
            if step.table.halt[0]:
                raise CancelledError
            seeds = np.random.SeedSequence(self.job.seed, spawn_key=(chain, stretch.after))
            try:
                pm.sample(
                    draws=stretch.draws,
                    tune=stretch.tune,
                    chains=1,
                    cores=1,
                    blas_cores=None,
                    random_seed=np.random.default_rng(seeds),
                    step=step,
                    trace=trace,
                    compute_convergence_checks=False,
                    callback=after_draw,
                    quiet=True,
                    model=self._model,
                )
            except ValueError as error:
                if "Not enough samples" not in str(error):
                    raise
        if len(trace.draws) < stretch.draws:
            raise KeyboardInterrupt  # which PyMC has swallowed
        return Draws.of(plan, trace.draws, np.array([trace.log_likelihood]))


def run_sent_chain(job: Job, flag: str, chain: int, stretch: Stretch, start: Start | None) -> Draws:
    """Sample one chain on an executor's worker, until the byte in the file ``flag`` is set."""
    try:
        halt = np.asarray(np.memmap(flag, bool))
    except OSError:  # this is another machine
        halt = np.zeros(1, bool)
    # Arrays that come off the wire can be unaligned and read-only. Their copies are not.
    return Sampler(copy.deepcopy(job), halt).run(chain, stretch, copy.deepcopy(start))
