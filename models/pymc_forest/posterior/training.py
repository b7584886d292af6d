"""From a user's table and a description to arrays."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.families.base import Family, Response
from pymc_forest.families.catalogue import family_named
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.measurement import TARGETS
from pymc_forest.features.parsing import Table
from pymc_forest.features.pilot import Outcome
from pymc_forest.features.quarters import quarters_of
from pymc_forest.features.refining import refined
from pymc_forest.features.target import labelled_rows, split_table
from pymc_forest.kernels.arrays import Ints
from pymc_forest.messages import notify, quote
from pymc_forest.posterior.memory import require_memory
from pymc_forest.posterior.record import Training
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import MODELS
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import conditions_of

CHECKED_ROWS = 20_000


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
    outcome = kind(learned.classes)
    outcome.check(Response(values[known]), f"The target {column.name!r}")
    response = Response(values[known].astype(kind.dtype))
    required = [condition for tree in spec._structures for condition in conditions_of(tree)]
    parsed, thresholds = Table(predictors), spec._thresholds(*predictors.shape)
    fitted = binarizer.fit(parsed, required=required, default_thresholds=thresholds)
    if spec._learns_questions:
        fitted = refined(fitted, parsed, _outcome(outcome, response))
    if not spec._learns_groups:
        notify_ungrouped(fitted, f"A {type(spec).__name__}")
    require_memory(
        len(predictors) * len(fitted.conditions),
        f"{len(predictors):,} rows of {len(fitted.conditions):,} binary features",
        "Use fewer rows, ignore some columns, or lower max_thresholds.",
    )
    features, fingerprints = fitted.transform(parsed), fitted.fingerprints(parsed)
    checked = sample_rows(len(response), CHECKED_ROWS)
    quarters = quarters_of(fitted, Table(predictors.iloc[checked]))
    return Training(fitted, learned, outcome, features, response, fingerprints, quarters)


def _outcome(family: Family, response: Response) -> Outcome:
    """Describe the outcomes to the search for thresholds, as a `Tree`'s default leaves see them."""
    prior = family.leaf_prior(family.centre(response), 2.0, None)
    return Outcome(
        statistics=family.statistics(response, prior),
        log_evidence=partial(family.log_evidence, prior),
        response=family.observed(response).astype(float),
        weights=np.ones(len(response)),
    )


def sample_rows(rows: int, most: int) -> Ints:
    """Pick rows by steps of the golden ratio, which spread evenly whatever the table's order."""
    stride = (np.arange(2 * most) * (np.sqrt(5) - 1) / 2 % 1 * rows).astype(np.int64)
    return np.arange(rows) if rows <= most else np.sort(pd.unique(stride)[:most])


def notify_ungrouped(binarizer: Binarizer, method: str) -> None:
    """Say that a method cannot make full use of the columns of many levels, if there are any."""
    features = binarizer.features
    if names := [features.columns[first] for first, _ in features.numbered]:
        notify(
            f"{method} learns no groups of levels, so in {quote(names)} it asks only about the "
            "commonest levels, one at a time. A fit of a Tree, a Forest or a "
            "ProductForest uses them all."
        )


def problem_of(training: Training, seed: int = 0) -> Problem:
    """Return what a description needs to know of a table."""
    family, response = training.family, training.response
    centre = family.centre(response)
    return Problem(training.binarizer, training.target, family, centre, len(response), seed)
