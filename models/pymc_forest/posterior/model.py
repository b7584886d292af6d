"""The PyMC model of a fit."""

import pymc as pm

from pymc_forest.graphs.outputs import observe
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Ints
from pymc_forest.specs.embedding import add_to_model


def build_model(name: str, plan: Plan, features: Bools, labels: Ints) -> pm.Model:
    """Return the model: data ``X``, the trees' variables, and the label ``y``."""
    # With no parent, a fit made inside a user's own model adds nothing to it.
    with pm.Model(model=None) as model:
        X = pm.Data("X", features, dims=("row", "feature"))
        observe("y", plan, add_to_model(name, plan, X), labels)
    return model
