"""The functions of ``pm.math`` that families and models use, for arrays."""

from types import SimpleNamespace

import numpy as np

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.elementary import sigmoids


def _sigmoid(x: Floats) -> Floats:  # several times as fast as NumPy's or SciPy's
    out = np.empty(np.shape(x))
    sigmoids(np.require(x, float, ["C", "W"]).ravel(), out.ravel())
    return out


def _softmax(x: Floats, axis: int) -> Floats:  # SciPy's gives the same, more slowly
    odds = np.exp(x - x.max(axis=axis, keepdims=True))
    return np.asarray(odds / odds.sum(axis=axis, keepdims=True))


NUMPY = SimpleNamespace(
    sigmoid=_sigmoid,
    softmax=_softmax,
    **{
        name: getattr(np, name)
        for name in ("clip", "concatenate", "exp", "expm1", "log", "log1p", "minimum", "stack")
    },
)
