"""What a description must be told before it can become arrays: the features and the outcome."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from pymc_forest.arguments import DIGITS, MAX_FEATURES, number, whole_number
from pymc_forest.errors import InputError
from pymc_forest.families.base import Family
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.real import Real
from pymc_forest.families.response import Response
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition, Features
from pymc_forest.features.targets.measurement import Measurement
from pymc_forest.features.targets.target import MAX_CLASSES, Target
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import notify, quote, require_columns
from pymc_forest.reading.spellings import text_of
from pymc_forest.specs.values import by_label

# A sum learns groups of a column's levels only if it has more than 64 of them, besides the two
# numbers for unseen and missing levels, and if the table has 8 rows for each.
_FEW_LEVELS, _ROWS_A_LEVEL = 66, 8


@dataclass(frozen=True)
class Problem:
    """The features and the outcome."""

    encoding: Binarizer | Features
    target: Target
    family: Family
    centre: Floats  # the family's summary of the outcomes, such as the classes' rates
    rows: int = 0
    row_weights: Floats | None = None
    seed: int = 0  # for what a model draws once, before sampling
    learns_groups: bool = True  # of the levels of a column that has many
    training: tuple[Bools, Response] | None = None  # the features and the outcomes, if known
    barred: tuple[int, ...] = ()  # features that no tree may choose

    def __post_init__(self) -> None:
        if not 1 <= (size := len(self.features.names)) <= MAX_FEATURES:
            raise InputError(
                f"There are {size:,} binary features, but a tree takes from 1 to "
                f"{MAX_FEATURES:,}. Ignore some columns, or lower max_thresholds."
            )

    @classmethod
    def described(cls, encoding: Binarizer | Features, classes: Any, base_rate: Any) -> Self:
        """Check the arguments of ``prior``."""
        classes = whole_number("classes", classes, 2, MAX_CLASSES)
        target = Target("label", tuple(range(classes)))
        if isinstance(labelled := by_label(base_rate), Mapping):
            if labelled.keys() != set(target.classes):
                raise InputError(
                    f"base_rate is labelled {quote(labelled)}, but the classes are numbered from "
                    f"0 to {classes - 1}. Use those labels, or give a list."
                )
            base_rate = [labelled[label] for label in target.classes]
        if base_rate is None:
            rates = [1 / classes] * classes
        elif np.ndim(base_rate) == 0 and classes == 2:
            rates = [1 - number("base_rate", base_rate, 0, 1, ends=False), base_rate]
        else:
            rates = [number("base_rate", rate, 0, 1, ends=False) for rate in np.ravel(base_rate)]
        if len(rates) != classes or not np.isclose(sum(rates), 1):
            raise InputError(f"base_rate needs {classes} rates that sum to 1, not {base_rate!r}.")
        return cls(encoding, target, CategoricalFamily(target.classes), np.array(rates, float))

    @classmethod
    def of_term(cls, encoding: Binarizer | Features, name: str, scale: float, values: int) -> Self:
        """Describe a term that gives each row some values, of a prior standard deviation."""
        centre = np.full(values, scale)
        return cls(encoding, Measurement(name), Real(), centre, learns_groups=False)

    @property
    def size(self) -> float:
        """How many rows the table stands for."""
        return self.rows if self.row_weights is None else float(self.row_weights.sum())

    @cached_property
    def features(self) -> Features:
        """The features' names and columns."""
        return self.encoding.features if isinstance(self.encoding, Binarizer) else self.encoding

    @property
    def column(self) -> Ints:
        """The number of each feature's column."""
        numbers = {name: index for index, name in enumerate(dict.fromkeys(self.features.columns))}
        return np.array([numbers[name] for name in self.features.columns], np.int64)

    def index(self, condition: Condition) -> int:
        """Return the feature that asks a condition."""
        if isinstance(self.encoding, Binarizer):
            return self.encoding.index(condition)
        names = [condition.name]
        if condition.kind == "above" and not isinstance(condition.value, str):
            names.append(f"{condition.column} ≥ {math.floor(condition.value) + 1}")  # if whole
        if not (found := [name for name in names if name in self.features.names]):
            raise InputError(
                f"The structure asks {condition.name!r}, which is not among the features "
                f"({quote(self.features.names)}). Name them with features=."
            )
        return self.features.names.index(found[0])

    def by_column(self, given: Mapping[Any, float], argument: str) -> dict[str, float]:
        """Key an argument by its columns' names, which must be the table's, whether used or not."""
        named = {text_of(name): value for name, value in given.items()}
        used = map(text_of, dict.fromkeys(self.features.columns))
        dropped = self.encoding.dropped if isinstance(self.encoding, Binarizer) else {}
        require_columns(named, [*used, *dropped], f"named by {argument}")
        return named

    def column_weights(self, weights: Mapping[Any, float] | Sequence[float] | None) -> Floats:
        """Return each column's weight, which is 1 unless given."""
        columns = [text_of(name) for name in dict.fromkeys(self.features.columns)]
        if weights is None or isinstance(weights, Mapping):
            named = self.by_column(weights or {}, "feature_prior")
            weights = [named.get(name, 1.0) for name in columns]
        if len(weights) != len(columns):
            raise InputError(
                f"feature_prior has {len(weights)} weights for {len(columns)} columns "
                f"({quote(columns)}). Give a mapping from column to weight."
            )
        if not any(weights):
            raise InputError("feature_prior gives every column a weight of 0. Raise at least one.")
        return np.array(weights, float)

    def feature_probabilities(self, weights: Floats) -> Floats:
        """Share each column's weight among its features. No tree asks for a digit as it is.

        If there are only such digits, all the probabilities are 0.
        """
        column, shares = self.column, np.array(self.features.shares)
        numbered = [first for first, _ in self.features.numbered if not self.learns_groups]
        for first in (*numbered, *self.features.ruled):
            shares[first : first + DIGITS] = 0
        shares[list(self.barred)] = 0
        mass = weights[column] * shares / np.bincount(column, shares).clip(1e-300)[column]
        return np.array(mass / (mass.sum() or 1), float)

    def effects_only(self) -> list[int]:
        """Return the digits of the columns whose levels get effects in a sum, and nothing more.

        Another column's levels also fall into learned groups, about which the trees may ask. That
        lets levels differ in how they respond to the other columns, which takes many rows of each.
        With few levels there is no need, since the trees can ask about them one at a time.
        """
        named = self.encoding._groups if isinstance(self.encoding, Binarizer) else ()
        is_alone, most = len(set(columns := self.features.columns)) == 1, self.size / _ROWS_A_LEVEL
        return [
            first + digit
            for first, levels in self.features.numbered
            if columns[first] in named or is_alone or not _FEW_LEVELS < levels <= most
            for digit in range(DIGITS)
        ]

    def groupings(self, feature: Floats) -> Ints:
        """Return the `Features.numbered` columns that some feature probabilities ask about."""
        asked = [column for column in self.features.numbered if feature[column[0]] > 0]
        return np.array(asked, np.int64).reshape(-1, 2)

    def by_position(self, given: Any, what: str) -> Any:
        """Number the classes that a mapping names. Leave anything else as it is."""
        if not isinstance(given, Mapping):
            return given
        if not self.target.classes:
            raise InputError(f"{what} names classes, but the target is a number: {given!r}.")
        found = {self.target.index(label): value for label, value in given.items()}
        if len(found) < len(given):
            raise InputError(f"{what} names a class twice: {given!r}.")
        return found

    def given_leaf(self, value: Any) -> Floats:
        """Return the parameters of ``Leaf(value)``."""
        return self.family.conjugate.given_leaf(self.by_position(value, "A leaf"))


def notify_ungrouped(features: Features, method: str) -> None:
    """Say that a method cannot make full use of the columns of many levels, if there are any."""
    if names := [features.columns[first] for first, _ in features.numbered]:
        notify(
            f"{method} learns no groups of levels, so in {quote(names)} it asks at most about the "
            "commonest levels, one at a time. A fit of a Tree, a Forest or a "
            "ProductForest uses them all."
        )
