"""Each draw's log-likelihood of each training row, times its weight, computed when it is read."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from pymc_forest.kernels.arrays import Floats
from pymc_forest.memory import require_memory
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record


class _Pointwise(BackendArray):
    """The array (chain, draw, row), in the form that xarray's own files are read through."""

    def __init__(self, record: Record) -> None:
        self._record, self.dtype = record, np.dtype(float)
        self.shape = (*record.draws.shape, len(record.training.response))

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._compute)

    def _compute(self, key: tuple[Any, ...]) -> Floats:
        record, rows = self._record, np.arange(self.shape[2])[key[2]]
        require_memory(
            8.0 * record.draws.count * rows.size,
            "The pointwise log-likelihood",
            "fit.loo() works in blocks instead.",
        )
        features, response = (
            record.training.features[rows.ravel()],
            record.training.response[rows.ravel()],
        )
        values = Predictor.of(record).log_likelihoods(features, response) * response.weights
        return np.asarray(values.reshape(*self.shape[:2], *rows.shape)[key[:2]])


def pointwise(record: Record) -> xr.Dataset:
    """Return ArviZ's ``log_likelihood`` group.

    It is empty for a model that has no LOO. Without it, ArviZ would take the sampler's statistic of
    that name for the log-likelihood of one row.
    """
    if not record.offers("LOO"):
        return xr.Dataset()
    lazy = indexing.MemoryCachedArray(indexing.LazilyIndexedArray(_Pointwise(record)))  # type: ignore[no-untyped-call]
    return xr.Dataset({"y": xr.Variable(("chain", "draw", "row"), lazy)})
