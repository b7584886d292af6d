"""The components of a sum other than its trees. Each is a function of one column.

A *ramp* is a coefficient times a line that is flat outside two ends. A column of numbers has a
straight line, and a ramp for each fifth of its rows. The first and the last of those go on beyond
the training range, as the line does, and may bend there. A ramp on a single yes/no feature is a
step.

A column of many levels has an effect for each level, with a learned spread and heavy tails.

Both read a number that some of the features spell in binary digits. So whatever changes, shuffles
or stores a column's features does the same to its effects.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.special import stdtrit

from pymc_forest.arguments import DIGITS, FREEDOM
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.variables import LogNormal, Normal, StudentT, Values, Variable, constantly

# The mean and standard deviation of the logarithm of their spread, in a sum's usual scales.
SPREAD_PRIOR = float(np.log(0.25)), 1.5
_QUANTILES = 256  # of an unseen level's effect. Further out, a mean rate would hang on one draw.


def spelled(X: Any, first: Ints, digits: Ints | int = DIGITS) -> Any:
    """Return the numbers (row, number) that runs of features spell, the lowest digit first."""
    place = np.arange(DIGITS)
    used = place < np.broadcast_to(digits, first.shape)[:, None]
    return (X[:, first[:, None] + place * used] * (used << place).astype(np.int16)).sum(axis=-1)


def number_at(X: Any, first: int) -> Any:
    """Return the number (row,) that one column's digits spell, given its first feature."""
    return spelled(X, np.array([first]))[:, 0]


class Ramps(NamedTuple):
    """Some ramps, in the order of their features. Each array is (ramp,)."""

    first: Ints  # the first of the features that spell its number
    digits: Ints  # how many there are. Of more than one, all zeros mean that the value is missing.
    scale: Ints  # which of the variable ``ramp_scale`` its coefficient has
    low: Floats  # the ends, which like the next two are in units of the number
    high: Floats
    centre: Floats  # where it is 0, which is its mean over the training rows
    unit: Floats

    def values(self, X: Any) -> Any:
        """Return (row, ramp) what each coefficient is multiplied by."""
        first, at, source = np.unique(self.first, return_index=True, return_inverse=True)
        number = spelled(X, first, self.digits[at])[:, source]
        known = (number > 0) | (self.digits == 1)
        return known * (number.clip(self.low, self.high) - self.centre) / self.unit


class Effects(NamedTuple):
    """The ramps and the levels' effects of a model. Each predicted sum has its own coefficients."""

    ramps: Ramps
    scale_prior: Floats  # (scale, 2) the mean and standard deviation of a scale's logarithm
    clusters: Ints  # (cluster column, 2) its first feature, and how many level numbers it has
    usual: Floats  # (sum,) the scales in which the priors are given

    def __bool__(self) -> bool:
        return bool(len(self.ramps.first) or len(self.clusters))

    @property
    def level_starts(self) -> Ints:
        """Where each cluster column's levels start in ``level_effect``, and where the last end."""
        return np.cumsum([0, *self.clusters[:, 1]], dtype=np.int64)

    def variables(self) -> list[Variable]:
        """Declare the coefficients, each after its scale."""
        declared, sums, usual = list[Variable](), {"sum": len(self.usual)}, self.usual[:, None]
        if size := len(self.ramps.first):
            mean, sd = self.scale_prior.T
            axes = sums | {"ramp_scale_of": len(mean)}
            declared += [
                LogNormal("ramp_scale", axes, constantly(mean + np.log(usual), sd)),
                Normal(
                    "ramp",
                    sums | {"ramp_of": size},
                    lambda values: (0.0, values["ramp_scale"][:, self.ramps.scale]),
                ),
            ]
        if size := len(self.clusters):
            mean, sd = SPREAD_PRIOR
            column = np.arange(size).repeat(self.clusters[:, 1])
            declared += [
                LogNormal(
                    "level_spread", sums | {"cluster": size}, constantly(mean + np.log(usual), sd)
                ),
                StudentT(
                    "level_effect",
                    sums | {"cluster_level": len(column)},
                    lambda values: (FREEDOM, values["level_spread"][:, column]),
                ),
            ]
        return declared

    def places(self, X: Any) -> Any:
        """Return the places (row, cluster column) of rows' levels in ``level_effect``.

        A column's first place is that of a level never seen.
        """
        number = spelled(X, self.clusters[:, 0])
        return self.level_starts[:-1] + number * (number < self.clusters[:, 1])

    def total(self, X: Any, values: Values) -> Any:
        """Return what the effects add (row, sum), given one value of each variable."""
        parts = [self.ramps.values(X) @ values["ramp"].T] if len(self.ramps.first) else []
        if len(self.clusters):
            parts.append(values["level_effect"].T[self.places(X)].sum(axis=1))
        return sum(parts[1:], parts[0])


class EffectDraws(NamedTuple):
    """Draws of a model's effects."""

    effects: Effects
    values: Values  # (draw, ...) by role
    lines: Ints  # the draws in use

    def of_ramps(self, values: Floats, ramps: Any = slice(None)) -> Floats:
        """Return (line, sum, row), given `Ramps.values`."""
        own = self.values["ramp"][self.lines][..., ramps]
        added = own.reshape(-1, own.shape[-1]) @ values[:, ramps].T
        return np.asarray(added.reshape(*own.shape[:2], len(values)))

    def of_levels(self, X: np.ndarray, column: int) -> Floats:
        """Return a cluster column's effects (line, sum, row).

        The graph has one effect for all unseen levels. Here each has its own, from the same prior,
        which its number picks: so it is the same for all its rows, in whatever table they come.
        """
        first, size = self.effects.clusters[column]
        number, row = np.unique(number_at(X, first), return_inverse=True)
        unseen, every = (number == 0) | (number >= size), self.values["level_effect"]
        found = every[..., self.effects.level_starts[column] + number * ~unseen][self.lines]
        if unseen.any():
            # Draws come in pairs with opposite effects, so that every new level has the same mean.
            # The bits of a pair's first spread serve as its seed.
            spreads, is_second = self.values["level_spread"][..., column, None], self.lines % 2
            seeds = spreads[self.lines - is_second].view(np.uint64)
            picks = _scrambled(_scrambled(seeds) + number[unseen].astype(np.uint64)) % _QUANTILES
            signed = (1 - 2 * is_second)[:, None, None] * spreads[self.lines]
            found[..., unseen] = signed * _standard_effects()[picks]
        return np.asarray(found[..., row])

    def total(self, X: np.ndarray) -> Floats:
        """Return all the effects (line, sum, row)."""
        ramps, columns = self.effects.ramps, range(len(self.effects.clusters))
        parts = [self.of_ramps(ramps.values(X))] if len(ramps.first) else []
        parts += [self.of_levels(X, column) for column in columns]
        return sum(parts[1:], parts[0])


def _scrambled(keys: np.ndarray) -> np.ndarray:
    """Multiply by an odd number and fold the high half down, twice."""
    mixed = keys.astype(np.uint64)
    for _ in range(2):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return mixed


@cache
def _standard_effects() -> Floats:
    return np.asarray(stdtrit(FREEDOM, (np.arange(_QUANTILES) + 0.5) / _QUANTILES))
