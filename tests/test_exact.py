"""``pmf.exact`` against the enumeration of every tree."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from tests import oracles
from tests.problems import CASES, NAMES, plan_of

# A table cannot be empty, and its columns' thresholds have a test of their own.
TABLES = [name for name in CASES if name not in ("no rows", "thresholds of a column")]


def frame(X):
    return pd.DataFrame(X, columns=list(NAMES[: X.shape[1]]))


def solve(case):
    """Return the exact posterior and the enumeration, for so few rows that patterns go unseen."""
    seen = ~case.X.all(axis=1)
    X, y = case.X[seen], case.y[seen]
    found = pmf.exact(frame(X).assign(y=y), "y", case.spec)
    return found, oracles.enumerate_trees(case.plan, X, y)


def as_splits(plan, node, place=0):
    """Write a structure as the oracle does."""
    split = np.full(plan.nodes, oracles.UNREACHED)
    if isinstance(node, pmf.Split):
        yes, no = as_splits(plan, node.yes, 2 * place + 1), as_splits(plan, node.no, 2 * place + 2)
        split = np.maximum(yes, no)
    split[place] = NAMES.index(node.column) if isinstance(node, pmf.Split) else plan.features
    return split


def check(case):
    plan, (found, trees) = case.plan, solve(case)
    new = frame(oracles.patterns(plan.features))
    assert found.log_evidence == pytest.approx(trees.log_evidence, abs=1e-8)
    roots = trees.expect(trees.split[:, :1] == np.arange(plan.features))
    np.testing.assert_allclose(found.root_probabilities, roots, atol=1e-9)
    assert list(found.root_probabilities.index) == list(new.columns)
    mean = trees.expect(trees.moments[:, 0])
    np.testing.assert_allclose(found.predict_proba(new), mean, atol=1e-9)

    best = as_splits(plan, found.map_tree)[: plan.branches]
    ((index,),) = np.nonzero((trees.split == best).all(axis=1))
    assert found.map_probability == pytest.approx(trees.probability.max())
    assert found.map_probability == pytest.approx(trees.probability[index])
    if isinstance(found.map_tree, pmf.Split):
        given = pmf.Tree(max_depth=plan.depth, structure=found.map_tree)
        np.testing.assert_allclose(given.predict_proba(new), trees.moments[index, 0])


@pytest.mark.parametrize("name", TABLES)
def test_evidence_roots_predictions_and_the_best_tree_match_enumeration(name):
    check(CASES[name])


@pytest.mark.parametrize("depth", [0, 1, 2])
def test_shallow_trees_match_enumeration(depth):
    case = CASES["three classes"]
    check(case._replace(spec=replace(case.spec, max_depth=depth)))


def test_a_columns_thresholds_share_its_prior():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.integers(3, size=40), "flag": rng.random(40) < 0.5})
    y = ((table["size"] > 0) ^ (rng.random(40) < 0.3)).to_numpy(int)
    spec = pmf.Tree(max_depth=3, leaf_prior=1)
    X = np.c_[table["size"] > 0, table["size"] > 1, table["flag"]]
    expected = oracles.enumerate_trees(plan_of(spec, "xxz"), X, y).log_evidence
    assert pmf.exact(table.assign(y=y), "y", spec).log_evidence == pytest.approx(expected)


@pytest.mark.parametrize("name", ["xor", "partly given", "three classes"])
def test_draws_are_independent_and_match_enumeration(name):
    plan, (found, trees) = CASES[name].plan, solve(CASES[name])
    fit = found.sample(1500, chains=2, random_seed=0)
    p = fit.predict_draws(frame(oracles.patterns(plan.features))).values
    p = p.reshape(-1, *p.shape[2:])
    oracles.assert_means(np.stack([p, p**2], 1), trees.expect(trees.moments), independent=True)
    split = fit.idata.posterior["tree_split"].values.reshape(len(p), -1)
    events, expected = oracles.events(plan, split), trees.expect(oracles.events(plan, trees.split))
    oracles.assert_frequencies(events, expected, independent=True)
    oracles.assert_frequencies(events[::2] & events[1::2], expected**2, independent=True)
    assert fit.diagnostics().converged


def test_the_root_splits_35_times_in_39_in_the_case_worked_by_hand():
    table = {"x": [0, 0, 0, 1, 1, 1], "y": [0, 0, 0, 1, 1, 1]}
    found = pmf.exact(table, "y", pmf.Tree(max_depth=1, split_prob=0.5, leaf_prior=1))
    assert found.root_probabilities.sum() == pytest.approx(35 / 39)
    assert found.log_evidence == pytest.approx(np.log((1 / 140 + 1 / 16) / 2))


@pytest.fixture(scope="module")
def wide():
    X = np.random.default_rng(0).random((30, 150)) < 0.5
    return pd.DataFrame(X).add_prefix("x").assign(y=X[:, 0] ^ X[:, 1])


def suggested_depth(table):
    with pytest.raises(pmf.InputError, match="out of reach at depth 8") as refusal:
        pmf.exact(table, "y", pmf.Tree(max_depth=8))
    return int(re.search(r"max_depth=(\d) would do", str(refusal.value))[1])


def test_a_refusal_names_the_greatest_depth_that_would_do(wide):
    with pytest.raises(pmf.InputError, match="out of reach"):
        pmf.exact(wide, "y", pmf.Tree(max_depth=suggested_depth(wide) + 1))


@pytest.mark.slow
def test_the_depth_that_a_refusal_names_works(wide):
    found = pmf.exact(wide, "y", pmf.Tree(max_depth=suggested_depth(wide)))
    assert set(found.root_probabilities.nlargest(2).index) == {"x0", "x1"}


def test_a_forest_is_refused(wide):
    with pytest.raises(pmf.InputError, match="one Tree"):
        pmf.exact(wide, "y", pmf.Forest())


def test_given_leaves_that_rule_out_a_label_are_refused(wide):
    spec = pmf.Tree(structure=pmf.Split("x0", pmf.Leaf(1.0), pmf.Leaf()))
    with pytest.raises(pmf.InputError, match="impossible"):
        pmf.exact(wide, "y", spec)


def test_a_number_has_no_classes_whether_exact_or_sampled():
    table = {"a": [0, 0, 1, 1], "y": [0.5, 1.5, 4, 5]}
    exact = pmf.exact(table, "y", pmf.Tree(max_depth=1), family="normal")
    for posterior in exact, exact.sample(2):
        for ask in (lambda p: p.classes), (lambda p: p.predict_proba(table)):
            with pytest.raises(pmf.InputError, match="normal family, which has no classes"):
                ask(posterior)
