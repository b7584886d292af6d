"""How much worse the predictions get when a column is shuffled."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_forest.analysis.columns import Column, columns_of, enough_draws, rows_to_use
from pymc_forest.analysis.forecasts import hiding
from pymc_forest.analysis.smoothing import left_out_weights
from pymc_forest.analysis.use import use_table
from pymc_forest.analysis.varying import Block
from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import TINY
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import notify
from pymc_forest.posterior.frames import checked_prob
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Stream
from pymc_forest.posterior.samples import sample_copies
from pymc_forest.posterior.summaries import summarised
from pymc_forest.posterior.tables import encode_labelled
from pymc_forest.posterior.threads import in_threads

_ROWS, _OF_EACH_CLASS = 3000, 300
_SHUFFLED_ROWS = 6000  # a small table is shuffled several times, up to about this many rows


class _Rows(NamedTuple):
    """Rows to shuffle, and how to predict them fairly."""

    features: Bools
    response: Response
    typical: int  # so many of the first rows are a fair sample; the rest top up rare classes
    shares: Floats  # (row,) of the whole table, what each stands for
    seen: Bools | None = None  # (row, tree) the trees that are to predict each
    chances: Floats | None = None  # (draw, row) unless the draws are equal

    def losses(self, predictor: Predictor, columns: list[Column], orders: list[Ints]) -> Floats:
        """Return (column, row): how far shuffling lowers the log-probability of each outcome."""

        def of_block(rows: slice) -> Floats:
            response, seen = self.response[rows], None if self.seen is None else self.seen[rows]
            block = Block(predictor, self.features[rows], response.exposure, seen)
            log_p = block.whole.distribution().log_likelihood(response.values)
            log_chances = (
                np.zeros((len(log_p), 1))
                if self.chances is None
                else np.log(self.chances[:, rows].clip(TINY))
            )
            top = (log_p + log_chances).max(axis=0)
            terms, found = np.exp(log_p + log_chances - top), np.zeros((len(columns), len(top)))
            before = np.log(terms.sum(axis=0))
            for column, loss in zip(columns, found, strict=True):
                varying = block.varying([column], all_draws=False)
                others = (1.0 - np.isin(block.whole.lines, varying.lines)) @ terms
                for order in orders if len(varying.lines) else ():
                    after = varying.distribution([self.features[order[rows], column.span]])
                    logs = after.log_likelihood(response.values) + log_chances[varying.lines] - top
                    loss += (before - _log_sum(logs, others)) / len(orders)
            return found

        return np.hstack(in_threads(of_block, predictor.outcome_slices(len(self.features))))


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


def _orders(record: Record, rows: int, givers: int) -> list[Ints]:
    """Give each row the value of one of the first rows, several times over."""
    rng, times = Stream.SHUFFLES.of(record.run.seed), min(10, -(-_SHUFFLED_ROWS // rows))
    return [np.resize(rng.permutation(givers), rows) for _ in range(times)]


def _changes(record: Record, predictor: Predictor, table: Any, prob: float) -> Iterator[Floats]:
    """Without outcomes: the root of half the mean squared change, with its credible interval.

    For a column that interacts with no other, that is the standard deviation of its effect.
    """
    _, features = rows_to_use(record, table, _ROWS)
    if len(features) < 2:
        raise InputError("Shuffling needs at least two rows.")
    orders, columns = _orders(record, len(features), len(features)), columns_of(record)
    squares = np.zeros((len(columns), len(predictor.picks)))
    for rows in predictor.slices(len(features)):
        block = Block(predictor, features[rows])
        for column, total in zip(columns, squares, strict=True):
            varying = block.varying([column], all_draws=True)
            before = varying.shown()
            for order in orders:
                change = varying.shown([features[order[rows], column.span]]) - before
                total += (change**2).mean(axis=2).sum(axis=1)
    changes = np.sqrt(squares.T / (2 * len(features) * len(orders)))
    yield from np.transpose(summarised(changes, prob))


def _losses(record: Record, predictor: Predictor, table: Any, prob: float) -> Iterator[Floats]:
    z = NormalDist().inv_cdf(0.5 + prob / 2)
    scored = _left_out(record, predictor) if table is None else _held_out(record, table)
    orders = _orders(record, len(scored.features), scored.typical)
    for loss in scored.losses(predictor, columns_of(record), orders):
        mean = scored.shares @ loss
        yield mean + z * np.linalg.norm(scored.shares * (loss - mean)) * np.array([0, -1, 1])


def _held_out(record: Record, table: Any) -> _Rows:
    features, response = encode_labelled(record.schema, table)
    if len(response) < 2:
        name = record.schema.target.name
        raise InputError(f"Shuffling needs at least two rows with a label in {name!r}.")
    rows = sample_copies(response, max(len(response), _ROWS))
    return _Rows(
        features[rows], response.copies(rows), len(rows), np.full(len(rows), 1 / len(rows))
    )


def _topped_up(record: Record, usable: Ints) -> tuple[Ints, int, Floats]:
    """Sample some training rows, with more of any class that has too few to tell anything."""
    response = record.training.response[usable]
    parts, (stratum, strata) = [sample_copies(response, _ROWS)], record.family.strata(response)
    for members in (np.flatnonzero(stratum == one) for one in range(strata)):
        short = min(_OF_EACH_CLASS, _ROWS // strata) - int(np.isin(parts[0], members).sum())
        if short > 0 and len(others := np.setdiff1d(members, parts[0])):
            parts.append(others[sample_copies(response[others], short)])
    own = stratum[rows := np.concatenate(parts)]
    shares = np.bincount(stratum, response.weights)[own] / np.bincount(own)[own]
    return usable[rows], len(parts[0]), shares / shares.sum()


def _left_out(record: Record, predictor: Predictor) -> _Rows:
    """Predict training rows as if unseen, or else a column that only fits noise would score."""
    training, every = record.training, np.arange(len(record.training.response))
    unseen, obstacle = hiding(record, every)
    usable = every if unseen is None else every[unseen.any(axis=1)]
    rows, typical, shares = _topped_up(record, usable)
    scored = _Rows(training.features[rows], training.response.copies(rows), typical, shares)
    if unseen is not None:
        return scored._replace(seen=unseen[rows])
    if obstacle:
        notify(
            "Importance is scored on rows that were fitted, so a column of noise can seem to "
            f"matter. Give held-out rows. {obstacle}"
        )
        return scored
    log_p = predictor.log_likelihoods(scored.features, scored.response)
    return scored._replace(chances=left_out_weights(log_p, training.response.weights[rows])[0])
