"""A chain's ramps and levels' effects, and the table's columns as their updates read them.

Rows that agree in all of a column's features fall into one *bin*. The column's effects, and every
root split on it, are constant within a bin, so an update needs only the bins' sums.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.effects import SPREAD_PRIOR, Effects, Ramps
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.bitsets import aligned, copy
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import accepts
from pymc_forest.samplers.additive.parts import Parts

MOST_ROOTS = 16  # the root splits that move together with a column's ramps
_SCALE_STEPS = 3


@by_reference
class Layout(NamedTuple):
    """The columns that have ramps, or that a cluster column settles. Chains share it."""

    bin: np.ndarray  # (column, position)
    start: Ints  # (column + 1,) its first bin
    example: Ints  # (bin,) the position of one of its rows
    features: Ints  # (column, 2) its first feature, and the one after its last
    ramps: Ints  # (column, 2) the same for its ramps
    values: Floats  # (a column's ramp, bin)
    ramp_scale: Ints  # (ramp,)
    share: Floats  # (feature,) of the rows that have it
    level: np.ndarray  # (cluster column, position) its place among that column's levels
    level_start: Ints  # (cluster column + 1,)
    level_example: Ints  # (level,) the position of one of its rows, or -1
    # (cluster column, column) and (cluster column, cluster column): whether all rows of a level
    # agree in the other
    settles: Bools
    settles_levels: Bools

    @staticmethod
    def of(effects: Effects, column: Ints, data: Data, positions: Ints) -> "Layout":
        """Read the features' bits. ``column`` has each feature's column."""
        width, starts = len(data.weight), effects.level_starts

        def answers(first: int, end: int) -> Bools:
            bits = np.unpackbits(data.features[first:end].view(np.uint8), axis=1, bitorder="little")
            return bits.T.view(bool)

        level, level_example = np.zeros((len(starts) - 1, width), np.int32), np.full(starts[-1], -1)
        for place, (first, size) in enumerate(effects.clusters):
            alone = effects._replace(clusters=np.array([[0, size]]))
            level[place] = alone.places(answers(first, _end_of(column, first)))[:, 0]
            level_example[starts[place] + level[place, positions]] = positions
        peers = level_example[starts[:-1, None] + level[:, positions]]  # a row of each row's level

        def is_settled(bins: np.ndarray) -> Bools:
            return np.asarray((bins[peers] == bins[positions]).all(axis=1))

        bins, examples, features, ramps, values, settles = [], [], [], [], [], []
        for first in np.flatnonzero(np.diff(column, prepend=-1)).tolist():
            span = first, _end_of(column, first)
            own = slice(*np.searchsorted(effects.ramps.first, span))
            if own.stop == own.start and not len(level):
                continue
            found, example = _bins(X := answers(*span), positions)
            if own.stop > own.start or is_settled(found).any():
                fields: list[np.ndarray] = [field[own] for field in effects.ramps]
                some = Ramps(*fields)
                values.append(some._replace(first=some.first - first).values(X[example]).T)
                bins.append(found)
                examples.append(example)
                features.append(span)
                ramps.append((own.start, own.stop))
                settles.append(is_settled(found))
        start = np.cumsum([0, *map(len, examples)])
        table = np.zeros((max(map(len, values), default=0), start[-1]))
        for at, block in zip(start, values, strict=False):
            table[: len(block), at : at + block.shape[1]] = block
        return Layout(
            bin=np.array(bins, np.int32).reshape(len(bins), width),
            start=start,
            example=np.concatenate([np.zeros(0, np.int64), *examples]),
            features=np.array(features, np.int64).reshape(-1, 2),
            ramps=np.array(ramps, np.int64).reshape(-1, 2),
            values=table,
            ramp_scale=effects.ramps.scale,
            share=np.bitwise_count(data.features).sum(axis=1) / max(len(positions), 1),
            level=level,
            level_start=starts,
            level_example=level_example,
            settles=np.array(settles, bool).reshape(len(bins), len(level)).T.copy(),
            settles_levels=np.array([*map(is_settled, level)], bool)
            .reshape(2 * [len(level)])
            .T.copy(),
        )


def _end_of(column: Ints, feature: int) -> int:
    return int(np.searchsorted(column, column[feature], "right"))


def _bins(answers: Bools, positions: Ints) -> tuple[Ints, Ints]:
    """Return each position's bin, and a position in each bin."""
    packed = np.ascontiguousarray(np.packbits(answers[positions], axis=1))
    patterns = packed.view(f"V{packed.shape[1]}")[:, 0]
    _, example, found = np.unique(patterns, return_index=True, return_inverse=True)
    bins = np.zeros(len(answers), np.int64)
    bins[positions] = found
    return bins, positions[example]


@by_reference
class Coefficients(NamedTuple):
    """The variables of the effects. Each array has a leading axis of the predicted sums."""

    ramp: Floats  # (sum, ramp)
    log_scale: Floats  # (sum, scale)
    scale_prior: Floats  # (sum, scale, 2)
    level: Floats  # (sum, level)
    log_spread: Floats  # (sum, cluster column)
    spread_prior: Floats  # (sum, 2)
    stride: Floats  # (sum, cluster column) the share of a full step that its levels take

    @staticmethod
    def of(effects: Effects, held: Mapping[str, Floats]) -> "Coefficients":
        """Share the memory of a state's variables."""
        usual = np.log(effects.usual)[:, None] * [1, 0]

        def view(role: str) -> Floats:
            return held[role].reshape(len(usual), -1) if role in held else np.zeros((len(usual), 0))

        return Coefficients(
            ramp=view("ramp"),
            log_scale=view("ramp_scale"),
            scale_prior=effects.scale_prior + usual[:, None],
            level=view("level_effect"),
            log_spread=view("level_spread"),
            spread_prior=SPREAD_PRIOR + usual,
            stride=np.ones_like(view("level_spread")),
        )


@by_reference
class Room(NamedTuple):
    """Working memory. A *direction* is a ramp, or a step that some trees make at their root."""

    sums: Floats  # (5, bin or level) of the precisions, of the slopes, a change, and spare room
    directions: Floats  # (direction, bin)
    prior: Floats  # (2, direction) the prior's precision and slope along each
    matrix: Floats  # (direction, direction)
    step: Floats  # (2, direction) how far to go along each, and spare room
    roots: Ints  # (2, root) the features of the steps, and how many trees make each
    level_precision: Floats  # (level,) of its effect's prior, as a mixture of Normals

    @staticmethod
    def blank(layout: Layout) -> "Room":
        """Make room for any column of a layout."""
        most = len(layout.values) + MOST_ROOTS
        size = max([1, *np.diff(layout.start), *np.diff(layout.level_start)])
        return Room(
            sums=aligned(5, size),
            directions=aligned(most, size),
            prior=np.zeros((2, most)),
            matrix=np.zeros((most, most)),
            step=np.zeros((2, most)),
            roots=np.zeros((2, MOST_ROOTS), np.int64),
            level_precision=np.zeros(layout.level_start[-1]),
        )


@kernel
def add_effects(parts: Parts, layout: Layout, own: Coefficients, room: Room) -> None:
    """Compute the offsets afresh."""
    for part in range(len(parts.given)):
        offset, at = parts.offset[part], part - len(parts.given) + len(own.ramp)
        copy(parts.given[part], offset)
        for column in range(len(layout.bin) * (at >= 0)):
            ramps = own.ramp[at, layout.ramps[column, 0] : layout.ramps[column, 1]]
            add_ramps(layout, column, ramps, room.sums[2], offset)
        for column in range(len(layout.level) * (at >= 0)):
            spread_out(own.level[at, layout.level_start[column] :], layout.level[column], offset)


@routine
def add_ramps(layout: Layout, column: int, coefficients: Floats, room: Floats, out: Floats) -> None:
    """Add a column's ramps to each row."""
    first, end = layout.start[column], layout.start[column + 1]
    combine(layout.values, first, coefficients, room[: end - first])
    spread_out(room, layout.bin[column], out)


@routine
def combine(lines: Floats, first: int, factors: Floats, out: Floats) -> None:
    """Write the sum of some lines, each times a factor, from their ``first`` entries on."""
    for place in range(out.size):
        out[place] = 0
    for line in range(factors.size):
        factor, values = factors[line], lines[line, first:]
        for place in range(out.size):
            out[place] += factor * values[place]


@routine
def spread_out(values: Floats, bins: np.ndarray, out: Floats) -> None:
    """Add to each row its bin's value."""
    for row in range(out.size):
        out[row] += values[np.uint32(bins[row])]


@routine
def gather(precision: Floats, slope: Floats, bins: np.ndarray, size: int, sums: Floats) -> None:
    """Write the first two lines of the sums, for so many bins."""
    precisions, slopes = sums[0], sums[1]
    for place in range(size):
        precisions[place] = slopes[place] = 0
    for row in range(bins.size):
        precisions[np.uint32(bins[row])] += precision[row]
        slopes[np.uint32(bins[row])] += slope[row]


@routine
def step_log_scale(
    rng: Generator, log_scale: float, prior: Floats, size: int, squares: float
) -> float:
    """Return a new scale ℓ for so many Normals with a sum of squares S:

    log density = log prior - size ℓ - S e^-2ℓ / 2
    """
    for _ in range(_SCALE_STEPS):
        step = 1.7 * rng.standard_normal() / math.sqrt(size)
        misfit = squares * math.exp(-2 * log_scale) * math.expm1(-2 * step) / 2
        if accepts(rng, scale_ratio(log_scale, prior, step) - size * step - misfit):
            log_scale += step
    return log_scale


@inline
def scale_ratio(log_scale: float, prior: Floats, step: float) -> float:
    """Return the change in the log prior, for a step in a scale's logarithm."""
    return float(-step * (log_scale - prior[0] + step / 2) / prior[1] ** 2)
