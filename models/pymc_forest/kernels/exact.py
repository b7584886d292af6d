"""The recursion in full: an atlas with every edge, and what can be read from it."""

import math
from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bits, Floats, Ints, Splits
from pymc_forest.kernels.atlas import (
    NONE,
    Atlas,
    add_edge,
    is_last_split,
    look_up,
    refresh,
)
from pymc_forest.kernels.bitsets import copy, narrow
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.dirichlet import Counts, count_on
from pymc_forest.kernels.heap import NO, STOP, YES, child, parent, rows_at
from pymc_forest.kernels.leaves import Conjugate, weigh_splits
from pymc_forest.kernels.prior import Prior, is_fixed, log_choice, prior_at

ROOT = 1  # the first entry made


class Origin(NamedTuple):
    """One way to reach each entry, from which its rows can be rebuilt."""

    node: np.ndarray  # (entry,) int32
    above: np.ndarray  # (entry,) int32
    feature: Splits  # (entry,)


@kernel
def solve(
    atlas: Atlas,
    origin: Origin,
    leaves: Conjugate,
    data: Data,
    priors: Prior,
    split: Splits,
    path: Bits,
) -> bool:
    """Fill an empty atlas for the first tree, depth first. Return False if it runs out of room."""
    prior, node = prior_at(priors, 0), 0
    copy(data.rows, path[0])
    while True:
        rows = rows_at(data.features, split, node, 0, path)
        entry, new = look_up(atlas, leaves, data, prior, node, rows)
        if entry == NONE:
            return False
        atlas.at[node], split[node] = entry, STOP
        if new and node > 0:
            origin.node[entry], origin.above[entry] = node, atlas.at[parent(node)]
            origin.feature[entry] = split[parent(node)]
        finished = not new or is_last_split(prior, node) or not _advance(atlas, prior, split, node)
        while finished and node > 0 and node & 1 == 0:
            yes, no, node = atlas.at[node - 1], atlas.at[node], parent(node)
            log_prior = log_choice(prior, node, split[node])
            if not add_edge(atlas, atlas.at[node], split[node], log_prior, yes, no):
                return False
            finished = not _advance(atlas, prior, split, node)
        if finished and node == 0:
            return True
        node = node + 1 if finished else child(node, YES)


@routine
def _advance(atlas: Atlas, prior: Prior, split: Splits, node: int) -> bool:
    """Move a node on to its next possible feature. If there is none, settle its Z."""
    for feature in range(split[node] + 1, prior.log_feature.size):
        if log_choice(prior, node, feature) > -np.inf:
            split[node] = feature
            return True
    atlas.entries[atlas.at[node]]["log_rest"] = -np.inf
    refresh(atlas, atlas.at[node])
    return False


@routine
def _revisit(
    origin: Origin, counts: Counts, data: Data, prior: Prior, entry: int, rows: Bits
) -> None:
    """Make ``counts`` describe an entry again."""
    copy(data.rows, rows)
    step = entry
    while step != ROOT:
        narrow(rows, data.features[origin.feature[step]], origin.node[step] & 1 == 1, rows)
        step = origin.above[step]
    weigh_splits(counts, data, prior, int(origin.node[entry]), rows)


@kernel
def find_reach(atlas: Atlas, order: Ints, reach: Floats) -> None:
    """Find the expected number of a tree's nodes at each entry; ``order`` lists parents first."""
    reach[ROOT] = 1.0
    for entry in order:
        edge = atlas.entries[entry]["edge"]
        while edge != NONE:
            link = atlas.edges[edge]
            flow = reach[entry] * math.exp(link["log_weight"] - atlas.entries[entry]["log_z"])
            reach[link["yes"]] += flow
            reach[link["no"]] += flow
            edge = link["next"]


@kernel
def find_best(
    atlas: Atlas,
    origin: Origin,
    counts: Counts,
    data: Data,
    priors: Prior,
    order: Ints,
    rows: Bits,
    best: Floats,
    choice: Splits,
) -> None:
    """Run the recursion with maxima in place of sums, keeping each entry's best choice."""
    prior = prior_at(priors, 0)
    for entry in order[::-1]:
        best[entry], choice[entry] = atlas.entries[entry]["log_stop"], STOP
        if atlas.entries[entry]["log_rest"] > best[entry]:  # a last split, which has no edges
            _revisit(origin, counts, data, prior, entry, rows)
            for feature in range(counts.log_weight.size):
                if counts.log_weight[feature] > best[entry]:
                    best[entry], choice[entry] = counts.log_weight[feature], feature
        edge = atlas.entries[entry]["edge"]
        while edge != NONE:
            link = atlas.edges[edge]
            weight = link["log_prior"] + best[link["yes"]] + best[link["no"]]
            if weight >= best[entry]:
                best[entry], choice[entry] = weight, link["feature"]
            edge = link["next"]


@kernel
def predict_exactly(
    atlas: Atlas,
    origin: Origin,
    counts: Counts,
    data: Data,
    priors: Prior,
    order: Ints,
    place: Ints,
    rows: Bits,
    answers: Floats,
    reach: Floats,
    out: Floats,
) -> None:
    """Add up each new row's class probabilities in ``out`` (class, row).

    ``answers`` (feature, row) holds the new rows. ``reach[place[entry]]`` gathers the probability
    that each passes through an entry; entries left out of ``order`` share a spare line.
    """
    prior = prior_at(priors, 0)
    for entry in order:
        node, record, here = int(origin.node[entry]), atlas.entries[entry], reach[place[entry]]
        _revisit(origin, counts, data, prior, entry, rows)
        stop = math.exp(record["log_stop"] - record["log_z"])
        for label in range(len(out)):
            mean = stop * _leaf_mean(counts, prior, node, STOP, YES, label)
            _add(out[label], here, answers[0], mean, mean)
        if is_last_split(prior, node):
            _add_last_splits(counts, prior, node, record["log_z"], answers, here, out)
        edge = record["edge"]
        while edge != NONE:
            link = atlas.edges[edge]
            chance = math.exp(link["log_weight"] - record["log_z"])
            _add(reach[place[link["yes"]]], here, answers[link["feature"]], chance, 0.0)
            _add(reach[place[link["no"]]], here, answers[link["feature"]], 0.0, chance)
            edge = link["next"]


@inline
def _add_last_splits(
    counts: Counts,
    prior: Prior,
    node: int,
    log_z: float,
    answers: Floats,
    here: Floats,
    out: Floats,
) -> None:
    for feature in range(len(answers)):
        chance = math.exp(counts.log_weight[feature] - log_z)
        if chance > 1e-16:
            for label in range(len(out)):
                yes = _leaf_mean(counts, prior, child(node, YES), feature, YES, label)
                no = _leaf_mean(counts, prior, child(node, NO), feature, NO, label)
                _add(out[label], here, answers[feature], chance * yes, chance * no)


@inline
def _add(out: Floats, weight: Floats, answer: Floats, yes: float, no: float) -> None:
    for row in range(out.size):
        out[row] += weight[row] * (yes if answer[row] else no)


@routine
def _leaf_mean(
    counts: Counts, prior: Prior, node: int, feature: int, side: int, label: int
) -> float:
    if is_fixed(prior, node):
        return math.exp(prior.fixed[node, label])
    total = 0.0
    for other in range(prior.leaf.alpha.size):
        total += prior.leaf.alpha[other] + count_on(counts, other, feature, side)
    return float(prior.leaf.alpha[label] + count_on(counts, label, feature, side)) / total


@kernel
def weigh_root(counts: Counts, data: Data, priors: Prior) -> None:
    """Make ``counts`` describe the root."""
    weigh_splits(counts, data, prior_at(priors, 0), 0, data.rows)
