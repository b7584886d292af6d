"""Columns that identify clusters of rows, such as a school or a patient.

Such a column is a category whose only features are the digits of its levels' numbers. So no
question singles a group out, and a new group is like any of those that were seen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pymc_forest.arguments import DIGITS
from pymc_forest.errors import InputError
from pymc_forest.features.conditions import Condition
from pymc_forest.features.learning import MOST_LEVELS, levels_in
from pymc_forest.features.options import Options
from pymc_forest.features.parsing import Table
from pymc_forest.messages import count, require_columns
from pymc_forest.reading.spellings import text_of


def group_names(groups: Any) -> tuple[str, ...]:
    """Check the argument ``groups``."""
    if groups is None:
        return ()
    listed = groups if isinstance(groups, list | tuple) else [groups]
    if any(isinstance(name, Iterable) and not isinstance(name, str) for name in listed):
        raise InputError("groups must name a column of the table. Add the values to it as one.")
    return tuple(dict.fromkeys(map(text_of, listed)))


def as_categories(options: Options, groups: Sequence[str]) -> Options:
    """Return options under which the columns are read as levels, whatever they hold."""
    for name in groups:
        if name in options.columns and options.types.get(name) != "category":
            raise InputError(
                f"Column {name!r} is named by groups, so it can have no cuts, buckets or other "
                "type. Leave those out."
            )
    return replace(options, types={**options.types, **dict.fromkeys(groups, "category")})


def group_digits(table: Table, groups: Sequence[str], options: Options) -> list[Condition]:
    """Check that the columns part the training rows into groups, and return their conditions."""
    require_columns(groups, list(table.columns), "named by groups; not the target, nor ignored")
    for name in groups:
        column = table.columns[name]
        if not 2 <= (levels := len(levels_in(column, options))) <= MOST_LEVELS:
            raise InputError(
                f"Column {name!r} has {count(levels, 'different value')}, but groups takes from 2 "
                f"to {MOST_LEVELS:,}. Name another column."
            )
        if levels == np.sum(column.copies):
            raise InputError(
                f"No two rows share a value of {name!r}, so it forms no groups. Leave it out of "
                "groups, or name another column."
            )
    return [Condition(name, "digit", place) for name in groups for place in range(DIGITS)]
