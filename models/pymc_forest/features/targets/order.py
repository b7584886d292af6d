"""A target whose classes have an order."""

from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.labels import own_label
from pymc_forest.features.targets.target import MAX_CLASSES, Target
from pymc_forest.messages import quote
from pymc_forest.reading.spellings import read_numbers, text_of


def declared_order(column: Column) -> list[Any]:
    """Return the levels of an ordered Categorical, and of any other column none."""
    dtype = column.series.dtype
    is_ordered = isinstance(dtype, pd.CategoricalDtype) and dtype.ordered
    return list(column.series.cat.categories) if is_ordered else []


def in_order(column: Column, order: Any) -> Target:
    """Take the classes in the order that is given, or declared, or that of their numbers."""
    name = column.name
    if order is not None and (isinstance(order, str | set | frozenset) or not np.iterable(order)):
        raise InputError(f"order must list the classes from lowest to highest, not {order!r}.")
    if not (labels := declared_order(column) if order is None else list(order)):
        found = column.series.dropna().unique().tolist()
        found = found if column.is_numeric else list(Target.learn(column).classes)
        if (numbers := read_numbers([text_of(label) for label in found])) is None:
            raise InputError(
                f"The order of the classes of {name!r} is unknown: {quote(found)}. List them from "
                "lowest to highest with order= (--order), or make it an ordered Categorical."
            )
        labels = [found[at] for at in np.argsort(numbers)]
    if not 2 <= len(set(map(text_of, labels))) == len(labels) <= MAX_CLASSES:
        raise InputError(
            f"The order of {name!r} must name from 2 to {MAX_CLASSES} classes, each once, and not "
            f"these {len(labels):,}: {quote(labels)}."
        )
    target = Target(name, tuple(map(own_label, labels)))
    # A class may be named by its text, as in a shell. It keeps the table's own label.
    own = dict(zip(target.encode(column)[::-1].tolist(), column.series[::-1].tolist(), strict=True))
    return Target(name, tuple(own_label(own.get(at, label)) for at, label in enumerate(labels)))
