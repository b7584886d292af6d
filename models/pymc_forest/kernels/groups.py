"""Features that ask about the group of a row's level, and so change with the groups."""

from typing import NamedTuple

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.kernels.arrays import Bits, Bytes, Ints, Splits
from pymc_forest.kernels.compile import inline, kernel
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.lanes import WIDTH


@by_reference
class Answers(NamedTuple):
    """Some rows' features as bytes, and some ways to put their levels into groups."""

    feature: Bytes  # (feature, row)
    level: Ints  # (grouping, row)
    first: Ints  # (grouping,) the first of its DIGITS features
    groups: Splits  # (line, level)
    group: Bytes  # (grouping, row) in the line at hand


@inline
def take_line(answers: Answers, line: int) -> None:
    """Put each row into the groups that a line gives its levels."""
    for grouping in range(answers.first.size):
        for row in range(answers.level.shape[1]):
            answers.group[grouping, row] = answers.groups[line, answers.level[grouping, row]]


@inline
def question(answers: Answers, feature: int) -> tuple[int, int]:
    """Return the grouping that a feature asks about, or -1, and what a yes must exceed."""
    for grouping in range(answers.first.size):
        if 0 <= feature - answers.first[grouping] < DIGITS:
            return grouping, feature - answers.first[grouping]
    return -1, 0


@kernel
def write_groups(groups: Splits, level: Ints, first: Ints, features: Bits) -> None:
    """Make each grouping's k-th feature, as bits, say whether a row's group is above k."""
    for grouping in range(first.size):
        above = features[first[grouping] : first[grouping] + DIGITS]
        for word in range(features.shape[1]):
            for k in range(DIGITS):
                above[k, word] = 0
            for bit in range(WIDTH):
                group = min(groups[level[grouping, WIDTH * word + bit]], DIGITS)
                if group > 0:
                    above[group - 1, word] |= np.uint64(1) << np.uint64(bit)
            for k in range(DIGITS - 1, 0, -1):
                above[k - 1, word] |= above[k, word]
