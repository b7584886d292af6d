"""Each model's priors as plain arrays. The graph and the kernels are both built from these."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from pymc_forest.kernels.arrays import Bools, Floats, Ints, Splits


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """The priors of some trees, whose nodes are in heap order. By itself: one tree."""

    stop: Floats  # (tree, node) the probability of being a leaf; 1 on the last level
    given: Splits  # (tree, node) the feature that a node must use, or -1
    fixed: Floats  # (tree, node, class) a given leaf's probabilities, else NaN
    feature: Floats  # (1 or tree, feature) probabilities, given that a node splits
    column: Ints  # (feature,) the source column's number
    alpha: Floats  # (class,) a leaf's pseudo-counts

    is_forest: ClassVar[bool] = False  # whether the variables have a tree axis
    is_joint: ClassVar[bool] = True  # whether this is one posterior of all the labels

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
    def classes(self) -> int:
        """The number of classes."""
        return len(self.alpha)

    @property
    def features(self) -> int:
        """The number of binary features, which is also the split value that means "stop"."""
        return len(self.column)

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the shape of each of the model's variables, by its role."""
        trees = (self.trees,) if self.is_forest else ()
        classes = (self.classes,) if self.classes > 2 else ()
        return {"split": (*trees, self.branches), "leaf": (*trees, self.nodes, *classes)}

    def dims(self, name: str) -> dict[str, tuple[str, ...]]:
        """Return the names of those variables' axes, when the model is added as ``name``."""
        trees = ("tree",) if self.is_forest else ()
        axes = {
            "split": (*trees, "branch"),
            "leaf": (*trees, "node", *(("class",) if self.classes > 2 else ())),
            "weight": trees,
            "concentration": (),
            "column_prob": ("column",),
        }
        return {role: tuple(f"{name}_{axis}" for axis in axes[role]) for role in self.shapes()}

    def observations(self, labels: Ints) -> tuple[Ints, tuple[str, ...]]:
        """Arrange the rows' labels as the likelihood observes them, and name the axes."""
        return labels, ("row",)

    def terms(self, leaf: Floats, weight: Floats) -> Floats:
        """Return what leaves (leaf, class) add to a row's total, given their trees' weights.

        With two classes there is one term, the positive class's.
        """
        return weight[:, None] * (leaf[:, 1:] if self.classes == 2 else leaf)

    def link(self, total: Floats) -> Floats:
        """Turn totals (..., term) into probabilities."""
        return total


@dataclass(frozen=True, eq=False, kw_only=True)
class MixturePlan(Plan):
    """Trees whose likelihoods are averaged."""

    weight_concentration: float  # of the weights' Dirichlet prior; 0 for equal weights

    is_forest = True

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Add the weights, if they are learned."""
        return super().shapes() | ({"weight": (self.trees,)} if self.weight_concentration else {})


@dataclass(frozen=True, eq=False, kw_only=True)
class BaggedPlan(Plan):
    """Trees that each have a likelihood of their own."""

    in_bag: Bools  # (tree, row); every tree sees the same number of rows

    is_forest = True
    is_joint = False

    @property
    def bags(self) -> Ints:
        """The rows (tree, bag row) that each tree sees."""
        return np.nonzero(self.in_bag)[1].reshape(self.trees, -1)

    def observations(self, labels: Ints) -> tuple[Ints, tuple[str, ...]]:
        """Repeat each label in every bag that holds its row."""
        return labels[self.bags], ("bag", "bag_row")


class OpenColumns(NamedTuple):
    """The columns that a product forest may split on."""

    alpha: Floats  # (column,) Dirichlet pseudo-counts
    place: Ints  # (feature,) its column's place in ``alpha``
    share: Floats  # (feature,) its probability within its column; 0 if that is not open


@dataclass(frozen=True, eq=False, kw_only=True)
class ProductPlan(Plan):
    """Trees whose leaves are multiplied. ``feature`` and ``alpha`` hold their priors' centres."""

    log_base: Floats  # (class,) the log-probabilities before any tree
    concentration_spread: float  # the standard deviation of log c
    column_concentration: float  # the Dirichlet pseudo-count of an average column

    is_forest = True

    def open_columns(self) -> OpenColumns:
        """Describe the columns whose prior weight is not zero."""
        mass = np.bincount(self.column, self.feature[0])
        return OpenColumns(
            alpha=self.column_concentration * np.count_nonzero(mass) * mass[mass > 0],
            place=np.maximum(np.cumsum(mass > 0) - 1, 0)[self.column],
            share=self.feature[0] / np.where(mass > 0, mass, 1)[self.column],
        )

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Add c, and the columns' probabilities if there is a choice of column."""
        columns = len(self.open_columns().alpha)
        shapes = super().shapes() | {"concentration": ()}
        return shapes | ({"column_prob": (columns,)} if columns > 1 else {})

    def terms(self, leaf: Floats, weight: Floats) -> Floats:
        """Return log-probabilities, or the log-odds of two classes."""
        return np.diff(np.log(leaf)) if self.classes == 2 else np.log(leaf)

    def link(self, total: Floats) -> Floats:
        """Add the base rate and renormalise."""
        if self.classes == 2:
            with np.errstate(over="ignore"):
                chance: Floats = 1 / (1 + np.exp(-np.diff(self.log_base) - total))
            return chance
        logits = total + self.log_base
        odds: Floats = np.exp(logits - logits.max(axis=-1, keepdims=True))
        odds /= odds.sum(axis=-1, keepdims=True)
        return odds
