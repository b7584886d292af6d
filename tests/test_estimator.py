"""``pmf.Classifier`` and ``pmf.Regressor`` in scikit-learn's own machinery."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import pymc_forest as pmf
from tests.workflow import SPECS, assert_same_draws, example, fitted, run_python

pytestmark = pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")

INBOX, PENGUINS = example("inbox"), example("penguins")
X, Y = INBOX.drop(columns="replied"), INBOX["replied"]


def quick(model=SPECS["tree"], **options):
    options = {"draws": 30, "tune": 30, "chains": 2, "sweeps": 1, "random_state": 1} | options
    return pmf.Classifier(model, **options)


@pytest.fixture(scope="module")
def classifier():
    return quick().fit(X, Y)


def other_random_numbers(estimator):
    """A tree draws the same for weighted and repeated rows. A forest's draws are only as good."""
    reason = "the two fits have one posterior, but draw it with other random numbers"
    forest = not isinstance(estimator.model, pmf.Tree)
    return {"check_sample_weight_equivalence_on_dense_data": reason} if forest else {}


SHORT = {"draws": 20, "tune": 20, "chains": 1, "sweeps": 1, "random_state": 1}


# scikit-learn itself skips the array API check unless SCIPY_ARRAY_API is set.
@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
@parametrize_with_checks(
    [quick(**SHORT), pmf.Regressor(pmf.ProductForest(trees=20), **SHORT)],
    expected_failed_checks=other_random_numbers,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.slow
def test_a_regressor_takes_an_exposure_and_sample_weights():
    rows = pd.DataFrame({"a": [0, 0, 1, 1], "years": [1, 3, 2, 2]})
    regressor = pmf.Regressor(pmf.Tree(), family="poisson", exposure="years", **SHORT)
    regressor.fit(rows, [1, 5, 20, 0], sample_weight=[1000, 1000, 3000, 1000])
    np.testing.assert_allclose(regressor.predict(rows), [1.5, 4.5, 15, 15], rtol=0.02)


def test_it_holds_the_fit_that_pmf_fit_makes(classifier):
    assert_same_draws(classifier.fit_, fitted("tree"))
    assert classifier.fit_.target == "replied"
    np.testing.assert_array_equal(classifier.predict_proba(X), fitted("tree").predict_proba(X))


@pytest.mark.parametrize(
    ("labels", "positive"),
    [(["not fraud", "fraud"], None), (["b", "a"], "a"), ([7, -1], -1), ([True, False], False)],
)
def test_probabilities_follow_the_sorted_classes_whichever_is_positive(labels, positive):
    y = np.array(labels)[X["to_line"]]
    found = quick(positive=positive).fit(X, y)
    assert found.fit_.classes == labels
    assert found.classes_.tolist() == sorted(labels)
    assert found.predict(X).tolist() == y.tolist()
    np.testing.assert_allclose(found.predict_proba(X)[:, 0], X["to_line"], atol=0.05)


def test_a_frames_columns_are_matched_by_name(classifier):
    np.testing.assert_array_equal(
        classifier.predict_proba(INBOX.iloc[:, ::-1]), classifier.predict_proba(X)
    )
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_array_equal(classifier.predict(X.to_numpy()), classifier.predict(X))


def test_labels_go_by_position_and_never_hide_a_column():
    frame = X.rename(columns={"to_line": "replied"}).set_axis([0, 1, 2] * 100)
    found = quick().fit(frame, Y.set_axis(Y.index[::-1]))
    assert_same_draws(found.fit_, fitted("tree"))


@pytest.mark.parametrize("labels", [["yes", "Yes", "no"], ["cat", "dog", ""], ["a", "b", None]])
def test_labels_that_would_be_merged_or_dropped_are_refused(labels):
    with pytest.raises(pmf.InputError, match="label"):
        quick().fit(X, labels * 100)


@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
def test_a_class_without_weight_gets_no_probability_from_one_that_is_spelled_like_it():
    y = np.array(["Cat", "cat", "dog"] * 100)
    found = quick().fit(X, y, sample_weight=y != "Cat").predict_proba(X)
    assert not found[:, 0].any()
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_a_regressors_default_model_and_tags_follow_its_family():
    assert pmf.Regressor().set_params(model__trees=2).model == pmf.ProductForest(trees=2)
    for family, positive in {"normal": False, "poisson": True}.items():
        assert get_tags(pmf.Regressor(family=family)).target_tags.positive_only == positive


def test_a_models_arguments_are_parameters():
    model = pmf.Tree(max_depth=2, leaf_prior=1)
    changed = clone(quick(model)).set_params(model__max_depth=4, draws=7)
    assert (changed.model, changed.draws) == (pmf.Tree(max_depth=4, leaf_prior=1), 7)
    assert changed.get_params()["model__max_depth"] == 4
    assert pmf.Classifier().set_params(model__trees=2).model == pmf.Forest(trees=2)
    assert changed.set_params(model__trees=2, model=pmf.Forest()).model == pmf.Forest(trees=2)
    with pytest.raises(ValueError, match="no parameter 'depth'"):
        changed.set_params(model__depth=1)


def test_it_pickles(classifier):
    again = pickle.loads(pickle.dumps(classifier))
    np.testing.assert_array_equal(again.predict_proba(X), classifier.predict_proba(X))


def test_a_grid_search_through_a_pipeline_finds_the_depth_of_xor():
    a, b = np.random.default_rng(0).integers(2, size=(2, 120))
    grid = {"classifier__model__max_depth": [1, 2]}
    search = GridSearchCV(make_pipeline(StandardScaler(), quick(chains=1)), grid, cv=2)
    search.fit(pd.DataFrame({"a": a, "b": b}), a ^ b)
    assert search.best_estimator_[-1].fit_.spec.max_depth == 2
    assert search.best_score_ == 1


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_forest.DataWarning")
def test_text_and_missing_values_cross_validate_alike_in_two_jobs():
    task = quick(), PENGUINS.drop(columns="species"), PENGUINS["species"]
    assert task[1].isna().any(axis=None)
    scores = cross_val_score(*task, cv=2, n_jobs=2, error_score="raise")
    np.testing.assert_array_equal(scores, cross_val_score(*task, cv=2))
    assert scores.min() > 0.85


@pytest.mark.slow
def test_without_scikit_learn_only_the_classifier_is_missing():
    script = """
import sys
sys.modules["sklearn"] = None
from pymc_forest import *
try:
    from pymc_forest import Classifier
except ImportError as error:
    print(error)
"""
    assert "needs scikit-learn" in run_python("-c", script).stdout
