"""``pymc-forest predict``: a table of any length, a block of rows at a time."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.forecasts import Forecasts, forecaster, held_out
from pymc_forest.analysis.scores import worded
from pymc_forest.arguments import expanded
from pymc_forest.cli.flags import READING, given
from pymc_forest.cli.terminal import say, tell
from pymc_forest.cli.writing import is_stream, opened, write_rows
from pymc_forest.errors import DataWarning, InputError
from pymc_forest.families.response import Response
from pymc_forest.messages import count, quote
from pymc_forest.posterior import storage
from pymc_forest.posterior.frames import by_class, table_predictor
from pymc_forest.posterior.outcomes import read_response
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.progress import progress
from pymc_forest.posterior.record import Record, Training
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
    rows, scorer = 0, _Scorer(record, flags["draws"])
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
    texts = [*keep, *[training.target.name] * bool(training.target.classes)]
    others = [name for name in texts if name not in (*binarizer.columns, training.family.exposure)]
    options = given(flags, *READING) | {"text_columns": [*binarizer.text_columns, *others]}
    options["missing"] = [*options.get("missing", ()), *binarizer._missing]
    with ExitStack() as stack:

        def start(*columns: str) -> Iterator[pd.DataFrame]:
            # A pipe cannot be read twice, so its copy stands in.
            again = table != "-" and expanded(table).is_file()
            source = table if again else stack.enter_context(file.path.open("rb"))
            blocks = read_blocks(source, rows=_BLOCK_ROWS, columns=columns, **options)
            return chain([next(stack.enter_context(closing(blocks)))], blocks)  # type: ignore[type-var]

        needed, target = training.columns, training.target.name
        for optional in ([target, training.row_weights], [target])[training.row_weights is None :]:
            with suppress(InputError):  # any other cause than an absent column comes up again
                blocks = start(*needed, *keep, *map(str, optional))
                break
        else:
            blocks = start(*needed, *keep)
        yield blocks


def _lines(file: File) -> int | None:
    """Estimate the number of rows, for the progress bar."""
    if file.format != "text":
        return None
    with file.path.open("rb") as stream:
        chunks = iter(partial(stream.read, 1 << 20), b"")
        return sum(chunk.count(b"\n") for chunk in chunks) or None


class _Scorer:
    """Gathers the forecasts of the rows that have an outcome."""

    def __init__(self, record: Record, draws: int | None) -> None:
        self._record, self._draws, self._usable = record, draws, not record.embedding
        self._found: list[Forecasts] = []

    @cached_property
    def _predictor(self) -> Predictor:
        return forecaster(self._record, self._draws)

    def add(self, block: pd.DataFrame, mean: np.ndarray) -> None:
        training = self._record.training
        if not self._usable or training.target.name not in block:
            return
        try:
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                kept, response = read_response(
                    block, training.target, training.family, training.row_weights
                )
        except InputError as error:  # the predictions are good all the same
            tell(f"Notice: The predictions are not scored. {error}")
            self._usable = False
            return
        if training.family.is_closed:  # its means are the whole forecast
            self._found.append(Forecasts(mean[kept], response))
        elif kept.any():
            features = training.binarizer.transform(block[kept])
            self._found.append(held_out(self._predictor, features, response))

    def scores(self) -> str | None:
        responses = [found.response for found in self._found]
        if not self._usable or not (rows := sum(map(len, responses))):
            return None
        values, weights = (
            np.concatenate([getattr(r, part) for r in responses]) for part in ("values", "weights")
        )
        figures = np.concatenate([found.figures for found in self._found])
        scores = self._record.family.scores(figures, Response(values, weights))
        return f"On {count(rows, 'labelled row')}: {worded(scores, 4)}"
