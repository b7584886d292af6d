"""Make the record of a fit, here or on an executor's workers."""

import secrets
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil

from pymc_forest.arguments import MAX_SWEEPS, whole_number
from pymc_forest.errors import InputError
from pymc_forest.posterior.memory import fit_bytes, require_memory
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.progress import progress
from pymc_forest.posterior.record import Draws, Record, Run, Training
from pymc_forest.posterior.training import problem_of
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
        highest = {"sweeps": MAX_SWEEPS}
        for name, low in {"draws": 1, "tune": 0, "chains": 1, "sweeps": 1, "cores": 1}.items():
            if (value := getattr(self, name)) is not None or name in ("draws", "tune", "chains"):
                object.__setattr__(self, name, whole_number(name, value, low, highest.get(name)))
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
    trees, parts = len(spec._structures), len(training.family.quantities) if training else 2
    size = {"trees": trees, "depth": spec._depth, "parts": max(parts, 2), "features": features}
    require_memory(
        fit_bytes(**size, rows=rows, draws=draws, tune=tune),
        f"{draws + tune:,} draws of {trees} tree{'s' * (trees > 1)} of depth {spec._depth}",
        "Lower max_depth, trees, draws, tune or chains. More sweeps cost no memory.",
    )


def make_record(spec: Spec, training: Training, settings: Settings) -> Record:
    """Sample the posterior."""
    require_room(spec, training, settings.chains * settings.draws, settings.chains * settings.tune)
    plan = spec._plan(problem_of(training, settings.seed))
    sweeps = settings.sweeps or plan.chain.default_sweeps(len(training.response))
    run = Run(seed=settings.seed, tune=settings.tune, sweeps=sweeps)

    from pymc_forest.posterior.chains import Job

    job = Job(spec._name, plan, training.features, training.response, run, settings.draws)
    total = settings.chains * (settings.tune + settings.draws)
    with progress(f"Sampling {settings.chains} chains", total, settings.progressbar) as tick:
        chains = (_on_workers if settings.executor else _in_threads)(job, settings, tick)
    return checked(Record(spec, plan, training, Draws.joined(chains), run))


def _in_threads(job: "Job", settings: Settings, tick: Callable[[int], None]) -> list[Draws]:
    """The kernels release the GIL. The main thread only waits, and so hears Ctrl-C at once."""
    from pymc_forest.posterior.chains import Sampler

    process, sampler = psutil.Process(), Sampler(job)
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count()
    with ThreadPoolExecutor(settings.cores or cores, "pymc-forest") as pool:
        try:
            chains = [pool.submit(sampler.run, n, tick=tick) for n in range(settings.chains)]
            return [stretch.draws for stretch in _results(chains, lambda: None)]
        finally:
            sampler.halt()


def _on_workers(job: "Job", settings: Settings, tick: Callable[[int], None]) -> list[Draws]:
    from pymc_forest.posterior.chains import run_sent_chain

    assert settings.executor is not None
    chains = [settings.executor.submit(run_sent_chain, job, n) for n in range(settings.chains)]
    return _results(chains, lambda: tick(job.run.tune + job.draws))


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


def checked(record: Record) -> Record:
    """Return a record, unless a given leaf rules out an outcome that was observed."""
    training = record.training
    if not record.family.can_rule_out(record.plan.fixed[record.plan.is_given]):
        return record
    for rows, log_p in Predictor.of(record, 1).log_likelihoods(
        training.features, training.response
    ):
        for row in rows.start + np.flatnonzero(log_p <= np.log(2.0**-52))[:1]:
            label = training.target.classes[training.response.values[row]]
            raise InputError(
                f"The given leaves make {label!r} impossible for training row {row}, which has "
                "that label. Move the leaf's probability away from 0 and 1, or learn it with "
                "Leaf()."
            )
    return record
