"""Find outcomes that stand apart from all the others, such as a code for a missing value."""

import numpy as np

from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats

_MOST_FAR = 0.2  # of the rows
_LEAST_TAIL, _TAIL = 10, 0.1  # the other rows that show how long a tail is: a number, and a share
_TIMES_AS_FAR = 8.0
_FEW_VALUES = 3


def wild_rows(features: Bools, response: Response) -> Bools:
    """Mark the outcomes that are far from the others, unless the features single their rows out."""
    far = _far(response.values, response.repeats)
    if response.exposure is not None:
        far &= _far(response.values / response.exposure, response.repeats)
    return far & (far.any() and not _are_singled_out(features, far, response.repeats))


def look_like_mistakes(wild: Floats) -> bool:
    """Tell slips and codes from a second hump, which has many values, and from frequent zeros."""
    return len(wild) <= _FEW_VALUES or (len(np.unique(wild)) <= _FEW_VALUES and bool(wild.all()))


def _far(values: Floats, repeats: Floats) -> Bools:
    """Look for a gap in the logarithms of the distances from the median.

    It must be twice as wide as the span of the farthest tenth of the rows below it. A real tail has
    no such gap, however heavy it is: of 500 Pareto outcomes, in one table of a thousand.
    """
    distance = np.abs(values - np.quantile(values, 0.5, weights=repeats, method="inverted_cdf"))
    order = np.argsort(-distance, kind="stable")[: np.count_nonzero(distance)]
    if len(order) < 2:
        return np.zeros(len(values), bool)
    logs, passed = np.log(distance[order]), repeats[order].cumsum()
    left = passed[-1] - passed[:-1]
    ends = np.searchsorted(passed, passed[:-1] + np.maximum(2 * _LEAST_TAIL, _TAIL * left))
    spans = logs[1:] - logs[ends.clip(max=len(logs) - 1)]
    wide = -np.diff(logs) > np.maximum(np.log(_TIMES_AS_FAR), 2 * spans)
    gaps = np.flatnonzero(wide & (left >= _LEAST_TAIL) & (passed[:-1] <= _MOST_FAR * repeats.sum()))
    return np.asarray(distance >= (distance[order[gaps[-1]]] if len(gaps) else np.inf))


def _are_singled_out(features: Bools, far: Bools, repeats: Floats) -> bool:
    """Say whether a few answers that the far rows share leave no more other rows than those.

    With enough questions any one row can be singled out, so fewer rows are allowed fewer.
    """
    size, first = repeats[far].sum(), features[far][0]
    shared = (features[far] == first).all(axis=0)
    agrees, left = features[:, shared] == first[shared], repeats.copy()
    for _ in range(int(np.clip(size - 1, 1, 3)) * bool(shared.any())):
        left *= agrees[:, np.einsum("r,rf->f", left, agrees).argmin()]
    return bool(left.sum() <= 2 * size)
