"""Sums of the real outcomes, and of outcomes that the model draws, over groups of rows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from pymc_forest.analysis.columns import EncodedColumn
from pymc_forest.families.base import Family
from pymc_forest.families.response import sample_copies
from pymc_forest.features.quarters import QUARTERS
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.memory import require_memory
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Training
from pymc_forest.posterior.samples import CHECKED_ROWS

REPLICATES = 1000
BAND = (0.05, 0.95)
_PAIRED_COLUMNS = 50  # only so many of the first columns are tried for interactions


@dataclass(frozen=True, eq=False)
class CellSums:
    """Each array is (cell, replicate, shown quantity)."""

    observed: Floats
    replicated: Floats
    expected: Floats
    variance: Floats

    def __getitem__(self, cells: slice) -> Self:
        return type(self)(**{name: values[cells] for name, values in vars(self).items()})

    def total(self) -> Self:
        """Add the cells up into one."""
        return type(self)(**{name: v.sum(axis=0, keepdims=True) for name, v in vars(self).items()})

    def joined(self, marks: csr_array) -> Self:
        """Add the cells up into others. ``marks`` is (other, cell)."""
        shape = marks.shape[0], *self.observed.shape[1:]
        flat = {name: values.reshape(len(values), -1) for name, values in vars(self).items()}
        return type(self)(**{name: (marks @ v).reshape(shape) for name, v in flat.items()})

    def misfits(self, slack: float) -> tuple[Floats, Floats]:
        """Return (cell, replicate) squared standardised residuals: real, then replicated."""
        real, replicated = (
            ((counts - self.expected) ** 2 / (self.variance + slack)).sum(axis=2)
            for counts in (self.observed, self.replicated)
        )
        return real, replicated


@dataclass(frozen=True, eq=False)
class Tally:
    """All that the checks need to know of the replicates. Sums are in standard units."""

    levels: CellSums  # every column's levels, end to end
    level_rows: Ints  # (cell,)
    # (real or replicated, cell, replicate) the levels' squared residuals, of a number
    squares: Floats | None
    quarters: CellSums  # the quarters of the levels that hold several values
    quartered: Ints  # (cell,) their columns
    pairs: CellSums  # signed contrasts that pick out an interaction of two columns
    paired: Ints  # (cell, 2) those columns
    bins: CellSums  # rows grouped by each draw's own prediction
    bin_rows: Floats  # (cell, replicate, shown quantity)
    edges: Floats  # (cell + 1,)
    shapes: dict[str, Floats]  # (2, replicate) the real and the replicated mean of each
    rows: int
    origin: float
    unit: float
    slack: float  # keeps a cell whose outcomes are all but certain from swamping the others


def tally(
    predictor: Predictor,
    columns: list[EncodedColumn],
    training: Training,
    rng: Generator,
    *,
    joint: bool,
) -> Tally:
    """Replicate the checked rows, a block at a time. Few draws are each used several times.

    Unless ``joint``, there are no quarters and no pairs, and there is one bin.
    """
    checked, family = sample_copies(training.response, CHECKED_ROWS), predictor.plan.family
    features, response = training.features[checked], training.response.copies(checked)
    means = predictor.thinned(20).mean(features) * response.exposures[:, None]
    edges = family.bin_edges(means) if joint else np.array([-np.inf, np.inf])
    (origin, unit), shown = family.standard(response), family.shown
    predictor = predictor.taking(np.arange(REPLICATES) * len(predictor.picks) // REPLICATES)
    cells = _Cells.of(columns, features, training.quarters * joint)
    halves = np.column_stack([_half(c.plain(features)) for c in columns[:_PAIRED_COLUMNS]])
    first, second = np.triu_indices(halves.shape[1] * joint, 1)
    width = REPLICATES * len(shown)
    require_memory(
        64.0 * width * (cells.starts[-1] + len(cells.level) + len(first)),
        f"Checking {cells.starts[-1]:,} levels of {len(shown)} quantities",
        "Ignore some columns, or lower max_thresholds.",
    )
    size = len(edges) - 1
    # Unless some are censored, the real outcomes are the same beside every replicate.
    real_width = width if family.is_censored else len(shown)
    # Each holds the four fields of `CellSums`, with replicates and quantities on one last axis.
    fine, pairs, bins = (np.zeros((4, n, width)) for n in (len(cells.level), len(first), size))
    bin_rows = np.zeros(size * width)
    squares = None if family.predicts_chances else np.zeros((2, len(cells.level), REPLICATES))
    shapes: dict[str, Floats] = defaultdict(lambda: np.zeros((2, REPLICATES)))
    for part, block in predictor.distributions(features, response.exposure):
        mean, variance, outcomes = block.mean(), block.variance(), block.replicate(rng)
        both = np.stack([family.completed(block, response.values[part], rng), outcomes])
        for name, terms in _shapes(family, both, mean, variance).items():
            shapes[name] += terms.sum(axis=2) / len(response)
        standard = (
            *((v - origin) / unit for v in (*family.observed(both), mean)),
            variance / unit**2,
        )
        # A row's bin depends on the draw, so bins are counted. Other cells are matrix products.
        own = np.searchsorted(edges[1:-1], mean.swapaxes(0, 1).reshape(-1, width), "right")
        contrast = (halves[part][:, first] * halves[part][:, second]).T
        place, member = (own * width + np.arange(width)).ravel(), cells.member[part].T.tocsr()
        for at, values in enumerate(v.swapaxes(0, 1).reshape(-1, width) for v in standard):
            bins[at] += np.bincount(place, values.ravel(), size * width).reshape(size, width)
            values = np.ascontiguousarray(values if at else values[:, :real_width])
            fine[at, :, : values.shape[1]] += member @ values
            pairs[at, :, : values.shape[1]] += (contrast**2 if at == 3 else contrast) @ values
        bin_rows += np.bincount(place, minlength=size * width)
        if squares is not None:
            squares += [member @ ((v - mean[..., 0]).T / unit) ** 2 for v in both]
    for sums in (fine, pairs):
        sums[0] = np.tile(sums[0, :, :real_width], width // real_width)

    def named(sums: Iterable[Floats]) -> CellSums:
        return CellSums(*(part.reshape(len(part), REPLICATES, len(shown)) for part in sums))

    parted = np.bincount(cells.level)[cells.level] > 1  # the cells whose level has several
    return Tally(
        levels=named(map(cells.by_level, fine)),
        quarters=named(fine[:, parted]),
        quartered=np.searchsorted(cells.starts, cells.level[parted], "right") - 1,
        level_rows=cells.by_level(cells.member.sum(axis=0)).astype(np.int64),
        squares=None if squares is None else np.array(list(map(cells.by_level, squares))),
        pairs=named(pairs),
        paired=np.column_stack([first, second]),
        bins=named(bins),
        bin_rows=bin_rows.reshape(size, REPLICATES, len(shown)),
        edges=edges,
        shapes=dict(shapes),
        rows=len(response),
        origin=origin,
        unit=unit,
        slack=0.5 if family.discrete or family.predicts_chances else 1e-9,
    )


class _Cells(NamedTuple):
    """The quarters of every column's levels that hold any rows."""

    member: csr_array  # (row, cell)
    level: Ints  # (cell,) among all columns' levels, end to end
    starts: Ints  # (column + 1,) each one's first level

    @classmethod
    def of(cls, columns: list[EncodedColumn], features: Bools, quarters: np.ndarray) -> Self:
        starts = np.cumsum([0, *(len(column.levels) for column in columns)])
        codes = np.column_stack([column.codes(features) for column in columns])
        known = codes >= 0  # a binarizer fitted to another table may not know every level
        names = (QUARTERS * (codes + starts[:-1]) + quarters)[known]
        names, cell = np.unique(names, return_inverse=True)
        ones = np.ones(len(cell)), (np.nonzero(known)[0], cell)
        return cls(csr_array(ones, (len(features), len(names))), names // QUARTERS, starts)

    def by_level(self, sums: Floats) -> Floats:
        """Add up each level's cells."""
        ones = np.ones(len(sums)), (self.level, np.arange(len(sums)))
        return np.asarray(csr_array(ones, (self.starts[-1], len(sums))) @ sums)


def _shapes(family: Family, both: np.ndarray, mean: Floats, variance: Floats) -> dict[str, Floats]:
    """Return terms (real or replicated, replicate, row), for a number."""
    if family.predicts_chances:
        return {}
    lower, upper = np.quantile(both[1], BAND, axis=0)
    residual = (both - mean[..., 0]) / np.sqrt(variance[..., 0].clip(1e-300))
    return family.shapes(both, residual) | {"coverage": (lower <= both) & (both <= upper)}


def _half(features: Bools) -> Floats:
    """Return the feature that comes nearest to halving the rows, standardised."""
    if not features.size:
        return np.zeros(len(features))
    feature = features[:, np.abs(features.mean(axis=0) - 0.5).argmin()]
    half: Floats = (feature - feature.mean()) / (feature.std() or 1.0)
    return half
