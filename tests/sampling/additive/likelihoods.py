"""Every likelihood of a sum of trees, written again. The tests in this folder take each in turn.

A new one needs a line in `DISTRIBUTIONS` and an entry in `CASES`.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import log_softmax

from pymc_forest.families.base import Family
from pymc_forest.families.categorical import Categorical
from pymc_forest.families.negative_binomial import NegativeBinomial
from pymc_forest.families.normal import Normal
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.real import Real


class Softmax:
    """Classes. One part is the second's log-odds against the first."""

    def __init__(self, *parts):
        logs = np.stack([0 * parts[0], *parts] if len(parts) == 1 else parts, axis=-1)
        self.log_p = log_softmax(logs, axis=-1)

    def logpmf(self, y):
        return self.log_p.sum(axis=-1, where=y[..., None] == np.arange(self.log_p.shape[-1]))

    def rvs(self, random_state):
        return (self.log_p + random_state.gumbel(size=self.log_p.shape)).argmax(axis=-1)


class Student:
    """What a term is used for here: Student's t, with any second value as its log spread.

    Its tails curve the wrong way for a Normal approximation. SciPy's is too slow to be called back.
    """

    def __init__(self, mean, log_spread=0.0):
        self.mean, self.log_spread = mean, log_spread

    def logpdf(self, y):
        squares = np.square((y - self.mean) * np.exp(-self.log_spread))
        return -2 * np.log1p(squares / 3) - self.log_spread

    def rvs(self, random_state):
        return self.mean + np.exp(self.log_spread) * random_state.standard_t(3, self.mean.shape)


# By the family's name, the outcomes' distribution given the plan, the exposure and each part. Like
# SciPy's, it has ``rvs``, and ``logpdf`` or ``logpmf``.
DISTRIBUTIONS = {
    "categorical": lambda plan, exposure, *parts: Softmax(*parts),
    "normal": lambda plan, exposure, noise, mean: stats.norm(
        mean, np.sqrt(plan.least_variance + np.exp(2 * noise))
    ),
    "poisson": lambda plan, exposure, rate: stats.poisson(exposure * np.exp(rate)),
    "negative_binomial": lambda plan, exposure, dispersion, rate: stats.nbinom(
        np.exp(dispersion), 1 / (1 + exposure * np.exp(rate - dispersion))
    ),
    "term": lambda plan, exposure, *parts: Student(*parts),
}


class Case(NamedTuple):
    """A family, and the outcomes of five rows."""

    family: Family
    y: list[float]
    exposure: list[float] | None = None
    shape: int = 1  # of a term


_EXPOSURE = [1.0, 0.4, 2.0, 1.5, 0.7]
CASES = {
    "two classes": Case(Categorical((0, 1)), [0, 0, 1, 1, 0]),
    "three classes": Case(Categorical((0, 1, 2)), [0, 1, 2, 2, 1]),
    "normal": Case(Normal(), [9.0, 9.4, 11.5, 12.2, 10.1]),
    "poisson": Case(Poisson((), "e"), [0, 1, 7, 2, 4], _EXPOSURE),
    "negative binomial": Case(NegativeBinomial((), "e"), [0, 1, 12, 0, 6], _EXPOSURE),
    "term": Case(Real(), [-0.9, 0.1, 1.2, 4.0, 0.9]),
    "term with a shape": Case(Real(), [-0.9, 0.1, 1.2, 4.0, 0.9], shape=2),
}
OURS = [name for name, case in CASES.items() if case.family.name != "term"]
