"""What ``pymc-forest predict`` can add for a number: quantiles, exceedances, outcomes, a total."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.arguments import whole_number
from pymc_forest.cli.flags import number_or_text
from pymc_forest.fitting.settings import as_seed
from pymc_forest.messages import plain
from pymc_forest.posterior import frames
from pymc_forest.posterior.inputs.tables import encode_exposed
from pymc_forest.posterior.predict import Predictor, spaced
from pymc_forest.posterior.record import Posterior, Stream
from pymc_forest.reading.spellings import text_of


class OutcomeColumns:
    """Answers the flags for each block of rows, and adds the blocks' outcomes up."""

    def __init__(self, fit: Posterior, flags: dict[str, Any]) -> None:
        self._fit, self._prob, self._predictor = fit, flags["prob"], None
        read = str if fit.family.classes else number_or_text
        self._answers = {}  # by the prefix of their columns
        if quantiles := list(dict.fromkeys(flags["quantile"] or ())):
            self._answers["quantile_"] = frames.quantile_predictor(fit, quantiles)
        if limits := list(dict.fromkeys(map(read, flags["exceedance"] or ()))):
            self._answers["p_above_"] = frames.exceedance_predictor(fit, limits)
        self._shown = whole_number("--outcomes", flags["outcomes"], 0, fit.draws.count)
        if self._shown or flags["total"]:
            fit.require("total" if flags["total"] else "drawn outcomes")
            self._predictor = Predictor.of(fit)
        seed = fit.run.seed if flags["seed"] is None else as_seed(flags["seed"])
        self._rng, self._totals = Stream.REPLICATES.of(seed), np.zeros(fit.draws.count)
        self._mean = 0.0

    def columns(self, block: pd.DataFrame, predicted: pd.DataFrame) -> Iterator[pd.DataFrame]:
        """Yield the columns to write beside a block's predictions."""
        for prefix, answer in self._answers.items():
            yield answer(block).rename(columns=text_of).add_prefix(prefix)
        if self._predictor is None:
            return
        _, features, exposure = encode_exposed(self._fit.schema, block)
        picks = spaced(len(self._totals), self._shown) if self._shown else np.arange(0)
        shown = np.empty((len(block), len(picks)), np.int64 if self._fit.family.discrete else float)
        for rows, drawn in frames.drawn_outcomes(self._predictor, features, exposure, self._rng):
            self._totals += drawn.sum(axis=1)
            shown[rows] = drawn[picks].T
        self._mean += np.sum(predicted.get("mean", 0))
        yield pd.DataFrame(
            self._fit.family.in_own_units(shown),
            block.index,
            [f"outcome_{at + 1}" for at in range(len(picks))],
        )

    def total(self) -> str:
        """Say what the outcomes of all the rows so far will add up to."""
        ends = np.quantile(self._totals, [0.5 - self._prob / 2, 0.5 + self._prob / 2])
        mean, lower, upper = self._fit.family.figures(self._mean, *ends)
        return (
            f"The total of {plain(self._fit.schema.target.name)} is expected to be {mean}, with a "
            f"{100 * self._prob:g}% interval of {lower} to {upper}."
        )
