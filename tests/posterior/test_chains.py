"""A chain goes on from where it stopped, and stops when it is told to."""

import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import numpy as np
import pytensor
import pytest

from pymc_forest.fitting.rounds import Stretch
from pymc_forest.fitting.running import Job, Sampler
from pymc_forest.samplers.chains import Start
from pymc_forest.samplers.single.tree import TreeChain
from tests.workflow import SPECS, example, fitted, quick_fit


def sampler_of(model, halt=None):
    record = fitted(model)._record
    job = Job(model, record.plan, record.training.features, record.training.response, seed=1)
    return Sampler(job, np.zeros(1, bool) if halt is None else halt)


@pytest.mark.parametrize("model", ["forest", "product"])
def test_a_chain_started_from_a_draw_needs_no_tuning(model):
    record, sampler = fitted(model)._record, sampler_of(model)
    fresh, resumed = (
        np.mean([sampler.run(chain, Stretch(0, 1, 1), start).log_likelihood for chain in range(8)])
        for start in (None, Start(record.draws[record.draws.count - 1]))
    )
    usual = record.draws.log_likelihood
    assert fresh < resumed
    assert abs(resumed - usual.mean()) < 3 * usual.std()


def test_each_chain_and_each_stretch_has_its_own_random_numbers():
    sampler, cases = sampler_of("forest"), [(0, 0), (0, 0), (1, 0), (0, 1), (1, 1)]
    fits = [sampler.run(n, Stretch(0, 1, 1, after)).log_likelihood.item() for n, after in cases]
    assert fits[0] == fits[1]
    assert len(set(fits)) == 4


def test_ctrl_c_in_a_chain_on_the_main_thread_is_not_swallowed():
    def ctrl_c(steps):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sampler_of("tree").run(0, Stretch(0, 5, 1), tick=ctrl_c)


@pytest.mark.parametrize("model", SPECS)
def test_a_halted_chain_gives_up_in_the_middle_of_a_draw(model, monkeypatch):
    monkeypatch.setattr(TreeChain, "affordable_work", 0)
    sampler = sampler_of(model, halt := np.zeros(1, bool))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sampler.run, 0, Stretch(0, 1, 10**9))
        threading.Timer(1, halt.fill, [True]).start()
        with pytest.raises(CancelledError):
            running.result()


@pytest.mark.parametrize("model", ["tree", "product"])
def test_a_fit_never_sets_pytensors_mode_which_other_threads_share(model, monkeypatch):
    setting, modes = type(pytensor.config._config_var_dict["mode"]), []
    usual = setting.__set__

    def noting(self, config, value):
        modes.extend([value] * (self.name == "mode"))
        usual(self, config, value)

    monkeypatch.setattr(setting, "__set__", noting)
    quick_fit(example("inbox"), "replied", SPECS[model], draws=3, tune=3)
    assert modes == []
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        assert modes, "a change would have gone unseen"
