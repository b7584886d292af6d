"""One tree under a Normal likelihood, against the enumeration of every tree."""

from dataclasses import replace

import numpy as np
import pytest

from pymc_forest import Leaf, Learn, Split, Tree
from pymc_forest.families.response import Response
from tests import oracles, problems
from tests.families import reference
from tests.sampling.additive.chains import plan_of

NOISE = 0.6
SHAPE = Split("a", Split(None, Leaf(), Learn()), Split(None, Learn(), Split(None, Leaf(), Leaf())))


class Normal:
    """The likelihood, and its slopes."""

    def __init__(self, y):
        self.y = y[:, None]

    def log_density(self, values):
        return -np.square(self.y - values).sum() / 2 / NOISE**2

    def slope(self, values):
        return (self.y - values) / NOISE**2


class Saturating(Normal):
    """Slopes that mislead, by more or less as the values change."""

    def slope(self, values):
        return (np.tanh(1.5 * (self.y - values)) + 0.1) / NOISE**2


class Fickle(Normal):
    """Slopes that are right until the tree splits, and then say too little.

    So the chance that an edit is refused differs between the way there and the way back.
    """

    def slope(self, values):
        return super().slope(values) * (0.3 if np.ptp(values) > 1e-5 else 1)


def leaf(plan, tree, node, y):
    precision, pull = plan.scale**-2 + len(y) / NOISE**2, y.sum() / NOISE**2
    log_evidence = (pull**2 / precision - np.log(precision * plan.scale**2)) / 2
    mean = pull / precision
    return log_evidence, np.array([[mean], [mean**2 + 1 / precision]])


def check(case, visits, draws, structure=None, model=Normal):
    """Return the share of visits that were accepted."""
    rng = np.random.default_rng(0)
    spec = replace(case.spec, leaf_prior=None, **{"structure": structure} if structure else {})
    plan, y = plan_of("term", case.columns, spec), case.y - 0.5
    start = reference.point_of(plan, reference.draw_prior(plan, rng, 1), 0)
    chain = reference.start_chain(plan, case.X, Response(0 * y), start, 1)
    chain.kernel.blocks.sweep[:], chain.kernel.blocks.size[:] = visits
    chain.model = Normal(y)
    reference.run(chain, rng, 50, tune=0)  # so that a misled chain does not start far away
    chain.model = model(y)
    values, _ = reference.run(chain, rng, draws, tune=0)
    exact = oracles.enumerate_trees(plan, case.X, y, leaf=leaf)
    problems.assert_trees_match(plan, values["split"][:, 0], exact)
    total = reference.totals(plan, values, oracles.patterns(plan.features))
    oracles.assert_means(
        np.stack([total, total**2], axis=1), exact.expect(exact.moments), error=0.04
    )
    return chain.take_acceptance()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "structure"),
    [
        ("empty leaves", None),
        ("thresholds of a column", None),
        ("a barred feature", None),
        ("many rows", None),
        ("uneven features", SHAPE),
    ],
)
def test_visits_match_enumeration_and_none_is_refused(name, structure):
    assert check(problems.CASES[name], (256, 256), 8000, structure) == 1


@pytest.mark.slow
def test_a_misleading_approximation_is_slow_but_not_wrong():
    assert 0.1 < check(problems.CASES["empty leaves"], (120, 8), 8000, model=Saturating) < 0.9


@pytest.mark.slow
def test_the_way_back_is_weighed_under_its_own_approximation():
    stump = Tree(max_depth=1, split_prob=0.1)
    case = problems.Case(stump, "a", np.array([[True], [False]]), np.array([1.5, -0.5]))
    assert 0.1 < check(case, (96, 16), 3000, model=Fickle) < 0.9
