"""Independent draws from a model's prior, as a record that predicts like any other."""

from dataclasses import replace

import numpy as np

from pymc_forest.posterior.record import Draws, Posterior
from pymc_forest.samplers.state import State


def prior_record[P: Posterior](record: P, count: int, rng: np.random.Generator) -> P:
    """Return the record with prior draws in place of its own."""
    state, draws = State(record.plan), []
    for _ in range(count):
        state.draw_prior(rng)
        draws.append(state.draw())
    return replace(record, draws=Draws.of(record.plan, draws, np.full((1, count), np.nan)))
