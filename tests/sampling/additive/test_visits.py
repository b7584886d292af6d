"""One tree under a Normal likelihood, against the enumeration of every tree."""

from dataclasses import replace

import numpy as np
import pytest

from pymc_forest import Leaf, Learn, Split
from pymc_forest.families.response import Response
from tests import oracles, problems
from tests.families import reference
from tests.sampling.additive.chains import plan_of

NOISE = 0.6
SHAPE = Split("a", Split(None, Leaf(), Learn()), Split(None, Learn(), Split(None, Leaf(), Leaf())))


class Normal:
    """A likelihood whose slopes may mislead, and by more or less as the values change."""

    def __init__(self, y, misleads):
        self.y, self.misleads = y[:, None], misleads

    def log_density(self, values):
        return -np.square(self.y - values).sum() / 2 / NOISE**2

    def slope(self, values):
        error = self.y - values
        return (np.tanh(1.5 * error) + 0.1 if self.misleads else error) / NOISE**2


def leaf(plan, tree, node, y):
    precision, pull = plan.scale**-2 + len(y) / NOISE**2, y.sum() / NOISE**2
    log_evidence = (pull**2 / precision - np.log(precision * plan.scale**2)) / 2
    mean = pull / precision
    return log_evidence, np.array([[mean], [mean**2 + 1 / precision]])


def check(name, visits, draws, structure=None, misleads=False):
    """Return the share of visits that were accepted."""
    case, rng = problems.CASES[name], np.random.default_rng(0)
    spec = replace(case.spec, leaf_prior=None, **{"structure": structure} if structure else {})
    plan, y = plan_of("term", case.columns, spec), case.y - 0.5
    start = reference.point_of(plan, reference.draw_prior(plan, rng, 1), 0)
    chain = reference.start_chain(plan, case.X, Response(0 * y), start, 1)
    chain.model = Normal(y, misleads)
    chain.kernel.blocks.sweep[:], chain.kernel.blocks.size[:] = visits
    values = {
        role: drawn[100:] for role, drawn in reference.run(chain, rng, draws + 100, 0)[0].items()
    }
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
    assert check(name, (256, 256), 8000, structure) == 1


@pytest.mark.slow
def test_a_misleading_approximation_is_slow_but_not_wrong():
    assert 0.1 < check("empty leaves", (120, 8), 8000, misleads=True) < 0.9
