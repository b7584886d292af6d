"""Metropolis-Hastings over local edits, for any likelihood that is a sum over leaves."""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits
from pymc_forest.kernels.compile import OPTIONS, inline, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import accepts
from pymc_forest.kernels.edits import REJECT, propose
from pymc_forest.kernels.heap import DONE, STOP, Tree, descend, following, graft, rows_at
from pymc_forest.kernels.prior import Prior

type Scorer = Callable[[Any, Data, Prior, Tree, int, Bits], float]
_SCORERS: dict[type, Scorer] = {}


class Bench(NamedTuple):
    """Where a move does its work."""

    draft: Tree  # the proposed subtree
    path: Bits  # (depth + 1, word) the rows at each level of a walk; the tree's own rows first


def scores(leaves: type) -> Callable[[Scorer], Scorer]:
    """Register how a kind of leaf scores its rows: the seam between the moves and a model."""
    return lambda scorer: _SCORERS.setdefault(leaves, scorer)


def leaf_score(leaves: Any, data: Data, prior: Prior, tree: Tree, node: int, rows: Bits) -> float:
    """Return the log-likelihood of a leaf's rows, by the scorer of the type of ``leaves``."""
    return _SCORERS[type(leaves)](leaves, data, prior, tree, node, rows)


overload(leaf_score, jit_options={**OPTIONS, "forceinline": True}, strict=False)(
    lambda leaves, data, prior, tree, node, rows: _SCORERS[leaves.instance_class]
)


@routine
def edit(
    rng: Generator,
    leaves: Any,
    data: Data,
    prior: Prior,
    tree: Tree,
    bench: Bench,
    proposals: int,
    keeps_leaves: bool,
) -> None:
    """Try a number of local edits on a tree, whose rows are ``bench.path[0]``."""
    _score(leaves, data, prior, tree, 0, bench.path)
    for _ in range(proposals):
        node, ratio = propose(rng, prior, tree, bench.draft, keeps_leaves)
        if ratio == REJECT:
            continue
        descend(data.features, tree.split, node, bench.path)
        ratio += _score(leaves, data, prior, bench.draft, node, bench.path) - _scored(tree, node)
        if accepts(rng, ratio):
            graft(bench.draft, node, tree, node)


@inline
def _score(leaves: Any, data: Data, prior: Prior, tree: Tree, top: int, path: Bits) -> float:
    """Score each leaf of a subtree, and return the sum."""
    node = top
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, top, path)
        if tree.split[node] == STOP:
            tree.score[node] = leaf_score(leaves, data, prior, tree, node, rows)
        node = following(tree.split, node, top)
    return _scored(tree, top)


@inline
def _scored(tree: Tree, top: int) -> float:
    node, total = top, 0.0
    while node != DONE:
        if tree.split[node] == STOP:
            total += tree.score[node]
        node = following(tree.split, node, top)
    return total
