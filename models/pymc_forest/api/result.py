"""``Fit``: a posterior, and what can be asked of it."""

import warnings
from concurrent.futures import Executor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.diagnostics import Diagnostics, diagnose
from pymc_forest.api.sampling import extended
from pymc_forest.arguments import PathLike
from pymc_forest.errors import ConvergenceWarning
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.posterior import frames, storage
from pymc_forest.posterior.derived import derived_variables
from pymc_forest.posterior.fitting import as_seed
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record, Stream
from pymc_forest.posterior.workers import Workers
from pymc_forest.specs.base import Spec

if TYPE_CHECKING:
    import pymc as pm
    import xarray as xr
    from matplotlib.figure import Figure

    from pymc_forest.analysis.checks import Checks
    from pymc_forest.analysis.scores import OutOfBag
    from pymc_forest.report.factor_graph import FactorGraph
    from pymc_forest.report.summary import Summary
    from pymc_forest.report.trees import TopTrees


class Fit:
    """A model's posterior given a table. `fit` and `load` make it."""

    def __init__(self, record: Record) -> None:
        self._record = record

    def __reduce__(self) -> tuple[Any, ...]:
        # Everything else is rebuilt from the record on demand.
        return type(self), (self._record,)

    def __repr__(self) -> str:
        from pymc_forest.report.text import headline

        return f"<Fit: {headline(self._record)}>"

    def _repr_html_(self) -> str:
        from pymc_forest.report.notebook import card

        return card(self._record, self._diagnostics)

    @property
    def spec(self) -> Spec:
        """The description of the model that was fitted."""
        return self._record.spec

    @property
    def target(self) -> str:
        """The name of the column that is predicted."""
        return self._record.training.target.name

    @property
    def family(self) -> str:
        """The name of the kind of outcome."""
        return self._record.family.name

    @property
    def classes(self) -> list[Any]:
        """The table's labels, sorted, except that the positive one is last."""
        self._record.require("classes")
        return list(self._record.family.classes)

    @property
    def binarizer(self) -> Binarizer:
        """The frozen encoding of the table's columns."""
        return self._record.training.binarizer

    @cached_property
    def model(self) -> "pm.Model":
        """The PyMC model. Its data is ``X``, the binary features, and any ``exposure``."""
        from pymc_forest.specs.embedding import build_model

        record = self._record
        return build_model(
            record.spec._name, record.plan, record.training.features, record.training.response
        )

    @cached_property
    def idata(self) -> "xr.DataTree":
        """The draws, as ArviZ and PyMC take them."""
        from pymc_forest.posterior.datatree import to_datatree

        return to_datatree(self._record)

    @cached_property
    def var_names(self) -> list[str]:
        """The variables worth handing to ArviZ. A node's label means nothing across draws."""
        return [str(name) for name in derived_variables(self._record)]

    def predict_proba(self, table: Any, *, draws: int | None = None) -> pd.DataFrame:
        """Return the posterior mean probabilities: the table's index, a column for each class.

        Columns are matched by name. ``draws`` uses only that many, to save time.
        """
        self._record.require("classes")
        index, features = frames.encode(self._record.training, table)
        mean = Predictor.of(self._record, draws).mean(features)
        return frames.by_class(self._record.training, index, mean)

    def predict(self, table: Any, *, prob: float = 0.9, draws: int | None = None) -> pd.DataFrame:
        """Return each row's likeliest ``class``, its ``probability``, and ``lower`` and ``upper``.

        Those bound that probability's central credible interval, of mass ``prob``. For a
        `BaggedForest` they are the spread of its single trees. For a number or a count the columns
        are ``mean``, ``lower`` and ``upper``, then ``outcome_lower`` and ``outcome_upper``, which
        bound a new observation. A count is for the row's own exposure.
        """
        return frames.table_predictor(self._record, prob, draws)(table)[1]

    def predict_draws(self, table: Any) -> "xr.DataArray":
        """Return probabilities (chain, draw, row, label); draw i comes from posterior draw i.

        For a `BaggedForest` each draw takes one of the trees, in turn. For a number or a count
        they are means (chain, draw, row).
        """
        return frames.predict_draws(self._record, table)

    def score(self, table: Any = None) -> pd.Series:
        """Say how well held-out rows are predicted, or by default the training rows as if unseen.

        Returns
        -------
        Series
            ``log_loss``, in nats a row. For classes: ``accuracy``, ``auc``, ``brier`` and
            ``average_precision``. For numbers: ``rmse``, ``mae`` and the ``coverage`` of the 90%
            outcome intervals; and for counts also the Poisson ``deviance``. Then each again with
            ``base_`` before it, for the one distribution that suits all the training rows.
        """
        from pymc_forest.analysis.scores import score

        return score(self._record, table)

    def diagnostics(self) -> Diagnostics:
        """Say whether the chains agree, with R-hat and ESS of quantities that mean something."""
        return self._diagnostics

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self._record)

    def extend(
        self,
        *,
        cores: int | None = None,
        executor: Executor | None = None,
        progressbar: bool | None = None,
    ) -> "Fit":
        """Return a fit with twice the work, whose chains go on from where these stopped.

        It has as many draws as this one, twice as far apart. The arguments are those of `fit`.
        """
        more = extended(self._record, Workers(cores, executor, progressbar))
        return Fit(more)._warn_unless_settled()

    def _warn_unless_settled(self) -> "Fit":
        if not self._diagnostics.settled["intervals"]:
            warnings.warn(self._diagnostics.message, ConvergenceWarning, stacklevel=3)
        return self

    def _showing_columns[T](self, result: T) -> T:
        """Pass on something that shows which columns the trees use, and warn if that may change."""
        if message := self._diagnostics._column_warning:
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return result

    def posterior_predictive(
        self, *, random_seed: int | np.random.Generator | None = None
    ) -> "xr.DataTree":
        """Add replicated outcomes to `idata`, and return it. By default the fit's seed is used."""
        from pymc_forest.posterior.datatree import replicates

        seed = self._record.run.seed if random_seed is None else as_seed(random_seed)
        self.idata["posterior_predictive"] = replicates(self._record, Stream.REPLICATES.of(seed))
        return self.idata

    def summary(self) -> "Summary":
        """Return plain text: the best tree or what a forest uses, and whether the chains agree."""
        from pymc_forest.report.summary import summarise

        return self._showing_columns(summarise(self._record, self._diagnostics))

    def top_trees(self, k: int = 5, *, prob: float = 0.9) -> "TopTrees":
        """List the ``k`` most probable trees of a `Tree`, with leaf intervals of mass ``prob``.

        Trees that divide the training rows alike count as one.
        """
        from pymc_forest.report.trees import TopTrees

        return self._showing_columns(TopTrees(self._record, k, prob))

    def loo(self) -> Any:
        """Return ArviZ's pointwise leave-one-out result. A `BaggedForest` has `out_of_bag`.

        It works in blocks of rows, where ``az.loo(fit.idata)`` holds every draw of every row.
        """
        from pymc_forest.analysis.loo import leave_one_out, pareto_notice

        result = leave_one_out(self._record)
        if result.warning:
            warnings.warn(pareto_notice(result), stacklevel=2)
        return result

    def out_of_bag(self) -> "OutOfBag":
        """Return a `BaggedForest`'s log loss and accuracy on the rows that its trees never saw."""
        from pymc_forest.analysis.scores import out_of_bag

        return out_of_bag(self._record)

    def check(self, *, prior: bool = False) -> "Checks":
        """Compare the outcomes with those that the posterior, or the prior, draws for the rows."""
        from pymc_forest.analysis.checks import check

        return check(self._record, prior)

    def importance(self, table: Any = None, *, prob: float = 0.9) -> pd.DataFrame:
        """Say how much each column matters, the most important first.

        Parameters
        ----------
        table : table, optional
            Held-out rows, with the target. By default up to 3,000 training rows, each predicted
            as if it had been left out.
        prob : float, default 0.9

        Returns
        -------
        DataFrame
            ``use`` and ``prior_use``: the probability that the tree, or a forest's tree picked by
            weight, asks about the column. ``loss``: the rise in log loss when the column is
            shuffled, with ``lower`` and ``upper`` from its standard error over rows.
        """
        from pymc_forest.analysis.importance import importance

        return self._showing_columns(importance(self._record, table, prob))

    def sensitivity(self, rows: Any = None) -> pd.DataFrame:
        """Say what changing each column alone does to a table's rows, or to 256 training rows.

        A column moves to each of its other levels, weighted by their training rows.

        Returns
        -------
        DataFrame
            ``moves``: how often a single draw's prediction changes at all. ``flips``, for classes:
            how often the predicted one changes. ``mean_change`` and ``max_change``: how far the
            posterior mean moves, in the class that moves most.
        """
        from pymc_forest.analysis.effects import sensitivity

        return sensitivity(self._record, rows)

    def partial_dependence(
        self, column: str, rows: Any = None, *, prob: float = 0.9
    ) -> "xr.Dataset":
        """Predict a table's rows, or 256 training rows, with a column set to each of its levels.

        Returns
        -------
        Dataset
            ``probability``, ``lower`` and ``upper`` (level, label) for the mean over the rows;
            ``ice``, ``ice_lower`` and ``ice_upper`` (row, level, label) for each row. For a number
            or a count the first is ``mean``, for one unit of exposure, and there is no label.
        """
        from pymc_forest.analysis.effects import partial_dependence

        return partial_dependence(self._record, column, rows, prob)

    def plot(self, kind: str | None = None, column: str | None = None) -> "Figure":
        """Return a matplotlib figure, to show in a notebook or to write with ``savefig``.

        Parameters
        ----------
        kind : str, optional
            "tree", "checks", "prior_checks", "calibration", "importance", "use", "sensitivity"
            or "partial_dependence"; for numbers and counts also "residuals" and "coverage"; and for
            counts "rootogram". By default "tree", or for a forest "importance".
        column : str, optional
            For partial dependence, and for checks, which otherwise show the nine that fit worst.
        """
        from pymc_forest.report.gallery import SHOWING_COLUMNS, plot

        picture = plot(self._record, kind, column)
        return self._showing_columns(picture) if kind in SHOWING_COLUMNS else picture

    def factor_graph(self, *, max_depth: int = 3, trees: int = 3) -> "FactorGraph":
        """Return the nested gates as a ``graphviz.Source``, down to a depth and for some trees."""
        from pymc_forest.report.factor_graph import factor_graph

        return factor_graph(self._record, max_depth, trees)

    def report(self, path: PathLike) -> None:
        """Write one HTML file with the verdict, the checks and the pictures."""
        from pymc_forest.report.page import write_report

        write_report(self._record, self._diagnostics, path)
        self._showing_columns(None)

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, which includes the training data in binary form."""
        storage.save(self._record, path)
