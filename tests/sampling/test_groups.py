"""Learned groups of levels: against enumeration, against the graph, and on simulated stores."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import expit, softmax

import pymc_forest as pmf
from pymc_forest.arguments import DIGITS
from pymc_forest.features import learning
from pymc_forest.graphs.plans import GROUPS
from pymc_forest.specs import problem, terms
from pymc_forest.specs.effects import effects_of
from pymc_forest.specs.problem import Problem
from tests import oracles
from tests.families import reference
from tests.workflow import JOINT, SPECS, assert_same_draws, quick_fit

pytestmark = pytest.mark.filterwarnings("ignore:(Pooled levels|Levels not seen)")
SMALL = pd.DataFrame({"shop": list("aaaaabbbbccc"), "y": [1, 1, 1, 1, 0, 0, 0, 0, 1, 1, 1, 0]})


@pytest.fixture(autouse=True)
def any_levels_are_many(monkeypatch):
    monkeypatch.setattr(learning, "_MANY_LEVELS", 1)
    monkeypatch.setattr(problem, "_FEW_LEVELS", 1)


def as_released(monkeypatch):
    """Give a `ProductForest` the learned groups that it had in files of version 2."""
    monkeypatch.setattr(Problem, "effects_only", lambda _: [])
    monkeypatch.setattr(terms, "effects_of", lambda *_: {})


def stores(levels, rows, spread, seed=0):
    """Return a simulated table, and each store's true rate."""
    rng = np.random.default_rng(seed)
    rate = pd.Series(expit(rng.normal(0, spread, levels)), [f"s{n}" for n in range(levels)])
    store = np.tile(rate.index, rows)
    return pd.DataFrame({"store": store, "y": rng.random(len(store)) < rate[store].values}), rate


@pytest.mark.parametrize(
    "spec", [pmf.Tree(max_depth=1), pmf.Forest(trees=1, max_depth=1)], ids=repr
)
@pytest.mark.slow
def test_a_stump_on_groups_matches_the_sum_over_every_grouping(spec):
    spec = replace(spec, leaf_prior=1)
    fit = quick_fit(SMALL, "y", spec, draws=8000, chains=1)
    plan, new = fit._record.plan, pd.DataFrame({"shop": ["a", "b", "c", "never seen"]})
    counts = np.vstack([pd.crosstab(SMALL["shop"], SMALL["y"]), [0, 0]])
    group = np.array(list(itertools.product(range(GROUPS), repeat=4)))
    fixed = fit.binarizer.transform(new).T[DIGITS:]
    questions = [group > k for k in range(DIGITS)] + [
        np.broadcast_to(f, group.shape) for f in fixed
    ]
    yes = np.array([*questions, np.ones(group.shape, bool)])  # the last is no split at all
    sides = 1 + yes @ counts, 1 + ~yes @ counts
    log_joint = np.log(oracles.choices(plan, 0, 0))[:, None] + sum(map(oracles.log_beta, sides))
    chance, (a, b) = (
        softmax(log_joint),
        (side[..., 1:] / side.sum(-1, keepdims=True) for side in sides),
    )
    expected = np.tensordot(chance, np.where(yes, a, b), 2)
    oracles.assert_means(fit.predict_draws(new).values[0, :, :, 1], expected, error=0.01)
    drawn = fit.idata.posterior[f"{spec._name}_group"].values[0]
    apart = chance.sum(axis=0) @ np.abs(group[:, 0] - group[:, 1]) / GROUPS
    oracles.assert_means(np.abs(drawn[:, 2] - drawn[:, 3]) / GROUPS, apart, error=0.01)


@pytest.mark.parametrize("model", [*JOINT, "normal"])
def test_predictions_and_the_step_agree_with_the_graph_for_two_such_columns(model, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice([*"pqrstu", None], 150) for name in ("first", "second")})
    table["y"] = np.where(table["first"] < "s", rng.random(150) < 0.9, table["second"] == "q")
    options = {"family": "normal"} if model == "normal" else {}
    fit = quick_fit(table, "y", SPECS.get(model, SPECS["tree"]), draws=5, **options)
    name = "product_level_effect" if model == "product" else f"{fit.spec._name}_group"
    assert fit.idata.posterior[name].squeeze().shape == (2, 5, 16)
    graph = pm.compute_log_likelihood(
        fit.idata,
        model=fit.model,
        extend_inferencedata=False,
        progressbar=False,
        compile_kwargs={"mode": "FAST_COMPILE"},
    )["y"]
    np.testing.assert_allclose(fit.idata.log_likelihood["y"], graph, atol=1e-6)
    np.testing.assert_allclose(fit.idata.sample_stats["total_log_likelihood"], graph.sum("row"))
    fit.save(tmp_path / "fit.nc")
    assert_same_draws(pmf.load(tmp_path / "fit.nc"), fit)


def test_a_saved_product_forest_with_learned_groups_predicts_and_extends(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        as_released(patch)
        (old := quick_fit(SMALL, "y", SPECS["product"], draws=5)).save(tmp_path / "old.nc")
        expected = old.predict(SMALL)
    loaded = pmf.load(tmp_path / "old.nc")
    pd.testing.assert_frame_equal(loaded.predict(SMALL), expected)
    with pytest.warns(pmf.ConvergenceWarning):
        more = loaded.extend()._record.draws.shared
    assert "level_effect" not in more
    assert not np.array_equal(more["group"], old._record.draws.shared["group"])


@pytest.mark.parametrize("has_effects", [False, True])
@pytest.mark.slow
def test_a_product_forests_learned_groups_match_importance_sampling(monkeypatch, has_effects):
    """Fits of version 2 have no effects beside them, and can still be extended."""
    as_released(monkeypatch)
    if has_effects:
        monkeypatch.setattr(terms, "effects_of", effects_of)
    spec, rng = pmf.ProductForest(trees=2, max_depth=1), np.random.default_rng(0)
    binarizer, y = pmf.Binarizer().fit(SMALL[["shop"]]), SMALL["y"].to_numpy()
    X, offset = binarizer.transform(SMALL), np.linspace(2, -2, len(y))
    with pm.Model() as model:
        p = pm.Deterministic("p", spec.prior("t", X, features=binarizer, offset=offset))
        pm.Bernoulli("y", p=p, observed=y)
        idata = pm.sample(
            6000, tune=100, chains=1, random_seed=0, quiet=True, compute_convergence_checks=False
        )
    plan, size = model["t_split"].owner.op.member.plan, 400_000
    prior = reference.draw_prior(plan, rng, size)
    group = rng.integers(GROUPS, size=(size, 1, 3))[..., pd.factorize(SMALL["shop"])[0]]
    split = prior["split"]
    answers = np.where(split < DIGITS, group > split, np.c_[X, X[:, 0]].T[split[..., 0]])
    z = np.take_along_axis(prior["leaf"], np.where(split == plan.features, 0, 2 - answers), axis=2)
    own = prior["level_effect"][:, 0, plan.effects.places(X)[:, 0]] if has_effects else 0
    p = expit(offset + own + prior["scale"][:, None] * z.sum(axis=1) / np.sqrt(2))
    weights = np.where(y, p, 1 - p).prod(axis=1)
    oracles.assert_means(idata.posterior["p"].values[0], weights @ p / weights.sum(), error=0.01)


def test_in_a_sum_levels_may_differ_in_how_they_respond_unless_they_are_named_as_groups():
    rng = np.random.default_rng(0)
    store, sale = np.arange(2400) % 60, rng.random(2400) < 0.5
    mean = store / 30 + np.where(store % 2, 1, -1) * (sale - 0.5)
    table = pd.DataFrame(
        {"store": [f"s{n}" for n in store], "sale": sale, "y": rng.normal(mean, 0.5)}
    )
    run = {"family": "normal", "draws": 50, "tune": 150, "sweeps": 1}
    fit = quick_fit(table, "y", pmf.ProductForest(trees=30), **run)
    # No sum of a store's effect and the sale's comes within 0.5. Each cell's own mean is 0.11 off.
    assert np.sqrt(np.mean((fit.predict(table)["mean"] - mean) ** 2)) < 0.2
    explained = fit.explain(table[:4])
    np.testing.assert_allclose(
        explained["base"] + explained["contribution"].sum("column"), fit.predict(table[:4])["mean"]
    )
    named = quick_fit(table, "y", pmf.ProductForest(trees=2), groups="store", family="normal")
    assert not len(named._record.plan.groupings)


def test_no_step_is_on_a_digit_of_a_levels_number():
    """Sorted codes can follow the outcome, but a new level's digits mean nothing."""
    shop = np.arange(3000) % 100
    table = pd.DataFrame({"shop": [f"S{n:03}" for n in shop], "sale": np.arange(3000) % 7 == 0})
    table["y"] = np.random.default_rng(0).normal(3 * (shop >= 62))
    plan = quick_fit(table, "y", pmf.ProductForest(trees=2), family="normal")._record.plan
    assert plan.groupings[:, 0].tolist() == [0]
    assert not (plan.ramp_source[:, 0] < DIGITS).any()


@pytest.mark.slow
@pytest.mark.parametrize("spec", [pmf.Tree(), pmf.Forest(), pmf.ProductForest()], ids=repr)
@pytest.mark.parametrize(("levels", "rows"), [(250, 20), (5000, 4)])
def test_pooling_beats_counting_and_an_unseen_level_is_the_population(spec, levels, rows):
    table, rate = stores(levels, rows, spread=1.0)
    fit = quick_fit(table, "y", spec, draws=200, tune=300, sweeps=2)
    new = pd.DataFrame({"store": [*rate.index, "new"]})
    p = fit.predict_draws(new).values[..., 1].reshape(400, -1)
    error = np.mean((p.mean(axis=0)[:-1] - rate) ** 2)
    assert error < np.mean((table.groupby("store")["y"].mean() - rate) ** 2)
    assert error < 0.7 * rate.var()
    oracles.assert_means(p[:, -1] - p[:, :-1].mean(axis=1), 0, error=0.03)
    assert p[:, -1].std() > np.median(p[:, :-1].std(axis=0))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:A BaggedForest learns no groups")
@pytest.mark.parametrize(
    "model", [pmf.Tree(), pmf.Forest(), pmf.BaggedForest(), pmf.ProductForest()], ids=repr
)
def test_noise_in_twenty_columns_and_150_levels_leaves_predictions_near_the_base_rate(model):
    table, _ = stores(150, 14, spread=0.0)
    table = table.join(
        pd.DataFrame(np.random.default_rng(1).normal(size=(2100, 20))).add_prefix("x")
    )
    p = quick_fit(table, "y", model, draws=150, tune=150, sweeps=2).predict_proba(table)[True]
    assert p.std() < 0.5 / 14**0.5 / 4  # a quarter of the noise in the stores' own rates


def test_a_tree_names_the_levels_of_a_group_and_its_export_predicts_alone(tmp_path):
    table = pd.DataFrame({"store": np.tile([f"s{n:03}" for n in range(120)], 12)})
    table["y"] = table["store"] < "s050"
    with pytest.warns(pmf.DataWarning, match="each of the 120 levels of 'store' is partly pooled"):
        fit = quick_fit(table, "y", pmf.Tree(max_depth=1), tune=200)
    tree = fit.top_trees(1)[0]
    assert sorted(tree.leaves["rows"]) == [50 * 12, 70 * 12]
    assert "store in (s0" in tree.rules()
    frozen = pmf.Tree(structure=tree.frozen_structure).predict_proba(table)[True]
    assert ((frozen > 0.5) == table["y"]).all()
    fit.report(tmp_path / "report.html")
    assert fit.partial_dependence("store").sizes["level"] == 50


def test_an_exported_tree_sends_missing_levels_where_its_draw_did():
    table = pd.DataFrame({"shop": [*"ab" * 20, None, None], "y": [*[0, 1] * 20, 0, 1]})
    fit = quick_fit(table, "y", pmf.Tree(max_depth=1), draws=100)
    drawn = fit.predict_draws(table).values[..., 1].reshape(200, -1)
    with_a = (drawn[:, -1] == drawn[:, 0]).mean()
    assert 0.2 < with_a < 0.8
    for tree in fit.top_trees(2):
        p = pmf.Tree(structure=tree.frozen_structure).predict_proba(table)[1]
        assert tree.probability == pytest.approx(with_a if p.iloc[-1] == p[0] else 1 - with_a)
        assert sorted(p.value_counts()) == sorted(tree.leaves["rows"]) == [20, 22]


@pytest.mark.parametrize(
    "use",
    [
        lambda t: quick_fit(t, "y", SPECS["bagged"]),
        lambda t: pmf.exact(t, "y", pmf.Tree(max_depth=1)).sample(5),
    ],
)
def test_a_method_that_learns_no_groups_says_so_and_never_asks_for_a_digit(use):
    with pytest.warns(pmf.DataWarning, match="learns no groups of levels, so in 'store'"):
        plan = use(stores(120, 6, 1.0)[0])._record.plan
    assert not plan.feature[:, :DIGITS].any()
