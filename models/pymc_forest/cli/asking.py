"""``pymc-forest score``, ``contrast``, ``groups`` and ``plot``."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from pymc_forest.analysis.explaining.contrasts import contrast
from pymc_forest.analysis.explaining.reasons import stated
from pymc_forest.analysis.scoring.scores import score_words
from pymc_forest.api.fitting import load
from pymc_forest.arguments import whole_number
from pymc_forest.cli.flags import number_or_text
from pymc_forest.cli.showing import load_fit
from pymc_forest.cli.tables import whole
from pymc_forest.cli.terminal import say
from pymc_forest.cli.writing import opened, say_beside, write_rows
from pymc_forest.errors import InputError
from pymc_forest.messages import count, places_for, plain, significant
from pymc_forest.posterior.record import Posterior
from pymc_forest.posterior.saving.files import check_writable, replacing
from pymc_forest.posterior.times import at_time
from pymc_forest.report.text import aligned, wording

_PICTURES = (".png", ".svg", ".pdf")


def score_from_flags(flags: dict[str, Any]) -> None:
    """Print each score beside the base's."""
    fit = load_fit(flags["fit"])
    table = whole(flags["table"], flags, fit._posterior.schema)
    scores = fit.score(table)
    lines = [
        [score_words(name)] + [significant(scores[key], 4) for key in (name, f"base_{name}")]
        for name in scores.index[: len(scores) // 2]
    ]
    title = "Training rows, as if unseen" if table is None else "Held-out rows"
    if table is None and (groups := fit.binarizer._groups):
        title = f"As new groups of {plain(groups[0])}"
    say(aligned([[title, "fit", "base"], *lines]))
    say("\nThe base predicts the same for every row.")


def contrast_from_flags(flags: dict[str, Any]) -> None:
    """Print the average change, and write each row's if asked."""
    if (out := flags["out"]) and not flags["rows"]:
        raise InputError("--out has a line for each row of the table that --rows names. Give both.")
    fit = load(flags["fit"])
    rows = whole(flags["rows"], flags, fit._posterior.schema)
    values = flags["before"] or None, flags["after"] or None
    with ExitStack() as stack:
        stream = out and stack.enter_context(opened(out, [flags["fit"], flags["rows"]]))
        record = at_time(fit._record, _time(flags))
        found = contrast(record, flags["column"], values, rows, flags["prob"], flags["by"])
        if stream:
            found = found.assign_coords(row=np.arange(1, found.sizes["row"] + 1))
            lines = found[["row_effect", "row_lower", "row_upper"]].to_dataframe().reset_index()
            write_rows(lines, stream, header=True)
    say_beside(out, _average_change(record, found))


def _time(flags: dict[str, Any]) -> float | str | None:
    return None if flags["time"] is None else number_or_text(flags["time"])


def _average_change(record: Posterior, found: xr.Dataset) -> str:
    facts, shown = found.attrs, record.family.shown
    found = found.assign(rises=(found["effect_draws"] > 0).mean(("chain", "draw")))
    figures = (
        found[["effect", "lower", "upper", "rises"]].to_dataarray().to_numpy().reshape(4, -1).T
    )
    places = places_for(np.ptp(figures[:, 1:3], axis=1).max() or 0.1, 2)
    levels = found["level"].to_numpy() if "by" in facts else ()
    wheres = [plain(f", {stated(facts['by'], level)}") for level in levels] or [""]
    names = [wording(record, at) + where for where in wheres for at in shown]
    lines = [
        [name, f"{up:.2f}", f"{mean:+z,.{places}f}", f"{low:z,.{places}f} to {high:z,.{places}f}"]
        for name, (mean, low, high, up) in zip(names, figures, strict=True)
    ]
    title = plain(f"As {facts['column']} goes from {facts['from']} to {facts['to']}")
    header = ["", "P(rise)", "change", f"{100 * facts['prob']:g}% {facts['interval']}"]
    return (
        f"{title}, on average over {count(found.sizes['row'], 'row')}:\n{aligned([header, *lines])}"
    )


def groups_from_flags(flags: dict[str, Any]) -> None:
    """Write a line for each group, and for each class if there are more than two."""
    with opened(out := flags["out"], [flags["fit"]]) as stream:
        effects = load(flags["fit"]).group_effects(flags["column"], prob=flags["prob"])
        write_rows(effects.reset_index(allow_duplicates=True), stream, header=True)
    say_beside(
        out, f"Each effect is a group's {effects.attrs['scale']}, less that of the average group."
    )


def plot_from_flags(flags: dict[str, Any]) -> None:
    """Write one picture."""
    out, columns = flags["out"], flags["column"] or [None]
    if (suffix := Path(out).suffix.lower()) not in _PICTURES:
        raise InputError(f"Name the picture {out!r} with {' or '.join(_PICTURES)}.")
    check_writable(out, filter(None, [flags["fit"], flags["rows"]]))
    fit = load(flags["fit"])
    rows = whole(flags["rows"], flags, fit._posterior.schema)
    if flags["row"] is not None:
        if rows is None:
            raise InputError("--row picks a row of the table that --rows names. Give both.")
        row = whole_number("--row", flags["row"], 1, len(rows))
        rows = rows.iloc[[row - 1]].set_axis([row])
    column = columns[0] if len(columns) == 1 else list(columns)
    picture = fit.plot(flags["kind"], column, rows=rows, label=flags["label"], time=_time(flags))
    with replacing(out) as draft:
        picture.savefig(draft, format=suffix[1:], dpi=150)
    say(f"Wrote the picture to {out}")
