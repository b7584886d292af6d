"""Run chains through ``pm.sample``, and keep what their draws say."""

import copy
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pytensor.compile.mode import Mode

from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Ints
from pymc_forest.posterior.forks import Tick, forks_by_default, in_forks
from pymc_forest.posterior.model import build_model
from pymc_forest.posterior.record import Draws, Run
from pymc_forest.posterior.trees import HIGHEST, LOWEST, Trees
from pymc_forest.sampling.assignment import TreeSteps

INTERRUPTED = "Sampling was interrupted, so there is no fit."
# The graph is run only for starting values and to copy draws. Compiling it for that would take
# longer than a short fit.
_UNCOMPILED = Mode("py", "minimum_compile")
_SETTING_UP = threading.Lock()  # PyTensor's settings are shared by all threads


@dataclass(frozen=True, eq=False)
class Job:
    """All that a chain needs, small enough to send to another machine."""

    name: str
    plan: Plan
    features: Bools
    labels: Ints
    run: Run
    draws: int


class _Interrupted(Exception):
    """PyMC swallows Ctrl-C and goes on to the next chain; this gets past it."""


def run_sent_chain(job: Job, chain: int) -> Draws:
    """Sample one chain on an executor's worker."""
    # Arrays that come off the wire can be unaligned and read-only. Their copies are not.
    return run_chains(copy.deepcopy(job), range(chain, chain + 1))


def run_chains(job: Job, chains: range, cores: int = 1, tick: Tick = lambda draws: None) -> Draws:
    """Sample some of a job's chains. A chain's draws depend on the seed and its number alone."""
    with ExitStack() as setup:
        setup.enter_context(_SETTING_UP)
        setup.enter_context(pytensor.config.change_flags(mode=_UNCOMPILED))
        model = build_model(job.name, job.plan, job.features, job.labels)
        step = TreeSteps(model.value_vars, model=model, sweeps=job.run.sweeps)

        def count(draws: int) -> None:
            setup.close()
            tick(draws)

        if cores == 1 or not forks_by_default():
            return _sample(job, model, step, chains, cores, count)
        # PyMC's own processes wait at every draw for their parent to record it. These do not.
        ends = [len(chains) * core // cores for core in range(cores + 1)]
        tasks = [partial(_sample, job, model, step, chains[a:b], 1) for a, b in pairwise(ends)]
        return Draws.joined(in_forks(tasks, count))


def _sample(job: Job, model: pm.Model, step: Any, chains: range, cores: int, tick: Tick) -> Draws:
    seeds = np.random.SeedSequence(job.run.seed, n_children_spawned=chains.start)
    length, done = job.run.tune + job.draws, np.zeros(len(chains), int)

    def count(trace: Any, draw: Any) -> None:
        if cores == 1 and (done[: draw.chain] < length).any():
            raise _Interrupted
        done[draw.chain] += 1
        tick(1)

    try:
        idata = pm.sample(
            draws=job.draws,
            tune=job.run.tune,
            chains=len(chains),
            cores=cores,
            random_seed=np.random.default_rng(seeds),
            step=step,
            var_names=[variable.name for variable in model.free_RVs],
            compile_kwargs={"mode": _UNCOMPILED},
            compute_convergence_checks=False,
            callback=count,
            quiet=True,
            model=model,
        )
    except _Interrupted:
        raise KeyboardInterrupt(INTERRUPTED) from None
    except ValueError as error:
        if "Not enough samples" not in str(error):
            raise
        raise KeyboardInterrupt(INTERRUPTED) from None
    if (done < length).any():
        raise KeyboardInterrupt(INTERRUPTED)
    values = {role: idata.posterior[f"{job.name}_{role}"].to_numpy() for role in job.plan.shapes()}
    trees = Trees.from_heaps(job.plan, values.pop("split"), values.pop("leaf"))
    for role in values.keys() & {"weight", "column_prob"}:
        values[role] = values[role].clip(LOWEST, HIGHEST)
    return Draws(trees, idata.sample_stats["log_likelihood"].to_numpy(), values)
