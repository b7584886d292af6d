"""The diagnostics in plain words. A message that finds fault ends with the call that would help."""

from dataclasses import dataclass

import pandas as pd

from pymc_forest.analysis.convergence.agreement import R_HAT_LIMIT, failed
from pymc_forest.analysis.convergence.settling import (
    Distance,
    Stop,
    are_independent,
    decide,
    effort_needed,
)
from pymc_forest.fitting.rounds import LEAST_DRAWS
from pymc_forest.fitting.settings import LEAST_CHAINS, can_be_judged
from pymc_forest.messages import significant
from pymc_forest.posterior.record import Record

_EXTEND = "To double the work, call fit.extend()"
_RESAMPLE = "Sample for longer, or with more sweeps, as in pm.sample(pymc_forest={'sweeps': 16})."


@dataclass(frozen=True)
class Verdict:
    """What is to be put into words."""

    record: Record
    table: pd.DataFrame  # the quantities on which `settled` rests
    settled: dict[str, bool]
    distance: Distance
    error: float

    def message(self) -> str:
        """Say what can be relied on."""
        if self.record.run.is_exact:
            return "These are independent draws from the exact posterior."
        if unjudged := self._unjudged():
            return unjudged
        agree = f"The {self.record.draws.shape[0]} chains agree on"
        error = f"A mean prediction has a Monte Carlo error of about {significant(self.error, 2)}"
        rows, others = self.table.loc[["prediction"]], self.table.drop("prediction", level=0)
        besides = f"{_doubt(others)} " if failed(others).any() else ""
        if not self.settled["predictions"]:
            return (
                f"{_doubt(self.table)} {error}, and can be off by twice that. Rely on predictions "
                "only so far, and not on the intervals or on which columns matter. "
                f"{self._remedy()}"
            )
        if not self.settled["intervals"]:
            return (
                f"{agree} the predictions, but the ends of their intervals have not settled (tail "
                f"ESS down to {rows['tail_ess'].min():.0f}). {error}. {besides}{self._remedy()}"
            )
        if besides:
            return (
                f"{agree} the predictions and their intervals{_worst(rows)}, which can be relied "
                f"on. {error}. {besides}{self._longer(others)}"
            )
        if self.record.embedding:
            return f"{agree} values, intervals and column use{_worst(self.table)}. {error}."
        everything = f"predictions, intervals, fit, tree size and column use{_worst(self.table)}"
        return f"{agree} {everything}. {error}."

    def about_columns(self) -> str:
        """Warn of column use, or return nothing if it has settled."""
        if self.settled["column_use"]:
            return ""
        use = self.table.loc[["leaves", "column_use"]]
        doubt = self._unjudged() or f"{_doubt(use)} {self._longer(use)}"
        return f"Column use has not settled, so another seed may show other figures. {doubt}"

    def _unjudged(self) -> str:
        chains, draws = self.record.draws.shape
        if can_be_judged(chains, draws):
            return ""
        return (
            f"Convergence cannot be judged from {chains} × {draws} draws: that takes at least "
            f"{LEAST_CHAINS} chains and {LEAST_DRAWS} draws. Try chains=4, draws=500."
        )

    def _longer(self, table: pd.DataFrame) -> str:
        if not are_independent(self.record, table) or table.loc[failed(table), "ess"].isna().any():
            return _RESAMPLE if self.record.embedding else f"{_EXTEND}."
        draws = self.record.draws.shape[1]
        return f"More sweeps would not help, but more draws would. Try draws={4 * draws}."

    def _remedy(self) -> str:
        run = self.record.run
        if self.distance.independent or self.record.embedding:
            return self._longer(self.table.loc[["prediction"]])
        if not run.tune:
            return "The chains had no warm-up. Try tune=500."
        if not run.budget:
            return f"{_EXTEND}, or try sweeps={4 * run.sweeps}."
        effort, foreseen = effort_needed(self.record, self.distance)
        (chains, draws), early = self.record.draws.shape, ""
        if draws < run.draws:
            early = (
                f"Longer chains would not have agreed either, so the budget went to {chains} "
                "short ones, whose average depends less on the seed. "
            )
        elif decide(self.record, self.distance) is Stop.HOPELESS:
            early = "It stopped early, because at this pace its budget would not do. "
        if foreseen:
            return f"{early}{_EXTEND}. To settle it, try effort={effort}."
        unknown = "From so far off, the fit cannot tell what effort would settle it."
        return f"{early}{unknown} {_EXTEND}, or try effort={effort}."


def _worst(table: pd.DataFrame) -> str:
    return f" (R-hat at most {table['r_hat'].max():.3f})" if table["r_hat"].notna().any() else ""


def _doubt(table: pd.DataFrame) -> str:
    """List what has failed."""
    bad = table[failed(table)]
    quantities = bad.index.get_level_values("quantity")
    rows, checked = (
        (lines.index.get_level_values("quantity") == "prediction").sum() for lines in (bad, table)
    )
    columns = list(bad.index.get_level_values("item")[quantities == "column_use"])
    more = f" and {len(columns) - 3} more" * (len(columns) > 3)
    doubts = {
        "prediction": f"the predictions for {rows} of {checked} checked rows",
        "log_likelihood": "the log-likelihood",
        "level": "the overall level",
        "leaves": "the tree size",
        "column_use": f"the use of {', '.join(map(repr, columns[:3]))}{more}",
    }
    listed = "; ".join(words for quantity, words in doubts.items() if quantity in quantities)
    if (bad["status"] == "too few draws").all():
        return f"The chains have too few effective draws to settle {listed}."
    worst = bad["r_hat"].max()
    why = f"R-hat up to {worst:.3f}" if worst > R_HAT_LIMIT else "one chain never moved"
    return f"The chains disagree on {listed} ({why})."
