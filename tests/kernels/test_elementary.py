"""The vectorising functions against SciPy's."""

import numba
import numpy as np
import pytest
from scipy.special import gammaln

from pymc_forest.kernels import elementary

WIDE = np.r_[np.geomspace(1e-300, 1e300, 2001), np.linspace(0.01, 20, 2000)]


@pytest.mark.parametrize(
    ("name", "exact", "x", "floor"),
    [
        ("log", np.log, WIDE, 1e-16),
        ("exp", np.exp, np.linspace(-690, 690, 4001), 0),
        ("log_gamma", gammaln, WIDE, 2e-14),
    ],
)
def test_each_is_right_to_the_last_digits(name, exact, x, floor):
    function = getattr(elementary, name)
    found = numba.njit(lambda values: np.array([function(value) for value in values]))(x)
    np.testing.assert_allclose(found, exact(x), rtol=1e-14, atol=floor)
