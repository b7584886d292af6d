"""The ramps of the columns of numbers and dates, and the priors of their slopes.

Within the training range it hardly matters whether the trees or a ramp make a slope. Beyond it only
the ramp goes on. Under a prior that expects no slope, the trees would keep much of even a plain
one. So a rough regression first says which slopes are plain, and those get a wider prior.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.families.response import weighted_quantiles
from pymc_forest.kernels.arrays import Bools, Floats, Ints

# The mean and standard deviation of the logarithm of a slope's scale, in a sum's usual scales for
# one standard deviation of its column. Under the first most are negligible, and any can be large.
# It is for one line. Several share its variance, or columns of noise would add up.
_FAINT, _PLAIN = (float(np.log(0.02)), 1.5), (float(np.log(0.5)), 1.0)
_FAINT_PIECE = 1.0  # a faint piece's standard deviation, under a link or where there may be a jump
_CERTAIN = 3.0  # standard errors, for the slope of one line to be plain; more among many
_LIKELY = 2.0  # the same for a piece, once the column plainly curves
_PIECES, _GRAIN = 5, 16  # knots are rounded to so many steps, so that none is a row's own value
_TAIL, _LONG = 0.01, 0.35  # a share of the rows, and its length beside that of the others' range
_COARSE_GRAIN = 64  # the same for the ends of the range, which are single rows'
_BEND = 0.5  # the slope's change beyond the range, in the scale of the outermost piece
_END = 2**DIGITS  # of a ruler
_FLAGS = 100  # other features whose effects the regression first takes out

type Shape = tuple[float, float, float, float]  # the last four fields of `Ramps`
type Group = tuple[list[Shape], tuple[float, float]]  # ramps, and the prior of their one scale
type _Span = tuple[float, float, float]  # a ramp's ends, and its size in its group's scale


class Sighting(NamedTuple):
    """What the rough regression says of one column."""

    plain: Bools  # the line, and then each piece
    may_jump: bool  # whether one jump explains it as well, which the pieces should not mimic


class Line(NamedTuple):
    """One column's training rows."""

    numbers: Ints  # on its ruler, or 0 if missing
    weights: Floats  # 0 if missing
    knots: list[float]  # the first and the last are where the line stops

    @classmethod
    def of(cls, numbers: Ints, weights: Floats) -> Self | None:
        """Put knots between fifths of the rows. A column of nearly one value has no line."""
        if not (is_known := numbers > 0).any():
            return None
        first, last = _ends(numbers[is_known], own := weights[is_known])
        numbers = numbers.clip(first, last) * is_known
        known, shares = numbers[is_known], np.arange(1, _PIECES) / _PIECES
        knots = np.unique(np.round(weighted_quantiles(known, shares, own) / _GRAIN) * _GRAIN)
        inside = (knots > known.min() + _GRAIN) & (knots < known.max() - _GRAIN)
        line = cls(numbers, weights * is_known, [first, *knots[inside].tolist(), last])
        return line if line.unit >= 1 else None

    @property
    def unit(self) -> float:
        """The numbers' standard deviation."""
        middle = np.average(self.numbers, weights=self.weights)
        return float(np.sqrt(np.average((self.numbers - middle) ** 2, weights=self.weights)))

    @property
    def pieces(self) -> list[tuple[float, float]]:
        """The ends of each piece."""
        return list(pairwise(self.knots))

    def design(self, rows: Ints) -> Floats:
        """Return (row, piece), centred."""
        numbers = self.numbers[rows, None]
        values = numbers.clip(*np.transpose(self.pieces)) * (numbers > 0)
        return np.asarray((values - values.sum(0) / max(np.sum(numbers > 0), 1)) * (numbers > 0))

    def ramps(self, found: Sighting, has_link: bool, lines: int) -> Iterator[Group]:
        """Yield the ramps that share a scale: the whole line, each outer piece, and the inner ones.

        The data can then switch off the slope at one end, and leave the rest of the curve as it is.
        The model has so many ``lines``.

        Each outer piece has a second ramp beyond the range, which no data reach: a slope that has
        changed may change again. But if the sum ``has_link``, such as a log, a few steep draws
        would swamp the mean. Then there is no such ramp, and a faint slope ends one range further.
        """
        known, unit, (start, *_, stop) = self.numbers[self.numbers > 0], self.unit, self.knots
        least, most = np.round(np.array([known.min(), known.max()]) / _COARSE_GRAIN) * _COARSE_GRAIN

        def group(is_plain: bool, spread: float, ramps: list[_Span]) -> Group:
            shapes = []
            for low, high, size in ramps:
                if has_link and not is_plain:
                    low, high = max(low, 2 * least - most), min(high, 2 * most - least)
                centre = np.average(self.numbers.clip(low, high), weights=self.weights)
                shapes.append((low, high, float(centre), unit / size))
            return shapes, _PLAIN if is_plain else (_FAINT[0] - np.log(lines) / 2, spread)

        yield group(found.plain[0], _FAINT[1], [(start, stop, 1)])
        if len(self.pieces) == 1:
            return
        first, *inner, last = ((low, high, 1.0) for low, high in self.pieces)
        below = [(0, least, _BEND)] if start == 0 and not has_link else []
        above = [(most, _END, _BEND)] if stop == _END and not has_link else []
        spread = _FAINT_PIECE if has_link or found.may_jump else _FAINT[1]
        yield group(found.plain[1], spread, [first, *below])
        yield group(found.plain[-1], spread, [last, *above])
        if inner:
            yield group(bool(found.plain[2:-1].any()), spread, inner)


def _ends(numbers: Ints, weights: Floats) -> tuple[int, int]:
    """Return where the lines stop: nowhere, but for a long, thin tail.

    The few rows there cannot show that a slope goes on, and are often of another kind.
    """
    low, high = weighted_quantiles(numbers, [_TAIL, 1 - _TAIL], weights)
    long = _LONG * (high - low)
    first = low // _GRAIN * _GRAIN if low - numbers.min() > long else 0
    last = -(-high // _GRAIN) * _GRAIN if numbers.max() - high > long else _END
    return int(first), int(last)


def plain_slopes(
    lines: Sequence[Line], rows: Ints, scores: Floats, flags: Bools, has_link: bool
) -> list[Sighting]:
    """Mark each column's line if that is straight and plain, and else its pieces that are plain.

    ``scores`` (row, quantity) and ``flags`` (row, feature) are of the ``rows`` only. The columns
    are fitted one after another, the strongest first, so that of two alike one gets the slope.
    If the sum ``has_link``, a steep piece can swamp a sharp rule or a mean, so needs more evidence.
    """
    count = flags.sum(axis=0)
    sums = scores.T.astype(np.float32) @ flags.astype(np.float32)
    strength = (sums**2).max(axis=0) / (count * (1 - count / len(flags))).clip(0.5)
    some = flags[:, np.argsort(-strength, kind="stable")[: min(_FLAGS, len(flags) // 10)]]
    left = scores - _regressed(some - some.mean(axis=0), scores)[0]
    designs, fits, shares = [line.design(rows) for line in lines], {}, {}
    for at in np.argsort([-np.square(_regressed(own, left)[0]).sum() for own in designs]).tolist():
        fitted, *fits[at] = _regressed(designs[at], left)
        shares[at], left = left, left - fitted
    free = len(left) / max(len(left) - some.shape[1] - sum(own.shape[1] for own in designs), 1)
    noise, marks = np.sqrt(free * left.var(axis=0)).clip(1e-6), []
    certainty = np.sqrt(_CERTAIN**2 + 2 * np.log(len(lines)))
    for at, design in enumerate(designs):
        (slopes, variance), length = fits[at], design.sum(axis=1)
        # The whole line's slope is an average of the pieces'.
        line, each = length @ design / max(float(length @ length), 1), np.eye(design.shape[1])
        asked = np.vstack([line, each, each - line])
        errors = np.sqrt(np.einsum("ap,pq,aq->a", asked, variance, asked).clip(1e-18))
        sizes = (np.abs(asked @ slopes) / (errors[:, None] * noise)).max(axis=1)
        whole, _, turns = np.split(sizes > certainty, [1, 1 + len(each)])
        pieces = sizes[1 : 1 + len(each)] > (certainty if has_link else _LIKELY)
        if len(pieces) > 2 and not has_link:  # a slope beside an end may well go on to it
            pieces[[0, -1]] |= pieces[[1, -2]]
        may_jump = _is_step(lines[at].numbers[rows], design, shares[at] / noise)
        is_curve = turns.any() and not may_jump
        marks.append(Sighting(np.r_[whole & ~turns.any(), pieces & is_curve], may_jump))
    return marks


def _is_step(numbers: Ints, design: Floats, values: Floats) -> bool:
    """Say whether one jump explains some values as well as the pieces do. Trees make that best.

    The values are in units of their noise, and each further piece is charged as by Akaike.
    """
    bins = np.unique(numbers, return_inverse=True)[1]
    below = np.bincount(bins).cumsum()[:-1]
    sums = np.array([np.bincount(bins, own - own.mean()).cumsum()[:-1] for own in values.T])
    jumps = (sums**2).sum(axis=0) / (below * (1 - below / len(bins)))
    charge = 2 * (design.shape[1] - 1) * values.shape[1]
    return bool(jumps.max(initial=0) + charge >= np.square(_regressed(design, values)[0]).sum())


def _regressed(design: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the fitted values, the slopes, and their covariance for a noise of 1."""
    variance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    slopes = variance @ (design.T @ values)
    return design @ slopes, slopes, variance
