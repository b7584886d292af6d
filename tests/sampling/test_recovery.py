"""The chains find what is there and are honest about the rest."""

import numpy as np
import pytest

from pymc_forest import Forest, ProductForest, Tree
from pymc_forest.families.negative_binomial import NegativeBinomial
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.response import Response
from pymc_forest.samplers.single.tree import TreeChain
from tests import oracles
from tests.families import reference
from tests.problems import NAMES, plan_of, run_chain

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("spec", [Tree(), Forest()], ids=repr)
def test_90_percent_intervals_cover_90_percent_of_truths_from_the_prior(spec, monkeypatch):
    monkeypatch.setattr(TreeChain, "affordable_work", 0)
    rng, plan = np.random.default_rng(0), plan_of(spec, "aaabcdef", base_rate=0.3)
    X, truths = rng.random((120, plan.features)) < 0.5, oracles.draw_prior(plan, rng, 120)
    log_p, covered = oracles.log_probabilities(plan, truths, X), []
    for seed, (truth, y) in enumerate(zip(log_p, oracles.draw_labels(rng, log_p), strict=True)):
        draws = run_chain(plan, X, y, 150, tune=40, sweeps=2, seed=seed + 1)
        # Log-odds, because a probability can round to 1.
        odds = np.diff(oracles.log_probabilities(plan, draws, X[:20]))
        low, high = np.quantile(odds, [0.05, 0.95], axis=0, method="weibull")
        covered.append(np.mean((low <= np.diff(truth[:20])) & (np.diff(truth[:20]) <= high)))
    print(f"{spec!r} covers {np.mean(covered):.3f} ± {np.std(covered) / len(covered) ** 0.5:.3f}")
    oracles.assert_means(covered, 0.9, independent=True)


SUM = ProductForest(trees=4, max_depth=2)


@pytest.mark.parametrize(
    ("spec", "family"),
    [
        (Tree(max_depth=3), NormalFamily()),
        (Tree(max_depth=3), Poisson()),
        (SUM, NormalFamily()),
        (SUM, Poisson()),
        (SUM, NegativeBinomial()),
    ],
    ids=lambda part: type(part).__name__,
)
def test_intervals_of_numbers_and_counts_cover_90_percent_of_truths_from_the_prior(spec, family):
    rng, replicates = np.random.default_rng(0), 200
    usual = Response(np.array([0.0, 1, 7, 2, 4]))  # on which the priors are centred
    plan = reference.plan_of(spec, family, usual, features=3)
    X, new = rng.random((40, 3)) < 0.5, oracles.patterns(3)
    truths, starts = (reference.draw_prior(plan, rng, replicates) for _ in range(2))
    outcomes, covered = reference.draw_outcomes(plan, truths, X, None, rng), []
    for at, truth in enumerate(reference.means(plan, truths, new)):
        start = reference.point_of(plan, starts, at)
        chain = reference.start_chain(plan, X, Response(outcomes[at]), start, 4)
        draws = reference.means(plan, reference.run(chain, rng, 79, tune=30)[0], new)
        low, high = np.quantile(draws, [0.05, 0.95], axis=0, method="weibull")
        covered.append(np.mean((low <= truth) & (truth <= high)))
    print(f"{spec!r} covers {np.mean(covered):.3f} ± {np.std(covered) / len(covered) ** 0.5:.3f}")
    oracles.assert_means(covered, 0.9, error=0.025, independent=True)


@pytest.mark.parametrize("exact", [True, False], ids=["recursion", "atlas"])
@pytest.mark.parametrize(("order", "features"), [(2, 20), (3, 12)], ids=["xor", "parity"])
def test_every_chain_finds_a_parity_and_takes_turns_at_the_root(
    order, features, exact, monkeypatch
):
    if not exact:
        monkeypatch.setattr(TreeChain, "affordable_work", 0)
    rng, plan = np.random.default_rng(0), plan_of(Tree(max_depth=4), NAMES[:features])
    X, used = rng.random((1000, features)) < 0.5, [3, 7, 10][:order]
    truth = X[:, used].sum(axis=1) % 2
    y = truth ^ (rng.random(1000) < 0.1)
    for seed in range(4):
        draws = run_chain(plan, X, y, 500, tune=500, sweeps=None, seed=seed)
        p = np.exp(oracles.log_probabilities(plan, draws, X)[..., 1]).mean(axis=0)
        roots = (draws.split[:, 0, :1] == used).mean(axis=0)
        print(f"chain {seed}: roots {roots}, error {np.abs(p - (0.1 + 0.8 * truth)).mean():.3f}")
        np.testing.assert_array_equal(p > 0.5, truth)
        np.testing.assert_allclose(roots, 1 / order, atol=0.1)
