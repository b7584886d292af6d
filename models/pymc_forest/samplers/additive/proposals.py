"""Which edit a visit tries. A visit costs the same whatever that is, so few may be impossible."""

import math

from numpy.random import Generator

from pymc_forest.kernels.arrays import Ints, Splits
from pymc_forest.kernels.compile import inline
from pymc_forest.kernels.draws import draw_index
from pymc_forest.kernels.edits import REJECT, change, delete, insert, rotate, swap
from pymc_forest.kernels.heap import NO, STOP, YES, Heap, child, parent
from pymc_forest.kernels.prior import Prior, log_prior

# The edits' chances, summed. The first two must be equal, and the rest are swaps.
_INSERT, _DELETE, _CHANGE, _ROTATE = 0.3, 0.6, 0.95, 0.99


@inline
def propose(
    rng: Generator, prior: Prior, tree: Heap, top: int, draft: Heap, room: Ints
) -> tuple[int, float]:
    """Return a node under ``top``, and the log ratio of its draft but for the likelihood.

    An insertion picks one of n nodes and a side. The deletion that undoes it picks one of the
    (n + 3) / 2 leaves. Any other edit picks one of the splits, and keeps their number.
    """
    size, pick = _list_reached(tree.split, top, room), rng.random()
    if pick < _INSERT:
        place, side = divmod(draw_index(rng, 2 * size), 2)
        node = room[place]
        ratio = insert(rng, prior, tree, draft, node, side, False) + _log_odds(size)
    elif size == 1:
        return top, REJECT
    elif pick < _DELETE:
        node, side = _above(_nth_leaf(tree.split, room, draw_index(rng, (size + 1) // 2)))
        ratio = delete(prior, tree, draft, node, side) - _log_odds(size - 2)
    else:
        node, side = _above(room[1 + draw_index(rng, size - 1)])
        if pick < _CHANGE:
            ratio = change(rng, prior, tree, draft, node)
        elif pick < _ROTATE:
            ratio = rotate(tree, draft, node, side, draw_index(rng, 2))
        else:
            ratio = swap(tree, draft, node)
    if ratio == REJECT:
        return node, REJECT
    return node, ratio + log_prior(prior, draft.split, node) - log_prior(prior, tree.split, node)


@inline
def _log_odds(nodes: int) -> float:
    return math.log(4 * nodes / (nodes + 3))


@inline
def _above(node: int) -> tuple[int, int]:
    """Return a node's parent, and its side of that."""
    return parent(node), (node - 1) & 1


@inline
def _list_reached(split: Splits, top: int, out: Ints) -> int:
    out[0], at, size = top, 0, 1
    while at < size:
        out[size], out[size + 1] = child(out[at], YES), child(out[at], NO)
        at, size = at + 1, size + 2 * (split[out[at]] != STOP)
    return size


@inline
def _nth_leaf(split: Splits, nodes: Ints, number: int) -> int:
    place = -1
    while number >= 0:
        place += 1
        number -= split[nodes[place]] == STOP
    return int(nodes[place])
