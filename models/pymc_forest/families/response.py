"""The rows' outcomes as one value, and fixed samples of the rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pymc_forest.kernels.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Response:
    """The rows' outcomes. Indexing picks rows."""

    values: np.ndarray  # (row,) numbers, or positions among the classes
    row_weights: Floats | None = None  # how many rows each stands for, unless that is always 1
    exposure: Floats | None = None  # by which a row's rate is multiplied
    # Whether each row is one observation, whatever its weight.
    relative: bool = field(default=False, kw_only=True)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Response":
        weights, exposure = (
            None if p is None else p[rows] for p in (self.row_weights, self.exposure)
        )
        return Response(self.values[rows], weights, exposure, relative=self.relative)

    @property
    def weights(self) -> Floats:
        """The row weights, given or not."""
        return np.ones(len(self)) if self.row_weights is None else self.row_weights

    @property
    def exposures(self) -> Floats:
        """The exposures, given or not."""
        return np.ones(len(self)) if self.exposure is None else self.exposure

    @property
    def size(self) -> float:
        """How many rows these stand for."""
        return float(self.weights.sum())

    @property
    def rate(self) -> float:
        """The mean outcome for each unit of exposure."""
        return float(self.average(self.values) / self.average(self.exposures))

    @property
    def is_whole(self) -> bool:
        """Whether the weights are those of a table of repeated rows."""
        return not (self.weights % 1).any()

    @property
    def repeats(self) -> Floats:
        """How often each row is repeated. Fractional weights say nothing of that."""
        return self.weights if self.is_whole else np.ones(len(self))

    @property
    def left_out(self) -> Floats:
        """The weight that goes when one observation is left out: a copy, or the whole row."""
        return self.weights if self.relative else np.minimum(self.weights, 1)

    def copies(self, rows: Any) -> "Response":
        """Pick rows that are each to count once, as those of a sample drawn by weight do."""
        picked = self[rows]
        return Response(picked.values, None, picked.exposure)

    def average(self, values: np.ndarray) -> Any:
        """Return the weighted mean of (row, ...)."""
        return np.average(values, axis=0, weights=self.row_weights)


def weighted_quantiles(values: np.ndarray, shares: Any, weights: Floats) -> np.ndarray:
    """Return the least values that have such shares of the weight at or below them."""
    return np.asarray(np.quantile(values, shares, weights=weights, method="inverted_cdf"))


def sample_rows(rows: int, most: int) -> Ints:
    """Pick rows by steps of the golden ratio, which spread evenly whatever the table's order."""
    if rows <= most:
        return np.arange(rows)
    steps: Ints = (np.arange(2 * most) * (np.sqrt(5) - 1) / 2 % 1 * rows).astype(np.int64)
    first_visits = np.sort(np.unique(steps, return_index=True)[1])
    return np.sort(steps[first_visits[:most]])


def sample_copies(response: Response, most: int) -> Ints:
    """Pick rows as from the table of their copies, so that each pick counts once."""
    if response.row_weights is None:
        return sample_rows(len(response), most)
    ends = response.row_weights.cumsum()
    copies = max(len(response), round(ends[-1]))
    picks: Ints = np.searchsorted(ends, (sample_rows(copies, most) + 0.5) * (ends[-1] / copies))
    return picks
