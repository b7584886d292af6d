"""Fit again without some of the groups, so as to predict their rows as those of new groups.

To leave one row out keeps the rest of its group in, and reweighting the draws cannot take a whole
group away. So each fold gets a short fit of its own. It shares only the whole fit's features, and
the summary of the outcomes on which the priors are centred.
"""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.fitting.rounds import Stretch
from pymc_forest.fitting.workers import Workers
from pymc_forest.graphs.effects import number_at
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.inputs.training import problem_of
from pymc_forest.posterior.record import Draws, Posterior, Record, Stream

_FOLDS, _FOLDS_OF_FEW, _FEW_ROWS = 5, 10, 2000
_CHAINS, _TUNE, _DRAWS = 2, 150, 100
_SWEEPS = 0.2  # of a model's usual ones


class Folds(NamedTuple):
    """The training rows, dealt out by their groups."""

    group: Ints  # (row,)
    fold: Ints  # (row,)
    features: Bools  # (row, feature) with a level never seen in place of any that its fit lacks
    fits: list[Posterior]  # without each fold


_MADE: WeakKeyDictionary[Draws, Folds] = WeakKeyDictionary()


def folds_of(record: Record) -> Folds:
    """Return the folds of a fit's first column of groups. They are made once for its draws."""
    if record.draws not in _MADE:
        _MADE[record.draws] = _made(record)
    return _MADE[record.draws]


def level_numbers(record: Record, name: str) -> Ints:
    """Return the number that a column's digits spell, in each training row."""
    first = record.schema.binarizer.feature_slice(name).start
    return np.asarray(number_at(record.training.features, first))


def variance_by_groups(errors: Floats, groups: Ints) -> float:
    """Return the variance of a sum of rows' centred terms, of which only groups are independent."""
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], errors)
    return float(sums @ sums * len(sums) / max(len(sums) - 1, 1))


def _made(record: Record) -> Folds:
    binarizer, features = record.schema.binarizer, record.training.features.copy()
    group = np.unique(level_numbers(record, binarizer._groups[0]), return_inverse=True)[1]
    fold = _dealt(record, group)[group]
    for first, size in binarizer.features.numbered:
        number = number_at(features, first)
        is_in = np.zeros((max(size, number.max() + 1), fold.max() + 1), bool)
        is_in[number, fold] = True
        features[is_in.sum(axis=1)[number] == 1, first : first + DIGITS] = False
    fits = [_without(record, fold, own) for own in range(fold.max() + 1)]
    return Folds(group, fold, features, fits)


def _dealt(record: Record, group: Ints) -> Ints:
    """Give each group a fold, to and fro in the order of their means, so that folds are alike."""
    signal, mass = record.family.signal(record.training.response)
    means = np.bincount(group, mass * signal[:, -1]) / np.bincount(group, mass)
    folds = min(len(means), _FOLDS_OF_FEW if len(group) <= _FEW_ROWS else _FOLDS)
    turn, place = np.divmod(means.argsort(kind="stable").argsort(), folds)
    return np.where(turn % 2, folds - 1 - place, place)


def _without(record: Record, fold: Ints, own: int) -> Posterior:
    from pymc_forest.fitting.running import Job

    spec, run, whole, kept = record.spec, record.run, record.training, fold != own
    rest = replace(whole, features=whole.features[kept], response=whole.response[kept])
    seed = int(Stream.FOLDS.of(run.seed, own).integers(2**63))
    centre = record.family.centre(whole.response)  # the other folds may lack a class
    plan = spec._plan(replace(problem_of(record.schema, rest, seed), centre=centre))
    sweeps = np.clip(_SWEEPS * plan.chain.default_sweeps(len(rest.response)), 1, run.sweeps)
    stretch = Stretch(min(run.tune, _TUNE), min(run.draws, _DRAWS), int(sweeps))
    job = Job(spec._name, plan, rest.features, rest.response, seed)
    with Workers(None, None, None).running(job) as chains:
        title = f"Leaving out groups, fold {own + 1} of {fold.max() + 1}"
        draws = chains(title, plan, stretch, dict.fromkeys(range(_CHAINS)))
    return Posterior(spec, plan, record.schema, Draws.joined(draws), run)
