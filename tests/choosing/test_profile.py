"""Noise that no family has the shape of: its profile, and the predictions that follow it."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import pymc_forest as pmf
from pymc_forest.families.profile import NoiseProfile
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled
from pymc_forest.posterior.inputs.training import prepare

SHARES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])


def learned(rows=40_000):
    """The errors are exponential, with a scale of 1 at small means and of -3 at large ones."""
    rng = np.random.default_rng(0)
    means = rng.random(rows)
    errors = (rng.exponential(size=rows) - 1) * np.where(means < 0.5, 1, -3)
    return NoiseProfile.of(means, errors, np.ones(rows))


def test_a_profile_finds_the_distribution_in_each_range_of_the_mean():
    profile, errors = learned(), stats.expon(-1).ppf(SHARES)
    # Three standard errors of 5,000 rows are 0.021, and straight lines between knots add 0.015.
    assert profile.cdf(np.array(0.1), errors) == pytest.approx(SHARES, abs=0.036)
    assert profile.cdf(np.array(0.9), -3 * errors) == pytest.approx(1 - SHARES, abs=0.036)


@pytest.mark.parametrize("mean", [-5, 0.1, 0.5, 0.53, 7])
def test_its_draws_have_no_mean_and_follow_its_variance_and_cdf(mean):
    profile, means = learned(), np.full(200_000, float(mean))
    errors = profile.draw(means, np.random.default_rng(1))
    assert stats.ttest_1samp(errors, 0).pvalue > 1e-3
    assert stats.ttest_1samp(errors**2, profile.variance(means[0])).pvalue > 1e-3
    assert stats.kstest(profile.cdf(means, errors), "uniform").pvalue > 1e-3


def test_it_is_scaled_as_a_whole_or_by_range():
    centres = np.array(learned().centres)
    assert learned().standardised(by_range=True).variance(centres) == pytest.approx(1)
    variances = learned().standardised(by_range=False).variance(centres)
    assert variances.mean() == pytest.approx(1)
    assert variances[-1] / variances[0] == pytest.approx(9, rel=0.2)


def test_weights_count():
    """These turn a standard Normal into one of half its spread."""
    errors = np.random.default_rng(0).normal(size=20_000)
    profile = NoiseProfile.of(np.zeros(20_000), errors, np.exp(-1.5 * errors**2))
    assert profile.cdf(np.zeros(5), stats.norm.ppf(SHARES) / 2) == pytest.approx(SHARES, abs=0.015)


def test_a_profile_does_not_tell_the_most_extreme_error():
    errors = np.sort(np.random.default_rng(0).lognormal(size=300))
    other = errors + np.r_[np.zeros(298), -0.1, 0.1]
    first, second = (NoiseProfile.of(np.zeros(300), own, np.ones(300)) for own in (errors, other))
    np.testing.assert_allclose(first.errors, second.errors)


def test_quantiles_that_are_out_of_order_are_refused():
    with pytest.raises(pmf.InputError, match="not finite and in order"):
        NoiseProfile((0.0,), (-1.0, 1.0), ((1.0, -1.0),))


OUTCOMES = {
    "skewed and signed": lambda x, rng: rng.lognormal(3 + x, 1) - 40,
    "skewed to the left": lambda x, rng: 200 + 20 * x - rng.lognormal(2, 0.8, len(x)),
    "skewed and far from zero": lambda x, rng: 100 + rng.lognormal(1 + x, 1),
}


def simulated(outcome, rows=2000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((rows, 2)), columns=["x", "z"])
    return table.assign(y=outcome(table["x"], rng))


def family_of(table, **request):
    labelled = read_labelled(table, Request("y", **request))
    return prepare(labelled, pmf.ProductForest(), pmf.Binarizer())[0].family


def test_a_profile_that_beats_a_gamma_keeps_the_lower_limit():
    family = family_of(simulated(OUTCOMES["skewed and far from zero"], 600))
    assert family.noise.profile
    assert family.limits == (0, np.inf)


def test_normal_noise_and_a_named_family_get_no_profile():
    assert not family_of(simulated(lambda x, rng: rng.normal(5 * x), 600)).noise.profile
    skewed = simulated(OUTCOMES["skewed and signed"], 600)
    assert not family_of(skewed, family="normal").noise.profile


@pytest.mark.slow
@pytest.mark.parametrize("kind", OUTCOMES)
def test_skewed_outcomes_get_the_right_quantiles_and_total_from_a_saved_fit(kind, tmp_path):
    table = simulated(OUTCOMES[kind])
    train, new = table[:1000], table[1000:]
    fit = pmf.fit(train, "y", random_seed=0, cores=1, progressbar=False)
    assert "the shape of the held-out errors" in str(fit.summary())
    fit.save(tmp_path / "fit.nc", rows=False)
    quantiles = pmf.load(tmp_path / "fit.nc").predict_quantiles(new, SHARES)
    pd.testing.assert_frame_equal(quantiles, fit.predict_quantiles(new, SHARES), rtol=1e-4)
    below = quantiles.ge(new["y"], axis=0).mean()
    # The training rows and the new ones each add a binomial error.
    assert (abs(below - SHARES) < 3.5 * np.sqrt(2 * SHARES * (1 - SHARES) / 1000)).all()
    drawn = fit.predict_outcomes(train, random_seed=0).mean()
    assert drawn == pytest.approx(train["y"].mean(), abs=train["y"].sem())
