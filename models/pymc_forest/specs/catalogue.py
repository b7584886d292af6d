"""The models by name, and a description as JSON."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from pymc_forest.errors import InputError
from pymc_forest.features.groups import group_names
from pymc_forest.specs.bagged import BaggedForest
from pymc_forest.specs.base import Spec
from pymc_forest.specs.forest import Forest
from pymc_forest.specs.product import ProductForest
from pymc_forest.specs.structure import structure_to_dict
from pymc_forest.specs.tree import Tree
from pymc_forest.specs.values import from_json, to_json

MODELS: dict[str, type[Spec]] = {
    model._name: model for model in (Tree, Forest, BaggedForest, ProductForest)
}


def default_model(family: str | None, groups: Any = None) -> type[Forest | ProductForest]:
    """Return the model that a family gets, with any ``groups``, unless another is asked for."""
    return Forest if family in (None, "categorical") and not group_names(groups) else ProductForest


def checked_model(model: Any) -> Spec:
    """Return the argument of that name, if it is a description."""
    if not isinstance(model, Spec):
        raise InputError(
            "model must be Tree(), Forest(), BaggedForest() or ProductForest(), "
            f"with the brackets, not {model!r}."
        )
    return model


def spec_to_dict(spec: Spec) -> dict[str, Any]:
    """Return a description as plain JSON values, defaults included."""
    content = {field.name: to_json(getattr(spec, field.name)) for field in fields(spec)}
    if content.get("structure") is not None:
        content["structure"] = structure_to_dict(content["structure"])
    if content.get("structures") is not None:
        content["structures"] = [structure_to_dict(tree) for tree in content["structures"]]
    return {"model": spec._name} | content


def spec_from_dict(content: Mapping[str, Any]) -> Spec:
    """Undo `spec_to_dict`."""
    options = {name: from_json(value) for name, value in content.items() if name != "model"}
    trees = [options.get("structure"), *(options.get("structures") or [])]
    # As text, a structure would be taken for the name of a file to open.
    if not all(tree is None or isinstance(tree, Mapping) for tree in trees):
        raise InputError("A structure is not a JSON object.")
    return MODELS[content["model"]](**options)
