"""How each model turns its variables into every row's probability, and how that meets the labels.

With two classes a probability is the positive class's, (row,). With more it is (row, class).
"""

from functools import singledispatch

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from pymc_forest.graphs.gates import through_gates
from pymc_forest.graphs.plans import BaggedPlan, MixturePlan, Plan, ProductPlan
from pymc_forest.graphs.priors import Variables
from pymc_forest.kernels.arrays import Ints

type Offset = TensorVariable | None

_FAR = 700.0  # a leaf drawn as exactly 0 or 1 must not put infinities of both signs in a sum


@singledispatch
def probability(plan: Plan, X: TensorVariable, v: Variables, offset: Offset) -> TensorVariable:
    """Return the probabilities that the likelihood takes."""
    return through_gates(plan, X, v["split"], v["leaf"])[0]


@probability.register
def _(plan: MixturePlan, X: TensorVariable, v: Variables, offset: Offset) -> TensorVariable:
    leaves = through_gates(plan, X, v["split"], v["leaf"])
    weight = v.get("weight", pt.as_tensor(np.full(plan.trees, 1 / plan.trees)))
    average = pt.sum(pt.shape_padright(weight, leaves.ndim - 1) * leaves, axis=0)
    return pt.minimum(average, 1.0)  # rounding can carry an average of ones past 1


@probability.register
def _(plan: BaggedPlan, X: TensorVariable, v: Variables, offset: Offset) -> TensorVariable:
    """Each tree answers for its own rows, so the first axes are (tree, bag row)."""
    leaves = through_gates(plan, X, v["split"], v["leaf"])
    return leaves[np.arange(plan.trees)[:, None], plan.bags]


@probability.register
def _(plan: ProductPlan, X: TensorVariable, v: Variables, offset: Offset) -> TensorVariable:
    leaf, binary = v["leaf"], plan.classes == 2
    logit = pt.log(leaf) - pt.log1p(-leaf) if binary else pt.log(leaf)
    base = plan.log_base[1] - plan.log_base[0] if binary else plan.log_base
    total = base + through_gates(plan, X, v["split"], pt.clip(logit, -_FAR, _FAR)).sum(axis=0)
    if offset is not None:
        total = total + offset
    return pm.math.sigmoid(total) if binary else pm.math.softmax(total, axis=-1)


def observe(name: str, plan: Plan, p: TensorVariable, labels: Ints) -> TensorVariable:
    """Add the labels: Bernoulli for two classes, Categorical for more."""
    distribution = pm.Bernoulli if plan.classes == 2 else pm.Categorical
    observed, dims = plan.observations(labels)
    model = pm.modelcontext(None)
    for dim, length in zip(dims, observed.shape, strict=True):
        if dim not in model.dim_lengths:
            model.add_coord(dim, length=length)
    return distribution(name, p=p, observed=observed, dims=dims)
