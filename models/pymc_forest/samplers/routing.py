"""From rows to their parameters, through trees that are kept as their reached nodes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.families.predictive import Predictive
from pymc_forest.graphs.effects import EffectDraws
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Bytes, Floats, Ints
from pymc_forest.kernels.bitsets import aligned
from pymc_forest.kernels.groups import Answers
from pymc_forest.kernels.predicting.listing import Listing
from pymc_forest.kernels.predicting.lookup import Lookup, sum_trees
from pymc_forest.kernels.predicting.merging import merge_stumps
from pymc_forest.variables import Values


class Sums(NamedTuple):
    """Some sums of trees. A *line* is one of them."""

    listing: Listing
    leaves: Floats  # (leaf, part) what each adds
    terms: Floats  # the same, times its tree's loadings
    weights: Floats  # (tree,)
    picks: Ints  # (line, place) the trees that each line adds up, or -1
    spans: list[slice]  # the places of each part; or one span, whose terms have all the parts
    group: np.ndarray  # (line, level)
    level: Floats | None  # (line, ...) what is added to every row's total
    effects: EffectDraws | None
    most_leaves: int  # of any one tree

    @classmethod
    def of(cls, plan: Plan, listing: Listing, leaf: Floats, shared: Values) -> Self:
        """Make a line of each draw. The shared variables have a leading axis of draws."""
        picks = np.arange(len(listing.start) - 1).reshape(-1, plan.trees)
        loadings = plan.loadings(shared)
        loadings = np.broadcast_to(loadings, (*picks.shape, loadings.shape[-1]))
        sizes = np.diff(listing.start) // 2 + 1
        leaves = plan.term(leaf, lambda by_tree: np.tile(by_tree, len(picks)).repeat(sizes))
        leaves = leaves.reshape(len(leaf), -1)
        terms = leaves * loadings.reshape(picks.size, -1).repeat(sizes, axis=0)
        for span in plan.spans:
            if len(places := np.arange(span.start, span.stop)):
                merge_stumps(listing, terms, picks, places, np.full(plan.features, -1))
        return cls(
            listing=listing,
            leaves=leaves,
            terms=terms,
            weights=np.broadcast_to(plan.weights(shared), picks.shape).ravel(),
            picks=picks,
            spans=plan.spans or [slice(None)],
            group=shared.get("group", np.zeros((len(picks), 0), np.int16)),
            level=plan.level(shared),
            effects=EffectDraws(plan.effects, shared, np.arange(len(picks)))
            if plan.effects
            else None,
            most_leaves=int(sizes.max()),
        )

    @property
    def parts(self) -> int:
        """The number of parts in a total."""
        return len(self.spans) * int(self.terms.shape[1])

    def last(self, parts: int) -> Self:
        """Keep only the last parts."""
        terms = np.ascontiguousarray(self.terms[:, -parts:])
        return self._replace(terms=terms, spans=self.spans[-parts:])

    def by_span(self) -> Iterator[Ints]:
        """Yield the picks of each span."""
        return (np.ascontiguousarray(self.picks[:, span]) for span in self.spans)

    def asking(self, spans: Sequence[slice]) -> Bools:
        """Mark the trees that split on any of some features. A last mark serves the pick -1."""
        split, marks = self.listing.split, np.zeros(len(self.listing.start), bool)
        for span in spans:
            items = np.flatnonzero((span.start <= split) & (split < span.stop))
            marks[np.searchsorted(self.listing.start, items, "right") - 1] = True
        return marks

    def taking(self, lines: Ints | slice) -> Self:
        """Keep some lines, or repeat them."""
        level = None if self.level is None else self.level[lines]
        effects = self.effects and self.effects._replace(lines=self.effects.lines[lines])
        picks, group = self.picks[lines], self.group[lines]
        return self._replace(picks=picks, group=group, level=level, effects=effects)


class Rows(NamedTuple):
    """Some rows, with each feature's answers side by side."""

    features: Bytes  # (feature, row)
    levels: Ints  # (grouping, row)
    exposure: Floats | None = None  # (row,)
    seen: Bools | None = None  # (row, place) each row heeds only these places' trees

    @classmethod
    def of(cls, plan: Plan, features: Bools) -> Self:
        """Take binary features (row, feature)."""
        return cls(_by_column(features), np.zeros((0, len(features)), np.int64)).regrouped(plan)

    def regrouped(self, plan: Plan) -> Self:
        """Read the rows' levels from their features."""
        levels = plan.level_numbers(self.features.T)
        return self._replace(levels=np.array(levels)) if levels else self

    def answers(self, plan: Plan, sums: Sums) -> Answers:
        """Return what the kernels need, to put the trees' questions to these rows."""
        first, group = plan.groupings[:, 0].copy(), np.zeros(self.levels.shape, np.uint8)
        return Answers(self.features, self.levels, first, sums.group, group)


def _by_column(marks: Bools) -> Bytes:
    out = aligned(*marks.T.shape, dtype=np.uint8)
    out[:] = marks.T
    return out


def totals(plan: Plan, sums: Sums, rows: Rows) -> Floats:
    """Add up each line's trees, (line, row, ...)."""
    width, size = sums.terms.shape[1], rows.features.shape[1]
    seen = _by_column(np.zeros((size, 0), bool) if rows.seen is None else rows.seen)
    answers = rows.answers(plan, sums)
    total = aligned(len(sums.spans), len(sums.picks), width, size)
    for picks, out in zip(sums.by_span(), total, strict=True):
        lookup = Lookup.blank(plan.depth, sums.most_leaves, width, size)  # it must start blank
        sum_trees(sums.listing, sums.terms, picks, answers, seen, lookup, out)
    if sums.effects:
        added = sums.effects.total(rows.features.T).swapaxes(0, 1)
        total[-len(added) :, :, 0] += added
    if rows.seen is not None:  # the trees are averaged
        total /= rows.seen.mean(axis=1)
    by_part = total.transpose(1, 3, 0, 2).reshape(len(sums.picks), size, sums.parts)
    return by_part[..., 0] if sums.parts == 1 else by_part


def parameters(plan: Plan, sums: Sums, rows: Rows, offset: Floats | float = 0.0) -> Floats:
    """Return (line, row, ...) for one unit of exposure. A mixture's are its trees' mean."""
    total = totals(plan, sums, rows)
    if sums.level is not None:
        total += sums.level[:, None]
    if np.ndim(offset) or offset:
        total += offset
    return np.asarray(plan.link(total, NUMPY))


def predictive(plan: Plan, sums: Sums, rows: Rows, offset: Floats | float = 0.0) -> Predictive:
    """Return the distribution of each row's outcome in each line."""
    family, (lines, places) = plan.family, sums.picks.shape
    if not plan.mixes:
        own = parameters(plan, sums, rows, offset)
        return Predictive.single(family, family.exposed(own, rows.exposure))
    apart = sums._replace(
        terms=sums.leaves, picks=sums.picks.reshape(-1, 1), group=sums.group.repeat(places, axis=0)
    )
    own = totals(plan, apart, rows._replace(seen=None))
    own = family.exposed(own.reshape(lines, places, *own.shape[1:]), rows.exposure)
    weights = sums.weights[sums.picks][..., None] * (1 if rows.seen is None else rows.seen.T)
    return Predictive(family, own, weights / weights.sum(axis=1, keepdims=True))
