"""From a user's table and a description to arrays."""

from functools import partial
from typing import Any

from pymc_forest.errors import InputError
from pymc_forest.families.base import Family
from pymc_forest.families.response import Response
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.parsing import Table
from pymc_forest.features.pilot import Outcome
from pymc_forest.features.quarters import quarters_of
from pymc_forest.features.refining import refined
from pymc_forest.features.spelling import with_rulers
from pymc_forest.memory import require_memory
from pymc_forest.posterior.copies import without_copies
from pymc_forest.posterior.outcomes import Labelled
from pymc_forest.posterior.record import Schema, Training
from pymc_forest.posterior.samples import CHECKED_ROWS, sample_copies
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import MODELS
from pymc_forest.specs.effects import scores_of
from pymc_forest.specs.problem import Problem, notify_ungrouped
from pymc_forest.specs.structure import conditions_of
from pymc_forest.specs.tree import Tree


def checked_binarizer(binarizer: Any) -> Binarizer:
    """Return the argument of that name, or the default."""
    if binarizer is not None and not isinstance(binarizer, Binarizer):
        raise InputError(f"binarizer must be a pmf.Binarizer(...), not {binarizer!r}.")
    return binarizer or Binarizer()


def prepare(labelled: Labelled, spec: Spec, binarizer: Binarizer) -> tuple[Schema, Training]:
    """Encode the columns."""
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
    if spec._learns_questions:
        fitted = refined(fitted, parsed, _outcome(family, response))
    if spec._has_effects and not binarizer.fitted:
        fitted = with_rulers(fitted, parsed, scores_of(family, response))
    if not (spec._learns_groups or spec._has_effects):
        notify_ungrouped(fitted.features, f"A {type(spec).__name__}")
    require_memory(
        len(predictors) * len(fitted.conditions),
        f"{len(predictors):,} rows of {len(fitted.conditions):,} binary features",
        "Use fewer rows, ignore some columns, or lower max_thresholds.",
    )
    amounts = labelled.row_weights, labelled.weights_are, labelled.durations
    return Schema(fitted, labelled.target, family, *amounts), encoded(fitted, parsed, response)


def encoded(binarizer: Binarizer, table: Table, response: Response) -> Training:
    """Return training rows as a fitted binarizer sees them."""
    features, fingerprints = binarizer.transform(table), binarizer.fingerprints(table)
    checked = Table(table.frame.iloc[sample_copies(response, CHECKED_ROWS)])
    return Training(features, response, fingerprints, quarters_of(binarizer, checked))


def _outcome(family: Family, response: Response) -> Outcome:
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
