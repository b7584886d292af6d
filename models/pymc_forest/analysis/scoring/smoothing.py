"""Pareto-smoothed importance weights for many rows at once. They equal ArviZ's, row by row.

The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024): a row's largest weights give
way to the quantiles of a generalised Pareto distribution, fitted as by Zhang and Stephens (2009).
ArviZ smooths one row at a time, with which leave-one-out takes nearly four times as long.
"""

import math

import numpy as np

from pymc_forest.kernels.arrays import Floats

_ROWS = 32  # at a time, so that the work stays in the cache
_PRIOR_DRAWS, _PRIOR_SHAPE = 10, 0.5  # the shape is drawn towards this, as if by so many draws
_FACTORS = 8  # multiplied before a logarithm is taken


def left_out_weights(
    log_p: Floats, left_out: Floats, efficiency: float = 1.0
) -> tuple[Floats, Floats]:
    """Return the weights (draw, row) that take each row out of the posterior, and its Pareto k.

    ``left_out`` is how much of each row's weight goes. k is NaN if the likelihood is the same in
    every draw, so that the score is exact, and infinite if no tail can be fitted.
    """
    draws, rows = log_p.shape
    tail = int(3 * math.sqrt(draws / efficiency) if draws * efficiency > 225 else draws / 5)
    weights, k = np.empty((rows, draws)), np.empty(rows)
    for start in range(0, rows, _ROWS):
        part = slice(start, start + _ROWS)
        own = np.multiply(log_p[:, part].T, -left_out[part, None], weights[part])
        own -= own.max(axis=1, keepdims=True)
        constant = own.min(axis=1) > -1e-12
        k[part] = np.where(constant, np.nan, _smooth(np.exp(own, out=own), tail))
        own /= own.sum(axis=1, keepdims=True)
    return weights.T, k


def greatest_k(draws: int) -> float:
    """Return the Pareto k above which so many draws' weights cannot be relied on."""
    return min(1 - 1 / math.log10(draws), 0.7)


def _smooth(weights: Floats, tail: int) -> Floats:
    """Replace the largest of each line's weights, which are at most 1. Return the shapes."""
    lines = np.arange(len(weights))[:, None]
    top = np.argpartition(weights, -tail - 1)[:, -tail - 1 :]
    top = top[lines, weights[lines, top].argsort()]
    cutoff, largest = np.hsplit(weights[lines, top], [1])
    with np.errstate(all="ignore"):
        shape, scale = _fit_pareto(largest - cutoff)
        chance = (np.arange(tail) + 0.5) / tail
        smooth = cutoff + scale * np.expm1(-shape * np.log1p(-chance)) / shape
    fitted = np.isfinite(shape) & (scale > 0)
    weights[lines, top[:, 1:]] = np.where(fitted, np.minimum(smooth, 1), largest)
    return np.where(fitted, shape, np.inf)[:, 0]


def _fit_pareto(excess: Floats) -> tuple[Floats, Floats]:
    """Return the shape and scale (line, 1) of sorted lines, or NaN if a quarter of one is tied.

    With θ = -shape / scale, the best shape is the mean of log(1 - θx). θ is averaged over a grid,
    by the likelihood that this gives.
    """
    size = excess.shape[1]
    points, quartile = 30 + math.isqrt(size), excess[:, [max(0, int(size / 4 - 0.5))]]
    steps = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    grid = 1 / excess[:, -1:] + steps / (3 * np.where(quartile > excess[:, :1], quartile, np.nan))
    shapes = _sum_of_logs(1 - excess.T[:, :, None] * grid) / size
    profile = size * (np.log(-grid / shapes) - shapes)
    chance = np.exp(profile - profile.max(axis=1, keepdims=True))
    theta = np.average(grid, axis=1, weights=chance, keepdims=True)
    shape = np.log1p(-theta * excess).mean(axis=1, keepdims=True)
    return (size * shape + _PRIOR_DRAWS * _PRIOR_SHAPE) / (size + _PRIOR_DRAWS), -shape / theta


def _sum_of_logs(factors: Floats) -> Floats:
    """Sum logarithms along the first axis, while taking few of them."""
    runs = range(0, len(factors), _FACTORS)
    total = np.log([factors[start : start + _FACTORS].prod(axis=0) for start in runs]).sum(axis=0)
    return np.asarray(total if not np.isinf(total).any() else np.log(factors).sum(axis=0))
