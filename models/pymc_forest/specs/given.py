"""Predictions of trees that are wholly given, which need no data and no sampling."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.features.conditions import Features
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.target import Target
from pymc_forest.kernels.arrays import Bools
from pymc_forest.reading.frames import as_frame
from pymc_forest.reading.spellings import date_text, read_dates, read_number, text_of
from pymc_forest.specs.problem import Problem
from pymc_forest.specs.structure import Leaf, Node, Split, condition_of, conditions_of, walk


def predict_given(structures: Sequence[Node], table: Any) -> pd.DataFrame:
    """Return the mean of the trees' probabilities."""
    target = _target(structures)
    conditions = conditions_of(structures)
    binarizer = Binarizer.for_conditions(conditions)
    # A file may spell a number or a date in its own way, so those are read before being matched.
    words = {c.column for c in conditions if not all(map(_is_plain_value, c.values or [""]))}
    text_columns = words.intersection(binarizer.text_columns)
    frame = as_frame(table, columns=binarizer.columns or None, text_columns=text_columns)
    features, classes = binarizer.transform(frame), len(target.classes)
    family = CategoricalFamily(target.classes)
    labelled = Problem(Features(("",), ("",)), target, family, np.full(classes, 1 / classes))
    total = np.zeros((len(frame), *family.shape))

    def add(node: Node, rows: Bools) -> None:
        if isinstance(node, Split) and (condition := condition_of(node)) is not None:
            yes = features[:, binarizer.index(condition)]
            add(node.yes, rows & yes)
            add(node.no, rows & ~yes)
        elif isinstance(node, Leaf) and node.p is not None:
            total[rows] += labelled.given_leaf(node.p)
        else:
            raise InputError(
                f"Only a wholly given tree predicts without data, and this one has {node!r}. "
                "Give every question and leaf, or learn them with pmf.fit."
            )

    for structure in structures:
        add(structure, np.ones(len(frame), bool))
    mean = family.given_quantities(total / len(structures))
    return pd.DataFrame(mean, index=frame.index, columns=list(target.classes))


def _is_plain_value(value: Any) -> bool:
    """Tell whether a value is a number or a date, written just as reading it would leave it."""
    text = text_of(value)
    if (number := read_number(text)) is not None:
        return text_of(number) == text
    return (seconds := read_dates([text], True)) is not None and date_text(seconds[0]) == text


def _target(structures: Sequence[Node]) -> Target:
    """Take the classes from the leaves' mappings; without any, they are 0 and 1."""
    leaves = [node for tree in structures for _, node in walk(tree) if isinstance(node, Leaf)]
    labels = [label for leaf in leaves if isinstance(leaf.p, Mapping) for label in leaf.p]
    # As categories with two rows each, they cannot be taken for measurements or identifiers.
    rows = pd.Series(2 * (list(dict.fromkeys(labels)) or [0, 1]), dtype=object)
    return Target.learn(Column(rows.astype("category").rename("leaves")))
