"""Rank training rows as if unseen, by leaving them out in pairs.

To leave a row out moves its forecast away from its own label. So among rows that are alike, every
one without the class would rank above every one with it. Two rows that are left out together meet
on equal terms. A row's rank is how many of a panel it beats in that way. The product of two
rows' importance weights stands in for a fit without both.
"""

from typing import NamedTuple, Self

import numpy as np

from pymc_forest.analysis.scoring.smoothing import left_out_weights
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.posterior.predict import Predictor

_PANEL, _LEAST_PANEL = 256, 32  # opponents for all classes together, and the least for one
_ROUGH_DRAWS = 50  # by whose forecasts the opponents are picked
_TIED = 1e-9  # forecasts are tied if they differ by a smaller part


class Panel(NamedTuple):
    """Opponents for each shown class. Both arrays are (class, draw, opponent)."""

    weights: Floats  # the draws' importance weights that leave each one out
    weighted: Floats  # those weights times its probability of the class

    @classmethod
    def of(cls, predictor: Predictor, features: Bools, response: Response) -> Self:
        """Pick rows from the whole range of forecasts, and most closely at its ends."""
        shown, weights, weighted = predictor.plan.family.shown, [], []
        steps = np.sin(np.linspace(0, np.pi / 2, max(_PANEL // len(shown), _LEAST_PANEL))) ** 2
        places = np.unique((steps * (len(response) - 1)).round().astype(int))
        for at, rough in enumerate(predictor.thinned(_ROUGH_DRAWS).mean(features).T[shown]):
            rows = np.argsort(rough, kind="stable")[places]
            log_p = predictor.log_likelihoods(features[rows], response[rows])
            weights.append(left_out_weights(log_p, response.left_out[rows])[0])
            weighted.append(weights[-1] * predictor.shown(features[rows])[..., at])
        return cls(np.array(weights), np.array(weighted))

    def wins(self, weights: Floats, shown: Floats) -> Floats:
        """Return wins less losses (row, class), from (draw, row) and (draw, row, class)."""
        found = []
        for at, (theirs, weighted) in enumerate(zip(*self, strict=True)):
            own, other = (weights * shown[..., at]).T @ theirs, weights.T @ weighted
            found.append((np.sign(own - other) * (abs(own - other) > _TIED * own)).sum(axis=1))
        return np.column_stack(found)


def in_order(chances: Floats, wins: Floats, weights: Floats) -> Floats:
    """Deal some rows' chances out again in the order of their wins. Tied rows share theirs."""
    rank, order = np.unique(wins, return_inverse=True)[1], np.argsort(chances)
    sizes = np.bincount(rank, weights)
    rows, sums = (np.r_[0, values[order].cumsum()] for values in (weights, weights * chances))
    dealt = np.diff(np.interp(np.r_[0, sizes.cumsum()], rows, sums)) / sizes
    # Rounding must neither undo the order nor make a tie of it.
    return np.asarray((np.maximum.accumulate(dealt) * (1 + 1e-15 * np.arange(len(dealt))))[rank])
