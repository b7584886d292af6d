"""Whether the chains agree, judged on quantities that mean the same in every draw."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pymc_forest.analysis.convergence.agreement import (
    ESS_PER_CHAIN,
    compare_chains,
    failed,
    standard_errors,
    tail_ess,
)
from pymc_forest.analysis.convergence.probes import fixed_probes, widest_probes
from pymc_forest.analysis.convergence.settling import Distance
from pymc_forest.analysis.convergence.verdict import Verdict
from pymc_forest.kernels.arrays import Floats
from pymc_forest.posterior.derived import column_use
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Detached, Posterior, Record, with_rows

_COLUMNS = 200  # of a wide table, the rest are hardly ever asked about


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
        ``r_hat``, ``ess`` (bulk), ``status`` and for predictions ``tail_ess``, indexed by
        ``quantity`` and ``item``. The quantities are ``log_likelihood``, ``leaves``,
        ``column_use`` of each column, and ``prediction`` for a fixed sample of training rows.
    settled : dict
        Whether ``predictions``, ``intervals`` and ``column_use`` can each be relied on.
    error : float
        The Monte Carlo standard error of a mean prediction: its 95th percentile over rows that
        include those of rare classes and the most uncertain. NaN with under four draws.
    """

    converged: bool
    message: str
    table: pd.DataFrame
    settled: dict[str, bool]
    error: float
    _distance: Distance
    _column_warning: str  # empty if column use has settled

    def summary(self) -> pd.DataFrame:
        """Return the worst R-hat and ESS of each quantity, and how many of its items failed.

        Examples
        --------
        >>> fit.diagnostics().summary()
        """
        return (
            self.table.assign(failed=failed(self.table))
            .groupby(level="quantity", sort=False)
            .agg(
                items=("failed", "size"),
                failed=("failed", "sum"),
                max_r_hat=("r_hat", "max"),
                min_ess=("ess", "min"),
            )
        )

    def _to_dict(self) -> dict[str, Any]:
        return vars(self) | {"table": self.table.reset_index().to_dict("list")}

    @classmethod
    def _from_dict(cls, content: dict[str, Any]) -> Self:
        table = pd.DataFrame(content["table"]).set_index(["quantity", "item"])
        return replace(cls(**content), table=table, _distance=Distance(*content["_distance"]))

    def __repr__(self) -> str:
        formats = {"max_r_hat": "{:.3f}".format, "min_ess": "{:.0f}".format}
        table = self.summary().rename_axis(None).to_string(formatters=formats, na_rep="-")
        return f"{self.message}\n\n{table}"


def diagnose(fit: Posterior) -> Diagnostics:
    """Compare the chains of a fit. For one without its rows, that was done when it was saved."""
    if isinstance(fit, Detached) and "diagnostics" in fit.findings:
        return Diagnostics._from_dict(fit.findings["diagnostics"])
    record = with_rows(fit)
    whole = Predictor.of(record)
    table, predictions = _compare(record, whole)
    bad = failed(table)
    least_ess = 0 if record.run.is_exact else ESS_PER_CHAIN * record.draws.shape[0]
    thin_tails = table["tail_ess"] < least_ess
    agreed = not bad[bad.index.isin(["prediction", "level"], level=0)].any()
    settled = {
        "predictions": agreed,
        "intervals": agreed and not thin_tails.any(),
        "column_use": not bad[["leaves", "column_use"]].any(),
    }
    wide = _by_chain(record, widest_probes(record).draws(record, whole))
    ess = np.r_[table.loc["prediction", "ess"], compare_chains(wide)["ess"]]
    error = float(np.quantile(standard_errors(np.vstack([predictions, wide]), ess), 0.95))
    verdict = Verdict(record, table, settled, Distance.of(record, table.loc[["prediction"]]), error)
    table = table.assign(status=table["status"].mask(thin_tails & ~bad, "too few draws"))
    return Diagnostics(
        converged=not failed(table).any(),
        message=verdict.message(),
        table=table,
        settled=settled,
        error=error,
        _distance=verdict.distance,
        _column_warning=verdict.about_columns(),
    )


def _compare(record: Record, predictor: Predictor) -> tuple[pd.DataFrame, Floats]:
    """Return the table of R-hat and ESS, and the predictions (probe, chain, draw)."""
    probes = fixed_probes(record)
    use, size = column_use(record), len(probes.rows)
    items = [("level" if record.embedding else "log_likelihood", ""), ("leaves", "")]
    busiest = np.sort(np.argsort(-use.sum(axis=0), kind="stable")[:_COLUMNS])
    columns = record.schema.binarizer.columns
    items += [("column_use", columns[at]) for at in busiest]
    items += [("prediction", label) for label in probes.labels]
    fit, predictions = record.draws.log_likelihood.ravel(), probes.draws(record, predictor)
    if record.embedding:  # a level that swings against an intercept would hide all else
        fit = predictions.mean(axis=1)
        predictions = predictions - fit[:, None]
    values = _by_chain(
        record, np.column_stack([fit, use.sum(axis=1), use[:, busiest], predictions])
    )
    table = compare_chains(values, independent=record.run.is_exact)
    table.index = pd.MultiIndex.from_tuples(items, names=["quantity", "item"])
    ends = values[-size:]
    if predictor.spread is not predictor:  # the intervals come from other draws than the means
        ends = _by_chain(record, probes.draws(record, predictor.spread))
    table["tail_ess"] = np.r_[np.full(len(values) - size, np.nan), tail_ess(ends)]
    return table, values[-size:]


def _by_chain(record: Record, values: Floats) -> Floats:
    return values.T.reshape(-1, *record.draws.shape)
