"""Local edits of a tree: proposals that look at no data, shared by every model.

An edit picks a reached node uniformly and writes a new subtree for it into a draft. Leaves travel
with their subtrees, and a new leaf is drawn from its prior, so the leaves' prior cancels and the
same ratio holds whether a model keeps its leaves or integrates them out.
"""

import math

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.draws import draw_index
from pymc_forest.kernels.heap import NO, STOP, YES, Heap, child, graft, nth_node, size_of
from pymc_forest.kernels.prior import Prior, draw_feature, draw_prior_leaf, log_prior, step_leaf

REJECT = -np.inf


@routine
def propose(
    rng: Generator, prior: Prior, tree: Heap, draft: Heap, keeps_leaves: bool
) -> tuple[int, float]:
    """Return a node, and the log acceptance ratio of its draft but for the likelihood.

    With n reached nodes before and n' after, and q the chance of the edit given its node:
        ratio = p(T') / p(T) * n / n' * q(back) / q(forth)
    """
    size = size_of(tree.split, 0)
    node = nth_node(tree.split, 0, draw_index(rng, size))
    side, pick = draw_index(rng, 2), rng.random()
    # An insertion and the deletion that undoes it are picked equally often.
    if pick < 0.25:
        ratio = insert(rng, prior, tree, draft, node, side, keeps_leaves)
    elif tree.split[node] == STOP:
        ratio = _revalue(rng, prior, tree, draft, node) if keeps_leaves else REJECT
    elif pick < 0.5:
        ratio = delete(prior, tree, draft, node, side)
    elif pick < 0.8:
        ratio = change(rng, prior, tree, draft, node)
    elif pick < 0.93:
        ratio = rotate(tree, draft, node, side, draw_index(rng, 2))
    else:
        ratio = swap(tree, draft, node)
    if ratio == REJECT:
        return node, REJECT
    new_size = size + size_of(draft.split, node) - size_of(tree.split, node)
    ratio += log_prior(prior, draft.split, node) - log_prior(prior, tree.split, node)
    return node, ratio + math.log(size / new_size)


@inline
def insert(
    rng: Generator, prior: Prior, tree: Heap, draft: Heap, node: int, side: int, keeps_leaves: bool
) -> float:
    """Put a new split above a subtree, with a new leaf on ``side``. At a leaf, this grows it."""
    if not graft(tree, node, draft, child(node, 1 - side)):
        return REJECT
    feature = draw_feature(rng, prior.cumulative)
    draft.split[node], draft.split[child(node, side)] = feature, STOP
    if keeps_leaves:
        draw_prior_leaf(prior.leaf, rng, draft.leaf[child(node, side)])
    return -float(prior.log_feature[feature])


@inline
def delete(prior: Prior, tree: Heap, draft: Heap, node: int, side: int) -> float:
    """Remove a split and its leaf on ``side``; the other side moves up."""
    if tree.split[child(node, side)] != STOP:
        return REJECT
    graft(tree, child(node, 1 - side), draft, node)
    return float(prior.log_feature[tree.split[node]])


@inline
def change(rng: Generator, prior: Prior, tree: Heap, draft: Heap, node: int) -> float:
    """Ask another question and keep both subtrees: any feature, or a neighbour in its column."""
    old = tree.split[node]
    if rng.random() < 0.5:
        new = draw_feature(rng, prior.cumulative)
        ratio = prior.log_feature[old] - prior.log_feature[new]
    else:
        new, ratio = neighbour(rng, prior, old), 0.0
    if new == old:
        return REJECT
    graft(tree, node, draft, node)
    draft.split[node] = new
    return float(ratio)


@inline
def neighbour(rng: Generator, prior: Prior, feature: int) -> int:
    """Take a symmetric step among a column's features; stay put rather than leave the column."""
    stride = prior.column.size / (prior.column[-1] + 1) / 8  # of an average column
    distance = 1 + int(max(2.0, stride * rng.random()) * rng.standard_exponential())
    other = feature + distance if rng.random() < 0.5 else feature - distance
    inside = 0 <= other < prior.column.size and prior.column[other] == prior.column[feature]
    return other if inside else feature


@inline
def rotate(tree: Heap, draft: Heap, node: int, side: int, rising: int) -> float:
    """Turn a(b(A, B), C) into b(A, a(B, C)), on any sides. It is its own inverse."""
    below = child(node, side)
    if tree.split[below] == STOP:
        return REJECT
    sunk = child(node, 1 - rising)
    if not graft(tree, child(node, 1 - side), draft, child(sunk, 1 - side)):
        return REJECT
    graft(tree, child(below, 1 - rising), draft, child(sunk, side))
    graft(tree, child(below, rising), draft, child(node, rising))
    draft.split[node], draft.split[sunk] = tree.split[below], tree.split[node]
    return 0.0


@inline
def swap(tree: Heap, draft: Heap, node: int) -> float:
    """Turn a(b(A, B), b(C, D)) into b(a(A, C), a(B, D)), which keeps the partition."""
    below = tree.split[child(node, YES)]
    if below == STOP or below != tree.split[child(node, NO)]:
        return REJECT
    draft.split[node] = below
    for first in range(2):
        draft.split[child(node, first)] = tree.split[node]
        for second in range(2):
            graft(tree, child(child(node, second), first), draft, child(child(node, first), second))
    return 0.0


@inline
def _revalue(rng: Generator, prior: Prior, tree: Heap, draft: Heap, node: int) -> float:
    """Give a leaf a new value: from the prior, or by a step."""
    draft.split[node] = STOP
    if rng.random() < 0.3:
        draw_prior_leaf(prior.leaf, rng, draft.leaf[node])
        return 0.0
    return float(step_leaf(prior.leaf, rng, tree.leaf[node], draft.leaf[node]))
