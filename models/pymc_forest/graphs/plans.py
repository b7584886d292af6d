"""A model's priors as plain arrays, and how its trees combine.

The graph, the kernels, predictions and files are all built from a plan. Each model has a subclass.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.families.base import Family
from pymc_forest.families.leaves import LeafKind
from pymc_forest.graphs.effects import Effects, number_at
from pymc_forest.kernels.arrays import Bools, Floats, Ints, Splits
from pymc_forest.variables import Categorical, Values, Variable

type ByLeaf = Callable[[np.ndarray], np.ndarray]  # gives each leaf the value (tree,) of its tree
type Summary = tuple[str, Floats, dict[str, Any]]  # a name, draws, and their other axes' labels

GROUPS = DIGITS + 1  # so that thresholds on a level's group can take the place of its digits
TINY, HUGE = float(np.finfo(float).tiny), float(np.finfo(float).max)


class Rule(NamedTuple):
    """What an array must be, for compiled code to use it unchecked."""

    dtype: type
    shape: tuple[int, ...]
    low: float = -HUGE
    high: float = HUGE


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """The priors of some trees, whose nodes are in heap order. By default they are averaged."""

    family: Family
    stop: Floats  # (tree, node) the probability of being a leaf; 1 on the last level
    given: Splits  # (tree, node) the feature that a node must use, or -1
    fixed: Floats  # (tree, node, ...) what is given of a leaf, else NaN
    feature: Floats  # (1 or tree, feature) probabilities, given that a node splits
    column: Ints  # (feature,) the source column's number
    leaf_prior: Floats  # as the kind of leaf defines it
    # (grouping, 2) for each column whose levels fall into learned groups: the first of the features
    # that spell a level's number, and how many numbers there are
    groupings: Ints = field(default_factory=lambda: np.zeros((0, 2), np.int64))

    chain: ClassVar[Any]  # the class of its chains
    interval: ClassVar[str] = "credible interval"
    renormalises: ClassVar[bool] = False  # whether the link heeds only differences between classes
    shares_scale: ClassVar[bool] = False  # whether one sum serves all of several ordered classes
    note: ClassVar[str] = ""  # what a picture of the gates leaves unsaid
    # What a fit cannot offer, and why.
    lacks: ClassVar[Mapping[str, str]] = {
        "best tree": "its trees mean something only together. See importance() and "
        "partial_dependence(), or fit a Tree().",
        "out-of-bag rows": "only a BaggedForest does. Use loo().",
    }

    @property
    def trees(self) -> int:
        """The number of trees."""
        return len(self.stop)

    @property
    def nodes(self) -> int:
        """The number of nodes in a tree."""
        return int(self.stop.shape[1])

    @property
    def branches(self) -> int:
        """The number of nodes above the last level."""
        return self.nodes // 2

    @property
    def depth(self) -> int:
        """The depth of the last level."""
        return self.nodes.bit_length() - 1

    @property
    def features(self) -> int:
        """The number of binary features, which is also the split value that means "stop"."""
        return len(self.column)

    @property
    def is_given(self) -> Bools:
        """Marks (tree, node) of the given leaves."""
        return ~np.isnan(self.fixed.reshape(self.trees, self.nodes, -1)).all(axis=-1)

    @property
    def extra_trees(self) -> int:
        """How many trees there are beyond those that the description names."""
        return 0

    @property
    def leaf_kind(self) -> LeafKind:
        """What the leaves are."""
        return self.family.conjugate

    def rules(self, rows: int) -> dict[str, Rule]:
        """List the arrays that a file holds of this plan."""
        nodes = self.stop.shape
        return {
            "stop": Rule(float, nodes, 0, 1),
            "given": Rule(np.int16, nodes, -1, self.features - 1),
            "fixed": Rule(float, (*nodes, *self.leaf_kind.shape)),
            "feature": Rule(float, (1, self.features), 0, 1),
            "column": Rule(np.int64, (self.features,), 0, self.features),
            "leaf_prior": Rule(float, (self.leaf_kind.prior_size,)),
            "groupings": Rule(np.int64, (len(self.groupings), 2)),
        }

    # The variables

    @property
    def tree_axis(self) -> dict[str, int]:
        """The first axis of the trees' variables."""
        return {"tree": self.trees}

    @property
    def split_axes(self) -> dict[str, int]:
        """The axes of the variable ``split``."""
        return self.tree_axis | {"branch": self.branches}

    def leaf_variables(self) -> list[Variable]:
        """Declare the leaves."""
        return self.leaf_kind.leaf_variables(self.tree_axis | {"node": self.nodes}, self.leaf_prior)

    def shared_variables(self) -> list[Variable]:
        """Declare the variables that belong to no one tree. They come before the trees'."""
        levels, equal = int(self.groupings[:, 1].sum()), np.full(GROUPS, 1 / GROUPS)
        return [Categorical("group", {"level": levels}, lambda _: (equal,))] if levels else []

    @property
    def level_spans(self) -> list[tuple[int, slice]]:
        """For each grouping, its first feature and its part of the variable ``group``."""
        ends = np.cumsum(self.groupings[:, 1]).tolist()
        listed = zip(self.groupings.tolist(), ends, strict=True)
        return [(first, slice(end - size, end)) for (first, size), end in listed]

    def level_numbers(self, X: Any) -> list[Any]:
        """Return each row's place in the variable ``group``, for each grouping."""
        places = []
        for first, own in self.level_spans:
            number = number_at(X, first)
            known = number < own.stop - own.start  # any other is a level never seen
            places.append(own.start + number * known)
        return places

    def axes(self) -> dict[str, dict[str, int]]:
        """Return every variable's axes, by its role."""
        continuous = (*self.leaf_variables(), *self.shared_variables())
        return {"split": self.split_axes} | {v.role: v.axes for v in continuous}

    def features_given(self, shared: Values) -> Any:
        """Return `feature`, given the shared variables."""
        return self.feature

    def summaries(self, shared: Values, all_given: bool) -> Iterator[Summary]:
        """Yield what is worth reading of the shared variables' draws (draw, ...)."""
        return iter(())

    # How trees combine: link(level + Σ loading × term(leaf)). See `Family` for ``math``.

    def term(self, leaf: Any, by_leaf: ByLeaf) -> Any:
        """Return what a leaf adds to the total of each of its rows."""
        return leaf

    def weights(self, shared: Values) -> Any:
        """Return the trees' weights."""
        return np.full(self.trees, 1 / self.trees)

    def loadings(self, shared: Values) -> Any:
        """Return (..., tree, part) by what each tree's term counts in each part of the total."""
        return self.weights(shared)[..., None]

    @property
    def spans(self) -> list[slice]:
        """The trees of each part, if every part has its own. Else all trees count in all parts."""
        return []

    def level(self, shared: Values) -> Any:
        """Return what the shared variables add to every row's total, if anything."""
        return None

    @property
    def effects(self) -> Effects | None:
        """What single columns add to the last parts, beside the trees, if anything."""
        return None

    @property
    def mixes(self) -> bool:
        """Whether a row's distribution is a mixture that no one set of parameters describes."""
        return self.selector is not None and self.trees > 1 and not self.family.is_closed

    def link(self, total: Any, math: Any) -> Any:
        """Turn rows' totals into their parameters."""
        return total

    @property
    def additive(self) -> tuple[str, Floats]:
        """The scale on which the shown quantities are sums of trees, and what is added to those.

        The sums are the last parts of the total.
        """
        return self.family.quantity, np.zeros(len(self.family.shown))

    @property
    def explained(self) -> int:
        """How many quantities there are on that scale."""
        return 1 if self.shares_scale else len(self.family.shown)

    def on_scale(self, base: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Turn those sums into the quantities on that scale, if they are not one and the same.

        Each is given as a base (draw, part), and shares (draw, row, column, part) that add to it.
        """
        return base, shares

    def total(self, terms: Any, X: Any, shared: Values, offset: Any) -> Any:
        """Add up the terms (tree, row, ...) that the graph's gates have switched on.

        A plan whose terms each count in several parts of the total must add them up itself. Only
        one whose chain's kernel reads the offset may heed it.
        """
        loadings, level = self.loadings(shared), self.level(shared)
        total = ((loadings if terms.ndim == 2 else loadings[:, None]) * terms).sum(axis=0)
        return total if level is None else total + level

    @property
    def selector(self) -> str | None:
        """The distribution of the tree that a row takes, if that is how the trees combine."""
        return None

    # The likelihood

    def observations(self, rows: int) -> tuple[Ints, tuple[str, ...]]:
        """Return the row that each observation of the likelihood is of, and name the axes."""
        return np.arange(rows), ("row",)

    def by_observation(self, values: Any) -> Any:
        """Give each observation its row's value."""
        return values

    def observation_weights(self, weights: Any) -> Any:
        """Give each observation its part of its row's weight."""
        return weights

    @property
    def observes_mixture(self) -> bool:
        """Whether the likelihood itself is that of a mixture."""
        return self.mixes

    def unseen(self) -> Bools | None:
        """Mark (row, tree) where a tree missed a row or a copy of it; None if none did."""
        return None

    def spread(self, picks: Ints) -> Ints:
        """Of the trees (draw, place) that some draws add up, keep those that show the doubt."""
        return picks
