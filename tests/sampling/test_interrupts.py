"""An interruption is an exception, wherever it lands."""

import signal

import pytest
from numba.core.registry import cpu_target

from pymc_forest.kernels import compile
from pymc_forest.samplers.interrupts import uninterrupted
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


def test_ctrl_c_inside_llvm_stops_the_compiler_and_the_next_call_works(monkeypatch, tmp_path):
    monkeypatch.setattr(compile, "cache_directory", lambda: tmp_path)
    compile.kernel(lambda x: x + 1)(1)  # numba builds its own runtime first

    @compile.routine
    def double(x):
        return 2 * x

    @compile.kernel
    def quadruple(x):
        return double(double(x))

    def ctrl_c(module, code):
        if module.name == "_Part":  # the routine, inside the kernel's own compilation
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        # LLVM's callback is the first Python code to run after a signal that arrived meanwhile.
        patch.setattr(
            cpu_target.target_context.codegen()._engine._ee, "_object_cache_notify", ctrl_c
        )
        with pytest.raises(KeyboardInterrupt):
            quadruple(1)
    assert quadruple(3) == 12


STORM = """
import os, signal, numpy as np, pymc as pm, pymc_forest as pmf
from pymc_forest.steps.assignment import TreeSteps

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


ENDLESS = """
import os, signal, threading, numpy as np, pymc as pm, pymc_forest as pmf
from pymc_forest.steps.assignment import TreeSteps

with pm.Model() as model:
    pm.Bernoulli("y", p=pmf.Forest(max_depth=2).prior("t", np.eye(4)), observed=[0, 1, 0, 1])
step = TreeSteps(model.value_vars, model=model, sweeps=10**9)
step.setup_chain(np.random.default_rng(0), 0, 1)
point = model.initial_point()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    step.step(point)
except KeyboardInterrupt:
    print("heard")
"""


@pytest.mark.slow
def test_ctrl_c_is_heard_in_the_middle_of_a_draw_of_a_users_own_model():
    assert "heard" in run_python("-c", ENDLESS, timeout=600).stdout
