"""Standard Normal leaves, of which sums of trees are made."""

from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.draws import draw_step
from pymc_forest.kernels.prior import draw_prior_leaf, step_leaf


class StandardPrior(NamedTuple):
    """A leaf's prior."""

    unused: Floats  # numba needs a field


@draw_prior_leaf.register(StandardPrior)
def _draw_prior(prior: StandardPrior, rng: Generator, out: Floats) -> None:
    out[0] = rng.standard_normal()


@step_leaf.register(StandardPrior)
def _step(prior: StandardPrior, rng: Generator, old: Floats, new: Floats) -> float:
    new[0] = old[0] + draw_step(rng)
    return float(old[0] ** 2 - new[0] ** 2) / 2
