"""Run chains through ``pm.sample``, and keep the nodes that their rows can reach."""

import copy
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.model.transform.optimization import freeze_model
from pytensor.compile.mode import Mode

from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.recognition import find_likelihood, members
from pymc_forest.kernels.arrays import Bools
from pymc_forest.posterior.record import Draws
from pymc_forest.posterior.rounds import Stretch
from pymc_forest.sampling.chains import Start
from pymc_forest.sampling.state import Draw
from pymc_forest.sampling.steps import ReachedStep
from pymc_forest.specs.embedding import build_model

# The graph is run only for starting values. Compiling it would take longer than a short fit.
_UNCOMPILED = Mode("py", "minimum_compile")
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


class _Complete(Exception):
    """Ends ``pm.sample`` after the last draw. It was told to keep nothing, so it has no result."""


@contextmanager
def _until_complete() -> Iterator[None]:
    try:
        yield
    except _Complete:
        return
    except ValueError as error:
        if "Not enough samples" not in str(error):
            raise
    raise KeyboardInterrupt  # PyMC swallows Ctrl-C, and then finds nothing in its trace


@contextmanager
def _pymc_alone() -> Iterator[None]:
    """Take the settings of PyTensor and of PyMC's loggers, which all threads share."""
    with _PYMC_IN_USE, pytensor.config.change_flags(mode=_UNCOMPILED), ExitStack() as restore:
        for logger in map(logging.getLogger, _LOGGERS):
            restore.callback(logger.setLevel, logger.level)
        yield


class Sampler:
    """A job's model and step. Any number of threads may run its chains at once."""

    def __init__(self, job: Job, halt: Bools) -> None:
        """Setting ``halt[0]`` makes every running chain give up, within a sweep."""
        with _pymc_alone():
            # Frozen, it compiles the function of its starting point once for all rounds.
            model = freeze_model(build_model(job.name, job.plan, job.features, job.response))
            (variables,) = members(model).values()
            self._step = ReachedStep(
                model.value_vars,
                model=model,
                plan=job.plan,
                variables=variables,
                likelihood=find_likelihood(model, job.plan, variables),
                sweeps=None,
                compile_kwargs={},
            )
        self._job, self._model = job, model
        self._step.table = self._step.table._replace(halt=halt)

    def run(
        self,
        chain: int,
        stretch: Stretch,
        start: Start | None = None,
        tick: Callable[[int], None] | None = None,
    ) -> Draws:
        """Run a chain from the prior, or from ``start``. Where it stopped is its last draw."""
        job, step = self._job, copy.copy(self._step)
        draws: list[Draw] = []
        fits: list[float] = []
        step.start, step.sweeps = start, stretch.sweeps

        def keep(trace: Any, draw: Any) -> None:
            alone.close()  # from its first draw on, PyMC only calls the step
            if step.table.halt[0]:
                raise CancelledError
            if not draw.tuning:
                draws.append(step.chain.state.draw())
                fits.append(draw.stats[0]["log_likelihood"])
            if tick:
                tick(1)
            if len(draws) == stretch.draws:
                raise _Complete

        with _until_complete(), ExitStack() as alone:
            alone.enter_context(_pymc_alone())
            if step.table.halt[0]:
                raise CancelledError
            seeds = np.random.SeedSequence(job.seed, spawn_key=(chain, stretch.after))
            pm.sample(
                draws=stretch.draws,
                tune=stretch.tune,
                chains=1,
                cores=1,
                blas_cores=None,
                random_seed=np.random.default_rng(seeds),
                step=step,
                var_names=[],
                compile_kwargs={"mode": _UNCOMPILED},
                compute_convergence_checks=False,
                callback=keep,
                quiet=True,
                model=self._model,
            )
        return Draws.of(job.plan, draws, np.array([fits]))


def run_sent_chain(job: Job, flag: str, chain: int, stretch: Stretch, start: Start | None) -> Draws:
    """Sample one chain on an executor's worker, until the byte in the file ``flag`` is set."""
    try:
        halt = np.asarray(np.memmap(flag, bool))
    except OSError:  # this is another machine
        halt = np.zeros(1, bool)
    # Arrays that come off the wire can be unaligned and read-only. Their copies are not.
    return Sampler(copy.deepcopy(job), halt).run(chain, stretch, copy.deepcopy(start))
