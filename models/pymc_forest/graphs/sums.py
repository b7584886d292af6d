"""The plan of a likelihood whose parameters are sums of trees with standard Normal leaves.

Each parameter, on the scale of its link, is a *part*:

    base + log(intercept) + gain × scale × Σ z / √trees + effects + stairs

A part may lack the intercept or the trees, and only one that is predicted has effects.
Each likelihood has a subclass.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.errors import InputError
from pymc_forest.families.base import Family, Noise
from pymc_forest.families.leaves import StandardLeaves
from pymc_forest.families.response import Response
from pymc_forest.graphs.effects import Effects, Ramps
from pymc_forest.graphs.plans import ByLeaf, Plan, Rule, Summary
from pymc_forest.graphs.stairs import Stairs
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.variables import Dirichlet, Gamma, LogNormal, Values, Variable, constantly

type Placed = Callable[[Floats], Floats]  # lays the rows' values out as the kernels take them


class Part(NamedTuple):
    """The priors of one parameter. One that is left out means that there is no such variable."""

    base: float = 0.0
    trees: int = 0
    scale: tuple[float, float] = (0.0, 0.0)  # the shape and rate of a Gamma
    intercept: tuple[float, float] = (0.0, 0.0)  # the mean and standard deviation of its logarithm
    stumps: bool = False  # whether the trees may split only once


class OpenColumns(NamedTuple):
    """The columns that the trees may split on."""

    alpha: Floats  # (column,) Dirichlet pseudo-counts
    place: Ints  # (feature,) its column's place in ``alpha``
    share: Floats  # (feature,) its probability within its column; 0 if that is not open


@dataclass(frozen=True, eq=False, kw_only=True)
class SumPlan(Plan, ABC):
    """Trees that add up on the scale of a link. The parts that are predicted come last."""

    part: Ints  # (tree,) the part that it adds to; each part's trees are side by side
    base: Floats  # (part,)
    scale_prior: Floats  # (part, 2)
    intercept_prior: Floats  # (part, 2)
    # The Dirichlet pseudo-count of an average column. With 0 their probabilities are `feature`'s.
    column_concentration: float
    # The effects: the whole and the other fields of `Ramps`, and the last two of `Effects`.
    ramp_source: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    ramp_shape: Floats = field(default_factory=lambda: np.zeros((0, 4)))
    ramp_scale_prior: Floats = field(default_factory=lambda: np.zeros((0, 2)))
    clusters: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))
    # `Stairs.code`, if there are any. In each part they come after the other trees.
    stair: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    leaf_kind = StandardLeaves()
    linked: ClassVar[str] = "mean"  # the name of the scale on which the last parts add
    # The first parts' names. Such a part has the intercept NAME, and any trees have NAME_scale.
    named: ClassVar[tuple[str, ...]] = ()
    named_gains: ClassVar[Mapping[str, float]] = {}
    named_in_mean: ClassVar[int] = 0  # so many of the last of them raise the mean too
    # Whether the likelihood has a ``least`` variance of the outcomes, which warm-up may raise.
    has_floor: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if np.count_nonzero(np.diff(self.part)) >= len(np.unique(self.part)):
            raise InputError("Each sum's trees must be side by side.")
        named = self.first_sum
        if not (self.trees_of_parts[named:].all() and (self.intercept_prior[:named, 1] > 0).all()):
            raise InputError("Each sum needs some trees, or an intercept that can vary.")
        first, digits, scale = self.ramp_source.T
        if not (
            (np.diff(first) >= 0).all()
            and np.isin(digits, (1, DIGITS)).all()
            and (np.r_[first + digits, self.clusters[:, 0] + DIGITS] <= self.features).all()
            and (scale < len(self.ramp_scale_prior)).all()
            and (self.clusters[:, 1] > 0).all()
        ):
            raise InputError("The effects do not fit the features.")

    # What a likelihood says

    @classmethod
    @abstractmethod
    def parts(cls, centre: Floats, trees: int) -> list[Part]:
        """Set the priors, given the family's summary of the outcomes and a number of trees."""

    @abstractmethod
    def inverse_link(self, total: Any, math: Any) -> Any:
        """Turn rows' parts (..., part), or their only part, into the family's parameters."""

    @abstractmethod
    def likelihood(self, response: Response, placed: Placed) -> Any:
        """Return the outcomes as the kernels take them."""

    @classmethod
    def sizes(cls, family: Family) -> tuple[int, int]:
        """Count the named parts, and the predicted. The last name may serve any number of parts."""
        return len(cls.named), len(family.shown)

    @classmethod
    def heeding(cls, parts: list[Part], noise: Noise) -> list[Part]:
        """Return the `parts` that suit what a trial found of the noise."""
        return parts

    @classmethod
    def own_fields(cls, centre: Floats, noise: Noise) -> dict[str, Any]:
        """Return any fields that the subclass adds."""
        return {}

    # The variables

    def rules(self, rows: int) -> dict[str, Rule]:
        parts = sum(self.sizes(self.family))
        return super().rules(rows) | {
            "part": Rule(np.int64, (self.trees,), 0, parts - 1),
            "base": Rule(float, (parts,)),
            "scale_prior": Rule(float, (parts, 2), 0),
            "intercept_prior": Rule(float, (parts, 2)),
            "column_concentration": Rule(float, (), 0),
            "ramp_source": Rule(np.int64, (len(self.ramp_source), 3), 0),
            "ramp_shape": Rule(float, (len(self.ramp_source), 4)),
            "ramp_scale_prior": Rule(float, (len(self.ramp_scale_prior), 2)),
            "clusters": Rule(np.int64, (len(self.clusters), 2), 0, 2**DIGITS),
            "stair": Rule(np.int64, (self.trees * bool(len(self.stair)),), -self.trees, self.trees),
        }

    @property
    def first_sum(self) -> int:
        """The first part that is predicted."""
        return self.sizes(self.family)[0]

    @cached_property
    def stairs(self) -> Stairs:
        """The monotone columns' trees."""
        code = self.stair if len(self.stair) else np.zeros_like(self.part)
        return Stairs(code, self.part, self.expected_scales)

    @cached_property
    def effects(self) -> Effects:
        ramps = Ramps(*self.ramp_source.T.copy(), *self.ramp_shape.T.copy())
        usual = self.expected_scales[self.first_sum :]
        return Effects(ramps, self.ramp_scale_prior, self.clusters, usual)

    @cached_property
    def trees_of_parts(self) -> Ints:
        """The number of trees in each part, other than stairs."""
        return np.bincount(self.part[self.stairs.code == 0], minlength=len(self.base))

    @property
    def extra_trees(self) -> int:
        return self.trees - int(self.trees_of_parts[-1])

    @property
    def gains(self) -> Floats:
        """A constant factor of each part's trees."""
        named = [self.named_gains.get(name, 1.0) for name in self.named]
        return np.array(named + [1.0] * (len(self.base) - len(named)))

    @property
    def expected_scales(self) -> Floats:
        """The prior mean of each part's scale, or 1 if it has none."""
        shape, rate = self.scale_prior.T
        return np.asarray(np.divide(shape, rate, out=np.ones(len(rate)), where=shape > 0))

    @cached_property
    def scale_roles(self) -> dict[str, slice]:
        """The parts whose scale each variable holds."""
        roles = {"scale": slice(self.first_sum, None)}
        roles |= {f"{name}_scale": parts for name, parts in self.intercept_roles.items()}
        return {role: parts for role, parts in roles.items() if self.scale_prior[parts].any()}

    @cached_property
    def intercept_roles(self) -> dict[str, slice]:
        """The same for the intercepts."""
        ends = [*range(1, len(self.named)), self.first_sum]
        return {name: slice(at, ends[at]) for at, name in enumerate(self.named)}

    def _of_parts(self) -> Iterator[Variable]:
        for kind, priors, roles in (
            (Gamma, self.scale_prior, self.scale_roles),
            (LogNormal, self.intercept_prior, self.intercept_roles),
        ):
            for role, parts in roles.items():
                axis = "class" if role == "scale" else f"{role}_number"
                axes = {axis: len(own)} if len(own := priors[parts]) > 1 else {}
                yield kind(role, axes, constantly(*own.T.squeeze()))

    def open_columns(self) -> OpenColumns:
        """Describe the columns whose prior weight is not zero."""
        mass = np.bincount(self.column, self.feature[0])
        return OpenColumns(
            alpha=self.column_concentration * np.count_nonzero(mass) * mass[mass > 0],
            place=np.maximum(np.cumsum(mass > 0) - 1, 0)[self.column],
            share=self.feature[0] / np.where(mass > 0, mass, 1)[self.column],
        )

    def shared_variables(self) -> list[Variable]:
        alpha = self.open_columns().alpha
        columns = Dirichlet("column_prob", {"column": len(alpha)}, lambda _: (alpha,))
        learned = len(alpha) > 1 and bool(self.column_concentration)
        own = [*self._of_parts(), *[columns] * learned, *self.effects.variables()]
        return super().shared_variables() + own + self.stairs.variables()

    def features_given(self, shared: Values) -> Any:
        if "column_prob" not in shared:
            return self.feature
        columns = self.open_columns()
        return (shared["column_prob"][columns.place] * columns.share)[None]

    def summaries(self, shared: Values, all_given: bool) -> Iterator[Summary]:
        for variable in self._of_parts():
            axes = {
                axis: list(map(str, self.family.classes if axis == "class" else range(size)))
                for axis, size in variable.axes.items()
            }
            yield variable.role, shared[variable.role], axes

    # How the trees combine

    def _by_part(self, values: Values, roles: Mapping[str, slice]) -> Any:
        """Place some variables (..., part), with zeros for the parts that have none."""
        unit = np.eye(len(self.base))
        return sum(
            values[role] @ own if len(own := unit[parts]) > 1 else values[role][..., None] * own[0]
            for role, parts in roles.items()
        )

    def scales(self, shared: Values) -> Any:
        """Return each part's scale (..., part)."""
        return self._by_part(shared, self.scale_roles)

    def weights(self, shared: Values) -> Any:
        return np.ones(self.trees)

    def loadings(self, shared: Values) -> Any:
        factors = self.gains / np.sqrt(self.trees_of_parts.clip(1))
        own = (self.scales(shared) * factors)[..., self.part]
        if stairs := self.stairs:
            own = own * (stairs.code == 0) + stairs.loadings(shared["stair_scale"])
        return own[..., None]

    def term(self, leaf: Any, by_leaf: ByLeaf) -> Any:
        return self.stairs.heights(leaf, by_leaf(self.stairs.code != 0)) if self.stairs else leaf

    @cached_property
    def spans(self) -> list[slice]:
        first = np.argmax(self.part == np.arange(len(self.base))[:, None], axis=1)
        ends = first + np.bincount(self.part, minlength=len(self.base))
        return list(map(slice, first.tolist(), ends.tolist()))

    def level(self, shared: Values) -> Any:
        logs = {role: np.log(shared[role]) for role in self.intercept_roles}
        return self._by_part(logs, self.intercept_roles) if logs else None

    def total(self, terms: Any, X: Any, shared: Values, offset: Any) -> Any:
        total = terms.T @ (self.loadings(shared) * np.eye(len(self.base))[self.part])
        if self.effects:
            total += self.effects.total(X, shared) @ np.eye(len(self.base))[self.first_sum :]
        total = total if len(self.base) > 1 else total[:, 0]
        for more in (self.level(shared), offset):
            total = total if more is None else total + more
        return total

    def link(self, total: Any, math: Any) -> Any:
        return self.inverse_link(total + self.base.squeeze(), math)

    @property
    def additive(self) -> tuple[str, Floats]:
        return self.linked, self.base[self.first_sum - self.named_in_mean :]
