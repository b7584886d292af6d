"""How much worse the predictions get when a column is shuffled."""

from collections.abc import Callable
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.columns import columns_of, enough_draws
from pymc_forest.analysis.use import use_table
from pymc_forest.arguments import number
from pymc_forest.errors import InputError
from pymc_forest.families.base import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import count, notify, require_columns
from pymc_forest.posterior.derived import probe_rows
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Stream

_ROWS = 3000
_SHUFFLED_ROWS = 6000  # a small table is shuffled several times, up to about this many rows

type _Chance = Callable[[Bools], Floats]  # from the rows' features to their labels' probabilities


def importance(record: Record, table: Any, prob: float) -> pd.DataFrame:
    """Return each column's use and permutation loss; see `Fit.importance`."""
    record.require("effects")
    z = NormalDist().inv_cdf(0.5 + number("prob", prob, 0, 1, ends=False) / 2)
    predictor = Predictor.of(record, enough_draws(record))
    features, chance = (
        _left_out(record, predictor) if table is None else _held_out(record, predictor, table)
    )
    rng, rows = Stream.SHUFFLES.of(record.run.seed), len(features)
    orders = [rng.permutation(rows) for _ in range(min(10, -(-_SHUFFLED_ROWS // rows)))]
    before, lines = np.log(chance(features)), []
    for column in columns_of(record):
        shuffled, loss = features.copy(), np.zeros(rows)
        for order in orders:
            shuffled[:, column.span] = features[order, column.span]
            loss += (before - np.log(chance(shuffled))) / len(orders)
        lines.append(loss.mean() + z * loss.std() / np.sqrt(rows) * np.array([0, -1, 1]))
    found = use_table(record)
    found[["loss", "lower", "upper"]] = np.array(lines)
    return found.sort_values("loss", ascending=False, kind="stable")


def _by_mean(predictor: Predictor, response: Response, seen: Bools | None = None) -> _Chance:
    return lambda features: predictor.mean(features, seen)[
        np.arange(len(response)), response.values
    ]


def _held_out(record: Record, predictor: Predictor, table: Any) -> tuple[Bools, _Chance]:
    binarizer, target = record.training.binarizer, record.training.target
    columns = (*binarizer.columns, target.name)
    frame = binarizer._frame(table, columns, target.name)
    require_columns([target.name], list(frame.columns), "the target, which a loss needs")
    labels = target.encode(frame[target.name]).astype(np.int64)
    if (labelled := labels >= 0).sum() < 2:
        raise InputError(f"Shuffling needs at least two rows with a label in {target.name!r}.")
    if not labelled.all():
        notify(f"Dropped {count(int((~labelled).sum()), 'row')} with no label in {target.name!r}.")
    return binarizer.transform(frame[labelled]), _by_mean(predictor, Response(labels[labelled]))


def _left_out(record: Record, predictor: Predictor) -> tuple[Bools, _Chance]:
    """Predict training rows as if unseen, or else a column that only fits noise would score."""
    rows, training = probe_rows(record, _ROWS), record.training
    if (unseen := record.plan.unseen()) is not None and unseen[rows].any():
        rows = rows[unseen[rows].any(axis=1)]
        return training.features[rows], _by_mean(predictor, training.response[rows], unseen[rows])
    features, response = training.features[rows], training.response[rows]
    if not record.offers("LOO"):
        notify(
            "Every tree saw every row, so importance is scored on rows that were fitted, and a "
            "column of noise can seem to matter. Give held-out rows."
        )
        return features, _by_mean(predictor, response)

    def by_draw(changed: Bools) -> Floats:
        return np.exp(
            np.hstack([block for _, block in predictor.log_likelihoods(changed, response)])
        )

    # Dividing by a row's likelihood takes it out of the posterior. The cap bounds the variance.
    weight = 1 / by_draw(features)
    weight = np.minimum(weight, np.sqrt(len(weight)) * weight.mean(axis=0))
    weight /= weight.sum(axis=0)
    return features, lambda changed: (weight * by_draw(changed)).sum(axis=0)
