"""The stopping rule and the Monte Carlo error, on series whose behaviour is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from pymc_forest.analysis.convergence.agreement import compare_chains, standard_errors, tail_ess
from pymc_forest.analysis.convergence.settling import (
    Distance,
    Stop,
    decide,
    effort_needed,
    is_drifting,
)
from pymc_forest.fitting.rounds import Round, Stretch, usual_budget
from tests.workflow import example, fitted, quick_fit

NOISE = np.random.default_rng(0).normal(size=(4, 400))
RISE = -np.exp(-np.arange(400) / 60)


def slow_series(seed, memory, count=100):
    """Return stationary AR(1) series (quantity, chain, draw) that forget in so many draws."""
    rho, noise = np.exp(-1 / memory), np.random.default_rng(seed).normal(size=(count, 4, 500))
    noise[..., 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], noise)


@pytest.fixture(scope="module")
def record():
    """A forest with steady log-likelihoods, after a first round."""
    record = quick_fit(example("inbox"), "replied", fitted("forest").spec, chains=4)._record
    draws = replace(record.draws, log_likelihood=np.tile([0.0, 1.0], (4, 15)))
    budget = round(usual_budget(record.plan, 300, 30, 30))
    run = replace(record.run, sweeps=3, work=Stretch(30, 30, 3).work, budget=budget)
    return replace(record, draws=draws, run=run)


@pytest.mark.parametrize(
    ("values", "drifting"),
    [
        pytest.param(NOISE, False, id="steady"),
        pytest.param(np.full((4, 400), -3.0), False, id="constant"),
        pytest.param(NOISE + 5 * np.arange(4)[:, None], False, id="apart, but steady"),
        pytest.param(NOISE + 4 * RISE, True, id="all rising"),
        pytest.param(NOISE + 20 * RISE * (np.arange(4)[:, None] == 0), True, id="one far behind"),
    ],
)
def test_drift_is_told_from_noise(values, drifting):
    assert is_drifting(values) == drifting


def test_slow_but_stationary_chains_are_seldom_called_drifting():
    assert np.mean([is_drifting(one) for one in slow_series(0, 20, 400)]) < 0.1


@pytest.mark.parametrize("memory", [1, 30, 1000])
def test_the_error_of_a_mean_is_honest_however_slow_the_chains(memory):
    series = slow_series(1, memory, 400)
    errors = standard_errors(series, compare_chains(series)["ess"].to_numpy())
    ratio = np.sqrt(np.mean(errors**2) / np.mean(series.mean(axis=(1, 2)) ** 2))
    assert 0.85 < ratio < 1.35  # 400 series leave it uncertain by 0.04; the floor adds a little


def test_tail_ess_sees_rare_long_excursions_that_the_bulk_hides():
    values = np.random.default_rng(0).normal(size=(1, 4, 500))
    values[0, :2, 100:150] += 10
    assert compare_chains(values)["status"].tolist() == ["ok"]
    assert tail_ess(values)[0] < 80


def lines(r_hat, ess=1000.0):
    status = np.where(np.asarray(r_hat) > 1.05, "disagree", "ok")
    return pd.DataFrame({"r_hat": r_hat, "ess": ess, "tail_ess": 1000.0, "status": status})


def test_a_fit_that_only_just_passes_goes_on(record):
    assert Distance.of(record, lines([1.0] * 99 + [1.049])).to_stop > 1
    assert Distance.of(record, lines([1.03] * 100)).to_stop > 1
    assert Distance.of(record, lines([1.01] * 100, ess=85)).to_stop > 1
    assert Distance.of(record, lines([1.01] * 99 + [1.03])).to_stop < 1


def test_draws_with_thin_tails_are_not_called_independent(record):
    assert Distance.of(record, lines([1.0] * 100, ess=110)).independent
    assert not Distance.of(record, lines([1.0] * 100, ess=110).assign(tail_ess=60)).independent


def test_each_reason_to_stop(record):
    near, far = Distance(2, 0.5, 1.08, False), Distance(60, 40, 2.5, False)
    later = replace(record, run=replace(record.run, sweeps=6, work=210))
    spent = replace(record, run=replace(record.run, work=record.run.budget))
    assert decide(record, near._replace(to_stop=0.9)) is Stop.SETTLED
    assert decide(record, near._replace(independent=True)) is Stop.INDEPENDENT
    assert decide(spent, near) is Stop.SPENT
    assert decide(later, far) is Stop.HOPELESS
    assert isinstance(decide(later, near), Round)
    assert isinstance(decide(record, far), Round), "one round says too little of the pace"


def test_a_drifting_fit_goes_on_though_it_passes(record):
    rising = replace(record.draws, log_likelihood=np.tile(np.arange(30.0), (4, 1)))
    step = decide(replace(record, draws=rising), Distance(0.5, 0.1, 1.01, False))
    assert step.kept.min() >= 15


def test_the_effort_needed_is_claimed_only_from_near(record):
    spent = replace(record, run=replace(record.run, work=record.run.budget))
    assert effort_needed(spent, Distance(3, 1, 1.1, False)) == (3, True)
    assert not effort_needed(spent, Distance(30, 10, 1.8, False))[1]
