"""The distribution of a time to an event. These functions take arrays and a graph's tensors alike.

    S(t) = (1 + λ exp(k h(t) - η)) ** (-1 / λ)

h is 0 at an origin, and is piecewise linear in log t. With one piece this is Burr's twelfth
distribution. As λ goes to 0 the rows' hazards are proportional, and at 1 their odds are. Rows that
differ in k have curves that cross. A last piece that is nearly flat leaves a share who never have
the event. The parameters are k, λ, the pieces' slopes, and η.

A censored time is given as its negative.
"""

from typing import Any

import numpy as np

from pymc_forest.kernels.arrays import Floats
from pymc_forest.variables import LOWEST

_LEAST_WIDTH = 1e-3  # of the interval in which an event is known to lie, as a share of its time
_NEVER, _FARTHEST = 1e9, 230.0  # logarithms: of a time that is infinite, and of any other


def pieces_of(knots: tuple[float, ...], origin: float) -> Floats:
    """Return (3, piece) the logarithms of each piece's ends, and of its time nearest the origin."""
    ends = np.r_[-_NEVER, np.log(knots), _NEVER]
    return np.array([ends[:-1], ends[1:], np.log(origin).clip(ends[:-1], ends[1:])])


def lengths(times: Any, pieces: Any) -> Any:
    """Return what each slope is multiplied by in h, (..., piece)."""
    low, high, nearest = (pieces[..., at, :] for at in range(3))
    logs = np.log(times.clip(LOWEST, np.inf)) - _NEVER * (times <= 0)
    return logs[..., None].clip(low, high) - nearest


def intervals(values: Any, recording: Any) -> tuple[Any, Any]:
    """Return a time that each row is known to have passed, and the one by which it had the event.

    ``recording`` has a step, and an earliest time. An event that is recorded at 0 happened in the
    first half step. One at t happened in the step before, and after the earliest time. Tied times
    therefore cannot make the likelihood infinite. A censored row has t twice.
    """
    is_event, step, earliest = values >= 0, recording[..., 0], recording[..., 1]
    end = abs(values) + is_event * (values <= 0) * step / 2
    start = end - is_event * (_LEAST_WIDTH * end).clip(step, np.inf)
    return start.clip(earliest * (values > earliest), np.inf), end


def _odds(parameters: Any, times: Any, pieces: Any) -> Any:
    h = (parameters[..., 2:-1] * lengths(times, pieces)).sum(axis=-1)
    return parameters[..., 1] * np.exp(
        (parameters[..., 0] * h - parameters[..., -1]).clip(-690, 650)
    )


def cumulative_hazard(parameters: Any, times: Any, pieces: Any) -> Any:
    """Return -log S."""
    return np.log1p(_odds(parameters, times, pieces)) / parameters[..., 1]


def log_likelihood(parameters: Any, values: Any, pieces: Any, recording: Any) -> Any:
    """Return log S for a censored time, and for an event the mean density over its interval."""
    (start, end), tail = intervals(values, recording), parameters[..., 1]
    before, after = (_odds(parameters, times, pieces) for times in (start, end))
    chance = -np.expm1(-np.log1p((after - before) / (1 + before)) / tail)
    density = np.log(chance.clip(LOWEST, 1)) - np.log((end - start).clip(LOWEST, np.inf))
    return (values >= 0) * density - np.log1p(before) / tail


def time_at(parameters: Floats, hazard: Floats | float, pieces: Floats) -> Floats:
    """Undo `cumulative_hazard`."""
    (low, high, _), slopes, tail = pieces, parameters[..., 2:-1], parameters[..., 1]
    z = tail * hazard + np.log(-np.expm1(-tail * hazard) / tail)
    h, starts = (z + parameters[..., -1]) / parameters[..., 0], np.r_[high[0], low[1:]]
    gone = (h[..., None] - slopes @ lengths(np.exp(starts), pieces).T) / slopes
    logs = starts[0] + gone.clip(low - starts, high - starts).sum(axis=-1)
    return np.asarray(np.exp(logs.clip(-_FARTHEST, _FARTHEST)))
