"""The predictions on which chains are compared."""

from typing import NamedTuple

import numpy as np

from pymc_forest.families.response import sample_rows
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.samples import unweighted_rows

_ROWS, _OF_EACH_CLASS = 100, 10  # the fixed probes, and the least that a class is to have
_WIDEST = 10  # the probes that are picked for varying most
_SEARCHED_ROWS, _SEARCHED_DRAWS = 2000, 50  # among which those are sought


class Probes(NamedTuple):
    """Training rows, each with the one shown quantity that is followed."""

    rows: Ints
    quantity: Ints
    numbered: int = 0  # how many of them, at the front, were picked whatever their outcome

    @property
    def labels(self) -> list[str]:
        """Their names. The number of a row that was picked for its class would tell that class."""
        names = [f"row {row}" for row in self.rows[: self.numbered]]
        return names + [f"extra row {at + 1}" for at in range(len(self.rows) - self.numbered)]

    def draws(self, record: Record, predictor: Predictor) -> Floats:
        """Return their predictions (draw number, probe)."""
        shown = np.array(record.family.shown)[self.quantity]
        every = predictor.draws(record.training.features[self.rows])
        return every[:, np.arange(len(shown)), shown]


def fixed_probes(record: Record) -> Probes:
    """Spread rows over the table, with more of any class that this leaves short."""
    family, response = record.family, record.training.response
    rows = spread = unweighted_rows(record, _ROWS)
    stratum, strata = family.strata(response)
    for members in (np.flatnonzero(stratum == one) for one in range(strata)):
        had = np.isin(members, rows)
        if (short := min(_OF_EACH_CLASS, -(-_ROWS // strata)) - int(had.sum())) > 0:
            rows = np.union1d(rows, members[~had][sample_rows(int(np.sum(~had)), short)])
    # Of several quantities, half the rows follow the one that they have, and the rest take turns.
    own, place = family.observed(response.values[rows]).argmax(axis=1), np.arange(len(rows))
    quantity = np.where(place % 2, place // 2 % len(family.shown), own)
    order = np.argsort(~np.isin(rows, spread), kind="stable")
    return Probes(rows[order], quantity[order], len(spread))


def widest_probes(record: Record) -> Probes:
    """Find the predictions that vary most from draw to draw."""
    rows, few = unweighted_rows(record, _SEARCHED_ROWS), Predictor.of(record, _SEARCHED_DRAWS)
    blocks = few.blocks(record.training.features[rows])
    spread = np.vstack([block[..., record.family.shown].std(axis=0) for _, block in blocks])
    widest = np.argsort(-spread.max(axis=1), kind="stable")[:_WIDEST]
    return Probes(rows[widest], spread[widest].argmax(axis=1))
