"""From rows to their parameters, through trees that are kept as their reached nodes."""

from typing import NamedTuple

import numpy as np

from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bits, Bools, Floats, Ints
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.groups import Groups
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.routing import Listing, sum_leaves


class Sums(NamedTuple):
    """Some sums of trees."""

    listing: Listing
    terms: Floats  # (leaf, part) each with its tree's weight
    picks: Ints  # (line, place) the trees that each line adds up
    group: np.ndarray  # (line, level)


def placed_levels(plan: Plan, features: Bools, positions: Ints | slice, words: int) -> Ints:
    """Return the rows' levels (grouping, position)."""
    levels = np.zeros((len(plan.groupings), WIDTH * words), np.int64)
    for own, numbers in zip(levels, plan.level_numbers(features), strict=True):
        own[positions] = numbers
    return levels


def totals(
    plan: Plan, sums: Sums, features: Bits, levels: Ints, seen: Bits | None = None
) -> Floats:
    """Return the totals (line, position, ...). A place adds only to the rows that it has ``seen``.

    The features that ask about groups are left as the last line has them.
    """
    (lines, places), words = sums.picks.shape, features.shape[1]
    rows = np.full((places, words), ~np.uint64(0)) if seen is None else seen
    groups = Groups(sums.group, levels, plan.groupings[:, 0].copy())
    path = np.zeros((plan.depth + 1, 2, words), np.uint64)
    total = aligned(lines, sums.terms.shape[1], WIDTH * words)
    sum_leaves(sums.listing, sums.terms, sums.picks, groups, features, rows, path, total)
    return total.transpose(0, 2, 1).reshape(lines, WIDTH * words, *plan.family.shape)
