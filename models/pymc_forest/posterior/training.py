"""From a user's table and a description to arrays."""

from collections.abc import Iterable
from typing import Any

from pymc_forest.errors import InputError
from pymc_forest.families.base import Response
from pymc_forest.families.categorical import Categorical
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.parsing import Table
from pymc_forest.features.target import split_target
from pymc_forest.posterior.memory import require_memory
from pymc_forest.posterior.record import Training
from pymc_forest.specs.base import Spec
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import conditions_of


def prepare(
    table: Any,
    target: str,
    spec: Spec,
    positive: Any,
    ignore: Iterable[str],
    binarizer: Binarizer | None,
) -> Training:
    """Split off the labels, and encode the other columns."""
    if not isinstance(spec, Spec):
        raise InputError(
            "model must be Tree(), Forest(), BaggedForest() or ProductForest(), "
            f"with the brackets, not {spec!r}."
        )
    if binarizer is not None and not isinstance(binarizer, Binarizer):
        raise InputError(f"binarizer must be a pmf.Binarizer(...), not {binarizer!r}.")
    binarizer = binarizer or Binarizer()
    predictors, classes, labels = split_target(
        table, target, positive=positive, ignore=ignore, text_columns=binarizer.text_columns
    )
    family = Categorical(classes.classes)
    required = [condition for tree in spec._structures for condition in conditions_of(tree)]
    parsed = Table(predictors)
    fitted = binarizer.fit(parsed, required=required, default_thresholds=spec._thresholds)
    require_memory(
        len(predictors) * len(fitted.conditions),
        f"{len(predictors):,} rows of {len(fitted.conditions):,} binary features",
        "Use fewer rows, ignore some columns, or lower max_thresholds.",
    )
    features, fingerprints = fitted.transform(parsed), fitted.fingerprints(parsed)
    return Training(
        fitted, classes, family, features, Response(labels.astype(family.dtype)), fingerprints
    )


def problem_of(training: Training, seed: int = 0) -> Problem:
    """Return what a description needs to know of a table."""
    family, response = training.family, training.response
    centre = family.centre(response)
    return Problem(training.binarizer, training.target, family, centre, len(response), seed)
