"""From ``monotone={column: direction}`` to the stairs of a sum."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.kernels.arrays import Ints
from pymc_forest.kernels.heap import NO, YES
from pymc_forest.reading.spellings import text_of
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.values import FrozenMap, by_label

_CORNERS, _MOST_CORNERS = 32, 128  # stairs of each sign for a pair of columns, and for all pairs
_GOLDEN = (5**0.5 - 1) / 2
_LEAST_STAIRS = 8  # a column of few thresholds repeats them, since most stairs add nothing


def checked_directions(monotone: Any) -> FrozenMap | None:
    """Return the argument, without the columns that it leaves free."""
    if monotone is None:
        return None
    if not isinstance(named := by_label(monotone), Mapping):
        raise InputError(
            f"monotone must map columns to 1 or -1, as in {{'dose': 1}}, not {monotone!r}."
        )
    for name, way in named.items():
        if np.ndim(way) or isinstance(way, bool) or way not in (1, 0, -1):
            raise InputError(
                f"monotone[{name!r}] must be 1 for rising, -1 for falling or 0, not {way!r}."
            )
    return FrozenMap({name: int(way) for name, way in named.items() if way}) or None


class Ladder(NamedTuple):
    """A monotone column's features."""

    direction: int
    thresholds: Ints  # those whose answer is yes for its higher values, in rising order
    barred: Ints  # all but the one that asks whether it is missing


def ladders_of(problem: Problem, directions: Mapping[Any, float]) -> list[Ladder]:
    """Look the columns up, and refuse those that have no order."""
    columns, ladders = np.array(list(map(text_of, problem.features.columns))), []
    for name, way in problem.by_column(directions, "monotone").items():
        if len(own := np.flatnonzero(columns == name)):
            kinds = np.array(_kinds(problem.encoding, name, len(own)))
            rising = own[np.isin(kinds, ("above", "yes"))]
            ladders.append(Ladder(int(way), rising, own[kinds != "missing"]))
    return ladders


def _kinds(encoding: Any, name: str, features: int) -> list[str]:
    if not isinstance(encoding, Binarizer):
        if features > 1:
            raise InputError(f"To make {name!r} monotone, give the Binarizer itself as features=.")
        return ["yes"]
    own = encoding._encoding(name)
    if own.type == "category":
        raise InputError(
            f"Nothing can be monotone in {name!r}, because its levels have no order. Make it an "
            f"ordered Categorical, or list them with types={{{name!r}: ['low', 'high']}} (--types)."
        )
    if "between" in (kinds := [str(condition.kind) for condition in own.conditions]):
        raise InputError(f"A monotone column needs thresholds. Give {name!r} cuts, not buckets.")
    return kinds


# A stair's code, and its given features, each with the side on which it adds something.
type _Stair = tuple[int, list[tuple[int, int]]]


def _single_stairs(problem: Problem, ladder: Ladder, place: int) -> Iterator[_Stair]:
    way, thresholds, _ = ladder
    above = np.linspace(1, 0, len(thresholds) + 2)[1:-1]  # the share of rows that answer yes
    if problem.training is not None:
        above = problem.training[1].average(problem.training[0][:, thresholds])
    for feature, share in zip(thresholds.tolist(), above, strict=True):
        code, side = (way * place, YES) if share <= 0.5 else (-way * place, NO)
        yield from [(code, [(feature, side)])] * -(-_LEAST_STAIRS // len(thresholds))


def _corners(ladders: Sequence[Ladder]) -> Iterator[_Stair]:
    """Raise the rows that are high in two columns, or lower those that are low in both.

    A lattice spreads the corners evenly over each pair's thresholds.
    """
    pairs = list(combinations(ladders, 2))
    size = min(_CORNERS, -(-_MOST_CORNERS // max(len(pairs), 1)))
    for sign, code in ((1, len(ladders) + 1), (-1, -len(ladders) - 2)):
        for pair, at in product(pairs, np.arange(size) + 0.5):
            places = zip(pair, (at / size, at * _GOLDEN % 1), strict=True)
            path = [
                (own[int(share * len(own))], YES if way == sign else NO)
                for (way, own, _), share in places
            ]
            yield code, path


def with_stairs(
    trees: dict[str, Any], problem: Problem, ladders: Sequence[Ladder], hosts: range
) -> dict[str, Any]:
    """Add stairs to some parts, given a plan's arrays that have an entry for each tree."""
    ladders = [ladder for ladder in ladders if len(ladder.thresholds)]
    stairs = [own for at, x in enumerate(ladders, 1) for own in _single_stairs(problem, x, at)]
    stairs += _corners(ladders) if trees["stop"].shape[1] > 3 else []
    if not (stairs := stairs * len(hosts)):
        return trees
    pattern = np.full(len(stairs), np.argmax(trees["part"] == hosts[-1]))
    new = {name: values[pattern] for name, values in trees.items()}
    for tree, (_, path) in enumerate(stairs):
        node = 0
        for feature, side in path:
            new["stop"][tree, node], new["given"][tree, node] = 0, feature
            node, flat = 2 * node + 1 + side, 2 * node + 2 - side
            new["stop"][tree, flat], new["fixed"][tree, flat] = 1, 0
    new["part"] = np.repeat(hosts, len(stairs) // len(hosts))
    new["stair"] = np.array([code for code, _ in stairs])
    old = trees | {"stair": np.zeros_like(trees["part"])}
    # Each part's stairs follow its other trees.
    first = np.argmax(trees["part"] == np.r_[old["part"], new["part"]][:, None], axis=1)
    order = np.argsort(first, kind="stable")
    return {name: np.concatenate([old[name], new[name]])[order] for name in new}
