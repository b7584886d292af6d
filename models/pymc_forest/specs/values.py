"""Numbers by label: an immutable mapping, and mappings from a Series and as JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.features.targets.labels import own_label
from pymc_forest.reading.spellings import text_of


class FrozenMap(Mapping[Any, float]):
    """A mapping from labels to numbers that can be hashed and pickled."""

    def __init__(self, content: Mapping[Any, float]) -> None:
        self._content = {_plain(key): content[key] for key in content}

    def __getitem__(self, key: Any) -> float:
        return self._content[key]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._content)

    def __len__(self) -> int:
        return len(self._content)

    def __hash__(self) -> int:
        return hash(frozenset(self._content.items()))

    def __repr__(self) -> str:
        return repr(self._content)


def _plain(key: Any) -> str | int | float:
    """Return a key that survives saving. A label such as an interval is matched by its text."""
    label = own_label(key)
    if isinstance(label, str) and not isinstance(key, str):
        raise InputError(
            f"A class or column must be text, a number, a date or an interval, not {key!r}."
        )
    return label if isinstance(label, str | int | float) else text_of(label)


def by_label(values: Any) -> Any:
    """Return a Series as a dict, so that its labels count and not its order. Leave all else."""
    if not isinstance(values, pd.Series):
        return values
    if values.index.has_duplicates:
        twice = values.index[values.index.duplicated()].tolist()[0]
        raise InputError(f"The Series has the label {twice!r} twice. Give each label one value.")
    return values.to_dict()


def to_json(value: Any) -> Any:
    """Write a mapping as an object, or as pairs if JSON would turn its keys into text."""
    if not isinstance(value, Mapping):
        return list(value) if isinstance(value, tuple) else value
    return dict(value) if all(isinstance(k, str) for k in value) else [[*i] for i in value.items()]


def from_json(value: Any) -> Any:
    """Undo `to_json`."""
    pairs = isinstance(value, list) and all(
        isinstance(item, list) and len(item) == 2 and isinstance(item[0], str | int | float)
        for item in value
    )
    return dict(value) if pairs and value else value
