"""Rows to work on, and the states of a whole column, which is the unit that is ever changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.arguments import DIGITS
from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.levels import Level
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.inputs.tables import encode
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.samples import weighted_rows

_MOST_TRIED = 50


@dataclass(frozen=True, eq=False)
class EncodedColumn:
    """A source column's features, and the patterns that they can take together."""

    name: str
    span: slice
    levels: list[Level]
    numbered: bool  # whether its first features are the digits of a level's number
    ruled: bool  # or of a value on a ruler, which varies within a level
    scale: int  # so many of the first levels are in order; 0 for a category
    # For a level that joins several, all their patterns.
    pools: Mapping[Level, Bools] = field(default_factory=dict)

    @classmethod
    def of(cls, binarizer: Binarizer, name: str, start: int | None = None) -> Self:
        """Look a column up. To be told its first feature saves counting those before it."""
        encoding = binarizer._encoding(name)
        start = binarizer.feature_slice(name).start if start is None else start
        span = slice(start, start + len(encoding.conditions))
        levels = binarizer.levels(name)
        scale = 0 if encoding.type == "category" else len(levels) - encoding.expects_missing
        return cls(encoding.column, span, levels, encoding.is_numbered, bool(encoding.ruler), scale)

    def codes(self, features: Bools) -> Ints:
        """Return each row's level, or -1 for a category that training never saw."""
        return self.places(features[:, self.span])

    def places(self, patterns: Bools) -> Ints:
        """Return the same from the column's own features."""
        known = [self.pools.get(level, level.pattern[None]) for level in self.levels]
        level = np.repeat([*range(len(known)), -1], [*map(len, known), 1])
        keys, own = (
            pd.Index(keys_of(each[:, DIGITS * self.ruled :]))
            for each in (np.concatenate([patterns[:0], *known]), patterns)
        )
        return np.asarray(level[keys.get_indexer(own)], np.int64)

    def sizes(self, record: Record, weights: Floats | None = None) -> np.ndarray:
        """Count the training rows at each level, by their own weights or by others."""
        weights = record.training.response.row_weights if weights is None else weights
        codes = self.codes(record.training.features)
        return np.bincount(codes + 1, weights, len(self.levels) + 1)[1:]

    def ranks(self, features: Bools) -> Floats:
        """Place each row on the column's scale, from 0 to 1; NaN if it has no place on one."""
        codes = self.codes(features)
        return np.where((codes >= 0) & (codes < self.scale), codes / max(self.scale - 1, 1), np.nan)

    def plain(self, features: Bools) -> Bools:
        """Return the column's features that mean something by themselves: all but digits."""
        return features[:, self.span][:, DIGITS * (self.numbered or self.ruled) :]

    def to_try(self, record: Record) -> Self:
        """Keep the levels that are worth a prediction each: of very many, the commonest."""
        return self.thinned(record, _MOST_TRIED) if self.numbered else self

    def thinned(self, record: Record, most: int) -> Self:
        """Keep at most so many levels: evenly spaced on a scale, or else the commonest."""
        kept = np.argsort(-self.sizes(record), kind="stable")[:most]
        if self.scale and len(self.levels) > most:
            others = np.arange(self.scale, len(self.levels))
            kept = np.r_[np.linspace(0, self.scale - 1, most - len(others)).round(), others]
        return replace(self, levels=[self.levels[int(at)] for at in np.sort(kept)])

    def set_to(self, features: Bools, pattern: Bools) -> Bools:
        """Return the rows with one pattern in this column."""
        changed = features.copy()
        changed[:, self.span] = pattern
        return changed


def keys_of(patterns: Bools) -> np.ndarray:
    """Return each line as one value that can be hashed."""
    packed = np.ascontiguousarray(np.packbits(patterns, axis=1))
    return np.array(packed.view(f"V{packed.shape[1]}").ravel().tolist(), object)


def columns_of(record: Record) -> list[EncodedColumn]:
    """List the columns that a fit uses."""
    binarizer, columns = record.schema.binarizer, list[EncodedColumn]()
    for name in binarizer.columns:
        columns.append(EncodedColumn.of(binarizer, name, columns[-1].span.stop if columns else 0))
    return columns


def rows_to_use(record: Record, table: Any, most: int) -> tuple[pd.Index, Bools]:
    """Return the index and features of all of a table, or of a fixed sample of training rows."""
    if table is None:
        rows = weighted_rows(record, most)
        return pd.Index(rows), record.training.features[rows]
    index, features = encode(record.schema, table)
    if not len(index):
        raise InputError("The table has no rows. Give some, or leave it out to use training rows.")
    return index, features


def enough_draws(record: Record) -> int:
    """Return a number of draws that gives a mean over rows to about two digits."""
    return max(100, min(400, 4000 // record.plan.trees))


def shown_axis(record: Record, found: xr.Dataset) -> xr.Dataset:
    """Label the axis of the shown quantities, or drop it if there is only one."""
    if found.sizes["label"] > 1:
        return found.assign_coords(label=pd.Index(list(record.family.classes)).to_numpy())
    return found.squeeze("label")
