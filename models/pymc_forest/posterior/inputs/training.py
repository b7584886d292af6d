"""From a user's table and a description to arrays."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pymc_forest.choosing.choice import Choice, choose, possible
from pymc_forest.choosing.outliers import look_like_mistakes, wild_rows
from pymc_forest.choosing.support import limits_of, rounding_of
from pymc_forest.choosing.trial import Trial
from pymc_forest.errors import InputError
from pymc_forest.families.base import Conjugate, Noise
from pymc_forest.families.counts import Count
from pymc_forest.families.measures import Measure
from pymc_forest.families.numeric import Numeric
from pymc_forest.families.response import Response, sample_copies, sample_rows
from pymc_forest.families.student_t import StudentFamily
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.measuring import with_rulers
from pymc_forest.features.parsing import Column, Table
from pymc_forest.features.quarters import quarters_of
from pymc_forest.features.thresholds.pilot import Outcome
from pymc_forest.features.thresholds.refining import refined
from pymc_forest.kernels.arrays import Bools
from pymc_forest.memory import require_memory
from pymc_forest.messages import count, notify, quote
from pymc_forest.posterior.inputs.copies import without_copies
from pymc_forest.posterior.inputs.outcomes import Labelled
from pymc_forest.posterior.record import Schema, Training
from pymc_forest.posterior.samples import CHECKED_ROWS
from pymc_forest.reading.spellings import text_of
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import MODELS
from pymc_forest.specs.effects import scores_of
from pymc_forest.specs.problem import Problem, notify_ungrouped
from pymc_forest.specs.product import ProductForest
from pymc_forest.specs.structure import conditions_of
from pymc_forest.specs.tree import Tree

# A trial looks for missed groups among this many rows, and towards the fewer in a wide table.
_TRIED_ROWS, _TRIED_VALUES = (4000, 40_000), 20_000_000


def checked_binarizer(binarizer: Any) -> Binarizer:
    """Return the argument of that name, or the default."""
    if binarizer is not None and not isinstance(binarizer, Binarizer):
        raise InputError(f"binarizer must be a pmf.Binarizer(...), not {binarizer!r}.")
    return binarizer or Binarizer()


def prepare(labelled: Labelled, spec: Spec, binarizer: Binarizer) -> tuple[Schema, Training]:
    """Encode the columns, and settle the family of a number."""
    labelled = without_copies(labelled, binarizer := binarizer._serving(effects=spec._has_effects))
    predictors, family, response = labelled.predictors, labelled.family, labelled.response
    if family.name not in spec._plan_types:
        able = [f"{m.__name__}()" for m in MODELS.values() if family.name in m._plan_types]
        raise InputError(
            f"A {type(spec).__name__} cannot take the {family.name} family, whose leaves cannot be "
            f"integrated out. Use {' or '.join(able)}."
        )
    required = conditions_of(spec._structures)
    parsed = Table(predictors, response.row_weights)
    thresholds = spec._thresholds(max(len(response), round(response.size)), predictors.shape[1])
    fitted = binarizer.fit(parsed, required=required, default_thresholds=thresholds)

    def spelled(own: Binarizer) -> Binarizer:
        if binarizer.fitted or not spec._has_effects:
            return own
        return with_rulers(own, parsed, scores_of(family, response))

    reason = ""
    if isinstance(family, Count | Measure):
        _require_room(len(predictors), tried := spelled(fitted))
        family, reason = _chosen(labelled, family, spec, tried, tried.transform(parsed))
    if spec._learns_questions:
        fitted = refined(fitted, parsed, _outcome(*family.stand_in(response)))
    fitted = spelled(fitted)
    if not spec._learns_groups:
        notify_ungrouped(fitted.features, f"A {type(spec).__name__}")
    _require_room(len(predictors), fitted)
    amounts = labelled.row_weights, labelled.weights_are, labelled.durations
    schema = Schema(fitted, labelled.target, family, *amounts, reason)
    return schema, encoded(fitted, parsed, response)


def _require_room(rows: int, binarizer: Binarizer) -> None:
    require_memory(
        rows * len(binarizer.conditions),
        f"{rows:,} rows of {len(binarizer.conditions):,} binary features",
        "Use fewer rows, ignore some columns, or lower max_thresholds.",
    )


def _chosen(
    labelled: Labelled, family: Numeric, spec: Spec, binarizer: Binarizer, features: Bools
) -> Choice:
    """Settle a number's family, on features whose cuts have not yet seen the outcomes."""
    response, support, noise = labelled.response, None, Noise()
    if not labelled.keep_outliers and (wild := _set_aside(labelled, features)).any():
        features, response = features[~wild], response[~wild]
        noise = Noise(usual=(response.values.min(), response.values.max()))
    most = int(np.clip(_TRIED_VALUES // max(features.shape[1], 1), *_TRIED_ROWS))
    rows = sample_copies(response, most) if response.is_whole else sample_rows(len(response), most)
    sample = response.copies(rows) if response.is_whole else response[rows]
    step = rounding_of(sample.values)
    # Rounding cannot account for more than a part of the variance.
    family = replace(family, noise=noise._replace(step=min(step, 2 * float(sample.values.std()))))
    if not labelled.is_named:
        exposed = family.exposure is not None
        support = possible(response.values, spec._plan_types, exposed)
        family = replace(family, within=None if exposed else limits_of(response))
    problem = Problem(binarizer, labelled.target, family, family.centre(response), len(response))
    problem = replace(problem, row_weights=response.row_weights)
    trial = Trial.of(problem, features[rows], sample, step)
    choice = choose(trial, family, support, isinstance(spec, ProductForest))
    if not choice.family.noise.has_tails:
        notify(f"The family 'student_t' does not suit {labelled.target.name!r}. {choice.reason}")
    return choice


def _set_aside(labelled: Labelled, features: Bools) -> Bools:
    """Mark the wild outcomes that Student's noise keeps from the means. Other families refuse."""
    wild, values = wild_rows(features, labelled.response), labelled.response.values
    if not wild.any():
        return wild
    if isinstance(labelled.family, StudentFamily):
        notify(
            f"In {count(int(wild.sum()), 'row')} the target {labelled.target.name!r} is far from "
            f"all its other values: {quote(map(text_of, labelled.cells[wild]), 3)}, at the index "
            f"{quote(labelled.cells.index[wild].tolist(), 3)}. That is taken for noise, and hardly "
            "counts in any mean."
        )
        return wild
    Column(labelled.cells).refuse(
        wild & look_like_mistakes(values[wild]),
        f"but all its other values are from {values[~wild].min():,.6g} to "
        f"{values[~wild].max():,.6g}, and no column sets that row apart. If it is a mistake or a "
        "code for a missing value, leave it empty. If it is real, give keep_outliers=True "
        "(--keep-outliers) to count it in the means, or family='student_t' to take it for noise.",
    )
    return np.zeros_like(wild)


def encoded(binarizer: Binarizer, table: Table, response: Response) -> Training:
    """Return training rows as a fitted binarizer sees them."""
    features, fingerprints = binarizer.transform(table), binarizer.fingerprints(table)
    checked = Table(table.frame.iloc[sample_copies(response, CHECKED_ROWS)])
    return Training(features, response, fingerprints, quarters_of(binarizer, checked))


def _outcome(family: Conjugate, response: Response) -> Outcome:
    """Describe the outcomes to the search for thresholds, as a `Tree`'s default leaves see them."""
    prior = family.leaf_prior(family.centre(response), Tree._strength, None)
    observed, weights = family.signal(response)
    return Outcome(
        statistics=family.statistics(response, prior),
        log_evidence=partial(family.log_evidence, prior),
        response=observed,
        weights=weights,
    )


def problem_of(schema: Schema, training: Training, seed: int = 0) -> Problem:
    """Return what a description needs to know of a table."""
    family, response = schema.family, training.response
    return Problem(
        encoding=schema.binarizer,
        target=schema.target,
        family=family,
        centre=family.centre(response),
        rows=len(response),
        row_weights=response.row_weights,
        seed=seed,
        training=(training.features, response),
    )
