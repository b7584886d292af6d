"""Make the record of a fit, here or on an executor's workers."""

import multiprocessing
import secrets
from collections.abc import Callable
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.posterior.memory import fit_bytes, require_memory
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.progress import progress
from pymc_forest.posterior.record import Draws, Record, Run, Training
from pymc_forest.posterior.training import problem_of
from pymc_forest.sampling.chains import CHAINS
from pymc_forest.specs.base import Spec

if TYPE_CHECKING:
    from pymc_forest.posterior.chains import Job


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The sampling arguments of ``pmf.fit``, checked."""

    draws: int
    tune: int
    chains: int
    sweeps: int | None
    cores: int | None
    executor: Executor | None
    progressbar: bool | None
    seed: int

    def __post_init__(self) -> None:
        for name, low in {"draws": 1, "tune": 0, "chains": 1, "sweeps": 1, "cores": 1}.items():
            if (value := getattr(self, name)) is not None or name in ("draws", "tune", "chains"):
                object.__setattr__(self, name, whole_number(name, value, low))
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise InputError(
                f"executor must be a concurrent.futures.Executor, not {self.executor!r}. "
                "For Dask, pass client.get_executor()."
            )


def as_seed(random_seed: Any) -> int:
    """Return a seed that can be saved, drawing one if need be."""
    if isinstance(random_seed, np.random.Generator):
        return int(random_seed.integers(2**63))
    return secrets.randbits(63) if random_seed is None else whole_number("The seed", random_seed, 0)


def require_room(spec: Spec, training: Training | None, draws: int, tune: int = 0) -> None:
    """Refuse if so many draws in all cannot be held: with this table, or else with any."""
    rows, features = training.features.shape if training else (0, 0)
    trees, classes = len(spec._structures), len(training.target.classes) if training else 2
    size = {"trees": trees, "depth": spec._depth, "classes": classes, "features": features}
    require_memory(
        fit_bytes(**size, rows=rows, draws=draws, tune=tune),
        f"{draws + tune:,} draws of {trees} tree{'s' * (trees > 1)} of depth {spec._depth}",
        "Lower max_depth, trees, draws, tune or chains. More sweeps cost no memory.",
    )


def make_record(spec: Spec, training: Training, settings: Settings) -> Record:
    """Sample the posterior."""
    require_room(spec, training, settings.chains * settings.draws, settings.chains * settings.tune)
    plan = spec._plan(problem_of(training, settings.seed))
    sweeps = settings.sweeps or CHAINS[type(plan)].default_sweeps(len(training.labels))
    run = Run(seed=settings.seed, tune=settings.tune, sweeps=sweeps)

    from pymc_forest.posterior.chains import Job, run_chains

    job = Job(spec._name, plan, training.features, training.labels, run, settings.draws)
    total = settings.chains * (settings.tune + settings.draws)
    with progress(f"Sampling {settings.chains} chains", total, settings.progressbar) as tick:
        if settings.executor is None:
            cores = min(settings.cores or _cores(), settings.chains)
            draws = run_chains(job, range(settings.chains), cores, tick)
        else:
            draws = _spread(job, settings.chains, settings.executor, tick)
    return checked(Record(spec, plan, training, draws, run))


def _cores() -> int:
    if multiprocessing.current_process().daemon:  # as in a Pool, which may start no processes
        return 1
    process = psutil.Process()
    return (
        len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1
    )


def _spread(job: "Job", chains: int, executor: Executor, tick: Callable[[int], None]) -> Draws:
    from pymc_forest.posterior.chains import run_sent_chain

    futures = [executor.submit(run_sent_chain, job, chain) for chain in range(chains)]
    try:
        for future in as_completed(futures):
            future.result()
            tick(job.run.tune + job.draws)
    finally:
        for future in futures:
            future.cancel()
    return Draws.joined([future.result() for future in futures])


def checked(record: Record) -> Record:
    """Return a record, unless a given leaf of 0 or 1 rules out a label that was observed."""
    training = record.training
    if not (record.plan.fixed == 0).any():
        return record
    for rows, chance in Predictor.of(record, 1).likelihoods(training.features, training.labels):
        for row in rows.start + np.flatnonzero(chance <= 2.0**-52)[:1]:
            label = training.target.classes[training.labels[row]]
            raise InputError(
                f"The given leaves make {label!r} impossible for training row {row}, which has "
                "that label. Move the leaf's probability away from 0 and 1, or learn it with "
                "Leaf()."
            )
    return record
