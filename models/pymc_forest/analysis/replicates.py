"""Sums of the real labels, and of labels that the model draws, over groups of rows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from pymc_forest.analysis.columns import Column
from pymc_forest.families.base import Response
from pymc_forest.features.quarters import QUARTERS
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.memory import require_memory
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Training
from pymc_forest.posterior.training import CHECKED_ROWS, sample_rows

REPLICATES = 1000
BINS = 10
_PAIRED_COLUMNS = 50


@dataclass(frozen=True, eq=False)
class Sums:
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

    def misfits(self) -> tuple[Floats, Floats]:
        """Return (cell, replicate) squared standardised residuals: real, then replicated."""
        # The half keeps a cell whose labels are all but certain from swamping the others.
        real, replicated = (
            ((counts - self.expected) ** 2 / (self.variance + 0.5)).sum(axis=2)
            for counts in (self.observed, self.replicated)
        )
        return real, replicated


@dataclass(frozen=True, eq=False)
class Tally:
    """All that the checks need to know of the replicates."""

    levels: Sums  # every column's levels, end to end
    level_rows: Ints  # (cell,)
    quarters: Sums  # the quarters of the levels that hold several values
    quartered: Ints  # (cell,) their columns
    pairs: Sums  # signed contrasts that pick out an interaction of two columns
    paired: Ints  # (cell, 2) those columns
    bins: Sums  # rows grouped by each draw's own probability
    bin_rows: Floats  # (cell, replicate, class)


def tally(predictor: Predictor, columns: list[Column], training: Training, rng: Generator) -> Tally:
    """Replicate the checked rows, a block at a time. Few draws are each used several times."""
    checked = sample_rows(len(training.response), CHECKED_ROWS)
    features, response = training.features[checked], training.response[checked]
    turns = np.arange(REPLICATES) * len(predictor.picks) // REPLICATES
    predictor = replace(predictor, picks=predictor.picks[turns])
    family = predictor.plan.family
    shown = family.shown
    starts = np.cumsum([0, *(len(column.levels) for column in columns)])
    codes = np.column_stack([column.codes(features) for column in columns])
    known = codes >= 0  # a binarizer fitted to another table may not know every level
    rows, cells = np.nonzero(known)[0], (codes + starts[:-1])[known]
    quarter = training.quarters[known]
    parted = _varies(cells, quarter)[cells]
    quarters, fine = np.unique((QUARTERS * cells + quarter)[parted], return_inverse=True)
    places = np.r_[rows, rows[parted]], np.r_[cells, starts[-1] + fine]
    member = csr_array(
        (np.ones(len(places[0])), places), (len(response), starts[-1] + len(quarters))
    )
    halves = np.column_stack([_half(c.plain(features)) for c in columns[:_PAIRED_COLUMNS]])
    first, second = np.triu_indices(halves.shape[1], 1)
    width = REPLICATES * len(shown)
    require_memory(
        64.0 * width * (member.shape[1] + len(first)),
        f"Checking {starts[-1]:,} levels of {len(shown)} classes",
        "Ignore some columns, or lower max_thresholds.",
    )
    levels, pairs, bins = (np.zeros((4, n, width)) for n in (member.shape[1], len(first), BINS))
    bin_rows = np.zeros(BINS * width)
    for part, block in predictor.parameters(features):
        block = block.swapaxes(0, 1)
        p = family.expected(block).reshape(-1, width)
        real = np.tile(family.observed(response[part]), REPLICATES)
        drawn = family.observed(Response(family.replicate(block, rng))).reshape(-1, width)
        contrast = (halves[part][:, first] * halves[part][:, second]).T
        place = (np.minimum(p * BINS, BINS - 1).astype(np.int64) * width + np.arange(width)).ravel()
        for at, values in enumerate((real, drawn, p, p * (1 - p))):
            levels[at] += member[part].T @ values
            pairs[at] += (contrast**2 if at == 3 else contrast) @ values
            bins[at] += np.bincount(place, values.ravel(), BINS * width).reshape(BINS, width)
        bin_rows += np.bincount(place, minlength=BINS * width)

    def named(sums: Floats) -> Sums:
        real, drawn, mean, variance = sums.reshape(*sums.shape[:2], REPLICATES, len(shown))
        return Sums(observed=real, replicated=drawn, expected=mean, variance=variance)

    return Tally(
        levels=named(levels[:, : starts[-1]]),
        quarters=named(levels[:, starts[-1] :]),
        quartered=np.searchsorted(starts, quarters // QUARTERS, "right") - 1,
        level_rows=np.bincount(cells, minlength=starts[-1]),
        pairs=named(pairs),
        paired=np.column_stack([first, second]),
        bins=named(bins),
        bin_rows=bin_rows.reshape(BINS, REPLICATES, len(shown)),
    )


def _varies(cells: Ints, quarter: np.ndarray) -> Bools:
    """Mark the cells whose rows are in more than one quarter."""
    return np.bincount(np.unique(QUARTERS * cells + quarter) // QUARTERS) > 1


def _half(features: Bools) -> Floats:
    """Return the feature that comes nearest to halving the rows, standardised."""
    if not features.size:
        return np.zeros(len(features))
    feature = features[:, np.abs(features.mean(axis=0) - 0.5).argmin()]
    half: Floats = (feature - feature.mean()) / (feature.std() or 1.0)
    return half
