"""Whether the chains agree, judged on quantities that mean the same in every draw."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pymc_forest.kernels.arrays import Floats
from pymc_forest.posterior.derived import column_use, probe_rows
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record

R_HAT_LIMIT = 1.05
ESS_PER_CHAIN = 20
PROBE_ROWS = 100
_LEAST_DRAWS = 20

type Status = Literal["ok", "constant", "stuck", "disagree", "too few draws"]


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """R-hat and effective sample sizes, and what they mean for a fit.

    Attributes
    ----------
    converged : bool
        Whether every quantity is ``ok`` or ``constant``.
    message : str
        The verdict in plain words: what can be relied on, and what to change.
    table : DataFrame
        ``r_hat``, ``ess`` (bulk) and ``status``, indexed by ``quantity`` and ``item``. The
        quantities are ``log_likelihood``, ``leaves``, ``column_use`` of each column, and
        ``prediction`` for a fixed sample of training rows.
    """

    converged: bool
    message: str
    table: pd.DataFrame

    def summary(self) -> pd.DataFrame:
        """Return the worst R-hat and ESS of each quantity, and how many of its items failed."""
        return (
            self.table.assign(failed=_failed(self.table))
            .groupby(level="quantity", sort=False)
            .agg(
                items=("failed", "size"),
                failed=("failed", "sum"),
                max_r_hat=("r_hat", "max"),
                min_ess=("ess", "min"),
            )
        )

    def __repr__(self) -> str:
        formats = {"max_r_hat": "{:.3f}".format, "min_ess": "{:.0f}".format}
        table = self.summary().rename_axis(None).to_string(formatters=formats, na_rep="-")
        return f"{self.message}\n\n{table}"


def _failed(table: pd.DataFrame) -> pd.Series:
    return ~table["status"].isin(["ok", "constant"])


def diagnose(record: Record) -> Diagnostics:
    """Compare the chains of a fit."""
    use, rows = column_use(record), probe_rows(record, PROBE_ROWS)
    family, training = record.family, record.training
    predictions = Predictor.of(record).draws(training.features[rows])[..., family.shown]
    # Of several quantities, follow for each row the one that it has.
    own = family.observed(training.response[rows]).argmax(axis=1)
    predictions = predictions[:, np.arange(len(rows)), own]
    items = [("log_likelihood", ""), ("leaves", "")]
    items += [("column_use", column) for column in record.training.binarizer.columns]
    items += [("prediction", f"row {row}") for row in rows]
    values = np.column_stack(
        [record.draws.log_likelihood.ravel(), use.sum(axis=1), use, predictions]
    )
    values = values.T.reshape(-1, *record.draws.shape)
    table = compare_chains(values, independent=record.run.sweeps == 0)
    table.index = pd.MultiIndex.from_tuples(items, names=["quantity", "item"])
    failed = _failed(table)
    gap = float(np.ptp(values[-len(rows) :].mean(axis=2), axis=1).max())
    return Diagnostics(not failed.any(), _verdict(record, table, table[failed], gap), table)


def compare_chains(values: Floats, independent: bool = False) -> pd.DataFrame:
    """Return R-hat, ESS and a status for each quantity in ``values`` (quantity, chain, draw).

    A quantity that has one value in every draw of every chain is constant: the chains started
    apart and agree. One that never moves in some chain, while another chain spends a tenth of its
    draws elsewhere, is stuck, whatever R-hat makes of it.
    """
    from arviz_stats.base import array_stats

    _, chains, draws = values.shape
    r_hat, ess = np.full((2, len(values)), np.nan)
    # Rounding alone can vary a constant's last digits.
    close = np.isclose(values, values[:, :1, :1], rtol=1e-12, atol=0)
    varies = ~close.all(axis=(1, 2))
    if draws >= 4 and varies.any():
        with np.errstate(divide="ignore", invalid="ignore"):
            ess[varies] = array_stats.ess(values[varies], method="bulk")
            if chains > 1:
                # The folded half of the usual R-hat is undefined for two equally common values.
                both = [array_stats.rhat(values[varies], method=m) for m in ("z_scale", "folded")]
                r_hat[varies] = np.fmax(*both)
    frozen = np.ptp(values, axis=2) == 0
    elsewhere = [
        (values != values[:, [chain], :1]).mean(axis=2).max(axis=1) for chain in range(chains)
    ]
    stuck = (frozen & (np.transpose(elsewhere) > 0.1)).any(axis=1)
    cases: list[tuple[np.ndarray | bool, Status]] = [
        (independent & varies, "ok"),
        (not independent and (chains < 2 or draws < _LEAST_DRAWS), "too few draws"),
        (~varies, "constant"),
        (stuck, "stuck"),
        (~(r_hat <= R_HAT_LIMIT), "disagree"),
        (~(ess >= ESS_PER_CHAIN * chains), "too few draws"),
    ]
    status = np.select(
        [np.broadcast_to(c, len(values)) for c, _ in cases], [s for _, s in cases], "ok"
    )
    return pd.DataFrame({"r_hat": r_hat, "ess": ess, "status": status})


def _verdict(record: Record, table: pd.DataFrame, failed: pd.DataFrame, gap: float) -> str:
    chains, draws = record.draws.shape
    if record.run.sweeps == 0:
        return "These are independent draws from the exact posterior."
    if chains < 2 or draws < _LEAST_DRAWS:
        return (
            f"Convergence cannot be judged from {chains} × {draws} draws. "
            f"Use at least 2 chains and {_LEAST_DRAWS} draws; the defaults are 4 and 500."
        )
    if failed.empty:
        worst = (
            f" (R-hat at most {table['r_hat'].max():.3f})" if table["r_hat"].notna().any() else ""
        )
        return f"The {chains} chains agree on predictions, fit, tree size and column use{worst}."
    quantities = failed.index.get_level_values("quantity")
    rows, checked = (quantities == "prediction").sum(), len(table.loc["prediction"])
    columns = list(failed.index.get_level_values("item")[quantities == "column_use"])
    shown = ", ".join(map(repr, columns[:3])) + (
        f" and {len(columns) - 3} more" * (len(columns) > 3)
    )
    doubts = {
        "prediction": f"the predictions for {rows} of {checked} checked rows",
        "log_likelihood": "the log-likelihood",
        "leaves": "the tree size",
        "column_use": f"the use of {shown}",
    }
    listed = "; ".join(words for quantity, words in doubts.items() if quantity in quantities)
    if (failed["status"] == "too few draws").all():
        opening = f"The chains have too few effective draws to settle {listed}."
    else:
        opening = f"The chains disagree on {listed} (R-hat up to {failed['r_hat'].max():.2f})."
    if rows:
        reliable = (
            f"Their mean predictions differ by up to {gap:.3f}, so rely on predictions only to "
            "about that, and not on the intervals or on which columns matter."
        )
    else:
        reliable = "Predictions and their intervals can be relied on, but not what is listed."
    return f"{opening} {reliable} Try sweeps={4 * record.run.sweeps} (now {record.run.sweeps})."
