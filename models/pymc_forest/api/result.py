"""``Fit``: a posterior, and what can be asked of it."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.scoring.checks import Checks, check
from pymc_forest.analysis.scoring.loo import leave_one_out, pareto_notice
from pymc_forest.analysis.scoring.scores import OutOfBag, out_of_bag, score
from pymc_forest.api.predicting import Predicting
from pymc_forest.api.sampling import extended
from pymc_forest.arguments import PathLike
from pymc_forest.errors import ConvergenceWarning
from pymc_forest.fitting.settings import as_seed
from pymc_forest.fitting.workers import Workers
from pymc_forest.posterior import frames
from pymc_forest.posterior.datatree import replicates, to_datatree
from pymc_forest.posterior.derived import derived_variables, for_arviz
from pymc_forest.posterior.inputs.tables import encode_exposed
from pymc_forest.posterior.record import Stream
from pymc_forest.posterior.times import curves
from pymc_forest.report.summary import Summary, card, shows_use, summarise
from pymc_forest.report.trees import TopTrees

if TYPE_CHECKING:
    import pymc as pm

    from pymc_forest.report.factor_graph import FactorGraph


class Fit(Predicting):
    """A model's posterior given a table. `fit` and `load` make it."""

    def _repr_html_(self) -> str:
        return card(self._posterior, self._diagnostics)

    @property
    def target(self) -> str:
        """The name of the column that is predicted."""
        return self._posterior.schema.target.name

    @property
    def family(self) -> str:
        """The name of the kind of outcome."""
        return self._posterior.family.name

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC model, with the outcome ``y``, binary features ``X`` and any ``exposure``."""
        from pymc_forest.specs.embedding import build_model

        record = self._record
        return build_model(
            record.spec._name, record.plan, record.training.features, record.training.response
        )

    @cached_property
    def idata(self) -> xr.DataTree:
        """The draws, as ArviZ and PyMC take them."""
        return to_datatree(self._record)

    @cached_property
    def var_names(self) -> list[str]:
        """The variables worth handing to ArviZ, few enough for it to plot.

        A node's label means nothing across draws. Of a large variable such as ``column_use`` on a
        wide table, this names ``leading_column_use``: the entries with the highest means.
        """
        return [str(name) for name in for_arviz(derived_variables(self._posterior))]

    def predict_quantiles(self, table: Any, quantiles: float | Sequence[float]) -> pd.DataFrame:
        """Return ``quantiles`` of a new outcome for each row of a ``table``, a column for each.

        They allow for both the noise and the doubt about the fit, as ``outcome_lower`` does.

        Examples
        --------
        >>> mass.predict_quantiles(penguins.head(), [0.1, 0.5, 0.9])
        """
        return frames.quantile_predictor(self._posterior, quantiles)(table)

    def predict_exceedance(self, table: Any, values: Any) -> pd.DataFrame:
        """Return the chance that a new outcome is above each of ``values``, for a ``table``'s rows.

        There is a column for each value. They are times for survival, and classes for ordered ones.

        Examples
        --------
        >>> mass.predict_exceedance(penguins.head(), [4000, 5000])
        """
        return frames.exceedance_predictor(self._posterior, values)(table)

    def predict_survival(self, table: Any, times: Any = None, *, prob: float = 0.9) -> xr.Dataset:
        """Return the ``survival`` curve (row, time) of each row, with its ``lower`` and ``upper``.

        Parameters
        ----------
        table, prob
            As for `predict`.
        times : sequence, optional
            By default they run from 0 to the end of follow-up.

        Examples
        --------
        >>> survival.predict_survival(patients.head(), [12, 60])
        """
        index, features, _ = encode_exposed(self._posterior.schema, table, self._posterior)
        return curves(self._posterior, index, features, times, frames.checked_prob(prob))

    def predict_outcomes(
        self, table: Any, *, random_seed: int | np.random.Generator | None = None
    ) -> xr.DataArray:
        """Return a new outcome (chain, draw, row) for each posterior draw and row of a ``table``.

        The rows of a draw share its doubt about the fit, so their sum has the distribution of
        their total. By default ``random_seed`` is that of the fit.

        Examples
        --------
        >>> mass.predict_outcomes(penguins.head()).sum("row").quantile([0.05, 0.95])
        """
        seed = self._posterior.run.seed if random_seed is None else as_seed(random_seed)
        return frames.predict_outcomes(self._posterior, table, Stream.REPLICATES.of(seed))

    def score(self, table: Any = None) -> pd.Series:
        """Say how well rows are predicted.

        Parameters
        ----------
        table : table, optional
            Held-out rows, with the target. By default each training row is predicted as if unseen.
            With ``groups`` it is predicted as a row of a new group, by a short fit without its own.

        Returns
        -------
        Series
            ``log_loss``, in nats a row. For classes: ``accuracy``, ``auc``, ``brier`` and
            ``average_precision``; and for ordered ones also ``rps``, the ranked probability score.
            For numbers: ``rmse``, ``mae`` and the ``coverage`` of the 90% outcome intervals; and
            for counts also the Poisson ``deviance``. For survival: ``concordance`` and ``brier``.
            Then each again with ``base_`` before it, for the one distribution that suits all the
            training rows.

        Examples
        --------
        >>> fit.score()[["log_loss", "base_log_loss"]]
        """
        return score(self._record, table)

    def extend(
        self,
        *,
        cores: int | None = None,
        executor: Executor | None = None,
        progressbar: bool | None = None,
    ) -> "Fit":
        """Return a fit with twice the work, whose chains go on from where these stopped.

        It has as many draws as this one, twice as far apart. The arguments are as for `fit`.

        Examples
        --------
        >>> longer = fit.extend()
        """
        more = extended(self._record, Workers(cores, executor, progressbar))
        return Fit(more)._warn_unless_settled()

    def _warn_unless_settled(self) -> "Fit":
        if not self._diagnostics.settled["intervals"]:
            warnings.warn(self._diagnostics.message, ConvergenceWarning, stacklevel=3)
        return self

    def posterior_predictive(
        self, *, random_seed: int | np.random.Generator | None = None
    ) -> xr.DataTree:
        """Return `idata`, with replicated outcomes added. By default ``random_seed`` is the fit's.

        Examples
        --------
        >>> fit.posterior_predictive().posterior_predictive["y"]
        """
        seed = self._record.run.seed if random_seed is None else as_seed(random_seed)
        self.idata["posterior_predictive"] = replicates(self._record, Stream.REPLICATES.of(seed))
        return self.idata

    def summary(self) -> Summary:
        """Return plain text: the best tree or what a forest uses, and whether the chains agree.

        Examples
        --------
        >>> print(fit.summary())
        """
        found = summarise(self._posterior, self._diagnostics)
        return self._showing_columns(found) if shows_use(self._posterior) else found

    def top_trees(self, k: int = 5, *, prob: float = 0.9) -> TopTrees:
        """Return the ``k`` most probable trees of a `Tree`, with leaf intervals of mass ``prob``.

        Trees that divide the training rows alike count as one. A fit without its rows has the five
        best, with 90% intervals, and without the splits that set fewer than five rows apart.

        Examples
        --------
        >>> best = fit.top_trees(3)[0]
        """
        return self._showing_columns(TopTrees(self._posterior, k, prob))

    def loo(self) -> Any:
        """Return ArviZ's pointwise leave-one-out result. A `BaggedForest` has `out_of_bag`.

        It works in blocks of rows, where ``az.loo(fit.idata)`` holds every draw of every row.

        Examples
        --------
        >>> fit.loo().elpd
        """
        result = leave_one_out(self._record)
        if result.warning:
            warnings.warn(pareto_notice(result), stacklevel=2)
        return result

    def out_of_bag(self) -> OutOfBag:
        """Return a `BaggedForest`'s `OutOfBag` scores, on the rows that its trees never saw.

        Examples
        --------
        >>> bagged.out_of_bag().log_loss
        """
        return out_of_bag(self._record)

    def check(self, *, prior: bool = False) -> Checks:
        """Return `Checks`, which compare the training outcomes with those that the model draws.

        Those are drawn from the posterior, or from the prior if ``prior`` is true.

        Examples
        --------
        >>> print(fit.check().message)
        """
        return check(self._record, bool(prior))

    def factor_graph(self, *, max_depth: int = 3, trees: int = 3) -> "FactorGraph":
        """Return the nested gates as a ``graphviz.Source``, down to ``max_depth``.

        For a forest, ``trees`` says how many of its trees to draw.

        Examples
        --------
        >>> fit.factor_graph(max_depth=2).save("gates.gv")
        """
        from pymc_forest.report.factor_graph import factor_graph

        return factor_graph(self._record, max_depth, trees)

    def report(self, path: PathLike) -> None:
        """Write one HTML file to ``path``, with the verdict, the checks and the pictures.

        Examples
        --------
        >>> fit.report("reply.html")
        """
        from pymc_forest.report.page import write_report

        write_report(self._record, self._diagnostics, path)
        self._showing_columns(None)
