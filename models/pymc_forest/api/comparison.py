"""``pmf.compare``."""

from collections.abc import Mapping

import pandas as pd

from pymc_forest.api.result import Fit
from pymc_forest.errors import InputError
from pymc_forest.posterior.record import with_rows


def compare(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank fits of the same rows by leave-one-out cross-validation, best first.

    Parameters
    ----------
    fits : mapping from name to Fit
        At least two. They may use different columns and cut points. A `BaggedForest` is refused.

    Returns
    -------
    DataFrame
        The table of ``az.compare``, not rounded.

    Warns
    -----
    UserWarning
        For each fit that has rows with a high Pareto k. The ``diag_elpd`` column counts them.

    Examples
    --------
    >>> pmf.compare({"deep": fit, "shallow": pmf.fit(inbox, "replied", pmf.Tree(max_depth=1))})
    """
    from pymc_forest.analysis.scoring.comparison import compare_records  # which loads ArviZ

    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError('Give at least two named fits, as in compare({"tree": a, "forest": b}).')
    for name, fit in fits.items():
        if not isinstance(fit, Fit):
            raise InputError(
                f"{name!r} is a {type(fit).__name__}. Give what pmf.fit or pmf.load returned."
            )
    return compare_records(
        {name: with_rows(fit._posterior, f"Comparing {name!r}") for name, fit in fits.items()}
    )
