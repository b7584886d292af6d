"""The sweep for trees that each have their own likelihood: one tree, or a bag of them."""

from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Ints, Splits
from pymc_forest.kernels.atlas import Atlas
from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.compile import kernel
from pymc_forest.kernels.conjugate import Counts, draw_leaves
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.explore import explore
from pymc_forest.kernels.heap import Tree, tree_at
from pymc_forest.kernels.metropolis import Bench, edit, score_tree
from pymc_forest.kernels.prior import Prior, prior_at
from pymc_forest.kernels.regrow import regrow


@kernel
def sweep_separate(
    rng: Generator,
    atlas: Atlas,
    counts: Counts,
    data: Data,
    priors: Prior,
    forest: Tree,
    bench: Bench,
    rows: Bits,
    sweeps: int,
    tries: Ints,
    edits: int,
) -> float:
    """Update each tree on its own ``rows`` (tree, word), and return the total log-likelihood."""
    total = 0.0
    for index in range(len(rows)):
        prior, tree = prior_at(priors, index), tree_at(forest, index)
        copy(rows[index], bench.path[0])
        for _ in range(sweeps):
            regrow(rng, atlas, counts, data, prior, tree, bench, tries)
            score_tree(counts, data, prior, tree, bench.path)
            edit(rng, counts, data, prior, tree, bench, edits, False)
        total += draw_leaves(rng, counts, data, prior, tree, bench.path)
    return total


@kernel
def explore_around(
    rng: Generator,
    atlas: Atlas,
    counts: Counts,
    data: Data,
    priors: Prior,
    split: Splits,
    bench: Bench,
    rounds: int,
) -> None:
    """Grow the first tree's atlas, starting from a copy of the chain's splits.

    A chain sticks where the atlas undervalues its tree, so that is the first place to look.
    """
    copy(data.rows, bench.path[0])
    for index in range(rounds):
        explore(rng, atlas, counts, data, prior_at(priors, 0), split, bench, index > 0)
