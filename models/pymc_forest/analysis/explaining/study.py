"""The training rows as a study of one column: who has each of two values, and how likely that was.

An *arm* is the rows that have one of the values. A row's *propensity* is its chance of being in an
arm, given its other columns.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import expit

from pymc_forest.analysis.columns import EncodedColumn, columns_of
from pymc_forest.analysis.explaining.propensity import Contrasting, Population
from pymc_forest.arguments import DIGITS
from pymc_forest.errors import InputError
from pymc_forest.features import parsing
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.fitting.folds import level_numbers
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import count, notify, percent, plain, show
from pymc_forest.posterior.record import Record

RARE_ROWS = 10  # the data say little about a value that fewer training rows have
FEW_VALUES = 10  # a number with no more values, such as a dose, has an arm for each of them
_NEAR = 0.1  # for any other number, a value's arm is the nearest rows: this share of them all
# A row lacks overlap if its propensity is under this part of the arm's share of all rows. For two
# equal arms that is the customary limit, a propensity of 0.1.
_RARE = 0.2
# A value was given to whole groups, if this share of the rows are in groups that have only one.
_WHOLE = 0.9


class Setting(NamedTuple):
    """A value that a user gives for a column."""

    level: int
    pattern: Bools  # the column's features
    words: str
    lack: str  # why the training rows cannot speak for it, if that is plain

    @classmethod
    def of(cls, binarizer: Binarizer, column: EncodedColumn, value: Any) -> Self:
        """Read a value as a cell of the column is read, but refuse what training never saw."""
        encoding = binarizer._encoding(column.name)
        if np.ndim(value):
            raise InputError(f"Give single values for {column.name!r}, not {value!r}.")
        parsed = encoding.parse(parsing.Column(pd.Series([value], name=column.name)))
        if missing := bool(pd.isna(parsed[0])):
            if not encoding.expects_missing:
                raise InputError(f"Column {column.name!r} is never missing in the training rows.")
        elif encoding.has_levels and parsed[0] < 0:
            encoding.point(value)  # refuses it, and suggests a level
        features = np.zeros((1, column.span.stop), bool)
        features[:, column.span] = encoding.answers(parsed).T
        low, high = map(encoding.point, encoding.span) if encoding.span else (-np.inf, np.inf)
        lack, pooled = "", () if encoding.is_numbered else encoding.pooled
        if not missing and not low <= parsed[0] <= high:
            lack = "it is outside the training rows' range"
        elif not missing and pooled and encoding.levels[int(parsed[0])] in pooled:
            lack = "it is one of the rare levels, which count as one"
        words = "missing" if missing else show(value)
        return cls(int(column.codes(features)[0]), features[0, column.span], words, lack)


@dataclass(frozen=True, eq=False)
class Study:
    """A column, and the two values between which it changes."""

    record: Record
    column: EncodedColumn
    settings: Sequence[Setting]

    @cached_property
    def rows(self) -> Population:
        """The training rows."""
        features, response = self.record.training.features, self.record.training.response
        return Population(features, response.exposures, response.weights)

    @cached_property
    def _codes(self) -> Ints:
        return self.column.codes(self.rows.features)

    @cached_property
    def _near(self) -> list[Ints]:
        """Each value's level, with as many neighbours on a scale as it takes to hold some rows."""
        scale, found = self.column.scale, []
        sizes = np.bincount(self._codes + 1, self.rows.weights, len(self.column.levels) + 1)[1:]
        for level in (setting.level for setting in self.settings):
            distance = np.abs(np.arange(len(sizes)) - level)
            if level < scale and scale > FEW_VALUES:
                within = np.bincount(distance[:scale], sizes[:scale]).cumsum()
                distance = distance[:scale] - np.searchsorted(within, _NEAR * sizes.sum())
            found.append(np.flatnonzero(distance <= 0))
        return found

    @cached_property
    def arms(self) -> Bools:
        """Marks (arm, row) of the training rows."""
        return np.array([np.isin(self._codes, near) for near in self._near])

    @cached_property
    def _groups(self) -> dict[str, Ints]:
        """Each row's group, in each other column of groups."""
        names = (name for name in self.record.schema.binarizer._groups if name != self.column.name)
        return {name: pd.factorize(level_numbers(self.record, name))[0] for name in names}

    @cached_property
    def assigned(self) -> list[str]:
        """The columns whose groups each have one value as a whole, the widest first."""
        codes = pd.Series(self._codes)
        whole = [
            name
            for name, group in self._groups.items()
            if (codes.groupby(group).transform("nunique") == 1).mean() >= _WHOLE
        ]
        return sorted(whole, key=lambda name: self._groups[name].max())

    @property
    def units(self) -> Ints | None:
        """Each row's group, if it is groups that are independent and not rows."""
        return next((self._groups[name] for name in (*self.assigned, *self._groups)), None)

    def anonymous(self, features: Bools) -> Bools:
        """Put rows into new groups, where their own groups' effects would hide the column's."""
        features = features.copy() if self.assigned else features
        for name in self.assigned:
            features[:, self.record.schema.binarizer.feature_slice(name)][:, :DIGITS] = False
        return features

    @cached_property
    def contrasting(self) -> Contrasting:
        """The other columns, from which the propensities are learned."""
        units = self._groups[self.assigned[0]].max() + 1 if self.assigned else None
        worth = 1.0 if units is None else units / self.rows.weights.sum()
        without = {self.column.name, *self.assigned}
        return Contrasting([c for c in columns_of(self.record) if c.name not in without], worth)

    @cached_property
    def _log_odds(self) -> list[Callable[[Population], Floats] | None]:
        """Each arm's log-odds as a function of rows; None if the arm has no rows, or all."""

        def fitted(arm: Bools) -> Callable[[Population], Floats] | None:
            sides = self.rows.taking(arm), self.rows.taking(~arm)
            return self.contrasting.log_odds(*sides) if 0 < arm.sum() < len(arm) else None

        after = fitted(self.arms[1])
        if after and np.array_equal(self.arms[0], ~self.arms[1]):
            return [lambda rows: -after(rows), after]
        return [fitted(self.arms[0]), after]

    def _propensities(self, rows: Population) -> Floats:
        ones = np.ones(len(rows.weights))
        return np.array([expit(odds(rows)) if odds else ones for odds in self._log_odds])

    @cached_property
    def propensities(self) -> Floats:
        """The training rows' propensities, (arm, row)."""
        return self._propensities(self.rows)

    def overlap(self, rows: Population) -> Bools:
        """Mark the rows among whose like both values occur, and give a notice of any others."""
        supported, weights = np.ones(len(rows.weights), bool), self.rows.weights
        chances = self.propensities if rows is self.rows else self._propensities(rows)
        for at, (setting, arm) in enumerate(zip(self.settings, self.arms, strict=True)):
            about, size = f"{plain(self.column.name)} = {plain(setting.words)}", weights @ arm
            if setting.lack or size < RARE_ROWS:
                supported[:] = False
                few = f"only {count(round(size), 'training row')} of {weights.sum():,.0f} have it"
                notify(
                    f"The data say little about {about}: {setting.lack or few}. The contrast "
                    "rests on the model."
                )
                continue
            lacking = chances[at] < (least := _RARE * size / weights.sum())
            # The treated need no other treated rows to stand in for them.
            if lacking.any() and not self._are_of_arm(rows, at):
                supported &= ~lacking
                notify(
                    f"For {percent(lacking.mean())} of these rows, {about} hardly occurs among "
                    f"similar training rows. {self._gap(at, self.propensities[at] < least)}There "
                    "the contrast rests on the model and not on data; its coordinate 'overlap' "
                    "marks the other rows."
                )
        return supported

    def _are_of_arm(self, rows: Population, arm: int) -> bool:
        own = np.isin(self.column.codes(rows.features), self._near[arm])
        return bool(own.all()) and len(own) >= RARE_ROWS

    def _gap(self, arm: int, unlikely: Bools) -> str:
        """Describe the training rows that are unlikely to be in an arm."""
        if not 0 < unlikely.sum() < len(unlikely):
            return ""
        binarizer, (features, _, weights) = self.record.schema.binarizer, self.rows
        inside, outside = features[unlikely].mean(axis=0), features[~unlikely].mean(axis=0)
        names = {column.name for column in self.contrasting.columns}
        is_open = [c.kind != "digit" and c.column in names for c in binarizer.conditions]
        # Find the feature, or its negation, that holds for most of them and best sets them apart.
        gaps = np.r_[inside - outside, outside - inside] * (2 * is_open)
        gaps *= np.r_[inside, 1 - inside] > 0.5
        rule = (*binarizer.features.names, *binarizer.negations)[gaps.argmax()]
        kind = f", mostly with {plain(rule)}" if gaps.any() else ""
        return (
            f"Of {weights @ unlikely:,.0f} such rows{kind}, "
            f"{weights @ (unlikely & self.arms[arm]):,.0f} have it"
            f"{' or a value near it' * (len(self._near[arm]) > 1)}. "
        )
