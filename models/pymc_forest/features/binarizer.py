"""The public face of the encoding: a table in, named binary features out."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, astuple, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.features import learning
from pymc_forest.features.conditions import Condition, Features
from pymc_forest.features.encoding import FIRST_NUMBER, UNSEEN, Encoding
from pymc_forest.features.groups import as_categories, group_digits, group_names
from pymc_forest.features.levels import Level, levels_of
from pymc_forest.features.notices import announce_learned
from pymc_forest.features.options import Options
from pymc_forest.features.parsing import Table
from pymc_forest.features.surprises import Surprises
from pymc_forest.kernels.arrays import Floats
from pymc_forest.messages import count, notify, quote, require_columns, require_rows, suggest
from pymc_forest.reading import notes
from pymc_forest.reading.frames import as_frame
from pymc_forest.reading.spellings import text_of


class Binarizer:
    """Turns a table's columns into named yes/no features. It never changes once made.

    Parameters
    ----------
    max_thresholds : int, optional
        The most cut points for a column of numbers, dates, times or ordered levels, evenly spaced.
        By default the model and the outcomes choose them, and a binarizer that you fit has 31.
    cuts : mapping, optional
        Your own cut points: ``{"age": [18, 65]}`` gives ``age > 18`` and ``age > 65``.
    buckets : mapping, optional
        One feature for each interval, such as ``18 < age ≤ 65``. Give the edges, or how many.
    types : mapping, optional
        For a column, ``"yes_no"``, ``"number"``, ``"date"``, ``"time"``, ``"category"``, or a
        list of its levels from lowest to highest. A column named here is never dropped as an
        identifier. In a declared category of words, ``NA`` is a level.
    min_level_rows : int, optional
        Levels with fewer rows share one feature. By default 5, or 5% of the rows if that is less.
    max_levels : int, optional
        The most levels of a column that get a feature of their own. The rest share one. By
        default it is 100, and a model also pools all the levels of a column that has many.

    Examples
    --------
    >>> table = {"age": [23, 35, 61], "member": ["yes", "no", "yes"]}
    >>> pmf.Binarizer(cuts={"age": [35]}).fit(table).features.names
    ('age > 35', 'member')
    """

    def __init__(
        self,
        *,
        max_thresholds: int | None = None,
        cuts: Mapping[str, Iterable[Any]] | None = None,
        buckets: Mapping[str, int | Iterable[Any]] | None = None,
        types: Mapping[str, str | Sequence[Any]] | None = None,
        min_level_rows: int | None = None,
        max_levels: int | None = None,
    ) -> None:
        by_column: dict[str, Any] = {"cuts": cuts, "buckets": buckets, "types": types}
        by_column = {name: given for name, given in by_column.items() if given is not None}
        self._options = Options(max_thresholds, min_level_rows, max_levels, **by_column)
        self._encodings: dict[str, Encoding] | None = None
        self._dropped: dict[str, str] = {}
        # The widths that an unnamed array should have, if the columns are known by position.
        self._widths: tuple[int, ...] = ()
        # The columns whose thresholds `fit` has just chosen, each with its required conditions.
        self._movable: Mapping[str, Sequence[Condition]] = {}
        self._groups: tuple[str, ...] = ()  # the columns that identify clusters of rows
        self._for_effects = False  # whether the model will give levels effects of their own

    def _grouped(self, groups: Any) -> Self:
        """Take the argument ``groups`` of a fit. Those columns are learned afresh."""
        if not (names := group_names(groups)):
            return self
        grouped = copy.copy(self)
        grouped._options, grouped._groups = as_categories(self._options, names), names
        if self._encodings is not None:
            grouped._encodings = {n: e for n, e in self._encodings.items() if n not in names}
        return grouped

    def _serving(self, *, effects: bool) -> Self:
        """Say what kind of model the features will be for."""
        serving = copy.copy(self)
        serving._for_effects = effects
        return serving

    def fit(
        self, table: Any, *, required: Sequence[Condition] = (), default_thresholds: int = 31
    ) -> Self:
        """Return a new binarizer with an encoding learned from a table.

        One that is already fitted keeps its encoding and only gains the required conditions.

        Parameters
        ----------
        table : table
            The predictors, without the target.
        required : sequence of Condition
            Conditions that must be among the features.
        default_thresholds : int, default 31
            Stands in for ``max_thresholds`` if that was not given.

        Examples
        --------
        >>> pmf.Binarizer(max_thresholds=3).fit(penguins.drop(columns="species"))
        """
        thresholds = self._options.max_thresholds or whole_number(
            "default_thresholds", default_thresholds, 1
        )
        table = self._table(table)
        wanted = _by_column([*required, *group_digits(table, self._groups, self._options)])
        require_columns(wanted, list(table.columns), "named by a split")
        if self.fitted:
            return self._extended(table, wanted)
        require_columns(self._options.columns, list(table.columns), "named by the binarizer")
        require_rows(len(table.frame))
        learned = {
            name: learning.learn(
                column, self._options, thresholds, wanted.get(name, ()), self._for_effects
            )
            for name, column in table.columns.items()
        }
        encodings = [found for found in learned.values() if isinstance(found, Encoding)]
        dropped = {name: found for name, found in learned.items() if isinstance(found, str)}
        announce_learned(encodings, dropped, self._groups)
        fitted = self._with(encodings)
        fitted._dropped = dropped
        if all(name.isdecimal() for name in fitted.columns):
            fitted._widths = tuple(table.frame.attrs.get(notes.WIDTHS, [len(table.columns)]))
        fitted._movable = {
            e.column: wanted.get(e.column, [])
            for e in encodings
            if self._options.leaves_thresholds(e.column)
            and any(c.kind == "above" and c not in wanted.get(e.column, []) for c in e.conditions)
        }
        return fitted

    def _parsed(self, table: Any, names: Iterable[str]) -> Iterator[tuple[Encoding, Floats]]:
        columns = self._table(table, self.columns).columns
        return ((self._fitted[name], self._fitted[name].parse(columns[name])) for name in names)

    def _extended(self, table: Table, wanted: Mapping[str, list[Condition]]) -> Self:
        encodings = {
            name: encoding.declaring(table.columns[name]) if name in table.columns else encoding
            for name, encoding in self._fitted.items()
        }
        for name, asked in wanted.items():
            if name in encodings:
                encodings[name] = encodings[name].adding(asked)
            else:
                encodings[name] = learning.learn_only(table.columns[name], self._options, asked)
        return self._with(encodings.values())

    def _with(self, encodings: Iterable[Encoding]) -> Self:
        """Return a fitted copy that has these encodings, in place of any of the same columns."""
        fitted = copy.copy(self)
        fitted._encodings = (self._encodings or {}) | {e.column: e for e in encodings}
        fitted._dropped = {n: why for n, why in self._dropped.items() if n not in fitted._encodings}
        fitted._movable = {}
        return fitted

    @classmethod
    def for_conditions(cls, conditions: Iterable[Condition]) -> Self:
        """Return a fitted binarizer that asks just these conditions, with no training table."""
        wanted = _by_column(conditions)
        return cls()._with(learning.given(name, asked) for name, asked in wanted.items())

    def transform(self, table: Any) -> NDArray[np.bool_]:
        """Return a ``table``'s features as booleans (row, feature). Columns are found by name.

        Examples
        --------
        >>> fit.binarizer.transform(new)
        """
        table = self._table(table, self.columns)
        matrix = np.empty((len(table.frame), len(self.conditions)), dtype=bool)
        self._check_width(table.frame)
        surprises, start = Surprises(), 0
        for name, encoding in self._fitted.items():
            parsed = surprises.settle(encoding, table.columns[name])
            matrix[:, start : start + len(encoding.conditions)] = encoding.answers(parsed).T
            if encoding.is_numbered and (unseen := parsed == UNSEEN).any():
                digits = encoding.unseen_digits(table.columns[name], unseen)
                matrix[unseen, start : start + encoding.digits] = digits
            start += len(encoding.conditions)
        surprises.announce()
        return matrix

    def _check_width(self, frame: pd.DataFrame) -> None:
        widths = frame.attrs.get(notes.WIDTHS)
        if widths and self._widths and set(widths).isdisjoint(self._widths):
            notify(
                f"The table has {count(widths[0], 'unnamed column')}, but the model expects "
                f"{' or '.join(map(str, self._widths))}. They are matched by position, so "
                "check that none has shifted."
            )

    def fingerprints(self, table: Any) -> dict[str, str]:
        """Hash each used column's values in row order, whatever their dtype and cut points."""
        table = self._table(table, self.columns)
        return {
            name: encoding.fingerprint(table.columns[name])
            for name, encoding in self._fitted.items()
        }

    def _table(self, table: Any, used: Sequence[str] | None = None) -> Table:
        parsed = table if isinstance(table, Table) else Table(self._frame(table, used))
        require_columns(used or (), list(parsed.columns), "used by the model")
        return parsed

    def _frame(self, table: Any, columns: Iterable[str] | None, *texts: str) -> pd.DataFrame:
        """Return a table as a DataFrame, reading a file as the training rows were read."""
        texts += self.text_columns
        return as_frame(table, columns=columns, text_columns=texts, missing=self._missing)

    @property
    def _missing(self) -> list[str]:
        """The values that were declared missing in every column."""
        each = [
            set(e.declared_missing)
            for e in (self._encodings or {}).values()
            if e.typical is not None
        ]
        return sorted(set.intersection(*each)) if each else []

    @property
    def _fitted(self) -> dict[str, Encoding]:
        if self._encodings is None:
            raise InputError("This binarizer is not fitted. Use the one that fit(table) returns.")
        return self._encodings

    def _encoding(self, column: str) -> Encoding:
        name = text_of(column)
        if name in self._dropped:
            raise InputError(f"Column {name!r} was dropped ({self._dropped[name]}).")
        if name not in self._fitted:
            hint = suggest(name, self.columns, "columns")
            raise InputError(f"No feature comes from a column {name!r}. {hint}")
        return self._fitted[name]

    @property
    def fitted(self) -> bool:
        """Whether the binarizer has an encoding."""
        return self._encodings is not None

    @property
    def columns(self) -> tuple[str, ...]:
        """The source columns in use, in order."""
        return tuple(self._fitted)

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns whose levels are matched as text, which a reader should not convert."""
        if not self.fitted:
            return self._options.text_columns
        with_levels = (name for name, encoding in self._fitted.items() if encoding.has_levels)
        return tuple(dict.fromkeys([*with_levels, *self._groups]))

    @property
    def dropped(self) -> dict[str, str]:
        """The reason why each unused column of the training table has no features."""
        return dict(self._dropped)

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """The condition of each feature."""
        return tuple(c for encoding in self._fitted.values() for c in encoding.conditions)

    @property
    def features(self) -> Features:
        """The features' ``names``, source ``columns``, and ``shares`` of their columns' prior."""
        conditions = self.conditions
        # A yes/no column keeps its own name, even if that is "age > 35".
        taken = {condition.name for condition in conditions if condition.kind == "yes"}
        names = []
        for condition in conditions:
            name, repeat = condition.name, 1
            while condition.kind != "yes" and name in taken:
                repeat += 1
                name = f"{condition.name} ({repeat})"
            taken.add(name)
            names.append(name)
        shares = tuple(share for e in self._fitted.values() for share in e.masses.values())
        numbered = tuple(
            (self.feature_slice(name).start, FIRST_NUMBER + len(encoding.levels))
            for name, encoding in self._fitted.items()
            if encoding.is_numbered
        )
        ruled = tuple(self.feature_slice(name).start for name, e in self._fitted.items() if e.ruler)
        return Features(tuple(names), tuple(c.column for c in conditions), shares, numbered, ruled)

    @property
    def negations(self) -> tuple[str, ...]:
        """What holds where each feature is false, such as ``age ≤ 35 or missing``."""
        return tuple(
            condition.negation
            + (" or missing" if encoding.had_missing and condition.kind != "missing" else "")
            for encoding in self._fitted.values()
            for condition in encoding.conditions
        )

    def index(self, condition: Condition) -> int:
        """Return the position of the feature that asks a condition, however it is spelled."""
        encoding = self._encoding(condition.column)
        if (position := encoding.find(condition)) is None:
            raise InputError(
                f"No feature asks {condition.name!r}. Ask what one of features.names asks, or fit "
                "a Binarizer with your own cuts= or buckets=."
            )
        return self.feature_slice(encoding.column).start + position

    def _self_contained(self, feature: int) -> Condition:
        """Return a feature's condition in a form that needs no training rows to be answered."""
        condition = self.conditions[feature]
        return self._fitted[condition.column].without_order(condition)

    def feature_slice(self, column: str) -> "slice[int, int, None]":
        """Return the positions of a column's features."""
        encoding = self._encoding(column)
        earlier = self.columns[: self.columns.index(encoding.column)]
        start = sum(len(self._fitted[name].conditions) for name in earlier)
        return slice(start, start + len(encoding.conditions))

    def levels(self, column: str) -> list[Level]:
        """List every state of a column, each with its pattern over the column's features."""
        return levels_of(self._encoding(column))

    def describe(self) -> pd.DataFrame:
        """Return a row for each column: its type, and its features or why it was dropped.

        Examples
        --------
        >>> fit.binarizer.describe()
        """
        rows = {}
        for name, encoding in self._fitted.items():
            asked = [condition.name for condition in encoding.conditions[encoding.digits :]]
            rows[name] = encoding.type, len(asked), ", ".join(asked) or "each level's number"
        dropped = {name: ("dropped", 0, reason) for name, reason in self._dropped.items()}
        return pd.DataFrame.from_dict(
            rows | dropped, orient="index", columns=["type", "features", "detail"]
        ).rename_axis("column")

    def _content(self) -> list[Any]:
        """What makes two binarizers equal. It has the thresholds' wording, which == overlooks."""
        encodings = list(map(astuple, self._fitted.values())) if self.fitted else None
        return [self._options, encodings, self._dropped, self._widths, self._groups]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Binarizer) and self._content() == other._content()

    def __hash__(self) -> int:
        return hash(self.conditions if self.fitted else None)

    def __repr__(self) -> str:
        if self.fitted:
            asked = sum(condition.kind != "digit" for condition in self.conditions)
            return (
                f"<Binarizer: {count(asked, 'feature')} from "
                f"{count(len(self.columns), 'column')} ({quote(self.columns)}), "
                f"{len(self._dropped)} dropped>"
            )
        defaults = asdict(Options())
        given = [f"{k}={v!r}" for k, v in asdict(self._options).items() if v != defaults[k]]
        return f"Binarizer({', '.join(given)})"


def _by_column(conditions: Iterable[Condition]) -> dict[str, list[Condition]]:
    grouped: dict[str, list[Condition]] = {}
    for condition in conditions:
        name = text_of(condition.column)
        grouped.setdefault(name, []).append(replace(condition, column=name))
    return grouped
