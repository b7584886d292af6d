"""Make the record of a fit, one round at a time."""

from dataclasses import replace

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.families.base import Conjugate
from pymc_forest.fitting.regrowing import carried_over
from pymc_forest.fitting.rounds import Round, Stretch, leg, pilot
from pymc_forest.fitting.settings import Settings
from pymc_forest.fitting.workers import RunChains
from pymc_forest.graphs.plans import Plan
from pymc_forest.graphs.sums import SumPlan
from pymc_forest.memory import fit_bytes, require_memory
from pymc_forest.posterior.predict import Predictor, spaced
from pymc_forest.posterior.record import Draws, Record, Run, Schema, Stream, Training
from pymc_forest.samplers.chains import Start
from pymc_forest.specs.base import Spec

_GUIDES = 1000  # the most earlier draws round which a chain that tunes again explores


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
    stretch = pilot(run.tune, run.draws) if run.is_pilot else Stretch(run.tune, draws, run.sweeps)
    starts: dict[int, Start | None] = dict.fromkeys(range(settings.first_chains))
    title = "Choosing the trees" if run.is_pilot else f"Sampling {len(starts)} chains"
    new = chains(title, plan, stretch, starts)
    run = replace(run, sweeps=stretch.sweeps, work=stretch.work)
    return checked(Record(spec, plan, schema, Draws.joined(new), run, training=training))


def next_leg(record: Record, draws: int) -> Round | None:
    """Return the round that adds to a record's draws, if it has fewer than ``draws``."""
    run, made = record.run, record.draws.shape[1]
    if made == draws or run.is_pilot or run.cost != 1:
        return None
    size = leg(record.plan, len(record.training.response), run.sweeps, draws - made)
    return Round(Stretch(0, size, run.sweeps, run.work), np.arange(made), run.cost)


def continued(record: Record, step: Round, chains: RunChains, title: str) -> Record:
    """Make a later round. Each chain starts from its last draw, so a saved fit is all it needs."""
    old, (count, draws) = record.draws, record.draws.shape
    run, plan, chain_of = record.run, step.plan or record.plan, range(count + step.new_chains)
    guides = [old[n] for n in spaced(old.count, _GUIDES)] if plan.chain.pace.retunes else []
    ends = [old[(chain + 1) * draws - 1] for chain in range(count)]
    if isinstance(step.plan, SumPlan) and isinstance(record.plan, SumPlan):
        rng = Stream.COPIED_LEAVES.of(run.seed)
        ends = [carried_over(end, record.plan, step.plan, rng) for end in ends]
    starts: dict[int, Start | None] = dict.fromkeys(chain_of[count:])
    starts = starts or {chain: Start(end, guides) for chain, end in enumerate(ends)}
    new = dict(zip(starts, chains(title, plan, step.stretch, starts), strict=True))
    kept = {chain: old.picked(chain, step.kept) for chain in range(count) if len(step.kept)}
    parts = [each[chain] for chain in chain_of for each in (kept, new) if chain in each]
    run = replace(
        run,
        sweeps=step.stretch.sweeps,
        work=run.work + step.work(count),
        cost=step.cost,
        may_add_chains=run.may_add_chains and not step.new_chains,
        may_add_trees=run.may_add_trees and not step.new_chains,
        is_pilot=False,
        is_borrowed=False,
    )
    return replace(record, plan=plan, draws=Draws.joined(parts, len(chain_of)), run=run)


def checked(record: Record) -> Record:
    """Return a record, unless a given leaf rules out an outcome that was observed."""
    training, given = record.training, record.plan.fixed[record.plan.is_given]
    if not (isinstance(family := record.plan.leaf_kind, Conjugate) and family.can_rule_out(given)):
        return record
    for rows in (predictor := Predictor.of(record, 1)).slices(len(training.features)):
        block = predictor.parameters(training.features[rows])
        impossible = family.rules_out(block[0], training.response.values[rows])
        for row in rows.start + np.flatnonzero(impossible)[:1]:
            value, classes = int(training.response.values[row]), record.schema.target.classes
            label = classes[value] if classes else value
            raise InputError(
                f"The given leaves make {label!r} impossible for training row {row}, which has "
                "that label. Move the leaf's value away from its limit, or learn it with Leaf()."
            )
    return record
