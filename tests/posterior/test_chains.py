"""A chain goes on from where it stopped, and stops when it is told to."""

import pickle
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from pymc_forest.posterior.chains import Job, Sampler
from pymc_forest.posterior.record import Run
from pymc_forest.sampling.chains import Position
from pymc_forest.specs.tree import TreeChain
from tests.workflow import SPECS, fitted


def job_of(model, draws, tune, sweeps=1):
    record = fitted(model)._record
    training, run = record.training, Run(seed=1, tune=tune, sweeps=sweeps)
    return Job(model, record.plan, training.features, training.response, run, draws)


@pytest.mark.parametrize("model", SPECS)
def test_a_chain_run_in_two_stretches_gives_exactly_the_draws_of_one(model, monkeypatch):
    monkeypatch.setattr(TreeChain, "affordable_work", 0)  # so that a tree must keep its atlas
    whole = Sampler(job_of(model, 20, 10)).run(1).draws
    first = Sampler(job_of(model, 10, 10)).run(1)
    second = Sampler(job_of(model, 10, 0)).run(1, pickle.loads(pickle.dumps(first.end)))
    for number in range(10):
        np.testing.assert_equal(first.draws[number], whole[number])
        np.testing.assert_equal(second.draws[number], whole[10 + number])


@pytest.mark.parametrize("model", ["forest", "product"])
def test_a_chain_started_from_a_draw_needs_no_tuning(model):
    record, sampler = fitted(model)._record, Sampler(job_of(model, 1, 0))
    draw = record.draws[record.draws.count - 1]
    fresh, resumed = (
        np.mean([sampler.run(chain, start).draws.log_likelihood for chain in range(8)])
        for start in (None, Position(draw))
    )
    usual = record.draws.log_likelihood
    assert fresh < resumed
    assert abs(resumed - usual.mean()) < 3 * usual.std()


def test_ctrl_c_in_a_chain_on_the_main_thread_is_not_swallowed():
    def ctrl_c(steps):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Sampler(job_of("tree", 5, 0)).run(0, tick=ctrl_c)


@pytest.mark.parametrize("model", SPECS)
def test_a_halted_chain_gives_up_in_the_middle_of_a_draw(model, monkeypatch):
    monkeypatch.setattr(TreeChain, "affordable_work", 0)
    job = job_of(model, 1, 0)
    sampler = Sampler(replace(job, run=replace(job.run, sweeps=10**9)))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sampler.run, 0)
        threading.Timer(1, sampler.halt).start()
        with pytest.raises(CancelledError):
            running.result()
