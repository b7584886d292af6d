"""A model's variables as the kernels hold them, and their translation to and from other forms."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.errors import InputError
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Floats, Ints, Splits
from pymc_forest.kernels.heap import STOP, empty_tree
from pymc_forest.kernels.predicting.listing import Listing, list_reached, locate
from pymc_forest.kernels.prior import complete, draw_forest, make_prior
from pymc_forest.variables import Values


class Draw(NamedTuple):
    """The variables that any row can depend on."""

    split: Splits  # (item,) each tree's reached nodes, depth first
    leaf: Floats  # (leaf, ...) their leaves' parameters
    shared: dict[str, Floats]  # natural values, by role


class State:
    """Trees, shared variables, and the priors that those give the trees."""

    def __init__(self, plan: Plan) -> None:
        self.plan, kind = plan, plan.leaf_kind
        self._leaf_variables, self._shared_variables = (
            plan.leaf_variables(),
            plan.shared_variables(),
        )
        fixed = kind.hold(plan.fixed)
        self.forest = empty_tree(plan.trees, plan.nodes, parts=fixed.shape[-1])
        leaf = kind.kernel_prior(plan.leaf_prior.copy())
        self.priors = make_prior(plan.stop, plan.given, fixed, plan.feature, plan.column, leaf)
        self.shared = {v.role: v.hold(np.ones(v.shape)) for v in self._shared_variables}
        self.changes = 0  # how often the variables have been set from outside a sweep
        self._held = self.shared | kind.views(self.forest.leaf)
        self._room = empty_tree(plan.trees * plan.nodes, parts=fixed.shape[-1])

    def read(self, point: Values) -> None:
        """Take the free values of PyMC's samplers, by role."""
        split, plan = point["split"], self.plan
        if split.min() < 0 or split.max() > plan.features:
            raise InputError(f"A split's starting value must be from 0 to {plan.features}.")
        self.forest.split[:, : plan.branches] = np.where(split == plan.features, STOP, split)
        for variable in (*self._leaf_variables, *self._shared_variables):
            self._held[variable.role][:] = variable.from_free(point[variable.role])
        self._condition()

    def write(self) -> dict[str, np.ndarray]:
        """Undo `read`."""
        shared = {v.role: v.free(self.shared[v.role]) for v in self._shared_variables}
        return self.write_trees() | shared

    def write_trees(self) -> dict[str, np.ndarray]:
        """Return the free values of the splits and the leaves."""
        trees = slice(None) if self.plan.tree_axis else 0
        leaves = {v.role: v.free(self._held[v.role][trees]) for v in self._leaf_variables}
        return {"split": self.splits(), **leaves}

    def splits(self) -> Splits:
        """Return the splits as the PyMC variable holds them."""
        split = self.forest.split[:, : self.plan.branches].reshape(*self.plan.split_axes.values())
        return np.where(split == STOP, np.int16(self.plan.features), split)

    def draw(self) -> Draw:
        """Return the reached nodes and the shared variables."""
        leaves = list_reached(self.priors, self.forest, self._room.split, self._room.leaf)
        split = self._room.split[: 2 * leaves - self.plan.trees].copy()
        return Draw(split, self.plan.leaf_kind.release(self._room.leaf[:leaves]), self._natural())

    def load(self, draw: Draw) -> tuple[Ints, Splits]:
        """Undo `draw`, and return its leaves' trees and nodes. Other nodes are left as they are."""
        listing = Listing.blank(draw.split, self.plan.trees)
        locate(listing, self.plan.nodes)
        tree, leaves = listing.owner(), draw.split == STOP
        self.forest.split[tree, listing.node] = draw.split
        places = tree[leaves], listing.node[leaves]
        self.forest.leaf[places] = self.plan.leaf_kind.hold(draw.leaf)
        self._share(draw.shared)
        return places

    def draw_prior(self, rng: Generator) -> None:
        """Draw the shared variables and the reached nodes from the prior."""
        shared: dict[str, Floats] = {}
        for variable in self._shared_variables:
            shared[variable.role] = variable.draw(rng, shared)
        self._share(shared)
        draw_forest(rng, self.priors, self.forest)

    def start(self, rng: Generator) -> None:
        """Draw the splits from their prior, and put all else in the middle of its own.

        From the splits' mode, agreement would mean little. With leaves from the prior, each tree
        of an average would keep to the outcomes that it happened to favour.
        """
        values: dict[str, Floats] = {}
        for variable in (*self._shared_variables, *self._leaf_variables):
            values[variable.role] = variable.start(rng, values)
        self._share(values)
        draw_forest(rng, self.priors, self.forest)
        for variable in self._leaf_variables:
            self._held[variable.role][:] = variable.hold(values[variable.role])

    def complete(self, rng: Generator) -> None:
        """Redraw from their priors the variables that no row can reach."""
        complete(rng, self.priors, self.forest)

    def _natural(self) -> dict[str, Floats]:
        return {v.role: v.natural(self.shared[v.role]) for v in self._shared_variables}

    def _share(self, natural: Values) -> None:
        for variable in self._shared_variables:
            self.shared[variable.role][:] = variable.hold(natural[variable.role])
        self._condition()

    def _condition(self) -> None:
        """Give the trees the priors that the shared variables imply."""
        self.changes += 1
        if (feature := self.plan.features_given(self._natural())) is not self.plan.feature:
            with np.errstate(divide="ignore"):
                np.log(feature, out=self.priors.log_feature)
            np.cumsum(feature, axis=1, out=self.priors.cumulative)
