"""How much a column matters: the loss from shuffling it, and how often a tree asks about it."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pymc_forest.analysis.columns import EncodedColumn, columns_of, enough_draws, rows_to_use
from pymc_forest.analysis.explaining.varying import RowBlock
from pymc_forest.analysis.scoring.forecasts import hiding
from pymc_forest.analysis.scoring.smoothing import left_out_weights
from pymc_forest.analysis.strata import Sample, sample_outcomes, widened
from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.fitting.folds import folds_of, variance_by_groups
from pymc_forest.graphs.plans import TINY
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.heap import STOP
from pymc_forest.messages import notify
from pymc_forest.posterior.frames import checked_prob
from pymc_forest.posterior.inputs.tables import encode_labelled
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.prior import prior_record
from pymc_forest.posterior.record import Posterior, Record, Stream
from pymc_forest.posterior.summaries import summarised
from pymc_forest.threads import in_threads

_ROWS = 3000  # the most training rows that are shuffled
_SHUFFLED_ROWS = 6000  # a small table is shuffled several times, up to about this many rows
_PRIOR_TREES = 20_000  # about so many are drawn, to find the prior's use of each column


class _ShuffledRows(NamedTuple):
    """Rows to shuffle, and how to predict them fairly."""

    features: Bools
    response: Response
    sample: Sample
    size: float  # of the table that they stand for
    folds: list[tuple[Predictor, Ints]]  # each fit, and the rows that it is to predict
    seen: Bools | None = None  # (row, tree) the trees that are to predict each
    chances: Floats | None = None  # (draw, row) weights that leave a row out; None if equal
    groups: Ints | None = None  # each row's, if they are left out together

    @classmethod
    def of(cls, predictor: Predictor, features: Bools, response: Response, most: int) -> Self:
        """Take all of some rows, or a sample of so many."""
        sample = sample_outcomes(predictor, features, response, most)
        rows, folds = sample.rows, [(predictor, np.arange(len(sample.rows)))]
        return cls(features[rows], response.copies(rows), sample, response.size, folds)

    def losses(self, columns: list[EncodedColumn], orders: list[Ints]) -> Floats:
        """Return (column, row): how far shuffling lowers the log-probability of each outcome."""
        # The sample holds too many rare values, so a value counts by the share of the row it left.
        worth = self.sample.shares * len(self.features) / len(orders)

        def of_block(piece: tuple[Predictor, Ints]) -> Floats:
            predictor, rows = piece
            response, seen = self.response[rows], None if self.seen is None else self.seen[rows]
            block = RowBlock(predictor, self.features[rows], response.exposure, seen)
            log_p = block.whole.distribution().log_likelihood(response.values)
            log_chances = (
                np.zeros((len(log_p), 1))
                if self.chances is None
                else np.log(self.chances[:, rows].clip(TINY))
            )
            # A row's probability is a sum over draws. Shuffling changes only the terms of draws
            # that ask about the column, and ``others`` is the sum of the rest.
            top = (log_p + log_chances).max(axis=0)
            terms, found = np.exp(log_p + log_chances - top), np.zeros((len(columns), len(top)))
            before = np.log(terms.sum(axis=0))
            for column, loss in zip(columns, found, strict=True):
                varying = block.varying([column], all_draws=False)
                others = (1.0 - np.isin(block.whole.lines, varying.lines)) @ terms
                for order in orders if len(varying.lines) else ():
                    after = varying.distribution([self.features[order[rows], column.span]])
                    logs = after.log_likelihood(response.values) + log_chances[varying.lines] - top
                    loss += (before - _log_sum(logs, others)) * worth[order[rows]]
            return found

        pieces = [
            (own, rows[part]) for own, rows in self.folds for part in own.outcome_slices(len(rows))
        ]
        places = np.concatenate([rows for _, rows in pieces]).argsort()
        return np.hstack(in_threads(of_block, pieces))[:, places]


def _log_sum(logs: Floats, more: Floats) -> Floats:
    """Return the logarithm of ``more`` plus the sum of the exponentials of (line, row)."""
    with np.errstate(divide="ignore"):
        top = logs.max(axis=0)
        return np.asarray(np.logaddexp(top + np.log(np.exp(logs - top).sum(axis=0)), np.log(more)))


def importance(record: Record, table: Any, prob: float) -> pd.DataFrame:
    """Return each column's use and permutation loss; see `Fit.importance`."""
    prob = checked_prob(prob)
    predictor = Predictor.of(record, enough_draws(record))
    name, measure = ("change", _changes) if record.embedding else ("loss", _losses)
    found = use_table(record)
    found[[name, "lower", "upper"]] = np.array(list(measure(record, predictor, table, prob)))
    return found.sort_values(name, ascending=False, kind="stable")


def _orders(record: Record, rows: int) -> list[Ints]:
    """Give each row the value of another, several times over."""
    rng, times = Stream.SHUFFLES.of(record.run.seed), min(10, -(-_SHUFFLED_ROWS // rows))
    return [rng.permutation(rows) for _ in range(times)]


def _changes(record: Record, predictor: Predictor, table: Any, prob: float) -> Floats:
    """Without outcomes: the root of half the mean squared change, with its credible interval.

    For a column that interacts with no other, that is the standard deviation of its effect.
    """
    features, response, most = record.training.features, record.training.response, _ROWS
    if table is not None:
        _, features = rows_to_use(record, table, most)
        response, most = Response(np.zeros(len(features))), len(features)
    if len(features) < 2:
        raise InputError("Shuffling needs at least two rows.")
    sample = sample_outcomes(predictor, features, response, most)
    features, size = features[sample.rows], len(sample.rows)
    orders, columns = _orders(record, size), columns_of(record)
    by_draw, by_row = np.zeros((len(columns), len(predictor.picks))), np.zeros((len(columns), size))
    for rows in predictor.slices(size):
        block = RowBlock(predictor, features[rows])
        for at, column in enumerate(columns):
            varying = block.varying([column], all_draws=True)
            before = varying.shown()
            for order in orders:
                change = varying.shown([features[order[rows], column.span]]) - before
                halves = (change**2).mean(axis=2) * sample.shares[order[rows]] * size / 2
                by_draw[at] += halves @ sample.shares[rows] / len(orders)
                by_row[at, rows] += halves.mean(axis=0) / len(orders)
    squares = np.square(summarised(np.sqrt(by_draw.T), prob))
    return np.sqrt(widened(squares, sample.margin(by_row.T, prob)).clip(0)).T


def _losses(record: Record, predictor: Predictor, table: Any, prob: float) -> Iterator[Floats]:
    """Yield each column's mean rise in log loss, and the ends of its interval."""
    z = NormalDist().inv_cdf(0.5 + prob / 2)
    scored = _left_out(record, predictor) if table is None else _held_out(record, predictor, table)
    shares = scored.sample.shares
    for loss in scored.losses(columns_of(record), _orders(record, len(shares))):
        mean = shares @ loss
        # A row that was picked several times is still only one row's worth of evidence.
        variance = (shares * shares.clip(1 / scored.size)) @ (loss - mean) ** 2
        if scored.groups is not None:
            variance = max(variance, variance_by_groups(shares * (loss - mean), scored.groups))
        yield mean + z * np.sqrt(variance) * np.array([0, -1, 1])


def _held_out(record: Record, predictor: Predictor, table: Any) -> _ShuffledRows:
    features, response = encode_labelled(record.schema, table)
    if len(response) < 2:
        name = record.schema.target.name
        raise InputError(f"Shuffling needs at least two rows with a label in {name!r}.")
    return _ShuffledRows.of(predictor, features, response, max(len(response), _ROWS))


def _of_new_groups(record: Record, predictor: Predictor) -> _ShuffledRows:
    folds, training = folds_of(record), record.training
    scored = _ShuffledRows.of(predictor, training.features, training.response, _ROWS)
    rows, draws = scored.sample.rows, enough_draws(record)
    parts = [
        (Predictor.of(fit, draws), np.flatnonzero(folds.fold[rows] == fold))
        for fold, fit in enumerate(folds.fits)
    ]
    return scored._replace(features=folds.features[rows], groups=folds.group[rows], folds=parts)


def _left_out(record: Record, predictor: Predictor) -> _ShuffledRows:
    """Predict training rows as if unseen, or else a column that only fits noise would score."""
    training, every = record.training, np.arange(len(record.training.response))
    if record.schema.binarizer._groups:
        return _of_new_groups(record, predictor)
    unseen, obstacle = hiding(record, every)
    usable = every if unseen is None else every[unseen.any(axis=1)]
    scored = _ShuffledRows.of(
        predictor, training.features[usable], training.response[usable], _ROWS
    )
    rows = usable[scored.sample.rows]
    if unseen is not None:
        return scored._replace(seen=unseen[rows])
    if obstacle:
        notify(
            "Importance is scored on rows that were fitted, so a column of noise can seem to "
            f"matter. Give held-out rows. {obstacle}"
        )
        return scored
    log_p = predictor.log_likelihoods(scored.features, scored.response)
    return scored._replace(chances=left_out_weights(log_p, training.response.left_out[rows])[0])


def use_table(posterior: Posterior) -> pd.DataFrame:
    """Return the probability that a tree asks about each column: ``use``, and ``prior_use``.

    Some tree of a forest asks about nearly every column, so there the question is put to one of
    its trees, picked by weight.
    """
    draws = min(4000, max(200, _PRIOR_TREES // posterior.plan.trees))
    prior = prior_record(posterior, draws, Stream.PRIOR_USE.of(posterior.run.seed))
    index = pd.Index(posterior.schema.binarizer.columns, name="column")
    return pd.DataFrame({"use": _use(posterior), "prior_use": _use(prior)}, index)


def _use(posterior: Posterior) -> Floats:
    trees, columns = posterior.draws.trees, len(posterior.schema.binarizer.columns)
    splits = trees.split != STOP
    asked = pd.unique(trees.owner[splits] * columns + posterior.plan.column[trees.split[splits]])
    total = np.bincount(asked % columns, posterior.weights.ravel()[asked // columns], columns)
    return np.minimum(total / posterior.weights.sum(), 1.0)
