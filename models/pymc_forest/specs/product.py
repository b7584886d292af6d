"""`ProductForest`, whose trees add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pymc_forest.arguments import MAX_TREES, whole_number
from pymc_forest.errors import InputError
from pymc_forest.graphs.sums import SumPlan
from pymc_forest.likelihoods.categorical import ClassPlan
from pymc_forest.likelihoods.gamma import GammaPlan
from pymc_forest.likelihoods.hurdle_gamma import HurdleGammaPlan
from pymc_forest.likelihoods.negative_binomial import NegativeBinomialPlan
from pymc_forest.likelihoods.normal import NormalPlan
from pymc_forest.likelihoods.ordinal import OrdinalPlan
from pymc_forest.likelihoods.poisson import PoissonPlan
from pymc_forest.likelihoods.student_t import StudentPlan
from pymc_forest.likelihoods.survival import SurvivalPlan
from pymc_forest.likelihoods.term import TermPlan
from pymc_forest.specs.monotone import checked_directions, ladders_of
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Learn, Node
from pymc_forest.specs.terms import Summable

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

_FIRST_TREES, _OF_ALL_CLASSES, _OF_EACH_CLASS = 100, 400, 10
# A pseudo-count under 1 for each column, so that useless ones fade. A few columns have little to
# gain from that, and their probabilities would drift slowly, so they share at least the second.
_COLUMN_CONCENTRATION, _ALL_COLUMNS = 0.5, 10.0
_MOST_THRESHOLDS, _MOST_FEATURES, _MOST_BYTES = 63, 4000, 30_000_000


@dataclass(frozen=True, kw_only=True, repr=False)
class ProductForest(Summable):
    """Trees that add up: to the log-odds of a class, a number's mean, or that mean's logarithm.

    So their odds, or rates, are multiplied. Leaves are Normal, with a learned scale. Of more than
    two classes each has a sum of its own. For a number, a few more trees may let the noise vary.

    Parameters
    ----------
    trees : int, optional
        The number in each sum. By default a fit starts with 100, and takes more if its chains need
        them to settle. A ``term`` or a ``prior`` has 100.
    monotone : mapping, optional
        1 for each column with which the prediction may only rise, and -1 for each with which it
        may only fall: the mean, the positive class, the higher ordered classes, or survival.
    max_depth, split_prob, split_decay, feature_prior
        As for `Tree`, but by default ``max_depth`` is 5 and ``split_decay`` is 1.

    Examples
    --------
    >>> pmf.ProductForest(monotone={"dose": 1, "price": -1})
    """

    max_depth: int = 5
    split_decay: float = 1.0
    trees: int | None = None
    monotone: Mapping[str, float] | None = None

    _name = "product"
    _has_effects = True
    _plan_types: ClassVar[Mapping[str, type[SumPlan]]] = {
        "categorical": ClassPlan,
        "ordinal": OrdinalPlan,
        "normal": NormalPlan,
        "student_t": StudentPlan,
        "gamma": GammaPlan,
        "hurdle_gamma": HurdleGammaPlan,
        "poisson": PoissonPlan,
        "negative_binomial": NegativeBinomialPlan,
        "survival": SurvivalPlan,
        "term": TermPlan,
    }

    def __post_init__(self) -> None:
        if self.trees is not None:
            self._set("trees", whole_number("trees", self.trees, 1, MAX_TREES))
        super().__post_init__()
        self._set("monotone", checked_directions(self.monotone))
        if self.monotone and not self.max_depth:
            raise InputError("A monotone column needs trees that split. Raise max_depth.")

    @property
    def _structures(self) -> tuple[Node, ...]:
        return (Learn(),) * (self.trees or _FIRST_TREES)

    @property
    def _chooses_trees(self) -> bool:
        return self.trees is None

    def _usual_thresholds(self, rows: int, columns: int) -> int:
        """Edits cost the same however many cuts there are, so memory is the limit."""
        room = min(_MOST_FEATURES // max(columns, 1), _MOST_BYTES // max(rows * columns, 1))
        return max(31, min(_MOST_THRESHOLDS, room))

    def _plan(self, problem: Problem) -> SumPlan:
        sums = self._plan_types[problem.family.name].sizes(problem.family)[1]
        if self.monotone and sums > 1:
            raise InputError(
                f"Nothing can be monotone for the {sums} classes of {problem.target.name!r}, "
                "because they have no order. If they have one, give it with order= (--order)."
            )
        trees = self.trees or min(_FIRST_TREES, max(_OF_ALL_CLASSES // sums, _OF_EACH_CLASS))
        plan = self._sum_plan(problem, trees, ladders_of(problem, self.monotone or {}))
        columns = np.count_nonzero(np.bincount(plan.column, plan.feature[0]))
        return replace(
            plan, column_concentration=max(_COLUMN_CONCENTRATION, _ALL_COLUMNS / columns)
        )

    def prior(
        self,
        name: str,
        X: Any,
        *,
        features: Any = None,
        classes: int = 2,
        base_rate: float | Sequence[float] | None = None,
        offset: Any = None,
    ) -> "TensorVariable":
        """Return each row's probability, after adding the variables to the model in context.

        The other arguments are as for `Tree.prior`.

        Parameters
        ----------
        offset : tensor, optional
            Added to the log-odds: a scalar or (rows,), or with more classes (rows, classes).
            It may depend on other variables, which PyMC's own steps then sample.

        Examples
        --------
        >>> with pm.Model():
        ...     offset = pm.Normal("effect") * inbox["from_manager"].to_numpy()
        ...     p = pmf.ProductForest().prior("reply", inbox[["to_line", "sender"]], offset=offset)
        """
        from pymc_forest.specs.embedding import embed

        return embed(name, self, X, features, classes, base_rate, offset)
