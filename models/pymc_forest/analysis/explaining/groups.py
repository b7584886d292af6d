"""How far each group, or each level of a column of many, is from the average one."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.columns import EncodedColumn
from pymc_forest.analysis.explaining.explanations import Explainer
from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Floats
from pymc_forest.messages import quote
from pymc_forest.posterior.frames import checked_prob
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.samples import weighted_rows
from pymc_forest.posterior.summaries import summarised
from pymc_forest.threads import in_threads

_DRAWS = 1000
_PREDICTIONS, _ROWS = 10_000, (4, 64)  # in all, and for one level
_BLOCK_ROWS = 512


def _pooled_column(record: Record, name: Any) -> EncodedColumn:
    """Look up a column whose levels are pooled: by default the first of the groups, or the only."""
    binarizer = record.schema.binarizer
    known = [own for own in binarizer.columns if binarizer._encoding(own).is_numbered]
    if name is None and (binarizer._groups or len(known) == 1):
        name = (binarizer._groups or known)[0]
    if name is not None and (column := EncodedColumn.of(binarizer, name)).numbered:
        return column
    raise InputError(
        (f"Name one of the columns {quote(known)}. " if known else "This fit has no groups. ")
        + "For any other column, fit with groups= (--groups), or see its partial dependence."
    )


def group_effects(record: Record, name: Any, prob: float) -> pd.DataFrame:
    """Put the same rows into each group in turn; see `Fit.group_effects`."""
    prob, column, plan = checked_prob(prob), _pooled_column(record, name), record.plan
    sizes = column.sizes(record, record.training.response.repeats)
    levels = [level for level, size in zip(column.levels, sizes, strict=True) if size]
    patterns, predictor = np.array([x.pattern for x in levels]), Predictor.of(record, _DRAWS).spread
    # If no tree asks about the column, every row would show the same effects.
    is_asked = predictor.sums.asking([column.span]).any()
    most = int(np.clip(_PREDICTIONS // len(levels), *_ROWS)) if is_asked else 1
    rows = record.training.features[weighted_rows(record, most)]
    explainer = Explainer.of(predictor)

    def means(part: slice) -> Floats:
        own = patterns[part]
        features = column.set_to(np.tile(rows, (len(own), 1)), own.repeat(len(rows), axis=0))
        totals = explainer.totals(features)
        return np.asarray(totals.reshape(len(totals), len(own), len(rows), -1).mean(axis=2))

    size = _BLOCK_ROWS // len(rows)
    parts = [slice(start, start + size) for start in range(0, len(levels), size)]
    draws = np.concatenate(in_threads(means, parts), axis=1)
    draws -= draws.mean(axis=1, keepdims=True)
    index, tables = pd.Index([level.label for level in levels], name=column.name), []
    for estimate in np.moveaxis(np.array(summarised(draws, prob)), 2, 0):
        table = pd.DataFrame(estimate.T, index, ["effect", "lower", "upper"])
        table = table.assign(rows=sizes[sizes > 0].astype(np.int64))
        tables.append(table.sort_values("effect", ascending=False, kind="stable"))
    classes = list(record.family.classes)
    found = pd.concat(tables, keys=classes, names=["label"]) if len(tables) > 1 else tables[0]
    found.attrs = {"scale": plan.additive[0], "interval": plan.interval, "prob": prob}
    return found
