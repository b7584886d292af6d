"""A tree of numbers against the enumeration of every tree, with SciPy's densities."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from scipy.special import softmax

import pymc_forest as pmf
from pymc_forest.cli import main
from pymc_forest.samplers.single.tree import TreeChain
from tests import oracles
from tests.workflow import quick_fit

RNG = np.random.default_rng(0)
X = RNG.random((80, 3)) < 0.5
Y = 10 + 0.7 * (X[:, 0] & X[:, 1]) + np.where(X[:, 2], 1.0, 0.6) * RNG.normal(size=80)
TABLE, NEW = pd.DataFrame(X, columns=list("abc")).assign(y=Y), oracles.patterns(3)
ROWS = pd.DataFrame(NEW, columns=list("abc"))
TREE = pmf.Tree(max_depth=3, split_prob=0.9)


def fitted(table=TABLE, **options):
    return quick_fit(table, "y", TREE, family="normal", **options)


@cache
def usual():
    """Return one fit, for tests that change nothing in it."""
    return fitted()


def enumerate_trees(plan):
    """A leaf's rows and one more are jointly Student's t, which gives all that is compared."""
    m, k, a, b = plan.leaf_prior

    def leaf(plan, tree, node, y):
        shape = b / a * (np.eye(len(y) + 1) + 1 / k)
        if not len(y):
            return 0.0, np.array([[m], [b / (a - 1)]])
        log_m = stats.multivariate_t(np.full(len(y), m), shape[1:, 1:], df=2 * a).logpdf(y)
        gain = np.linalg.solve(shape[1:, 1:], y - m)
        variance = b / a * (2 * a + (y - m) @ gain) / (2 * a + len(y) - 2)
        return log_m, np.array([[m + shape[0, 1:] @ gain], [variance]])

    return oracles.enumerate_trees(plan, X, Y, leaf=leaf)


def leaves_of(posterior, role):
    """Return the value (draw, pattern) of the leaf that each pattern reaches."""
    split, leaf = (posterior[f"tree_{name}"].values[0] for name in ("split", role))
    return np.take_along_axis(leaf, oracles.route(split, NEW), axis=1)


def assert_matches_enumeration(plan, posterior, **options):
    exact, split = enumerate_trees(plan), posterior["tree_split"].values[0]
    expected = exact.expect(oracles.events(plan, exact.split))
    oracles.assert_frequencies(oracles.events(plan, split), expected, **options)
    found = np.stack([leaves_of(posterior, "leaf_mean"), leaves_of(posterior, "leaf_variance")], 1)
    oracles.assert_means(found, exact.expect(exact.moments), **options)


@pytest.mark.parametrize(
    ("work", "tune"), [(np.inf, 1), (0, 20), (0, 0)], ids=["exact", "atlas", "looking ahead"]
)
@pytest.mark.slow
def test_trees_means_and_variances_match_enumeration(work, tune, monkeypatch):
    monkeypatch.setattr(TreeChain, "affordable_work", work)
    fit = fitted(draws=4000, tune=tune, chains=1)
    assert_matches_enumeration(fit._record.plan, fit.idata.posterior)
    means = leaves_of(fit.idata.posterior, "leaf_mean")
    np.testing.assert_array_equal(fit.predict_draws(ROWS).values[0], means)


@pytest.mark.slow
def test_the_general_step_matches_enumeration():
    fit = fitted()
    with fit.model.copy() as model:
        pm.Potential("nothing", 1e-300 * model["tree_leaf_mean"].sum())
        with pytest.warns(pmf.SamplerWarning):
            idata = pm.sample(
                3000,
                tune=200,
                chains=1,
                random_seed=0,
                quiet=True,
                compute_convergence_checks=False,
                pymc_forest={"sweeps": 4},
            )
    assert_matches_enumeration(fit._record.plan, idata.posterior, error=0.05)


def test_the_graph_and_the_step_have_scipys_log_probability():
    fit = fitted(draws=5, chains=1)
    posterior, (m, k, a, b) = fit.idata.posterior, fit._record.plan.leaf_prior
    mean, variance = (posterior[f"tree_leaf_{role}"].values[0] for role in ("mean", "variance"))
    at = np.arange(5)[:, None], oracles.route(posterior["tree_split"].values[0], X)
    pointwise = stats.norm.logpdf(Y, mean[at], variance[at] ** 0.5)
    options = {"model": fit.model, "extend_inferencedata": False, "progressbar": False}
    options["compile_kwargs"] = {"mode": "FAST_COMPILE"}
    np.testing.assert_allclose(pm.compute_log_likelihood(fit.idata, **options)["y"][0], pointwise)
    np.testing.assert_allclose(
        fit.idata.sample_stats["total_log_likelihood"][0], pointwise.sum(axis=1)
    )
    prior = pm.stats.compute_log_prior(fit.idata, **options)
    expected = stats.norm.logpdf(mean, m, (variance / k) ** 0.5)
    np.testing.assert_allclose(prior["tree_leaf_mean"][0], expected)
    expected = stats.invgamma.logpdf(variance, a, scale=b)
    np.testing.assert_allclose(prior["tree_leaf_variance"][0], expected)


def test_the_outcomes_interval_holds_that_share_of_the_draws_normals():
    fit = fitted(chains=1)
    found, posterior = fit.predict(ROWS, prob=0.8), fit.idata.posterior
    noise = stats.norm(
        leaves_of(posterior, "leaf_mean"), leaves_of(posterior, "leaf_variance") ** 0.5
    )
    for end, share in {"outcome_lower": 0.1, "outcome_upper": 0.9}.items():
        np.testing.assert_allclose(noise.cdf(found[end].to_numpy()).mean(axis=0), share, atol=1e-6)
    np.testing.assert_allclose(
        found[["lower", "upper"]].T, np.quantile(noise.mean(), [0.1, 0.9], 0)
    )
    assert list(fit.predict(ROWS[:0])) == list(found)


def test_a_printed_leaf_and_its_evidence_are_those_of_students_t():
    shape = pmf.Tree(structure=pmf.Split(None, pmf.Leaf(), pmf.Leaf()))
    fit = quick_fit(TABLE, "y", shape, family="normal", draws=4000, chains=1)
    record, exact = fit._record, enumerate_trees(fit._record.plan)
    statistics = record.family.statistics(record.training.response, record.plan.leaf_prior)
    sides = (record.family.log_evidence(record.plan.leaf_prior, x.T @ statistics) for x in (X, ~X))
    np.testing.assert_allclose(softmax(sum(sides)), exact.probability)
    best = fit.top_trees(1)[0]
    column, leaf = best.structure.column, next(iter(best._readings.values())).alone
    posterior = fit.idata.posterior
    own = posterior["tree_leaf_mean"].values[
        0, posterior["tree_split"].values[0, :, 0] == "abc".index(column), 1
    ]
    below = own[:, None] < np.r_[leaf.lower, leaf.mean, leaf.upper]
    oracles.assert_means(below, [0.05, 0.5, 0.95], independent=True)
    assert "mean y" in str(fit.summary())


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9)])
def test_other_units_give_the_same_fit(scale, shift):
    moved = fitted(TABLE.assign(y=scale * Y + shift)).predict(ROWS)
    np.testing.assert_allclose((moved - shift) / scale, usual().predict(ROWS), atol=1e-4)


def test_a_saved_fit_comes_back_and_the_command_line_predicts_from_it(tmp_path, capsys):
    fit = usual()
    fit.save(path := tmp_path / "fit.nc")
    loaded = pmf.load(path)
    assert loaded.family == "normal"
    xr.testing.assert_identical(loaded.idata, fit.idata)
    TABLE.to_csv(table := tmp_path / "table.csv", index=False)
    assert main(["predict", str(path), str(table), "--out", str(tmp_path / "out.csv")]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), fit.predict(TABLE))
    error = np.sqrt(np.mean((fit.predict(TABLE)["mean"] - Y) ** 2))
    assert f"RMSE {error:.4f}" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:Pareto")
def test_loo_tells_rows_apart_that_differ_only_in_their_fractions():
    elpd = fitted(TABLE.assign(y=Y / 100)).loo().elpd_i
    assert len(np.unique(elpd)) == len(Y)


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda: usual().predict_proba(ROWS), r"Call predict\(\)"),
        (lambda: usual().plot("rootogram"), "for counts"),
        (lambda: fitted(TABLE.assign(y=3.5)), "never varies"),
        (lambda: fitted(TABLE.assign(y=np.r_[np.inf, Y[1:]])), "index 0.*infinite"),
        (lambda: fitted(positive=1), "positive= does not apply"),
        (lambda: pmf.fit(TABLE, "y", family="gaussian"), "one of 'number', 'categorical'"),
        (lambda: pmf.fit(TABLE, "y", pmf.Tree(leaf_prior=1), family="normal"), "leaf_prior"),
    ],
)
def test_what_does_not_suit_a_number_says_so(ask, cause):
    with pytest.raises(pmf.InputError, match=cause):
        ask()
