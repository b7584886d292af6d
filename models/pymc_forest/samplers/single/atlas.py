"""The recursion over trees, on the part of it that has been explored.

The evidence of the rows at a node is

    Z = (1 - ρ) m + ρ Σ_k π_k Z(yes_k) Z(no_k),

with m their marginal likelihood as a leaf. It depends only on the rows and on the prior beneath
the node, so every path that leads to the same pair shares one *entry*. An entry has an *edge* for
each feature whose children have entries too; for the other features, m stands in for the
children's Z. With no edges that is a one-step look ahead, and with all of them it is exact.
"""

from typing import NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bits, Floats, Ints
from pymc_forest.kernels.bitsets import copy, fingerprint
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import log_add, normalise
from pymc_forest.kernels.leaves.interface import IntegratedLeaves, weigh_splits
from pymc_forest.kernels.prior import Prior

NONE = 0  # entries and edges are numbered from one, so that zeroed memory is an empty atlas
_KEPT_WEIGHTS = 1_000_000  # 8 MB

ENTRY = np.dtype(
    [
        ("key", "u8"),
        ("log_z", "f8"),  # always the sum of the next two and the edges' weights
        ("log_stop", "f8"),  # (1 - ρ) m
        ("log_rest", "f8"),  # the terms of the features that have no edge
        ("edge", "i8"),  # the first of a linked list
    ]
)
EDGE = np.dtype(
    [
        ("log_prior", "f8"),  # ρ π_k
        ("log_weight", "f8"),  # its term of Z, when that was last summed
        ("feature", "i4"),
        ("yes", "i4"),
        ("no", "i4"),
        ("next", "i4"),
    ]
)


class Atlas(NamedTuple):
    """A hash table of entries, and their edges. It never grows: when full, it stops learning."""

    buckets: np.ndarray  # (2**n,) entry numbers, placed by key
    entries: np.ndarray  # of ENTRY
    edges: np.ndarray  # of EDGE
    used: Ints  # the number of entries, and of edges
    options: Floats  # (feature + 2,) log-weights of an entry's stop, rest and edges
    chances: Floats  # (feature + 2,) the same as probabilities
    at: Ints  # (node,) the entries along the current walk
    guide: Ints  # (node,) while exploring, the old node that each new one imitates
    kept: Floats  # (line, feature) the features' log-weights at some entries
    kept_for: Ints  # (line,) those entries


class Search(NamedTuple):
    """All that weighing the subtrees of one tree takes."""

    atlas: Atlas
    leaves: IntegratedLeaves
    data: Data
    prior: Prior


def make_atlas(entries: int, edges: int, features: int, nodes: int) -> Atlas:
    """Allocate an empty atlas. Pages that it never touches take no memory."""
    lines = 1 + min(entries, _KEPT_WEIGHTS // features)
    return Atlas(
        buckets=np.zeros(1 << (2 * entries).bit_length(), np.int32),
        entries=np.zeros(entries + 1, ENTRY),
        edges=np.zeros(edges + 1, EDGE),
        used=np.zeros(2, np.int64),
        options=np.zeros(features + 2),
        chances=np.zeros(features + 2),
        at=np.zeros(nodes, np.int64),
        guide=np.zeros(nodes, np.int64),
        kept=np.zeros((lines, features)),
        kept_for=np.zeros(lines, np.int64),
    )


@inline
def is_last_split(prior: Prior, node: int) -> bool:
    """Say whether nothing below a node can split, so that looking one step ahead is exact."""
    return 4 * node + 3 >= prior.log_go.size or prior.log_go[node] == -np.inf


@routine
def look_up(search: Search, node: int, rows: Bits) -> tuple[int, bool]:
    """Return the entry of a node's rows, and whether it is new, so that ``leaves`` describes it.

    A full atlas answers with entry NONE, which holds this node until the next call.
    """
    atlas, leaves, data, prior = search
    entry, bucket, key = NONE, 0, np.uint64(0)
    if atlas.entries.size > 1:
        key, mask = fingerprint(rows, prior.kind[node]), atlas.buckets.size - 1
        bucket = int(np.int64(key) & mask)
        while atlas.buckets[bucket] != NONE:
            if atlas.entries[atlas.buckets[bucket]]["key"] == key:
                return int(atlas.buckets[bucket]), False
            bucket = (bucket + 1) & mask
    if atlas.used[0] + 1 < atlas.entries.size:
        atlas.used[0] += 1
        entry = atlas.buckets[bucket] = atlas.used[0]
    record = atlas.entries[entry]
    record["key"], record["edge"] = key, NONE
    record["log_stop"] = weigh_splits(leaves, data, prior, node, rows)
    _keep(atlas, leaves, entry)
    record["log_rest"] = normalise(leaves.log_weight, leaves.probability)
    record["log_z"] = log_add(record["log_stop"], record["log_rest"])
    return entry, True


@routine
def weigh_again(search: Search, node: int, rows: Bits, entry: int) -> None:
    """Fill ``leaves.log_weight`` for an entry met before, without counting if they are kept."""
    atlas, leaves, data, prior = search
    line = entry % atlas.kept_for.size
    if entry != NONE and atlas.kept_for[line] == entry:
        copy(atlas.kept[line], leaves.log_weight)
    else:
        weigh_splits(leaves, data, prior, node, rows)
        _keep(atlas, leaves, entry)


@inline
def _keep(atlas: Atlas, leaves: IntegratedLeaves, entry: int) -> None:
    line = entry % atlas.kept_for.size
    copy(leaves.log_weight, atlas.kept[line])
    atlas.kept_for[line] = entry


@routine
def weigh_rest(atlas: Atlas, leaves: IntegratedLeaves, entry: int) -> float:
    """Strike the features that have edges from ``leaves``, and return the rest's log-weight."""
    edge = atlas.entries[entry]["edge"]
    while edge != NONE:
        leaves.log_weight[atlas.edges[edge]["feature"]] = -np.inf
        edge = atlas.edges[edge]["next"]
    return normalise(leaves.log_weight, leaves.probability)


@inline
def current_weight(atlas: Atlas, edge: int) -> float:
    """Return log ρ π_k Z(yes_k) Z(no_k), from the children as they are now."""
    link, entries = atlas.edges[edge], atlas.entries
    return float(link["log_prior"] + entries[link["yes"]]["log_z"] + entries[link["no"]]["log_z"])


@routine
def refresh(atlas: Atlas, entry: int) -> int:
    """Bring an entry's edges and Z up to date. Return the number of ``atlas.options`` filled."""
    record = atlas.entries[entry]
    atlas.options[0], atlas.options[1] = record["log_stop"], record["log_rest"]
    size, edge = 2, record["edge"]
    while edge != NONE:
        atlas.options[size] = atlas.edges[edge]["log_weight"] = current_weight(atlas, edge)
        size, edge = size + 1, atlas.edges[edge]["next"]
    record["log_z"] = normalise(atlas.options[:size], atlas.chances)
    return size


@inline
def to_front(atlas: Atlas, entry: int, feature: int) -> int:
    """Find a feature's edge, if any, and put it first, to shorten searches for likely ones."""
    record = atlas.entries[entry]
    before, edge = NONE, record["edge"]
    while edge != NONE and atlas.edges[edge]["feature"] != feature:
        before, edge = edge, atlas.edges[edge]["next"]
    if edge != NONE and before != NONE:
        atlas.edges[before]["next"] = atlas.edges[edge]["next"]
        atlas.edges[edge]["next"], record["edge"] = record["edge"], edge
    return int(edge)


@inline
def nth_edge(atlas: Atlas, entry: int, position: int) -> int:
    """Return the edge at a position in an entry's list."""
    edge = atlas.entries[entry]["edge"]
    for _ in range(position):
        edge = atlas.edges[edge]["next"]
    return int(edge)


@inline
def find_edge(atlas: Atlas, entry: int, feature: int) -> int:
    """Return an entry's edge for a feature, or NONE."""
    edge = atlas.entries[entry]["edge"]
    while edge != NONE and atlas.edges[edge]["feature"] != feature:
        edge = atlas.edges[edge]["next"]
    return int(edge)


@inline
def add_edge(atlas: Atlas, entry: int, feature: int, log_prior: float, yes: int, no: int) -> bool:
    """Link an entry to its children under a feature. Return False if there is no room."""
    if entry == NONE or yes == NONE or no == NONE or atlas.used[1] + 1 >= atlas.edges.size:
        return False
    atlas.used[1] += 1
    link = atlas.edges[atlas.used[1]]
    link["log_prior"], link["feature"], link["yes"], link["no"] = log_prior, feature, yes, no
    link["next"] = atlas.entries[entry]["edge"]
    atlas.entries[entry]["edge"] = atlas.used[1]
    return True
