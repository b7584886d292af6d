"""What a fit and an extracted forest share: questions that need no outcomes."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from pymc_forest.analysis.convergence.diagnostics import Diagnostics
from pymc_forest.api.holding import Holding
from pymc_forest.errors import ConvergenceWarning
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.posterior import frames
from pymc_forest.posterior.inputs.tables import encode_exposed
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.times import at_time
from pymc_forest.specs.base import Spec

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


class Predicting(Holding):
    """Some trees, to predict with and to ask about their columns."""

    @property
    def spec(self) -> Spec:
        """The description of the model that was fitted."""
        return self._posterior.spec

    @property
    def classes(self) -> list[Any]:
        """The table's labels, in their own order, or else sorted with the positive one last."""
        self._posterior.require("classes")
        return list(self._posterior.family.classes)

    @property
    def binarizer(self) -> Binarizer:
        """The frozen encoding of the table's columns."""
        return self._posterior.schema.binarizer

    def predict_proba(
        self, table: Any, *, draws: int | None = None, at_least: bool = False
    ) -> pd.DataFrame:
        """Return the posterior mean probabilities: the table's index, a column for each class.

        Columns are matched by name. ``draws`` uses only that many, to save time. For ordered
        classes, ``at_least`` gives the probability of each class or a higher one.
        """
        self._posterior.require("classes")
        index, features, _ = encode_exposed(self._posterior.schema, table, self._posterior)
        mean = Predictor.of(self._posterior, draws).mean(features)
        mean = frames.at_least(self._posterior.schema, mean) if at_least else mean
        return frames.by_class(self._posterior.schema, index, mean)

    def predict(
        self,
        table: Any,
        *,
        prob: float = 0.9,
        draws: int | None = None,
        label: Any = None,
        costs: Mapping[Any, float] | None = None,
    ) -> pd.DataFrame:
        """Return each row's likeliest ``class``, its ``probability``, and ``lower`` and ``upper``.

        Those bound that probability's central credible interval, of mass ``prob``. For a
        `BaggedForest` they are the spread of its single trees. For a number or a count the columns
        are ``mean``, ``lower`` and ``upper``, then ``outcome_lower`` and ``outcome_upper``, which
        bound a new observation. A count is for the row's own exposure. For survival the ``median``
        time takes the place of the mean, and ``beyond_follow_up`` marks one that no row reached.

        Parameters
        ----------
        label : optional
            The class whose ``probability``, ``lower`` and ``upper`` are given, whichever is picked.
        costs : mapping, optional
            The cost of missing each class, 1 if it is not named. ``class`` is then the one with the
            least expected cost.
        """
        return frames.table_predictor(self._posterior, prob, draws, label, costs)(table)[1]

    def predict_draws(self, table: Any, *, time: Any = None) -> "xr.DataArray":
        """Return probabilities (chain, draw, row, label); draw i comes from posterior draw i.

        For a `BaggedForest` each draw takes one of the trees, in turn. For a number or a count
        they are means (chain, draw, row), and for survival the chances of outliving a ``time``.
        """
        return frames.predict_draws(at_time(self._posterior, time), table)

    def diagnostics(self) -> Diagnostics:
        """Say whether the chains agree, with R-hat and ESS of quantities that mean something."""
        return self._diagnostics

    def _showing_columns[T](self, result: T) -> T:
        """Pass on something that shows which columns the trees use, and warn if that may change."""
        if message := self._diagnostics._column_warning:
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return result

    def importance(self, table: Any = None, *, prob: float = 0.9) -> pd.DataFrame:
        """Say how much each column matters, the most important first.

        Parameters
        ----------
        table : table, optional
            Held-out rows, with the target. By default the training rows, or a stratified sample
            of 3,000, each predicted as if it had been left out, with its whole group if there
            are ``groups``.
        prob : float, default 0.9

        Returns
        -------
        DataFrame
            ``use`` and ``prior_use``: the probability that the tree, or a forest's tree picked by
            weight, asks about the column. ``loss``: the rise in log loss when the column is
            shuffled, with ``lower`` and ``upper`` from its standard error over rows. An extracted
            forest has no outcomes, and gives ``change`` in its place: the root of half the mean
            squared change in its value, with a credible interval.
        """
        from pymc_forest.analysis.explaining.importance import importance

        return self._showing_columns(importance(self._record, table, prob))

    def sensitivity(self, rows: Any = None) -> pd.DataFrame:
        """Say what changing each column alone does to a table's rows, or to the training rows.

        A column moves to each of its other levels, weighted by their training rows. A table's rows
        count once each, whatever their row weights; training rows count by theirs.

        Returns
        -------
        DataFrame
            ``moves``: how often a single draw's prediction changes at all. ``flips``, for classes:
            how often the predicted one changes. ``mean_change`` and ``max_change``: how far the
            posterior mean moves, in the class that moves most. Over 1,024 different training rows
            are sampled, so without a table ``lower`` and ``upper`` give a 90% interval for the
            ``mean_change`` of them all.
        """
        from pymc_forest.analysis.explaining.effects import sensitivity

        return sensitivity(self._record, rows)

    def partial_dependence(
        self, column: str | Sequence[str], rows: Any = None, *, time: Any = None, prob: float = 0.9
    ) -> "xr.Dataset":
        """Predict a table's rows, or the training rows, with a column set to each of its levels.

        A table's rows count once each, whatever their row weights; training rows count by theirs.
        Over 1,024 different ones are sampled, and the band then includes the sample's error.

        Returns
        -------
        Dataset
            ``probability``, ``lower`` and ``upper`` (level, label) for the mean over the rows;
            ``ice``, ``ice_lower`` and ``ice_upper`` (row, level, label) for each row of the table,
            or for 256 training rows. For a number or a count the first is ``mean``, for one unit
            of exposure, and there is no label. For survival it is ``survival``, at a ``time``.
            A list of two columns adds the axis ``second_level``, and each keeps up to 12 levels.
        """
        from pymc_forest.analysis.explaining.effects import partial_dependence

        return partial_dependence(at_time(self._record, time), column, rows, prob)

    def explain(
        self, rows: Any = None, *, prob: float = 0.9, draws: int | None = None
    ) -> "xr.Dataset":
        """Share the predictions for a table's rows, or for 256 training rows, among the columns.

        The shares are exact interventional Shapley values, against all the training rows.

        Returns
        -------
        Dataset
            ``contribution``, ``lower`` and ``upper`` (row, column); ``base`` and ``total`` (row).
            With more than two classes each also has an axis ``label``. In every draw the base and
            the contributions add up to the total, on the scale that ``attrs["scale"]`` names:
            log-odds or log rate for a `ProductForest`, else the probability or the mean.
        """
        from pymc_forest.analysis.explaining.explanations import explain

        return explain(self._record, rows, prob, draws)

    def contrast(
        self,
        column: str,
        before: Any,
        after: Any,
        rows: Any = None,
        *,
        by: str | None = None,
        time: Any = None,
        prob: float = 0.9,
    ) -> "xr.Dataset":
        """Say how the mean prediction changes when a column goes from one value to another.

        ``rows`` is a table, by default the training rows. A value of None is a missing one. A
        notice says where a value hardly occurs among similar rows. ``by`` names a column, and gives
        an average for each of its levels, along the axis ``level``. For survival the change is in
        the chance of outliving a ``time``, by default about the median event time.

        Returns
        -------
        Dataset
            ``effect``, ``lower``, ``upper`` and ``effect_draws`` (chain, draw) for the average over
            the rows. Where ``corrected`` is true, as it is for a yes/no or category column with
            rows enough, the training rows' residuals have freed it of the prior's shrinkage.
            ``row_effect``, ``row_lower`` and ``row_upper`` are the model's own for each row, with
            the coordinate ``overlap`` false where the notice applies. With more than two classes
            each also has an axis ``label``.
        """
        from pymc_forest.analysis.explaining.contrasts import contrast

        return contrast(at_time(self._record, time), column, (before, after), rows, prob, by)

    def group_effects(self, column: str | None = None, *, prob: float = 0.9) -> pd.DataFrame:
        """Say how far each group is from the average group, with the other columns held alike.

        ``column`` is one of ``groups``, by default the first, or any column of many levels.

        Returns
        -------
        DataFrame
            ``effect``, ``lower``, ``upper`` and the training ``rows`` of each group, the highest
            first, on the scale of `explain`, which ``attrs["scale"]`` names. With more than two
            classes the index also has their ``label``.
        """
        from pymc_forest.analysis.explaining.groups import group_effects

        return group_effects(self._record, column, prob)

    def plot(
        self,
        kind: str | None = None,
        column: str | Sequence[str] | None = None,
        *,
        rows: Any = None,
        label: Any = None,
        time: Any = None,
    ) -> "Figure":
        """Return a matplotlib figure, to show in a notebook or to write with ``savefig``.

        Parameters
        ----------
        kind : str, optional
            "tree", "checks", "prior_checks", "calibration", "importance", "use", "sensitivity",
            "partial_dependence", "waterfall" or "contributions"; for classes also "thresholds"; for
            numbers and counts "residuals" and "coverage"; and for counts "rootogram". By default
            "tree", or for a forest "importance". A fit with groups also has "groups", and
            one of survival has "survival" and "kaplan_meier".
        column : str or list of str, optional
            One or two for partial dependence. Any number for checks, which otherwise show the nine
            that fit worst. One for groups.
        rows : table, optional
            In place of training rows, as in the method that the picture shows. A waterfall needs
            just one row.
        label : optional
            The class that thresholds, contributions, groups or a map of two columns are about.
        time : optional
            For survival, the time that a picture of its probability is about.
        """
        from pymc_forest.report.gallery import SHOWING_COLUMNS, plot

        picture = plot(at_time(self._record, time), kind, column=column, rows=rows, label=label)
        return self._showing_columns(picture) if kind in SHOWING_COLUMNS else picture
