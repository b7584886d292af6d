"""Tell one set of rows from another by their columns, such as the treated from the rest.

It is a logistic regression on a line and a few steps for each column, and on the products of the
strongest columns' effects. Each of those blocks has a Normal prior, whose precision maximises the
evidence. So a confounder is hardly shrunk, and in a randomised trial nearly nothing is left.
"""

from collections.abc import Callable, Iterator
from itertools import combinations, compress
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit

from pymc_forest.analysis.columns import EncodedColumn
from pymc_forest.arguments import DIGITS
from pymc_forest.families.response import sample_rows
from pymc_forest.graphs.effects import spelled
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.predict import spaced

_ROWS = 5000  # the most that are fitted, of each set
_STEPS, _LEVELS = 7, 100  # the most terms for a number's cuts, and for a category's levels
_MOST_TERMS = 400  # of all columns together
_INTERACTING = 4  # so many of the strongest blocks are multiplied in pairs
_CLEAR = 3.0  # standard errors, for such a product to be kept
_ROUNDS, _MOST_MOVE = 15, 3.0  # of Newton's method, and how far one may move a row's log-odds
_PRECISIONS = 0.05, 1e6  # the least and the most that a block's prior may have
_BLOCK_ROWS = 8192


class Population(NamedTuple):
    """Some rows, without their outcomes."""

    features: Bools
    exposure: Floats
    weights: Floats

    def taking(self, rows: Bools | Ints | slice) -> Self:
        """Keep some of them."""
        return type(self)(self.features[rows], self.exposure[rows], self.weights[rows])


type Terms = Callable[[Population], np.ndarray]  # gives one block of a design, (row, term)


class Contrasting(NamedTuple):
    """The columns by which rows may be told apart."""

    columns: list[EncodedColumn]
    worth: float  # how much evidence a row is: less than 1 if whole groups are on one side

    def log_odds(self, yes: Population, no: Population) -> Callable[[Population], Floats]:
        """Fit the log-odds that a row is of the first set, and return them as a function."""
        few = [own.taking(sample_rows(len(own.weights), _ROWS)) for own in (yes, no)]
        rows = Population(*map(np.concatenate, zip(*few, strict=True)))
        label = np.repeat([1.0, 0.0], [len(own.weights) for own in few])
        weights = rows.weights * self.worth
        blocks = self._blocks(rows, label, weights)
        mains = [block(rows) for block in blocks]
        intercept, slopes = _fitted(mains, label, weights)
        effects = [own @ slope for own, slope in zip(mains, slopes, strict=True)]
        strongest = np.argsort([-effect.std() for effect in effects])[:_INTERACTING].tolist()

        def products(own: list[np.ndarray]) -> list[np.ndarray]:
            scores = [
                (own[at] @ slopes[at] - effects[at].mean())[:, None] / (effects[at].std() or 1)
                for at in strongest
            ]
            return [(a * b).clip(-9, 9) for a, b in combinations(scores, 2)]

        p = expit(sum(effects, np.full(len(label), intercept)))
        is_kept = [_is_clear(own[:, 0], label, p, weights) for own in products(mains)]

        def design(some: Population) -> list[np.ndarray]:
            own = [block(some) for block in blocks]
            return own + list(compress(products(own), is_kept))

        level, final = _fitted(design(rows), label, weights)
        # The two sets were thinned unequally, which has moved only the intercept.
        thinning = yes.weights.sum() / few[0].weights.sum(), no.weights.sum() / few[1].weights.sum()
        level += np.log(thinning[0] / thinning[1])

        def apply(some: Population) -> Floats:
            out = np.full(len(some.weights), level)
            for start in range(0, len(out), _BLOCK_ROWS):
                part = slice(start, start + _BLOCK_ROWS)
                out[part] += sum(map(np.matmul, design(some.taking(part)), final))
            return out

        return apply

    def _blocks(self, rows: Population, label: Floats, weights: Floats) -> list[Terms]:
        """Take every column's terms if there is room, and else those that clearly differ."""
        blocks = [terms for column in self.columns for terms in _terms(column, rows)]
        blocks += [_line(lambda some: np.log(some.exposure), rows)] * bool(np.ptp(rows.exposure))
        share, sizes, strengths = np.average(label, weights=weights), [], []
        for block in blocks:  # its strength is the largest squared z-score of any of its terms
            own = block(rows)
            own = own - np.average(own, axis=0, weights=weights)
            variance = share * (1 - share) * (weights @ own**2).clip(1e-12)
            sizes.append(own.shape[1])
            strengths.append(np.max(((weights * label) @ own) ** 2 / variance, initial=0))
        if sum(sizes) <= _MOST_TERMS:
            return blocks
        order = np.argsort(strengths)[::-1]
        order = order[np.cumsum(np.take(sizes, order)) <= _MOST_TERMS]
        return [blocks[at] for at in order if strengths[at] > 2 * np.log(len(blocks))]


def _terms(column: EncodedColumn, rows: Population) -> Iterator[Terms]:
    """Yield a column's blocks: its commonest levels; or a line if it is ordered, and some steps."""
    first = np.array([column.span.start])

    def number(some: Population) -> np.ndarray:
        return np.asarray(spelled(some.features, first)[:, 0])

    if column.numbered:
        counts = np.bincount(number(rows))
        commonest = np.argsort(-counts, kind="stable")[: min(_LEVELS, np.count_nonzero(counts))]
        yield lambda some: number(some)[:, None] == commonest
        return
    if column.ruled:
        yield _line(lambda some: np.where((own := number(some)) > 0, own, np.nan), rows)
    elif column.scale > 2:
        yield _line(lambda some: column.ranks(some.features), rows)
    plain = np.arange(column.span.start + DIGITS * column.ruled, column.span.stop)
    if column.scale > _STEPS + 1:
        steps = spaced(column.scale - 1, _STEPS) + (column.scale - 1) // (2 * _STEPS)
        is_missing = len(plain) - 1 + np.arange(len(column.levels) - column.scale)
        plain = plain[np.r_[steps, is_missing].clip(max=len(plain) - 1)]
    yield lambda some: some.features[:, plain]


def _line(read: Callable[[Population], np.ndarray], rows: Population) -> Terms:
    """Standardise a number. A missing one is the mean."""
    known = (values := read(rows))[~np.isnan(values)]
    mean, sd = (known.mean(), known.std() or 1) if len(known) else (0, 1)
    return lambda some: np.nan_to_num((read(some) - mean) / sd)[:, None]


def _is_clear(term: Floats, label: Floats, p: Floats, weights: Floats) -> bool:
    """Make the score test of a further term.

    A product is made from effects that these rows have picked, so it fits them too well. Kept on
    weak evidence, it would only add noise to the weights.
    """
    variances = weights * p * (1 - p)
    term = term - np.average(term, weights=variances)
    return bool(((weights * (label - p)) @ term) ** 2 > _CLEAR**2 * (variances @ term**2))


def _fitted(blocks: list[np.ndarray], label: Floats, weights: Floats) -> tuple[float, list[Floats]]:
    """Return the intercept, and each block's coefficients β.

    After each of Newton's steps a block's precision λ becomes γ / |β|², where γ counts the
    coefficients that the data have settled: Σ (1 - λ × posterior variance). That is MacKay's rule.
    """
    X = np.hstack([np.ones((len(label), 1)), *blocks])
    sizes = [1, *(block.shape[1] for block in blocks)]
    owner, precision = np.arange(len(sizes)).repeat(sizes), np.ones(len(sizes))
    beta = np.zeros(X.shape[1])
    beta[0] = np.log((weights @ label) / (weights @ (1 - label)))
    for _ in range(_ROUNDS):
        p, prior = expit(X @ beta), np.where(owner, precision[owner], 1e-9)
        variance = np.linalg.inv((X.T * (weights * p * (1 - p))) @ X + np.diag(prior))
        step = variance @ (X.T @ (weights * (label - p)) - prior * beta)
        beta += step / max(1, np.abs(X @ step).max() / _MOST_MOVE)
        settled = np.bincount(owner, 1 - prior * variance.diagonal(), len(sizes))
        squares = np.bincount(owner, beta**2, len(sizes)).clip(1e-12)
        precision = (settled / squares).clip(*_PRECISIONS)
    return float(beta[0]), np.split(beta, np.cumsum(sizes))[1:-1]
