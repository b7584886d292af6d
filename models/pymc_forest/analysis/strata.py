"""Rows that stand for a whole table, whatever its order: all of them, or a stratified sample.

Rows are grouped by any rare answer that the trees ask about, and sorted within their group by a
rough prediction. That line is cut into strata. Two rows are taken from each and share its weight,
so that a rare value keeps its true proportion, and their difference shows the sample's error.
"""

from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from pymc_forest.analysis.columns import keys_of
from pymc_forest.families.response import Response, sample_copies
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record

_ROUGH_DRAWS = 20
_RARE = 0.05  # an answer is rare if a smaller share of the rows give it
_ROWS_A_GROUP = 32  # on average at least, which limits the number of groups


class Sample(NamedTuple):
    """Some rows, which may repeat."""

    rows: Ints
    shares: Floats  # of the whole table, what each stands for
    paired: bool  # whether they come in pairs from strata; if not, they leave nothing out

    @classmethod
    def whole(cls, size: int) -> Self:
        """Take each of so many rows once."""
        return cls(np.arange(size), np.full(size, 1 / size), False)

    def margin(self, values: Floats, prob: float) -> Floats:
        """Return how far the mean of (row, ...) may be from that over the whole table."""
        if not self.paired:
            return np.zeros(values.shape[1:])
        # Differences alternate: within a pair, and then from one stratum to the next. The second
        # kind is a step that may lie anywhere between the two picks, so it has a uniform's 1 / 12.
        factors = np.resize([1, 1 / 12], len(values) - 1)
        factors *= np.minimum(self.shares[1:], self.shares[:-1]) ** 2
        variance = np.tensordot(factors, np.diff(values, axis=0) ** 2, 1)
        return np.asarray(NormalDist().inv_cdf(0.5 + prob / 2) * np.sqrt(variance))


def widened(estimate: Floats, margin: Floats) -> Floats:
    """Add an independent error's margin to a mean, a lower end and an upper end."""
    below, above = (np.hypot(reach, margin) - reach for reach in abs(estimate[1:] - estimate[0]))
    return np.array([estimate[0], estimate[1] - below, estimate[2] + above])


def sample_patterns(predictor: Predictor, features: Bools, weights: Floats, most: int) -> Sample:
    """Stand for some rows' features: by one row of each pattern, if there are few enough."""
    _, first, pattern = np.unique(_hashes(features), return_index=True, return_inverse=True)
    weights = np.bincount(pattern, weights)
    if len(first) <= most:
        return Sample(first, weights / weights.sum(), False)
    line = _Line.of(predictor, features[first], Response(np.zeros(len(first), int), weights), most)
    return (sample := line.sample(most))._replace(rows=first[sample.rows])


def sample_outcomes(predictor: Predictor, features: Bools, response: Response, most: int) -> Sample:
    """Stand for rows with their outcomes, by picks that each count as one copy of a row."""
    line = _Line.of(predictor, features, response, most)
    if response.size > most or not response.is_whole:
        return line.sample(most)
    rows = line.rows.repeat(line.weights.astype(np.int64))
    return Sample.whole(len(rows))._replace(rows=rows)


def typical_rows(record: Record, most: int) -> Ints:
    """Pick training rows that all stand for the same share, for a picture of them."""
    response = record.training.response
    rows = _Line.of(Predictor.of(record), record.training.features, response, most).rows
    return rows[sample_copies(response[rows], most)]


class _Line(NamedTuple):
    """All rows, in an order that depends only on what they hold."""

    rows: Ints
    weights: Floats
    group: Ints
    prediction: Floats

    @classmethod
    def of(cls, predictor: Predictor, features: Bools, response: Response, most: int) -> Self:
        group, classes = predictor.plan.family.strata(response)
        shares = np.einsum("r,rf->f", response.weights, features) / response.size
        split = predictor.sums.listing.split
        asked = np.bincount(split[split != STOP], minlength=len(shares))
        asked *= (np.minimum(shares, 1 - shares) < _RARE) & (features != features[0]).any(axis=0)
        rare = np.argsort(-asked, kind="stable")[: most // (_ROWS_A_GROUP * classes)]
        # Of a row's rare answers, the one that is most asked about decides its group.
        answers = (features[:, rare] != (shares[rare] > 0.5)) & (asked[rare] > 0)
        group = group + classes * np.column_stack([answers, np.ones(len(group), bool)]).argmax(1)
        means = predictor.thinned(_ROUGH_DRAWS).mean(features)
        prediction = (means * np.arange(1, means.shape[1] + 1)).sum(axis=1) * response.exposures
        rows = np.lexsort([response.values, _hashes(features), prediction, group])
        group = np.unique(group[rows], return_inverse=True)[1]
        return cls(rows, response.weights[rows], group, prediction[rows])

    def sample(self, most: int) -> Sample:
        """Cut strata of equal length, along a line that is stretched where more rows are needed.

        Half of its length goes by weight, a quarter equally to each group, and a quarter to the
        steps between predictions, so that rows with outlying ones get strata of their own.
        """
        sizes, ends = np.bincount(self.group, self.weights), self.weights.cumsum()
        own, opens = sizes[self.group], np.diff(self.group, prepend=-1) > 0
        steps = np.diff(self.prediction, prepend=0) * own * ~opens
        stretches = self.weights * (2 / ends[-1] + 1 / (own * len(sizes)))
        lengths = np.column_stack([steps / (steps.sum() or 1), stretches]).cumsum()
        weight = np.column_stack([np.r_[0, ends[:-1]], ends]).ravel()
        cuts = np.linspace(0, lengths[-1], most // 2, endpoint=False)
        edges = np.unique([*np.interp(cuts, lengths, weight), *weight[::2][opens], ends[-1]])
        widths = np.diff(edges)[:, None]
        picks = np.searchsorted(ends[:-1], (edges[:-1, None] + widths * [0.25, 0.75]).ravel())
        return Sample(self.rows[picks], widths.repeat(2) / (2 * ends[-1]), True)


def _hashes(features: Bools) -> np.ndarray:
    return pd.util.hash_array(keys_of(features), categorize=False)
