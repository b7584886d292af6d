"""How probable it is that a tree asks about each column, before and after seeing the data."""

import numpy as np
import pandas as pd

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.prior import prior_record
from pymc_forest.posterior.record import Record, Stream

_PRIOR_TREES = 20_000


def use_table(record: Record) -> pd.DataFrame:
    """Return ``use`` and ``prior_use`` for each column.

    Some tree of a forest asks about nearly every column, so there the question is put to one of
    its trees, picked by weight.
    """
    draws = min(4000, max(200, _PRIOR_TREES // record.plan.trees))
    prior = prior_record(record, draws, Stream.PRIOR_USE.of(record.run.seed))
    index = pd.Index(record.training.binarizer.columns, name="column")
    return pd.DataFrame({"use": _use(record), "prior_use": _use(prior)}, index)


def _use(record: Record) -> Floats:
    trees, columns = record.draws.trees, len(record.training.binarizer.columns)
    splits = trees.split != STOP
    asked = pd.unique(trees.owner[splits] * columns + record.plan.column[trees.split[splits]])
    total = np.bincount(asked % columns, record.weights.ravel()[asked // columns], columns)
    return np.minimum(total / record.weights.sum(), 1.0)
