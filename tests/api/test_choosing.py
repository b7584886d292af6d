"""How a default fit comes by its trees and its chains."""

from dataclasses import replace

import numpy as np
import pytest

import pymc_forest as pmf
from pymc_forest.analysis.convergence import settling
from pymc_forest.analysis.convergence.settling import Distance, Stop, decide
from pymc_forest.api import sampling
from pymc_forest.fitting import rounds
from pymc_forest.fitting.regrowing import carried_over, regrown
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Draws
from pymc_forest.posterior.saving import storage
from tests.workflow import assert_same_draws, example

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
SHORT = {"draws": 40, "tune": 20, "cores": 1, "random_seed": 1}


def penguin_fit(model=None, **options):
    table, model = example("penguins").dropna(), model or pmf.ProductForest()
    return pmf.fit(table, "body_mass_g", model, family="normal", **SHORT | options)


def trees_of(record):
    return record.plan.trees - record.plan.extra_trees


@pytest.fixture(scope="module")
def pilot():
    seen = []

    def stop(record, _):
        seen.append(record)
        return Stop.SPENT

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sampling, "decide", stop)
        penguin_fit(draws=80, chains=2, effort=4)
    return seen[0]


@pytest.fixture
def four_times(monkeypatch):
    """Follow the pilot with one round of four times the trees."""
    monkeypatch.setattr(
        sampling,
        "decide",
        lambda record, _: rounds.with_trees(record, 4, 0) if record.run.is_pilot else Stop.SPENT,
    )


def test_the_further_apart_a_pilots_chains_are_the_more_trees_follow(pilot):
    steps = [decide(pilot, Distance(1, 1, r_hat, False, r_hat**2 - 1)) for r_hat in (1.02, 2.1, 5)]
    assert [step.plan.trees - step.plan.extra_trees for step in steps] == [100, 400, 1000]
    assert not any(len(step.kept) for step in steps)
    assert all(pilot.run.work + step.work(2) <= pilot.run.budget for step in steps)


def test_more_trees_start_from_the_same_predictions(pilot):
    plan, last = regrown(pilot.plan, pilot.draws.trees, 3), pilot.draws[pilot.draws.count - 1]
    start = carried_over(last, pilot.plan, plan, np.random.default_rng(0))
    grown = replace(pilot, plan=plan, draws=Draws.of(plan, [start], np.zeros((1, 1))))
    before, after = (Predictor.of(r).parameters(r.training.features)[-1] for r in (pilot, grown))
    np.testing.assert_allclose(after, before, rtol=1e-9)
    assert np.all((plan.feature > 0) == (pilot.plan.feature > 0)), "no feature is ruled out"


@pytest.mark.usefixtures("four_times")
def test_the_kept_draws_are_all_of_the_model_that_the_fit_gives(tmp_path):
    fit = penguin_fit(chains=2)
    record = fit._record
    assert (trees_of(record), record.draws.shape, fit.spec.trees) == (400, (2, 40), None)
    assert fit.model["product_leaf"].type.shape[0] == record.plan.trees
    assert "product_column_prob" not in fit.model.named_vars
    fit.save(tmp_path / "fit.nc")
    assert_same_draws(pmf.load(tmp_path / "fit.nc").extend(), fit.extend())


@pytest.mark.usefixtures("four_times")
def test_a_fit_interrupted_in_its_pilot_gives_exactly_the_unbroken_draws(monkeypatch, tmp_path):
    save, options = storage.save_posterior, {"chains": 2, "checkpoint": tmp_path / "run.nc"}

    def save_and_stop(record, path):
        save(record, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(storage, "save_posterior", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            penguin_fit(**options)
    assert pmf.load(options["checkpoint"])._posterior.run.is_pilot
    assert_same_draws(penguin_fit(**options), penguin_fit(chains=2))


def test_given_trees_and_chains_are_obeyed_however_far_apart_the_chains_are(monkeypatch):
    monkeypatch.setattr(Distance, "of", lambda *_: Distance(99, 99, 3.0, False, 8.0))
    record = penguin_fit(pmf.ProductForest(trees=7), chains=3)._record
    assert (trees_of(record), record.draws.shape) == (7, (3, 40))
    assert "column_prob" in record.draws.shared


@pytest.mark.parametrize("model", [pmf.Forest(trees=2, max_depth=2), pmf.ProductForest(trees=5)])
def test_a_fit_that_cannot_settle_spends_its_budget_on_more_chains(model, monkeypatch):
    monkeypatch.setattr(Distance, "of", lambda *_: Distance(999, 999, 9.0, False, 80.0))
    monkeypatch.setattr(settling, "is_drifting", lambda _: False)
    fit = penguin_fit(model, draws=60)
    run, log_likelihood = fit._record.run, fit._record.draws.log_likelihood
    assert log_likelihood.shape == (12, 20)
    assert len(np.unique(log_likelihood[:, 0])) == 12, "each has random numbers of its own"
    assert 0.9 * run.budget < run.work <= run.budget
    assert "went to 12 short ones" in fit.diagnostics().message
    assert fit.predict_draws(example("penguins").dropna().head(2)).shape == (12, 20, 2)


def test_a_fit_passes_on_no_warning_of_a_deprecation(recwarn):
    penguin_fit(pmf.ProductForest(trees=2), chains=1)
    assert [str(w.message) for w in recwarn if "deprecat" in str(w.message)] == []
