"""More cuts where the labels call for them, without letting the labels change the prior.

The prior over a column's thresholds gives every gap between neighbouring values some mass: each
coarse cut's share is spread evenly over its cell, the gaps nearest to it. The cuts that become
features are a quadrature of that prior. For the likelihood L of any split that matters,
    Σ_cuts mass_c L_c ≈ Σ_gaps prior_g L_g,
so a cut that was picked for its likelihood carries only the mass of the gaps that it stands for.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from pymc_forest.arguments import MAX_FEATURES
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.parsing import Table
from pymc_forest.features.thresholds.gaps import Gaps
from pymc_forest.features.thresholds.pilot import Ordered, Outcome, Profile, find_profiles
from pymc_forest.kernels.arrays import Bools, Floats, Ints

_GROWTH, _LEAST_BUDGET = 0.2, 24  # cuts added for each feature, and to any table
_NEAR = 2.0  # a cut within this much of the best log-likelihood is on the peak
_SHOULDER, _SHARP = 5, 4.0  # a peak is sharp if a miss by so few rows loses so much log-likelihood
_POINTS = 3  # cuts that share a peak


class Cuts(NamedTuple):
    """A column's thresholds."""

    gaps: Ints  # ascending, the coarse ones among them
    masses: Floats  # their prior probabilities, which sum to 1


def refined(binarizer: Binarizer, table: Table, outcome: Outcome) -> Binarizer:
    """Add thresholds to the columns whose cuts a binarizer has just chosen from this table."""
    ranked = {name: c for name, c in movable_columns(binarizer, table).items() if len(c.cuts)}
    if not ranked:
        return binarizer
    columns = list(ranked.values())
    others = [np.zeros((0, len(table.frame)), bool)]
    for encoding, parsed in binarizer._parsed(table, binarizer.columns):
        kinds = ("above", "digit") if encoding.column in ranked else ("digit",)
        asked = tuple(condition for condition in encoding.conditions if condition.kind not in kinds)
        others.append(replace(encoding, conditions=asked).answers(parsed))
    flags = np.vstack(others).T
    features = len(binarizer.conditions)
    budget = min(max(int(_GROWTH * features), _LEAST_BUDGET), max(MAX_FEATURES - features, 0))
    masses = {
        name: dict(zip(cuts.gaps.tolist(), cuts.masses.tolist(), strict=True))
        for name, cuts in zip(ranked, refine(columns, flags, outcome, budget), strict=True)
        if len(cuts.gaps) > len(ranked[name].cuts)
    }
    return with_gaps(binarizer, table, masses)


def movable_columns(binarizer: Binarizer, table: Table) -> dict[str, Ordered]:
    """Rank the training table's columns whose thresholds `Binarizer.fit` has just chosen."""
    columns = {}
    for encoding, parsed in binarizer._parsed(table, binarizer._movable):
        gaps = Gaps(encoding, parsed)
        ranks, cuts = gaps.ranks(parsed), np.array(list(gaps.held()))
        columns[encoding.column] = Ordered(ranks, int(ranks.max()) + 1, cuts)
    return columns


def with_gaps(
    binarizer: Binarizer, table: Table, masses: Mapping[str, Mapping[int, float]]
) -> Binarizer:
    """Return a binarizer with other thresholds for some of the `movable_columns`.

    `masses` has, for each, a positive prior mass for every gap that is to hold a threshold.
    """
    return binarizer._with(
        Gaps(e, parsed).moved(masses[e.column], binarizer._movable[e.column])
        for e, parsed in binarizer._parsed(table, masses)
    )


def refine(columns: Sequence[Ordered], others: Bools, outcome: Outcome, budget: int) -> list[Cuts]:
    """Return each column's coarse cuts, and more where the likelihood changes fast between them.

    Parameters
    ----------
    columns : sequence of Ordered
        The ordered columns, each with at least one coarse cut.
    others : array of bool
        The features that are not thresholds, (row, feature).
    outcome : Outcome
        The labels.
    budget : int
        The most cuts to add in all.
    """
    masses = [dict.fromkeys(column.cuts.tolist(), 1 / len(column.cuts)) for column in columns]
    profiles = []
    if budget and any(column.is_coarse for column in columns):
        flags = [Ordered(flag, 2, np.zeros(1, np.int64)) for flag in others.T]
        profiles = _merged(find_profiles([*columns, *flags], outcome))
    peaks = [_Peak.of(p, columns[p.column]) for p in profiles if p.column < len(columns)]
    peaks.sort(key=lambda peak: -peak.regret(peak.column.cuts.tolist()))
    for place, peak in enumerate(peaks):
        if budget and not peak.is_resolved(own := masses[peak.profile.column]):
            # Every missed peak gets its best cut before any gets more.
            waiting = sum(
                later.is_missed(masses[later.profile.column]) for later in peaks[place + 1 :]
            )
            before = len(own)
            peak.resolve(own, outcome.weights, room=max(1, budget - waiting))
            budget -= len(own) - before
    return [
        Cuts(np.array(sorted(own)), np.array([own[gap] for gap in sorted(own)])) for own in masses
    ]


def _merged(profiles: Iterable[Profile]) -> list[Profile]:
    """Join the profiles whose tops overlap, so that one cut serves every use of a threshold."""
    merged: list[Profile] = []
    for profile in profiles:
        for place, other in enumerate(merged):
            if other.column == profile.column:
                edges = np.union1d(other.edges, profile.edges)
                both = np.minimum(other.at(edges[:-1]), profile.at(edges[:-1]))
                if both.max() > -_NEAR / 2:
                    merged[place] = Profile(profile.column, edges, both - both.max())
                    break
        else:
            merged.append(profile)
    return merged


class _Peak(NamedTuple):
    """A profile, weighed by its column's prior."""

    profile: Profile
    column: Ordered
    evidence: Floats  # (run + 1,) Σ prior_g L_g over the gaps under each edge

    @classmethod
    def of(cls, profile: Profile, column: Ordered) -> Self:
        evidence = np.cumsum(column.prior(profile.edges) * np.exp(profile.log_likelihood))
        return cls(profile, column, np.append(0, evidence))

    def regret(self, gaps: Sequence[int]) -> float:
        """Return the log-likelihood that is lost by having only these cuts."""
        return float(-self.profile.at(gaps).max(initial=-np.inf))

    def shares(self, masses: dict[int, float]) -> Floats:
        """Return each cut's term in the quadrature, as a share of the true sum."""
        terms = np.exp(self.profile.at(list(masses))) * list(masses.values())
        return np.asarray(terms / self.evidence[-1])

    def is_missed(self, masses: dict[int, float]) -> bool:
        return self.regret(list(masses)) > _NEAR

    def is_resolved(self, masses: dict[int, float]) -> bool:
        """Say whether the cuts get the sum about right, or were already refined for this peak."""
        added = list(masses.keys() - set(self.column.cuts.tolist()))
        close = 1 / 2 < self.shares(masses).sum() < 2 and not self.is_missed(masses)
        return close or self.regret(added) <= _NEAR

    def resolve(self, masses: dict[int, float], weights: Floats, room: int) -> None:
        """Add at most `room` cuts, and move mass among the cuts until the sum is right."""
        for cut, share in zip(list(masses), self.shares(masses), strict=True):
            if share > 1 / 2 and room > 1:
                room -= 1
                heir = self.off_peak(cut, masses[cut])
                _move(masses, cut, heir, masses[cut] * (1 - 1 / (share * (_POINTS + 1))))
        # Each point stands for an equal part of what the sum lacks: mass = part / L.
        points = self.points(min(room, _POINTS))
        part = self.evidence[-1] * max(1 - self.shares(masses).sum(), 1 / 4) / len(points)
        for point, log_likelihood in zip(points.tolist(), self.profile.at(points), strict=True):
            cell = self.column.cell_of(point)
            owner = max((cut for cut in masses if cut in cell), key=masses.__getitem__)
            _move(masses, owner, point, min(part / np.exp(log_likelihood), masses[owner] * 3 / 4))
        if room > len(points):
            best = max(points.tolist(), key=lambda point: -self.regret([point]))
            self.lighten_shoulder(masses, weights, best)

    def lighten_shoulder(self, masses: dict[int, float], weights: Floats, best: int) -> None:
        """Send the mass of a heavy cut that only just misses a sharp peak further off.

        A tree that draws the whole step cannot afford the few rows that such a cut gets wrong.
        Trees that share the step each lose little by them, and would all be drawn to its mass.
        """
        ranks = self.column.ranks
        near = (cut for cut in masses if abs(cut - best) <= _SHOULDER)
        cut = max(near, key=masses.__getitem__)
        wrong = weights[(ranks > cut) != (ranks > best)].sum()
        if wrong <= _SHOULDER and self.regret([cut]) > _SHARP:
            cell = self.column.cell_of(cut)
            far = max(cell[0], cell[-1], key=lambda end: abs(end - best))
            _move(masses, cut, (far + cut) // 2, masses[cut] - masses[best])

    def points(self, count: int) -> Ints:
        """Return the middles of equal parts of the posterior, with a best gap for the nearest."""
        levels = (np.arange(count) + 0.5) / count * self.evidence[-1]
        points: Ints = np.interp(levels, self.evidence, self.profile.edges).astype(np.int64)
        if self.regret(points.tolist()) > 0:
            run = self.profile.log_likelihood.argmax()
            best = (self.profile.edges[run] + self.profile.edges[run + 1] - 1) // 2
            points[np.abs(points - best).argmin()] = best
        return points

    def off_peak(self, cut: int, mass: float) -> int:
        """Return the nearest gap in a cut's cell where a mass adds little to the sum, or least."""
        cell = self.column.cell_of(cut)
        gaps = np.arange(cell.start, cell.stop)
        shares = np.maximum(mass * np.exp(self.profile.at(gaps)) / self.evidence[-1], 0.05)
        return int(gaps[np.lexsort([np.abs(gaps - cut), shares])[0]])


def _move(masses: dict[int, float], source: int, target: int, amount: float) -> None:
    masses[source] -= amount
    masses[target] = masses.get(target, 0.0) + amount
