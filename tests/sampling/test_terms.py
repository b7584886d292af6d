"""Terms in a user's model: their draws against quadrature, and which step they get."""

import itertools

import cloudpickle
import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.polynomial.hermite_e import hermegauss
from pymc.model.transform.optimization import freeze_dims_and_data, freeze_model
from scipy import stats

import pymc_forest as pmf
from pymc_forest.graphs.detaching import detach
from pymc_forest.graphs.separation import sum_over_rows
from pymc_forest.steps.assignment import OtherSteps, TreeSteps
from pymc_forest.steps.level_nuts import ShearedPotential
from tests.oracles import assert_means

pytestmark = pytest.mark.filterwarnings("error::pymc_forest.SamplerWarning")

X = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [1, 1], [1, 0]], bool)
Y = np.array([-0.9, 0.1, 1.2, 3.0, 0.9, 0.4])
COUNTS = np.array([0, 0, 2, 6, 3, 1])
DOSE, NOISE = np.array([1, 0.5, 1, -1, 2, 1]), np.array([1, 1, 0.8, 1.5, 1.2, 1])
STUMP = {"max_depth": 1, "split_prob": 0.7}
RUN = {"chains": 1, "quiet": True, "compute_convergence_checks": False, "random_seed": 0}
RUN |= {"pymc_forest": {"sweeps": 1}}


def quadrature(trees, log_likelihood, same_column=0.5):
    """Integrate over an intercept of sd 0.5 and some stumps' leaves, for each choice of splits.

    Return the means of each of `observables`.
    """
    nodes, weights = hermegauss(28 if trees == 1 else 15)
    grid = np.stack(np.meshgrid(*[nodes] * (1 + 2 * trees))).reshape(1 + 2 * trees, -1, 1)
    mass = np.prod(np.meshgrid(*[weights] * (1 + 2 * trees)), axis=0).ravel()
    level, total, evidence = 0.5 * grid[0], 0, 0
    for splits in itertools.product(range(3), repeat=trees):  # 2 is "stop"
        prior = np.prod([0.3 if split == 2 else 0.35 for split in splits])
        if trees == 2 and 2 not in splits:
            prior *= 2 * (same_column if splits[0] == splits[1] else 1 - same_column)
        answers = [np.c_[X, np.ones(len(X), bool)][:, split] for split in splits]
        z = [np.where(a, grid[1 + 2 * t], grid[2 + 2 * t]) for t, a in enumerate(answers)]
        weight = prior * mass * np.exp(log_likelihood(level, *z).sum(axis=1))
        found = observables(level, np.broadcast_to(splits, (len(mass), trees)), np.hstack(z))
        total, evidence = total + weight @ found, evidence + weight.sum()
    return total / evidence


def observables(level, splits, z):
    return np.hstack([level, level**2, splits == 0, splits == 2, z, z**2, level * z])


def sampled(idata, *names):
    """Return `observables` of the draws, routing the rows by hand."""
    posterior, splits, z = idata.posterior, [], []
    level = posterior["level"].to_numpy().reshape(-1, 1)
    for name in names:
        leaves = posterior[f"{name}_leaf"].to_numpy().reshape(len(level), -1, 3)
        for tree, split in enumerate(posterior[f"{name}_split"].values.reshape(len(level), -1).T):
            node = np.where(split[:, None] == 2, 0, 2 - X.T[np.minimum(split, 1)])
            splits.append(split)
            z.append(np.take_along_axis(leaves[:, tree], node, axis=1))
    return observables(level, np.transpose(splits), np.hstack(z))


@pytest.mark.slow
def test_the_conjugate_step_matches_quadrature_and_refuses_nothing():
    with pm.Model():
        f = pmf.Tree(**STUMP).term("f", X, scale=0.7)
        pm.Normal("y", pm.Normal("level", 0, 0.5) + 0.3 + DOSE * f, NOISE, observed=Y)
        idata = pm.sample(8000, tune=300, **RUN)
    exact = quadrature(1, lambda a, z: stats.norm.logpdf(Y, a + 0.3 + DOSE * 0.7 * z, NOISE))
    assert_means(sampled(idata, "f"), exact, error=0.04)
    assert (idata.sample_stats["trees_accepted"] == 1).all()


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", ["student", "poisson"])
def test_a_forest_under_another_likelihood_matches_quadrature(likelihood):
    with pm.Model():
        mean = pm.Normal("level", 0, 0.5) + pmf.ProductForest(trees=2, **STUMP).term(
            "f", X, scale=0.5
        )
        if likelihood == "student":
            pm.StudentT("y", nu=2, mu=mean, sigma=0.8, observed=Y)
        else:
            pm.Poisson("y", pm.math.exp(mean) / 2, observed=COUNTS)
        idata = pm.sample(8000, tune=300, **RUN)

    def log_likelihood(level, first, second):
        mean = level + 0.5 * (first + second) / np.sqrt(2)
        if likelihood == "student":
            return -1.5 * np.log1p(((Y - mean) / 0.8) ** 2 / 2)
        return COUNTS * mean - np.exp(mean) / 2

    exact = quadrature(2, log_likelihood, same_column=6 / 11)  # of a Dirichlet(5, 5)
    assert_means(sampled(idata, "f"), exact, error=0.04)
    assert 0.5 < idata.sample_stats["trees_accepted"].mean() < 1


@pytest.mark.slow
def test_two_terms_together_match_quadrature():
    with pm.Model():
        f, g = (pmf.Tree(**STUMP).term(name, X, scale=s) for name, s in (("f", 0.6), ("g", 0.3)))
        pm.Normal("y", pm.Normal("level", 0, 0.5) + f, 1.3 * pm.math.exp(g), observed=Y)
        idata = pm.sample(8000, tune=300, **RUN)
    exact = quadrature(2, lambda a, f, g: stats.norm.logpdf(Y, a + 0.6 * f, 1.3 * np.exp(0.3 * g)))
    assert_means(sampled(idata, "f", "g"), exact, error=0.04)


@pytest.mark.slow
def test_a_term_with_a_shape_matches_quadrature():
    with pm.Model():
        f = pmf.Tree(**STUMP).term("f", X, scale=0.4, shape=2)
        pm.Normal("y", pm.Normal("level", 0, 0.5) + f[:, 0], 1.3 * pt.exp(f[:, 1]), observed=Y)
        idata = pm.sample(8000, tune=300, **RUN)
    exact = quadrature(2, lambda a, f, g: stats.norm.logpdf(Y, a + 0.4 * f, 1.3 * np.exp(0.4 * g)))
    assert_means(sampled(idata, "f"), exact, error=0.04)


@pytest.mark.slow
def test_the_general_step_serves_rows_that_are_not_separate():
    with pm.Model():
        f = pmf.Tree(**STUMP).term("f", X, scale=0.3)
        pm.Normal("y", pm.Normal("level", 0, 0.5) + f.cumsum(), 1.5, observed=Y)
        with pytest.warns(pmf.SamplerWarning, match="y cannot be shown to be a sum over"):
            idata = pm.sample(3000, tune=300, **RUN)
    exact = quadrature(1, lambda a, z: stats.norm.logpdf(Y, a + 0.3 * z.cumsum(axis=1), 1.5))
    assert_means(sampled(idata, "f"), exact, error=0.06)


@pytest.mark.slow
def test_an_intercept_mixes_beside_a_term_and_counts_far_from_the_start_are_found():
    rng = np.random.default_rng(0)
    table = rng.random((1000, 3))
    with pm.Model() as model:
        f = pmf.ProductForest(trees=20).term("f", table)
        rate = pm.math.exp(pm.Normal("level", 0, 5) + f)
        pm.Poisson("y", rate, observed=rng.poisson(np.exp(6 + (table[:, 0] > 0.5))))
    options = RUN | {"chains": 2, "cores": 2, "mp_ctx": "spawn", "target_accept": 0.85}
    idata = pm.sample(400, tune=300, model=model, **options)
    level = idata.posterior["level"]
    assert level.std() > 0.3  # the data know its sum with the term to 0.002
    assert np.corrcoef(level[0, 1:], level[0, :-1])[0, 1] < 0.8
    total = level + pmf.extract(idata, "f", model).predict_draws([[0.2, 0.5, 0.5], [0.8, 0.5, 0.5]])
    np.testing.assert_allclose(total.mean("draw"), [[6, 7]] * 2, atol=0.05)


def test_the_metric_is_the_inverse_of_its_momenta_s_covariance():
    rng, potential = np.random.default_rng(0), ShearedPotential(2, 1, "float64")
    potential.tune = 2000
    potential.set_rng(rng)
    for first, second, level in rng.normal(size=(2000, 3)):
        potential.update(np.array([0.1 * first - level, 2 * second, level]), None, True)
    metric = np.array([potential.velocity(unit) for unit in np.eye(3)])
    np.testing.assert_allclose(metric, [[1.01, 0, -1], [0, 4, 0], [-1, 0, 1]], atol=0.25, rtol=0.2)
    momenta = np.array([potential.random() for _ in range(20_000)])
    np.testing.assert_allclose(
        np.cov((momenta @ np.linalg.cholesky(metric)).T), np.eye(3), atol=0.04
    )


def normal(mean, y=Y):
    return pm.Normal("y", mean, 1, observed=y)


def potential(value):
    return pm.Potential("y", value)


OTHERS = {"a": np.zeros(()), "i": np.arange(6), "y": np.zeros(6)}  # values of free variables
SEPARATE = {
    "gamma": lambda f: pm.Gamma("y", alpha=2, beta=pt.exp(-f), observed=COUNTS + 1),
    "zero-inflated": lambda f: pm.ZeroInflatedPoisson("y", 0.5, pt.exp(f), observed=COUNTS),
    "censored": lambda f: pm.Censored(
        "y", pm.Weibull.dist(2, pt.exp(f)), None, 7, observed=COUNTS + 1
    ),
    "truncated": lambda f: pm.TruncatedNormal("y", f, 1, lower=-2, observed=Y),
    "ordered": lambda f: pm.OrderedLogistic("y", eta=f, cutpoints=[-1, 1], observed=COUNTS % 3),
    "softmax": lambda f: pm.Categorical(
        "y", logit_p=pt.stack([f, -f, 0 * f], 1), observed=COUNTS % 3
    ),
    "mixture": lambda f: pm.NormalMixture("y", w=[0.5, 0.5], mu=pt.stack([f, -f], 1), observed=Y),
    "repeated": lambda f: normal(f[[0, 0, 1, 5, 5, 5]]),
    "replicated": lambda f: normal(f[:, None], np.c_[Y, Y]),
    "named": lambda f: normal(pm.Deterministic("mean", f + pm.Normal("a"))),
    "latent": lambda f: pm.Normal("y", f),
    "weighted": lambda f: potential(2 * (NOISE * pm.logp(pm.Normal.dist(f), Y)).sum() - f.sum()),
    "dot": lambda f: potential(NOISE @ f**2),
}
JOINED = {
    "centred": lambda f: normal(f - f.mean()),
    "differences": lambda f: normal(f[1:] - f[:-1], Y[1:]),
    "reversed": lambda f: normal(f + f[::-1]),
    "smoothed": lambda f: normal(np.ones((6, 6)) @ f),
    "sorted": lambda f: normal(pt.sort(f)),
    "correlated": lambda f: pm.MvNormal("y", f, np.eye(6) + 0.5, observed=Y),
    "softmax of rows": lambda f: potential(pt.special.log_softmax(f, axis=0).sum()),
    "square of a sum": lambda f: potential(f.sum() ** 2),
    "product of sums": lambda f: potential(f[:3].sum() * f[3:].sum()),
    "random index": lambda f: normal(
        f + f[pm.DiscreteUniform("i", 0, 5, initval=range(6), shape=6)]
    ),
}


@pytest.mark.parametrize("name", SEPARATE | JOINED)
def test_rows_are_separate_only_where_they_are(name):
    with pm.Model() as model:
        (SEPARATE | JOINED)[name](pmf.ProductForest(trees=2).term("f", X))
    detached = detach(model)
    (term,) = detached.terms.values()
    point = {value: OTHERS[value.name] for value in model.value_vars if value.name in OTHERS}
    found, _ = sum_over_rows(detached.factors[model["y"]], term.values, term.shape, point)
    assert found == (name in SEPARATE)


def step_of(model):
    ours = [value for value in model.value_vars if value.name.startswith("f_")]
    return TreeSteps(ours, model=model, compile_kwargs={"mode": "FAST_COMPILE"})


@pytest.mark.parametrize(
    ("rows", "observed"), [(X[:5], Y), (X[:1], Y), (X, Y[:, None]), (X, np.r_[Y, Y])]
)
def test_a_term_of_the_wrong_length_is_named(rows, observed):
    with pm.Model() as model:
        normal(pmf.Tree().term("f", rows), observed)
    with pytest.raises(pmf.InputError, match=f"'f' has {len(rows)}. That does not fit 'y'"):
        step_of(model)


def test_a_term_whose_leaves_are_used_elsewhere_gets_the_general_step():
    with pm.Model() as model:
        normal(pmf.Tree().term("f", X) + model["f_leaf"][0])
    with pytest.warns(pmf.SamplerWarning, match="used apart from its values"):
        assert step_of(model).name == "subtree"


@pytest.mark.parametrize(
    "copy", [pm.Model.copy, freeze_dims_and_data, lambda m: cloudpickle.loads(cloudpickle.dumps(m))]
)
def test_a_copied_model_keeps_the_fast_step(copy):
    with pm.Model() as model:
        normal(pmf.ProductForest(trees=2).term("f", X * np.arange(6)[:, None]))
    assert step_of(copy(model)).name == "term"


def test_a_model_without_terms_keeps_pymcs_own_nuts():
    with pm.Model() as model:
        pm.Normal("a")
    step = OtherSteps(model.value_vars, model=model, compile_kwargs={"mode": "FAST_COMPILE"})
    assert type(step) is pm.NUTS


def test_nested_models_may_give_their_terms_one_name():
    with pm.Model() as model:
        for name in "ab":
            with pm.Model(name):
                normal(pm.Normal("level") + pmf.Tree(**STUMP).term("f", X))
    own = [value for value in model.value_vars if value.name.endswith("level")]
    step = OtherSteps(own, model=model, compile_kwargs={"mode": "FAST_COMPILE"})
    assert len(set(step.var_names)) == 4


@pytest.fixture
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize("level_first", [False, True])
def test_any_reported_lp_is_the_models_logp(level_first):
    with pm.Model() as model:
        level = pm.Normal("level") if level_first else None
        f = pmf.ProductForest(trees=2, **STUMP).term("f", X, shape=2)
        g = pmf.Tree(**STUMP).term("g", X)
        level = level if level_first else pm.Normal("level")
        pm.Normal("y", level + f[:, 0] + g, pm.HalfNormal("noise") * pt.exp(f[:, 1]), observed=Y)
        idata = pm.sample(4, tune=0, idata_kwargs={"include_transformed": True}, **RUN)
    assert ("lp" in idata.sample_stats) != level_first, "PyMC keeps only its last step's"
    if level_first:
        return
    logp, drawn = model.compile_logp(), idata.posterior.isel(chain=0)
    points = [{v.name: drawn[v.name].values[n] for v in model.value_vars} for n in range(4)]
    np.testing.assert_allclose(idata.sample_stats["lp"][0], list(map(logp, points)), rtol=1e-6)


@pytest.mark.usefixtures("uncompiled")
def test_a_term_keeps_its_step_beside_variables_with_named_dimensions():
    with pm.Model(coords={"ward": range(2)}):
        wards = pmd.Normal("effect", dims="ward").values[np.arange(6) % 2]
        normal(pmf.Tree(**STUMP).term("f", X) + wards)
        idata = pm.sample(4, tune=0, **RUN)
    assert "trees_accepted" in idata.sample_stats
    assert idata.posterior["effect"].std("draw").all()


@pytest.mark.usefixtures("uncompiled")
def test_a_term_is_extracted_from_a_frozen_model():
    with pm.Model() as model:
        normal(pm.Deterministic("values", pmf.Tree(**STUMP).term("f", X)))
    idata = pm.sample(4, tune=0, model=(frozen := freeze_model(model)), **RUN)
    found = pmf.extract(idata, "f", frozen).predict_draws(X)
    np.testing.assert_allclose(found, idata.posterior["values"])
