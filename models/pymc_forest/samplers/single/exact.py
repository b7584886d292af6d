"""The recursion in full: an atlas with every edge, and what can be read from it."""

import math
from typing import Any, NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bits, Floats, Ints, Splits
from pymc_forest.kernels.bitsets import copy, narrow
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.heap import NO, STOP, YES, child, parent, rows_at
from pymc_forest.kernels.leaves.interface import IntegratedLeaves, side_mean, weigh_splits
from pymc_forest.kernels.prior import Prior, log_choice, prior_at
from pymc_forest.samplers.single.atlas import (
    NONE,
    Atlas,
    Search,
    add_edge,
    is_last_split,
    look_up,
    refresh,
)

ROOT = 1  # the first entry made


class Recursion(NamedTuple):
    """One tree's atlas, with one way to reach each entry, from which its rows can be rebuilt."""

    atlas: Atlas
    leaves: Any
    data: Data
    priors: Prior
    node: np.ndarray  # (entry,) int32
    above: np.ndarray  # (entry,) int32
    feature: Splits  # (entry,)


@kernel
def solve(whole: Recursion, split: Splits, path: Bits) -> bool:
    """Fill an empty atlas, depth first. Return False if it runs out of room."""
    atlas, data, prior, node = whole.atlas, whole.data, prior_at(whole.priors, 0), 0
    copy(data.rows, path[0])
    while True:
        rows = rows_at(data.features, split, node, 0, path)
        entry, new = look_up(Search(atlas, whole.leaves, data, prior), node, rows)
        if entry == NONE:
            return False
        atlas.at[node], split[node] = entry, STOP
        if new and node > 0:
            whole.node[entry], whole.above[entry] = node, atlas.at[parent(node)]
            whole.feature[entry] = split[parent(node)]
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


@kernel
def revisit(whole: Recursion, entry: int, rows: Bits) -> None:
    """Make ``whole.leaves`` describe an entry again."""
    copy(whole.data.rows, rows)
    step = entry
    while step != ROOT:
        narrow(rows, whole.data.features[whole.feature[step]], whole.node[step] & 1 == 1, rows)
        step = whole.above[step]
    weigh_splits(whole.leaves, whole.data, prior_at(whole.priors, 0), int(whole.node[entry]), rows)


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
def find_best(whole: Recursion, order: Ints, rows: Bits, best: Floats, choice: Splits) -> None:
    """Run the recursion with maxima in place of sums, keeping each entry's best choice."""
    atlas, leaves = whole.atlas, whole.leaves
    for entry in order[::-1]:
        best[entry], choice[entry] = atlas.entries[entry]["log_stop"], STOP
        if atlas.entries[entry]["log_rest"] > best[entry]:  # a last split, which has no edges
            revisit(whole, entry, rows)
            for feature in range(leaves.log_weight.size):
                if leaves.log_weight[feature] > best[entry]:
                    best[entry], choice[entry] = leaves.log_weight[feature], feature
        edge = atlas.entries[entry]["edge"]
        while edge != NONE:
            link = atlas.edges[edge]
            weight = link["log_prior"] + best[link["yes"]] + best[link["no"]]
            if weight >= best[entry]:
                best[entry], choice[entry] = weight, link["feature"]
            edge = link["next"]


@kernel
def predict_exactly(
    whole: Recursion,
    order: Ints,
    place: Ints,
    rows: Bits,
    answers: Floats,
    reach: Floats,
    out: Floats,
) -> None:
    """Add up each new row's quantities in ``out`` (1 + quantity, row), after their total weight.

    ``answers`` (feature, row) holds the new rows. ``reach[place[entry]]`` gathers the probability
    that each passes through an entry; entries left out of ``order`` share a spare line.
    """
    atlas, leaves, prior = whole.atlas, whole.leaves, prior_at(whole.priors, 0)
    for entry in order:
        node, record, here = int(whole.node[entry]), atlas.entries[entry], reach[place[entry]]
        revisit(whole, entry, rows)
        stop = math.exp(record["log_stop"] - record["log_z"])
        for line in range(len(out)):
            mean = stop * _leaf_mean(leaves, prior, node, STOP, YES, line)
            _add(out[line], here, answers[0], mean, mean)
        if is_last_split(prior, node):
            _add_last_splits(leaves, prior, node, record["log_z"], answers, here, out)
        edge = record["edge"]
        while edge != NONE:
            link = atlas.edges[edge]
            chance = math.exp(link["log_weight"] - record["log_z"])
            _add(reach[place[link["yes"]]], here, answers[link["feature"]], chance, 0.0)
            _add(reach[place[link["no"]]], here, answers[link["feature"]], 0.0, chance)
            edge = link["next"]


@inline
def _add_last_splits(
    leaves: IntegratedLeaves,
    prior: Prior,
    node: int,
    log_z: float,
    answers: Floats,
    here: Floats,
    out: Floats,
) -> None:
    for feature in range(len(answers)):
        chance = math.exp(leaves.log_weight[feature] - log_z)
        if chance > 1e-16:
            for line in range(len(out)):
                yes = _leaf_mean(leaves, prior, child(node, YES), feature, YES, line)
                no = _leaf_mean(leaves, prior, child(node, NO), feature, NO, line)
                _add(out[line], here, answers[feature], chance * yes, chance * no)


@inline
def _add(out: Floats, weight: Floats, answer: Floats, yes: float, no: float) -> None:
    for row in range(out.size):
        out[row] += weight[row] * (yes if answer[row] else no)


@inline
def _leaf_mean(
    leaves: IntegratedLeaves, prior: Prior, node: int, feature: int, side: int, line: int
) -> float:
    return float(side_mean(leaves, prior, node, feature, side, line - 1)) if line else 1.0
