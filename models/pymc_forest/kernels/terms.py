"""The pieces of a sweep of a term in someone else's model. Python runs its likelihood between."""

from numpy.random import Generator

from pymc_forest.kernels.additive import Residuals, subtract, update_tree
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.compile import kernel
from pymc_forest.kernels.effects import Term, leaf_scale, sum_leaves
from pymc_forest.kernels.heap import Tree
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.kernels.prior import Prior
from pymc_forest.kernels.visits import Columns, draw_columns


@kernel
def add_term(term: Term, scene: Scene, values: Floats) -> None:
    """Add the term to each row's value."""
    subtract(term, scene, values, -1.0)


@kernel
def shift_leaves(term: Term, forest: Tree, shift: float) -> tuple[int, float]:
    """Add to each reached z. Return their number and their sum."""
    leaves, total, _ = sum_leaves(term, forest, 1.0, shift)
    return leaves, total


@kernel
def update_trees(
    rng: Generator,
    term: Term,
    residual: Floats,
    precision: Floats,
    scene: Scene,
    trees: Ints,
    edits: int,
) -> None:
    """Update some trees in the order given, as the mean of Normal rows."""
    rest = Residuals(residual, precision, leaf_scale(term))
    for place in range(trees.size):
        update_tree(rng, term, rest, scene, trees[place], edits)


@kernel
def update_columns(rng: Generator, columns: Columns, priors: Prior, forest: Tree) -> None:
    """Draw the columns' probabilities."""
    draw_columns(rng, columns, priors, forest)
