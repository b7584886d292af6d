"""Features that ask about the group of a row's level, and so change with the groups."""

from typing import NamedTuple

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.kernels.arrays import Bits, Ints, Splits
from pymc_forest.kernels.compile import kernel
from pymc_forest.kernels.lanes import WIDTH


class Groups(NamedTuple):
    """Some ways to put levels into groups, and the rows' levels."""

    group: Splits  # (line, level)
    level: Ints  # (grouping, position)
    first: Ints  # (grouping,) the first of its DIGITS features


@kernel
def write_groups(groups: Groups, line: int, features: Bits) -> None:
    """Make each grouping's k-th feature say whether a row's group is above k."""
    for grouping in range(groups.first.size):
        above = features[groups.first[grouping] : groups.first[grouping] + DIGITS]
        for word in range(features.shape[1]):
            for k in range(DIGITS):
                above[k, word] = 0
            for bit in range(WIDTH):
                group = min(groups.group[line, groups.level[grouping, WIDTH * word + bit]], DIGITS)
                if group > 0:
                    above[group - 1, word] |= np.uint64(1) << np.uint64(bit)
            for k in range(DIGITS - 1, 0, -1):
                above[k - 1, word] |= above[k, word]
