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


def read(description: dict[str, Any], stored: Groups) -> Groups:
    """Return a file's arrays under the names that a record has for them now."""
    plan = (*_PLAN, *_MORE_PLAN[description["spec"]["model"]])
    draws = (*_DRAWS, *(name for name in _OPTIONAL_DRAWS if name in stored["draws"]))
    wanted = {"plan": plan, "training": ("features", "labels"), "draws": draws}
    return {group: {name: stored[group][name] for name in names} for group, names in wanted.items()}
