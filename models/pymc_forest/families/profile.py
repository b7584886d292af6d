"""The shape of noise that is far from Normal, as the quantiles of some held-out errors.

A Normal likelihood finds the right means whatever the noise's shape, but its own quantiles may be
far off. A profile replaces them. It has a distribution for each of a few ranges of the mean, and a
row mixes the two that are nearest to its own mean. Each has a mean of 0, so it moves no prediction.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from pymc_forest.errors import InputError
from pymc_forest.families.response import weighted_quantiles
from pymc_forest.kernels.arrays import Floats

_ROWS_A_RANGE, _MOST_RANGES = 200, 8
_KNOTS = 11  # at evenly spaced Normal scores
# Beyond the outer knots lie so many rows, or at most such a share. Only their mean is kept, so that
# a saved fit does not tell the most extreme outcome.
_TAIL_ROWS, _MOST_TAIL = 5, 0.25
_FARTHEST = 9.0  # a Normal score, up to which the tails go on in straight lines
_LEAST_SLOPE = 0.01  # of an error by its Normal score, so that ties leave a density


@dataclass(frozen=True)
class NoiseProfile:
    """Errors in standard deviations, as piecewise linear functions of a standard Normal score."""

    centres: tuple[float, ...]  # (range,) the typical mean in each
    scores: tuple[float, ...]  # (knot,)
    errors: tuple[tuple[float, ...], ...]  # (range, knot)

    def __post_init__(self) -> None:
        for name in ("centres", "scores"):
            object.__setattr__(self, name, tuple(map(float, getattr(self, name))))
        object.__setattr__(self, "errors", tuple(tuple(map(float, own)) for own in self.errors))
        rising = self.centres, self.scores, *self.errors
        if np.shape(self.errors) != (len(self.centres), len(self.scores)) or not all(
            np.isfinite(own).all() and (np.diff(own) > 0).all() for own in rising
        ):
            raise InputError("The quantiles of the noise are not finite and in order.")

    @classmethod
    def of(cls, means: Floats, errors: Floats, weights: Floats) -> Self:
        """Learn it from rows whose errors are in standard deviations."""
        from scipy.stats import norm

        rows = float(weights.sum() ** 2 / (weights @ weights))
        count = int(np.clip(rows // _ROWS_A_RANGE, 1, _MOST_RANGES))
        centres = np.unique(weighted_quantiles(means, (np.arange(count) + 0.5) / count, weights))
        tail = min(_TAIL_ROWS * count / rows, _MOST_TAIL)
        inner = np.linspace(1, -1, _KNOTS) * ndtri(tail)
        # How far the last score is beyond the last knot, over how far the average one in a tail is.
        reach = (_FARTHEST - inner[-1]) / (norm.pdf(inner[-1]) / tail - inner[-1])
        scores, lines = np.r_[-_FARTHEST, inner, _FARTHEST], []
        for own in np.eye(len(centres)):
            share = weights * np.interp(means, centres, own)  # of each row, in this range
            knots = weighted_quantiles(errors, ndtr(inner), share)
            beyond = np.c_[errors - knots[0], errors - knots[-1]].clip([-np.inf, 0], [0, np.inf])
            ends = knots[[0, -1]] + reach * np.average(beyond, 0, share) / tail
            line = np.r_[ends[0], knots, ends[1]] + _LEAST_SLOPE * scores
            lines.append(line - _moment(scores, line, 1))
        return cls(tuple(centres), tuple(scores), tuple(map(tuple, lines)))

    def standardised(self, by_range: bool) -> Self:
        """Scale it to a variance of 1: in each range of the mean, or else over all of them."""
        variances = self._variances if by_range else self._variances.mean(keepdims=True)
        errors = np.array(self.errors) / np.sqrt(variances)[:, None]
        return type(self)(self.centres, self.scores, tuple(map(tuple, errors)))

    @cached_property
    def _variances(self) -> Floats:
        return np.array([_moment(self.scores, own, 2) for own in self.errors])

    def variance(self, means: Floats) -> Floats:
        """Return the variances of the errors of rows that have these means."""
        return np.asarray(np.interp(means, self.centres, self._variances))

    def cdf(self, means: Floats, errors: Floats) -> Floats:
        """Return the probabilities of errors no larger than these."""
        # Laid end to end, all the ranges' errors are one rising line, which takes one search.
        far, place = 2 * np.abs(self.errors).max(), self._place(means)
        knots = np.pad(self.errors, [(0, 0), (1, 1)], constant_values=(-far, far))
        knots += 3 * far * np.arange(len(knots))[:, None]
        scores = np.tile(np.pad(self.scores, 1, "edge"), len(knots))
        first = np.floor(place)
        at = errors.clip(-far, far) + 3 * far * first
        own, next_ = (ndtr(np.interp(x, knots.ravel(), scores)) for x in (at, at + 3 * far))
        return np.asarray(own + (place - first) * (next_ - own))

    def _place(self, means: Floats) -> Floats:
        """Return the number of the range, with a fraction for a mean between two."""
        return np.asarray(np.interp(means, self.centres, np.arange(len(self.centres))))

    def draw(self, means: Floats, rng: Generator) -> Floats:
        """Draw an error for each mean."""
        chosen = np.floor(self._place(means) + rng.random(means.shape))
        errors = rng.standard_normal(means.shape)
        for at, own in enumerate(self.errors):
            errors[chosen == at] = np.interp(errors[chosen == at], self.scores, own)
        return errors


def _moment(
    scores: Floats | tuple[float, ...], errors: Floats | tuple[float, ...], n: int
) -> float:
    grid = np.linspace(-_FARTHEST, _FARTHEST, 3601)
    return float(np.average(np.interp(grid, scores, errors) ** n, weights=np.exp(-(grid**2) / 2)))
