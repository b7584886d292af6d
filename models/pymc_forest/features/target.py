"""The column to predict: its classes, and each row's class as a number."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.errors import InputError
from pymc_forest.features import stored
from pymc_forest.features.conditions import Scalar
from pymc_forest.messages import count, notify, quote, require_columns
from pymc_forest.reading import spellings, values
from pymc_forest.reading.frames import as_frame
from pymc_forest.reading.spellings import MISSING, PLACEHOLDERS, TRUTH, read_numbers, text_of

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
    classes: tuple[Scalar, ...]

    @classmethod
    def learn(cls, column: pd.Series, name: str, positive: Any = None) -> Self:
        """Find a column's classes. Of two, the positive one is yes or true, else the last."""
        labels = _labels(column.rename(name))
        if len(labels) < 2:
            found = f"only one class, {labels[0]!r}" if labels else "no labels"
            raise InputError(
                f"The target {name!r} has {found}. A classifier needs rows of at least two classes."
            )
        if alike := spellings.lookalikes(map(text_of, labels)):
            notify(
                f"The target {name!r} has the labels {quote(alike)}, which count as different "
                "classes. If they are one, spell them alike."
            )
        if positive is not None:
            if (last := _find([text_of(positive)], labels)[0]) is None:
                raise InputError(
                    f"positive={positive!r} (--positive) is not a class of the target {name!r}. "
                    f"Its classes are {quote(labels)}."
                )
            labels.append(labels.pop(last))
        elif len(labels) == 2:
            labels = sorted(labels, key=lambda label: _positivity(label, labels))
        return cls(name, tuple(labels))

    def encode(self, column: pd.Series) -> NDArray[np.int16]:
        """Return each row's position in `classes`, or -1 if it has no label."""
        cells = values.distinct(column)
        found = _find(cells.texts, self.classes)
        for code, (text, position) in enumerate(zip(cells.texts, found, strict=True)):
            if position is None and text.casefold() not in PLACEHOLDERS:
                reason = f"which is not one of the classes {quote(self.classes)}. Correct it."
                raise values.refuse(column.rename(self.name), cells.codes == code, reason)
        positions = [-1 if position is None else position for position in found]
        return np.array([*positions, -1], dtype=np.int16)[cells.codes]

    def index(self, label: Any) -> int:
        """Return a label's position in `classes`. It may be written as text, like "1" or "true"."""
        if (position := _find([text_of(label)], self.classes)[0]) is None:
            raise InputError(
                f"{label!r} is not a class of the target {self.name!r}. "
                f"Its classes are {quote(self.classes)}."
            )
        return position

    def to_dict(self) -> dict[str, Any]:
        """Return the target as plain JSON values."""
        return {"name": self.name, "classes": list(self.classes)}

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Rebuild a target from what `to_dict` returned, checking all of it."""
        try:
            name, classes = (
                stored.entry(content, "name", str),
                stored.entry(content, "classes", list),
            )
        except InputError as error:
            raise InputError(f"The saved target is damaged. {error}") from error
        plain = all(isinstance(c, str | int | float) and c == c for c in classes)
        if not plain or not 2 <= len(set(map(text_of, classes))) == len(classes) <= MAX_CLASSES:
            raise InputError(f"The saved target is damaged. Its classes are {quote(classes)}.")
        return cls(name, tuple(classes))


def _find(texts: list[str], classes: Iterable[Scalar]) -> list[int | None]:
    return values.match_levels(texts, [text_of(label) for label in classes])


def _positivity(label: Scalar, labels: list[Scalar]) -> float:
    """Rank yes above no, and "spam" above "not spam". Equal ranks keep the sorted order."""
    if not isinstance(label, str):
        return 0
    words = [text_of(other).casefold() for other in labels]
    if spellings.are_truths(words):
        return TRUTH[label.casefold()]
    denials = {
        no + gap + word for no in ("no", "non", "not") for gap in ("", *" _-") for word in words
    }
    return {"yes": 1, "true": 1, "no": -1, "false": -1}.get(
        label.casefold(), -(label.casefold() in denials)
    )


def _labels(column: pd.Series) -> list[Scalar]:
    """Return a column's different labels, sorted, as plain Python values."""
    cells = values.distinct(column)
    answers = cells.without(PLACEHOLDERS)
    yes_no = spellings.are_truths(answers.texts)
    if not yes_no:
        answers = cells.without(
            MISSING - {"na"} if spellings.are_initials(cells.texts) else MISSING
        )
    elif {"unknown", "none"} & {text.casefold() for text in cells.texts}:
        # As a label, "unknown" is a third answer.
        answers = cells.without(PLACEHOLDERS - {"unknown", "none"})
    _check_discrete(column, answers)
    codes, rows = np.unique(answers.codes, return_index=True)
    raw = column.iloc[rows[codes >= 0]].tolist()
    labels = [_plain(cell, text) for cell, text in zip(raw, answers.texts, strict=True)]
    # Yes, YES and y are one class, under its commonest spelling.
    spelled: dict[object, Scalar] = {}
    for _, text, label in sorted(zip(-answers.counts(), answers.texts, labels, strict=True)):
        spelled.setdefault(TRUTH.get(text.casefold(), text) if yes_no else text, label)
    return sorted(spelled.values(), key=lambda label: (isinstance(label, str), label))


def _plain(cell: Any, text: str) -> Scalar:
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, int | float | np.number):
        # One missing label turns a column of whole numbers into floats; the classes stay 0 and 1.
        return int(text) if text.lstrip("-").isdigit() else float(text)
    return text


def _check_discrete(column: pd.Series, cells: values.Distinct) -> None:
    name, classes, rows = column.name, len(cells.texts), int(cells.counts().sum())
    numbers = read_numbers(cells.texts)
    if numbers is not None and (infinite := np.isinf(cells.spread(numbers))).any():
        raise values.refuse(column, infinite, "an infinite value. Correct it, or leave it empty.")
    crowded = classes > MAX_CLASSES or (classes > 20 and classes > rows / 2)
    if numbers is not None and not isinstance(column.dtype, pd.CategoricalDtype):
        fractions = any(number != math.floor(number) for number in numbers)
        sparse = classes > 20 and np.ptp(numbers) >= classes
        if crowded or sparse or (fractions and (classes > 10 or classes > max(2, rows / 2))):
            raise InputError(
                f"The target {name!r} looks continuous: it has {classes:,} different numbers in "
                f"{count(rows, 'row')}, such as {', '.join(cells.texts[:3])}. These models predict "
                "classes. Choose another target, or cut this one into classes first."
            )
    if crowded:
        raise InputError(
            f"The target {name!r} has {classes:,} different labels in {count(rows, 'row')}, such "
            f"as {quote(cells.texts[:3])}. Choose another target, or merge labels: the limit is "
            f"{MAX_CLASSES} classes, with two rows for each on average."
        )


def split_target(
    table: Any,
    target: str,
    *,
    positive: Any = None,
    ignore: Iterable[str] = (),
    text_columns: Iterable[str] = (),
) -> tuple[pd.DataFrame, Target, NDArray[np.int16]]:
    """Return the predictors, the target and the class codes of the rows that have a label."""
    ignored = [text_of(column) for column in ([ignore] if isinstance(ignore, str) else ignore)]
    # Left as text, a column that is ignored cannot stop the reading.
    frame, name = as_frame(table, text_columns=[*text_columns, *ignored]), text_of(target)
    require_columns([name], list(frame.columns), "the target")
    require_columns(ignored, list(frame.columns), "to be ignored")
    if not len(frame):
        raise InputError("The table has no rows, so there is nothing to learn from.")
    learned = Target.learn(frame[name], name, positive)
    codes = learned.encode(frame[name])
    predictors = frame.drop(columns=[name, *ignored])
    if unlabelled := int((codes < 0).sum()):
        notify(f"Dropped {count(unlabelled, 'row')} of {len(frame):,} with no label in {name!r}.")
        return predictors[codes >= 0], learned, codes[codes >= 0]
    return predictors, learned, codes
