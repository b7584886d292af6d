"""`term` and `prior` on plain tables, and what `extract` makes of their posterior."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr

import pymc_forest as pmf
from pymc_forest.cli.showing import load_fit
from tests.workflow import run_python

RUN = {"chains": 2, "cores": 1, "quiet": True, "compute_convergence_checks": False}
BUILD = """
import numpy as np, pandas as pd, pymc as pm, pymc_forest as pmf

rng = np.random.default_rng(0)
table = pd.DataFrame({"age": rng.uniform(20, 90, 200), "ward": rng.choice(["a", "b", "c"], 200)})
table["noise"] = np.where(rng.random(200) < 0.1, np.nan, rng.normal(size=200))
with pm.Model() as model:
    f = pm.Deterministic("f", pmf.ProductForest(trees=10, max_depth=3).term("f", table))
    y = 5 + 2 * (table["age"] > 55) + rng.normal(0, 0.3, 200)
    pm.Normal("y", pm.Normal("level", 5, 3) + f, 0.3, observed=y, shape=f.shape)
"""
NUMBERS = np.c_[np.linspace(0, 1, 40), np.arange(40) % 2, np.where(np.arange(40) % 5, 1.5, np.nan)]


@pytest.fixture(scope="module")
def study():
    exec(BUILD, found := {})
    idata = pm.sample(300, tune=200, model=found["model"], random_seed=0, **RUN)
    return found["table"], found["model"], idata, pmf.extract(idata, "f", model=found["model"])


@pytest.mark.slow
def test_its_draws_are_the_posteriors_under_the_same_labels(study):
    table, model, idata, _ = study
    some = idata.sel(chain=[1], draw=slice(7, None, 5))
    draws = pmf.extract(some, "f", model).predict_draws(table)
    np.testing.assert_allclose(draws, some.posterior["f"], atol=1e-12)
    assert (draws + some.posterior["level"]).shape == draws.shape


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning")
def test_the_analysis_finds_the_step_in_age(study):
    table, _, _, forest = study
    importance, share = forest.importance(), (table["age"] > 55).mean()
    assert importance["change"]["age"] == pytest.approx(2 * np.sqrt(share * (1 - share)), abs=0.1)
    assert importance["upper"].drop("age").max() < 0.2
    centred = forest.centred()
    np.testing.assert_allclose(centred.predict_draws(table).mean("row"), 0, atol=1e-12)
    curve = centred.partial_dependence("age")
    assert (curve["mean"][-9] - curve["mean"][9]).item() == pytest.approx(2, abs=0.3)
    assert (curve["upper"] - curve["lower"]).median() < 0.4
    assert list(forest.predict(table)) == ["mean", "lower", "upper"]
    assert ("level", "") in forest.diagnostics().table.index
    assert "extend" not in forest.diagnostics().message
    for kind in (None, "use", "sensitivity"):
        assert forest.plot(kind).axes
    assert forest.plot("partial_dependence", "ward").axes
    with pytest.raises(pmf.InputError, match="no outcomes"):
        forest.plot("residuals")


@pytest.mark.slow
def test_it_is_saved_and_a_rebuilt_model_predicts_new_rows_in_a_new_process(study, tmp_path):
    table, _, idata, forest = study
    forest.save(tmp_path / "f.nc")
    idata.to_netcdf(tmp_path / "idata.nc")
    (new := table[:7].assign(age=np.linspace(25, 85, 7))).to_csv(tmp_path / "new.csv", index=False)
    xr.testing.assert_equal(
        pmf.load(tmp_path / "f.nc").predict_draws(new), forest.predict_draws(new)
    )
    script = """
import xarray as xr

idata, forest = xr.load_datatree("idata.nc"), pmf.load("f.nc")
with model:
    pm.set_data({"f_X": forest.binarizer.transform(pd.read_csv("new.csv"))})
    drawn = pm.sample_posterior_predictive(idata, var_names=["f", "y"], predictions=True)
    assert "200 rows" in repr(pmf.extract(idata, "f"))
np.save("f.npy", drawn.predictions["f"])
"""
    run_python("-c", BUILD + script, cwd=tmp_path)
    np.testing.assert_allclose(np.load(tmp_path / "f.npy"), forest.predict_draws(new), atol=1e-12)
    run_python("-m", "pymc_forest", "predict", "f.nc", "new.csv", "--out", "p.csv", cwd=tmp_path)
    written = pd.read_csv(tmp_path / "p.csv")
    np.testing.assert_allclose(written, forest.predict(new), atol=1e-3)
    with pytest.raises(pmf.InputError, match="extracted from a PyMC model"):
        load_fit(str(tmp_path / "f.nc"))


@pytest.mark.slow
def test_the_wrong_name_model_or_posterior_is_refused(study):
    table, model, idata, _ = study
    with pytest.raises(pmf.InputError, match=r"'level' is no forest.*'f'"):
        pmf.extract(idata, "level", model)
    with pytest.raises(pmf.InputError, match="Give the model"):
        pmf.extract(idata, "f")
    without = xr.DataTree.from_dict({"posterior": idata.posterior.dataset.drop_vars("f_leaf")})
    with pytest.raises(pmf.InputError, match="no 'f_leaf'"):
        pmf.extract(without, "f", model)
    for other, scale in ((table[::-1].iloc[:, ::-1], 1), (table[:30], 1), (table, 0.5)):
        with pm.Model():
            pmf.ProductForest(trees=10, max_depth=3).term("f", other, scale=scale)
            with pytest.raises(pmf.InputError, match="from the same table"):
                pmf.extract(idata, "f")
    replaced = idata.copy()
    replaced["constant_data"] = idata.constant_data.dataset.isel(f_X_dim_0=[0, 1])
    with pytest.warns(pmf.DataWarning, match="The 2 rows of 'f'"):
        pmf.extract(replaced, "f", model)


def prior_draws(values, name):
    """Draw variables and values together, as a posterior of one chain."""
    model = pm.modelcontext(None)
    *drawn, found = pm.draw([*model.free_RVs, values], 6, random_seed=0, mode="FAST_COMPILE")
    posterior = {
        rv.name: (["chain", "draw", *(f"{rv.name}{axis}" for axis in range(rv.ndim))], each[None])
        for rv, each in zip(model.free_RVs, drawn, strict=True)
    }
    return pmf.extract(xr.DataTree.from_dict({"posterior": xr.Dataset(posterior)}), name), found


@pytest.mark.parametrize("X", [NUMBERS, NUMBERS > 0.5], ids=["numbers", "binary"])
@pytest.mark.parametrize(
    ("spec", "options"),
    [
        (pmf.Tree(max_depth=3), {}),
        (pmf.Forest(trees=3, max_depth=2), {"classes": 3}),
        (pmf.ProductForest(trees=3, max_depth=2), {"base_rate": 0.2}),
        (
            pmf.Tree(max_depth=3, structure=pmf.Split("b", yes=pmf.Leaf(), no=pmf.Learn())),
            {"scale": 2},
        ),
        (pmf.ProductForest(trees=3, max_depth=0), {"scale": 2}),
    ],
    ids=repr,
)
def test_what_is_extracted_and_saved_is_what_the_graph_gives(spec, options, X, tmp_path):
    with pm.Model("inner"):
        add = spec.term if "scale" in options else spec.prior
        forest, expected = prior_draws(add("f", X, features=list("abc"), **options), "f")
    forest.save(tmp_path / "f.nc")
    found = pmf.load(tmp_path / "f.nc").predict_draws(pd.DataFrame(X, columns=list("abc")))[0]
    np.testing.assert_allclose(found if found.ndim == expected.ndim else found[..., 1], expected)


@pytest.mark.parametrize("shape", [1, 3])
@pytest.mark.parametrize(
    "spec", [pmf.Tree(max_depth=2), pmf.ProductForest(trees=4, max_depth=2)], ids=repr
)
def test_a_term_with_a_shape_is_extracted_as_one_forest_for_each_value(spec, shape, tmp_path):
    with pm.Model():
        forests, expected = prior_draws(spec.term("f", NUMBERS, scale=2, shape=shape), "f")
    assert expected.shape[1:] == (len(NUMBERS), shape)
    for forest, own in zip(forests, np.moveaxis(expected, -1, 0), strict=True):
        forest.save(tmp_path / "f.nc")
        np.testing.assert_allclose(pmf.load(tmp_path / "f.nc").predict_draws(NUMBERS)[0], own)


@pytest.mark.parametrize("shape", [0, 1.5, (2,), "2"], ids=repr)
def test_a_shape_must_be_a_whole_number(shape):
    with pm.Model() as model, pytest.raises(pmf.InputError, match="shape must be"):
        pmf.ProductForest().term("f", NUMBERS, shape=shape)
    assert not model.named_vars


def test_an_extracted_forest_is_handed_on_without_its_rows(tmp_path):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=30)})
    with pm.Model():
        forest, _ = prior_draws(pmf.ProductForest(trees=2, max_depth=1).term("f", table), "f")
    forest.save(path := tmp_path / "f.nc", rows=False)
    assert repr(pmf.load(path).diagnostics()) == repr(forest.diagnostics())
    with pytest.raises(pmf.InputError, match="needs the training rows"):
        pmf.load(path).centred()
    with pytest.raises(pmf.InputError, match="not the table"):
        pmf.load(path, table=table[::-1])
    found = pmf.load(path, table=table).centred().predict_draws(table)
    xr.testing.assert_equal(found, forest.centred().predict_draws(table))


def test_a_terms_prior_has_the_scale_that_was_given():
    with pm.Model():
        f = pmf.ProductForest(trees=4, max_depth=2).term("f", NUMBERS, scale=3)
    values = pm.draw(f[7], 2000, random_seed=0, mode="FAST_COMPILE")
    assert abs(values.mean()) < 4 * 3 / np.sqrt(2000)
    assert values.std() == pytest.approx(3, abs=4 * 3 / np.sqrt(4000))


def test_the_graph_encodes_data_of_numbers_as_the_binarizer_does():
    new = np.array([[0.3, 1], [1.2, 0], [0, 0]])
    with pm.Model():
        f = pmf.ProductForest(trees=5).term("f", pm.Data("X", NUMBERS[:, :2]))
        pm.set_data({"X": new})
        with pytest.warns(pmf.DataWarning, match="built with others"):
            forest, expected = prior_draws(f, "f")
        np.testing.assert_allclose(forest.predict_draws(new)[0], expected)
        for wrong in (new[:, :1], new * [1, 2], new * [np.nan, 1]):
            pm.set_data({"X": wrong})
            with pytest.raises(pmf.InputError, match="X must have the columns"):
                pm.draw(f, mode="FAST_COMPILE")


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, "1", None, pm.HalfNormal.dist()], ids=str)
def test_a_scale_must_be_a_positive_number(scale):
    with (
        pm.Model() as model,
        pytest.raises(pmf.InputError, match=r"scale must be a (plain )?number"),
    ):
        pmf.ProductForest().term("f", NUMBERS, scale=scale)
    assert not model.named_vars


@pytest.mark.parametrize(
    ("spec", "message"),
    [(pmf.Tree(leaf_prior=1), "leaf_prior"), (pmf.Tree(structure=pmf.Leaf(0.5)), "learns all")],
)
def test_a_term_takes_no_given_leaves(spec, message):
    with pm.Model(), pytest.raises(pmf.InputError, match=message):
        spec.term("f", NUMBERS)


def test_a_fitted_binarizer_finds_its_columns_by_name_among_zeros_and_ones():
    table = pd.DataFrame(NUMBERS[:, :2] > 0.5, columns=["a", "b"])
    with pm.Model() as model:
        pmf.Tree().term("f", table[["b", "a"]], features=pmf.Binarizer().fit(table))
    np.testing.assert_array_equal(model["f_X"].get_value(), table)


def test_a_term_encodes_small_counts():
    with pm.Model() as model:
        pmf.Tree().term("f", np.tile([0, 0, 1, 2], 10)[:, None])
    np.testing.assert_array_equal(model["f_X"].get_value().sum(axis=1)[:4], [0, 0, 1, 2])


def test_a_frame_of_a_binarizers_own_features_is_not_encoded_again():
    table = pd.DataFrame({"a": [1, 0, np.nan, 0] * 10})
    binarizer = pmf.Binarizer().fit(table)
    features = pd.DataFrame(binarizer.transform(table), columns=binarizer.features.names)
    assert "a" in features
    with pm.Model() as model:
        pmf.Tree().term("f", features, features=binarizer)
    np.testing.assert_array_equal(model["f_X"].get_value(), features)
