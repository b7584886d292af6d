"""The ramps, steps and levels' effects: against the joint distribution, closed forms and SciPy."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pymc_forest import Binarizer, ProductForest
from pymc_forest.families.response import Response
from pymc_forest.features import learning
from pymc_forest.features.measuring import with_rulers
from pymc_forest.features.parsing import Table
from pymc_forest.features.targets.target import Target
from pymc_forest.graphs import effects
from pymc_forest.samplers.additive import effects as chains_effects
from pymc_forest.specs.embedding import build_model
from pymc_forest.specs.problem import Problem
from tests import oracles
from tests.families import reference
from tests.sampling.additive.chains import response_of, start_chain
from tests.sampling.additive.likelihoods import CASES
from tests.sampling.additive.test_joint import check

pytestmark = pytest.mark.filterwarnings("ignore:Pooled levels")
ROOM = np.arange(24) // 4
TABLE = pd.DataFrame(  # rooms are within schools, and so is a school's size
    {
        "x": np.r_[np.nan, np.random.default_rng(0).random(23)],
        "flag": np.arange(24) % 2,
        "size": (ROOM // 2) ** 2,
        "school": ROOM // 2,
        "room": [f"room {number}" for number in ROOM],
    }
)


@pytest.fixture(autouse=True)
def light_tails(monkeypatch):
    """Rates stay finite, and six levels are many."""
    monkeypatch.setattr(learning, "_MANY_FOR_EFFECTS", 5)
    for module in (effects, chains_effects):
        monkeypatch.setattr(module, "SPREAD_PRIOR", (np.log(0.5), 0.4))


def problem(name, columns=tuple(TABLE), **options):
    """Return a case's plan and features. The flag is given a step."""
    table, family = Table(TABLE[list(columns)]), CASES[name].family
    blank = Binarizer(max_thresholds=2)._grouped([c for c in columns if c == "school"])
    binarizer = with_rulers(blank._serving(effects=True).fit(table), table, np.ones((24, 1)))
    X, spec = binarizer.transform(table), ProductForest(**{"trees": 4, "max_depth": 2} | options)
    if family.name == "term":
        return spec._plan(Problem.of_term(binarizer, "f", 1.2, CASES[name].shape)), X
    training = X, Response(TABLE["flag"].to_numpy(family.dtype))
    described = binarizer, Target("y", family.classes), family, family.centre(response_of(name))
    plan = spec._plan(Problem(*described, training=training))
    return replace(plan, ramp_scale_prior=0 * plan.ramp_scale_prior + [np.log(0.5), 0.5]), X


def test_the_problem_has_every_component_and_every_trade():
    plan, X = problem("normal")
    start = reference.point_of(plan, reference.draw_prior(plan, np.random.default_rng(0), 1), 0)
    layout = start_chain(plan, X, Response(np.zeros(24)), start, 1).layout
    assert set(plan.ramp_source[:, 1]) == {1, 15}
    assert layout.settles.tolist() == [
        [False, False, True, True, False],
        [False, False, True, True, True],
    ]
    assert layout.settles_levels.tolist() == [[True, False], [True, True]]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["normal", "three classes", "poisson"])
def test_all_the_components_together_keep_the_joint_distribution(name):
    check(*problem(name), 1200, 30, exposed=bool(CASES[name].exposure))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "columns"),
    [("two classes", ["x", "flag"]), ("term with a shape", ["size", "school", "room"])],
)
def test_some_of_them_keep_it_while_the_trees_hardly_move(name, columns):
    """So that the trees' moves cannot hide a bad one."""
    check(*problem(name, columns), 1000, 6 if "term" in name else 30, visits=1)


def known_noise(plan, X, y, draws):
    """Sample a Normal's effects, with its noise held at 1 and its trees at 0.

    The effects' priors are in the trees' scale, which is then one millionth.
    """
    noise, faint = np.array([[0, 1e-6], [0, 0]]), np.array([[1e6, 1e12]] * 2)
    plan = replace(plan, intercept_prior=noise, scale_prior=faint, least_variance=1e-12)
    rng = np.random.default_rng(0)
    start = reference.point_of(plan, reference.draw_prior(plan, rng, 1), 0)
    return reference.run(start_chain(plan, X, Response(y), start, 2), rng, draws)[0]


def test_ramps_and_a_step_of_known_scales_match_the_linear_regression():
    plan, X = problem("normal", ["x", "flag"])
    plan = replace(plan, ramp_scale_prior=0 * plan.ramp_scale_prior + [np.log(1e6), 1e-6])
    y, design = np.random.default_rng(1).normal(2 * TABLE["flag"]), plan.effects.ramps.values(X)
    variance = np.linalg.inv(design.T @ design + np.eye(design.shape[1]))
    mean = variance @ design.T @ y
    drawn = known_noise(plan, X, plan.base[1] + y, 2000)["ramp"][:, 0]
    standard = np.linalg.solve(np.linalg.cholesky(variance), (drawn - mean).T).T
    oracles.assert_means(standard, 0, error=0.05)
    oracles.assert_means(standard**2, 1, error=0.08)


def test_groups_alone_match_quadrature_and_let_one_be_far_from_the_rest(monkeypatch):
    for module in (effects, chains_effects):
        monkeypatch.setattr(module, "SPREAD_PRIOR", (np.log(0.5e6), 0.4))
    plan, X = problem("normal", ["school"])
    y = np.random.default_rng(1).normal(np.array([0, 0.5, 6])[TABLE["school"]])
    own, spread = np.linspace(-4, 10, 561)[:, None], np.exp(np.linspace(-3, 3, 121))
    joint = stats.t.pdf(own, 4, scale=spread) * stats.norm.pdf(
        y.reshape(3, 8).mean(axis=1)[:, None, None], own, 8**-0.5
    )
    chance = stats.norm.pdf(np.log(spread), np.log(0.5), 0.4)
    chance *= joint.sum(axis=1).prod(axis=0)
    chance /= chance.sum()
    drawn = known_noise(plan, X, plan.base[1] + y, 3000)
    assert (drawn["split"][..., 0] == plan.features).all()
    means = (own * joint).sum(axis=1) / joint.sum(axis=1) @ chance
    oracles.assert_means(drawn["level_effect"][:, 0, 2:], means)
    oracles.assert_means(np.log(drawn["level_spread"]), np.log(spread) @ chance)


@pytest.mark.parametrize("name", ["normal", "three classes"])
def test_the_graph_and_the_chain_have_scipys_log_probability(name):
    (plan, X), rng = problem(name), np.random.default_rng(0)
    values = reference.draw_prior(plan, rng, 2)
    response = Response(reference.draw_outcomes(plan, values, X, None, rng)[0])
    values = {role: drawn[:1] for role, drawn in values.items()}
    model, point = build_model("m", plan, X, response), reference.point_of(plan, values, 0)
    named = {model.rvs_to_values[model[f"m_{role}"]].name: own for role, own in point.items()}
    np.testing.assert_allclose(
        model.compile_logp(jacobian=False, mode="FAST_COMPILE")(named),
        reference.log_prior(plan, values) + reference.log_likelihood(plan, values, X, response),
    )
    after, reported = reference.run(start_chain(plan, X, response, point, 3), rng, 3, 0)
    np.testing.assert_allclose(reported, reference.log_likelihood(plan, after, X, response))
