"""Wherever the chains run, a seed gives the draws of a plain fit."""

import logging
import multiprocessing
import os
import shutil
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import dask.dataframe as dd
import pandas as pd
import pytensor
import pytest
from distributed import Client, LocalCluster, WorkerPlugin

import pymc_forest as pmf
from pymc_forest.cli import main
from tests.workflow import (
    QUICK,
    ROOT,
    SPECS,
    assert_same_draws,
    example,
    fitted,
    quick_fit,
    run_python,
)


def fit_on(executor, model):
    return quick_fit(example("inbox"), "replied", SPECS[model], executor=executor)


@pytest.mark.parametrize("model", SPECS)
def test_two_cores(model):
    assert_same_draws(quick_fit(example("inbox"), "replied", SPECS[model], cores=2), fitted(model))


def test_chains_that_do_not_divide_among_the_cores():
    one, two = (quick_fit(example("inbox"), "replied", chains=3, cores=n) for n in (1, 2))
    assert_same_draws(one, two)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")  # as users' pools do
def test_a_fit_in_a_pools_worker_which_may_start_no_processes():
    expected = fitted("tree")
    with multiprocessing.get_context("fork").Pool(1) as pool:
        fit = pool.apply(quick_fit, (example("inbox"), "replied"), {"cores": None})
    assert_same_draws(fit, expected)


@pytest.mark.parametrize("model", SPECS)
def test_threads(model):
    with ThreadPoolExecutor(2) as pool:
        assert_same_draws(fit_on(pool, model), fitted(model))


def test_chains_in_threads_leave_pymcs_logger_and_pytensors_mode_as_they_were():
    before = logging.getLogger("pymc").level, pytensor.config.mode
    quick_fit(example("inbox"), "replied", chains=4, cores=4)
    assert (logging.getLogger("pymc").level, pytensor.config.mode) == before


@pytest.mark.slow
def test_the_readmes_script_needs_no_guard_where_processes_are_spawned(tmp_path):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    example = (ROOT / "README.md").read_text().split("```python\n")[1].partition("```")[0]
    start = "import multiprocessing\nmultiprocessing.set_start_method('spawn')\n"
    (tmp_path / "script.py").write_text(start + example)
    assert "chains agree" in run_python("script.py", cwd=tmp_path, timeout=900).stdout


@pytest.mark.slow
def test_spawned_processes():
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        for model in SPECS:
            assert_same_draws(fit_on(pool, model), fitted(model))


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as connected,
    ):
        yield connected


@pytest.mark.slow
def test_a_dask_cluster_that_loses_a_worker_in_the_middle_of_a_chain(client, tmp_path):
    class DieOnce(WorkerPlugin):
        """The first worker to reach its tenth draw kills itself."""

        def setup(self, worker):
            from pymc_forest.steps.tree_steps import ReachedStep

            step, draws = ReachedStep.step, []

            def counted(self, point):
                draws.append(None)
                if len(draws) == 10:
                    try:
                        Path(tmp_path, "killed").touch(exist_ok=False)
                    except FileExistsError:
                        return step(self, point)
                    os.kill(os.getpid(), signal.SIGKILL)
                return step(self, point)

            ReachedStep.step = counted

    client.register_plugin(DieOnce(), name="die once")
    fit = fit_on(client.get_executor(), "forest")
    client.unregister_worker_plugin("die once")
    assert (tmp_path / "killed").exists()
    assert_same_draws(fit, fitted("forest"))


@pytest.mark.slow
def test_the_scheduler_flag(client, tmp_path):
    example("inbox").to_csv(table := tmp_path / "inbox.csv", index=False)
    flags = [f"--{name}={QUICK[name]}" for name in ("draws", "tune", "chains", "sweeps")]
    flags += ["--seed=1", "--model=tree", "--max-depth=3", f"--out={tmp_path / 'fit.nc'}"]
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    address = client.scheduler.address
    assert main(["fit", str(table), "--target=replied", *flags, "--scheduler", address]) == 0
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) == before + 2
    assert_same_draws(pmf.load(tmp_path / "fit.nc"), fitted("tree"))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
def test_rounds_checkpoints_and_extending_on_a_dask_cluster(client, tmp_path):
    table, options = example("inbox"), {"sweeps": None, "tune": 0, "draws": 100}
    here = quick_fit(table, "replied", SPECS["forest"], **options)
    options |= {"executor": client.get_executor(), "checkpoint": tmp_path / "run.nc"}
    there = quick_fit(table, "replied", SPECS["forest"], **options)
    assert there._record.run.work > 100 * 3, "it should take more than one round"
    assert_same_draws(there, here)
    more = pmf.load(tmp_path / "run.nc", table=table).extend(executor=client.get_executor())
    assert_same_draws(more, here.extend())


@pytest.mark.slow
@pytest.mark.parametrize("model", ["forest", "product"])
def test_a_saved_fit_scores_a_partitioned_table_on_a_cluster(client, model, tmp_path):
    fitted(model, "penguins").save(tmp_path / "fit.nc")
    fit, table = pmf.load(tmp_path / "fit.nc"), example("penguins")
    table["wanted"] = table.index // 60 != 1  # which empties a partition
    parts = dd.from_pandas(table, npartitions=5).query("wanted")
    scored = parts.map_partitions(fit.predict, meta=fit.predict(table.head(1)))
    expected = fit.predict(table.query("wanted"))
    pd.testing.assert_frame_equal(client.compute(scored).result(), expected, check_exact=True)
