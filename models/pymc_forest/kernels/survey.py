"""A Gibbs step over every question that one node of an averaged tree could ask.

With the leaves kept, a row's likelihood depends only on which of the node's two subtrees it goes
to. So the log-likelihood of each feature is a sum over the rows that have it, and one pass over
the node's rows scores them all. Blind edits would need hundreds of tries to do that.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Ints
from pymc_forest.kernels.bitsets import copy, lowest
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import draw_index, draw_log_dirichlet, draw_weighted, normalise
from pymc_forest.kernels.heap import (
    DONE,
    NO,
    STOP,
    YES,
    Tree,
    child,
    depth_of,
    descend,
    following,
    graft,
    nth_node,
    rows_at,
    size_of,
)
from pymc_forest.kernels.lanes import WIDTH, splat, store, where
from pymc_forest.kernels.metropolis import Workspace
from pymc_forest.kernels.prior import Prior, log_prior

_INSERT = 2  # in place of a side


class Share(NamedTuple):
    """One tree's place in the average."""

    rest: Floats  # (position,) what the other trees give each row
    weight: float


class Survey(NamedTuple):
    """The table row by row, and room to score every feature."""

    answers: Bits  # (word of features, position)
    likelihood: Floats  # (side, position) under each of the two subtrees
    listed: Ints  # (position,) the node's rows
    gain: Floats  # (position,) for each of those, the log-likelihood of yes less that of no
    sums: Floats  # (feature,) in whole words
    log_weight: Floats  # (2 * feature + 1,) each feature; each with the subtrees swapped; no split
    probability: Floats  # the same shape


def make_survey(data: Data) -> Survey:
    """Allocate a survey. `transpose` fills in its answers."""
    features, positions = len(data.features), WIDTH * len(data.rows)
    words = -(-features // WIDTH)
    return Survey(
        answers=np.zeros((words, positions), np.uint64),
        likelihood=np.zeros((2, positions)),
        listed=np.zeros(positions, np.int64),
        gain=np.zeros(positions),
        sums=np.zeros(WIDTH * words),
        log_weight=np.zeros(2 * features + 1),
        probability=np.zeros(2 * features + 1),
    )


@kernel
def transpose(features: Bits, answers: Bits) -> None:
    """Turn each feature's set of rows into each row's set of features."""
    for feature in range(len(features)):
        place, out = np.uint64(feature % WIDTH), answers[feature // WIDTH]
        for position in range(out.size):
            bit = features[feature, position // WIDTH] >> np.uint64(position % WIDTH)
            out[position] ^= ((out[position] >> place ^ bit) & np.uint64(1)) << place


@routine
def resplit(
    rng: Generator,
    survey: Survey,
    share: Share,
    data: Data,
    prior: Prior,
    tree: Tree,
    work: Workspace,
) -> None:
    """Pick a node, and draw its question given its two subtrees, either way round.

    If the subtree on the side picked is a leaf, "no split" is one more option, which drops that
    leaf. The way back draws a leaf from q, and puts a split above the node. So, with n nodes:
        weight of a split    = p(T) p(leaf) L(T) / (n + 2)
        weight of no split   = p(T) q(leaf) L(T) / n
    """
    draft, size = work.draft, size_of(tree.split, 0)
    node, side = nth_node(tree.split, 0, draw_index(rng, size)), draw_index(rng, 3)
    if min(prior.log_stop[node], prior.log_go[node]) == -np.inf:  # something here is given
        return
    yes, no = child(node, YES), child(node, NO)
    if side == _INSERT:
        if not graft(tree, node, draft, no):
            return
        draft.split[yes] = STOP
        _draw_new_leaf(rng, prior.leaf.alpha, draft.leaf[yes])
    elif tree.split[node] == STOP:
        return
    else:
        graft(tree, child(node, side), draft, yes)
        graft(tree, child(node, 1 - side), draft, no)
        size -= 2
    descend(data.features, tree.split, node, work.path)
    total, features = _sum_gains(survey, share, data, draft, node, work.path), len(data.features)
    for feature in range(features):
        log_feature, gain = prior.log_feature[feature], survey.sums[feature]
        survey.log_weight[feature] = log_feature + gain
        survey.log_weight[features + feature] = log_feature + total - gain
    survey.log_weight[-1] = -np.inf
    if draft.split[yes] == STOP:
        split = prior.log_go[node] + prior.log_stop[yes] + log_prior(prior, draft.split, no)
        graft(draft, no, tree, node)
        survey.log_weight[-1] = (
            log_prior(prior, tree.split, node)
            - split
            + math.log((size + 2) / size * _new_over_prior(prior.leaf.alpha, draft.leaf[yes]))
        )
    normalise(survey.log_weight, survey.probability)
    swapped, feature = divmod(draw_weighted(rng, survey.probability, 1.0), features)
    if swapped < 2:
        tree.split[node] = feature
        graft(draft, yes, tree, child(node, swapped))
        graft(draft, no, tree, child(node, 1 - swapped))


@inline
def _draw_new_leaf(rng: Generator, alpha: Floats, out: Floats) -> None:
    """Draw from q: the prior after one row of any class, so that a rare class gets its turn."""
    copy(alpha, out)
    out[draw_index(rng, out.size)] += 1
    draw_log_dirichlet(rng, out, out)


@inline
def _new_over_prior(alpha: Floats, leaf: Floats) -> float:
    strength = ratio = 0.0
    for label in range(alpha.size):
        strength += alpha[label]
        ratio += math.exp(leaf[label]) / alpha[label]
    return ratio * strength / alpha.size


@inline
def _sum_gains(
    survey: Survey, share: Share, data: Data, draft: Tree, node: int, path: Bits
) -> float:
    """Sum the gains over each feature's rows at a node, and return their sum over all its rows."""
    rows, size, total = path[depth_of(node)], 0, 0.0
    for side in range(2):
        copy(rows, path[depth_of(node) + 1])
        _route(share, data, draft, child(node, side), path, survey.likelihood[side])
    for word in range(rows.size):
        bits = rows[word]
        while bits:
            position, bits = lowest(bits, word)
            gain = math.log(survey.likelihood[YES, position] / survey.likelihood[NO, position])
            survey.listed[size], survey.gain[size] = position, gain
            size, total = size + 1, total + gain
    for word in range(len(survey.answers)):
        answers, sums = survey.answers[word], splat(0.0)
        for place in range(size):
            answer = answers[np.uint64(survey.listed[place])]
            sums = where(answer, sums + splat(survey.gain[place]), sums)
        store(survey.sums, word, sums)
    return total


@routine
def _route(share: Share, data: Data, tree: Tree, top: int, path: Bits, out: Floats) -> None:
    """Write the forest's likelihood of the rows that the path brings to a subtree."""
    node = top
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, top, path)
        if tree.split[node] == STOP:
            for label in range(data.start.size - 1):
                own = share.weight * math.exp(tree.leaf[node, label])
                for word in range(data.start[label], data.start[label + 1]):
                    bits = rows[word]
                    while bits:
                        position, bits = lowest(bits, word)
                        out[position] = share.rest[position] + own
        node = following(tree.split, node, top)
