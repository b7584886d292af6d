"""Geweke's test of the joint distribution, as in tests/sampling/test_joint.py."""

from functools import cache

import numpy as np
import pytest

from pymc_forest.families.response import Response
from pymc_forest.samplers import chains
from tests import oracles
from tests.families import reference
from tests.sampling.additive.chains import describe_fit, plan_of, start_chain
from tests.sampling.additive.likelihoods import CASES, OURS

COLUMNS = "aacd"
X = np.random.default_rng(0).random((70, len(COLUMNS))) < [0.7, 0.4, 0.5, 0.5]  # over a word
FEW = X[:12]  # whose likelihood is far from Normal


@pytest.fixture(autouse=True)
def one_state_for_all_replicates(monkeypatch):
    """To make a state takes longer than a replicate's sweeps, and each replicate overwrites it."""
    monkeypatch.setattr(chains, "State", cache(chains.State))


def check(plan, rows, replicates, sweeps, *, exposed=False, offset=None, visits=None, exact=False):
    """Return the share of visits that were accepted. Any ``visits`` are one block, and a sweep."""
    rng, points, accepted = np.random.default_rng(1), [], np.zeros(2)
    exposure = rng.uniform(0.2, 2, len(rows)) if exposed else None
    before, added = reference.draw_prior(plan, rng, replicates), 0 if offset is None else offset
    outcomes = reference.draw_outcomes(plan, before, rows, exposure, rng, added)
    for replicate, y in enumerate(outcomes):
        start = reference.point_of(plan, before, replicate)
        chain = start_chain(plan, rows, Response(y, None, exposure), start, sweeps)
        if offset is not None:
            chain.set_offset(offset)
        if exact:
            chain.augment(True)
        if visits:
            chain.kernel.blocks.sweep[:] = chain.kernel.blocks.size[:] = visits
        chain.advance(rng, False)
        chain.state.complete(rng)
        points.append(chain.state.write())
        accepted += chain.kernel.blocks.accepted

    def describe(values):
        unused = values["split"][..., -1, None] == np.arange(plan.features + 1)
        last = np.square(values["leaf"][..., -1]).mean(axis=1)
        reached = describe_fit(plan, values, rows, outcomes, exposure, added)
        return np.c_[reached, unused.mean(axis=1), last]

    oracles.assert_unchanged(describe(before), describe(reference.values_of(plan, points)))
    return accepted[0] / accepted[1]


def test_a_short_run_keeps_the_joint_distribution():
    plan = plan_of("two classes", COLUMNS, trees=4, max_depth=3, feature_prior={"c": 3})
    check(plan, X[:20], 600, 9)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_blocks_under_a_poor_approximation_keep_the_joint_distribution(name):
    plan = plan_of(name, COLUMNS, trees=3, max_depth=3, feature_prior={"c": 3})
    accepted = check(plan, FEW, 2500, 12, exposed=bool(CASES[name].exposure), visits=12)
    assert 0.1 < accepted < 0.9, "the likelihood should often refuse a block"


@pytest.mark.slow
@pytest.mark.parametrize("name", OURS)
def test_twenty_trees_keep_the_joint_distribution(name):
    plan = plan_of(name, COLUMNS, trees=20, max_depth=2)
    check(plan, X, 2000, 6, exposed=bool(CASES[name].exposure))


@pytest.mark.slow
@pytest.mark.parametrize("name", OURS)
def test_scales_and_intercepts_keep_the_joint_distribution_while_the_trees_hardly_move(name):
    """So that the trees' moves cannot hide a bad one."""
    plan = plan_of(name, COLUMNS, trees=10, max_depth=2)
    check(plan, FEW, 2000, 15, exposed=bool(CASES[name].exposure), visits=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["two classes", "three classes", "monotone classes"])
def test_polya_gamma_variables_keep_the_joint_distribution_and_refuse_nothing(name):
    plan = plan_of(name, COLUMNS, trees=3, max_depth=3, feature_prior={"c": 3})
    assert check(plan, FEW, 2500, 12, visits=12, exact=True) > 0.9999


def test_an_offset_may_rule_a_class_out_or_raise_all_of_them():
    offset = np.zeros((20, 3))
    offset[0, 0], offset[1, 1], offset[2] = -1e6, 1e4, 1e4
    check(plan_of("three classes", COLUMNS, trees=2, max_depth=2), X[:20], 600, 9, offset=offset)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "trees"), [("two classes", 1), ("three classes", 18)])
def test_an_offset_and_a_barred_column_keep_the_joint_distribution(name, trees):
    plan = plan_of(name, COLUMNS, trees=trees, max_depth=3, feature_prior={"c": 0, "d": 2})
    offset = np.random.default_rng(2).normal(0, 1.5, (20, len(plan.base)))
    check(plan, X[:20], 4000, 3, offset=offset)
