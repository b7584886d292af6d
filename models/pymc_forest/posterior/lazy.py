"""Variables that are computed only when, and as far as, they are read."""

from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike
from xarray.backends import BackendArray
from xarray.core import indexing

type Key = tuple[Any, ...]  # a number or a slice for each axis


class _Computed(BackendArray):
    """An array in the form that xarray's own files are read through."""

    def __init__(
        self, shape: tuple[int, ...], dtype: DTypeLike, compute: Callable[[Key], np.ndarray]
    ) -> None:
        self.shape, self.dtype, self._compute = shape, np.dtype(dtype), compute

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._compute)


def lazy(axes: dict[str, int], dtype: DTypeLike, compute: Callable[[Key], np.ndarray]) -> Any:
    """Return a variable that is kept once it has been read whole."""
    array = indexing.LazilyIndexedArray(_Computed(tuple(axes.values()), dtype, compute))
    return xr.Variable(tuple(axes), indexing.MemoryCachedArray(array))  # type: ignore[no-untyped-call]
