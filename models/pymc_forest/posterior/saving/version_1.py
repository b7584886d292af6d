"""The reader of format version 1. The names here are the format's, and never change."""

from typing import Any

import numpy as np

_PLAN = ("stop", "given", "fixed", "feature", "column", "alpha")
_MORE_PLAN = {
    "tree": (),
    "forest": ("weight_concentration",),
    "bagged": ("in_bag",),
    "product": ("log_base", "concentration_spread", "column_concentration"),
}
_DRAWS = ("split", "leaf", "log_likelihood")
_OPTIONAL_DRAWS = ("weight", "concentration", "column_prob")

type Groups = dict[str, dict[str, np.ndarray]]


def migrate(description: dict[str, Any], stored: Groups) -> tuple[dict[str, Any], Groups]:
    """Return a file's content as version 2 has it."""
    plan = {
        name: stored["plan"][name] for name in (*_PLAN, *_MORE_PLAN[description["spec"]["model"]])
    }
    optional = [name for name in _OPTIONAL_DRAWS if name in stored["draws"]]
    draws = {name: stored["draws"][name] for name in (*_DRAWS, *optional)}
    plan["leaf_prior"] = plan.pop("alpha")
    if "log_base" in plan:
        plan["base"] = plan.pop("log_base")
        plan["least_concentration"] = np.array(0.25)
    if len(plan["leaf_prior"]) == 2:  # only the positive class is kept, and its log-odds
        plan["fixed"], draws["leaf"] = plan["fixed"][..., 1].copy(), draws["leaf"][:, 1].copy()
        if "base" in plan:
            plan["base"] = plan["base"][1] - plan["base"][0]
    training = {"features": stored["training"]["features"], "values": stored["training"]["labels"]}
    checked = min(len(training["values"]), 20_000), len(description["binarizer"]["columns"])
    training["quarters"] = np.zeros(checked, np.uint8)  # the values themselves were not kept
    arrays = {"plan": plan, "training": training, "draws": draws}
    run = description["run"]
    work = run["tune"] * -(-run["sweeps"] // 3) + draws["log_likelihood"].shape[1] * run["sweeps"]
    return description | {"family": "categorical", "run": run | {"work": work}}, arrays
