"""Descriptions are values, and say what their documentation says."""

import json
import pickle
from dataclasses import FrozenInstanceError

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import pymc_forest as pmf
from pymc_forest import BaggedForest, Forest, Leaf, Learn, ProductForest, Split, Tree
from pymc_forest.features.conditions import Features
from pymc_forest.specs.catalogue import spec_from_dict, spec_to_dict
from pymc_forest.specs.problem import Problem
from tests.problems import plan_of

EVERY_QUESTION = Split(
    "age",
    above=np.float64(30.5),
    yes=Split("city", equals=("Oslo", "Lima"), yes=Leaf(0.25), no=Split(None, Leaf(), Learn())),
    no=Split(
        "pay",
        missing=True,
        yes=Leaf({0: 0.5, 1: 0.5}),
        no=Split("n", Leaf(), Leaf(), between=[1, 2]),
    ),
)
SPECS = [
    Tree(),
    Tree(max_depth=np.int64(3), structure=EVERY_QUESTION),
    Tree(feature_prior={"a": 2, "b": 0}, leaf_prior={np.int64(0): 1, np.int64(1): 3}),
    Tree(feature_prior=np.array([1, 2]), leaf_prior={"no": 1, "yes": 2}),
    Tree(leaf_prior={False: 1, True: 2}, structure=Leaf()),
    Forest(),
    Forest(structures=[EVERY_QUESTION, Learn()], weights="equal"),
    BaggedForest(trees=3, row_fraction=0.5),
    ProductForest(trees=7, feature_prior=[1, 0]),
]


@pytest.mark.parametrize("spec", SPECS, ids=range(len(SPECS)))
def test_a_description_survives_pickle_json_and_its_own_repr(spec):
    copies = [
        pickle.loads(pickle.dumps(spec)),
        spec_from_dict(json.loads(json.dumps(spec_to_dict(spec)))),
        eval(repr(spec), {name: getattr(pmf, name) for name in pmf.__all__}),
    ]
    assert copies == [spec] * 3
    assert {hash(copy) for copy in copies} == {hash(spec)}
    assert SPECS.count(spec) == 1


def test_a_description_cannot_be_changed_even_through_its_arguments():
    weights = {"a": 2}
    spec = Tree(feature_prior=weights)
    weights["a"] = 3
    assert spec.feature_prior == {"a": 2}
    with pytest.raises(FrozenInstanceError):
        spec.max_depth = 2
    with pytest.raises(TypeError):
        spec.feature_prior["a"] = 3


def test_a_node_splits_less_often_the_deeper_it_is():
    plan = plan_of(Tree(max_depth=2, split_prob=0.8, split_decay=2), "ab")
    np.testing.assert_allclose(1 - plan.stop, [[0.8, 0.2, 0.2, 0, 0, 0, 0]])


def test_a_columns_weight_is_shared_among_its_features():
    np.testing.assert_allclose(plan_of(Tree(), "xxz").feature, [[0.25, 0.25, 0.5]])
    plan = plan_of(Tree(feature_prior={"x": 3, "w": 0}), "xxzw")
    np.testing.assert_allclose(plan.feature, [[0.375, 0.375, 0.25, 0]])


@pytest.mark.parametrize("label", [1.0, " a ", pd.Timestamp("2024-01-31")])
def test_feature_prior_names_a_column_by_the_tables_own_label(label):
    binarizer = pmf.Binarizer().fit(pd.DataFrame({label: [0, 1, 1], "b": [1, 1, 0]}))
    plan = Tree(feature_prior={label: 3})._plan(Problem.described(binarizer, 2, None))
    assert plan.feature.tolist() == [[0.75, 0.25]]


def test_pseudo_counts_follow_the_classes_or_else_the_base_rate():
    assert plan_of(Tree(leaf_prior={1: 3, 0: 2}), "a").leaf_prior.tolist() == [2, 3]
    assert plan_of(Tree(leaf_prior=1), "a", 3).leaf_prior.tolist() == [1, 1, 1]
    alpha = plan_of(Tree(), "a", base_rate=0.2).leaf_prior
    np.testing.assert_allclose(alpha / alpha.sum(), [0.8, 0.2])


def test_a_structure_changes_only_the_priors_of_its_own_nodes():
    structure = Split("b", yes=Split(None, Leaf(0.9), Leaf()), no=Learn())
    plan = plan_of(Tree(max_depth=3, split_prob=0.6, split_decay=0, structure=structure), "ab")
    np.testing.assert_allclose(plan.stop[0, :7], [0, 0, 0.4, 1, 1, 0.4, 0.4])
    assert plan.given[0].tolist() == [1] + [-1] * 14
    np.testing.assert_allclose(plan.fixed[0, 3], 0.9)
    assert np.isnan(np.delete(plan.fixed[0], 3, axis=0)).all()


def test_each_bagged_tree_sees_its_share_of_rows_and_of_whole_columns():
    plan = plan_of(BaggedForest(trees=20, row_fraction=0.4, column_fraction=0.5), "xxyzw", rows=50)
    assert (plan.in_bag.sum(axis=1) == 20).all()
    assert len(np.unique(plan.in_bag, axis=0)) == 20
    assert (plan.feature[:, 0] == plan.feature[:, 1]).all()
    assert ((plan.feature[:, 1:] > 0).sum(axis=1) == 2).all()
    np.testing.assert_allclose(plan.feature.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tree(max_depth=-1), "max_depth"),
        (lambda: Tree(split_prob=1.5), "split_prob"),
        (lambda: Tree(leaf_prior=0), "leaf_prior"),
        (lambda: Tree(feature_prior={"a": -1}), r"feature_prior\['a'\]"),
        (lambda: Tree(max_depth=2, structure=EVERY_QUESTION), "3 deep"),
        (lambda: Tree(structure='{"column": "a", "yes": {"leaf": 1}}'), "the root"),
        (lambda: Tree(structure="{not json"), "JSON"),
        (lambda: Forest(weights="uniform"), "weights"),
        (lambda: Forest(trees=2, weights=np.array([0.5, 0.5])), "weights"),
        (lambda: Forest(trees=np.array([2, 3]), structures=[Learn()]), "trees must be a whole"),
        (lambda: Forest(trees=3, structures=[Learn()]), "1 structures"),
        (lambda: BaggedForest(row_fraction=0), "row_fraction"),
        (lambda: ProductForest(trees=0), "trees"),
        (lambda: Leaf(float("inf")), "finite, not inf"),
        (lambda: Leaf({"a": 0.5, "b": 0.6}), "sum to 1"),
        (lambda: Split("a", 0.3, Leaf()), "yes side"),
        (lambda: Split("a", Leaf(), Leaf(), above=1, missing=True), "one condition"),
        (lambda: Split(None, Leaf(), Leaf(), above=1), "learned question"),
    ],
)
def test_a_bad_argument_is_named(make, message):
    with pytest.raises(pmf.InputError, match=message):
        make()


@pytest.mark.parametrize("missing", ["false", "true", 1, None])
def test_missing_is_true_or_false(missing):
    node = {"column": "a", "yes": {"leaf": 0.9}, "no": {"leaf": 0.1}}
    with pytest.raises(pmf.InputError, match=f"missing={missing!r}. Give True or False"):
        Tree(structure=json.dumps(node | {"missing": missing}))
    plain = Tree(structure=json.dumps(node | {"missing": False}))
    assert plain.structure == Split("a", Leaf(0.9), Leaf(0.1))


X = pd.DataFrame({"a": [0, 1, 1], "b": [1, 1, 0]})
UNKNOWN = Tree(structure=Split("colour", Leaf(), Leaf()))


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        (UNKNOWN, {}, "'colour'.*'a', 'b'"),
        (Tree(feature_prior={"colour": 2}), {}, "'colour'"),
        (Tree(feature_prior=[1, 2, 3]), {}, "3 weights for 2 columns"),
        (Tree(feature_prior=[0, 0]), {}, "every column"),
        (Tree(leaf_prior={0: 1}), {}, "no value for 1"),
        (Tree(structure=Leaf(0.5)), {"classes": 3}, "mapping"),
        (Tree(), {"features": ["a"]}, r"needs \(rows, 1\)"),
        (Tree(), {"features": ["a", "a"]}, "its own name"),
        (Tree(), {"base_rate": [0.5, 0.6]}, "sum to 1"),
        (ProductForest(), {"offset": np.zeros(4)}, "offset has shape"),
        (ProductForest(), {"offset": np.zeros(3), "classes": 3}, "offset has shape"),
        (BaggedForest(), {}, "no prior"),
    ],
)
def test_prior_refuses_what_does_not_fit_and_leaves_the_model_as_it_was(spec, options, message):
    with pm.Model() as model, pytest.raises(pmf.InputError, match=message):
        spec.prior("t", X, **options)
    assert not model.named_vars


@pytest.mark.parametrize(("column", "above", "name"), [("x", 0.1, "x > 0.15"), ("n", 7, "n ≥ 8")])
def test_a_threshold_finds_the_feature_that_parts_the_rows_alike(column, above, name):
    binarizer = pmf.Binarizer().fit({"x": [0.1, 0.2, 0.3], "n": [6, 7, 8]})
    spec, names = (
        Tree(structure=Split(column, Leaf(), Leaf(), above=above)),
        binarizer.features.names,
    )
    for features in [binarizer, Features(names, names)][: 1 + (column == "n")]:
        assert names[spec._plan(Problem.described(features, 2, None)).given[0, 0]] == name


def test_a_structure_that_names_an_unknown_column_is_refused_everywhere():
    table = X.assign(y=[0, 1, 0])
    for use in (pmf.fit, pmf.exact):
        with pytest.raises(pmf.InputError, match="'colour'"):
            use(table, "y", UNKNOWN)
    with pytest.raises(pmf.InputError, match="'colour'"):
        Tree(structure=Split("colour", Leaf(0.1), Leaf(0.2))).predict_proba(table)


def test_a_series_counts_by_its_labels_and_not_by_its_order():
    weights = pd.Series({"b": 5, "a": 0})
    assert plan_of(Tree(feature_prior=weights), "ab").feature.tolist() == [[0, 1]]
    assert Tree(leaf_prior=pd.Series({1: 3, 0: 2})) == Tree(leaf_prior={0: 2, 1: 3})
    rates = pd.Series([1, 1, 1, 0]).value_counts(normalize=True)
    assert Problem.described(Features(("a",), ("a",)), 2, rates).centre.tolist() == [0.25, 0.75]
    with pm.Model(), pytest.raises(pmf.InputError, match="labelled 'yes', 'no'"):
        Tree().prior("t", np.eye(2), base_rate=rates.set_axis(["yes", "no"]))
    with pytest.raises(pmf.InputError, match="'a' twice"):
        Tree(feature_prior=weights.set_axis(["a", "a"]))


def test_a_product_forest_leaves_its_number_of_trees_open_unless_given():
    assert ProductForest().trees is None
    assert plan_of(ProductForest(trees=7), "ab", 3).trees_of_parts.tolist() == [7, 7, 7]
