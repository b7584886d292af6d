"""What the rest of the package may ask of an outcome.

A family's *parameters* say how one row's outcome is distributed, and a leaf is one set of them. Its
*quantities* are what is predicted of a row, such as each class's probability. Arrays of either may
have any leading axes. A function that takes ``math`` serves both the graph, with ``pm.math``,
and predictions, with `NUMPY`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.families.arithmetic import NUMPY
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.data import Data
from pymc_forest.variables import Values, Variable


@dataclass(frozen=True, eq=False)
class Response:
    """The rows' outcomes. Indexing picks rows."""

    values: np.ndarray  # (row,) numbers, or positions among the classes

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> "Response":
        return Response(self.values[rows])


class Estimate(NamedTuple):
    """Posterior means, with the ends of their central intervals: each (..., quantity)."""

    mean: Floats
    lower: Floats
    upper: Floats


@dataclass(frozen=True)
class Family(ABC):
    """A kind of outcome."""

    classes: tuple[Any, ...] = ()  # the labels, if the outcome is one of them

    name: ClassVar[str]
    quantity: ClassVar[str]  # what is predicted, in a word
    columns: ClassVar[tuple[str, ...]]  # of a `prediction`
    bounded: ClassVar[str]  # what its lower and upper are of
    cells: ClassVar[str]  # what the target's column holds: "labels" or "numbers"
    dtype: ClassVar[type]  # of a response's values
    lacks: ClassVar[Mapping[str, str]] = {}  # what a fit cannot offer, and why
    counting_cost: ClassVar[float] = 1.0  # of summing over a word of rows, against a popcount

    # The outcome

    @property
    @abstractmethod
    def distribution(self) -> str:
        """The name of PyMC's distribution."""

    @abstractmethod
    def arguments(self, parameters: Any, math: Any) -> dict[str, Any]:
        """Return that distribution's arguments, in its own order."""

    @abstractmethod
    def check(self, response: Response, name: str) -> None:
        """Raise an error if an outcome is outside the support."""

    def same_outcomes(self, first: Response, second: Response) -> bool:
        """Say whether two fits were given the same outcomes, so that their scores compare."""
        return np.array_equal(first.values, second.values)

    @abstractmethod
    def log_likelihood(self, parameters: Floats, response: Response) -> Floats:
        """Return the log-probabilities (..., row) of the outcomes."""

    @abstractmethod
    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        """Draw an outcome from each set of parameters."""

    # Predictions

    @property
    @abstractmethod
    def quantities(self) -> tuple[Any, ...]:
        """The quantities' labels."""

    @property
    def shown(self) -> list[int]:
        """The quantities that are worth listing, because the others follow from them."""
        return list(range(len(self.quantities)))

    @abstractmethod
    def expected(self, parameters: Floats) -> Floats:
        """Return the `shown` quantities."""

    def with_hidden(self, shown: Floats) -> Floats:
        """Return all quantities, given the `shown` ones."""
        return shown

    @abstractmethod
    def observed(self, response: Response) -> Floats:
        """Return the numbers (row, shown quantity) whose means are `expected`."""

    @abstractmethod
    def labelled(self, quantities: Floats, axis: str) -> tuple[Floats, dict[str, Any]]:
        """Return all quantities as a user gets them, and the labels of any ``axis`` they have."""

    @abstractmethod
    def prediction(self, mean: Estimate, draws: Iterable[Floats], prob: float) -> Sequence[Any]:
        """Return the `columns` of ``predict``, with a ``class`` as its position.

        ``draws`` yields the parameters (draw, row, ...) in blocks of rows.
        """

    @abstractmethod
    def scores(self, mean: Floats, response: Response) -> dict[str, float]:
        """Score mean predictions (row, quantity), by name."""

    @abstractmethod
    def wording(self, target: str, quantity: int) -> str:
        """Name a quantity, as in ``P(replied = yes)``."""

    @abstractmethod
    def describe(self, target: str, response: Response) -> str:
        """Describe the outcomes in a sentence."""

    # Leaves. Their prior is a vector of numbers, whose meaning is the family's own.

    @property
    @abstractmethod
    def prior_size(self) -> int:
        """The length of that vector."""

    @abstractmethod
    def allows_prior(self, prior: Floats) -> bool:
        """Say whether a vector of finite numbers is a prior."""

    @abstractmethod
    def leaf_variables(self, axes: dict[str, int], prior: Any) -> list[Variable]:
        """Declare leaves along some axes. ``prior(values)`` gives their prior."""

    @abstractmethod
    def centre(self, response: Response) -> Floats:
        """Summarise the outcomes, for priors that are centred on them."""

    @abstractmethod
    def leaf_prior(self, centre: Floats, strength: float, given: Any) -> Floats:
        """Return the prior for a ``leaf_prior`` argument, or else one worth ``strength`` rows."""

    @abstractmethod
    def given_leaf(self, value: Any) -> Floats:
        """Return the parameters of ``Leaf(value)``. A mapping's keys are positions of classes."""

    def given_quantities(self, parameters: Floats) -> Floats:
        """Return all the quantities of given leaves, just as they were given."""
        return self.with_hidden(self.expected(parameters))

    @abstractmethod
    def leaf_argument(self, quantities: Floats) -> Any:
        """Return what ``Leaf`` must be given, to predict these quantities."""

    def can_rule_out(self, parameters: Floats) -> bool:
        """Say whether any of some given leaves makes an outcome impossible."""
        return False

    @abstractmethod
    def statistics(self, response: Response, prior: Floats) -> Floats:
        """Return (row, statistic), whose sum over a leaf's rows is sufficient."""

    @abstractmethod
    def log_evidence(self, prior: Floats, statistics: Floats) -> Floats:
        """Return the log marginal likelihood of leaves, given their rows' summed statistics."""

    @abstractmethod
    def leaf_estimate(self, prior: Floats, statistics: Floats, prob: float) -> Estimate:
        """Return one leaf's exact posterior of all the quantities."""

    def strata(self, response: Response) -> tuple[Ints, int]:
        """Return the class that the kernels sort each row into, and the number of classes."""
        return np.zeros(len(response), np.int64), 1

    @abstractmethod
    def kernel_prior(self, prior: Floats) -> Any:
        """Return a leaf's prior as the kernels take it, sharing the vector's memory."""

    @abstractmethod
    def kernel_leaves(self, data: Data, positions: Ints, response: Response, prior: Floats) -> Any:
        """Return the working memory with which the kernels integrate leaves out."""

    def refresh_leaves(self, leaves: Any, data: Data) -> None:  # noqa: B027
        """Bring that memory up to date, after some of the features have changed."""

    # A leaf of several variables has them along a last axis, as parameters and when held.

    @property
    def _parts(self) -> list[Variable]:
        return self.leaf_variables({}, None)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one set of parameters."""
        first, *others = self._parts
        return (1 + len(others),) if others else first.shape

    def join(self, values: Values, math: Any = NUMPY) -> Any:
        """Turn the leaf variables' natural values into parameters."""
        parts = [values[part.role] for part in self._parts]
        return math.stack(parts, axis=-1) if len(parts) > 1 else parts[0]

    def separate(self, parameters: Floats) -> dict[str, Floats]:
        """Undo `join`."""
        roles = [part.role for part in self._parts]
        parts = np.moveaxis(parameters, -1, 0) if len(roles) > 1 else [parameters]
        return dict(zip(roles, parts, strict=True))

    def hold(self, parameters: Floats) -> Floats:
        """Return parameters as the kernels hold them."""
        values = self.separate(parameters)
        return np.concatenate([part.hold(values[part.role]) for part in self._parts], axis=-1)

    def views(self, held: Floats) -> dict[str, Floats]:
        """Return each leaf variable's part of held parameters."""
        roles = [part.role for part in self._parts]
        return dict(zip(roles, np.split(held, len(roles), axis=-1), strict=True))

    def release(self, held: Floats) -> Floats:
        """Undo `hold`."""
        views = self.views(held)
        return np.asarray(self.join({p.role: p.natural(views[p.role]) for p in self._parts}))

    def allows(self, parameters: Floats) -> bool:
        """Say whether parameters lie in their support."""
        values = self.separate(parameters)
        return all(part.allows(values[part.role]) for part in self._parts)
