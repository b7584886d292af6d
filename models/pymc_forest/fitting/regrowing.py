"""Let what a sum of trees has found so far set the model that its kept draws will come from.

The new model has more trees, or as many. Its features' probabilities are fixed, near how often the
earlier draws asked about each. Learned ones would hardly move among thousands of splits, and
without them many trees predict a sparse signal badly.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.sums import SumPlan
from pymc_forest.kernels.arrays import Ints
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.trees import Trees
from pymc_forest.samplers.state import Draw

# Of the new probabilities, these shares follow the old ones, and the use of whole columns. The rest
# follows the use of single features.
_OF_PRIOR, _OF_COLUMNS = 0.05, 0.5


def regrown(plan: SumPlan, trees: Trees, times: int) -> SumPlan:
    """Return the new model, with so many times the trees in each sum.

    The noise's trees multiply too, or a few large stumps would stay put and hold the mean back.
    """
    if plan.column_concentration:
        prior = plan.feature[0]
        use = np.bincount(trees.split[trees.split != STOP], minlength=plan.features) + prior
        use = use * (prior > 0) / use[prior > 0].sum()  # a stair's root is no choice
        columns = np.bincount(plan.column, use)[plan.column] * plan.open_columns().share
        feature = _OF_PRIOR * prior + _OF_COLUMNS * columns + (1 - _OF_PRIOR - _OF_COLUMNS) * use
        plan = replace(plan, feature=feature[None], column_concentration=0.0)
    copies = np.where(plan.stairs.code, 1, times)
    by_tree = ("stop", "given", "fixed", "part", *["stair"] * bool(plan.stairs))
    return replace(plan, **{name: getattr(plan, name).repeat(copies, axis=0) for name in by_tree})


def carried_over(draw: Draw, old: SumPlan, new: SumPlan, rng: Generator) -> Draw:
    """Return a draw of the new model that predicts just as one of the old model does.

    Each tree is copied m times. A leaf's copies are drawn from their prior, given their sum √m z.
    """
    times = (new.trees_of_parts // old.trees_of_parts.clip(1))[old.part]
    copies: Ints = np.where(old.stairs.code, 1, times)
    start = Trees(old.trees, old.nodes, draw.split, draw.leaf).listing.start[1:-1]
    first_leaf = (start + np.arange(1, old.trees)) // 2
    splits, leaves = [], []
    for split, z, m in zip(
        np.split(draw.split, start), np.split(draw.leaf, first_leaf), copies, strict=True
    ):
        noise = rng.standard_normal((m, len(z)))
        splits.append(np.tile(split, m))
        leaves.append((z / np.sqrt(m) + noise - noise.mean(axis=0)).ravel())
    shared = {variable.role: draw.shared[variable.role] for variable in new.shared_variables()}
    return Draw(np.concatenate(splits), np.concatenate(leaves), shared)
