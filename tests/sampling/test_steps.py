"""The two steps inside ``pm.sample``, compiled as a user would have them."""

import warnings

import arviz as az
import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from scipy import stats
from scipy.special import expit, softmax

import pymc_forest as pmf
from tests import oracles
from tests.families import reference
from tests.problems import assert_posterior_matches, assert_trees_match, plan_of

X = np.array([[0, 0], [0, 0], [0, 1], [1, 0], [1, 1], [1, 1]], bool)
Y = np.array([0, 0, 1, 1, 0, 1])
PRIOR = {"max_depth": 2, "split_prob": 0.8, "split_decay": 0.5, "feature_prior": (1, 2)}
TREE = pmf.Tree(**PRIOR, leaf_prior={0: 1.5, 1: 1})
PLAN = plan_of(TREE, "ab")
RUN = {"cores": 1, "random_seed": 0, "quiet": True, "compute_convergence_checks": False}


def sample(draws, tune=100, chains=1, **options):
    return pm.sample(draws, tune=tune, chains=chains, **RUN | options)


def sample_generally(draws, **options):
    with pytest.warns(pmf.SamplerWarning, match="model's own logp") as caught:
        idata = sample(draws, **options)
    assert sum(warning.category is pmf.SamplerWarning for warning in caught) == 1
    return idata


def draws_of(plan, idata):
    """Return the first chain of a two-class model named t."""
    split, leaf = (idata.posterior[name].values[0] for name in ("t_split", "t_leaf"))
    leaf = np.stack([1 - leaf, leaf], axis=-1).reshape(len(leaf), plan.trees, plan.nodes, 2)
    weight = idata.posterior["t_weight"].values[0] if "t_weight" in idata.posterior else 1.0
    weight = np.log(np.broadcast_to(weight, leaf.shape[:2]))
    split = split.reshape(len(leaf), plan.trees, plan.branches)
    return oracles.Draws(split, np.log(leaf.clip(1e-300)), weight)


def test_plain_sample_picks_the_fast_step_and_matches_enumeration():
    with pm.Model(), warnings.catch_warnings():
        warnings.simplefilter("error", pmf.SamplerWarning)
        pm.Bernoulli("y", p=TREE.prior("t", pm.Data("X", X)), observed=Y)
        idata = sample(2000)
    draws = draws_of(PLAN, idata)
    assert_posterior_matches(PLAN, draws, oracles.enumerate_trees(PLAN, X, Y))
    expected = oracles.log_likelihood(PLAN, draws, X, Y)
    np.testing.assert_allclose(idata.sample_stats["total_log_likelihood"][0], expected)


@pytest.mark.filterwarnings("ignore:.*Pareto")
def test_loo_does_not_take_the_steps_total_for_one_data_point():
    with pm.Model(), pytensor.config.change_flags(mode="FAST_COMPILE"):
        pm.Bernoulli("y", p=TREE.prior("t", X), observed=Y)
        idata = sample(100, tune=5)
        with pytest.raises(TypeError, match=r"log.likelihood"):
            az.loo(idata)
        pm.compute_log_likelihood(idata, progressbar=False)
    assert az.loo(idata).n_data_points == len(Y)


@pytest.mark.slow
def test_pymcs_own_samplers_agree_with_enumeration():
    with pm.Model() as model:
        pm.Bernoulli("y", p=TREE.prior("t", X), observed=Y)
        steps = [pm.CategoricalGibbsMetropolis([model["t_split"]]), pm.NUTS([model["t_leaf"]])]
        idata = sample(8000, tune=500, step=steps)
    assert "total_log_likelihood" not in idata.sample_stats
    exact = oracles.enumerate_trees(PLAN, X, Y)
    assert_posterior_matches(PLAN, draws_of(PLAN, idata), exact, error=0.03)


@pytest.mark.slow
def test_the_general_step_matches_the_sum_over_true_labels_under_label_noise():
    with pm.Model():
        pm.Bernoulli("y", p=0.15 + 0.7 * TREE.prior("t", X), observed=Y)
        draws = draws_of(PLAN, sample_generally(2500))
    truths = oracles.patterns(len(Y)).astype(int)
    parts = [oracles.enumerate_trees(PLAN, X, truth) for truth in truths]
    noise = np.where(truths == Y, np.log(0.85), np.log(0.15)).sum(axis=1)
    log_joint = np.array([part.log_joint for part in parts]) + noise[:, None]
    moments = np.einsum("zt,zt...->t...", softmax(log_joint, axis=0), [p.moments for p in parts])
    exact = oracles.Enumeration(parts[0].split, np.logaddexp.reduce(log_joint), moments)
    assert_posterior_matches(PLAN, draws, exact)


@pytest.mark.slow
def test_the_general_step_heeds_a_potential_on_a_split_that_rows_may_not_reach():
    with pm.Model() as model:
        pm.Bernoulli("y", p=TREE.prior("t", X), observed=Y)
        pm.Potential("liking", 1.5 * pm.math.eq(model["t_split"][1], 0))
        draws = draws_of(PLAN, sample_generally(2500))
    exact, chance = oracles.enumerate_trees(PLAN, X, Y), oracles.choices(PLAN, 0, 1)[0]
    hidden = exact.split[:, 1] == oracles.UNREACHED
    liked = np.exp(1.5) * np.where(hidden, chance, exact.split[:, 1] == 0)
    factor = liked + np.where(hidden, 1 - chance, exact.split[:, 1] != 0)
    exact = exact._replace(log_joint=exact.log_joint + np.log(factor))
    assert_posterior_matches(PLAN, draws, exact)
    oracles.assert_means(draws.split[:, 0, 1] == 0, exact.expect(liked / factor))


@pytest.mark.slow
def test_the_general_step_sees_a_tree_that_acts_through_another_variables_bounds():
    """On PyMC's scale u is a fraction of its bound, so changing the tree changes u as well."""
    spec = pmf.Tree(structure=pmf.Split(None, pmf.Leaf(0.9), pmf.Leaf(0.3)))
    with pm.Model():
        u = pm.Uniform("u", 0, spec.prior("t", np.array([[1, 0]]))[0])
        pm.Normal("y", u, 0.2, observed=0.5)
        idata = sample_generally(2500, tune=300)
    bounds = np.array([0.9, 0.3])
    evidence = (stats.norm.cdf(bounds, 0.5, 0.2) - stats.norm.cdf(0, 0.5, 0.2)) / bounds
    oracles.assert_means(idata.posterior["t_split"][0] == 0, evidence[0] / evidence.sum())


@pytest.mark.slow
def test_the_general_step_matches_enumeration_for_a_forest():
    spec = pmf.Forest(**PRIOR, trees=2, leaf_prior=0.7)
    plan = plan_of(spec, "ab")
    with pm.Model():
        pm.Binomial("y", n=1, p=spec.prior("t", X), observed=Y)
        draws = draws_of(plan, sample_generally(4000, tune=300))
    events, _, mean = oracles.enumerate_mixture(plan, X, Y)
    seen = np.stack([oracles.events(plan, draws.split[:, tree]) for tree in range(2)], axis=1)
    oracles.assert_frequencies(seen.reshape(len(seen), -1), events, error=0.03)
    oracles.assert_means(np.exp(oracles.log_probabilities(plan, draws, oracles.patterns(2))), mean)


@pytest.mark.slow
@pytest.mark.parametrize("fast", [True, False], ids=["fast", "general"])
def test_a_product_forest_and_nuts_on_its_offset_match_importance_sampling(fast):
    # In the general step the scale moves only as far as all the leaves let it, so they are few.
    spec = pmf.ProductForest(**PRIOR, trees=6) if fast else pmf.ProductForest(max_depth=1, trees=2)
    dose = np.linspace(-1, 2, len(Y))
    with pm.Model():
        p = spec.prior("t", X, offset=pm.Normal("effect") * dose)
        pm.Deterministic("p", p)
        pm.Bernoulli("y", p=p if fast else 1 - (1 - p), observed=Y)
        idata = (sample if fast else sample_generally)(4000 if fast else 8000, tune=300)
    plan, rng = plan_of(spec, "ab"), np.random.default_rng(0)
    prior, effect = reference.draw_prior(plan, rng, 200_000), rng.normal(size=200_000)
    log_odds = reference.totals(plan, prior, X)[..., 0]
    p = expit(log_odds + effect[:, None] * dose)
    weights = np.where(Y, p, 1 - p).prod(axis=1)
    expected = np.c_[p, effect, effect**2, np.log(prior["scale"]), prior["column_prob"][:, 0]]
    found = {name: values.values[0] for name, values in idata.posterior.items()}
    log_scale, column = np.log(found["t_scale"]), found["t_column_prob"][:, 0]
    draws = np.c_[found["p"], found["effect"], found["effect"] ** 2, log_scale, column]
    oracles.assert_means(draws, weights @ expected / weights.sum(), error=0.06)


@pytest.mark.slow
def test_the_general_step_finds_xor_under_label_noise():
    rng = np.random.default_rng(0)
    features = rng.random((400, 10)) < 0.5
    truth = features[:, 3] ^ features[:, 7]
    with pm.Model():
        p = pm.Deterministic("p", pmf.Tree(max_depth=3).prior("t", features))
        pm.Bernoulli("y", p=0.1 + 0.8 * p, observed=truth ^ (rng.random(400) < 0.1))
        idata = sample_generally(100, tune=500, chains=4)
    error = np.abs(idata.posterior["p"].mean("draw").values - truth).mean(axis=1)
    assert (error < 0.1).all()


def test_chains_start_from_trees_drawn_from_the_prior():
    with pm.Model() as model, pytensor.config.change_flags(mode="FAST_COMPILE"):
        pm.Bernoulli("y", p=TREE.prior("t", X), observed=Y)
        start = pm.initial_point.make_initial_point_fn(model=model)
    splits = np.array([start(seed)["t_split"] for seed in range(2000)])
    assert_trees_match(PLAN, splits, oracles.enumerate_trees(PLAN, X[:0], Y[:0]))


@pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
def test_a_start_that_given_leaves_rule_out_does_not_stop_a_fit():
    table = pd.DataFrame(oracles.patterns(5), columns=list("abcde")).eval("y = d")
    spec = pmf.Tree(structure=pmf.Split(None, pmf.Leaf(1.0), pmf.Leaf(0.0)))
    fit = pmf.fit(table, "y", spec, draws=5, tune=5, cores=1, random_seed=0)
    np.testing.assert_allclose(fit.predict_proba(table)[True], table["d"], atol=1e-9)


@pytest.mark.parametrize(
    "method",
    [
        pytest.param("fork", marks=pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")),
        pytest.param("spawn", marks=pytest.mark.slow),
    ],
)
@pytest.mark.filterwarnings("ignore::pymc_forest.SamplerWarning")
def test_a_seed_gives_the_same_draws_on_one_core_or_two(method):
    rng = np.random.default_rng(0)
    features, y = rng.random((60, 30)) < 0.5, rng.integers(2, size=60)
    # The first is too deep for the recursion, so it has an atlas that chains must not share.
    specs = [pmf.Tree(max_depth=6), pmf.Forest(trees=2), pmf.ProductForest(trees=3), TREE]
    with pm.Model(), pytensor.config.change_flags(mode="FAST_COMPILE"):
        for name, spec in zip("abc", specs, strict=False):
            pm.Bernoulli(f"{name}_y", p=spec.prior(name, features), observed=y)
        pm.Binomial("y", n=1, p=specs[-1].prior("general", X), observed=Y)
        options = {"tune": 2, "chains": 2, "compile_kwargs": {"mode": "FAST_COMPILE"}}
        one, two = sample(3, **options), sample(3, **options, cores=2, mp_ctx=method)
    for name, values in one.posterior.items():
        np.testing.assert_array_equal(two.posterior[name], values)
        assert not np.array_equal(values[0], values[1])


def test_a_step_that_is_pickled_in_the_middle_of_a_chain_goes_on_from_the_point():
    """PyMC's population samplers do that."""
    with pm.Model() as model:
        p = pm.Deterministic("p", pmf.ProductForest(trees=3).prior("t", X))
        pm.Bernoulli("y", p=p, observed=Y)
        _, assigned = pm.sampling.mcmc.assign_step_methods(model)
        (step,) = [kind(own, model=model) for kind, own in assigned.items()]
    step.setup_chain(np.random.default_rng(0), 0, 2)
    point, _ = step.step(model.initial_point())
    point, (stats,) = cloudpickle.loads(cloudpickle.dumps(step)).step(point)
    logp = model.compile_logp(vars=[model["y"]], mode="FAST_COMPILE")
    assert stats["total_log_likelihood"] == pytest.approx(logp(point))
    with pytest.raises(TypeError, match="holds addresses"):
        cloudpickle.dumps(step.chain)
