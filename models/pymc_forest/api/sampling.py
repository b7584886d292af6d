"""The loops round a chain: sample until settled, take up a checkpoint, and go on."""

from contextlib import AbstractContextManager
from dataclasses import replace

from pymc_forest.analysis.convergence.diagnostics import Diagnostics, diagnose
from pymc_forest.analysis.convergence.settling import Stop, decide, is_drifting
from pymc_forest.arguments import PathLike
from pymc_forest.errors import InputError
from pymc_forest.fitting import checkpoints
from pymc_forest.fitting.records import begun, continued, next_leg, require_room
from pymc_forest.fitting.rounds import doubled
from pymc_forest.fitting.settings import Settings
from pymc_forest.fitting.workers import RunChains, Workers
from pymc_forest.graphs.plans import Plan
from pymc_forest.posterior.inputs.training import problem_of
from pymc_forest.posterior.record import Record, Schema, Training
from pymc_forest.posterior.saving.rows import detached
from pymc_forest.report.summary import findings_to_keep
from pymc_forest.specs.base import Spec
from pymc_forest.threads import ONE_BLAS_THREAD


def sample(
    spec: Spec,
    schema: Schema,
    training: Training,
    settings: Settings,
    workers: Workers,
    *,
    seed: int,
    saved: Record | None,
    checkpoint: PathLike | None,
) -> tuple[Record, Diagnostics]:
    """Make rounds until there is a reason to stop. Each follows from the record alone."""
    sizes = settings.first_chains * settings.draws, settings.first_chains * settings.tune
    require_room(spec, (schema, training), *sizes)
    plan = saved.plan if saved else spec._plan(problem_of(schema, training, seed))
    run = settings.run(plan, len(training.response), seed, spec._chooses_trees)
    taken_up = saved and replace(saved, run=replace(saved.run, budget=run.budget))

    def kept(record: Record) -> Diagnostics:
        with ONE_BLAS_THREAD:
            diagnostics = diagnose(record)
        if checkpoint is not None and record is not taken_up:
            checkpoints.keep(detached(record, findings_to_keep(record, diagnostics)), checkpoint)
        return diagnostics

    with _chains(spec, plan, training, seed, workers) as chains:
        record = taken_up or begun(spec, plan, schema, training, settings, run, chains)
        while leg := next_leg(record, settings.draws):
            if checkpoint is not None:
                kept(record)
            title = f"Going on from draw {len(leg.kept):,} of {settings.draws:,}"
            record = continued(record, leg, chains, title)
        while True:
            diagnostics = kept(record)
            distance = diagnostics._distance
            if not run.budget or isinstance(step := decide(record, distance), Stop):
                return record, diagnostics
            share = min(0.99, 1 / max(distance.to_stop, 1))
            title = f"{share:.0%} of the way to settled (R-hat {distance.r_hat:.2f})"
            record = continued(record, step, chains, step.purpose() or title)


def extended(record: Record, workers: Workers) -> Record:
    """Double a fit's work."""
    if record.run.is_exact:
        raise InputError(
            "These are independent draws from the exact posterior, so there are no chains to "
            "extend. For more of them, call sample(draws=...) again."
        )
    spec, training, run = record.spec, record.training, record.run
    require_room(spec, (record.schema, training), record.draws.count)
    step = doubled(record, is_drifting(record.draws.log_likelihood))
    with _chains(spec, record.plan, training, run.seed, workers) as chains:
        more = continued(record, step, chains, f"Extending {record.draws.shape[0]} chains")
    # No call of ``fit`` leads here, so it is no checkpoint, and it has no budget left.
    return replace(more, run=replace(more.run, call="", budget=run.budget and more.run.work))


def _chains(
    spec: Spec, plan: Plan, training: Training, seed: int, workers: Workers
) -> AbstractContextManager[RunChains]:
    from pymc_forest.fitting.running import Job

    return workers.running(Job(spec._name, plan, training.features, training.response, seed))
