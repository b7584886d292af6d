"""Diagnostics tell agreement from disagreement, and a constant from a stuck chain."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.analysis.convergence.diagnostics import compare_chains, diagnose
from pymc_forest.posterior.record import Draws
from tests import oracles
from tests.workflow import fitted

NOISE = np.random.default_rng(0).normal(size=(4, 400))
LAST = np.arange(4)[:, None] == 3
TABLE = pd.DataFrame(np.tile(oracles.patterns(3), (10, 1)), columns=list("abc"))
TABLE["y"] = TABLE["a"] ^ (np.arange(80) % 7 == 0)
RUN = {"tune": 5, "cores": 1, "random_seed": 0}


@pytest.mark.parametrize(
    ("values", "status"),
    [
        pytest.param(NOISE, "ok", id="independent"),
        pytest.param(NOISE > 0, "ok", id="a coin"),
        pytest.param(np.tile([0, 1, 1, 0], (4, 100)), "ok", id="two equally common values"),
        pytest.param((NOISE > 2.3) & ~LAST, "ok", id="a rare event that one chain missed"),
        pytest.param(np.full((4, 400), 3), "constant", id="one value"),
        pytest.param(0.3 + 1e-16 * NOISE, "constant", id="one value, rounded"),
        pytest.param(np.tile(LAST, 400), "stuck", id="a value for each chain"),
        pytest.param((NOISE > 1) & ~LAST, "stuck", id="one frozen chain"),
        pytest.param(NOISE + 2 * LAST, "disagree", id="one chain apart"),
        pytest.param(NOISE * (1 + 9 * LAST), "disagree", id="one chain wider"),
        pytest.param(NOISE + np.linspace(0, 4, 400), "disagree", id="all drifting together"),
        pytest.param(np.tile(np.repeat(NOISE[0, :8], 25), (4, 2)), "too few draws", id="slow"),
        pytest.param(NOISE[:1], "too few draws", id="one chain"),
        pytest.param(np.zeros((4, 3)), "too few draws", id="constant, but for three draws"),
    ],
)
def test_each_kind_of_chain_gets_its_status(values, status):
    assert compare_chains(np.array([values], float))["status"].tolist() == [status]


def fit_and_warnings(spec, table=TABLE, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", pmf.ConvergenceWarning)
        fit = pmf.fit(table, "y", spec, **RUN | options)
        fit.diagnostics()
    return fit, [str(w.message) for w in caught if w.category is pmf.ConvergenceWarning]


@pytest.fixture(scope="module")
def agreeing():
    return fit_and_warnings(pmf.Tree(max_depth=2), draws=200, chains=2)


def test_chains_that_agree_are_converged_and_give_no_warning(agreeing):
    fit, messages = agreeing
    table = fit.diagnostics().table
    assert fit.diagnostics().converged
    assert messages == []
    assert set(table.index.unique(0)) == {"log_likelihood", "leaves", "column_use", "prediction"}
    assert list(table.loc["column_use"].index) == list("abc")


def test_what_a_given_tree_fixes_is_constant_and_not_a_failure():
    spec = pmf.Tree(structure=pmf.Split("a", pmf.Leaf(), pmf.Leaf(0.2)))
    fit, messages = fit_and_warnings(spec, draws=200, chains=2)
    status = fit.diagnostics().table["status"]
    assert messages == []
    assert status["leaves", ""] == status["column_use", "a"] == "constant"
    assert set(status["prediction"]) == {"ok", "constant"}


def test_chains_in_different_modes_are_not_converged_though_they_fit_equally_well(agreeing):
    """A chain fitted to labels that follow b stands in for one that is stuck in another mode."""
    record = agreeing[0]._record
    swapped = TABLE.assign(a=TABLE["b"], b=TABLE["a"])
    other, _ = fit_and_warnings(record.spec, swapped, draws=200, chains=1)
    found = diagnose(replace(record, draws=Draws.joined([record.draws, other._record.draws])))
    assert not found.converged
    assert found.table.loc[("log_likelihood", ""), "status"] == "ok"
    assert "disagree on the predictions" in found.message
    assert "'a', 'b'" in found.message
    assert "not on the intervals" in found.message


def test_a_fit_that_has_not_mixed_warns_once_and_names_the_setting_to_change():
    X = np.random.default_rng(0).random((1500, 12)) < 0.5
    table = pd.DataFrame(X).add_prefix("x").assign(y=X[:, :3].sum(axis=1) + X[:, 5:8].all(1) > 1)
    fit, messages = fit_and_warnings(pmf.ProductForest(), table, draws=25, chains=2, sweeps=1)
    assert not fit.diagnostics().converged
    assert messages == [fit.diagnostics().message]
    assert "disagree" in messages[0]
    assert "sweeps=" in messages[0]


def test_one_chain_is_never_converged():
    fit, (message,) = fit_and_warnings(pmf.Tree(max_depth=2), draws=200, chains=1)
    assert not fit.diagnostics().converged
    assert "at least 2 chains" in message


def with_changed_chain(record, change):
    """Return a record whose draws have had ``change(split, leaf)`` applied to copies."""
    trees = record.draws.trees
    change(split := trees.split.copy(), leaf := trees.leaf.copy())
    return replace(
        record, draws=replace(record.draws, trees=replace(trees, split=split, leaf=leaf))
    )


def test_unsettled_column_use_warns_where_it_is_shown_and_nowhere_else(monkeypatch):
    """Column d is a copy of a. One chain is made to use only the first, and one only the second."""
    fit, _ = fit_and_warnings(pmf.Tree(max_depth=2), TABLE.assign(d=TABLE["a"]), chains=2)

    def part(split, leaf):
        second = fit._record.draws.trees.owner >= 500
        split[np.isin(split, [0, 3])] = 3 * second[np.isin(split, [0, 3])]

    parted = pmf.Fit(with_changed_chain(fit._record, part))
    found = parted.diagnostics()
    assert found.settled == {"predictions": True, "intervals": True, "column_use": False}
    assert not found.converged
    assert found.message.endswith("fit.extend().")
    shows = [parted.importance, parted.summary, parted.top_trees, lambda: parted.plot("use")]
    monkeypatch.setattr("pymc_forest.report.page.write_report", lambda *_: None)  # Fit warns
    for show in [*shows, lambda: parted.report("unwritten.html")]:
        with pytest.warns(pmf.ConvergenceWarning, match=r"Column use .*'a', 'd'.*extend\(\)\.$"):
            show()
    with warnings.catch_warnings(action="error", category=pmf.ConvergenceWarning):
        parted._warn_unless_settled().predict(TABLE.assign(d=True))
        fit.importance()


def test_intervals_whose_ends_have_not_settled_are_not_called_reliable():
    fit, _ = fit_and_warnings(pmf.Tree(structure=pmf.Leaf()), chains=4)

    def excursion(split, leaf):
        leaf.reshape(4, 500)[:2, 100:150] += 0.3

    found = diagnose(with_changed_chain(fit._record, excursion))
    assert found.settled == {"predictions": True, "intervals": False, "column_use": True}
    assert not found.converged
    assert "tail ESS" in found.message


def test_the_error_covers_the_few_rows_of_a_rare_event():
    """Only 12 of 2,000 rows have the flag. Their leaf is Beta(7, 7), and the draws independent."""
    row = np.arange(2000)
    table = pd.DataFrame({"flag": row % 167 == 5, "y": row % 334 == 5})
    spec = pmf.Tree(structure=pmf.Split("flag", pmf.Leaf(), pmf.Leaf()), leaf_prior=1)
    fit, _ = fit_and_warnings(spec, table, chains=4)
    assert 0.8 < fit.diagnostics().error / np.sqrt(0.25 / 15 / 2000) < 2


def test_a_bagged_forest_is_judged_on_the_mean_of_its_trees():
    """One chain's predictions are moved by far less than single trees differ."""
    record = fitted("bagged")._record
    trees, shape = record.draws.trees, (2, 400)
    rng, count = np.random.default_rng(0), 800 * record.plan.trees
    leaf = rng.normal(np.linspace(0.2, 0.8, record.plan.trees), 0.005, (*shape, record.plan.trees))

    def verdict(shift):
        moved = leaf + np.array([0, shift])[:, None, None]
        stumps = replace(trees, count=count, split=np.full(count, -1, np.int16), leaf=moved.ravel())
        return diagnose(replace(record, draws=Draws(stumps, np.zeros(shape), {})))

    assert all(verdict(0).settled.values())
    assert not verdict(0.02).settled["predictions"]
    assert "disagree on the predictions" in verdict(0.02).message
