"""Choose a sum's ramps from the training rows: lines for numbers, and steps for large effects."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from pymc_forest.arguments import DIGITS
from pymc_forest.families.base import Family
from pymc_forest.families.response import Response
from pymc_forest.graphs.effects import Ramps, number_at
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.specs.lines import Line, plain_slopes
from pymc_forest.specs.problem import Problem

# The mean and standard deviation of the logarithm of a step's scale, in a sum's usual scales.
_STEP = float(np.log(2.0)), 1.5
_LEAST_ROWS = 5  # on either side of a step
_MOST_STEPS, _CANDIDATES = 16, 48  # features that are chosen, and that are tried
_LARGE, _CERTAIN = 1.5, 5.0  # a step's height, in the noise's standard deviations and in its own
_BLOCK_ROWS, _SEARCHED_ROWS, _MOST_FLAGS = 4096, 20_000, 2000

type _Ramp = tuple[int, int, int, float, float, float, float]  # as `Ramps` has them


def scores_of(family: Family, response: Response) -> Floats:
    """Return centred outcomes (row, quantity). Numbers become the Normal scores of their ranks."""
    from scipy.stats import rankdata

    signal = response.values[:, None] if family.is_ordered else family.signal(response)[0]
    if family.is_ordered or not family.classes:
        signal = ndtri(rankdata(signal, axis=0) / (len(signal) + 1))
    return np.asarray(signal - signal.mean(axis=0))


def effects_of(
    problem: Problem, weights: Floats, feature: Floats, has_link: bool
) -> dict[str, Any]:
    """Return the fields of a `SumPlan` for the columns and features of some prior weight.

    A sum ``has_link`` unless it is the mean itself.
    """
    is_open = weights[column := problem.column] > 0
    clusters = [own for own in problem.features.numbered if is_open[own[0]]]
    fields: dict[str, Any] = {"clusters": np.array(clusters, np.int64).reshape(-1, 2)}
    if problem.training is None:
        return fields
    (X, response), priors = problem.training, list[tuple[float, float]]()
    ramps: list[_Ramp] = []
    feature = feature.copy()
    for first, _ in problem.features.numbered:  # trees read these as groups, but X has digits there
        feature[first : first + DIGITS] = 0
    # The rough regression sees each row as often as it is repeated.
    ends = response.repeats.cumsum()
    few = np.searchsorted(ends, np.arange(0, ends[-1], _stride(ends[-1])), "right")
    lines = {
        first: line
        for first in problem.features.ruled
        if is_open[first] and (line := Line.of(number_at(X, first), response.weights))
    }
    flags = np.flatnonzero((feature > 0) & ~np.isin(column, column[list(lines)]))[:_MOST_FLAGS]
    own = scores_of(problem.family, response.copies(few)), X[np.ix_(few, flags)]
    marks = plain_slopes(list(lines.values()), few, *own, has_link) if lines else []
    for (first, line), found in zip(lines.items(), marks, strict=True):
        for shapes, prior in line.ramps(found, has_link, len(lines)):
            ramps += [(first, DIGITS, len(priors), *shape) for shape in shapes]
            priors.append(prior)
    for first in _steps(X, scores_of(problem.family, response), _as_ramps(ramps), feature > 0):
        ramps.append((first, 1, len(priors), 0, 1, response.average(X[:, first]), 1))
        priors.append(_STEP)
    every = _as_ramps(sorted(ramps, key=lambda ramp: ramp[0]))
    return fields | {
        "ramp_source": np.column_stack(every[:3]),
        "ramp_shape": np.column_stack(every[3:]),
        "ramp_scale_prior": np.reshape(priors, (-1, 2)),
    }


def _stride(rows: float) -> int:
    """Return the n for which every n-th of so many rows are few enough to search."""
    return int(rows // _SEARCHED_ROWS) + 1


def _as_ramps(ramps: list[_Ramp]) -> Ramps:
    fields = np.reshape(ramps, (-1, len(Ramps._fields))).T.astype(float)
    return Ramps(*fields[:3].astype(np.int64), *fields[3:])


def _steps(X: Bools, scores: Floats, lines: Ramps, allowed: Bools) -> list[int]:
    """Pick features whose effect is far larger than the noise, one after another.

    Small trees would need many leaves for such an effect, and noise that varies would sooner take
    the rows for noisy ones.
    """
    rows = len(X)
    if not rows or not allowed.any():
        return []
    blocks = [slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS)]

    def design(part: slice) -> Floats:
        return np.hstack([np.ones((len(X[part]), 1)), lines.values(X[part])])

    # What the lines leave unexplained, after a ridge regression on them.
    few = slice(None, None, _stride(rows))
    known = design(few)
    ridge = known.T @ known + np.eye(known.shape[1])
    slopes = np.linalg.solve(ridge, known.T @ scores[few])
    left = np.vstack([scores[part] - design(part) @ slopes for part in blocks])
    # One pass over all the features finds the candidates.
    single, count = left.astype(np.float32), X.sum(axis=0)
    sums = np.sum([single[part].T @ X[part].astype(np.float32) for part in blocks], axis=0)
    spread = (count * (1 - count / rows)).clip(0.5)
    is_large = np.abs(sums).max(axis=0) / spread > _LARGE / 3 * left.std(axis=0).min()
    strength = (sums**2).max(axis=0) / spread * (allowed & is_large)
    strength *= np.minimum(count, rows - count) >= _LEAST_ROWS
    tried = np.argsort(-strength, kind="stable")[: min(_CANDIDATES, np.count_nonzero(strength))]
    # Take the most certain candidate, project it out of the residuals and the others, and repeat.
    free, chosen = X[:, tried] - count[tried] / rows, list[int]()
    while len(chosen) < min(_MOST_STEPS, len(tried)):
        squares = (free**2).sum(axis=0).clip(0.5)[:, None]
        heights = free.T @ left / squares
        noise = np.sqrt((((left**2).sum(axis=0) - heights**2 * squares) / rows).clip(1e-12))
        certainty = np.abs(heights) / noise * np.sqrt(squares) * (np.abs(heights) > _LARGE * noise)
        if certainty.max() < _CERTAIN:
            break
        chosen.append(best := int(certainty.max(axis=1).argmax()))
        left = left - np.outer(free[:, best], heights[best])
        free = free - np.outer(free[:, best], free[:, best] @ free / squares[best])
    return sorted(set(tried[chosen].tolist()))
