"""Whether a value of a column occurs among rows that are otherwise like a given one.

A greedy tree on the other columns parts the training rows by how often they have the value. Rows
are alike if they share one of its leaves.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import xlogy

from pymc_forest.analysis.columns import Column, columns_of
from pymc_forest.errors import InputError
from pymc_forest.features import parsing
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Condition
from pymc_forest.features.wording import Answer, rule_words
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.messages import count, notify, percent, plain, show
from pymc_forest.posterior.record import Record

_DEPTH = 4
_LEAST_ROWS = 10  # a value that has fewer in all is rare everywhere
_RARE = 0.1  # of the value's share among all rows
_NEAR = 0.1  # of the rows, the share around a number that counts as having it
_CHANCE = 4.0  # nats that a split must gain beyond what the best of many gains by luck


class Setting(NamedTuple):
    """A value that a user gives for a column."""

    level: int
    pattern: Bools  # the column's features
    words: str
    lack: str  # why the training rows cannot speak for it, if that is plain

    @classmethod
    def of(cls, binarizer: Binarizer, column: Column, value: Any) -> Self:
        """Read a value as a cell of the column is read, but refuse what training never saw."""
        encoding = binarizer._encoding(column.name)
        if np.ndim(value):
            raise InputError(f"Give single values for {column.name!r}, not {value!r}.")
        parsed = encoding.parse(parsing.Column(pd.Series([value], name=column.name)))
        if missing := bool(pd.isna(parsed[0])):
            if not encoding.expects_missing:
                raise InputError(f"Column {column.name!r} is never missing in the training rows.")
        elif encoding.has_levels and parsed[0] < 0:
            encoding.point(value)  # refuses it, and suggests a level
        features = np.zeros((1, column.span.stop), bool)
        features[:, column.span] = encoding.answers(parsed).T
        low, high = map(encoding.point, encoding.span) if encoding.span else (-np.inf, np.inf)
        lack = ""
        if not missing and not low <= parsed[0] <= high:
            lack = "it is outside the training rows' range"
        elif not missing and encoding.pooled and encoding.levels[int(parsed[0])] in encoding.pooled:
            lack = "it is one of the rare levels, which count as one"
        words = "missing" if missing else show(value)
        return cls(int(column.codes(features)[0]), features[0, column.span], words, lack)


class _Questions(NamedTuple):
    """What may be asked about the other columns. Of very many levels, the commonest."""

    conditions: list[Condition]
    features: list[int]
    levels: list[tuple[Column, int]]

    @classmethod
    def about(cls, record: Record, other_than: Column) -> Self:
        binarizer, name = record.schema.binarizer, other_than.name
        asked = [(at, c) for at, c in enumerate(binarizer.conditions) if c.column != name]
        asked = [(at, c) for at, c in asked if c.kind != "digit"]
        levels = [
            (column, at)
            for column in (c.to_try(record) for c in columns_of(record) if c.numbered)
            for at, level in enumerate(column.levels)
            if column.name != name and level.label in binarizer._encoding(column.name).levels
        ]
        named = [Condition(column.name, "equals", column.levels[at].label) for column, at in levels]
        return cls([c for _, c in asked] + named, [at for at, _ in asked], levels)

    def answers(self, features: Bools, question: int) -> Bools:
        if question < len(self.features):
            return features[:, self.features[question]]
        column, at = self.levels[question - len(self.features)]
        return np.asarray((features[:, column.span] == column.levels[at].pattern).all(axis=1))


def overlap(record: Record, column: Column, settings: Sequence[Setting], features: Bools) -> Bools:
    """Mark the rows among whose like both values occur, and give a notice of any others."""
    training, weights = record.training.features, record.training.response.weights
    questions, codes = _Questions.about(record, column), column.codes(training)
    answers = np.hstack(
        [training[:, questions.features], np.zeros((len(training), len(questions.levels)), bool)]
    )
    for at in range(len(questions.features), answers.shape[1]):
        answers[:, at] = questions.answers(training, at)
    supported, binarizer = np.ones(len(features), bool), record.schema.binarizer
    for setting in settings:
        near = _near(column, column.sizes(record), setting.level)
        has = weights * np.isin(codes, near)
        about = f"{plain(column.name)} = {plain(setting.words)}"
        if setting.lack or has.sum() < _LEAST_ROWS:
            supported[:] = False
            few = f"only {count(round(has.sum()), 'training row')} of {weights.sum():,.0f} have it"
            why = setting.lack or few
            notify(f"The data say little about {about}: {why}. The contrast rests on the model.")
            continue
        leaves, least = (
            _leaves(answers, np.array([weights, has]), ()),
            _RARE * has.sum() / weights.sum(),
        )
        gaps = [(path, (rows, hits)) for path, rows, hits in leaves if hits < least * rows]
        inside = [
            np.all([questions.answers(features, at) == answer for at, answer in path], axis=0)
            for path, _ in gaps
        ]
        if (lacking := np.any(inside, axis=0)).any():
            supported &= ~lacking
            path, (rows, hits) = gaps[int(np.argmax(np.sum(inside, axis=1)))]
            rule = rule_words(binarizer, [Answer(questions.conditions[at], a) for at, a in path])
            notify(
                f"For {percent(lacking.mean())} of these rows, {about} hardly occurs among similar "
                f"training rows. Of {rows:,.0f} with {plain(rule)}, {hits:,.0f} have it"
                f"{' or a value near it' * (len(near) > 1)}. There the contrast rests on the model "
                "and not on data; its coordinate 'overlap' marks the other rows."
            )
    return supported


def _near(column: Column, sizes: Floats, level: int) -> Ints:
    """Return a level, with as many of its neighbours on a scale as it takes to hold some rows.

    Of a few values, such as doses, each stands for itself.
    """
    if level >= column.scale or column.scale * _NEAR <= 1:
        return np.array([level])
    distance = np.abs(np.arange(column.scale) - level)
    within = np.bincount(distance, sizes[: column.scale]).cumsum()
    reach = np.searchsorted(within, _NEAR * sizes.sum())
    return np.flatnonzero(distance <= reach)


type _Path = tuple[tuple[int, bool], ...]


def _leaves(answers: Bools, counts: Floats, path: _Path) -> Iterator[tuple[_Path, float, float]]:
    """Split rows by whatever best tells those that have the value from the rest.

    ``counts`` (2, row) has each row's weight, and the same if it has the value. Leaves sum those.
    """
    (rows, hits), (yes, yes_hits) = counts.sum(axis=1), np.einsum("cr,rq->cq", counts, answers)
    gain = _fit(yes_hits, yes) + _fit(hits - yes_hits, rows - yes) - _fit(hits, rows)
    if len(path) == _DEPTH or gain.max(initial=0) < _CHANCE + np.log(max(len(gain), 1)):
        yield path, rows, hits
        return
    best = int(gain.argmax())
    for answer in (True, False):
        own = answers[:, best] == answer
        yield from _leaves(answers[own], counts[:, own], (*path, (best, answer)))


def _fit(hits: Any, rows: Any) -> Floats:
    """Return the log-likelihood of a group at its own rate."""
    parts = np.maximum([hits, rows - hits, rows], 0)  # a difference of weights can round below 0
    hit, missed, whole = xlogy(parts, parts)
    return np.asarray(hit + missed - whole)
