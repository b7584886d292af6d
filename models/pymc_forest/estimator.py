"""The models as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.api.fitting import fit
from pymc_forest.errors import InputError
from pymc_forest.families.catalogue import FAMILIES, NUMBER, family_named
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.target import Target
from pymc_forest.messages import quote
from pymc_forest.posterior.frames import predict_means
from pymc_forest.posterior.predict import Predictor
from pymc_forest.reading.frames import as_frame
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import default_model

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        assert_all_finite,
        check_consistent_length,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError(
        "An estimator needs scikit-learn: pip install scikit-learn. pmf.fit works without it."
    ) from error

_NESTED = "model__"


class _Estimator(BaseEstimator):  # type: ignore[misc]
    """What the classifier and the regressor share."""

    model: Spec | None
    groups: str | Sequence[str] | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, and with ``deep`` those of the model too."""
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.model, Spec):
            params |= {_NESTED + f.name: getattr(self.model, f.name) for f in fields(self.model)}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters. A model never changes, so ``model__<name>`` makes a new one."""
        nested = [name for name in params if name.startswith(_NESTED)]
        changes = {name.removeprefix(_NESTED): params.pop(name) for name in nested}
        super().set_params(**params)
        if changes:
            family = NUMBER if isinstance(self, RegressorMixin) else None
            model = default_model(family, self.groups)() if self.model is None else self.model
            known = [field.name for field in fields(model)]
            if unknown := [name for name in changes if name not in known]:
                raise InputError(
                    f"{model!r} has no parameter {quote(unknown)}. It has {quote(known, 20)}."
                )
            self.model = replace(model, **changes)
        return self

    def _training_rows(self, X: Any, y: Any) -> tuple[pd.DataFrame, NDArray[Any], str]:
        """Return the predictors, the outcomes, and a name for those."""
        self._by_name = _has_names(X)
        frame, values = self._checked(X, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(frame, values)
        if pd.isna(values).any():
            raise InputError("y has missing labels (NaN). Drop those rows from X and y.")
        assert_all_finite(values, input_name="y")
        name = y.name.strip() if isinstance(getattr(y, "name", None), str) else "target"
        return frame, values, _unused(name, frame)

    def _sample(self, frame: pd.DataFrame, column: pd.Series, weights: Any, **options: Any) -> None:
        """Set ``fit_``."""
        table = pd.concat([frame, column], axis="columns")
        if weights is not None:
            if np.shape(weights := np.asarray(weights)) not in ((), (len(table),)):
                raise InputError(
                    f"sample_weight has shape {weights.shape}, but X has {len(table)} rows."
                )
            options["row_weights"] = _unused("sample_weight", table)
            table[options["row_weights"]] = weights.astype(float)
        options = self.get_params(deep=False) | options
        if weights is None:
            del options["weights_are"]
        seed = options.pop("random_state")
        seed = seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed
        self.fit_ = fit(table, str(column.name), random_seed=seed, progressbar=False, **options)
        self._columns = list(frame.columns)

    def _new_rows(self, X: Any) -> Any:
        check_is_fitted(self, "fit_")
        if self._by_name and _has_names(X):
            return X
        return self._checked(X, reset=False).set_axis(self._columns, axis="columns")

    def _checked(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if _has_names(X):  # as an array it would lose its columns' types
            return as_frame(validate_data(self, X, reset=reset, skip_check_array=True))
        return as_frame(validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False))


class Classifier(ClassifierMixin, _Estimator):  # type: ignore[misc]
    """A Bayesian tree or forest with scikit-learn's interface.

    A DataFrame may hold text, dates and missing values, and its columns are matched by name.
    An array's are matched by position.

    Parameters
    ----------
    model : Tree, Forest, BaggedForest or ProductForest, default Forest()
        Its arguments are parameters too, such as ``model__max_depth``.
    draws, tune, chains, sweeps, effort, positive, binarizer
        As for `pymc_forest.fit`.
    weights_are : {"counts", "relative"}, optional
        What ``sample_weight`` holds, by the rule of `pymc_forest.fit`.
    groups : str or list of str, optional
        The columns of ``X`` that identify clusters of rows.
    cores : int or None, default 1
        Chains run at once. One, so that sampling does not compete with scikit-learn's ``n_jobs``.
        Predicting uses every core that the process may.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    fit_ : Fit
        The whole posterior.
    classes_ : ndarray
        The labels, sorted. The columns of `predict_proba` follow them, whichever is positive.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> classifier = pmf.Classifier(pmf.Tree(max_depth=2), random_state=1)
    >>> classifier.fit(inbox.drop(columns="replied"), inbox["replied"]).predict_proba(new)
    """

    def __init__(
        self,
        model: Spec | None = None,
        *,
        draws: int = 500,
        tune: int = 500,
        chains: int | None = None,
        sweeps: int | None = None,
        effort: float = 1,
        cores: int | None = 1,
        positive: Any = None,
        binarizer: Binarizer | None = None,
        weights_are: str | None = None,
        groups: str | Sequence[str] | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
    ) -> None:
        self.model = model
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.sweeps = sweeps
        self.effort = effort
        self.cores = cores
        self.positive = positive
        self.binarizer = binarizer
        self.weights_are = weights_are
        self.groups = groups
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return itself, fitted to ``X`` and the labels ``y`` with any ``sample_weight``."""
        frame, labels, name = self._training_rows(X, y)
        check_classification_targets(labels)
        # Categorical, because scikit-learn has already ruled that these are classes.
        column = pd.Series(pd.Categorical(labels), index=frame.index, name=name)
        classes = np.unique(labels)
        if len(Target.learn(Column(column), self.positive).classes) < len(classes):
            raise InputError(
                f"Among the labels {quote(classes.tolist())}, some spell the same class or a "
                "missing value. Spell each class one way, and drop the rows that have no label."
            )
        self._sample(frame, column, sample_weight)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the posterior mean probabilities (row, class) of ``X``, in ``classes_`` order."""
        rows = self._new_rows(X)
        own = Target(self.fit_.target, tuple(pd.Series(self.classes_)))
        found = self.fit_.predict_proba(rows).to_numpy()
        out = np.zeros((len(found), len(self.classes_)))  # a class without any weight keeps its 0
        out[:, [own.index(label) for label in self.fit_.classes]] = found
        return out

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class of each row of ``X``."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class Regressor(RegressorMixin, _Estimator):  # type: ignore[misc]
    """`Classifier`'s counterpart for numbers and counts. The default model is a `ProductForest`.

    The other arguments are as for `Classifier`, and ``fit_`` is again the whole `Fit`.

    Parameters
    ----------
    family : str, default "number"
        Any family of `pymc_forest.fit` for a number. By default a quick trial chooses one.
    exposure : str, optional
        For counts and amounts, the column of ``X`` by which a row's mean is multiplied.
    keep_outliers : bool, default False
        As for `pymc_forest.fit`.

    Examples
    --------
    >>> regressor = pmf.Regressor(pmf.Tree(max_depth=2), family="normal", random_state=1)
    >>> regressor.fit(penguins[["species"]], penguins["body_mass_g"]).predict(penguins.head())
    """

    def __init__(
        self,
        model: Spec | None = None,
        *,
        family: str | None = NUMBER,
        exposure: str | None = None,
        keep_outliers: bool = False,
        draws: int = 500,
        tune: int = 500,
        chains: int | None = None,
        sweeps: int | None = None,
        effort: float = 1,
        cores: int | None = 1,
        binarizer: Binarizer | None = None,
        weights_are: str | None = None,
        groups: str | Sequence[str] | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
    ) -> None:
        self.model = model
        self.family = family
        self.exposure = exposure
        self.keep_outliers = keep_outliers
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.sweeps = sweeps
        self.effort = effort
        self.cores = cores
        self.binarizer = binarizer
        self.weights_are = weights_are
        self.groups = groups
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        family = FAMILIES.get(str(self.family))  # a wrong one is for ``fit`` to refuse
        tags.target_tags.positive_only = family is not None and family.support[0] >= 0
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Return itself, fitted to ``X`` and the outcomes ``y`` with any ``sample_weight``."""
        if family_named(family := self.family or NUMBER).cells != "numbers":
            other = "a Classifier" if family == "categorical" else "pmf.fit"
            raise InputError(f"A Regressor cannot take the {family} family. Use {other}.")
        frame, values, name = self._training_rows(X, y)
        if len(frame) == 1:
            raise InputError("X has only one sample, from which nothing can be learned.")
        column = pd.Series(values, index=frame.index, name=name)
        self._sample(frame, column, sample_weight, family=family)
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Return the posterior mean of each row of ``X``. ``fit_.predict`` gives the intervals."""
        rows, record = self._new_rows(X), self.fit_._posterior
        means = predict_means(record.schema, rows, Predictor.of(record).mean, record)
        return np.array(means["mean"])


def _unused(name: str, frame: pd.DataFrame) -> str:
    while not name or name in frame.columns:
        name += "_"
    return name


def _has_names(X: Any) -> bool:
    return hasattr(X, "columns")
