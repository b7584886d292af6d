"""Long chains of sums of trees against importance sampling, quadrature and the prior."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, roots_genlaguerre

from pymc_forest import ProductForest
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.response import Response
from pymc_forest.likelihoods import categorical
from pymc_forest.samplers.table import Packed
from tests import oracles, problems
from tests.families import reference
from tests.sampling.additive.chains import describe, describe_fit, plan_of, response_of, start_chain
from tests.sampling.additive.likelihoods import CASES, DISTRIBUTIONS

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], bool)
PRIOR = {"split_prob": 0.8, "feature_prior": (1, 2)}
WEIGHTS = np.array([1.4, 0.3, 0.7, 2, 0.5])


def sample(plan, rows, response, draws, *, tune=100, sweeps=1, offset=None, seed=0):
    rng = np.random.default_rng(seed)
    start = reference.point_of(plan, reference.draw_prior(plan, rng, 1), 0)
    chain = start_chain(plan, rows, response, start, sweeps)
    if offset is not None:
        chain.set_offset(offset)
    return reference.run(chain, rng, draws, tune)[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_chain_matches_the_priors_draws_weighed_by_their_likelihood(name):
    plan, response = plan_of(name, "ab", trees=3, max_depth=2, **PRIOR), response_of(name, WEIGHTS)

    def quantities(values):
        return describe_fit(plan, values, X, response.values, response.exposure)

    reference.assert_matches_weighed_prior(plan, X, response, quantities, start_chain)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_a_chain_without_data_matches_the_prior(name):
    plan, rows = plan_of(name, "aab", trees=3, max_depth=3, **PRIOR), oracles.patterns(3)
    response = response_of(name, 0 * WEIGHTS) if "term" in name else response_of(name)[:0]
    sampled = sample(plan, rows[: len(response)], response, 4000, sweeps=2)
    prior = describe(plan, reference.draw_prior(plan, np.random.default_rng(1), 4000), rows)
    spread = np.where(prior.std(axis=0) > 0, prior.std(axis=0), 1)
    oracles.assert_means((describe(plan, sampled, rows) - prior) / spread, 0, error=0.12)


def integrate_two_stumps(plan, rows, y, offset):
    """Integrate two stumps, for two classes and a column for each feature.

    Return the probability of each pair of roots, and the means of the scale's logarithm, of the
    columns' probabilities and of each row's probability.
    """
    points, weights = np.polynomial.hermite_e.hermegauss(12)
    grid = np.indices((len(points),) * 4).reshape(4, -1).T  # two leaves in each tree
    z, volume = points[grid], weights[grid].prod(axis=1)
    (shape, rate), stop = plan.scale_prior[0], plan.stop[0, 0]
    alpha = reference.column_prior(plan)[0]
    pairs = list(itertools.product(range(plan.features + 1), repeat=2))
    sides = np.vstack([rows.T, np.zeros(len(rows))]).astype(int)
    mass, found = [], []
    for point, chance in zip(*roots_genlaguerre(9, shape - 1), strict=True):
        for pair in pairs:
            uses = np.bincount(pair, minlength=plan.features + 1)
            posterior = alpha + uses[:-1]
            prior = stop ** uses[-1] * (1 - stop) ** (2 - uses[-1])
            prior *= np.exp(oracles.log_beta(posterior) - oracles.log_beta(alpha))
            trees = (z[:, sides[pair[0]]] + z[:, 2 + sides[pair[1]]]) / np.sqrt(2)
            p = expit(plan.base + offset + point / rate * trees)
            joint = volume * np.where(y, p, 1 - p).prod(axis=1)
            mass.append(chance * prior * joint.sum())
            roots = np.array([pair == other for other in pairs])
            columns = posterior / posterior.sum()
            found.append((roots, np.log(point / rate), columns, joint @ p / joint.sum()))
    return [np.tensordot(mass / np.sum(mass), part, 1) for part in zip(*found, strict=True)]


@pytest.mark.parametrize("limit", [1e-9, np.inf], ids=["approximation", "Pólya-Gamma"])
@pytest.mark.slow
def test_two_stumps_with_an_offset_match_quadrature(monkeypatch, limit):
    for name in ("_MOST_EXCESS", "_MOST_SURE"):
        monkeypatch.setattr(categorical, name, limit)
    plan = plan_of("two classes", "ab", trees=2, max_depth=1, **PRIOR)
    plan = replace(plan, scale_prior=np.array([[6.0, 5.0]]))  # a wider prior needs a finer grid
    rows, y = np.vstack([X, X]), np.array([0, 0, 1, 1, 1, 0, 1, 1, 1, 1])
    offset = np.linspace(-1.5, 1, len(y))
    roots, log_scale, columns, p = integrate_two_stumps(plan, rows, y, offset)
    values = sample(plan, rows, Response(y), 20_000, offset=offset)
    pair = values["split"][:, :, 0] @ [3, 1]
    oracles.assert_frequencies(pair[:, None] == np.arange(9), roots)
    oracles.assert_means(np.log(values["scale"]), log_scale)
    oracles.assert_means(values["column_prob"], columns)
    oracles.assert_means(expit(reference.totals(plan, values, rows)[..., 0] + offset), p)


@pytest.mark.parametrize(("rate", "is_augmented"), [(0.3, True), (0.01, False)])
def test_warm_up_takes_polya_gamma_variables_unless_a_class_is_rare(rate, is_augmented):
    rng = np.random.default_rng(0)
    rows, y = rng.random((2000, 2)) < 0.5, (rng.random(2000) < rate).astype(int)
    plan = problems.plan_of(ProductForest(trees=5), "ab", base_rate=rate)
    start = reference.point_of(plan, reference.draw_prior(plan, rng, 1), 0)
    reference.run(chain := start_chain(plan, rows, Response(y), start, 1), rng, 1, 100)
    assert isinstance(chain.likelihood, categorical.Augmented) == is_augmented


def test_warm_up_finds_the_noise_of_a_few_wild_rows_without_leaping_far_past_it():
    rng = np.random.default_rng(0)
    rows = np.c_[np.arange(5000) < 25, rng.random(5000) < 0.5]
    response = Response(rng.normal(0, np.where(rows[:, 0], 300, 0.3)))
    plan = reference.plan_of(ProductForest(trees=100), NormalFamily(), response)
    for _ in range(4):
        chain, noise = plan.chain(plan, Packed.of(plan, rows, response), 3), []
        chain.state.start(rng)
        for _ in range(40):
            chain.advance(rng, True)
            noise.append(chain.parts.total[0, 0] - np.log(response.values[:25].std()))
        assert max(noise) < 20  # twice the longest step; Newton's own would be in the hundreds
        assert abs(noise[-1]) < 4 / np.sqrt(2 * 25)


def integrate_a_stump(plan, y):
    """Integrate one stump, its scale and every intercept. The rows' answers go no, yes, no, ...

    Return the means of: whether it splits, the scale's logarithm, and each side's parts.
    """
    (shape, rate), named = plan.scale_prior[-1], plan.first_sum
    rules = [np.polynomial.hermite_e.hermegauss(size) for size in [4] * named + [10, 10]]
    rules.append(roots_genlaguerre(4, shape - 1))
    grid = np.indices([len(points) for points, _ in rules]).reshape(len(rules), -1)
    *standard, no, yes, scale = (points[at] for (points, _), at in zip(rules, grid, strict=True))
    volume = np.prod([weights[at] for (_, weights), at in zip(rules, grid, strict=True)], axis=0)
    means, sds = plan.intercept_prior[:named].T
    intercepts = plan.base[:named] + means + sds * np.transpose(standard)
    mass, found = [], []
    for splits, chance in enumerate([plan.stop[0, 0], 1 - plan.stop[0, 0]]):
        sums = plan.base[-1] + scale / rate * np.array([no, yes if splits else no])
        parts = np.broadcast_arrays(*intercepts.T[..., None], sums.T[:, np.arange(len(y)) % 2])
        logs = reference.log_densities(DISTRIBUTIONS[plan.family.name](plan, 1, *parts), y)
        mass.append(chance * volume * np.exp(logs.sum(axis=1)))
        found.append(np.c_[0 * scale + splits, np.log(scale / rate), intercepts, sums.T])
    return np.average(np.vstack(found), axis=0, weights=np.concatenate(mass))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "y"),
    [
        ("ordered classes", [0, 3, 1, 3, 1, 2, 0, 1, 1, 3]),
        ("survival", [0.5, -4, 1, 3.5, 0.5, -1, 2, -4, 1, 2]),
    ],
)
def test_a_stump_of_ordered_classes_or_of_times_matches_quadrature(name, y):
    """The priors are narrowed to suit a coarse grid, and the steepness is the same in all rows."""
    plan = plan_of(name, "a", trees=1, max_depth=1, split_prob=0.5)
    scales = np.where(plan.scale_prior > 0, [1e6, 1e12], 0)
    scales[-1] = 12, 12
    narrow = np.minimum(plan.intercept_prior, [np.inf, 0.3])
    plan, y = replace(plan, scale_prior=scales, intercept_prior=narrow), np.array(y)
    rows = np.arange(len(y))[:, None] % 2 == 1
    values = sample(plan, rows, Response(y.astype(plan.family.dtype)), 12_000)
    parts = reference.totals(plan, values, rows[:2])
    found = values["split"][:, 0, 0] == 0, np.log(values["scale"]), parts[:, 0], parts[:, 1, -1]
    oracles.assert_means(np.column_stack(found), integrate_a_stump(plan, y))


@pytest.mark.parametrize("trees", [1, 2])
def test_a_few_trees_never_contradict_separable_labels(trees):
    rows = np.random.default_rng(0).random((300, 4)) < 0.5
    plan = problems.plan_of(ProductForest(trees=trees), "abcd")
    response = Response((rows[:, 0] & rows[:, 1]).astype(int))
    values = sample(plan, rows, response, 2000, tune=500)
    assert reference.log_likelihood(plan, values, rows, response).min() > -30


@pytest.mark.slow
def test_90_percent_intervals_cover_90_percent_of_truths_from_the_prior():
    rng = np.random.default_rng(0)
    plan = problems.plan_of(ProductForest(trees=50), "aaabcdef", base_rate=0.3)
    rows, truths = rng.random((120, plan.features)) < 0.5, reference.draw_prior(plan, rng, 120)
    labels, covered = reference.draw_outcomes(plan, truths, rows, None, rng), []
    for seed, truth in enumerate(reference.totals(plan, truths, rows[:20])):
        values = sample(plan, rows, Response(labels[seed]), 150, sweeps=2, seed=seed + 1)
        odds = reference.totals(plan, values, rows[:20])
        low, high = np.quantile(odds, [0.05, 0.95], axis=0, method="weibull")
        covered.append(np.mean((low <= truth) & (truth <= high)))
    oracles.assert_means(covered, 0.9, independent=True)
