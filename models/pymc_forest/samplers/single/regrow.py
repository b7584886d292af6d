"""Propose a whole subtree from the recursion, and accept it by Metropolis-Hastings.

The proposal q walks down from a node, taking each option in proportion to its term of Z in the
atlas. It ignores the current subtree, so with w = prior * likelihood / q the ratio is w' / w.
Where q is exact (the last split, or no rows) the walk stops and counts Z itself; what lies
below is drawn afterwards.
"""

import math

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Ints, Splits
from pymc_forest.kernels.bitsets import is_empty
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.draws import accepts, draw_weighted
from pymc_forest.kernels.heap import DONE, STOP, Heap, after, depth_of, following, graft, rows_at
from pymc_forest.kernels.metropolis import Workspace
from pymc_forest.kernels.prior import draw_subtree, log_choice
from pymc_forest.samplers.single.atlas import (
    NONE,
    Atlas,
    Search,
    find_edge,
    is_last_split,
    look_up,
    weigh_again,
    weigh_rest,
)

DRAW = -2  # in place of a choice: make one


@routine
def choose(rng: Generator, search: Search, node: int, rows: Bits, choice: int) -> tuple[int, float]:
    """Draw or take a node's choice, and return it with the node's factor of log w."""
    atlas, leaves, _, prior = search
    entry, counted = look_up(search, node, rows)
    atlas.at[node] = entry
    record = atlas.entries[entry]
    log_z, log_rest = record["log_z"], record["log_rest"]
    if choice == DRAW:
        choice, edge = _draw_option(rng, atlas, entry)
    else:
        edge = NONE if choice == STOP else find_edge(atlas, entry, choice)
    if choice == STOP:
        return STOP, log_z
    if edge != NONE:
        return choice, log_choice(prior, node, choice) + log_z - atlas.edges[edge]["log_weight"]
    log_sum = log_rest
    if not counted:
        weigh_again(search, node, rows, entry)
        log_sum = weigh_rest(atlas, leaves, entry)
    if choice == DRAW:
        choice = draw_weighted(rng, leaves.probability, 1.0)
    log_q = log_rest - log_z + leaves.log_weight[choice] - log_sum
    return choice, log_choice(prior, node, choice) - log_q


@inline
def _draw_option(rng: Generator, atlas: Atlas, entry: int) -> tuple[int, int]:
    """Return STOP, an edge's feature, or DRAW for one of the rest; and the edge."""
    record = atlas.entries[entry]
    while True:  # again only if rounding left the terms' sum short of the point drawn
        point = rng.random() - math.exp(record["log_stop"] - record["log_z"])
        if point < 0:
            return STOP, NONE
        point -= math.exp(record["log_rest"] - record["log_z"])
        if point < 0:
            return DRAW, NONE
        edge = record["edge"]
        while edge != NONE:
            link = atlas.edges[edge]
            point -= math.exp(link["log_weight"] - record["log_z"])
            if point < 0:
                return link["feature"], edge
            edge = link["next"]


@routine
def walk(rng: Generator, search: Search, split: Splits, top: int, path: Bits, draws: bool) -> float:
    """Return log w of a subtree: a new one if ``draws``, else the one in ``split``.

    The nodes at which the walk stops are left as leaves.
    """
    atlas, _, data, prior = search
    node, log_w = top, 0.0
    while node != DONE:
        rows = rows_at(data.features, split, node, top, path)
        if is_last_split(prior, node) or is_empty(rows):
            entry = look_up(search, node, rows)[0]
            atlas.at[node] = entry
            log_w += atlas.entries[entry]["log_z"]
            split[node] = STOP
            node = after(node, top)
        else:
            choice = DRAW if draws else split[node]
            split[node], factor = choose(rng, search, node, rows, choice)
            log_w += factor
            node = following(split, node, top)
    return log_w


@routine
def regrow(rng: Generator, search: Search, tree: Heap, work: Workspace, tries: Ints) -> None:
    """Pass down a tree, proposing ``tries[depth]`` subtrees at each node.

    The pass is valid because what happens at a node depends on its ancestors alone. It redraws
    every node at which a walk stops, so nothing that a walk left undrawn survives it.
    """
    data, prior = search.data, search.prior
    node, path, draft = 0, work.path, work.draft
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, 0, path)
        if prior.log_go[node] == -np.inf or is_empty(rows):
            draw_subtree(rng, prior, tree, node)
            node = after(node, 0)
            continue
        if is_last_split(prior, node):
            tree.split[node] = choose(rng, search, node, rows, DRAW)[0]
            tree.split[2 * node + 1] = tree.split[2 * node + 2] = STOP
            node = after(node, 0)
            continue
        if tries[depth_of(node)] > 0:
            log_w = walk(rng, search, tree.split, node, path, False)
            for _ in range(tries[depth_of(node)]):
                new = walk(rng, search, draft.split, node, path, True)
                if accepts(rng, new - log_w):
                    graft(draft, node, tree, node)
                    log_w = new
        node = following(tree.split, node, 0)
