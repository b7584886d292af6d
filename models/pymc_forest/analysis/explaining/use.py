"""How probable it is that a tree asks about each column, before and after seeing the data."""

import numpy as np
import pandas as pd

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.prior import prior_record
from pymc_forest.posterior.record import Posterior, Stream

_PRIOR_TREES = 20_000


def use_table(posterior: Posterior) -> pd.DataFrame:
    """Return ``use`` and ``prior_use`` for each column.

    Some tree of a forest asks about nearly every column, so there the question is put to one of
    its trees, picked by weight.
    """
    draws = min(4000, max(200, _PRIOR_TREES // posterior.plan.trees))
    prior = prior_record(posterior, draws, Stream.PRIOR_USE.of(posterior.run.seed))
    index = pd.Index(posterior.schema.binarizer.columns, name="column")
    return pd.DataFrame({"use": _use(posterior), "prior_use": _use(prior)}, index)


def _use(posterior: Posterior) -> Floats:
    trees, columns = posterior.draws.trees, len(posterior.schema.binarizer.columns)
    splits = trees.split != STOP
    asked = pd.unique(trees.owner[splits] * columns + posterior.plan.column[trees.split[splits]])
    total = np.bincount(asked % columns, posterior.weights.ravel()[asked // columns], columns)
    return np.minimum(total / posterior.weights.sum(), 1.0)
