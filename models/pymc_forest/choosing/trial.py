"""A trial: fit a small sum of trees to each half of some rows, and predict the other half.

It runs the chain itself, with no PyMC graph. Its random numbers are always the same, so what it
finds follows from the table alone.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.families.measures import Measure
from pymc_forest.families.numeric import Numeric
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.profile import NoiseProfile
from pymc_forest.families.response import Response
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.predicting.listing import Listing, locate
from pymc_forest.samplers.routing import Rows, Sums, predictive
from pymc_forest.samplers.table import Packed
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.product import ProductForest

_TREES, _TUNE, _DRAWS, _SWEEPS = 50, 24, 6, 6
_LEAST_ROWS = 20
_FITTED_ROWS = 2000  # of each half, at most
_LEAST_PATTERNS = 30  # with fewer, the rows are the cells of a small table
_FINEST_STEP = 1e-5  # of a typical outcome's distance from the median


class Forecast(NamedTuple):
    """What a family predicts of a trial's rows when they are held out. Each array is (row,)."""

    family: Numeric
    mean: Floats
    spread: Floats  # the standard deviation of the noise
    errors: Floats  # in the units of a `Measure`'s noise
    # Of rounding to the outcome, so that densities and probabilities compare; NaN if not fitted.
    log_probability: Floats


@dataclass(frozen=True, eq=False)
class Trial:
    """Rows in the order of their outcomes, which fall to the two halves in turn."""

    problem: Problem
    features: Bools
    response: Response
    step: float  # to which the outcomes are rounded
    copies: float  # how many rows there were, for each that is kept

    @classmethod
    def of(cls, problem: Problem, features: Bools, response: Response, step: float) -> Self:
        """A row that is a copy of another is left out, or its twin would give it away."""
        rows = np.random.default_rng(0).permutation(_originals(features, response))
        rows = rows[np.argsort(response.values[rows], kind="stable")]
        return cls(problem, features[rows], response[rows], step, len(response) / len(rows))

    @property
    def is_possible(self) -> bool:
        """Whether there are enough rows, and any feature that a sum's trees could ask about."""
        features = self.problem.features
        digits = DIGITS * (len(features.numbered) + len(features.ruled))
        return len(self.response) >= _LEAST_ROWS and len(features.names) > digits

    @cached_property
    def fitted(self) -> list[Ints]:
        """The rows of each half that are fitted, and on which the other half is scored."""
        halves = [np.arange(first, len(self.response), 2) for first in range(2)]
        size = min(len(halves[1]), _FITTED_ROWS)
        return [half[((np.arange(size) + 0.5) * len(half) / size).astype(int)] for half in halves]

    def forecast(self, family: Numeric) -> Forecast:
        """Try a family."""
        problem = replace(self.problem, family=family, centre=family.centre(self.response))
        out = np.full((4, len(self.response)), np.nan)
        for half, rows in enumerate(self.fitted):
            training = self.features[rows], self.response[rows]
            plan = ProductForest(trees=_TREES)._plan(replace(problem, training=training))
            sums = _sampled(plan, *training)
            others = np.arange(1 - half, len(self.response), 2)
            held = self.response[others]
            where = Rows.of(plan, self.features[others])._replace(exposure=held.exposure)
            each, scored = predictive(plan, sums, where), self.fitted[1 - half]
            out[0, others] = each.mean().mean(axis=0)[:, 0]
            out[1, others] = np.sqrt(each.variance().mean(axis=0))[:, 0]
            if isinstance(family, Measure):
                out[2, others] = family.errors(each.parameters[:, 0].mean(axis=0), held.values)
            out[3, scored] = self._log_probability(family, each.pooled(), scored)
        return Forecast(family, *out)

    def profiled(self, normal: Forecast) -> Forecast:
        """Give a Normal the profile of its errors. Each half is scored by the other's profile."""
        family, errors = normal.family, (self.response.values - normal.mean) / normal.spread

        def learned(rows: slice) -> NoiseProfile:
            return NoiseProfile.of(normal.mean[rows], errors[rows], self.response.weights[rows])

        def having(profile: NoiseProfile) -> Numeric:
            return replace(family, noise=family.noise._replace(profile=profile))

        parameters, logs = np.c_[normal.spread**2, normal.mean], normal.log_probability.copy()
        for half, rows in enumerate(self.fitted):
            other = having(learned(slice(1 - half, None, 2)))
            each = Predictive.single(other, parameters[None, half::2])
            logs[rows] = self._log_probability(other, each, rows)
        # Noise that varies is left to say by itself which rows are noisier.
        whole = learned(slice(None)).standardised(by_range=family.noise.varies)
        return normal._replace(family=having(whole), log_probability=logs)

    def _log_probability(self, family: Numeric, pooled: Predictive, rows: Ints) -> Floats:
        values = self.response.values
        step = max(self.step, _FINEST_STEP * float(np.abs(values - np.median(values)).mean()))
        above, below = (
            family.share_up_to(pooled, values[rows] + side * step / 2, rows // 2)
            for side in (1, -1)
        )
        return np.log((above - below).clip(1e-14))


def _sampled(plan: Plan, features: Bools, response: Response) -> Sums:
    """Run two short chains. One alone is too sure of itself, and its score is too much luck."""
    rng, table, draws = np.random.default_rng(0), Packed.of(plan, features, response), []
    for chain in (plan.chain(plan, table, _SWEEPS) for _ in range(2)):
        chain.state.start(rng)
        for number in range(-_TUNE, _DRAWS):
            chain.advance(rng, tuning=number < 0)
            if number >= 0:
                draws.append(chain.state.draw())
    split, leaf = (np.concatenate([draw[part] for draw in draws]) for part in range(2))
    locate(listing := Listing.blank(split, len(draws) * plan.trees), plan.nodes)
    shared = {role: np.array([draw.shared[role] for draw in draws]) for role in draws[0].shared}
    return Sums.of(plan, listing, leaf, shared)


def _originals(features: Bools, response: Response) -> Ints:
    """Return all rows; or one of each kind, if they repeat more exactly than chance allows.

    That is when two rows with the same features have different outcomes less than a tenth as often
    as any two rows do.
    """
    packed = np.ascontiguousarray(np.packbits(features, axis=1))
    _, pattern = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_inverse=True)
    _, value = np.unique(response.values, return_inverse=True)
    _, first, kind = np.unique(pattern * len(value) + value, return_index=True, return_inverse=True)
    alike, equal, same = (
        float((sizes := np.bincount(own)) @ (sizes - 1)) for own in (pattern, value, kind)
    )
    by_chance = alike * (1 - equal / len(value) ** 2)
    copied = pattern.max() >= _LEAST_PATTERNS and alike - same < by_chance / 10
    return first if copied else np.arange(len(value))
