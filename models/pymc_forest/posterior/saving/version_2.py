"""The reader of format version 2. The names here are the format's, and never change.

Only sums of trees differ: each likelihood had arrays of its own, and classes had Beta leaves.
"""

from typing import Any

import numpy as np
from scipy.special import polygamma

from pymc_forest.kernels.heap import STOP
from pymc_forest.posterior.saving.version_1 import Groups
from pymc_forest.posterior.trees import Trees

_NONE = np.zeros(2)  # in place of a prior
_FAR = 700.0  # the log-odds of a leaf that had rounded to 0 or 1


def migrate(description: dict[str, Any], stored: Groups) -> tuple[dict[str, Any], Groups]:
    """Return a file's content as version 3 has it."""
    family, plan, draws = description["family"], dict(stored["plan"]), stored["draws"]
    if description["spec"]["model"] != "product" and family != "term":
        return description, stored
    if family == "categorical":
        plan, draws = _with_normal_leaves(plan, draws)
        run = description["run"] | {"is_borrowed": True}
        return description | {"run": run}, stored | {"plan": plan, "draws": draws}
    part = np.zeros(len(plan["stop"]), np.int64)
    scales, intercepts = [plan.pop("scale_prior", _NONE)], [_NONE]
    for name in {"normal": ["noise"], "negative_binomial": ["dispersion"]}.get(family, []):
        part[: len(part) - plan.pop(f"{name}_trees", 0)] = 1
        scales.insert(0, plan.pop(f"{name}_scale_prior", _NONE))
        intercepts.insert(0, plan.pop(f"{name}_prior"))
    plan |= {
        "part": part,
        "base": np.ravel(plan.get("base", 0.0))[-len(scales) :],
        "scale_prior": np.array(scales),
        "intercept_prior": np.array(intercepts),
        "column_concentration": plan.get("column_concentration", np.zeros(())),
    }
    return description, stored | {"plan": plan}


def _with_normal_leaves(
    plan: dict[str, Any], draws: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Write each leaf's log-odds as a scale times a z, so that every prediction stays the same.

    The scale is the standard deviation that the draw's Beta or Dirichlet prior gave the sum. With
    more than two classes, each gets its own copy of the trees.
    """
    (size, nodes), base, draws = plan["stop"].shape, np.ravel(plan["base"]), dict(draws)
    leaf, parts, shape = draws["leaf"], len(base), draws["log_likelihood"].shape
    with np.errstate(divide="ignore"):
        logs = (np.log(leaf) - (np.log1p(-leaf) if parts == 1 else 0)).clip(-_FAR, _FAR)
    logs = logs[:, None] if parts == 1 else logs - logs.mean(axis=1, keepdims=True)
    c = plan.pop("least_concentration") + draws.pop("concentration")
    spread = np.sqrt(polygamma(1, c) * (2 if parts == 1 else 1))
    ends = Trees(c.size * size, nodes, draws["split"], leaf).listing.start[size:-1:size]
    splits = np.split(draws["split"], ends)
    leaves = np.split(logs, np.cumsum([np.sum(own == STOP) for own in splits[:-1]]).astype(int))
    scale = np.repeat(spread * np.sqrt(size), parts)
    draws |= {
        "split": np.concatenate([np.tile(own, parts) for own in splits]),
        "leaf": np.concatenate([z.T.ravel() / s for z, s in zip(leaves, spread.flat, strict=True)]),
        "scale": scale.reshape(shape if parts == 1 else (*shape, parts)),
    }
    del plan["concentration_spread"]
    return plan | {
        "stop": np.tile(plan["stop"], (parts, 1)),
        "given": np.tile(plan["given"], (parts, 1)),
        "fixed": np.full((parts * size, nodes), np.nan),
        "leaf_prior": np.ones(1),
        "part": np.arange(parts).repeat(size),
        "base": base,
        "scale_prior": np.tile([2, 1 if parts == 1 else np.sqrt(2)], (parts, 1)).astype(float),
        "intercept_prior": np.zeros((parts, 2)),
    }, draws
