import itertools
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_forest as pmf
from pymc_forest import Leaf, Split
from pymc_forest.report.trees import TopTrees
from tests.analysis.given import given_fit, independent, learned_fit, simulated
from tests.workflow import example, fitted


def best(structure, table=None, **options):
    model = pmf.Tree(structure=structure, leaf_prior=1)
    return independent(simulated() if table is None else table, model, 2, **options).top_trees()[0]


def test_probabilities_are_the_shares_of_draws_that_group_the_rows_alike():
    fit, table = fitted("tree"), example("inbox")
    # Rows share a leaf just when they share a drawn probability.
    draws = fit.predict_draws(table).sel(label=1).values.reshape(-1, len(table))
    groups = Counter(tuple(pd.factorize(draw)[0]) for draw in draws)
    top = fit.top_trees(1000)
    assert len(top) == len(groups)
    for tree in top:
        p = pmf.Tree(structure=tree.frozen_structure).predict_proba(table)[1]
        if p.nunique() == len(tree.leaves):  # else two leaves have the same mean
            assert tree.probability == groups[tuple(pd.factorize(p)[0])] / len(draws)
    assert [tree.probability for tree in top] == [n / len(draws) for _, n in groups.most_common()]


def test_either_order_of_xor_and_a_duplicate_column_count_as_one_tree():
    table = pd.DataFrame([*itertools.product([0, 1], repeat=2)] * 30, columns=["a", "b"])
    table = table.assign(copy=table["a"], y=table["a"] ^ table["b"])
    top = independent(table, pmf.Tree(max_depth=3)).top_trees()
    assert [tree.probability for tree in top] == [1]
    assert top.stands_out
    assert list(top[0].leaves["rows"]) == [30] * 4


def test_noise_has_no_tree_that_stands_out():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(2, size=(40, 9)), columns=list("abcdefghy"))
    top = independent(table, pmf.Tree(max_depth=3)).top_trees(2)
    assert not top.stands_out
    assert "No tree stands out" in repr(top)


def test_a_leaf_shows_its_beta_posterior_and_an_empty_split_is_folded():
    tree = best(Split("a", Split("a", Leaf(), Leaf()), Leaf(0.25)))
    y = simulated().query("a == 1")["y"]
    beta = stats.beta(1 + y.sum(), 1 + (1 - y).sum())
    assert list(tree.leaves.index) == ["a", "not a"]
    np.testing.assert_allclose(tree.leaves.loc["a"], [len(y), 1, beta.mean(), *beta.interval(0.9)])
    assert tree.rules().splitlines()[1] == f"if not a: P(y = 1) = 0.25 (given; {600 - len(y)} rows)"
    assert tree.structure == Split("a", Leaf(), Leaf({0: 0.75, 1: 0.25}))


def test_a_leaf_leads_with_what_all_trees_say_of_its_rows():
    fit, table = fitted("tree"), example("inbox")
    tree, draws = fit.top_trees()[0], fit.predict_draws(table).sel(label=1)
    alone = pmf.Tree(structure=tree.frozen_structure).predict_proba(table)[1]
    leaves = tree.leaves.set_index("rows")
    assert tree.probability < 1
    for mean, rows in alone.groupby(alone).groups.items():
        own = draws.sel(row=rows).mean("row")
        expected = [own.mean(), *own.quantile([0.05, 0.95])]
        np.testing.assert_allclose(leaves.loc[len(rows), "probability":].astype(float), expected)
        [line] = [line for line in repr(tree).splitlines() if f" {len(rows)}  " in line]
        assert float(line.partition("(")[0].split()[-1]) == pytest.approx(mean, abs=0.005)


def test_of_two_levels_a_rule_names_the_one_that_holds():
    table = simulated().assign(sex=lambda t: np.where(t["a"], "male", "female"))
    tree = best(Split("sex", Leaf(), Leaf(), equals="female"), table)
    assert sorted(tree.leaves.index) == ["sex = female", "sex = male"]


def test_a_rule_keeps_only_the_tightest_bounds_and_says_where_missing_goes():
    table = simulated().assign(size=lambda t: t["size"].where(t.index > 20))
    upper, lower = (Split("size", Leaf(), Leaf(), above=cut) for cut in (70, 20))
    assert list(best(Split("size", upper, lower, above=40), table).leaves.index) == [
        "size > 70",
        "40 < size ≤ 70",
        "20 < size ≤ 40",
        "size ≤ 20 or missing",
    ]


@pytest.mark.filterwarnings("ignore:Missing values where none")
@pytest.mark.parametrize(("name", "target"), [("inbox", "replied"), ("penguins", "species")])
def test_an_exported_tree_comes_back_with_leaves_learned_or_frozen(name, target):
    table, tree = example(name), fitted("tree", name).top_trees()[0]
    refit = independent(table, pmf.Tree(structure=tree.to_json()), 1, target)
    pd.testing.assert_series_equal(refit.top_trees()[0].leaves["rows"], tree.leaves["rows"])
    frozen = pmf.Tree(structure=tree.to_json(frozen=True)).predict_proba(table)
    exact = pmf.exact(table, target, pmf.Tree(structure=tree.structure)).predict_proba(table)
    pd.testing.assert_frame_equal(frozen, exact)


def test_a_frozen_tree_keeps_its_meaning_under_another_positive_class():
    shape = Split("a", Leaf(), Leaf())
    frozen = best(shape, positive=0).frozen_structure
    np.testing.assert_allclose(
        best(frozen).leaves["probability"], best(shape).leaves["probability"]
    )


def test_a_forest_has_no_top_tree_and_k_is_checked():
    with pytest.raises(pmf.InputError, match="no best tree"):
        fitted("forest").top_trees()
    with pytest.raises(pmf.InputError, match="k must be"):
        learned_fit().top_trees(0)


def test_the_summary_of_a_tree_shows_its_leaves_in_the_tables_words():
    rows = simulated().groupby(["a", "b"]).size()
    lines = [line.split() for line in str(given_fit().summary()).splitlines()]
    assert ["│", "└─", "not", "b", str(rows[1, 0]), "0.50", "given"] in lines
    assert "The positive class is y = 1" in str(given_fit().summary())


@pytest.mark.parametrize("model", ["forest", "bagged", "product"])
def test_the_summary_of_a_forest_says_what_it_uses_and_whether_it_converged(model):
    fit = fitted(model)
    text, use = " ".join(str(fit.summary()).split()), fit.importance().loc["to_line"]
    # Beside a sum's lines, what its trees ask about would mislead.
    assert (f" to_line {use['use']:.2f} {use['prior_use']:.2f}" in text) == (model != "product")
    assert ("call importance()" in text) == (model == "product")
    assert fit.diagnostics().message in text
    assert ("Out of bag" in text) == (model == "bagged")


@pytest.mark.parametrize(("copies", "named"), [(1, False), (4, False), (5, True)])
def test_a_tree_can_leave_out_what_stands_for_under_five_rows(copies, named):
    roles = ["clerk"] * 20 + ["driver"] * 20 + ["director"]
    table = pd.DataFrame({"role": roles, "y": [0] * 20 + [1] * 21, "n": [1] * 40 + [copies]})
    rest = Split("role", equals="clerk", yes=Leaf(), no=Leaf())
    model = pmf.Tree(structure=Split("role", equals="director", yes=Leaf(), no=rest))
    top = TopTrees(independent(table, model, 20, row_weights="n")._record, 1, 0.9, least_rows=5)
    assert ("director" in repr(top) + top[0].rules()) == named
    assert ("left out" in top.message) != named
    assert top[0].leaves["rows"].tolist() == ([5, 20, 20] if named else [20, 20 + copies])
