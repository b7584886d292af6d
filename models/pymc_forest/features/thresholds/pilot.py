"""A quick search for the thresholds that matter, with the likelihood of the gaps round each.

One greedy tree finds thresholds that hold in a branch. Then each column gets a small tree of its
own on what the others leave unexplained, which finds a step among many additive effects.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from pymc_forest.kernels.arrays import Bools, Floats, Ints

_SPLITS = 40  # tried in the tree on all columns, and about as many in the columns' own
_STEPPED, _LEAST_STEPS = 24, 3  # columns that get their own tree, and the splits tried in each
_SCAN_ROWS, _SCAN_BINS = 2**15, 2**11  # what a scan sees of a node; `slide` sees everything
_PAIR_COLUMNS = 128  # a pair's first column is among so many, to keep the cost linear
_BLOCK = 2**17  # numbers scanned at once
# Where a profile is evaluated, in values from its centre: at each one nearby, then more thinly.
_REACH = np.unique(np.geomspace(1, 2**31, 512).astype(np.int64))
_OFFSETS = np.concatenate([-_REACH, [0], _REACH])


class Ordered(NamedTuple):
    """An ordered column. Gap g lies between ranks g and g + 1."""

    ranks: NDArray[np.integer | np.bool_]  # (row,) among the distinct values; -1 if missing
    values: int  # how many are distinct
    cuts: Ints  # the gaps of the coarse cuts, ascending

    @property
    def is_coarse(self) -> bool:
        """Whether some gap has no cut."""
        return len(self.cuts) < self.values - 1

    @property
    def cells(self) -> Ints:
        """The first of the gaps that are nearest to each coarse cut, and the number of gaps."""
        return np.concatenate([[0], (self.cuts[:-1] + self.cuts[1:]) // 2 + 1, [self.values - 1]])

    def cell_of(self, gap: int) -> range:
        """Return the gaps that are nearest to the same coarse cut as this one."""
        cells = self.cells
        place = np.searchsorted(cells, gap, side="right")
        return range(cells[place - 1], cells[place])

    def prior(self, edges: Ints) -> Floats:
        """Return the mass between neighbouring edges. Cells are equal, and flat within."""
        return np.diff(np.interp(edges, self.cells, np.linspace(0, 1, len(self.cuts) + 1)))


class Outcome(NamedTuple):
    """What the search needs to know of the labels."""

    statistics: Floats  # (row, k) a leaf's sufficient statistics, times the row's weight
    log_evidence: Callable[[Floats], Floats]  # a leaf's, from sums (..., k); 0 if it is empty
    response: Floats  # (row, m) what a leaf predicts the mean of: one-hot classes, or the number
    weights: Floats  # (row,)


class Profile(NamedTuple):
    """The likelihood of one split's threshold, with the rest of its tree held still."""

    column: int
    edges: Ints  # (run + 1,) run i is the gaps from edges[i] up to edges[i + 1]
    log_likelihood: Floats  # (run,) 0 at its best

    def at(self, gaps: Sequence[int] | Ints) -> Floats:
        """Return the log-likelihood at some gaps."""
        return self.log_likelihood[np.searchsorted(self.edges, gaps, side="right") - 1]


@dataclass
class _Split:
    """Asks whether a column's rank exceeds a gap. None is a leaf."""

    column: int
    gap: int
    no: "_Split | None" = None
    yes: "_Split | None" = None
    charge: float = 0.0  # the log prior odds against this subtree


def find_profiles(columns: Sequence[Ordered], outcome: Outcome) -> Iterator[Profile]:
    """Yield a profile for each split whose evidence pays for the search that found it."""
    rows = np.flatnonzero(outcome.weights > 0)
    search = _Search(columns, outcome, range(len(columns)), patience=1)
    yield from search.profiles(search.grow(rows, _SPLITS), rows)
    yield from _additive_profiles(columns, outcome, rows)


class _Search(NamedTuple):
    """Grows a tree greedily, and prunes what its evidence does not pay for."""

    columns: Sequence[Ordered]
    outcome: Outcome
    allowed: Sequence[int]  # the columns to split on
    patience: int  # doubtful splits in a row that are tried for what may lie under them

    def grow(self, rows: Ints, splits: int) -> _Split | None:
        """Make the most promising split anywhere, so many times, and return the pruned tree."""
        top = _Split(0, 0)
        fresh, buds = [(top, "yes", rows, 0)], []
        for _ in range(splits):
            for parent, side, reach, doubts in fresh:
                given = getattr(parent, side)  # the rest of a band or a pair
                score, split = (math.inf, given) if given else self.propose(reach)
                if split and (score > 0 or self.patience):
                    buds.append((score, split, parent, side, reach, doubts))
            if not buds:
                break
            buds.sort(key=lambda bud: bud[0])
            score, split, parent, side, reach, doubts = buds.pop()
            setattr(parent, side, split)
            odds, yes = self.slide(split, reach)[1], self.answers(split, reach)
            doubts = 0 if odds > 0 or 0 < score < math.inf else doubts + 1
            fresh = [(split, "no", reach[~yes], doubts), (split, "yes", reach[yes], doubts)]
            fresh = fresh if doubts <= self.patience else []
        return self.prune(top.yes, rows)

    def prune(self, split: _Split | None, rows: Ints) -> _Split | None:
        """Settle each threshold given those under it, and keep the subtrees that beat a leaf."""
        if split is None or not len(rows):
            return None
        yes = self.answers(split, rows)
        split.no, split.yes = self.prune(split.no, rows[~yes]), self.prune(split.yes, rows[yes])
        return split if self.slide(split, rows)[1] > 0 else None

    def profiles(self, split: _Split | None, rows: Ints) -> Iterator[Profile]:
        """Yield the profiles of a finished subtree, from the top down."""
        if split is not None and len(rows):
            yield self.slide(split, rows)[0]
            yes = self.answers(split, rows)
            yield from self.profiles(split.no, rows[~yes])
            yield from self.profiles(split.yes, rows[yes])

    def answers(self, split: _Split, rows: Ints) -> Bools:
        return self.columns[split.column].ranks[rows] > split.gap

    def leaves(self, split: _Split | None, rows: Ints) -> Ints:
        """Number the leaves of a subtree, and return the one that each row reaches."""
        leaf = np.zeros(len(rows), np.int64)
        if split is not None:
            yes = self.answers(split, rows)
            under, over = np.flatnonzero(~yes), np.flatnonzero(yes)
            leaf[under] = self.leaves(split.no, rows[under])
            leaf[over] = self.leaves(split.yes, rows[over]) + leaf.max(initial=0) + 1
        return leaf

    def slide(self, split: _Split, rows: Ints) -> tuple[Profile, float]:
        """Move a split to its best gap. Return its profile, and its log odds against a leaf.

        The split is charged for its column, for splitting at all, and for its threshold:
            charge = log(2 columns) - log(Σ_g prior_g L_g / L_best)
        """
        column, evidence = self.columns[split.column], self.outcome.log_evidence
        ranks = column.ranks[rows].astype(np.int32)
        statistics = self.outcome.statistics.take(rows, axis=0).T.copy()
        values = np.sort(np.append(ranks.clip(0), np.array([0, column.values - 1], np.int32)))
        values = values[np.diff(values, prepend=-1) > 0]
        no, yes = self.leaves(split.no, rows), self.leaves(split.yes, rows)
        best = -np.inf
        while True:
            centre = np.searchsorted(values, split.gap, side="right") - 1
            edges = np.unique(values.take(centre + _OFFSETS, mode="clip")).astype(np.int64)
            # A row answers no from the first edge that is not under its rank.
            run = np.repeat(np.arange(len(edges)), np.diff(edges, prepend=-2))[ranks + 1]
            below, above = (_running_sums(run, len(edges), leaf, statistics) for leaf in (no, yes))
            log_likelihood = evidence(below[:-1]).sum(1) + evidence(above[-1] - above[:-1]).sum(1)
            previous, best = best, log_likelihood.max()
            split.gap = int(edges[log_likelihood.argmax()])
            if best <= previous + 1e-9 or split.gap == values[centre]:
                break
        width = column.prior(edges) @ np.exp(log_likelihood - best)
        split.charge = math.log(2 * len(self.columns) / width)
        split.charge += sum(child.charge for child in (split.no, split.yes) if child)
        odds = best - split.charge - evidence(statistics.sum(axis=1))
        return Profile(split.column, edges, log_likelihood - best), float(odds)

    def propose(self, rows: Ints) -> tuple[float, _Split | None]:
        """Return the most surprising threshold, band or pair, scored net of the search."""
        if len(rows) < 2:
            return 0.0, None
        rows = self.sample(rows)
        weights = self.outcome.weights[rows]
        response = _whitened(self.outcome.response[rows], weights)
        if not response.size:
            return 0.0, None
        found = [self.pair(rows, response, weights)] if len(self.allowed) > 1 else []
        # Columns are scanned together if they need about as many bins.
        sizes = np.minimum(
            [self.columns[i].values for i in self.allowed], max(len(rows), round(weights.sum()))
        )
        scales = np.log2(sizes).astype(int)
        for scale in np.unique(scales):
            alike = np.compress(scales == scale, self.allowed)
            blocks = min(len(alike), 1 + len(alike) * response.size // _BLOCK)
            bins = min(sizes[scales == scale].max(), _SCAN_BINS)
            for block in np.array_split(alike, blocks):
                found += self.scan(block, bins, rows, response, weights)
        score, split = max(found, key=lambda candidate: candidate[0])
        return score - math.log(len(self.columns)) - (len(response) - 1) / 2, split

    def sample(self, rows: Ints) -> Ints:
        """Thin a large node but keep its rare responses. Blind to the columns, it makes no rule."""
        if len(rows) <= _SCAN_ROWS:
            return rows
        weights = self.outcome.weights[rows]
        response = _whitened(self.outcome.response.take(rows, axis=0), weights)
        interest = weights * (max(1, len(response)) + (response**2).sum(axis=0))
        chance = _SCAN_ROWS * interest / interest.sum()
        return rows[np.random.default_rng(0).random(len(rows)) < chance]

    def ranks(self, block: Sequence[int] | Ints, rows: Ints) -> Ints:
        return np.array([self.columns[index].ranks[rows] for index in block], np.int64)

    def scan(
        self, block: Ints, bins: int, rows: Ints, response: Floats, weights: Floats
    ) -> Iterator[tuple[float, _Split]]:
        """Yield the best threshold of some columns, and their best band of any width."""
        ranks = self.ranks(block, rows)
        least = ranks.min(axis=1)
        stride = -((least - ranks.max(axis=1) - 1) // bins)
        place = (ranks - least[:, None]) // stride[:, None] + bins * np.arange(len(block))[:, None]
        sums = np.zeros((1 + len(response), len(block), bins + 1))
        for out, term in zip(sums, [weights, *(weights * response)], strict=True):
            counts = np.bincount(place.ravel(), np.tile(term, len(block)), len(block) * bins)
            out[:, 1:] = counts.reshape(-1, bins).cumsum(axis=1)

        def best(inside: Floats, searched: float) -> tuple[float, int, int]:
            scores = _surprise(inside[1:], inside[0] * (1 - inside[0] / weights.sum()), response)
            which, where = np.unravel_index(scores.argmax(), scores.shape)
            return scores[which, where] - math.log(searched), int(which), int(where)

        def split(which: int, edge: int) -> _Split:
            return _Split(int(block[which]), max(0, int(least[which] + edge * stride[which] - 1)))

        # Neighbouring thresholds are so alike that n of them count as about log n.
        score, which, edge = best(sums, math.log2(bins))
        yield score, split(which, edge)
        if bins > 2:
            widths = [2**power for power in range(math.ceil(math.log2(bins - 1)))]
            starts = [np.arange(1, bins - width, max(1, width // 2)) for width in widths]
            low, high = np.concatenate(starts), np.concatenate([*map(np.add, starts, widths)])
            score, which, band = best(sums.take(high, 2) - sums.take(low, 2), len(low))
            outer = split(which, low[band])
            outer.yes = split(which, high[band])
            yield score, outer

    def pair(self, rows: Ints, response: Floats, weights: Floats) -> tuple[float, _Split]:
        """Return the two columns whose halves interact most, as in an exclusive or."""
        ranks = self.ranks(self.allowed, rows)
        middle = ranks @ weights / weights.sum()
        halves = (ranks > middle[:, None]) * 1.0
        halves -= (halves @ weights / weights.sum())[:, None]
        first = halves[:_PAIR_COLUMNS] * weights
        sums = np.array([first * term @ halves.T for term in response])
        scores = np.triu(_surprise(sums, first * halves[:_PAIR_COLUMNS] @ halves.T**2, response), 1)
        top, under = np.unravel_index(scores.argmax(), scores.shape)
        no, yes, split = (_Split(int(i), max(0, int(middle[i]))) for i in (under, under, top))
        split.no, split.yes = no, yes
        return scores[top, under] - math.log(len(first)), split


def _running_sums(run: Ints, runs: int, leaf: Ints, statistics: Floats) -> Floats:
    """Sum the (k, row) statistics of each leaf's rows up to each run, as (run, leaf, k)."""
    leaves = leaf.max(initial=0) + 1
    place = run * leaves + leaf
    sums = np.array([np.bincount(place, term, runs * leaves) for term in statistics], float)
    return sums.T.reshape(runs, leaves, -1).cumsum(axis=0)


def _whitened(response: Floats, weights: Floats) -> Floats:
    """Return the directions in which a response varies, as (m, row) of mean 0 and variance 1."""
    centred = response - response[0]
    centred -= weights @ centred / weights.sum()
    variances, axes = np.linalg.eigh(centred.T * weights @ centred / weights.sum())
    kept = variances > 1e-9 * variances[-1]
    return np.asarray((axes[:, kept] / np.sqrt(variances[kept])).T @ centred.T)


def _surprise(sums: Floats, variance: Floats, response: Floats) -> Floats:
    """Bound -log P(a sum this far from 0), so that a few rows of a rare class do not pass for more.

    Bernstein's inequality for terms no larger than b gives S² / 2 (V + b |S| / 3).
    """
    total = np.zeros_like(variance)
    for term, largest in zip(sums, np.abs(response).max(axis=1), strict=True):
        total += term**2 / (2 * variance + 2 / 3 * largest * np.abs(term) + 1e-6)
    return total


def _additive_profiles(
    columns: Sequence[Ordered], outcome: Outcome, rows: Ints
) -> Iterator[Profile]:
    """Search the likeliest columns one by one, each on what the others leave of the response."""
    weights = outcome.weights
    if not (residual := _whitened(outcome.response, weights)).size:
        return
    effects, strength = _backfit(columns, residual, weights)
    fine = [index for index in np.argsort(-strength).tolist() if columns[index].is_coarse]
    for index in fine[:_STEPPED]:
        noise, bins = math.sqrt(_variance(residual, weights)), _coarse_bins(columns[index])
        if index in effects:
            residual += effects[index][:, bins]
        response = residual.T / noise
        statistics = np.column_stack([weights, weights[:, None] * response])
        rest = Outcome(statistics, _normal_evidence, response, weights)
        search = _Search(columns, rest, [index], patience=0)
        tree = search.grow(rows, max(_LEAST_STEPS, _SPLITS // len(fine)))
        yield from search.profiles(tree, rows)
        if tree or index in effects:
            # Bins and leaves both rise with the rank, so their sum changes wherever either does.
            bins[rows] += search.leaves(tree, rows)
            residual -= _means(bins, residual, weights)[0][:, bins]


def _backfit(
    columns: Sequence[Ordered], residual: Floats, weights: Floats
) -> tuple[dict[int, Floats], Floats]:
    """Take each column's means between its coarse cuts out of `residual`, unless they are noise.

    Returns those means, (m, bin), and each column's χ² in standard deviations above chance.
    """
    effects: dict[int, Floats] = {}
    strength = np.zeros(len(columns))
    for _ in range(2):
        for index, column in enumerate(columns):
            bins = _coarse_bins(column)
            if index in effects:
                residual += effects.pop(index)[:, bins]
            means, counts = _means(bins, residual, weights)
            statistic = (means**2 @ counts).sum() / _variance(residual, weights)
            freedom = len(means) * max(1, int(np.count_nonzero(counts)) - 1)
            strength[index] = (statistic - freedom) / math.sqrt(2 * freedom)
            if chdtrc(freedom, statistic) < 0.5 / len(columns):
                effects[index] = means
                residual -= means[:, bins]
        if not effects:
            break
    return effects, strength


def _means(bins: Ints, residual: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return each bin's means, (m, bin), and its weight."""
    sums = np.array([np.bincount(bins, term) for term in (weights, *(weights * residual))], float)
    return sums[1:] / np.maximum(sums[0], 1e-12), sums[0]


def _variance(residual: Floats, weights: Floats) -> float:
    return max(float((residual**2 @ weights).mean() / weights.sum()), 1e-9)


def _coarse_bins(column: Ordered) -> Ints:
    """Count the coarse cuts under each row."""
    sizes = np.diff(np.concatenate([[-2], column.cuts, [column.values - 1]]))
    return np.repeat(np.arange(len(sizes)), sizes)[column.ranks + 1]


def _normal_evidence(sums: Floats) -> Floats:
    """Integrate out a leaf's means, with unit noise and one row's worth of prior."""
    precision, totals = 1 + sums[..., :1], sums[..., 1:]
    return np.asarray((totals**2 / precision - np.log(precision)).sum(axis=-1) / 2)
