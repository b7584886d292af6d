"""Whether a target holds classes or a number. docs/methods/choosing.md states the rule."""

from typing import Literal

import numpy as np
import pandas as pd

from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.target import answers_of, looks_continuous
from pymc_forest.kernels.arrays import Floats
from pymc_forest.reading.spellings import NUMBER, read_numbers

type Meaning = Literal["classes", "classes, probably", "number", "ambiguous"]


def meaning_of_target(column: Column) -> Meaning:
    """Judge by the different values and their numbers of rows, and by nothing else."""
    if looks_continuous(column):
        return "number"
    answers = answers_of(column)
    numbers, rows = read_numbers(answers.texts), answers.counts(column.weights)
    if len(rows) < 4 or isinstance(column.series.dtype, pd.CategoricalDtype):
        return "classes"
    if numbers is None:
        return "classes, probably" if len(rows) > 5 and column.readings(NUMBER) else "classes"
    order = np.argsort(numbers)
    if not (numbers % 1).any() and (found := _of_whole_numbers(numbers[order], rows[order])):
        return found
    thins = 10 * rows[order[-1]] < rows[order[0]]
    return "classes, probably" if len(rows) > 5 or thins else "classes"


def _of_whole_numbers(values: Floats, rows: Floats) -> Meaning | None:
    """Counts thin out from one peak. Codes for classes are numbered without gaps, from 0 or 1."""
    size, first = len(values), values[0]
    has_rare_top = rows.max() >= 5 and rows[-1] <= max(1, rows.max() / 10)
    thins_out = has_rare_top and _has_one_peak(rows[values != 0])
    is_numbered = first in (0, 1) and values[-1] - first == size - 1
    if thins_out and (size > 10 or (first == 0 and size > 5)):
        return "number"
    if size > 20 and first not in (0, 1):
        return "number"
    mostly_zero = first == 0 and rows.argmax() == 0 and has_rare_top
    if mostly_zero or (thins_out and first == 1 and size > 5) or (size > 10 and not is_numbered):
        return "ambiguous"
    return None


def _has_one_peak(rows: Floats) -> bool:
    """Say whether the rows only get fewer on either side of the commonest value.

    A rise may be chance, or a liking for round numbers: it must be to twice the rows, and by three
    standard errors.
    """
    peak = rows.argmax()
    for side in (rows[peak:], rows[peak::-1]):
        least = np.minimum.accumulate(side)
        if (np.sqrt(side) - np.sqrt(2 * least) > 1.5 * np.sqrt(3)).any():
            return False
    return True
