import arviz as az
import numpy as np
import pytest
import xarray as xr

import pymc_forest as pmf
from pymc_forest.posterior import predict
from tests.analysis.given import given_fit, independent, learned_fit, simulated
from tests.workflow import assert_same_loo, example, fitted

pytestmark = pytest.mark.filterwarnings("ignore:.*Pareto")
STUMP = pmf.Tree(max_depth=1)


def test_loo_is_arvizs_whatever_the_blocks(monkeypatch):
    monkeypatch.setattr(predict, "_BLOCK_ROWS", 64)
    fit, table = fitted("tree"), example("inbox")
    ours = fit.loo()
    labels = xr.DataArray(table["replied"].to_numpy(), dims="row")
    own = fit.predict_draws(table).sel(label=labels, drop=True)
    fit.idata["log_likelihood"] = np.log(own).to_dataset(name="y")
    assert_same_loo(ours, az.loo(fit.idata, pointwise=True))


def test_idata_has_the_pointwise_group_and_computes_it_only_when_it_is_read(monkeypatch):
    fit = fitted("forest")
    with monkeypatch.context() as patch:
        patch.setattr(predict.Predictor, "log_likelihoods", None)
        assert "log_likelihood" in repr(fit.idata)
        az.summary(fit.idata, var_names=fit.var_names, kind="stats")
        lazy = fit.idata.log_likelihood["y"]
    some, one = lazy[1, 3:9:2, [7, 2]].values, lazy[0, 0, -1].item()
    assert_same_loo(fit.loo(), az.loo(fit.idata, pointwise=True))
    np.testing.assert_array_equal(some, lazy.values[1, 3:9:2][:, [7, 2]])
    assert one == lazy.values[0, 0, -1]


def test_arviz_refuses_the_loo_of_a_bagged_forest():
    with pytest.raises((TypeError, IndexError, ValueError, KeyError)):
        az.loo(fitted("bagged").idata)


def test_a_tail_that_cannot_be_fitted_is_the_worst_k_and_not_the_best():
    stump = pmf.Split(None, pmf.Leaf(0.52), pmf.Leaf(0.48))  # so a row's likelihood has two values
    noise = simulated(40).assign(y=[0, 1] * 20)
    with pytest.warns(UserWarning, match="Pareto k"):
        result = independent(noise, pmf.Tree(structure=stump)).loo()
    assert np.isinf(result.pareto_k).any()
    assert not (result.pareto_k == 0).any()


def test_loo_of_a_known_shape_is_the_beta_posterior_without_that_row():
    table = simulated(200)
    model = pmf.Tree(structure=pmf.Split("a", pmf.Leaf(), pmf.Leaf()), leaf_prior=1)
    alike, rows = (table.groupby(by)["y"].transform("size") for by in (["a", "y"], "a"))
    found = independent(table, model, 2000).loo().elpd_i
    # The posterior's own spread in log p, at most 0.3, over the root of 4,000 draws, four times.
    np.testing.assert_allclose(found, np.log(alike / (rows + 1)), atol=0.02)


def test_loo_of_a_wholly_given_tree_is_its_log_likelihood():
    result, table = given_fit().loo(), simulated()
    p = given_fit().predict_proba(table).to_numpy()[table.index, table["y"]]
    assert result.elpd == pytest.approx(np.log(p).sum())
    assert not result.warning


def test_loo_is_refused_for_bagging_and_for_a_handful_of_draws():
    with pytest.raises(pmf.InputError, match="no joint posterior"):
        fitted("bagged").loo()
    with pytest.raises(pmf.InputError, match="'bags' is a BaggedForest"):
        pmf.compare({"tree": fitted("tree"), "bags": fitted("bagged")})
    with pytest.raises(pmf.InputError, match="at least 25"):
        independent(simulated(), STUMP, 5).loo()


def test_compare_ranks_the_true_model_first_whatever_the_columns_and_positive_class():
    other = independent(simulated(), STUMP, ignore=["a"], positive=0)
    table = pmf.compare({"blind": other, "true": given_fit()})
    assert list(table.index) == ["true", "blind"]
    assert table.loc["blind", "elpd"] == pytest.approx(other.loo().elpd)


def test_compare_names_the_fit_whose_pareto_k_is_high():
    with pytest.warns(UserWarning, match="Pareto k is above .* of 'short'"):
        table = pmf.compare({"short": fitted("tree"), "other": fitted("forest")})
    assert table.loc["short", "diag_elpd"]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda t: t.head(500), "600 and 500 rows"),
        (lambda t: t.assign(y=t["y"].where(t.index > 0, 1 - t["y"])), "the labels"),
        (lambda t: t.assign(size=t["size"] + 1), "the values of 'size'"),
    ],
)
def test_compare_refuses_different_data(change, reason):
    with pytest.raises(pmf.InputError, match=reason):
        pmf.compare({"a": learned_fit(), "b": independent(change(simulated()), STUMP)})


@pytest.mark.parametrize("fits", [[], {"one": None}, {"a": 1, "b": 2}])
def test_compare_needs_named_fits(fits):
    with pytest.raises(pmf.InputError, match="Give"):
        pmf.compare(fits)
