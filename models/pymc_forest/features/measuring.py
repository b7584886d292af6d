"""Give columns of numbers and dates the features that spell their values on a ruler.

Trees never ask about these digits. A sum of trees reads its lines off them.
"""

from dataclasses import replace

import numpy as np

from pymc_forest.arguments import DIGITS, MAX_FEATURES
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.concealing import rounded
from pymc_forest.features.parsing import Table
from pymc_forest.features.rulers import Ruler
from pymc_forest.kernels.arrays import Floats

_LEAST_VALUES = 3  # of fewer, a line would be a step
_MOST_LINES, _MOST_BYTES = 40, 100_000_000
_WIDEST = 1e300  # a range whose arithmetic is still finite


def with_rulers(binarizer: Binarizer, table: Table, signal: Floats) -> Binarizer:
    """Measure the columns of numbers and dates, but for those that a user has cut.

    Of very many, take those that are most correlated with a ``signal`` (row, quantity).
    """
    own_cuts, ruled = {*binarizer._options.cuts, *binarizer._options.buckets}, []
    names = [n for n, e in binarizer._fitted.items() if e.type in ("number", "date")]
    for encoding, parsed in binarizer._parsed(table, [n for n in names if n not in own_cuts]):
        known = ~np.isnan(values := parsed.astype(float))
        different = np.unique(values[known])
        if len(different) >= _LEAST_VALUES and np.abs(different).max() < _WIDEST:
            numbers = (ruler := Ruler.of(different)).numbers(values[known])
            centred = numbers - numbers.mean()
            strength = np.abs(centred @ signal[known]).max() / np.linalg.norm(centred)
            # The value that fills a gap in new rows must be one that can be handed on as it is.
            typical = rounded(encoding).typical
            ruled.append((strength, replace(encoding, ruler=ruler, typical=typical)))
    ruled.sort(key=lambda pair: -pair[0])
    most = min(_MOST_LINES, _MOST_BYTES // (DIGITS * len(signal)))
    most = min(most, max(MAX_FEATURES - len(binarizer.conditions), 0) // DIGITS)
    return binarizer._with(encoding.with_digits() for _, encoding in ruled[:most])
