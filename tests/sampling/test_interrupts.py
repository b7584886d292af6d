"""An interruption is an exception, wherever it lands."""

import signal

import pytest

from pymc_forest.sampling.interrupts import uninterrupted
from tests.workflow import run_python


def test_ctrl_c_arrives_after_the_block_and_the_handler_is_restored():
    before, finished = signal.signal(signal.SIGINT, signal.default_int_handler), []

    def work():
        with uninterrupted():
            signal.raise_signal(signal.SIGINT)
            finished.append(True)

    try:
        with pytest.raises(KeyboardInterrupt):
            work()
        assert finished
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


STORM = """
import os, signal, numpy as np, pymc as pm, pymc_forest as pmf
from pymc_forest.sampling.assignment import TreeSteps

with pm.Model() as model:
    pm.Bernoulli("y", p=pmf.Tree(max_depth=2).prior("t", np.eye(4)), observed=[0, 1, 0, 1])
step, point = TreeSteps(model.value_vars, model=model), model.initial_point()
step.setup_chain(np.random.default_rng(0), 0, 1)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGINT))
for moment in range(500):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.001 + moment * 1e-6)
        for _ in range(100_000):
            step.step(point)
        raise SystemExit("an interruption was lost")
    except KeyboardInterrupt:
        pass
"""


@pytest.mark.slow
def test_no_moment_of_a_step_turns_ctrl_c_into_a_crash():
    assert run_python("-c", STORM).returncode == 0
