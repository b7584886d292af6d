"""The prior over trees, as the kernels see it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats, Ints, Splits
from pymc_forest.kernels.compile import inline, kernel, method, routine, view
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.heap import DONE, STOP, Heap, following, parent, tree_at

FREE = -1  # a node whose feature is not given


@by_reference
class Prior(NamedTuple):
    """One tree's prior. A forest's has a leading axis on all but the last two parts."""

    log_stop: Floats  # (node,) log-probability of being a leaf
    log_go: Floats  # (node,) and of splitting
    given: Splits  # (node,) the feature that the node must use, or FREE
    fixed: Floats  # (node, part) what is given of a leaf, else NaN
    kind: Ints  # (node,) equal at nodes whose subtrees have the same prior
    log_feature: Floats  # (feature,); a forest whose trees share it has one row
    cumulative: Floats  # (feature,) the same probabilities, summed
    column: Ints  # (feature,) the source column
    leaf: Any  # a leaf's prior: a named tuple that answers the methods below


@method(inlined=True)
def draw_prior_leaf(prior: Any, rng: Generator, out: Floats) -> None:
    """Draw a leaf from its prior."""


@method(inlined=True)
def step_leaf(prior: Any, rng: Generator, old: Floats, new: Floats) -> Any:
    """Take a symmetric step from a leaf, and return the log ratio of the prior densities."""


@method(inlined=True)
def draw_new_leaf(prior: Any, rng: Generator, out: Floats) -> None:
    """Draw a leaf to propose for a new split."""
    draw_prior_leaf(prior, rng, out)


@method(inlined=True)
def new_over_prior(prior: Any, leaf: Floats) -> Any:
    """Return the density of that proposal over the prior's."""
    return 1.0


def make_prior(
    stop: Floats, given: Splits, fixed: Floats, feature: Floats, column: Ints, leaf: Any
) -> Prior:
    """Build a forest's prior from probabilities; shapes are as in `Prior`."""
    with np.errstate(divide="ignore"):
        return Prior(
            log_stop=np.log(stop),
            log_go=np.log1p(-stop),
            given=np.array(given, np.int16, order="C"),
            fixed=np.ascontiguousarray(fixed),
            kind=_kinds(stop, given, fixed, shared=len(feature) == 1),
            log_feature=np.log(feature),
            cumulative=np.cumsum(feature, axis=1),
            column=np.array(column, np.int64),
            leaf=leaf,
        )


def _kinds(stop: Floats, given: Splits, fixed: Floats, shared: bool) -> Ints:
    """Number the distinct subtree priors, level by level from the bottom."""
    owner = np.broadcast_to(0 if shared else np.arange(len(stop))[:, None], stop.shape)
    every = np.dstack([owner, stop, given, np.nan_to_num(fixed, nan=np.inf)])
    first: dict[bytes, int] = {}
    # Of a sum's thousands of trees, nearly all are alike.
    alike = [first.setdefault(tree.tobytes(), index) for index, tree in enumerate(every)]
    distinct, which = np.unique(alike, return_inverse=True)
    trees, nodes, _ = (own := every[distinct]).shape
    kind = np.zeros((trees, 2 * nodes + 1), np.int64)
    for depth in reversed(range(nodes.bit_length())):
        level = np.arange(2**depth - 1, 2 ** (depth + 1) - 1)
        keys = np.dstack([own[:, level], kind[:, 2 * level + 1], kind[:, 2 * level + 2]])
        _, number = np.unique(keys.reshape(-1, keys.shape[2]), axis=0, return_inverse=True)
        kind[:, level] = kind.max() + 1 + number.reshape(trees, -1)
    return np.ascontiguousarray(kind[which, :nodes])


@inline
def prior_at(priors: Prior, index: int) -> Prior:
    """Return a view of one tree's prior."""
    row = index % len(priors.log_feature)
    return Prior(
        priors.log_stop[index],
        priors.log_go[index],
        priors.given[index],
        priors.fixed[index],
        priors.kind[index],
        priors.log_feature[row],
        priors.cumulative[row],
        priors.column,
        priors.leaf,
    )


@inline
def is_fixed(prior: Prior, node: int) -> bool:
    """Say whether all of a leaf is given. One that is partly given lacks its first part."""
    return not math.isnan(prior.fixed[node, 0])


@view
def leaf_in_force(prior: Prior, tree: Heap, node: int) -> Floats:
    """Return a leaf: the given one if there is one."""
    leaf: Floats = prior.fixed[node] if is_fixed(prior, node) else tree.leaf[node]
    return leaf


@inline
def log_choice(prior: Prior, node: int, choice: int) -> float:
    """Return the log-probability that a node takes a feature, or STOP."""
    if choice == STOP:
        return float(prior.log_stop[node])
    if prior.given[node] == FREE:
        return float(prior.log_go[node] + prior.log_feature[choice])
    return float(prior.log_go[node]) if choice == prior.given[node] else -np.inf


@inline
def log_prior(prior: Prior, split: Splits, top: int) -> float:
    """Return the log-probability of a subtree's reached splits."""
    node, total = top, 0.0
    while node != DONE:
        total += log_choice(prior, node, split[node])
        node = following(split, node, top)
    return total


@routine
def draw_feature(rng: Generator, cumulative: Floats) -> int:
    """Draw a feature by bisection."""
    point, low, high = rng.random() * cumulative[-1], 0, cumulative.size - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if cumulative[middle] <= point else (low, middle)
    return low


@inline
def draw_choice(rng: Generator, prior: Prior, node: int) -> int:
    """Draw a node's split from its prior."""
    if prior.log_go[node] == -np.inf or rng.random() >= math.exp(prior.log_go[node]):
        return STOP
    if prior.given[node] != FREE:
        return int(prior.given[node])
    return draw_feature(rng, prior.cumulative)


@routine
def draw_subtree(rng: Generator, prior: Prior, tree: Heap, top: int) -> None:
    """Draw a subtree and its leaves from the prior."""
    node = top
    while node != DONE:
        tree.split[node] = draw_choice(rng, prior, node)
        if tree.split[node] == STOP:
            draw_prior_leaf(prior.leaf, rng, tree.leaf[node])
        node = following(tree.split, node, top)


@routine
def draw_unused(rng: Generator, prior: Prior, tree: Heap, top: int) -> None:
    """Draw from their priors the splits and leaves under ``top`` that its rows cannot reach."""
    reached, first, width = tree.score, top, 1  # the scores are free between moves
    while first < tree.split.size:
        for node in range(first, first + width):
            above = parent(node)
            reached[node] = node == top or (reached[above] != 0 and tree.split[above] != STOP)
            if not reached[node]:
                tree.split[node] = draw_choice(rng, prior, node)
            if not reached[node] or tree.split[node] != STOP or is_fixed(prior, node):
                draw_prior_leaf(prior.leaf, rng, tree.leaf[node])
        first, width = 2 * first + 1, 2 * width


@kernel
def draw_forest(rng: Generator, priors: Prior, forest: Heap) -> None:
    """Draw every tree's reached nodes from the prior."""
    for index in range(len(forest.split)):
        draw_subtree(rng, prior_at(priors, index), tree_at(forest, index), 0)


@kernel
def complete(rng: Generator, priors: Prior, forest: Heap) -> None:
    """Give every unused variable of a forest a fresh draw from its prior."""
    for index in range(len(forest.split)):
        draw_unused(rng, prior_at(priors, index), tree_at(forest, index), 0)
