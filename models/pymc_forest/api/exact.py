"""``pmf.exact`` and its result."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.api.result import Fit
from pymc_forest.arguments import whole_number
from pymc_forest.errors import InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.fitting.exact import Solution
from pymc_forest.fitting.settings import as_seed
from pymc_forest.posterior.frames import by_class, predict_means
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled
from pymc_forest.posterior.inputs.tables import encode
from pymc_forest.posterior.inputs.training import checked_binarizer, prepare
from pymc_forest.specs.structure import Node
from pymc_forest.specs.tree import Tree


class Exact:
    """The posterior of one tree, summed over every tree. `exact` makes it."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution

    @property
    def classes(self) -> list[Any]:
        """The table's labels, sorted, except that the positive one is last."""
        self._solution.schema.family.require("classes")
        return list(self._solution.schema.target.classes)

    @property
    def log_evidence(self) -> float:
        """The log-probability of the outcomes under the model."""
        return self._solution.log_evidence

    @property
    def map_tree(self) -> Node:
        """The most probable tree, as a structure with posterior means at its leaves."""
        return self._solution.best[0]

    @property
    def map_probability(self) -> float:
        """The posterior probability of `map_tree`."""
        return self._solution.best[1]

    @property
    def root_probabilities(self) -> pd.Series:
        """Each feature's probability at the root. What is left is that of no split at all."""
        names = pd.Index(self._solution.schema.binarizer.features.names, name="feature")
        return pd.Series(self._solution.root_probabilities(), names, name="probability")

    def predict_proba(self, table: Any) -> pd.DataFrame:
        """Return a ``table``'s exact predictive probabilities, with a column for each class.

        Examples
        --------
        >>> exact.predict_proba(new)
        """
        self._solution.schema.family.require("classes")
        index, features = encode(self._solution.schema, table)
        return by_class(self._solution.schema, index, self._solution.predict(features))

    def predict(self, table: Any) -> pd.DataFrame:
        """Return the exact ``mean`` of each row of a ``table``, or its likeliest ``class``.

        A class comes with its ``probability``. For intervals, predict with what `sample` returns.

        Examples
        --------
        >>> exact.predict(new)
        """
        return predict_means(self._solution.schema, table, self._solution.predict)

    def sample(
        self,
        draws: int = 500,
        *,
        chains: int = 4,
        random_seed: int | np.random.Generator | None = None,
    ) -> Fit:
        """Return independent draws as a `Fit`. The arguments are as for `fit`.

        Examples
        --------
        >>> exact.sample(100, random_seed=1).predict(new)
        """
        sizes = whole_number("chains", chains, 1), whole_number("draws", draws, 1)
        return Fit(self._solution.sample(*sizes, as_seed(random_seed)))

    def __repr__(self) -> str:
        return f"<Exact posterior of {self._solution.spec!r}: log evidence {self.log_evidence:.4f}>"


def exact(
    table: Any,
    target: str,
    model: Tree | None = None,
    *,
    family: str | None = None,
    exposure: str | None = None,
    row_weights: str | None = None,
    weights_are: str | None = None,
    keep_outliers: bool = False,
    positive: Any = None,
    ignore: Iterable[str] = (),
    binarizer: Binarizer | None = None,
) -> Exact:
    """Return the `Exact` posterior of one shallow tree, by summing over every tree.

    The cost grows as the number of features to the power of the depth. If it is out of reach, the
    error names a depth that would do. The other arguments are as for `fit`.

    Parameters
    ----------
    model : Tree, default Tree(max_depth=3)

    Examples
    --------
    >>> pmf.exact(inbox, "replied", pmf.Tree(max_depth=2)).root_probabilities.idxmax()
    'first_on_to_line'
    """
    spec = Tree(max_depth=3) if model is None else model
    if not isinstance(spec, Tree):
        raise InputError(f"Exact inference is for one Tree(), not {spec!r}. Use pmf.fit.")
    encoding = checked_binarizer(binarizer)
    request = Request(
        target, family, exposure, row_weights, positive, ignore, weights_are, keep_outliers
    )
    labelled = read_labelled(table, request, encoding.text_columns)
    return Exact(Solution.of(spec, *prepare(labelled, spec, encoding)))
