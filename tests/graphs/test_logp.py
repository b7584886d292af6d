"""The PyMC graphs against NumPy, and the kernels against the graphs."""

from dataclasses import fields

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_forest as pmf
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import Plan
from pymc_forest.specs.embedding import build_model
from tests import oracles
from tests.families import reference
from tests.problems import models, plan_of

X = np.random.default_rng(0).random((70, 4)) < 0.5
quiet = pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
PRODUCT = pmf.ProductForest(trees=4, max_depth=3, split_decay=0.5, feature_prior={"c": 3})


def labels(classes):
    return (X[:, 0] + X[:, 1] * (np.arange(len(X)) % 3)) % classes


def named(model, values):
    return {model.rvs_to_values[model[f"m_{role}"]].name: values[role] for role in values}


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", models(2))
def test_logp_matches_numpy(name, classes):
    rates, y = np.arange(1, classes + 1) / sum(range(classes + 1)), labels(classes)
    plan = plan_of(models(classes)[name], "aacd", classes, rates, rows=len(X))
    model = build_model("m", plan, X, Response(y))
    logp = model.compile_fn([model.varlogp_nojac, model.datalogp], inputs=model.value_vars)
    draws = oracles.draw_prior(plan, np.random.default_rng(1), 5)
    for draw, likelihood in enumerate(oracles.log_likelihood(plan, draws, X, y)):
        expected = oracles.log_prior(plan, draws, draw), likelihood
        np.testing.assert_allclose(logp(named(model, draws.point(plan, draw))), expected, rtol=1e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_an_offset_adds_to_the_log_odds(classes):
    rng, y = np.random.default_rng(1), labels(classes)
    offset = rng.normal(size=len(X) if classes == 2 else (len(X), classes))
    with pm.Model() as model:
        p = PRODUCT.prior("m", X, features=list("abcd"), classes=classes, offset=offset)
        (pm.Bernoulli if classes == 2 else pm.Categorical)("y", p=p, observed=y)
    plan = plan_of(PRODUCT, "abcd", classes)
    values = reference.draw_prior(plan, rng, 3)
    logp = model.compile_fn(model.datalogp, inputs=model.value_vars, on_unused_input="ignore")
    found = [logp(named(model, reference.point_of(plan, values, draw))) for draw in range(3)]
    expected = reference.pointwise(plan, values, X, y, offset=offset.reshape(len(X), -1))
    np.testing.assert_allclose(found, expected.sum(axis=1))


@pytest.mark.parametrize("spec", [models(2)["given tree"], PRODUCT], ids=["given tree", "product"])
def test_the_prior_predictive_matches_an_independent_prior_sampler(spec):
    plan, size = plan_of(spec, "aacd", base_rate=0.3), 1500
    with build_model("m", plan, X[:6], Response(labels(2)[:6])):
        idata = pm.sample_prior_predictive(size, random_seed=0)
    rng = np.random.default_rng(0)
    values = reference.draw_prior(plan, rng, size)
    y = reference.draw_outcomes(plan, values, X[:6], None, rng)

    def describe(split, y):
        leaves = oracles.count_leaves(plan, split).reshape(size, -1).mean(axis=1)
        return np.c_[y, y.var(axis=1), leaves / 8, (split == 2).reshape(size, -1).mean(axis=1)]

    theirs = describe(idata.prior["m_split"].values[0], idata.prior_predictive["y"].values[0])
    oracles.assert_means(theirs - describe(values["split"], y), 0, independent=True)


@quiet
@pytest.mark.parametrize(
    ("name", "classes"),
    [
        ("given tree", 2),
        ("tree", 3),
        ("forest", 2),
        ("given forest", 3),
        ("bagged", 2),
        ("product", 2),
        ("product", 3),
    ],
)
def test_predictions_and_the_steps_log_likelihood_match_the_graph(name, classes):
    table = pd.DataFrame(X, columns=list("abcd")).assign(y=labels(classes))
    spec = PRODUCT if name == "product" else models(classes)[name]
    fit = pmf.fit(table, "y", spec, draws=5, tune=5, chains=1, random_seed=0)
    idata = pm.compute_log_likelihood(
        fit.idata, model=fit.model, extend_inferencedata=False, progressbar=False
    )
    pointwise = idata["y"].values[0]
    reported = fit.idata.sample_stats["total_log_likelihood"].values[0]
    np.testing.assert_allclose(reported, pointwise.reshape(5, -1).sum(axis=1), rtol=1e-6)
    if name != "bagged":  # whose graph has no probability for a row, only for a row in a bag
        predicted = fit.predict_draws(table).values[0][:, np.arange(len(X)), table["y"]]
        np.testing.assert_allclose(np.log(predicted), pointwise, atol=1e-5)


@quiet
@pytest.mark.filterwarnings("ignore:Pareto k")
@pytest.mark.parametrize("spec", [pmf.Tree(), pmf.Forest(), pmf.ProductForest()], ids=repr)
def test_separable_imbalanced_data_give_finite_logp_loo_and_reloaded_fits(spec, tmp_path):
    rare = np.arange(300) < 6
    table = pd.DataFrame({"a": rare, "b": np.arange(300) % 2 == 0, "y": rare})
    fit = pmf.fit(table, "y", spec, draws=40, tune=40, chains=1, sweeps=1, random_seed=0)
    fit.save(tmp_path / "fit.nc")
    loaded = pmf.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict_proba(table), fit.predict_proba(table))
    options = {"model": loaded.model, "extend_inferencedata": False, "progressbar": False}
    for density in (pm.compute_log_likelihood, pm.stats.compute_log_prior):
        for values in density(loaded.idata, **options).data_vars.values():
            assert np.isfinite(values).all(), values.name
    assert np.isfinite(loaded.loo().elpd)


@pytest.mark.parametrize("parts", [(), (3,)])
def test_the_default_total_heeds_loadings_and_level(parts):
    class Shifted(Plan):
        def loadings(self, shared):
            return np.array([[2.0], [-3.0]])

        def level(self, shared):
            return np.full(parts, 0.5)

    base = plan_of(pmf.Forest(trees=2), "ab")
    plan = Shifted(**{field.name: getattr(base, field.name) for field in fields(Plan)})
    terms = np.random.default_rng(0).random((2, 5, *parts))
    np.testing.assert_allclose(plan.total(terms, None, {}, None), 0.5 + 2 * terms[0] - 3 * terms[1])
