"""The family and the noise that a trial settles on, for simulated tables."""

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled
from pymc_forest.posterior.inputs.training import prepare, problem_of

RNG, ROWS = np.random.default_rng(0), 600
TABLE = pd.DataFrame({"x": RNG.random(ROWS), "z": RNG.normal(size=ROWS), "flag": False})
TABLE.loc[:7, "flag"] = True
X, NOISE = TABLE["x"].to_numpy(), RNG.normal(size=ROWS)
SKEWED, RARE = RNG.lognormal(3 + 2 * X, 1.2), 3 * X + 30 * TABLE["flag"] + NOISE


def chosen(y, model=None, table=TABLE, **request):
    labelled = read_labelled(table.assign(y=y), Request("y", **request))
    return prepare(labelled, model or pmf.ProductForest(), pmf.Binarizer())


@pytest.mark.parametrize(
    ("y", "family"),
    [
        (20 + 5 * X + NOISE, "normal"),
        (5 * X + RNG.standard_t(2, ROWS), "student_t"),
        (SKEWED, "gamma"),
        (SKEWED * (RNG.random(ROWS) < X / 2), "hurdle_gamma"),
        (np.r_[0, SKEWED[1:]], "hurdle_gamma"),
        (RNG.poisson(1 + 3 * X), "poisson"),
        (RNG.negative_binomial(1, 1 / (2 + 3 * X)), "negative_binomial"),
        ((12 * X + NOISE / 2).round().clip(0), "normal"),
    ],
)
def test_the_family_that_made_the_outcomes_is_chosen(y, family):
    schema, _ = chosen(y, family="number")
    assert schema.family.name == family
    assert schema.reason.startswith(f"The family is {family}: the target ")


def test_a_single_tree_chooses_among_its_own_families():
    assert chosen(SKEWED, pmf.Tree())[0].family.name == "normal"
    assert chosen(RNG.negative_binomial(1, 0.3, ROWS), pmf.Tree())[0].family.name == "poisson"
    with pytest.raises(pmf.InputError, match=r"Use ProductForest\(\)"):
        chosen(SKEWED, pmf.Forest(), family="gamma")
    with pytest.raises(pmf.InputError, match=r"only a ProductForest\(\)"):
        chosen(SKEWED, pmf.Tree(), exposure="x")
    assert chosen(SKEWED * X, exposure="x")[0].family.name == "gamma"


@pytest.mark.parametrize(
    "y", [RARE, SKEWED, SKEWED - SKEWED.mean()], ids=["rare group", "skewed", "and signed"]
)
def test_noise_that_would_cost_the_means_is_held_constant(y):
    assert not chosen(y, family="normal")[0].family.noise.varies
    with pytest.warns(pmf.DataWarning, match="long tails missed the means"):
        assert not chosen(y, family="student_t")[0].family.noise.has_tails


def test_noise_that_costs_nothing_varies():
    assert chosen(3 * X + np.exp(2 * X) * NOISE, family="normal")[0].family.noise.varies


def floor_of(y, table=TABLE, **request):
    found = chosen(y, table=table, family="normal", **request)
    return pmf.ProductForest()._plan(problem_of(*found)).least_variance ** 0.5


def test_the_noises_floor_follows_rounding_and_copies_but_not_the_spread():
    assert floor_of((4 * X).round()) == pytest.approx(12**-0.5)
    assert floor_of(NOISE + 1e4 * (TABLE["x"] > 0.5), TABLE.assign(x=X > 0.5)) < 1
    copied = TABLE.assign(y=NOISE).iloc[np.tile(np.arange(150), 4)]
    assert 0.8 < floor_of(copied["y"].to_numpy(), copied.assign(n=1), row_weights="n") < 1.3


@pytest.mark.parametrize("sizes", [(5, 800, 20_000), (1, 100, 10_000)])
def test_the_floor_is_below_the_noise_of_a_quiet_group_that_the_trial_misses(sizes):
    size = np.array(sizes)[np.arange(ROWS) % 3]
    y, table = size * (1 + NOISE / 10), TABLE.assign(flag=size.astype(str) + " or so")
    assert floor_of(y, table) < 1.1 * y[::3].std()


@pytest.mark.parametrize("family", [None, "normal", "gamma", "negative_binomial"])
def test_a_wild_value_is_refused_by_row_unless_it_is_kept(family):
    y = np.where(np.arange(ROWS) == 137, 99999, (50 + 20 * X + NOISE).round())
    with pytest.raises(pmf.InputError, match=r"'99999' in the row with index 137.*keep_outliers"):
        chosen(y, family=family)
    if family == "negative_binomial":
        assert chosen(y, family=family, keep_outliers=True)[1].response.values.max() == 99999


def test_counts_that_are_mostly_zero_and_capped_keep_their_total(tmp_path):
    """Under one dispersion, the rates of the likeliest rows would run on past the cap."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(5, size=(1500, 4)), columns=list("abcd"))
    any_at_all = rng.random(1500) < 1 / (1 + np.exp(8 - 0.8 * table.sum(axis=1)))
    y = any_at_all * rng.choice([1, 2, 3, 7, 12], 1500)
    fit = pmf.fit(table.assign(y=y), "y", chains=2, draws=100, tune=150, sweeps=1, random_seed=0)
    assert fit.family == "negative_binomial"
    assert "in proportion to the mean" in " ".join(str(fit.summary()).split())
    assert fit.predict_draws(table).mean() == pytest.approx(y.mean(), rel=0.06)
    fit.save(tmp_path / "fit.nc")
    loaded = pmf.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict(table[:5]), fit.predict(table[:5]))
    assert loaded._posterior.family.noise.follows_mean  # for the fits that leave groups out
