"""Cuts go where the evidence parts two values, and carry only the prior mass they stand for."""

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

from pymc_forest.features.thresholds.cuts import choose_cuts, round_number
from pymc_forest.features.thresholds.pilot import Ordered, Outcome
from pymc_forest.features.thresholds.refining import refine

ROWS = 3000


def column_of(x, cuts=15):
    present = ~np.isnan(x)
    values, inverse = np.unique(x[present], return_inverse=True)
    ranks = np.full(len(x), -1, np.int32)
    ranks[present] = inverse
    points = choose_cuts(*np.unique(x[present], return_counts=True), cuts, round_number)
    return Ordered(ranks, len(values), np.searchsorted(values, points, side="right") - 1)


def dirichlet_evidence(counts):
    classes = counts.shape[-1]
    return gammaln(counts + 1).sum(-1) - gammaln(counts.sum(-1) + classes) + gammaln(classes)


def normal_evidence(sums):
    """Normal-inverse-gamma, with one row's worth of prior on the mean and two on the variance."""
    rows, total, squares = np.moveaxis(sums, -1, 0)
    shape, rate = 1 + rows / 2, 1 + (squares - total**2 / (1 + rows)) / 2
    return gammaln(shape) - shape * np.log(rate) - (np.log1p(rows) + rows * np.log(2 * np.pi)) / 2


def outcome_of(y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    if y.dtype == float:
        powers = ((y - y.mean()) / y.std())[:, None] ** np.arange(3)
        return Outcome(powers * weights[:, None], normal_evidence, powers[:, 1:2], weights)
    one_hot = np.eye(int(y.max()) + 1)[y.astype(int)]
    return Outcome(one_hot * weights[:, None], dirichlet_evidence, one_hot, weights)


def refined(x, y, flags=(), weights=None, budget=24):
    """Return the columns and their cuts, having checked what must hold of any answer."""
    columns = [column_of(values) for values in x]
    others = np.array(flags, bool).reshape(-1, len(y)).T
    found = refine(columns, others, outcome_of(y, weights), budget)
    for column, (gaps, masses) in zip(columns, found, strict=True):
        assert set(column.cuts) <= set(gaps) <= set(range(column.values - 1))
        assert (np.diff(gaps) > 0).all()
        assert masses.min() > 0
        assert masses.sum() == pytest.approx(1)
    return columns, found


def added(columns, found):
    return sum(len(new.gaps) - len(old.cuts) for old, new in zip(columns, found, strict=True))


def misplaced(column, cuts, answer, rows=slice(None)):
    """Count the rows that the best of the cuts puts on the wrong side."""
    return ((column.ranks > cuts.gaps[:, None]) != answer)[:, rows].sum(axis=1).min()


def table(seed, rows=ROWS, columns=5):
    rng = np.random.default_rng(seed)
    return rng, rng.random((columns, rows)), rng.random((3, rows)) < 0.5


# A rule returns the labels, and each (column, threshold, rows) that needs an exact cut.
ALL = slice(None)


def tail(x, z):
    x[0] = np.exp(10 * x[0])
    return x[0] > 21_000, [(0, 21_000, ALL)]


def rare_value(x, z):
    x[0] = np.floor(200 * x[0])
    return x[0] == 117, [(0, 116, ALL), (0, 117, ALL)]


def narrow_band(x, z):
    return (x[0] > 0.42) & (x[0] <= 0.425), [(0, 0.42, ALL), (0, 0.425, ALL)]


def two_branches(x, z):
    return x[0] > np.where(z[0], 0.3, 0.71), [(0, 0.3, z[0]), (0, 0.71, ~z[0])]


def missing_branch(x, z):
    x[1, z[0]] = np.nan
    return np.where(z[0], x[0] > 0.3, x[1] > 0.62), [(0, 0.3, z[0]), (1, 0.62, ALL)]


def exclusive_or(x, z):
    return (x[0] > 0.505) ^ (x[1] > 0.49), [(0, 0.505, ALL), (1, 0.49, ALL)]


def branch_of_a_pair(x, z):
    odd = z[0] ^ z[1]
    return np.where(odd, x[0] > 0.8, x[0] <= 0.2), [(0, 0.8, odd), (0, 0.2, ~odd)]


def deep_branch(x, z):
    branch = z[0] & z[1] & z[2] & (x[1] > 0.55)
    return branch & (x[0] > 0.37), [(0, 0.37, branch), (1, 0.55, z.all(axis=0) & (x[0] > 0.37))]


def four_classes(x, z):
    edges = [0.22, 0.47, 0.9]
    return np.searchsorted(edges, x[0]), [(0, edge, ALL) for edge in edges]


def stripes(x, z):
    edges = np.linspace(0.07, 0.93, 10)
    return np.searchsorted(edges, x[0]) % 2, [(0, edge, ALL) for edge in edges]


def sum_of_steps(x, z):
    edges = np.linspace(0.21, 0.8, len(x))
    return (edges < x.T) @ np.linspace(1, 2, len(x)), [(i, e, ALL) for i, e in enumerate(edges)]


RULES = [tail, rare_value, narrow_band, two_branches, missing_branch, exclusive_or]
RULES += [branch_of_a_pair, deep_branch, four_classes, stripes, sum_of_steps]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("rule", RULES)
def test_a_noiseless_rule_is_cut_exactly(rule, seed):
    _, x, z = table(seed)
    y, wanted = rule(x, z)
    columns, found = refined(x, y, z)
    for index, threshold, rows in wanted:
        assert misplaced(columns[index], found[index], x[index] > threshold, rows) == 0


def test_a_small_step_is_found_among_larger_effects():
    rng, x, _ = table(0, columns=12)
    effects = (x[1:].T > 0.5) @ np.full(11, 4.0)
    # Beside the other effects the step is 0.15 standard deviations. Beside the noise it is 10.
    columns, found = refined(x, effects + (x[0] > 0.37) + rng.normal(0, 0.1, ROWS))
    assert misplaced(columns[0], found[0], x[0] > 0.37) == 0


def test_a_long_table_is_cut_exactly_though_it_is_scanned_in_part():
    _, x, _ = table(0, rows=200_000, columns=3)
    columns, found = refined(x, (x[0] > 0.43) | (x[1] > 0.9999))
    assert misplaced(columns[0], found[0], x[0] > 0.43, x[1] <= 0.9999) == 0
    assert misplaced(columns[1], found[1], x[1] > 0.9999, x[0] <= 0.43) == 0


def test_a_wide_table_is_cut_exactly():
    _, x, _ = table(0, rows=60, columns=400)
    columns, found = refined(x, x[300] > 0.45)
    assert misplaced(columns[300], found[300], x[300] > 0.45) == 0


@pytest.mark.parametrize("rate", [0.5, 0.02, None])
def test_noise_seldom_gets_a_cut(rate):
    tables = 0
    for seed in range(20):
        rng, x, z = table(seed, rows=1000, columns=10)
        y = rng.normal(size=1000) if rate is None else rng.random(1000) < rate
        tables += added(*refined(x, y, z)) > 0
    # If one table in twenty gets a cut, five or more do with probability 0.003.
    assert tables < 5


def stump(seed, low, high):
    """Return the log terms of a stump's evidence at every gap, and the quadrature's."""
    rng, x, _ = table(seed, columns=1)
    y = rng.random(ROWS) < np.where(x[0] > rng.uniform(0.2, 0.8), high, low)
    (column,), (cuts,) = refined(x, y)
    below = np.eye(2)[y[x[0].argsort()].astype(int)].cumsum(axis=0)
    log_likelihood = dirichlet_evidence(below[:-1]) + dirichlet_evidence(below[-1] - below[:-1])
    owner = np.abs(np.arange(ROWS - 1)[:, None] - column.cuts).argmin(axis=1)
    prior = 1 / len(column.cuts) / np.bincount(owner)[owner]
    return (
        log_likelihood + np.log(prior),
        cuts.gaps,
        log_likelihood[cuts.gaps] + np.log(cuts.masses),
    )


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.1, 0.9), (0.3, 0.7), (0.4, 0.6)])
def test_the_cuts_give_a_stump_the_evidence_of_all_gaps(low, high):
    for seed in range(25):
        every, _, terms = stump(seed, low, high)
        # Cuts that are right within a factor of 2 are left alone.
        assert abs(logsumexp(terms) - logsumexp(every)) < np.log(2)


def test_an_uncertain_threshold_keeps_its_spread():
    distances = []
    for seed in range(25):
        every, gaps, terms = stump(seed, 0.3, 0.7)
        truth, ours = np.exp(every - logsumexp(every)), np.zeros(len(every))
        ours[gaps] = np.exp(terms - logsumexp(terms))
        distances.append(np.abs(np.cumsum(truth - ours)).max())
    # The distribution functions of three equal points can come within 1/6, and of one within 1/2.
    assert np.mean(distances) < 1 / 3


def test_a_small_budget_goes_to_the_strongest_evidence():
    rng, x, _ = table(0)
    y = 5 * (x[3] > 0.37) + (x[1] > 0.62) + rng.normal(0, 0.3, ROWS)
    columns, found = refined(x, y, budget=1)
    assert added(columns, found) == 1
    assert misplaced(columns[3], found[3], x[3] > 0.37) == 0
    assert added(*refined(x, y, budget=0)) == 0


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        np.testing.assert_array_equal(one.gaps, other.gaps)
        np.testing.assert_allclose(one.masses, other.masses)


def noisy_table():
    rng, x, z = table(0)
    return rng, x, z, rng.random(ROWS) < np.where(two_branches(x, z)[0], 0.8, 0.2)


def test_the_order_of_the_rows_does_not_matter():
    rng, x, z, y = noisy_table()
    order = rng.permutation(ROWS)
    assert_same(refined(x, y, z)[1], refined(x[:, order], y[order], z[:, order])[1])


def test_a_row_of_weight_three_is_three_rows():
    rng, x, z, y = noisy_table()
    weights = rng.integers(4, size=ROWS)
    rows = np.repeat(np.arange(ROWS), weights)
    columns = [column_of(values) for values in np.round(x, 3)]
    repeated = [column._replace(ranks=column.ranks[rows]) for column in columns]
    assert_same(
        refine(columns, z.T, outcome_of(y, weights.astype(float)), 24),
        refine(repeated, z.T[rows], outcome_of(y[rows]), 24),
    )


@pytest.mark.parametrize("rows", [2, 3, 40])
def test_tiny_tables_and_constant_labels_keep_their_coarse_cuts(rows):
    _, x, z = table(0, rows=rows)
    assert added(*refined(x, np.ones(rows, bool), z)) == 0
    assert added(*refined(x, np.arange(rows) % 2, z)) == 0
    assert refine([], z.T, outcome_of(np.arange(rows) % 2), 24) == []
