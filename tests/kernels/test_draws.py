"""Random draws and log-scale arithmetic, against SciPy."""

import numba
import numpy as np
import pytest
from scipy.special import digamma, logsumexp, softmax

from pymc_forest.kernels import draws
from tests import oracles


@numba.njit
def normalise(log_weights, out):
    return draws.normalise(log_weights, out)


@numba.njit
def fill_with_log_dirichlets(rng, alpha, out):
    for line in out:
        draws.draw_log_dirichlet(rng, alpha, line)


@pytest.mark.parametrize("size", [1, 3, 4, 9, 200])
def test_normalising_matches_scipy_far_from_zero(size):
    log_weights = np.random.default_rng(size).normal(-5000, 15, size)
    log_weights[1::3] = -np.inf
    out = np.empty(size)
    assert normalise(log_weights, out) == pytest.approx(logsumexp(log_weights), abs=1e-9)
    np.testing.assert_allclose(out, softmax(log_weights), rtol=1e-9, atol=1e-17)


def test_weights_that_are_all_zero_sum_to_zero():
    assert normalise(np.full(5, -np.inf), np.empty(5)) == -np.inf


@pytest.mark.parametrize("alpha", [(0.36, 0.04), (0.3, 1.0, 2.5), (400.0, 1.5)])
def test_a_dirichlet_is_right_on_the_log_scale_where_its_value_would_round(alpha):
    alpha, out = np.array(alpha), np.empty((20_000, len(alpha)))
    fill_with_log_dirichlets(np.random.default_rng(0), alpha, out)
    oracles.assert_means(out, digamma(alpha) - digamma(alpha.sum()), error=0.2, independent=True)
    oracles.assert_means(np.exp(out), alpha / alpha.sum(), independent=True)
