"""One tree's chain against the enumeration of every tree."""

import numpy as np
import pytest

from pymc_forest import Tree
from pymc_forest.samplers.single import tree
from pymc_forest.samplers.single.atlas import make_atlas
from tests import oracles
from tests.problems import (
    CASES,
    assert_posterior_matches,
    enumeration,
    plan_of,
    run_chain,
    start_chain,
)


@pytest.fixture
def no_recursion(monkeypatch):
    monkeypatch.setattr(tree.TreeChain, "affordable_work", 0)


def check(name, draws, tune):
    case = CASES[name]
    sampled = run_chain(case.plan, case.X, case.y, draws, tune=tune)
    assert_posterior_matches(case.plan, sampled, enumeration(name))


@pytest.mark.parametrize("name", CASES)
def test_the_exact_path_matches_enumeration(name):
    check(name, draws=3000, tune=1)


@pytest.mark.parametrize("name", CASES)
def test_a_tuned_atlas_matches_enumeration(name, no_recursion):
    check(name, draws=3000, tune=20)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("tune", [0, 1])
def test_an_untuned_or_barely_tuned_atlas_matches_enumeration(name, tune, no_recursion):
    check(name, draws=10_000, tune=tune)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize(("entries", "edges"), [(9, 100), (100, 3)])
def test_a_full_atlas_matches_enumeration(name, entries, edges, no_recursion, monkeypatch):
    monkeypatch.setattr(tree, "make_atlas", lambda _, __, *rest: make_atlas(entries, edges, *rest))
    check(name, draws=10_000, tune=20)


def test_the_recursion_runs_only_where_it_is_affordable(monkeypatch):
    case = CASES["xor"]
    point = oracles.draw_prior(case.plan, np.random.default_rng(0), 1).point(case.plan, 0)
    assert start_chain(case.plan, case.X, case.y, point).exact
    monkeypatch.setattr(tree.TreeChain, "affordable_work", 0)
    assert not start_chain(case.plan, case.X, case.y, point).exact


@pytest.mark.parametrize("work", [0, np.inf])
def test_the_root_splits_35_times_in_39_in_the_case_worked_by_hand(work, monkeypatch):
    monkeypatch.setattr(tree.TreeChain, "affordable_work", work)
    plan, y = plan_of(Tree(max_depth=1, split_prob=0.5, leaf_prior=1), "a"), np.repeat([0, 1], 3)
    draws = run_chain(plan, y[:, None] == 1, y, 4000, tune=5)
    oracles.assert_means(draws.split == 0, 35 / 39, error=0.01)


@pytest.mark.parametrize("name", ["xor", "partly given"])
def test_looking_one_step_ahead_matches_enumeration_in_a_short_run(name, no_recursion):
    """On so small a problem a tuned atlas is nearly exact, and would hide a wrong ratio."""
    check(name, draws=4000, tune=0)
