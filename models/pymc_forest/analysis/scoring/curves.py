"""The Kaplan-Meier curves of the training rows, beside those of replicates."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from pymc_forest.analysis.scoring.replicates import BAND
from pymc_forest.families.response import sample_copies
from pymc_forest.families.times.censoring import LifeTable
from pymc_forest.features.concealing import LEAST_ROWS
from pymc_forest.kernels.arrays import Floats
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.samples import CHECKED_ROWS
from pymc_forest.posterior.times import survival_of

RISKS = ("high risk", "middle risk", "low risk")
GROUPS = ("all rows", *RISKS)
_REPLICATES, _POINTS = 400, 40


class Curves(NamedTuple):
    """Survival (group, replicate, time), of all rows and then of each risk group."""

    times: Floats
    observed: Floats
    replicated: Floats
    expected: Floats
    at_risk: Floats  # the rows that are still followed

    def misfits(self) -> dict[str, tuple[Floats, Floats]]:
        """Return each group's mean squared standardised distance: real, and replicated."""
        spread = (self.replicated - self.expected).var(axis=1, keepdims=True) + 1e-6
        counts = self.at_risk.mean(axis=1, keepdims=True) >= LEAST_ROWS
        real, drawn = (
            (counts * (own - self.expected) ** 2 / spread).mean(axis=2)
            for own in (self.observed, self.replicated)
        )
        return dict(zip(GROUPS, zip(real, drawn, strict=True), strict=True))

    def table(self) -> pd.DataFrame:
        """Pool the draws. A curve stops where few rows are left."""
        expected = self.expected.mean(axis=1)
        noise = np.quantile(self.replicated - self.expected, BAND, axis=1)
        lower, upper = (expected + noise).clip(0, 1)
        parts = {"rows": self.at_risk.mean(axis=1), "observed": self.observed.mean(axis=1)}
        parts |= {"expected": expected, "lower": lower, "upper": upper}
        index = pd.MultiIndex.from_product([GROUPS, self.times], names=["group", "time"])
        found = pd.DataFrame({name: values.ravel() for name, values in parts.items()}, index)
        return found[found["rows"] >= LEAST_ROWS]


def curves_of(record: Record, predictor: Predictor, rng: Generator) -> Curves:
    """Draw new times, and censor them as the real ones were.

    Each draw ranks the rows by its own predictions. Their mean has seen the real outcomes and not
    the replicates, so it would part the real curves further.
    """
    family, training = survival_of(record, "The plot 'kaplan_meier'"), record.training
    checked = sample_copies(training.response, CHECKED_ROWS)
    features, values = training.features[checked], training.response.values[checked]
    predictor = predictor.taking(np.arange(_REPLICATES) * len(predictor.picks) // _REPLICATES)
    # Events are recorded only at whole steps.
    times = np.unique(np.linspace(0, family.follow_up, _POINTS + 1) // family.step) * family.step
    risk = np.hstack([block[..., 0] for _, block in predictor.blocks(features)])
    group = risk.argsort(axis=1).argsort(axis=1) * len(RISKS) // len(values)
    member = np.array([group >= 0, *(group == at for at in range(len(RISKS)))], float)
    drawn, expected = np.empty(risk.shape), np.zeros((*member.shape[:2], len(times)))
    for rows, block in predictor.distributions(features, None):
        drawn[:, rows], own = block.replicate(rng), block.parameters[:, 0]
        for at, time in enumerate(times):
            survival = np.exp(-family.cumulative_hazard(own, time))
            expected[..., at] += np.einsum("gdr,dr->gd", member[..., rows], survival)
    drawn = np.ceil(drawn / family.step) * family.step
    ends = _ends_of_follow_up(values, rng.random(drawn.shape))

    def estimates(outcomes: Floats) -> Floats:
        outcomes = np.where(outcomes == 0, family.step / 2, outcomes)
        pairs = (zip(outcomes, marks, strict=True) for marks in member)
        return np.array(
            [[LifeTable.of(*pair).survival(times * (1 + 1e-9)) for pair in own] for own in pairs]
        )

    return Curves(
        times=times,
        observed=estimates(np.broadcast_to(values, drawn.shape)),
        replicated=estimates(np.where(drawn <= ends, drawn, -ends)),
        expected=expected / member.sum(axis=2, keepdims=True).clip(1),
        at_risk=member @ (np.abs(values)[:, None] >= times),
    )


def _ends_of_follow_up(values: Floats, chances: Floats) -> Floats:
    """Keep a censored row's own. For any other, draw that of a row that was followed longer."""
    table = LifeTable.of(values, np.ones(len(values)), of_censoring=True)
    wanted = chances * table.survival(np.nextafter(np.abs(values), -1))
    place = np.searchsorted(-table.survival(table.times), -wanted).clip(max=len(table.times) - 1)
    return np.where(values < 0, -values, table.times[place])
