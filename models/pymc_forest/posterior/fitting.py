"""Make the record of a fit, one round at a time."""

from dataclasses import replace

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import Plan
from pymc_forest.memory import fit_bytes, require_memory
from pymc_forest.posterior.predict import Predictor, spaced
from pymc_forest.posterior.record import Draws, Record, Run, Schema, Training
from pymc_forest.posterior.rounds import Round, Stretch, leg
from pymc_forest.posterior.settings import Settings
from pymc_forest.posterior.workers import RunChains
from pymc_forest.sampling.chains import Start
from pymc_forest.specs.base import Spec

_GUIDES = 1000


def require_room(
    spec: Spec, table: tuple[Schema, Training] | None, draws: int, tune: int = 0
) -> None:
    """Refuse if so many draws in all cannot be held: with this table, or else with any."""
    rows, features = table[1].features.shape if table else (0, 0)
    trees, parts = len(spec._structures), len(table[0].family.quantities) if table else 2
    size = {"trees": trees, "depth": spec._depth, "parts": max(parts, 2), "features": features}
    require_memory(
        fit_bytes(**size, rows=rows, draws=draws, tune=tune),
        f"{draws + tune:,} draws of {trees} tree{'s' * (trees > 1)} of depth {spec._depth}",
        "Lower max_depth, trees, draws, tune or chains. More sweeps cost no memory.",
    )


def begun(
    spec: Spec,
    plan: Plan,
    schema: Schema,
    training: Training,
    settings: Settings,
    run: Run,
    chains: RunChains,
) -> Record:
    """Make the first round, from the prior."""
    draws = leg(plan, len(training.response), run.sweeps, settings.draws)
    stretch = Stretch(run.tune, draws, run.sweeps)
    new = chains(f"Sampling {settings.chains} chains", stretch, [None] * settings.chains)
    run = replace(run, work=stretch.work)
    return checked(Record(spec, plan, schema, Draws.joined(new), run, training=training))


def next_leg(record: Record, draws: int) -> Round | None:
    """Return the round that adds to a record's draws, if it has fewer than ``draws``."""
    run, made = record.run, record.draws.shape[1]
    if made == draws:
        return None
    size = leg(record.plan, len(record.training.response), run.sweeps, draws - made)
    return Round(Stretch(0, size, run.sweeps, run.work), np.arange(made))


def continued(record: Record, step: Round, chains: RunChains, title: str) -> Record:
    """Make a later round. Each chain starts from its last draw, so a saved fit is all it needs."""
    old, (count, draws) = record.draws, record.draws.shape
    guides = [old[n] for n in spaced(old.count, _GUIDES)] if record.plan.chain.pace.retunes else []
    ends = (old[(chain + 1) * draws - 1] for chain in range(count))
    new = chains(title, step.stretch, [Start(end, guides) for end in ends])
    parts = [part for chain in range(count) for part in (old.picked(chain, step.kept), new[chain])]
    run = replace(record.run, sweeps=step.stretch.sweeps, work=record.run.work + step.stretch.work)
    return replace(record, draws=Draws.joined(parts, count), run=run)


def checked(record: Record) -> Record:
    """Return a record, unless a given leaf rules out an outcome that was observed."""
    training = record.training
    if not record.family.can_rule_out(record.plan.fixed[record.plan.is_given]):
        return record
    for rows in (predictor := Predictor.of(record, 1)).slices(len(training.features)):
        block = predictor.parameters(training.features[rows])
        impossible = record.family.rules_out(block[0], training.response.values[rows])
        for row in rows.start + np.flatnonzero(impossible)[:1]:
            value, classes = int(training.response.values[row]), record.schema.target.classes
            label = classes[value] if classes else value
            raise InputError(
                f"The given leaves make {label!r} impossible for training row {row}, which has "
                "that label. Move the leaf's value away from its limit, or learn it with Leaf()."
            )
    return record
