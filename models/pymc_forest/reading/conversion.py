"""Giving each column of a file its type, under the conventions that the whole file follows."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Floats
from pymc_forest.messages import notify
from pymc_forest.reading import notes, spellings
from pymc_forest.reading.cells import Cells
from pymc_forest.reading.spellings import DATE, NUMBER, PLACEHOLDERS, Notation, Readings


class Block(NamedTuple):
    """Some rows of a file as text, and the line on which each begins."""

    columns: dict[str, Cells]
    lines: Sequence[int]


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
    survey : callable
        Returns the file's blocks again, for when one is ambiguous: those of the columns that are
        set aside (unread or left as text), or else those of the others.
    """

    name: str
    delimiter: str | None
    given: dict[Notation, bool]
    only_decimal: bool
    text_columns: Collection[str]
    survey: Callable[[bool], Iterable[Block]]
    _surveyed: bool = False
    _possible: dict[tuple[Notation, str], set[bool]] = field(default_factory=dict)
    _doubts: dict[Notation, bool] = field(default_factory=dict)
    _cautioned: set[str | Notation] = field(default_factory=set)

    def observe(self, block: Block) -> dict[str, tuple[Notation, Cells, Readings]]:
        """Narrow each column's conventions, and return the readings of numbers and dates."""
        typed = {}
        for column, raw in block.columns.items():
            if column in self.text_columns or not (cells := raw.without(PLACEHOLDERS)).texts:
                continue
            for notation in spellings.NOTATIONS:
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
                    cause = "the given option" if notation in self.given else "the lines above it"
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
            if column not in typed:
                columns[column] = _text(raw) if column in self.text_columns else _words(raw)
                continue
            notation, cells, readings = typed[column]
            values = readings[self._choose(block, column, notation, cells, readings)]
            settled = column in self._cautioned or (notation is DATE and DATE in self.given)
            if not settled and (caveat := notation.caveat(cells.texts, values)):
                self._cautioned.add(column)
                notify(f"{self._where(block, column, cells, caveat[0])}, {caveat[1]}")
            with_dtype = _numbers if notation is NUMBER else spellings.moments_of
            columns[column] = with_dtype(cells.spread(values))
        frame = pd.DataFrame(columns, index=pd.RangeIndex(len(block.lines)), copy=False)
        dates = {name: cells for name, (notation, cells, _) in typed.items() if notation is DATE}
        if zoned := [name for name, cells in dates.items() if spellings.has_zone(cells.texts)]:
            frame.attrs[notes.ZONED] = zoned
        return frame

    def _choose(
        self, block: Block, column: str, notation: Notation, cells: Cells, readings: Readings
    ) -> bool:
        """Return a column's convention: its own, or else the other columns', or else the usual."""
        if len(readings) == 1 or not (differs := readings[True] != readings[False]).any():
            return max(readings)
        if not self._surveyed:
            self._surveyed = True
            for other in self.survey(False):
                self.observe(other)
        if len(own := self._possible[notation, column]) == 1:
            return min(own)
        shown = {min(c) for (f, _), c in self._possible.items() if f == notation and len(c) == 1}
        code = int(np.argmax(differs))
        text, where = cells.texts[code], self._where(block, column, cells, code)
        commas = notation is NUMBER and self.delimiter in (",", None)
        if notation is NUMBER and self.only_decimal:
            pointed = {"." in cells.texts[at] for at in np.flatnonzero(differs)}
            shown, commas = (pointed, False) if len(pointed) == 1 else (shown, commas)
        if shown == {True} or (shown == {False} and not commas):
            return min(shown)
        # Nobody who writes the month first uses dots.
        dotted = "." in text[:3] if notation is DATE else "." in text and self.delimiter != ";"
        if not shown and (commas or (dotted and not self._doubted(notation))):
            if not dotted and notation not in self._cautioned:
                self._cautioned.add(notation)
                notify(
                    f"{where}, which was read as {readings[True][code]:.15g}. If the comma "
                    "is a decimal mark, pass decimal=',' (--decimal)."
                )
            return True
        written = spellings.date_text if notation is DATE else "{:.15g}".format
        raise InputError(
            f"{where}, which could be {written(readings[True][code])} or "
            f"{written(readings[False][code])}. Say which with read_table's {notation.option}."
        )

    def _doubted(self, notation: Notation) -> bool:
        """Tell whether a column that is set aside goes against the usual convention.

        Had it been read, it would have settled the matter, so the usual one cannot be assumed.
        """
        if notation not in self._doubts:
            possible: dict[str, set[bool]] = {}
            for block in self.survey(True):
                for column, raw in block.columns.items():
                    if texts := raw.without(PLACEHOLDERS).texts:
                        fitting = notation.readings(texts).keys()
                        possible[column] = possible.get(column, {True, False}) & fitting
            self._doubts[notation] = {False} in possible.values()
        return self._doubts[notation]

    def _where(self, block: Block, column: str, cells: Cells, code: int) -> str:
        line = block.lines[int(np.argmax(cells.codes == code))]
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
