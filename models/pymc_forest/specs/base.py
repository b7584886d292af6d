"""What the four model descriptions share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from pymc_forest.arguments import MAX_DEPTH, MAX_FEATURES, number, whole_number
from pymc_forest.errors import InputError
from pymc_forest.families.leaves import LeafKind
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Leaf, Learn, Node, Split, condition_of, depth_of, walk
from pymc_forest.specs.values import FrozenMap, by_label

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

# The families whose leaves integrate out.
CONJUGATE = ("categorical", "ordinal", "normal", "poisson")

_WIDE = 8000  # features


@dataclass(frozen=True, kw_only=True, repr=False)
class Spec(ABC):
    """A prior over trees. Its private methods are the package's way in."""

    max_depth: int
    split_prob: float = 0.95
    split_decay: float = 0.5
    feature_prior: Mapping[str, float] | Sequence[float] | None = None

    _name: ClassVar[str]  # in files, on the command line, and before its variables' names
    _plan_types: ClassVar[Mapping[str, type[Plan]]]  # by the families that it can take
    _learns_groups: ClassVar[bool] = True  # of the levels of a column that has many
    _has_effects: ClassVar[bool] = False  # lines, and an effect for each of those levels

    def __post_init__(self) -> None:
        self._set("max_depth", whole_number("max_depth", self.max_depth, 0, MAX_DEPTH))
        self._set("split_prob", number("split_prob", self.split_prob, 0, 1))
        self._set("split_decay", number("split_decay", self.split_decay, 0))
        if isinstance(weights := by_label(self.feature_prior), Mapping):
            checked = {k: number(f"feature_prior[{k!r}]", w, 0) for k, w in weights.items()}
            self._set("feature_prior", FrozenMap(checked))
        elif weights is not None:
            listed = np.ravel(np.array(weights, object))
            self._set("feature_prior", tuple(number("feature_prior", w, 0) for w in listed))
        if (depth := max(map(depth_of, self._structures))) > self.max_depth:
            raise InputError(
                f"The structure is {depth} deep, but max_depth is {self.max_depth}. Raise it."
            )

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        changed = (f for f in fields(self) if getattr(self, f.name) != f.default)
        listed = ", ".join(f"{field.name}={getattr(self, field.name)!r}" for field in changed)
        return f"{type(self).__name__}({listed})"

    @property
    @abstractmethod
    def _structures(self) -> tuple[Node, ...]:
        """What is given of each tree."""

    @abstractmethod
    def _plan(self, problem: Problem) -> Plan:
        """Turn the description into arrays."""

    @property
    def _chooses_trees(self) -> bool:
        """Whether a fit may take another number of trees than `_structures` has."""
        return False

    def _usual_thresholds(self, rows: int, columns: int) -> int:
        return 15

    def _thresholds(self, rows: int, columns: int, least: int = 1) -> int:
        """Return how many evenly spaced cuts a column gets, unless the Binarizer says.

        A wide table gets fewer, down to quartiles, or to medians if even those would be too many.
        """
        most = max(_WIDE // max(columns, 1), 3 if 3 * columns + _WIDE <= MAX_FEATURES else 1)
        return min(max(self._usual_thresholds(rows, columns), least), most)

    def _nodes(self) -> list[Node]:
        return [node for structure in set(self._structures) for _, node in walk(structure)]

    @property
    def _learns_questions(self) -> bool:
        splits = (node for node in self._nodes() if isinstance(node, Split))
        return Learn() in self._nodes() or any(split.column is None for split in splits)

    @property
    def _depth(self) -> int:
        """The levels that the arrays need: no more than a wholly given shape has."""
        learns = Learn() in self._nodes()
        return max(1, self.max_depth if learns else max(map(depth_of, self._structures)))

    def _trees(
        self, problem: Problem, leaf_prior: Floats, kind: LeafKind | None = None
    ) -> dict[str, Any]:
        """Return the fields of a `Plan`. A given structure only changes some nodes' priors.

        The leaves are the family's unless of another ``kind``.
        """
        level = np.repeat(np.arange(self._depth + 1), 2 ** np.arange(self._depth + 1))
        splits = self.split_prob * (1.0 + level) ** -self.split_decay
        splits[level >= min(self.max_depth, self._depth)] = 0
        stop = np.tile(1 - splits, (len(self._structures), 1))
        given = np.full(stop.shape, -1, np.int16)
        fixed = np.full((*stop.shape, *(kind or problem.family).shape), np.nan)
        for tree, structure in enumerate(self._structures):
            for place, node in walk(structure):
                if isinstance(node, Split):
                    stop[tree, place] = 0
                    if (condition := condition_of(node)) is not None:
                        given[tree, place] = problem.index(condition)
                elif isinstance(node, Leaf):
                    stop[tree, place] = 1
                    if node.p is not None:
                        fixed[tree, place] = problem.given_leaf(node.p)
        if not self._learns_groups:
            problem = replace(problem, learns_groups=False)
        feature = problem.feature_probabilities(problem.column_weights(self.feature_prior))[None]
        trees = {"stop": stop, "given": given, "fixed": fixed, "leaf_prior": leaf_prior}
        trees |= {"groupings": problem.groupings(feature[0])}
        if not feature.any():
            if kind is None:
                raise InputError(
                    "The only columns are of groups or rare levels, which this model cannot use. "
                    "Use pmf.fit with a ProductForest, or add a column."
                )
            # In a sum the levels' effects do all the work. No tree splits, so any prior will do.
            stop[given < 0], feature = 1, feature + 1 / feature.size
        return trees | {"feature": feature, "column": problem.column, "family": problem.family}

    def prior(
        self,
        name: str,
        X: Any,
        *,
        features: Any = None,
        classes: int = 2,
        base_rate: float | Sequence[float] | None = None,
    ) -> "TensorVariable":
        """Add the variables to the PyMC model in context, and return each row's probability.

        Parameters
        ----------
        name : str
            The variables are called ``<name>_split``, ``<name>_leaf`` and so on.
        X : table or pm.Data
            Zeros and ones are taken as binary features. Any other table is encoded, and kept as the
            data ``<name>_X``; the graph itself encodes a ``pm.Data`` of numbers.
        features : Binarizer or sequence of str, optional
            The `Binarizer` that made ``X`` or is to encode it, or a name for each of its columns.
            By default they are named as in a DataFrame, or else by position.
        classes : int, default 2
            The number of classes, which are numbered from 0.
        base_rate : float or sequence of float, optional
            The expected rate of class 1, or of each class. By default they are equal.

        Returns
        -------
        TensorVariable
            With two classes, (rows,) for ``pm.Bernoulli``; else (rows, classes) for
            ``pm.Categorical``.

        Examples
        --------
        >>> with pm.Model():
        ...     p = pmf.Tree().prior("reply", inbox[["to_line", "from_manager"]])
        ...     pm.Bernoulli("replied", p, observed=inbox["replied"])
        """
        from pymc_forest.specs.embedding import embed

        return embed(name, self, X, features, classes, base_rate)


@dataclass(frozen=True, kw_only=True, repr=False)
class FixedLeafPrior(Spec):
    """A description whose leaves' pseudo-counts are set, not learned."""

    leaf_prior: float | Mapping[Any, float] | None = None

    _strength: ClassVar[float] = 2.0  # the default pseudo-counts' sum

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(counts := by_label(self.leaf_prior), Mapping):
            checked = {k: number(f"leaf_prior[{k!r}]", n, 0, ends=False) for k, n in counts.items()}
            self._set("leaf_prior", FrozenMap(checked))
        elif counts is not None:
            self._set("leaf_prior", number("leaf_prior", counts, 0, ends=False))

    def _leaf_prior(self, problem: Problem) -> Floats:
        given = problem.by_position(self.leaf_prior, "leaf_prior")
        return problem.family.conjugate.leaf_prior(problem.centre, self._strength, given)
