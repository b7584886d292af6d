"""The column to predict: its classes, and each row's class as a number."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.errors import InputError
from pymc_forest.features import stored
from pymc_forest.features.matching import TRUTH, are_truths, lookalikes, match_levels
from pymc_forest.features.parsing import Column
from pymc_forest.features.targets.labels import (
    Label,
    label_from_json,
    label_order,
    label_to_json,
    own_label,
)
from pymc_forest.kernels.arrays import Bools
from pymc_forest.messages import count, notify, quote
from pymc_forest.reading.cells import Cells
from pymc_forest.reading.spellings import (
    NOTATIONS,
    NUMBER,
    PLACEHOLDERS,
    read_numbers,
    text_of,
)

MAX_CLASSES = 100


@dataclass(frozen=True)
class Target:
    """A target column's name and classes.

    Attributes
    ----------
    name : str
        The column's name.
    classes : tuple
        The table's own labels, sorted, except that the positive one is last.
    """

    name: str
    classes: tuple[Label, ...]

    @classmethod
    def learn(cls, column: Column, positive: Any = None) -> Self:
        """Find a column's classes. Of two, the positive one is yes or true, else the last."""
        name, labels = column.name, _labels(column)
        if len(labels) < 2:
            found = f"only one class, {labels[0]!r}" if labels else "no labels"
            raise InputError(
                f"The target {name!r} has {found}. A classifier needs rows of at least two classes."
            )
        if alike := lookalikes(map(text_of, labels)):
            notify(
                f"The target {name!r} has the labels {quote(alike)}, which count as different "
                "classes. If they are one, spell them alike."
            )
        blanks = [label for label in labels if text_of(label).casefold() in PLACEHOLDERS]
        if blanks and _has_blank_values(column):
            notify(
                f"The target {name!r} has a class for {quote(blanks)}, which among such values in "
                "a file would be a missing label. To drop those rows, leave their labels empty."
            )
        if positive is not None:
            if (last := _find(positive, labels)) is None:
                raise InputError(
                    f"positive={positive!r} (--positive) is not a class of the target {name!r}. "
                    f"Its classes are {quote(labels)}."
                )
            labels.append(labels.pop(last))
        elif len(labels) == 2:
            labels = sorted(labels, key=lambda label: _positivity(label, labels))
        return cls(name, tuple(labels))

    def encode(self, column: Column) -> NDArray[np.int16]:
        """Return each row's position in `classes`, or -1 if it has no label."""
        positions = column.positions([text_of(label) for label in self.classes], PLACEHOLDERS)
        column.refuse(
            positions < 0, f"which is not one of the classes {quote(self.classes)}. Correct it."
        )
        return np.nan_to_num(positions, nan=-1).astype(np.int16)

    @property
    def columns(self) -> list[str]:
        """The columns that hold a row's outcome."""
        return [self.name]

    def marked(self, values: NDArray[Any], frame: pd.DataFrame) -> NDArray[Any]:
        """Add to what `encode` found whatever the other `columns` say."""
        return values

    def known(self, values: NDArray[Any]) -> Bools:
        """Mark the rows for which `encode` found a value."""
        return values >= 0

    def index(self, label: Any) -> int:
        """Return a label's position in `classes`. It may be written as text, like "1" or "true"."""
        if (position := _find(label, self.classes)) is None:
            raise InputError(
                f"{label!r} is not a class of the target {self.name!r}. "
                f"Its classes are {quote(self.classes)}."
            )
        return position

    def to_dict(self) -> dict[str, Any]:
        """Return the target as plain JSON values."""
        return {"name": self.name, "classes": [label_to_json(label) for label in self.classes]}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Rebuild a target from what `to_dict` returned, checking all of it."""
        try:
            name = stored.entry(content, "name", str)
            classes = [label_from_json(c) for c in stored.entry(content, "classes", list)]
        except (InputError, ArithmeticError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"The saved target is damaged. {error}") from error
        different = {text_of(label) for label in classes if label == label}
        if not 2 <= len(different) == len(classes) <= MAX_CLASSES:
            raise InputError(f"The saved target is damaged. Its classes are {quote(classes)}.")
        return cls(name, tuple(classes))


def _find(label: Any, classes: Iterable[Label]) -> int | None:
    return match_levels([text_of(label)], [text_of(known) for known in classes])[0]


def _positivity(label: Label, labels: list[Label]) -> float:
    """Rank yes above no, and "spam" above "not spam". Equal ranks keep the sorted order."""
    if not isinstance(label, str | bytes):
        return 0
    own = text_of(label).casefold()
    words = [text_of(other).casefold() for other in labels]
    if are_truths(words):
        return TRUTH[own]
    denials = {
        no + gap + word for no in ("no", "non", "not") for gap in ("", *" _-") for word in words
    }
    return {"yes": 1, "true": 1, "no": -1, "false": -1}.get(own, -(own in denials))


def _has_blank_values(column: Column) -> bool:
    """Tell whether a word such as "unknown" stands among numbers or dates."""
    mixed = 0 < len(column.filled.texts) < len(column.cells.texts)
    return mixed and any(map(column.readings, NOTATIONS))


def answers_of(column: Column) -> Cells:
    """Return the cells that are labels."""
    if _has_blank_values(column) and not isinstance(column.series.dtype, pd.CategoricalDtype):
        return column.filled
    if are_truths(column.filled.texts):
        # As a label, "unknown" is a third answer.
        return column.cells.without(PLACEHOLDERS - {"unknown", "none"})
    return column.cells.without_missing()


def _labels(column: Column) -> list[Label]:
    """Return a column's different labels, sorted."""
    answers, yes_no = answers_of(column), are_truths(column.filled.texts)
    _check_discrete(column, answers)
    codes, rows = np.unique(answers.codes, return_index=True)
    raw = column.series.iloc[rows[codes >= 0]].tolist()
    labels = map(own_label, raw)
    # Yes, YES and y are one class, under its commonest spelling.
    spelled: dict[object, Label] = {}
    for _, text, label in sorted(
        zip(-answers.counts(column.copies), answers.texts, labels, strict=True)
    ):
        spelled.setdefault(TRUTH.get(text.casefold(), text) if yes_no else text, label)
    return sorted(spelled.values(), key=label_order)


def _crowded(column: Column, answers: Cells) -> bool:
    return len(answers.texts) > min(MAX_CLASSES, max(20, answers.counts(column.copies).sum() / 2))


def looks_continuous(column: Column) -> bool:
    """Tell whether a target holds measurements, which `Target.learn` refuses as classes."""
    answers = answers_of(column)
    numbers, different = read_numbers(answers.texts), len(answers.texts)
    if isinstance(column.series.dtype, pd.CategoricalDtype):
        return False
    if numbers is None:  # text such as 3,5, which is a label as long as there are few of them
        return _crowded(column, answers) and bool(column.readings(NUMBER))
    if (numbers != np.floor(numbers)).any():
        return bool(different > min(10, max(2, answers.counts(column.copies).sum() / 2)))
    return _crowded(column, answers) or (different > 20 and bool(np.ptp(numbers) >= different))


def _check_discrete(column: Column, answers: Cells) -> None:
    name = column.name
    different = len(answers.texts)
    rows = count(int(answers.counts(column.copies).sum()), "row")
    if (numbers := read_numbers(answers.texts)) is not None:
        column.refuse(
            np.isinf(answers.spread(numbers)), "an infinite value. Correct it, or leave it empty."
        )
    if looks_continuous(column):
        raise InputError(
            f"The target {name!r} looks continuous: it has {different:,} different numbers in "
            f"{rows}, such as {', '.join(answers.texts[:3])}. To predict a number, give "
            "family='number' (--family number). For classes, cut it into some first."
        )
    if _crowded(column, answers):
        raise InputError(
            f"The target {name!r} has {different:,} different labels in {rows}, such "
            f"as {quote(answers.texts[:3])}. Choose another target, or merge labels: the limit is "
            f"{MAX_CLASSES} classes, with two rows for each on average."
        )
