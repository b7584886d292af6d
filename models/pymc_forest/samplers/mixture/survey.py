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
from pymc_forest.kernels.bitsets import copy, list_rows, sum_by_feature, words_for
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import draw_index, draw_weighted, normalise
from pymc_forest.kernels.elementary import log
from pymc_forest.kernels.heap import (
    NO,
    STOP,
    YES,
    Heap,
    child,
    depth_of,
    descend,
    graft,
    nth_node,
    size_of,
)
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.metropolis import Workspace
from pymc_forest.kernels.prior import Prior, draw_new_leaf, log_prior, new_over_prior
from pymc_forest.samplers.mixture.shares import Share, write_likelihoods

_INSERT = 2  # in place of a side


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
    words = words_for(features)
    return Survey(
        answers=np.zeros((words, positions), np.uint64),
        likelihood=np.zeros((2, positions)),
        listed=np.zeros(positions, np.int64),
        gain=np.zeros(positions),
        sums=np.zeros(WIDTH * words),
        log_weight=np.zeros(2 * features + 1),
        probability=np.zeros(2 * features + 1),
    )


@routine
def resplit(
    rng: Generator,
    survey: Survey,
    share: Share,
    data: Data,
    prior: Prior,
    tree: Heap,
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
        draw_new_leaf(prior.leaf, rng, draft.leaf[yes])
    elif tree.split[node] == STOP:
        return
    else:
        graft(tree, child(node, side), draft, yes)
        graft(tree, child(node, 1 - side), draft, no)
        size -= 2
    descend(data.features, tree.split, node, work.path)
    total = _sum_gains(survey, share, data, prior, draft, node, work.path)
    features = len(data.features)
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
            + math.log((size + 2) / size * new_over_prior(prior.leaf, draft.leaf[yes]))
        )
    normalise(survey.log_weight, survey.probability)
    swapped, feature = divmod(draw_weighted(rng, survey.probability, 1.0), features)
    if swapped < 2:
        tree.split[node] = feature
        graft(draft, yes, tree, child(node, swapped))
        graft(draft, no, tree, child(node, 1 - swapped))


@inline
def _sum_gains(
    survey: Survey, share: Share, data: Data, prior: Prior, draft: Heap, node: int, path: Bits
) -> float:
    """Sum the gains over each feature's rows at a node, and return their sum over all its rows."""
    rows, own, gain = path[depth_of(node)], survey.likelihood, survey.gain
    for side in range(2):
        copy(rows, path[depth_of(node) + 1])
        write_likelihoods(share, data, prior, draft, child(node, side), path, own[side])
    listed, total = survey.listed[: list_rows(rows, survey.listed)], 0.0
    for place in range(listed.size):
        position = np.uint64(listed[place])
        yes = share.rest[position] + share.weight * own[YES, position]
        gain[place] = yes / (share.rest[position] + share.weight * own[NO, position])
    for place in range(listed.size):
        gain[place] = log(gain[place])
    for place in range(listed.size):
        gain[place] *= data.weight[np.uint64(listed[place])]
        total += gain[place]
    sum_by_feature(survey.answers, listed, gain, survey.sums)
    return total
