"""``pymc-forest predict`` and ``explain``: a table of any length, a block of rows at a time."""

import warnings
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from pymc_forest.analysis.explaining.explanations import explain
from pymc_forest.analysis.explaining.reasons import top_reasons
from pymc_forest.analysis.scoring.forecasts import Forecasts, forecaster, held_out
from pymc_forest.analysis.scoring.scores import worded
from pymc_forest.arguments import whole_number
from pymc_forest.cli.amounts import OutcomeColumns
from pymc_forest.cli.flags import pairs
from pymc_forest.cli.tables import BLOCK_ROWS
from pymc_forest.cli.terminal import in_flags, tell
from pymc_forest.cli.transcribing import transcribe
from pymc_forest.cli.writing import say_beside
from pymc_forest.errors import DataWarning, InputError
from pymc_forest.families.response import Response
from pymc_forest.messages import count, plain
from pymc_forest.posterior.frames import at_least, by_class, table_predictor
from pymc_forest.posterior.inputs.tables import outcomes_in
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Posterior, with_rows
from pymc_forest.posterior.saving import storage
from pymc_forest.reading.spellings import text_of

_EXPLAINED_LINES = 200_000  # at a time


def predict_from_flags(flags: dict[str, Any]) -> None:
    """Write the predictions, and then say how good they are if the labels are there."""
    out, prob, draws = flags["out"], flags["prob"], flags["draws"]
    reasons = whole_number("--reasons", flags["reasons"], 0)
    record = storage.load(flags["fit"]) if reasons else storage.load_posterior(flags["fit"])
    explained = with_rows(record, "--reasons") if reasons else None
    costs = pairs("costs", flags["costs"], float) or None
    predict = table_predictor(record, prob, draws, flags["label"], costs)
    names, scorer = [text_of(label) for label in record.family.classes], _Scorer(record, draws)

    amounts = OutcomeColumns(record, flags)

    def answer(block: pd.DataFrame) -> pd.DataFrame:
        (mean, lower, upper), table = predict(block)
        scorer.add(block, mean)
        parts = [
            by_class(record.schema, block.index, mean).set_axis(names, axis=1).add_prefix("p_"),
            table,
            *amounts.columns(block, table),
        ]
        if flags["at_least"]:
            higher = pd.DataFrame(at_least(record.schema, mean), block.index, names)
            parts.append(higher.add_prefix("p_at_least_"))
        if len(names) == 2:
            bounds = {f"lower_{names[1]}": lower[:, 1], f"upper_{names[1]}": upper[:, 1]}
            parts.append(pd.DataFrame(bounds, block.index))
        if explained:
            picked = table.get("class")
            parts.append(top_reasons(explained, block, reasons, flags["label"], picked, draws))
        return pd.concat(parts, axis="columns")

    rows = transcribe(
        flags, record.schema, "Predicting", answer, _piece(record) if reasons else None
    )
    report = partial(say_beside, out)
    if out != "-":
        bounded = "the cheapest class" if costs else record.family.bounded
        bounded = bounded if flags["label"] is None else f"the class {plain(flags['label'])}"
        report(
            f"Wrote {count(rows, 'row')} to {out}; lower and upper bound {bounded}'s "
            f"{100 * prob:g}% {record.plan.interval}."
        )
    if reasons:
        about = flags["label"] or (names[1] if len(names) == 2 else "each row's class")
        of = f" of {plain(about)}" * bool(names and not record.plan.shares_scale)
        report(f"Contributions are Shapley values of the {record.plan.additive[0]}{of}.")
    if flags["total"]:
        report(amounts.total())
    if scores := scorer.scores():
        report(scores)


def _piece(record: Posterior) -> int:
    lines = len(record.schema.binarizer.columns) * record.plan.explained
    return max(1, min(BLOCK_ROWS, _EXPLAINED_LINES // lines))


def explain_from_flags(flags: dict[str, Any]) -> None:
    """Write a line for each row and column, and for each class if there are more than two."""
    record = with_rows(storage.load(flags["fit"]))

    def answer(block: pd.DataFrame) -> pd.DataFrame:
        explained = explain(record, block, flags["prob"], flags["draws"])
        axes = list(map(str, explained["contribution"].dims))
        lines = explained.to_dataframe(axes).reset_index()
        return lines[[*axes, "value", *map(str, explained)]].set_index(lines["row"])

    rows = transcribe(flags, record.schema, "Explaining", answer, _piece(record))
    say_beside(
        flags["out"],
        f"Explained {count(rows, 'row')}. Each one's base and contributions add up to its total, "
        f"on the scale of the {record.plan.additive[0]}.",
    )


class _Scorer:
    """Gathers the forecasts of the rows that have an outcome."""

    def __init__(self, record: Posterior, draws: int | None) -> None:
        self._record, self._draws, self._usable = record, draws, not record.embedding
        self._found: list[Forecasts] = []

    @cached_property
    def _predictor(self) -> Predictor:
        return forecaster(self._record, self._draws)

    def add(self, block: pd.DataFrame, mean: np.ndarray) -> None:
        schema = self._record.schema
        if not self._usable or schema.target.name not in block:
            return
        try:
            with warnings.catch_warnings(action="ignore", category=DataWarning):
                kept, response = outcomes_in(schema, block)
        except InputError as error:  # the predictions are good all the same
            tell(f"Notice: The predictions are not scored. {in_flags(str(error))}")
            self._usable = False
            return
        if schema.family.classes:  # their probabilities are the whole forecast
            self._found.append(Forecasts(mean[kept], response))
        elif kept.any():
            features = schema.binarizer.transform(block[kept])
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
