"""Tasks in forks: results in order, and no process left behind whatever goes wrong."""

import multiprocessing
import os
import signal
import sys
import time
from subprocess import PIPE, Popen

import psutil
import pytest

from pymc_forest import InputError
from pymc_forest.posterior.forks import in_forks

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def forever(tick):
    while True:
        time.sleep(0.01)
        tick(1)


def test_results_come_in_the_tasks_order_and_every_step_is_told():
    def slow(tick):
        for _ in range(30):
            time.sleep(0.01)
            tick(1)
        return "slow"

    steps = []
    assert in_forks([slow, lambda tick: tick(5) or "quick"], steps.append) == ["slow", "quick"]
    assert sum(steps) == 35


def refuse(tick):
    raise InputError("The offset is wrong.")


def fail_beyond_pickling(tick):
    raise ValueError(lambda: None)


@pytest.mark.parametrize(
    ("task", "error", "message"),
    [
        (refuse, InputError, "The offset is wrong"),
        (fail_beyond_pickling, RuntimeError, "ValueError: .*lambda"),
        (lambda tick: os.kill(os.getpid(), signal.SIGKILL), ChildProcessError, "exit code -9"),
    ],
)
def test_a_failure_is_raised_here_and_stops_the_other_tasks(task, error, message):
    before = set(multiprocessing.active_children())
    with pytest.raises(error, match=message):
        in_forks([forever, task], lambda steps: None)
    assert set(multiprocessing.active_children()) <= before


def test_the_tasks_end_when_their_parent_is_killed():
    program = """
from pymc_forest.posterior.forks import in_forks
def forever(tick):
    while True:
        tick(1)
in_forks([forever, forever], lambda steps: print(steps, flush=True))
"""
    with Popen([sys.executable, "-c", program], stdout=PIPE, stderr=PIPE) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) == 2
        parent.kill()
        assert parent.communicate(timeout=60)[1] == b""  # the tasks hold its pipes until they end
