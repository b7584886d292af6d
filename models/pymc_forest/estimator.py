"""The models as a scikit-learn classifier."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.api.fitting import fit
from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.target import Target
from pymc_forest.messages import quote
from pymc_forest.reading.frames import as_frame
from pymc_forest.specs.base import Spec
from pymc_forest.specs.forest import Forest

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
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
        "pmf.Classifier needs scikit-learn: pip install scikit-learn. pmf.fit works without it."
    ) from error

_NESTED = "model__"


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A Bayesian tree or forest with scikit-learn's interface.

    A DataFrame may hold text, dates and missing values, and its columns are matched by name.
    An array's are matched by position.

    Parameters
    ----------
    model : Tree, Forest, BaggedForest or ProductForest, default Forest()
        Its arguments are parameters too, such as ``model__max_depth``.
    draws, tune, chains, sweeps, effort, positive, binarizer
        As for `fit`.
    cores : int or None, default 1
        Chains run at once. One, so as not to compete with scikit-learn's own ``n_jobs``.
    random_state : int, RandomState or Generator, optional

    Attributes
    ----------
    fit_ : Fit
        The whole posterior.
    classes_ : ndarray
        The labels, sorted. The columns of `predict_proba` follow them, whichever is positive.
    n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    def __init__(
        self,
        model: Spec | None = None,
        *,
        draws: int = 500,
        tune: int = 500,
        chains: int = 4,
        sweeps: int | None = None,
        effort: float = 1,
        cores: int | None = 1,
        positive: Any = None,
        binarizer: Binarizer | None = None,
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
        self.random_state = random_state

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
            model = Forest() if self.model is None else self.model
            known = [field.name for field in fields(model)]
            if unknown := [name for name in changes if name not in known]:
                raise InputError(
                    f"{model!r} has no parameter {quote(unknown)}. It has {quote(known, 20)}."
                )
            self.model = replace(model, **changes)
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Sample the posterior, given predictors (row, column) and a label for each row."""
        self._by_name = _has_names(X)
        frame = self._checked(X, reset=True)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(frame, labels)
        if pd.isna(labels).any():
            raise InputError("y has missing labels (NaN). Drop those rows from X and y.")
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        name = y.name.strip() if isinstance(getattr(y, "name", None), str) else "target"
        while not name or name in frame.columns:
            name += "_"
        # Categorical, because scikit-learn has already ruled that these are classes.
        column = pd.Series(pd.Categorical(labels), index=frame.index, name=name)
        classes = np.unique(labels)
        order = Target.learn(column, name, self.positive).encode(pd.Series(classes))
        if sorted(order) != list(range(len(classes))):
            raise InputError(
                f"Among the labels {quote(classes.tolist())}, some spell the same class or a "
                "missing value. Spell each class one way, and drop the rows that have no label."
            )
        seed = self.random_state
        self.fit_ = fit(
            pd.concat([frame, column], axis="columns"),
            name,
            self.model,
            draws=self.draws,
            tune=self.tune,
            chains=self.chains,
            sweeps=self.sweeps,
            effort=self.effort,
            cores=self.cores,
            positive=self.positive,
            binarizer=self.binarizer,
            random_seed=seed.randint(2**31) if isinstance(seed, np.random.RandomState) else seed,
            progressbar=False,
        )
        self.classes_, self._order, self._columns = classes, order, list(frame.columns)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return the posterior mean probabilities (row, class), in the order of `classes_`."""
        check_is_fitted(self, "fit_")
        if not (self._by_name and _has_names(X)):
            X = self._checked(X, reset=False).set_axis(self._columns, axis="columns")
        return self.fit_.predict_proba(X).to_numpy(dtype=np.float64)[:, self._order]

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def _checked(self, X: Any, *, reset: bool) -> pd.DataFrame:
        if _has_names(X):  # as an array it would lose its columns' types
            return as_frame(validate_data(self, X, reset=reset, skip_check_array=True))
        return as_frame(validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False))


def _has_names(X: Any) -> bool:
    return hasattr(X, "columns")
