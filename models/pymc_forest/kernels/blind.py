"""Proposals for a model whose likelihood the kernels cannot compute.

Such a model may even look at unused nodes, so each proposal sets every variable of one subtree.
What it draws from the prior cancels from the ratio.
"""

from numpy.random import Generator

from pymc_forest.kernels.compile import kernel
from pymc_forest.kernels.draws import draw_index
from pymc_forest.kernels.edits import REJECT, propose
from pymc_forest.kernels.heap import Heap, depth_of, graft, tree_at
from pymc_forest.kernels.prior import Prior, draw_subtree, draw_unused, prior_at


@kernel
def propose_blindly(rng: Generator, priors: Prior, forest: Heap, index: int, draft: Heap) -> float:
    """Change one tree in place, and return the log acceptance ratio but for the likelihood."""
    prior, tree = prior_at(priors, index), tree_at(forest, index)
    if rng.random() < 0.2:
        # The node is picked without looking at the tree, so the ratio is the likelihood's alone.
        width = 1 << draw_index(rng, depth_of(tree.split.size - 1) + 1)
        node, ratio = width - 1 + draw_index(rng, width), 0.0
        draw_subtree(rng, prior, tree, node)
    else:
        node, ratio = propose(rng, prior, tree, draft, True)
        if ratio == REJECT:
            return REJECT
        graft(draft, node, tree, node)
    draw_unused(rng, prior, tree, node)
    return ratio
