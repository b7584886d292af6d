"""Each move by itself, so that a good one cannot hide a bad one."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from pymc_forest import Forest, Leaf
from pymc_forest.kernels.bitsets import copy, transpose
from pymc_forest.kernels.blind import propose_blindly
from pymc_forest.kernels.compile import kernel
from pymc_forest.kernels.data import make_data
from pymc_forest.kernels.heap import STOP, Heap, empty_tree
from pymc_forest.kernels.leaves.dirichlet import make_counts
from pymc_forest.kernels.metropolis import Workspace, edit, score_tree
from pymc_forest.kernels.prior import Prior
from pymc_forest.samplers.mixture.shares import Share
from pymc_forest.samplers.mixture.survey import make_survey, resplit
from pymc_forest.samplers.mixture.sweep import _visit_trees
from pymc_forest.samplers.single.atlas import Search, make_atlas
from pymc_forest.samplers.single.regrow import regrow
from pymc_forest.samplers.state import State
from tests import oracles
from tests.problems import (
    CASES,
    assert_posterior_matches,
    assert_trees_match,
    enumeration,
    plan_of,
    start_chain,
)

DRAWS = 10_000


@kernel
def only_edit(rng, counts, data, prior, tree, work, out):
    score_tree(counts, data, prior, tree, work.path)
    for split in out:
        edit(rng, counts, data, prior, tree, work, 300, False)
        for node in range(split.size):
            split[node] = tree.split[node]


@kernel
def only_regrow(rng, atlas, counts, data, prior, tree, work, tries, out):
    for split in out:
        for _ in range(4):
            regrow(rng, Search(atlas, counts, data, prior), tree, work, tries)
        for node in range(split.size):
            split[node] = tree.split[node]


@kernel
def only_resplit(rng, survey, share, data, prior, tree, work, out):
    for split in out:
        for _ in range(300):
            resplit(rng, survey, share, data, prior, tree, work)
        for node in range(split.size):
            split[node] = tree.split[node]


@kernel
def only_step_weights(rng, mixture, scene, out):
    for draw in range(len(out)):
        _visit_trees(rng, mixture, scene, 0, 0)
        copy(mixture.log_weight, out[draw])


def state_from_prior(plan, rng):
    state = State(plan)
    state.read(oracles.draw_prior(plan, rng, 1).point(plan, 0))
    return state


def run(name, move):
    """Run ``move(rng, shared arguments, out)`` on a case, and compare with enumeration."""
    case, rng = CASES[name], np.random.default_rng(0)
    plan, (data, _) = case.plan, make_data(case.X, case.y, case.classes)
    state = state_from_prior(plan, rng)
    prior = Prior(*(part[0] for part in state.priors[:-2]), *state.priors[-2:])
    tree = Heap(*(part[0] for part in state.forest))
    draft = empty_tree(plan.nodes, parts=len(plan.leaf_prior))
    work = Workspace(draft, np.tile(data.rows, (plan.depth + 1, 1)), np.zeros(1, bool))
    out = np.empty((DRAWS + 100, plan.branches), np.int16)
    move(rng, (make_counts(data, plan.leaf_prior), data, prior, tree, work), out)
    assert_trees_match(plan, np.where(out == STOP, plan.features, out)[100:], enumeration(name))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_local_edits_alone_match_enumeration(name):
    run(name, lambda rng, shared, out: only_edit(rng, *shared, out))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("tries", [(3, 0, 0, 0, 0), (1, 2, 1, 1, 1)], ids=["root", "every node"])
def test_regrowing_alone_matches_enumeration(name, tries):
    plan = CASES[name].plan
    atlas = make_atlas(0, 0, plan.features, plan.nodes)
    run(name, lambda rng, shared, out: only_regrow(rng, atlas, *shared, np.array(tries), out))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in CASES if CASES[name].spec.structure is None])
def test_surveys_alone_match_enumeration(name):
    def move(rng, shared, out):
        survey = make_survey(data := shared[1])
        transpose(data.features, survey.answers)
        only_resplit(
            rng, survey, Share(shared[0], *np.zeros((3, len(survey.gain))), 1.0), *shared[1:], out
        )

    run(name, move)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["three classes", "partly given", "no rows"])
def test_blind_proposals_alone_keep_the_prior_of_used_and_unused_variables(name):
    case, rng, points = CASES[name], np.random.default_rng(0), []
    plan, state = case.plan, state_from_prior(case.plan, rng)
    forest, draft = state.forest, empty_tree(plan.nodes, parts=len(plan.leaf_prior))
    for _ in range(4000):
        for _ in range(20):
            split, leaf = forest.split.copy(), forest.leaf.copy()
            if propose_blindly(rng, state.priors, forest, 0, draft) < -rng.exponential():
                forest.split[:], forest.leaf[:] = split, leaf
        points.append(state.write())
    draws = oracles.Draws.of(plan, points)
    prior = oracles.enumerate_trees(plan, case.X[:0], case.y[:0])
    assert_posterior_matches(plan, draws, prior, error=0.03)
    every = draws.split[:, 0, :, None] == np.arange(plan.features + 1)
    expected = [oracles.choices(plan, 0, node) for node in range(plan.branches)]
    oracles.assert_frequencies(every.reshape(len(every), -1), expected, error=0.03)
    oracles.assert_means(
        np.exp(draws.leaf), np.tile(plan.leaf_prior / plan.leaf_prior.sum(), plan.nodes)
    )


@pytest.mark.slow
def test_steps_of_the_weights_alone_match_quadrature():
    leaves, rng = np.array([0.8, 0.3, 0.05]), np.random.default_rng(0)
    plan = plan_of(Forest(structures=[Leaf(p) for p in leaves]), "a")
    plan = replace(plan, weight_concentration=0.3)  # a sparse prior shows a wrong ratio best
    y, out = np.array([1, 1, 0, 1, 0]), np.empty((400_000, 3))
    chain = start_chain(plan, y[:, None] < 0, y, oracles.draw_prior(plan, rng, 1).point(plan, 0))
    chain.advance(rng, False)  # which works out each tree's likelihood of the rows
    only_step_weights(rng, chain.mixture, chain.scene, out)
    grid = (np.arange(1500) + 0.5) / 1500  # the Dirichlet's quantiles, by breaking a stick
    u, v = (a.ravel() for a in np.meshgrid(*(stats.beta.ppf(grid, 0.3, b) for b in (0.6, 0.3))))
    w = np.c_[u, (1 - u) * v, (1 - u) * (1 - v)]
    p = w @ leaves
    expected = np.average(np.c_[w, np.log(w)], axis=0, weights=p**3 * (1 - p) ** 2)
    oracles.assert_means(np.c_[np.exp(out), out], expected, error=0.06)
