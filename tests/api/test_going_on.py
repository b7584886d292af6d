"""Rounds, ``extend`` and checkpoints."""

import errno
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.api import sampling
from pymc_forest.fitting import rounds
from pymc_forest.posterior.saving import storage
from pymc_forest.samplers.single.tree import TreeChain
from tests import oracles
from tests.problems import CASES, enumeration
from tests.workflow import SPECS, assert_same_draws, example, fitted, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
SPAWNED = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("spawn"))
VERSION_1 = Path(__file__).parents[1] / "posterior" / "version_1"


@pytest.fixture
def restless(monkeypatch):
    """Make every fit use its whole budget."""
    monkeypatch.setattr(TreeChain, "affordable_work", 0)
    monkeypatch.setattr(
        sampling,
        "decide",
        lambda record, _: rounds.affordable(record, False) or sampling.Stop.SPENT,
    )


def inbox_fit(model="forest", **options):
    return quick_fit(example("inbox"), "replied", SPECS[model], **{"sweeps": None} | options)


def interrupted(monkeypatch, saves, model, **options):
    """Fit, with Ctrl-C just after so many checkpoints."""
    save, made = storage.save_posterior, []

    def save_and_stop(record, path):
        made.append(save(record, path))
        if len(made) == saves:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(storage, "save_posterior", save_and_stop)
        with pytest.raises(KeyboardInterrupt):
            inbox_fit(model, **options)


@pytest.mark.usefixtures("restless")
@pytest.mark.parametrize("model", SPECS)
@pytest.mark.slow
def test_a_fit_interrupted_twice_gives_exactly_the_unbroken_draws(model, monkeypatch, tmp_path):
    whole, options = inbox_fit(model, effort=2), {"checkpoint": tmp_path / "run.nc", "effort": 2}
    sweeps = []
    for _ in range(2):
        interrupted(monkeypatch, 1, model, **options)
        sweeps.append(pmf.load(options["checkpoint"])._posterior.run.sweeps)
    assert sweeps[0] < sweeps[1] < whole._record.run.sweeps
    with ThreadPoolExecutor(2) as pool:
        resumed = inbox_fit(model, **options, executor=pool, random_seed=None)
    assert_same_draws(resumed, whole)
    assert resumed._record.run == whole._record.run
    assert_same_draws(inbox_fit(model, **options), whole)  # with nothing left to do


def test_a_long_fit_with_given_sweeps_has_checkpoints_too(monkeypatch, tmp_path):
    monkeypatch.setattr(rounds, "_LEG", 2)
    interrupted(monkeypatch, 2, "forest", sweeps=3, checkpoint=(path := tmp_path / "run.nc"))
    assert pmf.load(path)._posterior.draws.shape[1] < 30
    resumed = inbox_fit(sweeps=3, checkpoint=path)
    assert resumed._record.draws.shape == (2, 30)
    assert_same_draws(resumed, inbox_fit(sweeps=3))


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    path = tmp_path_factory.mktemp("checkpoint") / "run.nc"
    quick_fit(example("inbox"), "replied", checkpoint=path)
    return path


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"model": pmf.Tree(max_depth=2)}, "another model"),
        ({"table": lambda t: t[1:]}, "another table"),
        ({"table": lambda t: t.assign(replied=np.roll(t["replied"], 1))}, "another table"),
        ({"table": lambda t: t.assign(body_length=t["body_length"] + 1)}, "another table"),
        ({"binarizer": pmf.Binarizer(max_thresholds=3)}, "another table, target or encoding"),
        ({"random_seed": 2}, "another seed, 1"),
        ({"draws": 31}, "made with draws=30"),
        ({"sweeps": 2}, "sweeps=1"),
    ],
)
def test_a_checkpoint_of_another_call_is_refused_and_kept(change, words, checkpoint):
    table, path, change = example("inbox"), checkpoint, dict(change)
    before = path.read_bytes()
    with pytest.raises(pmf.InputError, match=words):
        quick_fit(change.pop("table", lambda t: t)(table), "replied", checkpoint=path, **change)
    assert path.read_bytes() == before


def test_a_checkpoint_that_cannot_be_written_does_not_lose_the_fit(monkeypatch, tmp_path):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.warns(pmf.DataWarning, match="not in its checkpoint.*No space"):
        fit = inbox_fit("tree", sweeps=1, checkpoint=tmp_path / "run.nc")
    assert_same_draws(fit, fitted("tree"))


def test_a_checkpoint_is_refused_while_another_fit_runs_on_it(monkeypatch, tmp_path):
    path, link = tmp_path / "run.nc", tmp_path / "link.nc"
    link.symlink_to(path)
    script = f"import pymc_forest.fitting.checkpoints as c; c.claimed({str(path)!r}).__enter__()"

    def meanwhile(*_):
        with ThreadPoolExecutor(1) as pool, pytest.raises(pmf.InputError, match="still running"):
            pool.submit(inbox_fit, checkpoint=link).result()
        other = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
        assert b"still running" in other.stderr
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(storage, "save_posterior", meanwhile)
        with pytest.raises(KeyboardInterrupt):
            inbox_fit("tree", sweeps=1, checkpoint=path)
    assert_same_draws(inbox_fit("tree", sweeps=1, checkpoint=path), fitted("tree"))


def test_a_checkpoint_never_replaces_another_kind_of_file(tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(pmf.InputError, match="not a saved fit"):
        inbox_fit(checkpoint=path)
    assert path.read_text() == "mine"


@pytest.mark.usefixtures("restless")
def test_effort_scales_the_work_and_leaves_the_number_of_draws():
    work = []
    for effort in (0.5, 1, 2):
        record = inbox_fit(effort=effort)._record
        assert record.draws.shape == (2, 30)
        assert 0.7 * record.run.budget < record.run.work <= record.run.budget
        work.append(record.run.budget)
    assert work == [work[0], 2 * work[0], 4 * work[0]]


def test_an_easy_table_takes_one_short_round():
    fit = inbox_fit("tree", draws=500, chains=4)
    assert fit._record.run.work < fit._record.run.budget / 4
    assert all(fit.diagnostics().settled.values())


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"effort": 0}, "effort must be a number above 0"),
        ({"effort": "high"}, "effort must be a number"),
        ({"effort": 2, "sweeps": 4}, "not both"),
    ],
)
def test_a_bad_effort_is_refused(options, words):
    with pytest.raises(pmf.InputError, match=words):
        inbox_fit(**options)


@pytest.mark.parametrize("model", SPECS)
def test_extending_keeps_every_other_draw_and_is_the_same_after_a_load(
    model, tmp_path, monkeypatch
):
    monkeypatch.setattr(sampling, "is_drifting", lambda _: False)
    (fit := fitted(model)).save(tmp_path / "fit.nc")
    more, rows = fit.extend(), example("inbox").head()
    assert more._record.run.sweeps == 2 * fit._record.run.sweeps
    if model != "tree":  # which tunes again, and then draws afresh
        np.testing.assert_array_equal(
            more._record.draws.log_likelihood[:, :15], fit._record.draws.log_likelihood[:, 1::2]
        )
    if model in ("forest", "product"):  # a bagged forest's draws show its trees in turn
        old, new = (one.predict_draws(rows).to_numpy() for one in (fit, more))
        np.testing.assert_array_equal(new[:, :15], old[:, 1::2])
    assert_same_draws(pmf.load(tmp_path / "fit.nc").extend(cores=2), more)


def test_a_drifting_fit_gives_up_its_first_half(monkeypatch):
    monkeypatch.setattr(sampling, "is_drifting", lambda _: True)
    fit = fitted("forest")
    old, new = (one._record.draws.log_likelihood for one in (fit, fit.extend()))
    np.testing.assert_array_equal(new[:, :7], old[:, 17::2])
    assert not np.isin(old[:, :15], new).any()


def test_a_version_1_fit_goes_on_twice_and_is_saved(tmp_path):
    """Every older file is extended once in tests/posterior. Only a sum's model has changed."""
    fit = pmf.load(VERSION_1 / "inbox-product.nc")
    fit.extend().extend().save(tmp_path / "more.nc")
    more = pmf.load(tmp_path / "more.nc")._record
    assert more.run.sweeps == 4 * fit._record.run.sweeps
    assert more.draws.shape == fit._record.draws.shape
    usual = fit._record.draws.log_likelihood
    assert abs(more.draws.log_likelihood.mean() - usual.mean()) < 3 * usual.std()


def test_exact_draws_have_no_chains_to_extend():
    fit = pmf.exact(example("inbox"), "replied", pmf.Tree(max_depth=1)).sample(10)
    with pytest.raises(pmf.InputError, match="no chains to extend"):
        fit.extend()


@pytest.mark.usefixtures("restless")
@pytest.mark.slow
def test_draws_gathered_over_rounds_match_enumeration():
    case, exact = CASES["xor"], enumeration("xor")
    table = pd.DataFrame(case.X, columns=list("abc")).assign(y=case.y)
    fit = pmf.fit(table, "y", case.spec, draws=1000, tune=50, effort=0.6, random_seed=0).extend()
    draws = fit.predict_draws(pd.DataFrame(oracles.patterns(3), columns=list("abc")))
    oracles.assert_means(draws.to_numpy().reshape(-1, 16), exact.expect(exact.moments[:, 0]))


@pytest.mark.parametrize(
    "kind", [ThreadPoolExecutor, pytest.param(SPAWNED, marks=pytest.mark.slow, id="processes")]
)
def test_ctrl_c_in_the_caller_alone_stops_the_chains_in_a_pool_too(kind):
    """Otherwise leaving the pool would wait for a billion sweeps. One chain is still queued."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with kind(1) as pool:
        inbox_fit(sweeps=1, executor=pool)  # imports and compiles
        delay = 1 if kind is ThreadPoolExecutor else 3  # seconds, for the first chain to start
        threading.Timer(delay, signal.raise_signal, [signal.SIGINT]).start()
        try:
            with pytest.raises(KeyboardInterrupt):
                inbox_fit(sweeps=10**9, executor=pool)
        finally:
            signal.signal(signal.SIGINT, before)


def test_another_effort_is_refused_where_it_sets_the_sweeps(tmp_path):
    inbox_fit(chains=1, checkpoint=tmp_path / "run.nc")
    with pytest.raises(pmf.InputError, match="effort=1"):
        inbox_fit(chains=1, checkpoint=tmp_path / "run.nc", effort=4)
