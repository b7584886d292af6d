"""The nested gates of a tree: observed features switch one leaf on for each row."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_forest.graphs.plans import GROUPS, Plan


def through_gates(
    plan: Plan, X: TensorVariable, split: TensorVariable, leaf: TensorVariable
) -> TensorVariable:
    """Return the leaf that each tree gives each row, with shape (tree, row, ...).

    Every row starts at the root and passes one pair of gates a level. Following each row down is
    much cheaper than opening every gate for every row, and gives the same answer.
    """
    if not plan.tree_axis:
        split, leaf = split[None], leaf[None]
    tree, row = np.arange(plan.trees)[:, None], pt.arange(X.shape[0])
    node = pt.zeros((plan.trees, X.shape[0]), dtype="int64")
    for _ in range(plan.depth):
        feature = split[tree, node]
        stops = pt.eq(feature, plan.features)
        answer = X[row, pt.minimum(feature, plan.features - 1)]
        node = pm.math.switch(stops, node, pm.math.switch(answer, 2 * node + 1, 2 * node + 2))
    return with_given_leaves(plan, leaf)[tree, node]


def with_groups(plan: Plan, X: TensorVariable, group: TensorVariable | None) -> TensorVariable:
    """Put questions about a level's group, "is it above 0?" and so on, in place of its digits."""
    for (first, _), number in zip(plan.groupings.tolist(), plan.level_numbers(X), strict=True):
        assert group is not None
        X = X[:, first : first + GROUPS - 1].set(group[number][:, None] > np.arange(GROUPS - 1))
    return X


def with_given_leaves(plan: Plan, leaf: TensorVariable) -> TensorVariable:
    """Switch each given leaf's constant in over its variable."""
    given = ~np.isnan(plan.fixed)
    return pm.math.switch(given, np.nan_to_num(plan.fixed), leaf) if given.any() else leaf
