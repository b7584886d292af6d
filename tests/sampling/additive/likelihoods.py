"""Every likelihood of a sum of trees, written again. The tests in this folder take each in turn.

A new one needs a line in `DISTRIBUTIONS` and an entry in `CASES`.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import expit, log_softmax

from pymc_forest.families.base import Family, Noise
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.gamma import GammaFamily
from pymc_forest.families.hurdle_gamma import HurdleGamma
from pymc_forest.families.negative_binomial import NegativeBinomial
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.ordinal import Ordinal
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.real import Real
from pymc_forest.families.student_t import StudentFamily
from pymc_forest.families.times.survival import Survival


class Softmax:
    """Classes. One part is the second's log-odds against the first."""

    def __init__(self, *parts):
        logs = np.stack([0 * parts[0], *parts] if len(parts) == 1 else parts, axis=-1)
        self.log_p = log_softmax(logs, axis=-1)

    def logpmf(self, y):
        return self.log_p.sum(axis=-1, where=y[..., None] == np.arange(self.log_p.shape[-1]))

    def rvs(self, random_state):
        return (self.log_p + random_state.gumbel(size=self.log_p.shape)).argmax(axis=-1)


class Ordered(Softmax):
    """Ordered classes. The parts are the logarithms of the gaps between the cuts, and the sum."""

    def __init__(self, plan, exposure, *parts):
        cuts = np.cumsum([0 * parts[0], *np.exp(parts[:-1])], axis=0)
        below = np.moveaxis(stats.logistic.cdf(cuts - cuts[plan.anchor], parts[-1]), 0, -1)
        self.log_p = np.log(np.diff(below, prepend=0, append=1).clip(1e-300))


class Lifetimes:
    """Burr's distribution of a warped time, which is recorded in steps and censored at 4."""

    def __init__(self, plan, exposure, steepness, tail, *parts):
        self.family, self.slopes, self.size = plan.family, np.exp(parts[:-1]), np.shape(tail)
        k, tail = np.exp(steepness), np.exp(tail)
        # Where k h - η is the anchor's logarithm, so is log H, and its slope is 1.
        plain = stats.burr12(1, 1 / tail, scale=1 / tail)
        at = plain.isf(np.exp(-plan.anchor))
        b = plan.anchor * plain.sf(at) / (at * plain.pdf(at))
        scale = np.exp((b * (parts[-1] + np.log(plan.anchor))).clip(-600, 600)) / at / tail
        self.burr, self.power = stats.burr12(1, 1 / tail, scale=scale), b * k

    def _warped(self, times):
        def height(time):
            knots = np.r_[0, self.family.knots, np.inf]
            pieces = zip(self.slopes, knots, knots[1:], strict=False)
            return sum(s * np.log(np.clip(time, max(a, 1e-300), b)) for s, a, b in pieces)

        logs = self.power * (height(times) - height(self.family.quartiles[1]))
        return np.exp(logs.clip(max=600)) * (times > 0)

    def logpdf(self, y):
        end = np.where(y == 0, self.family.step / 2, np.abs(y))
        start = (end - self.family.step).clip(0)
        before, after = (self.burr.logsf(self._warped(time)) for time in (start, end))
        chance = before + np.log(-np.expm1(after - before).clip(max=-1e-300))
        return np.where(y < 0, after, chance - np.log((end - start).clip(1e-300)))

    def rvs(self, random_state):
        left, times = random_state.random(self.size), np.full(self.size, -4.0)
        for time in np.arange(4, 0, -self.family.step):
            times = np.where(self.burr.sf(self._warped(time)) < left, time, times)
        return times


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


def gamma(plan, noise, mean):
    square = plan.least_variance + np.exp(2 * noise)
    return stats.gamma(1 / square, scale=square * mean)


def negative_binomial(plan, exposure, dispersion, rate):
    alpha = np.exp(dispersion) * np.exp(rate - plan.base[1]) ** plan.power
    return stats.nbinom(alpha, alpha / (alpha + exposure * np.exp(rate)))


class Hurdle:
    """Zero, or else a Gamma amount."""

    def __init__(self, plan, exposure, noise, odds, size):
        self.log_zero = -exposure / plan.usual_exposure * np.logaddexp(0, odds)
        self.chance = -np.expm1(self.log_zero)
        self.sizes = gamma(plan, noise, exposure * expit(odds) * np.exp(size) / self.chance)

    def logpdf(self, y):
        positive = np.log(self.chance) + self.sizes.logpdf(np.where(y > 0, y, 1))
        return np.where(y > 0, positive, self.log_zero)

    def rvs(self, random_state):
        positive = random_state.random(self.chance.shape) < self.chance
        return positive * self.sizes.rvs(random_state=random_state).clip(1e-300)


# By the family's name, the outcomes' distribution given the plan, the exposure and each part. Like
# SciPy's, it has ``rvs``, and ``logpdf`` or ``logpmf``.
DISTRIBUTIONS = {
    "categorical": lambda plan, exposure, *parts: Softmax(*parts),
    "ordinal": Ordered,
    "survival": Lifetimes,
    "normal": lambda plan, exposure, noise, mean: stats.norm(
        mean, np.sqrt(plan.least_variance + np.exp(2 * noise))
    ),
    "student_t": lambda plan, exposure, noise, degrees, mean: stats.t(
        2 + np.exp(degrees), mean, np.sqrt(plan.least_variance + np.exp(2 * noise))
    ),
    "gamma": lambda plan, exposure, noise, mean: gamma(plan, noise, exposure * np.exp(mean)),
    "hurdle_gamma": Hurdle,
    "poisson": lambda plan, exposure, rate: stats.poisson(exposure * np.exp(rate)),
    "negative_binomial": negative_binomial,
    "term": lambda plan, exposure, *parts: Student(*parts),
}


class Case(NamedTuple):
    """A family, and the outcomes of five rows."""

    family: Family
    y: list[float]
    exposure: list[float] | None = None
    shape: int = 1  # of a term
    monotone: int = 0  # the direction of the last column

    @property
    def is_calmed(self):
        """Whether to narrow the noise's priors, in whose tails a Gamma's draws underflow to 0."""
        return isinstance(self.family, GammaFamily | StudentFamily | Survival)


_EXPOSURE, _STEADY = [1.0, 0.4, 2.0, 1.5, 0.7], Noise(varies=False, least=0.1)
_TIMES = {"knots": (1, 2.5), "quartiles": (1, 2, 3), "horizon": 2, "follow_up": 4, "step": 0.5}
CASES = {
    "two classes": Case(CategoricalFamily((0, 1)), [0, 0, 1, 1, 0]),
    "three classes": Case(CategoricalFamily((0, 1, 2)), [0, 1, 2, 2, 1]),
    "normal": Case(NormalFamily(noise=Noise(least=0.012)), [9.0, 9.4, 11.5, 12.2, 10.1]),
    "student": Case(StudentFamily(noise=Noise(least=0.1)), [9.0, 9.4, 11.5, 13.2, 10.1]),
    "gamma": Case(
        GammaFamily((), "e", noise=Noise(least=0.02)), [1, 0.45, 2.6, 2.1, 0.8], _EXPOSURE
    ),
    "hurdle gamma": Case(HurdleGamma((), "e", noise=_STEADY), [0, 0, 7, 2, 0.9], _EXPOSURE),
    "poisson": Case(Poisson((), "e"), [0, 1, 7, 2, 4], _EXPOSURE),
    "negative binomial": Case(NegativeBinomial((), "e"), [0, 1, 12, 0, 6], _EXPOSURE),
    "proportional variance": Case(
        NegativeBinomial((), "e", noise=Noise(follows_mean=True)), [0, 1, 12, 0, 6], _EXPOSURE
    ),
    "ordered classes": Case(Ordinal((0, 1, 2, 3)), [0, 1, 3, 3, 1]),
    "survival": Case(Survival(**_TIMES), [0.5, -1, 2, -4, 3.5]),
    "monotone classes": Case(CategoricalFamily((0, 1)), [0, 0, 1, 1, 0], monotone=-1),
    "monotone hurdle": Case(
        HurdleGamma((), "e", noise=_STEADY), [0, 0, 7, 2, 0.9], _EXPOSURE, 1, 1
    ),
    "monotone term": Case(Real(), [-0.9, 0.1, 1.2, 4.0, 0.9], monotone=1),
    "term": Case(Real(), [-0.9, 0.1, 1.2, 4.0, 0.9]),
    "term with a shape": Case(Real(), [-0.9, 0.1, 1.2, 4.0, 0.9], shape=2),
}
OURS = [name for name, case in CASES.items() if case.family.name != "term"]
