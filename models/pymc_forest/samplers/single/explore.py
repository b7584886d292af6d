"""Grow the atlas while tuning, so that its proposals cover every mode of one tree's posterior.

Looking one step ahead undervalues a feature whose worth shows further down, so the atlas left to
itself would never try another root. Each round therefore draws a tree, forces another feature on
one of its nodes, and carries the old subtrees over as a first guess of what lies below. Nothing
here needs to be a valid move: it only shapes a proposal, and it ends when tuning does.
"""

import math

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Splits
from pymc_forest.kernels.bitsets import count, is_empty, narrow
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import draw_index, draw_weighted, normalise
from pymc_forest.kernels.edits import neighbour
from pymc_forest.kernels.heap import (
    DONE,
    NO,
    STOP,
    YES,
    after,
    child,
    depth_of,
    descend,
    following,
    nth_node,
    parent,
    rows_at,
    size_of,
)
from pymc_forest.kernels.metropolis import Workspace
from pymc_forest.kernels.prior import Prior, log_choice
from pymc_forest.samplers.single.atlas import (
    NONE,
    Atlas,
    Search,
    add_edge,
    current_weight,
    find_edge,
    is_last_split,
    look_up,
    nth_edge,
    refresh,
    to_front,
    weigh_again,
    weigh_rest,
)
from pymc_forest.samplers.single.regrow import walk

_NO_GUIDE = -1
_DETOURS = 4  # in a round, each below the last, so that a runner-up is refined like the best


@routine
def explore(rng: Generator, search: Search, split: Splits, work: Workspace, draws: bool) -> None:
    """Make one round, from a new tree if ``draws`` and else from ``split``, which it overwrites."""
    atlas, data, prior = search.atlas, search.data, search.prior
    draft, path = work.draft.split, work.path
    walk(rng, search, split, 0, path, draws)
    _learn(search, split, 0, path)
    node = 0
    for _ in range(_DETOURS):
        node = _pick_node(rng, prior, split, node)
        if is_last_split(prior, node):
            return
        descend(data.features, split, node, path)
        rows = path[depth_of(node)]
        feature, guide_yes, guide_no = _pick_detour(rng, search, split, node, rows)
        if feature == STOP or is_empty(rows) or log_choice(prior, node, feature) == -np.inf:
            return
        if guide_yes != _NO_GUIDE:
            atlas.guide[child(node, YES)], atlas.guide[child(node, NO)] = guide_yes, guide_no
            _transplant(rng, search, split, draft, node, feature, path)
            _learn(search, draft, node, path)
        split[node] = feature
        for side in range(2):
            rows_at(data.features, split, child(node, side), node, path)
            walk(rng, search, split, child(node, side), path, True)
        _learn(search, split, node, path)
        node = child(node, draw_index(rng, 2))


@inline
def _pick_node(rng: Generator, prior: Prior, split: Splits, node: int) -> int:
    """Go down a random number of levels, more often into the larger subtree."""
    while split[node] != STOP and not is_last_split(prior, child(node, YES)) and rng.random() < 0.5:
        yes, no = size_of(split, child(node, YES)), size_of(split, child(node, NO))
        node = child(node, YES if rng.random() * (yes + no) < yes else NO)
    return node


@inline
def _pick_detour(
    rng: Generator, search: Search, split: Splits, node: int, rows: Bits
) -> tuple[int, int, int]:
    """Return a feature to force on a node, and the old nodes that guide its two children."""
    atlas, leaves, _, prior = search
    entry, pick, heat = atlas.at[node], rng.random(), math.exp(-4 * rng.random())
    yes, no = child(node, YES), child(node, NO)
    if split[node] != STOP and pick < 0.2:  # a question from further down, lifted
        lifted = split[nth_node(split, node, draw_index(rng, size_of(split, node)))]
        if lifted != STOP:
            return lifted, node, node
    if split[node] != STOP and pick < 0.35:
        return neighbour(rng, prior, split[node]), yes, no
    if entry != NONE and atlas.entries[entry]["edge"] != NONE and pick < 0.75:  # a runner-up
        size = refresh(atlas, entry)
        position = _draw_flattened(rng, atlas.options[2:size], atlas.chances, heat)
        feature = atlas.edges[nth_edge(atlas, entry, position)]["feature"]
        return (feature, node, node) if rng.random() < 0.2 else (feature, _NO_GUIDE, _NO_GUIDE)
    weigh_again(search, node, rows, entry)
    if weigh_rest(atlas, leaves, entry) == -np.inf:
        return STOP, _NO_GUIDE, _NO_GUIDE
    feature = _draw_flattened(rng, leaves.log_weight, leaves.probability, heat)
    changed = split[node] != STOP and rng.random() < 0.4
    return (feature, yes, no) if changed else (feature, node, node)


@routine
def _draw_flattened(rng: Generator, log_weights: Floats, room: Floats, heat: float) -> int:
    for index in range(log_weights.size):
        log_weights[index] *= heat
    normalise(log_weights, room)
    return draw_weighted(rng, room[: log_weights.size], 1.0)


@inline
def _transplant(
    rng: Generator, search: Search, old: Splits, new: Splits, top: int, feature: int, path: Bits
) -> None:
    """Build a subtree that asks the old one's questions, less those that no longer divide."""
    atlas, _, data, prior = search
    new[top] = feature
    node = child(top, YES)
    while node != DONE:
        rows = rows_at(data.features, new, node, top, path)
        guide = atlas.guide[node]
        if not is_last_split(prior, node):
            guide = _first_dividing(data, old, guide, rows, path[depth_of(node) + 1])
        choice = old[guide]
        if (
            choice == STOP
            or is_last_split(prior, node)
            or log_choice(prior, node, choice) == -np.inf
        ):
            walk(rng, search, new, node, path, True)
            node = after(node, top)
        else:
            atlas.at[node] = look_up(search, node, rows)[0]
            new[node] = choice
            for side in range(2):
                atlas.guide[child(node, side)] = child(guide, side)
            node = child(node, YES)


@inline
def _first_dividing(data: Data, split: Splits, node: int, rows: Bits, room: Bits) -> int:
    """Follow the rows down for as long as nearly all of them go one way."""
    size = count(rows)
    while split[node] != STOP:
        narrow(rows, data.features[split[node]], True, room)
        yes = count(room)
        if min(yes, size - yes) > 1:
            break
        node = child(node, YES if 2 * yes > size else NO)
    return node


@routine
def _learn(search: Search, split: Splits, top: int, path: Bits) -> None:
    """Add the edges of a subtree just walked, and update Z from its leaves up to the root."""
    atlas, leaves, data, prior = search
    node = top
    while node != DONE:
        rows = rows_at(data.features, split, node, top, path)
        entry, feature = atlas.at[node], split[node]
        if feature != STOP and to_front(atlas, entry, feature) == NONE:
            yes, no = atlas.at[child(node, YES)], atlas.at[child(node, NO)]
            if add_edge(atlas, entry, feature, log_choice(prior, node, feature), yes, no):
                # The feature's term moves from the rest to its edge, so Z stays their sum.
                weigh_again(search, node, rows, entry)
                atlas.edges[atlas.used[1]]["log_weight"] = leaves.log_weight[feature]
                atlas.entries[entry]["log_rest"] = weigh_rest(atlas, leaves, entry)
        upcoming = following(split, node, top)
        # A leaf that is a no child completes its parent's subtree, and perhaps more above.
        while feature == STOP and node != 0 and (node & 1 == 0 or upcoming == DONE):
            node = parent(node)
            _refresh_if_stale(atlas, atlas.at[node], split[node])
        node = upcoming


@inline
def _refresh_if_stale(atlas: Atlas, entry: int, feature: int) -> None:
    """Sum an entry's terms again if one of them has moved by a noticeable part of Z."""
    edge, log_z = find_edge(atlas, entry, feature), atlas.entries[entry]["log_z"]
    if edge != NONE:
        old, new = atlas.edges[edge]["log_weight"] - log_z, current_weight(atlas, edge) - log_z
        if abs(math.exp(new) - math.exp(old)) > 1e-3:
            refresh(atlas, entry)
