"""Numbers and counts through the public interface, for every model that takes them."""

from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import pymc_forest as pmf
from pymc_forest.cli import main
from tests import oracles
from tests.families import reference
from tests.workflow import SPECS, assert_same_draws, quick_fit

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::pymc_forest.ConvergenceWarning", "ignore:Pareto"),
]

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.random((150, 3)) < 0.5, columns=list("abc")).assign(
    years=RNG.uniform(0.3, 3, 150),
    copies=RNG.integers(1, 4, 150),
    price=lambda t: 200 + 30 * t["a"] + (5 + 10 * t["b"]) * RNG.normal(size=150),
    claims=lambda t: RNG.poisson(t["years"] * (1 + 4 * t["a"])),
)
CASES = [
    *((model, "normal", False) for model in SPECS),
    *((model, "poisson", True) for model in SPECS),
    ("product", "negative_binomial", False),
    ("product", "normal", True),
]
EVERY = pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))


def arguments(family, weighted):
    options = {"family": family, "row_weights": "copies" if weighted else None}
    options |= (
        {"target": "price"} if family == "normal" else {"target": "claims", "exposure": "years"}
    )
    return options | {"ignore": [name for name in list(TABLE)[3:] if name not in options.values()]}


@cache
def _record(model, family, weighted):
    return quick_fit(TABLE, model=SPECS[model], **arguments(family, weighted))._record


def fitted(case):
    return pmf.Fit(_record(*case))


def values_of(fit, idata=None):
    plan, posterior = fit._record.plan, (idata or fit.idata).posterior.to_dataset()
    found = {role: posterior[f"{fit.spec._name}_{role}"].to_numpy() for role in plan.axes()}
    found = {role: v.reshape(-1, *v.shape[2:]) for role, v in found.items()}
    return {role: v if plan.tree_axis else v[:, None] for role, v in found.items()}


def training(fit):
    return fit._record.plan, values_of(fit), fit._record.training.features


def assert_drawn_from(drawn, distribution, weights):
    """Check outcomes (draw, row) against the mean and variance of each one's own mixture."""
    mean = (distribution.mean() * weights).sum(axis=1)
    variance = ((distribution.var() + (distribution.mean() - mean[:, None]) ** 2) * weights).sum(1)
    z = ((drawn - mean) / np.sqrt(variance)).ravel()
    oracles.assert_means(np.column_stack([z, z**2]), [0, 1], error=0.06, independent=True)


@EVERY
def test_the_graphs_logp_and_the_steps_likelihood_are_scipys(case):
    fit = fitted(case)
    (plan, values, X), response = training(fit), fit._record.training.response
    expected = reference.log_likelihood(plan, values, X, response)
    np.testing.assert_allclose(
        fit.idata.sample_stats["total_log_likelihood"].values.ravel(), expected
    )
    logp = fit.model.compile_logp(jacobian=False, mode="FAST_COMPILE")
    names = {
        role: fit.model.rvs_to_values[fit.model[f"{fit.spec._name}_{role}"]].name for role in values
    }
    for draw in (0, 59):
        point = {names[role]: v for role, v in reference.point_of(plan, values, draw).items()}
        prior = reference.log_prior(plan, {role: v[[draw]] for role, v in values.items()})
        np.testing.assert_allclose(logp(point), prior + expected[draw], rtol=1e-8)


@EVERY
def test_predictions_and_scores_are_scipys(case):
    fit, new = fitted(case), TABLE[:20].assign(years=np.linspace(0.1, 9, 20))
    (plan, values, X), exposure = (
        training(fit),
        None if case[1] == "normal" else new["years"].to_numpy(),
    )
    distribution, weights = reference.components(plan, values, X[:20], exposure)
    found, y = fit.predict(new, prob=0.8), new[fit.target].to_numpy()
    np.testing.assert_allclose(found["mean"], (distribution.mean() * weights).sum(1).mean(0))
    log_p = np.log(np.exp(reference.pointwise(plan, values, X[:20], y, exposure)).mean(axis=0))
    expected = -np.average(log_p, weights=new["copies"] if case[2] else None)
    np.testing.assert_allclose(fit.score(new)["log_loss"], expected)
    if case[0] == "bagged":  # each draw takes one tree, in turn
        weights = np.eye(plan.trees)[np.arange(60) % plan.trees, :, None]
    np.testing.assert_allclose(
        fit.predict_draws(new).values.reshape(60, -1), (distribution.mean() * weights).sum(1)
    )
    for end, share in {"outcome_lower": 0.1, "outcome_upper": 0.9}.items():
        step = 1e-3 if case[1] == "normal" else 1
        below, up_to = (
            (distribution.cdf(found[end].to_numpy() + s) * weights).sum(1).mean(0)
            for s in (-step, step % 1)
        )
        assert ((below < share) & (share <= up_to)).all()


@EVERY
def test_replicates_have_each_rows_mean_and_variance(case):
    fit = fitted(case)
    (plan, values, X), response = training(fit), fit._record.training.response
    distribution, weights = reference.components(plan, values, X, response.exposure)
    if case[0] == "bagged":
        weights = np.eye(plan.trees)[np.arange(60) % plan.trees, :, None]
    drawn = fit.posterior_predictive().posterior_predictive["y"].values.reshape(60, -1)
    assert_drawn_from(drawn, distribution, weights)


@EVERY
def test_a_fit_is_saved_whole_and_goes_on(case, tmp_path):
    fit = fitted(case)
    fit.save(tmp_path / "fit.nc")
    loaded = pmf.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded.idata, fit.idata)
    pd.testing.assert_series_equal(loaded.score(TABLE), fit.score(TABLE))
    assert_same_draws(loaded.extend(), fit.extend())


def observed_effect(fit):
    """Return the table's own difference between the rows with and without a, and its error."""
    response, means, variances = fit._record.training.response, [], []
    for rows in (response[~TABLE["a"].to_numpy()], response[TABLE["a"].to_numpy()]):
        means.append(rows.rate)
        if fit.family == "normal":
            variances.append(rows.average((rows.values - rows.rate) ** 2) / rows.size)
        else:
            variances.append(rows.rate / (rows.weights @ rows.exposures))
    return means[1] - means[0], np.sqrt(sum(variances))


def effects(fit, values):
    """Return each draw's mean change in the training rows, when a goes from no to yes."""
    plan, X = fit._record.plan, fit._record.training.features
    weights = fit._record.training.response.weights
    no, yes = (
        reference.components(plan, values, np.column_stack([np.full(len(X), a), X[:, 1:]]))
        for a in (False, True)
    )
    change = np.average(yes[0].mean() - no[0].mean(), axis=2, weights=weights)
    return (change * no[1][..., 0]).sum(axis=1)


@EVERY
def test_partial_dependence_is_scipys_and_has_the_tables_effect(case):
    fit = fitted(case)
    no, yes = fit.partial_dependence("a")["mean"].values
    assert yes - no == pytest.approx(effects(fit, values_of(fit)).mean())
    expected, error = observed_effect(fit)
    if case[0] == "bagged":  # a tree that was not given the column adds nothing
        expected *= np.mean(fit._record.plan.feature[:, 0] > 0)
    assert abs(yes - no - expected) < 3 * error


@EVERY
def test_every_tool_finds_the_column_that_matters(case):
    fit = fitted(case)
    assert fit.importance().index[0] == fit.importance(TABLE).index[0] == "a"
    assert fit.sensitivity().index[0] == "a"
    scores = fit.score()
    assert scores["log_loss"] < scores["base_log_loss"] - 0.1
    if case[0] != "bagged":
        size = fit._record.training.response.size
        assert -fit.loo().elpd / size == pytest.approx(scores["log_loss"], abs=0.02)
    assert fit.target in str(fit.summary())


# Each model once, and each family at least once.
@pytest.mark.parametrize(
    "case",
    [
        ("tree", "poisson", True),
        ("forest", "normal", False),
        ("bagged", "poisson", True),
        ("product", "negative_binomial", False),
        ("product", "normal", True),
    ],
)
def test_the_report_shows_residuals_and_for_counts_a_rootogram(case, tmp_path):
    fitted(case).report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert 'alt="Residuals"' in page
    assert ('alt="Rootogram"' in page) == (case[1] != "normal")


@pytest.mark.filterwarnings("error::pymc_forest.SamplerWarning", "ignore:The effect of Potentials")
@pytest.mark.parametrize("case", [("forest", "poisson", True), ("product", "normal", False)])
def test_pymc_samples_the_model_with_the_fast_step_and_predicts_new_rows(case):
    fit, new = fitted(case), TABLE[:100].assign(years=np.geomspace(1, 30, 100))
    quiet = {"random_seed": 0, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with fit.model:
        idata = pm.sample(
            100, tune=50, chains=1, quiet=True, compute_convergence_checks=False, **quiet
        )
        data = {"X": fit.binarizer.transform(new)} | ({"exposure": new["years"]} if case[2] else {})
        pm.set_data(data, coords={"row": new.index})
        drawn = pm.sample_posterior_predictive(idata, predictions=True, progressbar=False, **quiet)
    values, exposure = values_of(fit, idata), new["years"].to_numpy() if case[2] else None
    expected, error = observed_effect(fit)
    assert abs(effects(fit, values).mean() - expected) < 3 * error
    assert_drawn_from(
        drawn.predictions["y"].values[0],
        *reference.components(fit._record.plan, values, data["X"], exposure),
    )


@pytest.mark.parametrize("model", ["forest", "bagged", "product"])
@pytest.mark.parametrize(("scale", "shift"), [(2.0**-30, 0), (1e6, 0), (1, 1e9)])
def test_other_units_give_the_same_fit(model, scale, shift):
    table, short = TABLE.assign(price=TABLE["price"].round(0)), {"draws": 4, "tune": 4}
    fits = [
        quick_fit(rows, model=SPECS[model], **arguments("normal", False), **short)
        for rows in (table, table.assign(price=scale * table["price"] + shift))
    ]
    np.testing.assert_allclose(
        (fits[1].predict(table) - shift) / scale, fits[0].predict(table), atol=0.01
    )
    np.testing.assert_allclose(*(fit.check().statistics["tail"] for fit in fits), atol=0.01)


@pytest.mark.parametrize("family", ["normal", "poisson"])
def test_exact_inference_matches_enumeration(family):
    options, rows = arguments(family, True), TABLE[:12]
    exact = pmf.exact(rows, model=pmf.Tree(max_depth=2), **options)
    plan, response = exact._solution.plan, exact._solution.training.response
    X, prior = exact._solution.training.features, plan.leaf_prior

    def leaf(plan, tree, node, at):
        """Integrate over a grid of the leaf's values."""
        y, w, e = (
            part[at, None, None] for part in (response.values, response.weights, response.exposures)
        )
        if family == "poisson":
            mean = np.geomspace(1e-9, 200, 3000)[:, None]
            log_p = stats.gamma.logpdf(mean, prior[0], scale=1 / prior[1]) + np.log(
                mean * np.log(mean[1] / mean[0])
            )
            log_p = log_p + (w * stats.poisson.logpmf(y, mean * e)).sum(axis=0)
        else:
            v, z = np.geomspace(0.1, 1e7, 200)[:, None], np.linspace(-7, 7, 1401)
            mean = prior[0] + z * np.sqrt(v / prior[1])
            log_p = stats.invgamma.logpdf(v, prior[2], scale=prior[3]) + np.log(
                v * np.log(v[1] / v[0])
            )
            log_p = log_p + stats.norm.logpdf(z) + np.log(z[1] - z[0])
            log_p = log_p + (w * stats.norm.logpdf(y, mean, np.sqrt(v))).sum(axis=0)
        p = np.exp(log_p)
        return np.log(p.sum()), np.array([[(p * mean).sum() / p.sum()], [0]])

    every = oracles.enumerate_trees(plan, X, np.arange(len(rows)), leaf=leaf)
    assert exact.log_evidence == pytest.approx(every.log_evidence, abs=1e-4)
    new = pd.DataFrame(oracles.patterns(3), columns=list("abc")).assign(years=1)
    np.testing.assert_allclose(
        exact.predict(new)["mean"], every.expect(every.moments)[0, :, 0], rtol=1e-5
    )


@pytest.mark.parametrize(("family", "value"), [("normal", 231.5), ("poisson", 4.5)])
def test_a_given_leaf_is_a_mean_or_a_rate(family, value, tmp_path):
    tree = pmf.Tree(structure=pmf.Split("a", pmf.Leaf(value), pmf.Leaf()))
    quick_fit(TABLE, model=tree, **arguments(family, False)).save(tmp_path / "fit.nc")
    fit = pmf.load(tmp_path / "fit.nc")
    found = fit.predict(TABLE[TABLE["a"]].assign(years=1))
    np.testing.assert_allclose(found[["mean", "lower", "upper"]], value)
    assert f"{value}  " in str(fit.summary())
    assert fit.top_trees(1)[0].structure == tree.structure
    assert f"({value:.3g})" in fit.factor_graph().source


def test_the_command_line_fits_counts_and_scores_them(tmp_path, capsys):
    TABLE.drop(columns="price").to_csv(table := tmp_path / "table.csv", index=False)
    flags = "--target claims --family negative_binomial --exposure years --row-weights copies"
    flags += " --trees 6 --max-depth 3 --draws 30 --tune 30 --chains 2 --sweeps 1 --seed 1"
    path = tmp_path / "fit.nc"
    assert main(["fit", str(table), *flags.split(), "--out", str(path)]) == 0
    fit = quick_fit(TABLE, model=SPECS["product"], **arguments("negative_binomial", True))
    assert_same_draws(pmf.load(path), fit)
    out = ["--out", str(tmp_path / "out.csv")]
    assert main(["predict", str(path), str(table), *out]) == 0
    pd.testing.assert_frame_equal(pd.read_csv(out[1]), fit.predict(TABLE), check_dtype=False)
    assert f"log loss {fit.score(TABLE)['log_loss']:.4f}" in capsys.readouterr().out
    TABLE[list("abc")].to_csv(table, index=False)
    assert main(["predict", str(path), str(table), *out]) == 2
    assert "'years'" in capsys.readouterr().err


def test_a_continuous_target_gets_a_product_forest_by_itself(tmp_path):
    TABLE[["a", "b", "price"]].to_csv(table := tmp_path / "table.csv", index=False)
    flags = ["--target", "price", "--trees", "5", "--draws", "5", "--tune", "5"]
    assert main(["fit", str(table), *flags, "--out", str(tmp_path / "fit.nc")]) == 0
    for fit in pmf.load(tmp_path / "fit.nc"), pmf.fit(table, "price", draws=5, tune=5):
        assert (fit.family, type(fit.spec)) == ("normal", pmf.ProductForest)


def test_a_product_forests_noise_varies_only_if_the_datas_does():
    rng = np.random.default_rng(1)
    x, noise, ratios = rng.random(600), rng.normal(size=600), []
    for sd in (np.where(x > 0.5, 2.0, 0.4), 1.0):
        fit = quick_fit(
            {"x": x, "y": 4 * x + sd * noise}, "y", pmf.ProductForest(), draws=200, tune=200
        )
        found = fit.predict({"x": [0.25, 0.75]})
        widths = found["outcome_upper"] - found["outcome_lower"]
        ratios.append(widths[1] / widths[0])
    np.testing.assert_allclose(ratios, [5, 1], rtol=0.25)


def test_a_target_without_noise_is_fitted():
    """Whole numbers might have been rounded, and would get intervals of that width."""
    x = np.linspace(0, 1, 200)
    fit = quick_fit(
        {"x": x, "y": 3 * np.pi * (x > 0.5)}, "y", pmf.ProductForest(), family="normal", tune=300
    )
    np.testing.assert_allclose(fit.predict({"x": [0.2, 0.8]}), [[0] * 5, [3 * np.pi] * 5], atol=0.3)


def test_a_forest_predicts_two_humps():
    rng = np.random.default_rng(2)
    table = {"noise": rng.random(300), "y": rng.choice([-2, 2], 300) + rng.normal(0, 0.4, 300)}
    fit = quick_fit(table, "y", pmf.Forest(), tune=200, draws=100)
    drawn = fit.posterior_predictive().posterior_predictive["y"].values
    left, middle, right = (np.mean(np.abs(drawn - at) < 0.5) for at in (-2, 0, 2))
    assert min(left, right) > 0.3 > 10 * middle


def test_counts_in_the_millions_are_fitted():
    table = TABLE[list("abc")].assign(y=RNG.poisson(np.where(TABLE["a"], 5e6, 1e3)))
    for model, family in [("tree", "poisson"), ("forest", "poisson"), ("product", "poisson")]:
        fit = quick_fit(table, "y", SPECS[model], family=family, tune=1000)
        np.testing.assert_allclose(fit.predict(table)["mean"][table["a"]], 5e6, rtol=0.1)


@pytest.mark.parametrize(
    ("family", "outcome", "advice"),
    [
        ("normal", lambda rng, x: rng.normal(x), "passes all"),
        ("normal", lambda rng, x: rng.lognormal(x), "family='gamma'"),
        ("poisson", lambda rng, x: rng.poisson(1 + 3 * x), "passes all"),
        ("poisson", lambda rng, x: rng.negative_binomial(1, 1 / (3 + x)), "'negative_binomial'"),
        ("poisson", lambda rng, x: rng.binomial(4, 0.6 + 0.3 * x), "vary less"),
        ("negative_binomial", lambda rng, x: rng.negative_binomial(1, 1 / (3 + x)), "passes all"),
    ],
)
def test_a_check_says_what_to_try(family, outcome, advice):
    rng = np.random.default_rng(3)
    x = rng.integers(2, size=500)
    fit = quick_fit(
        {"x": x, "y": outcome(rng, x)}, "y", SPECS["product"], family=family, draws=200, tune=200
    )
    assert advice in fit.check().message


def test_compare_prefers_the_true_family_and_refuses_densities_beside_probabilities():
    table = TABLE[["a"]].assign(y=np.random.default_rng(4).negative_binomial(1, 0.2, len(TABLE)))
    fits = {
        f: quick_fit(table, "y", SPECS["product"], family=f)
        for f in ("poisson", "negative_binomial")
    }
    assert pmf.compare(fits).index[0] == "negative_binomial"
    with pytest.raises(pmf.InputError, match="densities"):
        pmf.compare(fits | {"normal": quick_fit(table, "y", SPECS["product"], family="normal")})


def test_levels_of_a_number_are_grouped():
    rng = np.random.default_rng(5)
    level, truth = rng.integers(100, size=1500), rng.normal(0, 1, 100)
    table = pd.DataFrame({"store": [f"s{n}" for n in level], "y": rng.normal(truth[level])})
    for spec in (pmf.ProductForest(trees=20), SPECS["forest"]):
        with pytest.warns(pmf.DataWarning, match="partly pooled"):
            fit = quick_fit(table, "y", spec, tune=150)
        assert np.corrcoef(fit.predict(table)["mean"], truth[level])[0, 1] > 0.85
