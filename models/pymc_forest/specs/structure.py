"""What is known of a tree beforehand: `Split`, `Leaf` and `Learn`, and their JSON form."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from pymc_forest.arguments import MAX_DEPTH, expanded, number
from pymc_forest.errors import InputError
from pymc_forest.features.conditions import Condition
from pymc_forest.specs.values import FrozenMap, from_json, to_json

_VALUED = ("above", "between", "equals")


@dataclass(frozen=True)
class Learn:
    """A subtree to be learned from the data. It may turn out to be a single leaf.

    Examples
    --------
    >>> pmf.Split("to_line", yes=pmf.Learn(), no=pmf.Leaf())
    """


@dataclass(frozen=True)
class Leaf:
    """A leaf.

    Parameters
    ----------
    p : float or mapping, optional
        The probability of the positive class, or a mapping from each class to its probability.
        For a number it is the mean, and for a count the rate. By default it is learned.

    Examples
    --------
    >>> pmf.Leaf(), pmf.Leaf(0.4), pmf.Leaf({"Adelie": 0.2, "Gentoo": 0.8})
    """

    p: float | Mapping[Any, float] | None = None

    def __post_init__(self) -> None:
        if isinstance(self.p, Mapping):
            p = {k: number(f"A leaf's probability of {k!r}", v, 0, 1) for k, v in self.p.items()}
            if not math.isclose(sum(p.values()), 1, abs_tol=1e-6):
                raise InputError(f"A leaf's probabilities must sum to 1, but are {p}.")
            object.__setattr__(self, "p", FrozenMap(p))
        elif self.p is not None:
            object.__setattr__(self, "p", number("A leaf's value", self.p, -math.inf))


@dataclass(frozen=True, repr=False)
class Split:
    """A question, and the subtrees for its two answers. A missing cell answers no.

    Parameters
    ----------
    column : str or None
        The column asked about; by itself, a yes/no column. With None, the question is learned.
    yes, no : Split, Leaf or Learn
        Where each answer leads.
    above : number, date or ordered level, optional
        Ask whether the value is greater than this.
    between : pair, optional
        Ask whether low < value ≤ high.
    equals : level or tuple of levels, optional
        Ask whether the value is this, or one of these.
    missing : bool, default False
        Ask whether the value is missing.

    Examples
    --------
    >>> pmf.Split("body_length", above=1500, yes=pmf.Leaf(0.2), no=pmf.Leaf(0.5))
    """

    column: str | None
    yes: "Node"
    no: "Node"
    _: KW_ONLY
    above: Any = None
    between: Any = None
    equals: Any = None
    missing: bool = False

    def __post_init__(self) -> None:
        for side in ("yes", "no"):
            if not isinstance(subtree := getattr(self, side), Split | Leaf | Learn):
                raise InputError(
                    f"The {side} side of Split({self.column!r}) is {subtree!r}. "
                    "Give a Split, a Leaf or Learn()."
                )
        if not isinstance(self.missing, bool | np.bool_):
            raise InputError(
                f"Split({self.column!r}) has missing={self.missing!r}. Give True or False, "
                "which in JSON are true and false, without quotes."
            )
        asked = self._asked()
        if len(asked) > (self.column is not None):
            raise InputError(
                f"Split({self.column!r}) has {' and '.join(asked)}. Give a column one condition "
                "at most, and a learned question (None) none."
            )
        if (condition := condition_of(self)) is not None:
            # Hold the condition's own plain, hashable values.
            object.__setattr__(self, "column", condition.column)
            for kind in _VALUED:
                object.__setattr__(self, kind, condition.value if kind == condition.kind else None)

    def _asked(self) -> dict[str, Any]:
        asked = {kind: getattr(self, kind) for kind in _VALUED if getattr(self, kind) is not None}
        return asked | ({"missing": True} if self.missing else {})

    def __repr__(self) -> str:
        asked = "".join(f"{kind}={value!r}, " for kind, value in self._asked().items())
        return f"Split({self.column!r}, {asked}yes={self.yes!r}, no={self.no!r})"


type Node = Split | Leaf | Learn


def condition_of(split: Split) -> Condition | None:
    """Return a split's question, or None if that is learned."""
    if split.column is None:
        return None
    kind, value = next(iter(split._asked().items()), ("yes", None))
    return Condition(split.column, kind, value if kind in _VALUED else None)  # type: ignore[arg-type]


def split_on(condition: Condition, yes: Node, no: Node) -> Split:
    """Return the split that asks a condition."""
    asked = {condition.kind: condition.value} if condition.kind in _VALUED else {}
    return Split(condition.column, yes, no, missing=condition.kind == "missing", **asked)


def walk(structure: Node, place: int = 0) -> Iterator[tuple[int, Node]]:
    """Yield each node with its place in heap order, depth first."""
    yield place, structure
    if isinstance(structure, Split):
        yield from walk(structure.yes, 2 * place + 1)
        yield from walk(structure.no, 2 * place + 2)


def depth_of(structure: Node) -> int:
    """Return the largest number of splits on a path."""
    return max((place + 1).bit_length() - 1 for place, _ in walk(structure))


def conditions_of(structures: Iterable[Node]) -> list[Condition]:
    """List some trees' given questions, in the order of the trees."""
    nodes = (node for structure in structures for _, node in walk(structure))
    found = (condition_of(node) for node in nodes if isinstance(node, Split))
    return [condition for condition in found if condition is not None]


def structure_to_dict(node: Node) -> dict[str, Any]:
    """Return a structure as plain JSON values."""
    if isinstance(node, Learn):
        return {"learn": True}
    if isinstance(node, Leaf):
        return {"leaf": to_json(node.p)}
    asked = {kind: to_json(value) for kind, value in node._asked().items()}
    sides = {"yes": structure_to_dict(node.yes), "no": structure_to_dict(node.no)}
    return {"column": node.column} | asked | sides


def as_structure(source: Any) -> Node:
    """Take a structure as it is, or as JSON: parsed, as text, or in a file."""
    if isinstance(source, Split | Leaf | Learn):
        return source
    if isinstance(source, str | os.PathLike):
        is_text = isinstance(source, str) and source.lstrip().startswith("{")
        try:
            source = json.loads(str(source) if is_text else expanded(source).read_bytes())
        except (OSError, ValueError, RecursionError) as error:
            where = "" if is_text else f" in {str(source)!r}"
            raise InputError(f"The structure{where} cannot be read as JSON: {error}") from error
    return _from_dict(source, ("the root",))


def _from_dict(content: Any, path: tuple[str, ...]) -> Node:
    if len(path) > MAX_DEPTH + 1:
        raise InputError(f"The structure is deeper than the limit of {MAX_DEPTH}.")
    keys = set(content) if isinstance(content, Mapping) else set()
    if keys == {"learn"} and content["learn"] is True:
        return Learn()
    if keys == {"leaf"}:
        return Leaf(from_json(content["leaf"]))
    if not {"column", "yes", "no"} <= keys <= {"column", "yes", "no", "missing", *_VALUED}:
        raise InputError(
            f"The structure cannot be understood at {' > '.join(path)}, which has "
            f'{sorted(map(str, keys)) or repr(content)}. A node is {{"leaf": p or null}}, '
            '{"learn": true}, or has "column", "yes", "no" and at most one of "above", '
            '"between", "equals" and "missing".'
        )
    sides = {side: _from_dict(content[side], (*path, side)) for side in ("yes", "no")}
    return Split(**{**content, **sides})
