"""Which step ``pm.sample`` picks for a tree in someone's own model, and on which data."""

import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.model.fgraph import clone_model
from pymc.model.transform.optimization import freeze_dims_and_data

import pymc_forest as pmf
from tests import oracles

X = np.tile(oracles.patterns(2), (10, 1))
A, B = X.T.astype(int)
STUMP = pmf.Tree(max_depth=1, leaf_prior=1)


def sample(model, draws=3, **options):
    """Return the result, and the messages of the sampler's warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", pmf.SamplerWarning)
        idata = pm.sample(
            draws,
            **{"tune": 3, "chains": 1, "cores": 1, "random_seed": 0, "quiet": True} | options,
            compute_convergence_checks=False,
            compile_kwargs={"mode": "FAST_COMPILE"},
            model=model,
        )
    return idata, [str(w.message) for w in caught if w.category is pmf.SamplerWarning]


def fast_roots(model, *names):
    """Sample by the fast step, and return the features that each tree had at its root."""
    idata, notices = sample(model)
    assert notices == []
    assert "total_log_likelihood" in idata.sample_stats
    assert "subtrees_accepted" not in idata.sample_stats
    return [set(idata.posterior[f"{name}_split"].values.ravel()) for name in names]


def standard(spec=STUMP, **options):
    with pm.Model(**options) as model:
        p = spec.prior("t", pm.Data("X", X))
        pm.Bernoulli("y", p=p, observed=pm.Data("labels", B))
    return model


@pytest.mark.parametrize("copy", [lambda m: m, clone_model, freeze_dims_and_data, pm.Model.copy])
def test_a_model_and_its_copies_get_the_fast_step(copy):
    assert fast_roots(copy(standard()), "t") == [{1}]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("spec", [STUMP, pmf.Forest(trees=2), pmf.ProductForest(trees=2)], ids=repr)
@pytest.mark.parametrize("copy", [lambda m: m, freeze_dims_and_data])
def test_every_model_gets_the_fast_step_through_a_deterministic(spec, classes, copy):
    y, label = np.arange(len(X)) // 3 % classes, pm.Bernoulli if classes == 2 else pm.Categorical
    with pm.Model(coords={"row": range(len(X))}) as model:
        p = spec.prior("t", pm.Data("X", X, dims=("row", "feature")), classes=classes)
        label("y", p=pm.Deterministic("p", p), observed=y, dims="row")
    idata, notices = sample(copy(model))
    p = idata.posterior["p"].values[0]
    own = np.where(y, p, 1 - p) if classes == 2 else p[:, np.arange(len(y)), y]
    assert notices == []
    np.testing.assert_allclose(
        idata.sample_stats["total_log_likelihood"][0], np.log(own).sum(axis=1)
    )


@pytest.mark.parametrize("classes", [2, pytest.param(3, marks=pytest.mark.slow)])
@pytest.mark.parametrize("per_row", [False, True])
def test_the_fast_step_follows_an_offset_that_another_step_samples(classes, per_row):
    y, label = np.arange(len(X)) // 3 % classes, pm.Bernoulli if classes == 2 else pm.Categorical
    with pm.Model() as model:
        effect = pm.Normal("effect")
        design = np.random.default_rng(0).normal(size=len(X) if classes == 2 else (len(X), 3))
        offset = effect * design if per_row else effect
        p = pmf.ProductForest(trees=2).prior("t", X, classes=classes, offset=offset)
        label("y", p=pm.Deterministic("p", p), observed=y)
        walk = pm.Metropolis([effect], scaling=0.2, compile_kwargs={"mode": "FAST_COMPILE"})
    idata, notices = sample(model, 10, step=walk)  # a given step runs first
    p = idata.posterior["p"].values[0]
    own = np.where(y, p, 1 - p) if classes == 2 else p[:, np.arange(len(y)), y]
    assert notices == []
    assert idata.posterior["effect"].std() > 0
    np.testing.assert_allclose(
        idata.sample_stats["total_log_likelihood"][0], np.log(own).sum(axis=1)
    )


def test_two_trees_in_one_model_each_learn_their_own_labels():
    with pm.Model() as model:
        pm.Bernoulli("a", p=STUMP.prior("first", X), observed=A)
        pm.Bernoulli("b", p=STUMP.prior("second", X), observed=B)
    assert fast_roots(model, "first", "second") == [{0}, {1}]


def test_nested_models_may_reuse_a_name_for_trees_of_different_sizes():
    with pm.Model() as model:
        with pm.Model("left"):
            pm.Bernoulli("y", p=STUMP.prior("t", X), observed=A)
        with pm.Model("right"):
            pm.Bernoulli("y", p=pmf.Tree(max_depth=2).prior("t", X), observed=B)
    left, right = fast_roots(model, "left::t", "right::t")
    assert left == {0}
    assert 1 in right


def test_data_are_read_when_sampling_starts():
    model = standard()
    assert fast_roots(model, "t") == [{1}]
    pm.set_data({"labels": A}, model=model)
    assert fast_roots(model, "t") == [{0}]
    pm.set_data({"X": X[:30, ::-1], "labels": A[:30]}, model=model)
    assert fast_roots(model, "t") == [{1}]


def test_data_set_by_do_and_observe_are_used():
    assert fast_roots(pm.do(standard(), {"X": X[:, ::-1]}), "t") == [{0}]
    with pm.Model() as model:
        pm.Bernoulli("y", p=STUMP.prior("t", X))
    assert fast_roots(pm.observe(model, {"y": B}), "t") == [{1}]


def test_fixing_a_trees_splits_by_do_leaves_its_leaves_to_pymc():
    idata, (notice,) = sample(pm.do(standard(), {"t_split": np.array([1], np.int16)}), 20, tune=30)
    assert "split variable is fixed" in notice
    _, yes, no = idata.posterior["t_leaf"].mean(("chain", "draw"))
    assert no < 0.2 < 0.8 < yes


def label_noise():
    pm.Bernoulli("y", p=0.1 + 0.8 * STUMP.prior("t", X), observed=B)


def a_shifted_tree():
    pm.Bernoulli("y", p=STUMP.prior("t", X) + pt.as_tensor(np.full(len(X), 1e-9)), observed=B)


def potential():
    pm.Bernoulli("y", p=(p := STUMP.prior("t", X)), observed=B)
    pm.Potential("penalty", -p.sum())


def imputed_labels():
    pm.Bernoulli("y", p=STUMP.prior("t", X), observed=np.ma.array(B, mask=np.arange(len(B)) < 2))


def binomial():
    pm.Binomial("y", n=3, p=STUMP.prior("t", X), observed=3 * B)


def random_features():
    features = pm.Bernoulli("features", p=np.where(X[:4], 0.9, 0.1))
    pm.Bernoulli("y", p=STUMP.prior("t", features), observed=B[:4])


def reordered_rows():
    pm.Bernoulli("y", p=STUMP.prior("t", X)[::-1], observed=B)


def repeated_labels():
    pm.Bernoulli("y", p=STUMP.prior("t", X), observed=np.stack([B, B]))


def log_odds():
    pm.Bernoulli("y", logit_p=STUMP.prior("t", X), observed=B)


def two_trees_multiplied():
    pm.Bernoulli("y", p=STUMP.prior("t", X) * STUMP.prior("u", X), observed=A & B)


def a_shift_after_the_link():
    p = pmf.ProductForest(trees=2, max_depth=1).prior("t", X)
    pm.Bernoulli("y", p=pt.sigmoid(p + 1.0), observed=B)


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (label_noise, "output is changed"),
        (a_shifted_tree, "output is changed"),
        (potential, "y, penalty"),
        (imputed_labels, "y_unobserved"),
        (binomial, "not an observed Bernoulli"),
        (random_features, "features are random"),
        (reordered_rows, "output is changed"),
        (repeated_labels, "y"),
        (log_odds, "output is changed"),
        (two_trees_multiplied, "'u'"),
        pytest.param(a_shift_after_the_link, "output is changed", marks=pytest.mark.slow),
    ],
)
def test_any_other_use_gets_the_general_step_and_one_warning_that_says_why(build, reason):
    with pm.Model() as model:
        build()
    idata, (notice,) = sample(model, 1, tune=0, chains=2)
    assert reason in notice
    assert "subtrees_accepted" in idata.sample_stats
    assert "total_log_likelihood" not in idata.sample_stats


@pytest.mark.parametrize("value", [2, 0.5, -1, np.nan])
def test_a_feature_other_than_0_or_1_is_refused(value):
    wrong = X.astype(object)
    wrong[3, 1] = value
    with pm.Model(), pytest.raises(pmf.InputError, match=f"only 0 and 1.*{value}"):
        STUMP.prior("t", wrong)


@pytest.mark.parametrize("noise", [False, True])
def test_a_feature_other_than_0_or_1_is_refused_after_set_data(noise):
    with pm.Model() as model:
        p = STUMP.prior("t", pm.Data("X", X.astype(float)))
        pm.Bernoulli("y", p=0.9 * p if noise else p, observed=B)
        pm.set_data({"X": 2.0 * X})
        with pytest.raises(pmf.InputError, match=r"0 (and|or) 1"):
            sample(model)
        with pytest.raises(pmf.InputError, match="0 or 1"):
            pm.sample_prior_predictive(1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"X": X[:8]}, "X has 8 rows"),
        ({"X": X[:, :1]}, r"needs \(rows, 2\)"),
        ({"labels": 2 * B}, "y holds 2"),
    ],
)
def test_data_that_no_longer_fit_the_tree_are_refused(data, message):
    model = standard()
    pm.set_data(data, model=model)
    with pytest.raises(pmf.InputError, match=message):
        sample(model)


def test_another_number_of_columns_is_refused_in_prediction_too():
    with standard():
        pm.set_data({"X": np.c_[X, X]})
        with pytest.raises(pmf.InputError, match="column"):
            pm.sample_prior_predictive(1)
