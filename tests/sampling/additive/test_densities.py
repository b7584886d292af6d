"""Each likelihood's three forms against SciPy: in the kernels, in the graph and in predictions."""

from typing import NamedTuple

import numpy as np
import pytest

from pymc_forest.kernels.compile import kernel
from pymc_forest.samplers.additive.likelihood import Expansion, expand, expand_row, turn_to
from pymc_forest.samplers.additive.linked import Linked
from pymc_forest.samplers.additive.sweep import sweep_parts
from pymc_forest.specs.embedding import build_model
from tests.families import reference
from tests.sampling.additive.chains import plan_of, response_of, start_chain
from tests.sampling.additive.likelihoods import DISTRIBUTIONS, OURS

X = np.array([[0, 0, 1], [0, 1, 0], [1, 0, 0], [1, 1, 1], [1, 1, 0]], bool)
WEIGHTS = np.array([1.4, 0.3, 0.7, 2, 0.5])


@kernel
def _expand_part(rng, likelihood, total, part, at, weight):
    turn_to(likelihood, rng, total, part)
    return expand(likelihood, total, part, at, weight)


def expand_part(likelihood, *others):
    return _expand_part(np.random.default_rng(0), Linked.to(likelihood), *others)


def drawn(name):
    plan = plan_of(name, "aab", trees=11, max_depth=2, feature_prior=(1, 2))
    return plan, response_of(name, WEIGHTS), reference.draw_prior(plan, np.random.default_rng(0), 4)


@pytest.mark.parametrize("name", OURS)
def test_an_expansion_has_the_log_density_and_its_slope(name):
    plan, response, values = drawn(name)
    chain = start_chain(plan, X, response, reference.point_of(plan, values, 0), 1)
    total, rows = chain.totals(), chain.table.positions

    def exact(part, shift):
        parts = total[:, rows] + shift * np.eye(len(total))[part, :, None]
        distribution = DISTRIBUTIONS[plan.family.name](plan, response.exposures, *parts)
        return WEIGHTS * reference.log_densities(distribution, response.values)

    for part in range(len(total)):
        gaps = []
        for shift in (-3, -0.5, 0, 1, 4):
            at = Expansion(total[part] + shift, *np.zeros((3, total.shape[1])))
            found = expand_part(chain.likelihood, total, part, at, chain.data.weight)
            gaps.append(found - exact(part, shift).sum())
            if plan.trees_of_parts[part]:
                slope = (exact(part, shift + 1e-5) - exact(part, shift - 1e-5)) / 2e-5
                np.testing.assert_allclose(at.slope[rows], slope, rtol=1e-6, atol=1e-6)
                assert (at.precision[rows] > 0)[slope != 0].all()  # a zero says nothing of a size
        np.testing.assert_allclose(gaps, gaps[0], atol=1e-8)


class Convex(NamedTuple):
    curvature: float


@expand_row.register(Convex)
def _expand(convex, total, part, value, row):
    return convex.curvature * value**2 / 2, convex.curvature * value, -convex.curvature


def test_a_row_that_curves_the_wrong_way_has_no_precision():
    """Visits cannot use a negative one, and a block must be judged by what its visits used."""
    at = Expansion(*np.ones((4, 3)))
    expand_part(Convex(2.0), np.zeros((1, 3)), 0, at, np.ones(3))
    np.testing.assert_array_equal([at.slope, at.precision], [[2] * 3, [0] * 3])


def test_the_sweep_is_compiled_once_for_all_likelihoods():
    for name in ("two classes", "normal", "survival"):
        plan, response, values = drawn(name)
        chain = start_chain(plan, X, response, reference.point_of(plan, values, 0), 1)
        chain.advance(np.random.default_rng(0), False)
    assert len(sweep_parts.signatures) == 1


@pytest.mark.parametrize("name", OURS)
def test_the_graph_and_the_chain_have_scipys_log_probability(name):
    plan, response, values = drawn(name)
    model = build_model("m", plan, X, response)
    logp = model.compile_logp(jacobian=False, mode="FAST_COMPILE")
    names = {role: model.rvs_to_values[model[f"m_{role}"]].name for role in values}
    for draw, likelihood in enumerate(reference.log_likelihood(plan, values, X, response)):
        point = reference.point_of(plan, values, draw)
        prior = reference.log_prior(plan, {role: v[[draw]] for role, v in values.items()})
        found = logp({names[role]: value for role, value in point.items()})
        np.testing.assert_allclose(found, prior + likelihood, rtol=1e-8)
    chain = start_chain(plan, X, response, point, 1)
    after, reported = reference.run(chain, np.random.default_rng(0), 3, 0)
    np.testing.assert_allclose(reported, reference.log_likelihood(plan, after, X, response))
