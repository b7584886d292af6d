"""Column names: their one spelling, and what they hint at."""

import re
from collections import Counter
from collections.abc import Iterable

from pymc_forest.errors import InputError
from pymc_forest.messages import quote
from pymc_forest.reading.spellings import text_of

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def column_names(labels: Iterable[object]) -> list[str]:
    """Return labels as text without surrounding spaces, refusing duplicates."""
    names = [text_of(label) for label in labels]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"The table has duplicate column names: {quote(repeated)}. "
            "Give each column its own name."
        )
    return names


def last_word(name: str) -> str:
    """Return the last word of a name in lower case: "id" for both customer_id and CustomerID."""
    words = _WORD.findall(name)
    return str(words[-1]).lower() if words else ""
