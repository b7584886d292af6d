"""The exact recursion for one tree: what it would cost, and running it."""

import math
from typing import NamedTuple

import numpy as np

from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.leaves.interface import IntegratedLeaves
from pymc_forest.kernels.prior import FREE, Prior
from pymc_forest.samplers.single.atlas import make_atlas
from pymc_forest.samplers.single.exact import Recursion, solve

_SUMMING = 8  # the cost of summing statistics over a word of rows, against a popcount


class Cost(NamedTuple):
    """An estimate of the recursion's size."""

    entries: float
    edges: float
    work: float  # operations on words; a core does a few thousand million a second


def estimate_cost(plan: Plan, data: Data) -> Cost:
    """Count the sets of conditions that can lead to each node.

    Features that divide the rows alike count once. Conditions that imply one another make the
    true size smaller, and given splits, which tell nodes apart, can make it a little larger.
    """
    allowed = data.features[plan.feature[0] > 0]
    distinct = len({min(bits.tobytes(), (data.rows & ~bits).tobytes()) for bits in allowed})
    reached, free = np.ones(plan.nodes, bool), np.zeros(plan.nodes, np.int64)
    splits, learned = plan.stop[0] < 1, plan.given[0] == FREE
    for node in range(1, plan.nodes // 2):
        above = (node - 1) // 2
        reached[node], free[node] = reached[above] and splits[above], free[above] + learned[above]
    sets = np.cumsum([float(math.comb(distinct, size)) for size in range(plan.depth + 1)])
    entries = (reached * sets[free])[: plan.nodes // 2]
    edges = (entries * (splits * np.where(learned, len(allowed), 1))[: plan.nodes // 2])[
        : plan.nodes // 4
    ].sum()
    words, is_counted = len(data.rows), bool(plan.family.classes) and not data.weighted
    weighing = words * (1 if is_counted else _SUMMING) + 30 * (len(data.start) - 1)
    work = entries.sum() * plan.features * weighing + edges * (12 * words + 600)
    return Cost(float(entries.sum()), float(edges), float(work))


def run_recursion(
    plan: Plan, data: Data, priors: Prior, leaves: IntegratedLeaves, cost: Cost
) -> Recursion | None:
    """Return the complete atlas, or None if it is several times larger than estimated."""
    entries, edges = int(4 * cost.entries) + 1000, int(4 * cost.edges) + 1000
    atlas = make_atlas(entries, edges, plan.features, plan.nodes)
    node, above = np.zeros((2, entries + 1), np.int32)
    whole = Recursion(atlas, leaves, data, priors, node, above, np.zeros(entries + 1, np.int16))
    split = np.zeros(plan.nodes, np.int16)
    path = np.zeros((plan.depth + 1, len(data.rows)), np.uint64)
    return whole if solve(whole, split, path) else None
