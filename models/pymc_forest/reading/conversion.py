"""Giving each column of a file its type, under the conventions that the whole file follows."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.errors import InputError
from pymc_forest.messages import notify
from pymc_forest.reading import notes, spellings
from pymc_forest.reading.cells import Cells
from pymc_forest.reading.spellings import (
    DATE,
    NOTATIONS,
    NUMBER,
    PLACEHOLDERS,
    Floats,
    Notation,
    Readings,
)


class Block(NamedTuple):
    """Some rows of a file as text, and the line on which each begins."""

    columns: dict[str, Cells]
    lines: NDArray[np.intp]


def _are_codes(texts: list[str], readings: Readings) -> bool:
    """Tell whether numbers must stay text, as 007 must.

    Beside 1.234, 050 is a padded number. As text, 1.234 would lose the file's decimal mark.
    """
    if len(readings) == 2 and (readings[True] != readings[False]).any():
        return False
    return bool(readings) and (spellings.has_padding(texts) or spellings.has_long_digits(texts))


@dataclass
class Converter:
    """Converts the blocks of one file, remembering what earlier ones have shown.

    Attributes
    ----------
    given : dict
        The convention of each notation, where the user has chosen it.
    only_decimal : bool
        Whether the user has said that neither points nor commas group the thousands.
    aside : callable
        Returns the blocks of the columns that are unread or left as text.
    survey : callable or None
        Shows every block of the file to `observe`. It is called once, if a block is ambiguous.
    """

    name: str
    delimiter: str | None
    given: dict[Notation, bool]
    only_decimal: bool
    text_columns: Collection[str]
    aside: Callable[[], Iterable[Block]]
    survey: Callable[[], None] | None = None
    _possible: dict[tuple[Notation, str], set[bool]] = field(default_factory=dict)
    _doubts: dict[Notation, bool] = field(default_factory=dict)
    _noticed: bool = False
    _cautioned: set[str] = field(default_factory=set)

    def observe(self, block: Block) -> dict[str, tuple[Notation, Cells, Readings]]:
        """Narrow each column's conventions, and return the readings of numbers and dates."""
        typed = {}
        for column, raw in block.columns.items():
            if column in self.text_columns or not (cells := raw.without(PLACEHOLDERS)).texts:
                continue
            for notation in NOTATIONS:
                readings = notation.readings(cells.texts)
                if notation is NUMBER and _are_codes(cells.texts, readings):
                    break
                start = {self.given[notation]} if notation in self.given else {True, False}
                before = self._possible.get((notation, column), start)
                self._possible[notation, column] = left = before & readings.keys()
                if left:
                    typed[column] = (notation, cells, {key: readings[key] for key in left})
                    break
                if before and readings:
                    fits = [bool(before & notation.readings([t]).keys()) for t in cells.texts]
                    cause = (
                        "the option that was given"
                        if notation in self.given
                        else "the lines above it"
                    )
                    raise InputError(
                        f"{self._where(block, column, cells, fits.index(False))}, which "
                        f"contradicts {cause}. Write each {notation.noun} the same way, check "
                        f"{notation.option}, or name the column in text_columns=."
                    )
        return typed

    def convert(self, block: Block) -> pd.DataFrame:
        """Return a block as a DataFrame."""
        typed = self.observe(block)
        columns: dict[str, object] = {}
        for column, raw in block.columns.items():
            if column in self.text_columns:
                columns[column] = _text(raw)
            elif column not in typed:
                columns[column] = _words(raw)
            else:
                notation, cells, readings = typed[column]
                chosen = self._choose(block, column, notation, cells, readings)
                self._caution(block, column, notation, cells, chosen)
                values = cells.spread(chosen)
                columns[column] = (
                    _numbers(values) if notation is NUMBER else spellings.moments_of(values)
                )
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(block.lines)), copy=False)
        dates = {name: cells for name, (notation, cells, _) in typed.items() if notation is DATE}
        if zoned := [name for name, cells in dates.items() if spellings.has_zone(cells.texts)]:
            frame.attrs[notes.ZONED] = zoned
        return frame

    def _choose(
        self, block: Block, column: str, notation: Notation, cells: Cells, readings: Readings
    ) -> Floats:
        if len(readings) == 1 or not (differs := readings[True] != readings[False]).any():
            return next(iter(readings.values()))
        if self.survey is not None:
            survey, self.survey = self.survey, None
            survey()
        if len(own := self._possible[notation, column]) == 1:
            return readings[min(own)]
        shown = {min(c) for (f, _), c in self._possible.items() if f == notation and len(c) == 1}
        code = int(np.argmax(differs))
        text, where = cells.texts[code], self._where(block, column, cells, code)
        if notation is DATE:
            # Nobody who writes the month first uses dots.
            if len(shown) == 1 or (not shown and "." in text[:3] and not self._doubted(notation)):
                return readings[min(shown, default=True)]
            meanings = [spellings.date_text(readings[key][code]) for key in (True, False)]
        else:
            pointed = {"." in cells.texts[at] for at in np.flatnonzero(differs)}
            if self.only_decimal and len(pointed) == 1:
                return readings[min(pointed)]
            commas = self.delimiter in (",", None)
            if shown == {True} or (shown == {False} and not commas):
                return readings[min(shown)]
            points = not shown and "." in text and self.delimiter != ";"
            if points and (commas or not self._doubted(notation)):
                return readings[True]
            if not shown and commas:
                if not self._noticed:
                    self._noticed = True
                    notify(
                        f"{where}, which was read as {readings[True][code]:.15g}. If the comma "
                        "is a decimal mark, pass decimal=',' (--decimal)."
                    )
                return readings[True]
            meanings = [f"{readings[key][code]:.15g}" for key in (True, False)]
        raise InputError(
            f"{where}, which could be {' or '.join(meanings)}. Say which with read_table's "
            f"{notation.option}."
        )

    def _caution(
        self, block: Block, column: str, notation: Notation, cells: Cells, values: Floats
    ) -> None:
        settled = column in self._cautioned or (notation is DATE and DATE in self.given)
        if not settled and (caveat := notation.caveat(cells.texts, values)):
            self._cautioned.add(column)
            notify(f"{self._where(block, column, cells, caveat[0])}, {caveat[1]}")

    def _doubted(self, notation: Notation) -> bool:
        """Tell whether a column that is set aside goes against the usual convention.

        Had it been read, it would have settled the matter, so the usual one cannot be assumed.
        """
        if notation not in self._doubts:
            possible: dict[str, set[bool]] = {}
            for block in self.aside():
                for column, raw in block.columns.items():
                    if texts := raw.without(PLACEHOLDERS).texts:
                        fitting = notation.readings(texts).keys()
                        possible[column] = possible.get(column, {True, False}) & fitting
            self._doubts[notation] = {False} in possible.values()
        return self._doubts[notation]

    def _where(self, block: Block, column: str, cells: Cells, code: int) -> str:
        line = block.lines[np.argmax(cells.codes == code)]
        return f"Column {column!r} has {cells.texts[code]!r} on line {line} of {self.name}"


def _text(cells: Cells) -> pd.Series:
    return pd.Series(np.array([*cells.texts, None], dtype=object)[cells.codes], dtype="str")


def _words(raw: Cells) -> pd.Series:
    cells = raw.without_missing()
    if not cells.texts:
        return pd.Series(cells.spread([]))
    if not all(text.casefold() in ("true", "false") for text in cells.texts):
        return _text(cells)
    truths = pd.Series(cells.spread([text.casefold() == "true" for text in cells.texts]))
    return truths.astype("boolean") if truths.hasnans else truths.astype(bool)


def _numbers(values: Floats) -> pd.Series:
    whole = ((values == np.floor(values)) & (np.abs(values) < 2**53)).all()
    return pd.Series(values.astype(np.int64) if whole else values, copy=False)
