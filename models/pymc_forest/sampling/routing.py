"""From rows to their parameters, through trees that are kept as their reached nodes."""

from typing import NamedTuple, Self

import numpy as np

from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.families.predictive import Predictive
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bits, Bools, Floats, Ints
from pymc_forest.kernels.bitsets import aligned, pack
from pymc_forest.kernels.groups import Groups
from pymc_forest.kernels.heap import STOP
from pymc_forest.kernels.lanes import WIDTH
from pymc_forest.kernels.routing import Listing, sum_leaves
from pymc_forest.variables import Values


class Sums(NamedTuple):
    """Some sums of trees. A *line* is one of them."""

    listing: Listing
    leaves: Floats  # (leaf, part) what each adds
    terms: Floats  # the same, times its tree's loadings
    weights: Floats  # (tree,)
    picks: Ints  # (line, place) the trees that each line adds up
    group: np.ndarray  # (line, level)
    level: Floats | None  # (line, ...) what is added to every row's total

    @classmethod
    def of(cls, plan: Plan, listing: Listing, leaf: Floats, shared: Values) -> Self:
        """Make a line of each draw. The shared variables have a leading axis of draws."""
        picks = np.arange(len(listing.start) - 1).reshape(-1, plan.trees)
        loadings = plan.loadings(shared)
        loadings = np.broadcast_to(loadings, (*picks.shape, loadings.shape[-1]))
        leaves = plan.term(leaf, NUMPY).reshape(len(leaf), -1)
        return cls(
            listing=listing,
            leaves=leaves,
            terms=leaves * loadings.reshape(picks.size, -1)[listing.owner()[listing.split == STOP]],
            weights=np.broadcast_to(plan.weights(shared), picks.shape).ravel(),
            picks=picks,
            group=shared.get("group", np.zeros((len(picks), 0), np.int16)),
            level=plan.level(shared),
        )

    def taking(self, lines: Ints) -> Self:
        """Keep some lines, or repeat them."""
        level = None if self.level is None else self.level[lines]
        return self._replace(picks=self.picks[lines], group=self.group[lines], level=level)


class Rows(NamedTuple):
    """Some rows, as bits."""

    features: Bits  # (feature, word); those that ask about groups are overwritten
    levels: Ints  # (grouping, position)
    positions: Ints | slice
    exposure: Floats | None = None  # (row,)
    seen: Bools | None = None  # (row, place) each row heeds only these places' trees


def placed_levels(plan: Plan, features: Bools, positions: Ints | slice, words: int) -> Ints:
    """Return the rows' levels (grouping, position)."""
    levels = np.zeros((len(plan.groupings), WIDTH * words), np.int64)
    for own, numbers in zip(levels, plan.level_numbers(features), strict=True):
        own[positions] = numbers
    return levels


def _totals(plan: Plan, sums: Sums, rows: Rows) -> Floats:
    (lines, places), words = sums.picks.shape, rows.features.shape[1]
    seen = np.full((places, words), ~np.uint64(0)) if rows.seen is None else pack(rows.seen)
    groups = Groups(sums.group, rows.levels, plan.groupings[:, 0].copy())
    path = np.zeros((plan.depth + 1, 2, words), np.uint64)
    total = aligned(lines, sums.terms.shape[1], WIDTH * words)
    sum_leaves(sums.listing, sums.terms, sums.picks, groups, rows.features, seen, path, total)
    return total[:, 0] if total.shape[1] == 1 else total.transpose(0, 2, 1)


def parameters(plan: Plan, sums: Sums, rows: Rows, offset: Floats | float = 0.0) -> Floats:
    """Return (line, position, ...) for one unit of exposure. A mixture's are its trees' mean."""
    total = _totals(plan, sums, rows)
    if sums.level is not None:
        total += sums.level[:, None]
    if np.any(offset):
        total[:, rows.positions] += offset
    if rows.seen is not None:  # the trees are averaged
        total[:, rows.positions] /= rows.seen.mean(axis=1).reshape(-1, *[1] * (total.ndim - 2))
    return np.asarray(plan.link(total, NUMPY))


def predictive(plan: Plan, sums: Sums, rows: Rows, offset: Floats | float = 0.0) -> Predictive:
    """Return the distribution of each row's outcome in each line."""
    family, (lines, places) = plan.family, sums.picks.shape
    if not plan.mixes:
        own = parameters(plan, sums, rows, offset)[:, rows.positions]
        return Predictive.single(family, family.exposed(own, rows.exposure))
    apart = sums._replace(
        terms=sums.leaves, picks=sums.picks.reshape(-1, 1), group=sums.group.repeat(places, axis=0)
    )
    own = _totals(plan, apart, rows._replace(seen=None))[:, rows.positions]
    own = family.exposed(own.reshape(lines, places, *own.shape[1:]), rows.exposure)
    weights = sums.weights[sums.picks][..., None] * (1 if rows.seen is None else rows.seen.T)
    return Predictive(family, own, weights / weights.sum(axis=1, keepdims=True))
