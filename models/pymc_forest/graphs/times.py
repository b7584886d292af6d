"""The distribution of `lifetimes`, for PyMC."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor.random.op import RandomVariable

from pymc_forest.families.times import lifetimes


class _TimeRV(RandomVariable):  # type: ignore[misc]
    name, signature, dtype = "time_to_event", "(p),(e,j),(r)->()", "floatX"

    @classmethod
    def rng_fn(cls, rng: Any, parameters: Any, pieces: Any, recording: Any, size: Any) -> Any:
        hazard = rng.standard_exponential(parameters.shape[:-1] if size is None else size)
        return lifetimes.time_at(parameters, hazard, np.reshape(pieces, (3, -1)))


class TimeToEvent(pm.Continuous):  # type: ignore[misc]
    """Draws are times. An observed time that is censored is given as its negative."""

    rv_op = _TimeRV()

    @classmethod
    def dist(cls, parameters: Any, pieces: Any, recording: Any, **options: Any) -> Any:
        """Return the distribution of some rows."""
        return super().dist([parameters, pt.as_tensor(pieces), pt.as_tensor(recording)], **options)

    @staticmethod
    def logp(value: Any, parameters: Any, pieces: Any, recording: Any) -> Any:
        """Return each row's log-likelihood."""
        return lifetimes.log_likelihood(parameters, value, pieces, recording)
