"""A declared variable draws from the distribution that PyMC gives its name and parameters."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

from pymc_forest.variables import Beta, Gamma, InverseGamma, LogNormal, Normal


@pytest.mark.parametrize("kind", [Normal, LogNormal, Gamma, InverseGamma, Beta])
def test_a_draw_has_the_graphs_distribution(kind):
    variable = kind("x", {"draw": 2000}, lambda _: (3.0, 0.5))
    own = variable.draw(np.random.default_rng(0), {})
    prior = getattr(pm, kind.__name__).dist(*variable.parameters({}), shape=variable.shape)
    assert variable.allows(own)
    assert stats.ks_2samp(own, pm.draw(prior, random_seed=1, mode="FAST_COMPILE")).pvalue > 1e-3
