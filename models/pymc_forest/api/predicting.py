"""What a fit and an extracted forest share: questions that need no outcomes."""

import warnings
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.columns import columns_of
from pymc_forest.analysis.convergence.diagnostics import Diagnostics, diagnose
from pymc_forest.analysis.explaining.contrasts import contrast
from pymc_forest.analysis.explaining.effects import partial_dependence, sensitivity, varied_columns
from pymc_forest.analysis.explaining.explanations import explain
from pymc_forest.analysis.explaining.groups import group_effects
from pymc_forest.analysis.explaining.importance import importance
from pymc_forest.arguments import PathLike
from pymc_forest.errors import ConvergenceWarning, InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.posterior import frames
from pymc_forest.posterior.inputs.tables import encode_exposed
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Detached, Posterior, Record, with_rows
from pymc_forest.posterior.saving import storage
from pymc_forest.posterior.saving.rows import detached
from pymc_forest.posterior.times import at_time
from pymc_forest.report.summary import findings_to_keep
from pymc_forest.report.text import headline
from pymc_forest.specs.base import Spec

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Predicting:
    """The posterior of some trees, and their training rows if it has them."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior

    def __reduce__(self) -> tuple[Any, ...]:
        # Everything else is rebuilt from the posterior on demand.
        return type(self), (self._posterior,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {headline(self._posterior)}>"

    @property
    def _record(self) -> Record:
        """The posterior with its training rows, for whatever needs them."""
        return with_rows(self._posterior)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self._posterior)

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
        """The fitted `Binarizer`, which turns the table's columns into binary features."""
        return self._posterior.schema.binarizer

    def predict_proba(
        self, table: Any, *, draws: int | None = None, at_least: bool = False
    ) -> pd.DataFrame:
        """Return the posterior mean probabilities: the table's index, a column for each class.

        Parameters
        ----------
        table, draws
            As for `predict`.
        at_least : bool, default False
            For ordered classes, give the probability of each class or a higher one.

        Examples
        --------
        >>> fit.predict_proba(new)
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
        """Predict each row of a table, with intervals.

        Parameters
        ----------
        table : DataFrame, array, mapping of columns, or path
            Columns are matched by name. An exposure is needed if the fit had one.
        prob : float, default 0.9
            The probability that each central interval holds.
        draws : int, optional
            Use only this many evenly spaced draws, to save time.
        label : optional
            The class whose ``probability``, ``lower`` and ``upper`` are given, whichever is picked.
        costs : mapping, optional
            The cost of missing each class, 1 if it is not named. ``class`` is then the one with the
            least expected cost.

        Returns
        -------
        DataFrame
            For classes: the likeliest ``class``, its ``probability``, and the ``lower`` and
            ``upper`` ends of that probability's credible interval. For a `BaggedForest` these are
            the spread of its single trees.

            For a number or a count: the ``mean``, with its ``lower`` and ``upper``; then
            ``outcome_lower`` and ``outcome_upper``, which bound a new observation. For survival the
            ``median`` time replaces the mean, and ``beyond_follow_up`` is true if no training row
            was followed that long.

        Examples
        --------
        >>> fit.predict(new, label=1, costs={1: 5})
        """
        return frames.table_predictor(self._posterior, prob, draws, label, costs)(table)[1]

    def predict_draws(self, table: Any, *, time: Any = None) -> xr.DataArray:
        """Return the prediction of each posterior draw, for each row of a ``table``.

        For classes these are probabilities (chain, draw, row, label). For a number or a count they
        are means (chain, draw, row), and for survival the chances of outliving a ``time``, by
        default about the median event time. A `BaggedForest`'s draws take its trees in turn.

        Examples
        --------
        >>> fit.predict_draws(new).std(["chain", "draw"])
        """
        return frames.predict_draws(at_time(self._posterior, time), table)

    def diagnostics(self) -> Diagnostics:
        """Return the `Diagnostics`, which say whether the chains agree.

        Examples
        --------
        >>> fit.diagnostics().settled["predictions"]
        """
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
            ``loss`` is the rise in log loss when the column is shuffled, with ``lower`` and
            ``upper`` from its standard error over rows. ``use`` and ``prior_use`` are the posterior
            and prior probability that the tree, or a forest's tree picked by weight, asks about the
            column. An extracted forest has ``change`` in place of ``loss``: the root of half the
            mean squared change in its value, with a credible interval.

        Examples
        --------
        >>> fit.importance().head(3)
        """
        return self._showing_columns(importance(self._record, table, prob))

    def sensitivity(self, rows: Any = None) -> pd.DataFrame:
        """Say what changing each column alone does to the predictions.

        A column moves to each of its other levels, weighted by their training rows.

        Parameters
        ----------
        rows : table, optional
            Its rows count once each. By default the training rows, which count by their weights,
            and are sampled if over 1,024 of them differ.

        Returns
        -------
        DataFrame
            ``moves``: how often a single draw's prediction changes at all. ``flips``, for classes:
            how often the predicted one changes. ``mean_change`` and ``max_change``: how far the
            posterior mean moves, in the class that moves most. Without ``rows``, ``lower`` and
            ``upper`` are a 90% interval for ``mean_change``, from the error of that sample alone.

        Examples
        --------
        >>> fit.sensitivity(new)
        """
        return sensitivity(self._record, columns_of(self._record), rows)

    def partial_dependence(
        self, column: str | Sequence[str], rows: Any = None, *, time: Any = None, prob: float = 0.9
    ) -> xr.Dataset:
        """Predict some rows with a column set to each of its levels in turn.

        Parameters
        ----------
        column : str or list of two str
            Two columns add the axis ``second_level``, and each keeps up to 12 levels.
        rows, time, prob
            As for `sensitivity`, `predict_draws` and `predict`.

        Returns
        -------
        Dataset
            ``probability``, ``lower`` and ``upper`` (level, label) are for the mean over the rows,
            and include the error of any sample. ``ice``, ``ice_lower`` and ``ice_upper`` (row,
            level, label) are for each of ``rows``, or for 256 training rows. For a number or a
            count the first is ``mean``, for one unit of exposure, and for survival ``survival``;
            neither has a label. Each level has its ``training_rows``. A range of numbers has its
            ends, ``low`` and ``high``, and the value ``at`` which it is predicted.

        Examples
        --------
        >>> fit.partial_dependence("body_length")["probability"].sel(label=1).to_series()
        """
        record, prob = at_time(self._record, time), frames.checked_prob(prob)
        return partial_dependence(record, varied_columns(record, column), rows, prob)

    def explain(
        self, rows: Any = None, *, prob: float = 0.9, draws: int | None = None
    ) -> xr.Dataset:
        """Share each prediction among the columns, by exact interventional Shapley values.

        Parameters
        ----------
        rows : table, optional
            By default, 256 training rows. The background is always all the training rows.
        prob, draws
            As for `predict`.

        Returns
        -------
        Dataset
            ``contribution``, ``lower`` and ``upper`` (row, column); ``base`` and ``total`` (row).
            With more than two classes each also has an axis ``label``. In every draw the base and
            the contributions add up to the total, on the scale that ``attrs["scale"]`` names:
            for example, log-odds for a `ProductForest` of classes.

        Examples
        --------
        >>> fit.explain(new)["contribution"].to_pandas()
        """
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
    ) -> xr.Dataset:
        """Say how the mean prediction changes when a column goes from one value to another.

        Parameters
        ----------
        column : str
        before, after
            The two values, where None is a missing one.
        rows : table, optional
            The rows to average over, by default the training rows.
        by : str, optional
            Give an average for each level of this column, along the axis ``level``.
        time, prob
            As for `predict_draws` and `predict`.

        Returns
        -------
        Dataset
            ``effect``, ``lower``, ``upper`` and ``effect_draws`` (chain, draw) are for the average
            over the rows. Where ``corrected`` is true, as it is for a yes/no or category column
            with enough rows, the training rows' residuals have undone the prior's shrinkage.
            ``row_effect``, ``row_lower`` and ``row_upper`` are the model's own for each row. The
            coordinate ``overlap`` is false, with a notice, where a value hardly occurs among
            similar rows. With more than two classes each also has an axis ``label``.

        Examples
        --------
        >>> fit.contrast("has_attachments", 0, 1)["effect"].item()
        """
        return contrast(at_time(self._record, time), column, (before, after), rows, prob, by)

    def group_effects(self, column: str | None = None, *, prob: float = 0.9) -> pd.DataFrame:
        """Say how far each group is from the average group, with the other columns held alike.

        Parameters
        ----------
        column : str, optional
            One of ``groups``, by default the first, or any column of many levels.
        prob : float, default 0.9

        Returns
        -------
        DataFrame
            ``effect``, ``lower``, ``upper`` and the training ``rows`` of each group, the highest
            first, on the scale of `explain`, which ``attrs["scale"]`` names. With more than two
            classes the index also has their ``label``.

        Examples
        --------
        >>> mass.group_effects("island")
        """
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

        Examples
        --------
        >>> fit.plot("partial_dependence", "body_length").savefig("length.png")
        """
        from pymc_forest.report.gallery import SHOWING_COLUMNS, plot

        picture = plot(at_time(self._record, time), kind, column=column, rows=rows, label=label)
        return self._showing_columns(picture) if kind in SHOWING_COLUMNS else picture

    def save(self, path: PathLike, *, rows: bool = True) -> None:
        """Write a netCDF file that holds no training rows, and so can be handed on.

        Parameters
        ----------
        path : path
        rows : bool, default True
            Also write the rows, if the fit has them, to a file that only you can read:
            ``model.rows.nc`` beside ``model.nc``. If false, any such earlier file is deleted.

        Examples
        --------
        >>> fit.save("reply.nc")
        """
        if not isinstance(rows, bool | np.bool_):
            raise InputError(f"rows must be True or False, not a {type(rows).__name__}.")
        if isinstance(self._posterior, Detached):
            storage.save_posterior(self._posterior, path)
        else:
            found = findings_to_keep(self._record, self._diagnostics)
            if rows:
                storage.save(self._record, path, found)
            else:
                storage.save_posterior(detached(self._record, found), path)
        if not rows:
            storage.remove_rows(path)
