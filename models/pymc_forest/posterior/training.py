"""From a user's table and a description to arrays."""

from collections.abc import Iterable
from typing import Any

from pymc_forest.errors import InputError
from pymc_forest.families.base import Response
from pymc_forest.families.catalogue import family_named
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.measurement import TARGETS
from pymc_forest.features.parsing import Table
from pymc_forest.features.target import labelled_rows, split_table
from pymc_forest.posterior.memory import require_memory
from pymc_forest.posterior.record import Training
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import MODELS
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import conditions_of


def prepare(
    table: Any,
    target: str,
    spec: Spec,
    positive: Any,
    ignore: Iterable[str],
    binarizer: Binarizer | None,
    family: str | None = None,
) -> Training:
    """Split off the outcomes, and encode the other columns."""
    if not isinstance(spec, Spec):
        raise InputError(
            "model must be Tree(), Forest(), BaggedForest() or ProductForest(), "
            f"with the brackets, not {spec!r}."
        )
    if binarizer is not None and not isinstance(binarizer, Binarizer):
        raise InputError(f"binarizer must be a pmf.Binarizer(...), not {binarizer!r}.")
    binarizer = binarizer or Binarizer()
    kind = family_named(family)
    if kind.name not in spec._families:
        able = " or ".join(f"{m.__name__}()" for m in MODELS.values() if kind.name in m._families)
        raise InputError(f"A {type(spec).__name__} cannot take the {kind.name} family. Use {able}.")
    predictors, column = split_table(table, target, ignore, binarizer.text_columns)
    learned = TARGETS[kind.cells].learn(column, column.name, positive)
    known = learned.known(values := learned.encode(column))
    predictors = labelled_rows(predictors, known, column.name)
    response = Response(values[known].astype(kind.dtype))
    required = [condition for tree in spec._structures for condition in conditions_of(tree)]
    parsed = Table(predictors)
    fitted = binarizer.fit(parsed, required=required, default_thresholds=spec._thresholds)
    require_memory(
        len(predictors) * len(fitted.conditions),
        f"{len(predictors):,} rows of {len(fitted.conditions):,} binary features",
        "Use fewer rows, ignore some columns, or lower max_thresholds.",
    )
    features, fingerprints = fitted.transform(parsed), fitted.fingerprints(parsed)
    return Training(fitted, learned, kind(learned.classes), features, response, fingerprints)


def problem_of(training: Training, seed: int = 0) -> Problem:
    """Return what a description needs to know of a table."""
    family, response = training.family, training.response
    centre = family.centre(response)
    return Problem(training.binarizer, training.target, family, centre, len(response), seed)
