"""Whether chains agree on some quantities: R-hat, effective sample sizes and a status."""

from typing import Literal

import numpy as np
import pandas as pd

from pymc_forest.analysis.convergence.mixing import quantile_ess, r_hat_and_ess
from pymc_forest.fitting.settings import can_be_judged
from pymc_forest.kernels.arrays import Floats

R_HAT_LIMIT = 1.05
ESS_PER_CHAIN = 20

type Status = Literal["ok", "constant", "stuck", "disagree", "too few draws"]


def failed(table: pd.DataFrame) -> pd.Series:
    """Mark the lines of `compare_chains` that cannot be relied on."""
    return ~table["status"].isin(["ok", "constant"])


def compare_chains(values: Floats, independent: bool = False) -> pd.DataFrame:
    """Return R-hat, ESS and a status for each quantity in ``values`` (quantity, chain, draw).

    A quantity that has one value in every draw of every chain is constant: the chains started
    apart and agree. One that never moves in some chain, while another chain spends a tenth of its
    draws elsewhere, is stuck, whatever R-hat makes of it.
    """
    _, chains, draws = values.shape
    r_hat, ess = np.full((2, len(values)), np.nan)
    varies = _varies(values)
    if draws >= 4 and varies.any():
        r_hat[varies], ess[varies] = r_hat_and_ess(values[varies])
    if chains == 1:
        r_hat[:] = np.nan
    frozen = np.ptp(values, axis=2) == 0
    elsewhere = [
        (values != values[:, [chain], :1]).mean(axis=2).max(axis=1) for chain in range(chains)
    ]
    stuck = (frozen & (np.transpose(elsewhere) > 0.1)).any(axis=1)
    cases: list[tuple[np.ndarray | bool, Status]] = [
        (independent & varies, "ok"),
        (not independent and not can_be_judged(chains, draws), "too few draws"),
        (~varies, "constant"),
        (stuck, "stuck"),
        (~(r_hat <= R_HAT_LIMIT), "disagree"),
        (~(ess >= ESS_PER_CHAIN * chains), "too few draws"),
    ]
    status = np.select(
        [np.broadcast_to(c, len(values)) for c, _ in cases], [s for _, s in cases], "ok"
    )
    return pd.DataFrame({"r_hat": r_hat, "ess": ess, "status": status})


def tail_ess(values: Floats) -> Floats:
    """Return the lesser ESS of the two ends of a 90% interval, or NaN where nothing varies."""
    ess, varies = np.full(len(values), np.nan), _varies(values)
    if values.shape[2] >= 4 and varies.any():
        ess[varies] = np.minimum(*(quantile_ess(values[varies], end) for end in (0.05, 0.95)))
    return ess


def standard_errors(values: Floats, ess: Floats) -> Floats:
    """Return the Monte Carlo errors of the means, given their effective sample sizes.

    ESS flatters chains that sit in different places, so their own means set a floor.
    """
    chains, draws = values.shape[1:]
    within = np.where(_varies(values) | (draws < 4), values.std(axis=(1, 2)) / np.sqrt(ess), 0)
    between = values.mean(axis=2).std(axis=1) / np.sqrt(max(chains - 1, 1))
    return np.asarray(np.maximum(within, between))


def _varies(values: Floats) -> np.ndarray:
    """Rounding alone can vary a constant's last digits."""
    return np.asarray(~np.isclose(values, values[:, :1, :1], rtol=1e-12, atol=0).all(axis=(1, 2)))
