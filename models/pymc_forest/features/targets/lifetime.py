"""A target of two columns: a time, and a status that says whether it ended in the event."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.errors import InputError
from pymc_forest.features import stored
from pymc_forest.features.matching import TRUTH, are_truths, match_levels
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.measurement import Measurement
from pymc_forest.messages import quote
from pymc_forest.reading.spellings import PLACEHOLDERS, text_of
from pymc_forest.variables import LOWEST

_EVENTS = re.compile(r"dead|died|death|deceased|event|fail(ed|ure)|relapsed?|churn(ed)?")
_CENSORED = re.compile(r"alive|living|survived|(right.?)?censored|active|ongoing|no.?event")
# In a column of such a name, a 1 may mean either.
_DOUBTFUL = re.compile(r"cens|alive|living|surviv(ed|or)|active")
_MOST_STATES = 10


@dataclass(frozen=True)
class Lifetime(Measurement):
    """Times to an event. One that is censored is encoded as its negative."""

    status: str = ""  # its column
    states: tuple[str, ...] = ()  # the status's values, with the event first

    def ending(self, status: pd.Series, positive: Any) -> Self:
        """Find which value of a status is the event, or refuse to guess."""
        column = Column(status)
        states = list({text.casefold(): text for text in sorted(column.filled.texts)}.values())
        if len(states) > _MOST_STATES or not states:
            raise InputError(
                f"The status {column.name!r} has {len(states):,} different values. It must say "
                "whether each time ended in the event, such as with 1 and 0."
            )
        if are_truths(states):
            states = ["1", "0"]
        if positive is not None:
            if (place := match_levels([text_of(positive)], states)[0]) is None:
                raise InputError(
                    f"No row has the event: positive={positive!r} (--positive) is not among the "
                    f"values of {column.name!r}, which are {quote(states)}."
                )
        elif (place := _event_among(states, column.name)) is None:
            raise InputError(
                f"It is unclear which value of {column.name!r} is the event: it has "
                f"{quote(sorted(column.filled.texts))}. Name it with positive= (--positive). Every "
                "other value then counts as censored."
            )
        return replace(self, status=column.name, states=(states.pop(place), *states))

    @property
    def columns(self) -> list[str]:
        return [self.name, self.status]

    def encode(self, column: Column) -> NDArray[Any]:
        times = super().encode(column)
        column.refuse(times < 0, "but a time to an event cannot be negative. Correct it.")
        return times

    def marked(self, values: NDArray[Any], frame: pd.DataFrame) -> NDArray[Any]:
        column, known = Column(frame[self.status]), self.known(values)
        state = column.positions(self.states, PLACEHOLDERS)
        column.refuse(
            known & np.isnan(state),
            "but a time needs its status. Say whether it ended in the event, or drop the row.",
        )
        column.refuse(known & (state < 0), f"which is not one of {quote(self.states)}. Correct it.")
        return np.where(state == 0, values, -values.clip(LOWEST))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"status": self.status, "states": list(self.states)}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        states = tuple(map(str, stored.entry(content, "states", list)))
        status = stored.entry(content, "status", str)
        return replace(super().from_dict(content), status=status, states=states)


def _event_among(states: list[str], name: str) -> int | None:
    words = [state.casefold() for state in states]
    if set(words) <= TRUTH.keys():
        return None if _DOUBTFUL.search(name.casefold()) or not are_truths(words) else 0
    if not any(map(_CENSORED.fullmatch, words)):
        events = [at for at, word in enumerate(words) if _EVENTS.fullmatch(word)]
        return events[0] if len(events) == 1 and len(words) <= 2 else None
    if not (others := [at for at, word in enumerate(words) if not _CENSORED.fullmatch(word)]):
        raise InputError(f"No row has the event: every value of {name!r} is {quote(states)}.")
    return others[0] if len(others) == 1 else None
