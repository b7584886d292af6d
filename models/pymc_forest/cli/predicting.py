"""``pymc-forest predict``: a table of any length, a block of rows at a time."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.arguments import expanded
from pymc_forest.cli.flags import READING, given
from pymc_forest.cli.terminal import say, tell
from pymc_forest.cli.writing import is_stream, opened, write_rows
from pymc_forest.errors import InputError
from pymc_forest.families.base import Response
from pymc_forest.messages import count, quote
from pymc_forest.posterior import storage
from pymc_forest.posterior.frames import by_class, table_predictor
from pymc_forest.posterior.progress import progress
from pymc_forest.posterior.record import Training
from pymc_forest.reading.sources import File, on_disk
from pymc_forest.reading.spellings import text_of
from pymc_forest.reading.tables import read_blocks

_BLOCK_ROWS = 10_000


def predict_from_flags(flags: dict[str, Any]) -> None:
    """Write the predictions, and then say how good they are if the labels are there."""
    record, out = storage.load(flags["fit"]), flags["out"]
    predict = table_predictor(record, flags["prob"], flags["draws"])
    target, keep = record.training.target, list(dict.fromkeys(map(text_of, flags["keep"] or ())))
    names = [*(f"p_{text_of(label)}" for label in target.classes), *record.family.columns]
    if taken := [name for name in keep if name in names]:
        raise InputError(f"Cannot --keep {quote(taken)}: the output has a column of that name.")
    rows, scorer = 0, _Scorer(record.training)
    with ExitStack() as stack:
        stream = stack.enter_context(opened(out, [flags["fit"], flags["table"]]))
        file = stack.enter_context(on_disk(flags["table"]))
        blocks = stack.enter_context(_blocks(file, flags, record.training, keep))
        shown = False if stream.isatty() else flags["progressbar"]
        tick = stack.enter_context(progress("Predicting", _lines(file), shown))
        for number, block in enumerate(blocks):
            mean, likeliest = predict(block)
            probabilities = by_class(record.training, block.index, mean)
            table = pd.concat([block[keep], probabilities, likeliest], axis="columns")
            write_rows(table.set_axis(keep + names, axis="columns"), stream, header=number == 0)
            scorer.add(block, mean)
            rows += len(block)
            tick(len(block))
    report = tell if is_stream(out) else say  # standard output may be holding the table
    if out != "-":
        report(
            f"Wrote {count(rows, 'row')} to {out}; lower and upper bound {record.family.bounded}'s "
            f"{100 * flags['prob']:g}% {record.plan.interval}."
        )
    if scores := scorer.scores():
        report(scores)


@contextmanager
def _blocks(
    file: File, flags: dict[str, Any], training: Training, keep: Sequence[str]
) -> Iterator[Iterator[pd.DataFrame]]:
    """Read only the columns that are needed, and the target if it is there."""
    binarizer, table = training.binarizer, flags["table"]
    others = [name for name in (*keep, training.target.name) if name not in binarizer.columns]
    options = given(flags, *READING) | {"text_columns": [*binarizer.text_columns, *others]}
    options["missing"] = [*options.get("missing", ()), *binarizer._missing]
    with ExitStack() as stack:

        def start(*columns: str) -> Iterator[pd.DataFrame]:
            # A pipe cannot be read twice, so its copy stands in.
            again = table != "-" and expanded(table).is_file()
            source = table if again else stack.enter_context(file.path.open("rb"))
            blocks = read_blocks(source, rows=_BLOCK_ROWS, columns=columns, **options)
            return chain([next(stack.enter_context(closing(blocks)))], blocks)  # type: ignore[type-var]

        try:
            blocks = start(*binarizer.columns, *keep, training.target.name)
        except InputError:  # any other cause than an absent target comes up again
            blocks = start(*binarizer.columns, *keep)
        yield blocks


def _lines(file: File) -> int | None:
    """Estimate the number of rows, for the progress bar."""
    if file.format != "text":
        return None
    with file.path.open("rb") as stream:
        chunks = iter(partial(stream.read, 1 << 20), b"")
        return sum(chunk.count(b"\n") for chunk in chunks) or None


class _Scorer:
    """Gathers the probabilities of the rows that have a label."""

    def __init__(self, training: Training) -> None:
        self._target, self._family, self._usable = training.target, training.family, True
        self._labels: list[np.ndarray] = []
        self._probabilities: list[np.ndarray] = []

    def add(self, block: pd.DataFrame, mean: np.ndarray) -> None:
        if not self._usable or self._target.name not in block:
            return
        try:
            labels = self._target.encode(block[self._target.name])
        except InputError as error:  # the predictions are good all the same
            tell(f"Notice: The predictions are not scored. {error}")
            self._usable = False
            return
        self._labels.append(labels[known := self._target.known(labels)].astype(self._family.dtype))
        self._probabilities.append(mean[known])

    def scores(self) -> str | None:
        if not self._usable or not sum(map(len, self._labels)):
            return None
        response = Response(np.concatenate(self._labels))
        scores = self._family.scores(np.concatenate(self._probabilities), response)
        worded = (
            f"{name} {'undefined for one class' if np.isnan(score) else f'{score:.4f}'}"
            for name, score in scores.items()
        )
        return f"On {count(len(response), 'labelled row')}: {', '.join(worded)}"
