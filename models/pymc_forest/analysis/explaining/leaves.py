"""What the whole posterior says of the rows in one tree's leaves."""

from typing import NamedTuple

import numpy as np

from pymc_forest.analysis.explaining.partitions import Partition, Pruner, Tip, tips
from pymc_forest.families.base import Estimate
from pymc_forest.families.response import sample_rows
from pymc_forest.kernels.arrays import Ints
from pymc_forest.posterior.predict import Predictor, with_hidden
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.summaries import summarised

_ROWS = 2000  # of a leaf


class Reading(NamedTuple):
    """A leaf's quantities."""

    overall: Estimate  # the mean over its rows, with the doubt about which tree is right
    alone: Estimate  # if this tree is right
    lead: int  # the largest of those that are shown
    given: bool

    @property
    def figures(self) -> tuple[float, float, float]:
        """The leading quantity's mean and the ends of its interval."""
        mean, lower, upper = (float(part[self.lead]) for part in self.overall)
        return mean, lower, upper


def readings(record: Record, partition: Partition, prob: float) -> dict[Tip, Reading]:
    """Read each leaf. If every draw is this tree, its exact posterior is the whole of it."""
    members: dict[Tip, Ints] = {}
    if partition.probability < 1 or partition.least_rows > 1:
        Pruner(record, partition.least_rows).pruned(partition.example, members)
    found, predictor = {}, Predictor.of(record)
    for _, tip in tips(partition.tree):
        overall = alone = tip.estimate(record.plan, prob)
        if averaged := tip in members:
            overall = _averaged(record, predictor, members[tip], prob)
        lead = max(record.family.shown, key=lambda quantity: overall.mean[quantity])
        certain = not averaged or np.allclose(overall, alone)
        found[tip] = Reading(overall, alone, lead, bool(tip.given) and certain)
    return found


def _averaged(record: Record, predictor: Predictor, rows: Ints, prob: float) -> Estimate:
    rows, training = rows[sample_rows(len(rows), _ROWS)], record.training
    mass = training.response[rows].weights * training.response[rows].exposures
    parts = predictor.slices(len(rows))
    total = sum(mass[part] @ predictor.shown(training.features[rows[part]]) for part in parts)
    shown = np.array(summarised(np.asarray(total)[:, None] / mass.sum(), prob))
    return with_hidden(record.family, shown[:, 0])
