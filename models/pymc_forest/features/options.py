"""A binarizer's options, checked once."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, get_args

from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.features.conditions import Condition, Scalar
from pymc_forest.features.encoding import ColumnType
from pymc_forest.messages import quote
from pymc_forest.reading.spellings import text_of


@dataclass(frozen=True)
class Options:
    """The arguments of `Binarizer`, as plain JSON values."""

    max_thresholds: int | None = None
    min_level_rows: int | None = None
    max_levels: int | None = None
    cuts: Mapping[str, list[Scalar]] = field(default_factory=dict)
    buckets: Mapping[str, int | list[Scalar]] = field(default_factory=dict)
    types: Mapping[str, ColumnType | list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("max_thresholds", "min_level_rows", "max_levels"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, whole_number(name, getattr(self, name), 1))
        for name, check in (("cuts", _edges), ("buckets", _buckets), ("types", _type)):
            given = getattr(self, name)
            if not isinstance(given, Mapping):
                raise InputError(f"{name} must be a dict with column names as keys, not {given!r}.")
            checked = {text_of(key): check(text_of(key), value) for key, value in given.items()}
            object.__setattr__(self, name, checked)
        if both := sorted(self.cuts.keys() & self.buckets.keys()):
            raise InputError(f"Column {quote(both)} has both cuts and buckets. Keep one of them.")

    @property
    def columns(self) -> list[str]:
        """The columns that some option names."""
        return [*self.cuts, *self.buckets, *self.types]

    def leaves_thresholds(self, column: str) -> bool:
        """Tell whether nothing is said of a column's thresholds, not even how many."""
        return not (self.max_thresholds or column in self.cuts or column in self.buckets)

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns said to hold levels. Read as numbers, 1.1 and 1.10 would become one."""
        return tuple(n for n, t in self.types.items() if t == "category" or isinstance(t, list))


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []


def _edges(column: str, given: Any) -> list[Scalar]:
    if not (edges := _listed(given)):
        raise InputError(f"Give column {column!r} a list of cut points, not {given!r}.")
    return [Condition(column, "above", edge).value for edge in edges]


def _buckets(column: str, given: Any) -> int | list[Scalar]:
    if isinstance(given, Integral):
        return whole_number(f"The number of buckets for column {column!r}", given, 2)
    return _edges(column, given)


def _type(column: str, given: Any) -> Any:
    if isinstance(given, str) and given in get_args(ColumnType):
        return given
    levels = [text_of(level) for level in _listed(given)]
    if len(levels) < 2 or len(set(levels)) < len(levels) or isinstance(given, set | frozenset):
        raise InputError(
            f"Column {column!r} is given the type {given!r}. Use one of "
            f"{quote(get_args(ColumnType))}, or list its levels once each, from lowest to highest."
        )
    return levels
