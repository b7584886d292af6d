"""The seam between the moves and an outcome: what the moves ask of a kind of leaf.

Each kind is a named tuple of its working memory, and registers its answers.
"""

from typing import Any, Protocol

from numpy.random import Generator

from pymc_forest.kernels.arrays import Bits, Floats
from pymc_forest.kernels.compile import method, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.heap import DONE, STOP, Heap, following, rows_at
from pymc_forest.kernels.prior import Prior


class IntegratedLeaves(Protocol):
    """Leaves that can be integrated out. They answer all the questions below."""

    log_weight: Floats  # (feature,) prior times likelihood of splitting into two leaves
    probability: Floats  # (feature,) room to normalise those


@method(inlined=True)
def leaf_score(
    leaves: Any, data: Data, prior: Prior, tree: Heap, node: int, rows: Bits, tallied: bool
) -> Any:
    """Return the log-likelihood of a leaf's rows. Local edits need nothing else.

    A leaf that is integrated out may keep a *tally* in place of its value: sums over its rows.
    It writes them, unless they are ``tallied`` already.
    """


@method(inlined=False)
def weigh_splits(leaves: IntegratedLeaves, data: Data, prior: Prior, node: int, rows: Bits) -> Any:
    """Fill ``leaves.log_weight`` for a node's rows, and return the log-weight of stopping."""


@method(inlined=True)
def draw_leaf(
    leaves: IntegratedLeaves,
    rng: Generator,
    data: Data,
    prior: Prior,
    tree: Heap,
    node: int,
    rows: Bits,
) -> Any:
    """Draw a leaf from its posterior, and return its rows' log-likelihood."""


@method(inlined=False)
def side_mean(
    leaves: IntegratedLeaves, prior: Prior, node: int, feature: int, side: int, quantity: int
) -> Any:
    """Return a leaf's posterior mean, on one side of a feature or, for STOP, of all the rows.

    The rows are those that `weigh_splits` last saw.
    """


@method(inlined=False)
def reweigh(leaves: IntegratedLeaves, weights: Floats) -> None:
    """Give the rows other weights (position,). Leaves that only count rows take no notice."""


@routine
def draw_leaves(
    rng: Generator, leaves: IntegratedLeaves, data: Data, prior: Prior, tree: Heap, path: Bits
) -> float:
    """Draw the reached leaves from their posteriors, and return the rows' log-likelihood."""
    node, total = 0, 0.0
    while node != DONE:
        rows = rows_at(data.features, tree.split, node, 0, path)
        if tree.split[node] == STOP:
            total += draw_leaf(leaves, rng, data, prior, tree, node, rows)
        node = following(tree.split, node, 0)
    return total
