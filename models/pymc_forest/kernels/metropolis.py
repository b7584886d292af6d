"""Metropolis-Hastings over local edits, for any likelihood that is a sum over leaves."""

from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Bools, Floats, Splits
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import accepts
from pymc_forest.kernels.edits import REJECT, propose
from pymc_forest.kernels.heap import DONE, STOP, Heap, descend, following, graft, rows_at
from pymc_forest.kernels.leaves.interface import leaf_score
from pymc_forest.kernels.prior import Prior

_LEAST_REMAINDER = 1e-4  # as a share of the total; a smaller one has lost too many digits


@by_reference
class Workspace(NamedTuple):
    """Where a move does its work."""

    draft: Heap  # the proposed subtree
    path: Bits  # (depth + 1, word) the rows at each level of a walk; the tree's own rows first
    halt: Bools  # (1,) another thread sets it to cut the sweeps short, and drops the result


@by_reference
class Scene(NamedTuple):
    """What every sweep is given: a table, the trees with their priors, and room to work."""

    data: Data
    priors: Prior
    forest: Heap
    work: Workspace


@routine
def score_tree(leaves: Any, data: Data, prior: Prior, tree: Heap, path: Bits) -> None:
    """Score each leaf of a tree, whose rows are ``path[0]``."""
    node = 0
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, 0, path)
        if tree.split[node] == STOP:
            tree.score[node] = leaf_score(leaves, data, prior, tree, node, rows, False)
        node = following(tree.split, node, 0)


@routine
def edit(
    rng: Generator,
    leaves: Any,
    data: Data,
    prior: Prior,
    tree: Heap,
    work: Workspace,
    proposals: int,
    keeps_leaves: bool,
) -> None:
    """Try a number of local edits on a scored tree, whose rows are ``work.path[0]``."""
    draft, path = work.draft, work.path
    for _ in range(proposals):
        top, ratio = propose(rng, prior, tree, draft, keeps_leaves)
        if ratio == REJECT:
            continue
        descend(data.features, tree.split, top, path)
        node = top
        while node != DONE:
            rows = rows_at(data.features, draft.split, node, top, path)
            upcoming = following(draft.split, node, top)
            if draft.split[node] == STOP:
                last = upcoming == DONE and not keeps_leaves
                tallied = last and _tally_remainder(tree, draft, top, node)
                draft.score[node] = leaf_score(leaves, data, prior, draft, node, rows, tallied)
                ratio += draft.score[node]
            node = upcoming
        if accepts(rng, ratio - _sum_leaves(tree.split, tree.score, top, DONE)):
            graft(draft, top, tree, top)


@inline
def _tally_remainder(tree: Heap, draft: Heap, top: int, last: int) -> bool:
    """Give a draft's last leaf what its others leave of the old tallies. Say if that is sound."""
    for part in range(tree.leaf.shape[1]):
        total = _sum_leaves(tree.split, tree.leaf[:, part], top, DONE)
        remainder = total - _sum_leaves(draft.split, draft.leaf[:, part], top, last)
        if abs(remainder) < _LEAST_REMAINDER * abs(total):
            return False
        draft.leaf[last, part] = remainder
    return True


@inline
def _sum_leaves(split: Splits, values: Floats, top: int, end: int) -> float:
    """Add up the values of a subtree's leaves that come before the node ``end``."""
    node, total = top, 0.0
    while node != end:
        if split[node] == STOP:
            total += values[node]
        node = following(split, node, top)
    return total
