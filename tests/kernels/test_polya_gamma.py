"""Pólya-Gamma draws against their Laplace transform, which settles their distribution."""

import numba
import numpy as np
import pytest

from pymc_forest.kernels.polya_gamma import Trials, draw_polya_gamma
from tests import oracles


@numba.njit
def draw(rng, tilts, trials):
    draw_polya_gamma(rng, tilts, trials)


@pytest.mark.parametrize("tilt", [0, 1e-9, 0.7, -3, 12, 400])
def test_the_draws_have_the_laplace_transform(tilt):
    omega = np.tile([tilt, 5.0], 400_000)  # so that a row cannot get its neighbour's draw
    draw(np.random.default_rng(0), omega, Trials.blank(len(omega)))
    t = np.array([0.3, 1, 4, 15, 60]) * (1 + abs(tilt) / 2)
    exact = np.cosh(tilt / 2) / np.cosh(np.sqrt(tilt**2 / 4 + t / 2))
    oracles.assert_means(np.exp(-t * omega[::2, None]), exact, error=0.001, independent=True)


def test_a_tilt_that_is_not_finite_does_not_hang():
    omega = np.array([np.nan, np.inf, 1.0])
    draw(np.random.default_rng(0), omega, Trials.blank(3))
    assert omega[2] > 0
