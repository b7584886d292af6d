import numpy as np
import pytest

from pymc_forest.posterior.summaries import summarised


@pytest.mark.parametrize("draws", [1, 2, 60, 128, 129, 2000, 2541, 2561])
@pytest.mark.parametrize("prob", [0.01, 0.5, 0.9, 0.999])
@pytest.mark.parametrize("shape", [(1,), (64,), (50, 3), (0, 2)])
def test_the_means_and_the_ends_are_numpys(draws, prob, shape):
    values = np.random.default_rng(0).normal(size=(draws, *shape))
    values[:, ::2] = values[:, ::2].round(1)  # ties
    mean, *ends = summarised(values, prob)
    np.testing.assert_allclose(mean, values.mean(axis=0), atol=1e-12)
    expected = np.quantile(values, [0.5 - prob / 2, 0.5 + prob / 2], axis=0)
    np.testing.assert_allclose(ends, expected, atol=1e-12)
