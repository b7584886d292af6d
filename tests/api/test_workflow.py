"""Every model goes through the whole workflow, with PyMC's and ArviZ's own functions too."""

import pickle

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import pymc_forest as pmf
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.prior import prior_record
from scripts.simulate_inbox import simulate
from tests import oracles
from tests.workflow import (
    JOINT,
    SPECS,
    TARGETS,
    assert_same_draws,
    assert_same_loo,
    example,
    fitted,
    quick_fit,
)

every_model = pytest.mark.parametrize("model", SPECS)
both_tables = pytest.mark.parametrize(
    "name", ["inbox", pytest.param("penguins", marks=pytest.mark.slow)]
)


def compiled(name):
    """Compiling a graph takes many seconds, so only those of two classes get PyMC's default."""
    return {} if name == "inbox" else {"mode": "FAST_COMPILE"}


@every_model
@both_tables
def test_the_three_predictions_agree(model, name):
    fit, table = fitted(model, name), example(name).iloc[::-7]
    mean, best, draws = fit.predict_proba(table), fit.predict(table), fit.predict_draws(table)
    assert list(mean.columns) == fit.classes == list(draws["label"])
    assert list(mean.index) == list(best.index) == list(draws["row"]) == list(table.index)
    assert draws.dims == ("chain", "draw", "row", "label")
    np.testing.assert_allclose(mean.sum(axis=1), 1)
    assert best["class"].tolist() == mean.idxmax(axis=1).tolist()
    np.testing.assert_allclose(best["probability"], mean.max(axis=1))
    pooled = draws.to_numpy().reshape(-1, *mean.shape)
    own = pooled[:, np.arange(len(table)), mean.to_numpy().argmax(axis=1)]
    np.testing.assert_allclose(best[["lower", "upper"]].T, np.quantile(own, [0.05, 0.95], axis=0))
    if model in JOINT:
        np.testing.assert_allclose(pooled.mean(axis=0), mean)


@every_model
def test_new_rows_are_predicted_better_than_by_the_base_rate(model):
    new = simulate(1000, seed=2)
    p, y = fitted(model).predict_proba(new)[1], new["replied"]
    assert ((p - y) ** 2).mean() < 0.9 * y.var()


@every_model
@both_tables
def test_arviz_summarises_the_derived_variables(model, name):
    fit = fitted(model, name)
    table = az.summary(fit.idata, var_names=fit.var_names, kind="stats", round_to="none")
    assert np.isfinite(table["mean"]).all()
    assert not any(variable.endswith(("_split", "_leaf")) for variable in fit.var_names)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*Pareto")
@pytest.mark.parametrize("model", JOINT)
@both_tables
def test_pymc_computes_the_log_likelihood_of_our_predictions(model, name):
    fit, table = fitted(model, name), example(name)
    pm.compute_log_likelihood(
        fit.idata, model=fit.model, progressbar=False, compile_kwargs=compiled(name)
    )
    labels = [fit.classes.index(label) for label in table[TARGETS[name]]]
    ours = np.log(fit.predict_draws(table).to_numpy()[:, :, np.arange(len(table)), labels])
    np.testing.assert_allclose(fit.idata.log_likelihood["y"], ours, atol=1e-6)
    np.testing.assert_allclose(fit.idata.posterior["log_likelihood"], ours.sum(axis=2), rtol=1e-6)
    assert_same_loo(fitted(model, name).loo(), az.loo(fit.idata, pointwise=True))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "name"), [*((m, "inbox") for m in SPECS), *((m, "penguins") for m in JOINT)]
)
def test_pymcs_prior_predictive_has_the_rates_and_effects_of_our_prior_draws(model, name):
    fit, count, rng = fitted(model, name), 3000, np.random.default_rng(0)
    record, last = fit._record, len(fit.classes) - 1
    prior = pm.sample_prior_predictive(count, model=fit.model, var_names=["y"], random_seed=1)
    labels = prior.prior_predictive["y"].to_numpy()
    assert labels.shape[:2] == (1, count)
    assert set(np.unique(labels)) == set(range(last + 1))

    # A bagged forest has labels for each bag, and its draws take the bags in turn.
    features = record.training.features
    bags = np.atleast_2d(record.plan.observations(len(features))[0])
    turn = np.arange(count) % len(bags)
    theirs = labels.reshape(count, *bags.shape)[np.arange(count), turn] == last
    p = Predictor.of(prior_record(record, count, rng)).spread.draws(features)[..., last]
    ours = rng.random(theirs.shape) < np.take_along_axis(p, bags[turn], axis=1)
    first = features[bags[turn], 0]

    def moments(y):
        rate, effect = y.mean(axis=1), y.mean(axis=1, where=first) - y.mean(axis=1, where=~first)
        return np.column_stack([rate, rate**2, effect**2])

    oracles.assert_means(moments(theirs) - moments(ours), 0, error=0.012, independent=True)


@pytest.mark.slow
@pytest.mark.parametrize("model", JOINT)
@both_tables
def test_pymc_predicts_new_rows_as_we_do(model, name):
    fit, new = fitted(model, name), example(name).iloc[[3, 1, 4, 15, 92] * 100]
    with fit.model:
        pm.set_data({"X": fit.binarizer.transform(new)}, coords={"row": range(len(new))})
        drawn = pm.sample_posterior_predictive(
            fit.idata,
            predictions=True,
            random_seed=1,
            progressbar=False,
            compile_kwargs=compiled(name),
        )
    labels = drawn.predictions["y"].to_numpy().reshape(-1, 5)
    rates = (labels[..., None] == np.arange(len(fit.classes))).mean(axis=0)
    # Four standard errors of a rate, at its widest.
    np.testing.assert_allclose(rates, fit.predict_proba(new[:5]), atol=4 * 0.5 / len(labels) ** 0.5)


@every_model
def test_replicated_labels_have_the_predicted_rates(model):
    fit = fitted(model)
    labels = fit.posterior_predictive().posterior_predictive["y"]
    expected = fit.predict_draws(example("inbox")).sel(label=1)
    assert labels.shape == expected.shape
    # Each row over the draws, and each draw over the rows: a sum of independent labels.
    for over in (["chain", "draw"], ["row"]):
        z = (labels - expected.values).sum(over) / (expected * (1 - expected)).sum(
            over
        ).values ** 0.5
        assert stats.chi2(z.size).sf((z**2).sum()) > 1e-4
    assert abs(float(labels.mean() - expected.mean())) < 4 * 0.5 / labels.size**0.5


@pytest.mark.slow
@every_model
def test_arviz_draws_the_calibration_plot(model):
    figure = az.plot_ppc_pava(fitted(model).posterior_predictive()).viz["figure"].item()
    assert figure.axes[0].lines
    plt.close(figure)


@every_model
def test_a_fit_survives_pickling(model):
    fit = fitted(model)
    assert fit.model is not None
    assert_same_draws(pickle.loads(pickle.dumps(fit)), fit)


def test_a_seed_decides_the_draws():
    assert_same_draws(quick_fit(example("inbox"), "replied"), fitted("tree"))
    other = quick_fit(example("inbox"), "replied", random_seed=2)
    assert not other.idata.posterior.equals(fitted("tree").idata.posterior)


def test_too_few_draws_give_a_warning():
    with pytest.warns(pmf.ConvergenceWarning, match="cannot be judged"):
        pmf.fit(example("inbox"), "replied", SPECS["tree"], draws=5, tune=5, chains=1)
