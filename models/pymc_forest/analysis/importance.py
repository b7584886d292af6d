"""How much worse the predictions get when a column is shuffled."""

from collections.abc import Iterator
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pymc_forest.analysis.columns import Column, columns_of, enough_draws, rows_to_use
from pymc_forest.analysis.use import use_table
from pymc_forest.arguments import number
from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import notify
from pymc_forest.posterior.derived import typical_rows
from pymc_forest.posterior.frames import encode_labelled
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Stream
from pymc_forest.posterior.training import sample_copies

_ROWS = 3000
_SHUFFLED_ROWS = 6000  # a small table is shuffled several times, up to about this many rows


class _Rows(NamedTuple):
    """Rows to shuffle, and how to predict them fairly."""

    features: Bools
    response: Response
    seen: Bools | None = None  # (row, tree) the trees that are to predict each
    chances: Floats | None = None  # (draw, row) unless the draws are equal

    def log_likelihood(self, predictor: Predictor, features: Bools) -> Floats:
        """Return the predictive log-probability of each outcome, if its row had these features."""
        found = np.empty(len(features))
        for rows, block in predictor.distributions(features, self.response.exposure, self.seen):
            pooled = block.pooled(None if self.chances is None else self.chances[:, rows])
            found[rows] = pooled.log_likelihood(self.response.values[rows])[0]
        return found


def importance(record: Record, table: Any, prob: float) -> pd.DataFrame:
    """Return each column's use and permutation loss; see `Fit.importance`."""
    prob = number("prob", prob, 0, 1, ends=False)
    predictor = Predictor.of(record, enough_draws(record))
    name, measure = ("change", _changes) if record.embedding else ("loss", _losses)
    found = use_table(record)
    found[[name, "lower", "upper"]] = np.array(list(measure(record, predictor, table, prob)))
    return found.sort_values(name, ascending=False, kind="stable")


def _orders(record: Record, rows: int) -> list[Ints]:
    rng = Stream.SHUFFLES.of(record.run.seed)
    return [rng.permutation(rows) for _ in range(min(10, -(-_SHUFFLED_ROWS // rows)))]


def _shuffled(features: Bools, column: Column, order: Ints) -> Bools:
    shuffled = features.copy()
    shuffled[:, column.span] = features[order, column.span]
    return shuffled


def _changes(record: Record, predictor: Predictor, table: Any, prob: float) -> Iterator[Floats]:
    """Without outcomes: the root of half the mean squared change, with its credible interval.

    For a column that interacts with no other, that is the standard deviation of its effect.
    """
    _, features = rows_to_use(record, table, _ROWS)
    if len(features) < 2:
        raise InputError("Shuffling needs at least two rows.")
    before, orders = predictor.draws(features), _orders(record, len(features))
    for column in columns_of(record):
        after = (predictor.draws(_shuffled(features, column, order)) for order in orders)
        squares = [((each - before) ** 2).mean(axis=(1, 2)) for each in after]
        change = np.sqrt(np.mean(squares, axis=0) / 2)
        yield np.r_[change.mean(), np.quantile(change, [0.5 - prob / 2, 0.5 + prob / 2])]


def _losses(record: Record, predictor: Predictor, table: Any, prob: float) -> Iterator[Floats]:
    z = NormalDist().inv_cdf(0.5 + prob / 2)
    scored = _left_out(record, predictor) if table is None else _held_out(record, table)
    features, rows = scored.features, len(scored.features)
    before, orders = scored.log_likelihood(predictor, features), _orders(record, rows)
    for column in columns_of(record):
        after = [scored.log_likelihood(predictor, _shuffled(features, column, o)) for o in orders]
        loss = before - np.mean(after, axis=0)
        yield loss.mean() + z * loss.std() / np.sqrt(rows) * np.array([0, -1, 1])


def _held_out(record: Record, table: Any) -> _Rows:
    features, response = encode_labelled(record.training, table)
    if len(response) < 2:
        name = record.training.target.name
        raise InputError(f"Shuffling needs at least two rows with a label in {name!r}.")
    rows = sample_copies(response, max(len(response), _ROWS))
    return _Rows(features[rows], response.copies(rows))


def _left_out(record: Record, predictor: Predictor) -> _Rows:
    """Predict training rows as if unseen, or else a column that only fits noise would score."""
    rows, training = typical_rows(record, _ROWS), record.training
    if (unseen := record.plan.unseen()) is not None and unseen[rows].any():
        rows = rows[unseen[rows].any(axis=1)]
        return _Rows(training.features[rows], training.response.copies(rows), unseen[rows])
    features, response = training.features[rows], training.response.copies(rows)
    if not record.offers("LOO"):
        notify(
            "Every tree saw every row, so importance is scored on rows that were fitted, and a "
            "column of noise can seem to matter. Give held-out rows."
        )
        return _Rows(features, response)
    # Dividing by a row's likelihood takes it out of the posterior. The cap bounds the variance.
    log_p = np.hstack([block for _, block in predictor.log_likelihoods(features, response)])
    weight = np.exp((log_p.min(axis=0) - log_p) * training.response.weights[rows].clip(0, 1))
    weight = np.minimum(weight, np.sqrt(len(weight)) * weight.mean(axis=0))
    return _Rows(features, response, chances=weight / weight.sum(axis=0))
