import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from pymc_forest.analysis.convergence.mixing import quantile_ess, r_hat_and_ess


@pytest.mark.parametrize("draws", [21, 100, 501])
def test_the_figures_are_those_of_arviz(draws):
    noise = np.random.default_rng(0).normal(size=(4, 3, draws))
    smooth = [lfilter([1], [1, -memory], noise) for memory in (-0.5, 0, 0.7, 0.99)]
    values = np.concatenate([*smooth, smooth[2].round(), noise + np.arange(3)[:, None]])
    r_hat, ess = r_hat_and_ess(values)
    np.testing.assert_allclose(r_hat, array_stats.rhat(values))
    np.testing.assert_allclose(ess, array_stats.ess(values, method="bulk"), rtol=1e-9)
    tail = array_stats.ess(values, method="quantile", prob=0.05)
    np.testing.assert_allclose(quantile_ess(values, 0.05), tail, rtol=1e-9)
