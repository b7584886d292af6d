"""The functions of ``pm.math`` that families and models use, for arrays."""

from types import SimpleNamespace

import numpy as np

from pymc_forest.kernels.arrays import Floats


def _sigmoid(x: Floats) -> Floats:  # several times as fast as SciPy's
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-x)))


def _softmax(x: Floats, axis: int) -> Floats:
    odds = np.exp(x - x.max(axis=axis, keepdims=True))
    return np.asarray(odds / odds.sum(axis=axis, keepdims=True))


NUMPY = SimpleNamespace(
    sigmoid=_sigmoid,
    softmax=_softmax,
    **{name: getattr(np, name) for name in ("clip", "exp", "log", "log1p", "minimum", "stack")},
)
