"""Visits to trees under a Normal likelihood. Each tries one edit, and draws the leaves below it.

Visits are written down, so that the way back can be weighed under another Normal likelihood.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Ints, Splits
from pymc_forest.kernels.compile import inline, routine
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.edits import REJECT
from pymc_forest.kernels.heap import DONE, STOP, Heap, empty_tree, following, tree_at
from pymc_forest.kernels.prior import Prior, prior_at
from pymc_forest.samplers.additive.cells import (
    CELL,
    CUT,
    MOST_CELLS,
    Sets,
    Working,
    cut,
    find_cells,
    most_cuts,
    step_cells,
    sum_cells,
)
from pymc_forest.samplers.additive.heights import draw_z, evidence_of, free_part, height_of
from pymc_forest.samplers.additive.proposals import propose

MOST_VISITS = 256  # in one go
OLD, NEW = 0, 1
VISIT = np.dtype(
    [
        ("cuts", "i4"),  # how many it made
        ("cells", "i4"),
        ("tree", "i4"),
        ("kept", "i4"),  # OLD or NEW
        ("log_prior", "f8"),  # the edit's acceptance ratio but for the likelihood, or REJECT
        ("log_ratio", "f8"),  # and all of it
        ("log_leaves", "f8"),  # the old leaves' posterior density over their prior's
    ]
)
NODE = np.dtype([("tree", "i4"), ("node", "i2"), ("split", "i2"), ("z", "f8")])


@by_reference
class Visits(NamedTuple):
    """What the latest visits did, end to end, and room to make them."""

    made: np.ndarray  # of VISIT
    cuts: np.ndarray  # of CUT
    cells: np.ndarray  # of CELL
    nodes: np.ndarray  # of NODE, as they were before they were written over
    sets: Sets
    draft: Heap
    reached: Ints  # (node,)
    sums: Floats  # (node, 2) a leaf's P and G; zeros between uses
    kind: Any  # of leaves, from `heights`

    @staticmethod
    def blank(data: Data, depth: int, kind: Any) -> "Visits":
        """Make room for trees of a depth."""
        nodes = 2 ** (depth + 1) - 1
        return Visits(
            made=np.zeros(MOST_VISITS, VISIT),
            cuts=np.zeros(MOST_VISITS * most_cuts(depth), CUT),
            cells=np.zeros(MOST_VISITS * MOST_CELLS, CELL),
            nodes=np.zeros(MOST_VISITS * nodes, NODE),
            sets=Sets.blank(data, depth),
            draft=empty_tree(nodes, parts=1),
            reached=np.zeros(nodes + 2, np.int64),
            sums=np.zeros((nodes, 2)),
            kind=kind,
        )


@routine
def visit_trees(
    rng: Generator,
    visits: Visits,
    working: Working,
    features: Bits,
    priors: Prior,
    forest: Heap,
    trees: Ints,
) -> int:
    """Visit some trees of one part, in the order given. Each visit is reversible.

    Return the number of nodes that were written over.
    """
    first_cut = first_cell = written = 0
    for number in range(trees.size):
        index, visit = trees[number], visits.made[number]
        tree, visit["tree"] = tree_at(forest, index), index
        alike, free = free_part(visits.kind, index, trees[0])
        prior = prior_at(priors, alike)
        top, log_prior = propose(rng, prior, tree, free, visits.draft, visits.reached)
        edited = tree.split if log_prior == REJECT else visits.draft.split
        cuts, cells = visits.cuts[first_cut:], visits.cells[first_cell:]
        made, found = find_cells(visits.sets, features, tree.split, edited, top, cuts, cells)
        if found < 0:
            visit["cuts"] = visit["cells"] = 0
            continue
        visit["cuts"], visit["cells"], visit["log_prior"] = made, found, log_prior
        first_cut, first_cell, cells = first_cut + made, first_cell + found, cells[:found]
        for cell in range(found):
            node = cells[cell]["leaf"][OLD]
            cells[cell]["z"] = height_of(visits.kind, index, node, tree.leaf[node, 0])
        sum_cells(visits.sets, cells, working)
        visit["log_ratio"], visit["log_leaves"] = _weigh(visits, index, cells, log_prior)
        kept = visit["kept"] = NEW if visit["log_ratio"] > -rng.standard_exponential() else OLD
        _gather(visits, cells, kept)
        split = edited if kept == NEW else tree.split
        written = _redraw(rng, visits, split, top, forest, index, written)
        for cell in range(found):
            node = cells[cell]["leaf"][kept]
            height = height_of(visits.kind, index, node, tree.leaf[node, 0])
            cells[cell]["step"] = height - cells[cell]["z"]
        step_cells(visits.sets, cells, working.change)
    return written


@routine
def undo(visits: Visits, written: int, forest: Heap) -> None:
    """Put the trees back as they were."""
    for place in range(written - 1, -1, -1):
        old = visits.nodes[place]
        forest.split[old["tree"], old["node"]] = old["split"]
        forest.leaf[old["tree"], old["node"], 0] = old["z"]


@routine
def weigh_way_back(visits: Visits, count: int, working: Working, features: Bits) -> float:
    """Return the log of the chance of undoing the visits, over that under their own likelihood.

    To undo a visit is to reverse its edit, or to refuse it again, and to draw the old leaves. The
    rows' changes must be those from before the visits.
    """
    total, first_cut, first_cell = 0.0, 0, 0
    for number in range(count):
        visit = visits.made[number]
        cuts = visits.cuts[first_cut : first_cut + visit["cuts"]]
        cells = visits.cells[first_cell : first_cell + visit["cells"]]
        first_cut, first_cell = first_cut + cuts.size, first_cell + cells.size
        if not cells.size:
            continue
        for made in range(cuts.size):
            cut(visits.sets.rows, made, cuts[made]["set"], features[cuts[made]["feature"]])
        sum_cells(visits.sets, cells, working)
        log_ratio, log_leaves = _weigh(visits, visit["tree"], cells, visit["log_prior"])
        total += log_leaves - visit["log_leaves"]
        if visit["kept"] == NEW:
            total += min(-log_ratio, 0.0) - min(-visit["log_ratio"], 0.0)
        elif max(log_ratio, visit["log_ratio"]) > -37:  # or else both refusals are certain
            total += math.log(math.expm1(min(log_ratio, 0.0)) / math.expm1(visit["log_ratio"]))
        step_cells(visits.sets, cells, working.change)
    return total


@inline
def _weigh(visits: Visits, tree: int, cells: np.ndarray, log_prior: float) -> tuple[float, float]:
    """Return a visit's ``log_ratio`` and ``log_leaves``, from its cells' sums."""
    sums, fit = visits.sets.sums, 0.0
    for cell in range(cells.size):
        fit += cells[cell]["z"] * (sums[cell, 1] + sums[cell, 0] * cells[cell]["z"] / 2)
    old = _log_evidence(visits, tree, cells, OLD)
    new = old if log_prior == REJECT else _log_evidence(visits, tree, cells, NEW)
    return log_prior + new - old, fit - old


@inline
def _gather(visits: Visits, cells: np.ndarray, side: int) -> None:
    """Add the cells' sums up into those of the OLD leaves, or the NEW."""
    for cell in range(cells.size):
        node, precision = cells[cell]["leaf"][side], visits.sets.sums[cell, 0]
        visits.sums[node, 0] += precision
        visits.sums[node, 1] += visits.sets.sums[cell, 1] + precision * cells[cell]["z"]


@inline
def _log_evidence(visits: Visits, tree: int, cells: np.ndarray, side: int) -> float:
    """A leaf counts at the first of its cells. After that it is empty, with an evidence of 1."""
    _gather(visits, cells, side)
    total, product = 0.0, 1.0
    for cell in range(cells.size):
        node = cells[cell]["leaf"][side]
        sums = visits.sums[node]
        exponent, divisor = evidence_of(visits.kind, tree, node, sums)
        total, product = total + exponent, product * divisor
        sums[0] = sums[1] = 0
        if product > 1e200:
            total, product = total - math.log(product), 1.0
    return (total - math.log(product)) / 2


@inline
def _redraw(
    rng: Generator, visits: Visits, split: Splits, top: int, forest: Heap, index: int, written: int
) -> int:
    """Give a tree the subtree that is kept, and draw its leaves. Count on from ``written``."""
    node, sums, tree = top, visits.sums, tree_at(forest, index)
    while node != DONE:
        old, written = visits.nodes[written], written + 1
        old["tree"], old["node"] = index, node
        old["split"], old["z"] = tree.split[node], tree.leaf[node, 0]
        tree.split[node] = split[node]
        if split[node] == STOP:
            tree.leaf[node, 0] = draw_z(visits.kind, rng, index, node, sums[node])
            sums[node, 0] = sums[node, 1] = 0
        node = following(split, node, top)
    return written
