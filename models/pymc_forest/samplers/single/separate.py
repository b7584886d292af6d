"""The sweep for trees that each have their own likelihood: one tree, or a bag of them."""

from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats, Ints, Splits
from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.compile import kernel
from pymc_forest.kernels.heap import tree_at
from pymc_forest.kernels.leaves.interface import IntegratedLeaves, draw_leaves, reweigh
from pymc_forest.kernels.metropolis import Scene, edit, score_tree
from pymc_forest.kernels.prior import prior_at
from pymc_forest.samplers.single.atlas import Atlas, Search
from pymc_forest.samplers.single.explore import explore
from pymc_forest.samplers.single.regrow import regrow


@kernel
def sweep_separate(
    rng: Generator,
    atlas: Atlas,
    leaves: IntegratedLeaves,
    scene: Scene,
    rows: Bits,
    weights: Floats,
    sweeps: int,
    tries: Ints,
    edits: int,
) -> float:
    """Update each tree on its own ``rows`` (tree, word), and return the total log-likelihood.

    Unless ``weights`` (tree, position) is empty, the rows have those in place of their own.
    """
    data, priors, forest, work = scene
    total = 0.0
    for index in range(len(rows)):
        prior, tree = prior_at(priors, index), tree_at(forest, index)
        copy(rows[index], work.path[0])
        if len(weights):
            reweigh(leaves, weights[index])
        for _ in range(sweeps):
            if work.halt[0]:
                break
            regrow(rng, Search(atlas, leaves, data, prior), tree, work, tries)
            score_tree(leaves, data, prior, tree, work.path)
            edit(rng, leaves, data, prior, tree, work, edits, False)
        total += draw_leaves(rng, leaves, data, prior, tree, work.path)
    return total


@kernel
def explore_around(
    rng: Generator, atlas: Atlas, leaves: IntegratedLeaves, scene: Scene, split: Splits, rounds: int
) -> None:
    """Grow the first tree's atlas, starting from a copy of the chain's splits.

    A chain sticks where the atlas undervalues its tree, so that is the first place to look.
    """
    search = Search(atlas, leaves, scene.data, prior_at(scene.priors, 0))
    copy(scene.data.rows, scene.work.path[0])
    for index in range(rounds):
        explore(rng, search, split, scene.work, index > 0)
