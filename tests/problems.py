"""Small simulated problems, and chains run on them without PyMC."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from pymc_forest import BaggedForest, Forest, Leaf, Learn, Split, Tree
from pymc_forest.families.response import Response
from pymc_forest.features.conditions import Features
from pymc_forest.specs.problem import Problem
from tests import oracles
from tests.families import reference

NAMES = "abcdefghijklmnopqrst"


def plan_of(spec, columns, classes=2, base_rate=None, rows=0):
    """Return a description's arrays. Features are a, b, ...; ``columns`` has a letter for each."""
    features = Features(tuple(NAMES[: len(columns)]), tuple(columns))
    return spec._plan(replace(Problem.described(features, classes, base_rate), rows=rows))


def start_chain(plan, X, y, point, sweeps=1, row_weights=None):
    """Return a model's chain, standing at a point."""
    return reference.start_chain(plan, X, Response(y, row_weights), point, sweeps)


def run_chain(plan, X, y, draws, *, tune=100, sweeps=1, row_weights=None, seed=0):
    """Return the draws of a chain that starts from the prior."""
    rng, points = np.random.default_rng(seed), []
    start = oracles.draw_prior(plan, rng, 1).point(plan, 0)
    chain = start_chain(plan, X, y, start, sweeps, row_weights)
    for _ in range(tune):
        chain.advance(rng, True)
    for _ in range(draws):
        chain.advance(rng, False)
        points.append(chain.state.write())
    return oracles.Draws.of(plan, points)


class Case(NamedTuple):
    """One tree and a table for it."""

    spec: Tree
    columns: str
    X: np.ndarray
    y: np.ndarray
    classes: int = 2

    @property
    def plan(self):
        return plan_of(self.spec, self.columns, self.classes)


def _cases():
    rng = np.random.default_rng(0)
    X = rng.random((24, 3)) < 0.5
    a, b, c = X.T
    flip = rng.random(24) < 0.15
    xor, both = (a ^ b ^ flip).astype(int), (a & b ^ flip).astype(int)
    long = rng.random((330, 3)) < 0.5  # so that a class fills several words
    faint = (rng.random(330) < 0.15 + 0.2 * (long[:, 0] & long[:, 1])).astype(int)
    prior = {"split_prob": 0.9, "split_decay": 0.5, "leaf_prior": {0: 0.7, 1: 1.3}}
    tree = Tree(max_depth=3, **prior)
    partly = Split("a", Split(None, Leaf(0.8), Learn()), Split("c", Learn(), Leaf(0.3)))
    shape = Split(None, Split(None, Split(None, Leaf(), Leaf()), Leaf(0.6)), Leaf())
    deep = Split(None, Learn(), Split(None, Leaf(), Split(None, Leaf(0.2), Learn())))
    three = replace(tree, leaf_prior={0: 0.5, 1: 1.0, 2: 1.5})
    return {
        "xor": Case(tree, "abc", X, xor),
        "duplicated columns": Case(tree, "abc", np.c_[a, a, b], both),
        "empty leaves": Case(tree, "abc", np.c_[a, a & b, ~a & c], both),
        "uneven features": Case(replace(tree, feature_prior=(1, 3, 8)), "abc", X, xor),
        "a barred feature": Case(replace(tree, feature_prior=(2, 0, 1)), "abc", X, xor),
        "a given barred feature": Case(
            replace(tree, feature_prior=(0, 1, 2), structure=partly), "abc", X, xor
        ),
        "partly given": Case(replace(tree, max_depth=4, structure=partly), "abc", X, both),
        "a given shape": Case(replace(tree, structure=shape), "abc", X, both),
        "depth four": Case(replace(tree, max_depth=4, structure=deep), "ab", X[:, :2], xor),
        "three classes": Case(three, "abc", X, xor + (c & a), 3),
        "thresholds of a column": Case(tree, "xxz", np.c_[a | c, a & c, b], both),
        "many rows": Case(tree, "abc", long, faint),
        "no rows": Case(replace(tree, feature_prior=(1, 2)), "xxz", X[:0], xor[:0]),
    }


CASES = _cases()


@cache
def enumeration(name):
    """Return every tree of a case."""
    case = CASES[name]
    return oracles.enumerate_trees(case.plan, case.X, case.y)


def assert_trees_match(plan, split, exact, **options):
    """Compare draws (draw, branch) with the nodes' exact marginals and the likeliest trees."""
    expected = exact.expect(oracles.events(plan, exact.split))
    oracles.assert_frequencies(oracles.events(plan, split), expected, **options)
    best = np.argsort(-exact.probability)[:10]
    same = (oracles.reached_only(plan, split)[:, None] == exact.split[best]).all(axis=-1)
    oracles.assert_frequencies(same, exact.probability[best], **options)


def assert_posterior_matches(plan, draws, exact, tree=0, **options):
    """Compare one tree's splits, and two moments of its prediction for every pattern."""
    assert_trees_match(plan, draws.split[:, tree], exact, **options)
    p = np.exp(oracles.log_leaves(plan, draws, oracles.patterns(plan.features))[:, tree])
    oracles.assert_means(np.stack([p, p**2], axis=1), exact.expect(exact.moments), **options)


def models(classes):
    """Return small models that average trees, by name. They need the features a, b and c."""
    leaf = Leaf(0.8) if classes == 2 else Leaf({0: 0.1, 1: 0.2, 2: 0.7})
    given = Split("b", leaf, Split(None, Learn(), Leaf()))
    prior = {"max_depth": 3, "split_prob": 0.9, "split_decay": 0.5}
    counts = {label: 0.6 + 0.5 * label for label in range(classes)}
    return {
        "tree": Tree(**prior, leaf_prior=counts, feature_prior={"c": 3}),
        "given tree": Tree(**prior, leaf_prior=counts, structure=given),
        "forest": Forest(**prior, leaf_prior=counts, trees=3, feature_prior={"c": 3}),
        "equal forest": Forest(**prior, leaf_prior=counts, trees=2, weights="equal"),
        "given forest": Forest(**prior, leaf_prior=counts, structures=[given, Learn(), leaf]),
        "bagged": BaggedForest(**prior, leaf_prior=counts, trees=3, column_fraction=0.6),
    }
