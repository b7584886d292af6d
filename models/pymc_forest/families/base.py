"""What the rest of the package may ask of an outcome.

A family's *parameters* say how one row's outcome is distributed. Its *quantities* are what is
predicted of a row, such as each class's probability. Arrays of either may have any leading axes. A
function that takes ``math`` serves both the graph, with ``pm.math``, and predictions, with `NUMPY`.

A family for a number subclasses `Numeric`, which leaves only its mathematics to be written. Only
single trees need the leaves of a `Conjugate` one.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.errors import InputError
from pymc_forest.families.leaves import LeafKind
from pymc_forest.families.predictive import Predictive
from pymc_forest.families.profile import NoiseProfile
from pymc_forest.families.response import Response
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.kernels.data import Data, placed
from pymc_forest.kernels.leaves.summed import make_summed

RARE = 0.05  # a class with a smaller share of the rows gets finer bins and logarithmic axes


class Shape(NamedTuple):
    """A check of the shape of the outcome's distribution."""

    words: str
    fails: Literal["above", "below", "both"] = "both"  # on which side of its replicates


class Estimate(NamedTuple):
    """Posterior means, with the ends of their central intervals: each (..., quantity)."""

    mean: Floats
    lower: Floats
    upper: Floats


class Noise(NamedTuple):
    """What a trial found of the noise. All but the profile set priors."""

    varies: bool = True  # from row to row
    has_tails: bool = True  # if not, a Student's are as short as a Normal's
    follows_mean: bool = False  # whether a negative binomial's α is in proportion to its rate
    step: float = 0.0  # to which the outcomes are rounded
    least: float = 0.0  # a standard deviation, in the units of the family's `errors`
    usual: tuple[float, float] = (-np.inf, np.inf)  # outcomes beyond these do not set priors
    profile: NoiseProfile | None = None  # the shape of a Normal's predictions, if not its own


@dataclass(frozen=True)
class Family(ABC):
    """A kind of outcome."""

    classes: tuple[Any, ...] = ()  # the labels, if the outcome is one of them
    exposure: str | None = None  # the name of its column, if there is one
    within: tuple[float, float] | None = None  # limits that the outcome keeps, if it has its own
    noise: Noise = field(default=Noise(), compare=False)

    name: ClassVar[str]
    quantity: ClassVar[str]  # what is predicted, in a word
    average: ClassVar[str]  # what the mean of some rows' outcomes is called
    support: ClassVar[tuple[float, float]] = (0, np.inf)  # of a quantity
    columns: ClassVar[tuple[str, ...]]  # of ``predict``
    bounded: ClassVar[str]  # what its lower and upper are of
    cells: ClassVar[str]  # what the target's column holds: "labels", "numbers" or "times"
    dtype: ClassVar[type]  # of a response's values
    discrete: ClassVar[bool] = True
    has_atom: ClassVar[bool] = False  # whether zero has a probability, and all else a density
    takes_exposure: ClassVar[bool] = False
    is_censored: ClassVar[bool] = False  # whether a value of -t means "some time later than t"
    is_ordered: ClassVar[bool] = False  # whether it has classes, and those have an order
    kept: ClassVar[tuple[str, ...]] = ()  # the fields of a subclass, which a file holds
    is_closed: ClassVar[bool] = False  # whether a mixture is its own kind, at the mean parameters
    lacks: ClassVar[Mapping[str, str]] = {}  # what a fit cannot offer, and why
    shape_checks: ClassVar[Mapping[str, Shape]] = {}  # one for each of its `shapes`

    def require(self, what: str, name: str = "This fit") -> None:
        """Say why not, if it `lacks` something."""
        if why := self.lacks.get(what):
            raise InputError(f"{name} is of the {self.name} family, which has no {what}: {why}")

    # The outcome

    @property
    @abstractmethod
    def distribution(self) -> str:
        """The name of PyMC's distribution, or of ours."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """The shape of one set of parameters."""

    @abstractmethod
    def arguments(self, parameters: Any) -> dict[str, Any]:
        """Return that distribution's arguments."""

    def exposed(self, parameters: Any, exposure: Any) -> Any:
        """Turn parameters (..., row) for one unit of exposure into those for the rows' own."""
        return parameters

    @abstractmethod
    def outside(self, values: np.ndarray) -> tuple[Bools, str]:
        """Mark the outcomes that are outside the support, and say what they should be."""

    def check(self, values: np.ndarray, name: str) -> None:
        """Raise an error if an outcome is outside the support."""
        wrong, rule = self.outside(values)
        if wrong.any():
            raise InputError(f"{name} holds {values[wrong][0]}, but {rule}.")

    def same_outcomes(self, first: Response, second: Response) -> bool:
        """Say whether two fits were given the same outcomes, so that their scores compare."""
        return np.array_equal(first.values, second.values)

    @abstractmethod
    def log_likelihood(self, parameters: Floats, values: np.ndarray) -> Floats:
        """Return the log-probabilities (..., row) of the outcomes."""

    def log_constants(self, response: Response) -> Floats:
        """Return the part of each that no parameter changes, and that the kernels leave out."""
        return np.zeros(len(response))

    @abstractmethod
    def replicate(self, parameters: Floats, rng: Generator) -> np.ndarray:
        """Draw an outcome from each set of parameters."""

    def completed(self, block: Predictive, values: np.ndarray, rng: Generator) -> np.ndarray:
        """Return the outcomes (draw, row). One that is censored is drawn, given what is known."""
        return np.broadcast_to(values, (len(block.parameters), len(values)))

    def recorded(self, values: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Return the outcomes as ArviZ takes them, and any constant data that goes with them."""
        return values, {}

    # Predictions

    @property
    def predicts_chances(self) -> bool:
        """Whether the quantities are probabilities."""
        return self.support == (0, 1)

    @property
    @abstractmethod
    def quantities(self) -> tuple[Any, ...]:
        """The quantities' labels."""

    @property
    def limits(self) -> tuple[float, float]:
        """The least and the most that a quantity can be."""
        return self.within or self.support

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
    def observed(self, values: np.ndarray) -> Floats:
        """Return the numbers (..., shown quantity) whose means are `expected`."""

    @abstractmethod
    def variance(self, parameters: Floats) -> Floats:
        """Return the variances of those numbers."""

    def surprises(self, block: Predictive, values: np.ndarray, whole: Response) -> Floats:
        """Return those numbers less their means (draw, row, quantity), for part of a table."""
        return self.observed(values) - block.mean()

    def signal(self, response: Response) -> tuple[Floats, Floats]:
        """Return those numbers for each unit of exposure, and how much each row's count for."""
        exposure = response.exposures
        mass = response.weights * exposure / response.average(exposure)
        return self.observed(response.values) / exposure[:, None], mass

    @abstractmethod
    def labelled(self, quantities: Floats, axis: str) -> tuple[Floats, dict[str, Any]]:
        """Return all quantities as a user gets them, and the labels of any ``axis`` they have."""

    def in_own_units(self, outcomes: np.ndarray) -> np.ndarray:
        """Return outcomes as the user's table had them, such as durations in place of seconds."""
        return outcomes

    @property
    def conditions(self) -> dict[str, float]:
        """What a quantity depends on besides the row, such as the time that is to be outlived."""
        return {}

    @abstractmethod
    def baseline(self, response: Response) -> Floats:
        """Return the one set of parameters that suits all of some outcomes."""

    @abstractmethod
    def forecast(self, pooled: Predictive, values: np.ndarray) -> Floats:
        """Return what `scores` needs to know of some rows' predictions, (row, figure)."""

    @abstractmethod
    def log_losses(self, forecast: Floats, values: np.ndarray) -> Floats:
        """Return each row's log loss."""

    @abstractmethod
    def scores(self, forecast: Floats, response: Response) -> dict[str, float]:
        """Score forecasts, by name. The first is ``log_loss``."""

    # Checks

    def standard(self, response: Response) -> tuple[float, float]:
        """Return an origin and a unit in which sums of what is `observed` lose no digits."""
        return 0.0, 1.0

    @abstractmethod
    def bin_edges(self, means: Floats) -> Floats:
        """Return the edges of the bins that group rows by their predictions, given some."""

    def bin_name(self, edges: Floats, at: int) -> str:
        """Name one of those bins, with digits enough to tell it from the others."""
        places = max(0, -int(np.floor(np.log10(np.diff(edges).min() or 1) + 1e-9)))
        return f"{edges[at]:z.{places}f}–{edges[at + 1]:z.{places}f}"

    def shapes(self, values: np.ndarray, residual: Floats) -> dict[str, Any]:
        """Return terms whose means over rows show the shape of the outcome's distribution.

        ``residual`` is each outcome's distance from its mean, in standard deviations.
        """
        return {}

    def remedy(self, failed: Mapping[str, bool]) -> str:
        """Say what to try if some `shapes` fail. ``failed`` says if the real one is the larger."""
        return ""

    # Words

    @property
    def baseline_words(self) -> str:
        """What the prediction of the `baseline` is called."""
        return "the base rate" if self.classes else "the overall mean"

    @abstractmethod
    def subject(self, target: str, quantity: int) -> str:
        """Say what a quantity is of, as in ``replied = yes``."""

    @abstractmethod
    def wording(self, target: str, quantity: int, *, capital: bool = False) -> str:
        """Name a quantity, as in ``P(replied = yes)``. A user's names never get the capital."""

    @abstractmethod
    def figures(self, mean: float, lower: float, upper: float) -> list[str]:
        """Write an estimate and the ends of its interval."""

    @abstractmethod
    def describe(self, target: str, response: Response) -> str:
        """Describe the outcomes in a sentence."""

    # Priors

    @abstractmethod
    def centre(self, response: Response) -> Floats:
        """Summarise the outcomes, for priors that are centred on them."""

    def rarest_share(self, centre: Floats) -> float:
        """Return the share of the rows that the rarest class has; without classes, 1."""
        return 1.0

    def strata(self, response: Response) -> tuple[Ints, int]:
        """Return the class that the kernels sort each row into, and the number of classes."""
        return np.zeros(len(response), np.int64), 1

    @abstractmethod
    def stand_in(self, response: Response) -> tuple["Conjugate", Response]:
        """Return a like problem with conjugate leaves, in which to search for thresholds."""

    @property
    def conjugate(self) -> "Conjugate":
        """The family itself, for a model whose leaves are its parameters."""
        if not isinstance(self, Conjugate):
            raise InputError(f"No leaf is conjugate to the {self.name} family.")
        return self


class Conjugate(LeafKind, Family):
    """A family whose parameters can be a tree's leaves, and be integrated out."""

    def stand_in(self, response: Response) -> tuple["Conjugate", Response]:
        return self, response

    @abstractmethod
    def leaf_prior(self, centre: Floats, strength: float, given: Any) -> Floats:
        """Return the prior for a ``leaf_prior`` argument, or else one worth ``strength`` rows."""

    @abstractmethod
    def given_leaf(self, value: Any) -> Floats:
        """Return the parameters of ``Leaf(value)``, with NaN for any that is still learned.

        A mapping's keys are positions of classes.
        """

    def given_quantities(self, parameters: Floats) -> Floats:
        """Return all the quantities of given leaves, just as they were given."""
        return self.with_hidden(self.expected(parameters))

    @abstractmethod
    def leaf_argument(self, quantities: Floats) -> Any:
        """Return what ``Leaf`` must be given, to predict these quantities."""

    def can_rule_out(self, parameters: Floats) -> bool:
        """Say whether any of some given leaves makes an outcome impossible."""
        return False

    def rules_out(self, parameters: Floats, values: np.ndarray) -> Bools:
        """Mark the outcomes that such leaves have made impossible, but for rounding."""
        return np.asarray(self.log_likelihood(parameters, values) <= np.log(2.0**-52))

    @abstractmethod
    def single_statistics(self, response: Response, prior: Floats) -> Floats:
        """Return (row, statistic), whose weighted sum over a leaf's rows is sufficient."""

    def statistics(self, response: Response, prior: Floats) -> Floats:
        """Return those times the rows' weights."""
        return self.single_statistics(response, prior) * response.weights[:, None]

    @abstractmethod
    def log_evidence(self, prior: Floats, statistics: Floats) -> Floats:
        """Return the log marginal likelihood of leaves, less their rows' `log_constants`."""

    @abstractmethod
    def leaf_estimate(self, prior: Floats, statistics: Floats, prob: float) -> Estimate:
        """Return one leaf's exact posterior of all the quantities."""

    def kernel_leaves(self, data: Data, positions: Ints, response: Response, prior: Floats) -> Any:
        """Return the working memory with which the kernels integrate leaves out."""
        statistics = self.single_statistics(response, prior).T
        return make_summed(data, placed(statistics, positions, len(data.rows)))
