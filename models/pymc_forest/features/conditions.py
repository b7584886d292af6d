"""Yes/no questions about one column, and the names of a table's binary features."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from pymc_forest.errors import InputError
from pymc_forest.messages import show

Kind = Literal["yes", "above", "between", "equals", "missing", "digit"]
type Scalar = bool | int | float | str

#: In place of a rare level's name: hashes of its loose and exact spellings, or else its position.
MASK = re.compile(r"<rare (level|number) (\w+)(?: \w+)?>")
_LEVELS_SHOWN = 4


def _scalar(value: Any, column: str) -> Scalar:
    """Turn a NumPy scalar or a date into a value that JSON can hold."""
    if getattr(value, "ndim", None) == 0:
        kind = value.dtype.kind
        # Through text, so that a float32 0.1 stays 0.1.
        value = float(str(value)) if kind == "f" else str(value) if kind == "M" else value.item()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int | float) and abs(value) < math.inf:
        return value
    raise InputError(
        f"A condition on column {column!r} has the value {value!r}. "
        "Give a finite number, text, True, False, a date or a time."
    )


@dataclass(frozen=True)
class Condition:
    """A yes/no question about one column. A missing cell answers yes only to ``"missing"``.

    Parameters
    ----------
    column : str
        The column's name.
    kind : {"yes", "above", "between", "equals", "missing", "digit"}
        What is asked.
    value : optional
        Nothing for ``"yes"`` and ``"missing"``. For ``"above"``, a number, a date, a time or an
        ordered level. For ``"between"``, ``(low, high)``, meaning low < x ≤ high, where
        either end may be None. For ``"equals"``, a value or a tuple of values. For
        ``"digit"``, which binary digit of the level's or the value's number is asked for.
    least : optional
        For ``"above"`` among whole values, the least that passes. It changes only the wording:
        above 64.5 reads ``age ≥ 65``.
    gap : pair, optional
        For a learned threshold, the training values on either side.
    """

    column: str
    kind: Kind
    value: Any = None
    least: Any = field(default=None, compare=False, repr=False)
    gap: Any = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "column", str(self.column))
        if self.kind not in get_args(Kind):
            raise InputError(
                f"A condition on column {self.column!r} has the kind {self.kind!r}. "
                f"Use one of {', '.join(get_args(Kind))}."
            )
        value = self._plain_value()
        if self.kind == "between" and value[1] is None:
            object.__setattr__(self, "kind", "above")
            value = value[0]
        object.__setattr__(self, "value", value)

    def _plain_value(self) -> Any:
        value, about = self.value, f"The {self.kind!r} condition on column {self.column!r}"
        if self.kind in ("yes", "missing"):
            if value is not None:
                raise InputError(f"{about} takes no value, but has {value!r}.")
            return None
        if self.kind == "between":
            if not isinstance(value, tuple | list) or len(value) != 2 or list(value) == [None] * 2:
                raise InputError(f"{about} needs a pair (low, high), not {value!r}.")
            return tuple(None if end is None else _scalar(end, self.column) for end in value)
        if self.kind == "equals" and isinstance(value, tuple | list | set | frozenset):
            levels = tuple(sorted({_scalar(level, self.column) for level in value}, key=str))
            if not levels:
                raise InputError(f"{about} needs at least one level.")
            return levels if len(levels) > 1 else levels[0]
        return _scalar(value, self.column)

    @property
    def values(self) -> tuple[Any, ...]:
        """The value as a tuple, whether there is none, one or several."""
        if self.value is None:
            return ()
        return self.value if isinstance(self.value, tuple) else (self.value,)

    @property
    def name(self) -> str:
        """What holds when the answer is yes, such as ``age > 35``."""
        return self._wordings()[0]

    @property
    def negation(self) -> str:
        """What holds when the answer is no, such as ``age ≤ 35``."""
        return self._wordings()[1]

    def _wordings(self) -> tuple[str, str]:
        column = self.column
        shown = [show(value) for value in self.values if value is not None]
        match self.kind, shown:
            case "yes", _:
                return column, f"not {column}"
            case "missing", _:
                return f"{column} is missing", f"{column} is not missing"
            case "digit", [place]:
                return f"{column}: digit {place}", f"not {column}: digit {place}"
            case "above", _ if self.least is not None:
                return f"{column} ≥ {self.least}", f"{column} < {self.least}"
            case "above", [low]:
                return f"{column} > {low}", f"{column} ≤ {low}"
            case "between", [high]:
                return f"{column} ≤ {high}", f"{column} > {high}"
            case "between", [low, high]:
                return f"{low} < {column} ≤ {high}", f"not {low} < {column} ≤ {high}"
            case "equals", [_]:
                return f"{column} = {list_levels(shown)}", f"{column} ≠ {list_levels(shown)}"
        levels = list_levels(shown)
        return f"{column} in ({levels})", f"{column} not in ({levels})"

    def to_dict(self) -> dict[str, Any]:
        """Return the condition as plain JSON values."""
        value = list(self.value) if isinstance(self.value, tuple) else self.value
        wording = {} if self.least is None else {"least": self.least}
        wording |= {"gap": list(self.gap)} if self.gap else {}
        return {"column": self.column, "kind": self.kind, "value": value} | wording

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Rebuild a condition from what `to_dict` returned."""
        if not isinstance(content, Mapping) or not isinstance(content.get("column"), str):
            raise InputError(f"A condition needs a column and a kind, but is {content!r}.")
        kind = content.get("kind", "")
        return cls(
            content["column"], kind, content.get("value"), content.get("least"), content.get("gap")
        )


def is_mask(level: str) -> bool:
    """Tell whether a level's name is hidden."""
    return MASK.fullmatch(level) is not None


def list_levels(levels: list[str]) -> str:
    """Join levels with commas, counting those that are masked or would make the line too long."""
    named = [level for level in levels if not is_mask(level)]
    if not named and levels:
        return "a rare level" if len(levels) == 1 else f"{len(levels)} rare levels"
    if len(named) == len(levels) <= _LEVELS_SHOWN:
        return ", ".join(levels)
    named = named[: _LEVELS_SHOWN - 1]
    return f"{', '.join(named)} and {len(levels) - len(named)} more"


@dataclass(frozen=True)
class Features:
    """The binary features of a table, in the order of the matrix.

    A column's features are contiguous, with thresholds in ascending order.

    Parameters
    ----------
    names : tuple of str
        A unique name for each feature.
    columns : tuple of str
        The source column of each feature.
    shares : tuple of float, optional
        Each feature's share of its column's prior mass. By default they are equal.
    numbered : tuple of (int, int)
        For each column of many levels, its first `DIGITS` feature and how many numbers it has.
    ruled : tuple of int
        For each column whose values are spelled on a ruler, its first `DIGITS` feature.
    """

    names: tuple[str, ...]
    columns: tuple[str, ...]
    shares: tuple[float, ...] = ()
    numbered: tuple[tuple[int, int], ...] = ()
    ruled: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "columns", tuple(self.columns))
        if not len(set(self.names)) == len(self.names) == len(self.columns):
            raise InputError(
                f"Each feature needs its own name and a source column, but there are "
                f"{len(set(self.names))} different names for {len(self.columns)} features."
            )
        sizes = Counter(self.columns)
        shares = tuple(self.shares) or tuple(1 / sizes[column] for column in self.columns)
        object.__setattr__(self, "shares", shares)
        if not are_shares(shares, self.columns):
            raise InputError("Each feature needs a share above 0, and a column's must sum to 1.")


def are_shares(shares: Sequence[Any], columns: Sequence[str]) -> bool:
    """Tell whether each feature has a positive share, and those of each column sum to 1."""
    if len(shares) != len(columns) or not all(
        isinstance(s, int | float) and 0 < s <= 1 for s in shares
    ):
        return False
    totals = dict.fromkeys(columns, 0.0)
    for column, share in zip(columns, shares, strict=True):
        totals[column] += share
    return all(math.isclose(total, 1, abs_tol=1e-6) for total in totals.values())
