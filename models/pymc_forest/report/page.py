"""One self-contained HTML page about a fit."""

import base64
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import graphviz
import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from pymc_forest.analysis.convergence.diagnostics import Diagnostics
from pymc_forest.analysis.explaining.effects import partial_dependence, sensitivity
from pymc_forest.analysis.explaining.groups import group_effects
from pymc_forest.analysis.explaining.importance import importance
from pymc_forest.analysis.scoring.checks import Checks, check
from pymc_forest.analysis.scoring.residuals import replicated_counts, residuals
from pymc_forest.arguments import PathLike
from pymc_forest.collecting import not_collecting
from pymc_forest.features.concealing import LEAST_ROWS
from pymc_forest.messages import percent, places_for, plain, significant
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.saving.files import replacing
from pymc_forest.report import decisions, disclosure, distributions, gallery, plots, text
from pymc_forest.report.canvas import Picture, as_svg
from pymc_forest.report.curves import plot_kaplan_meier
from pymc_forest.report.factor_graph import factor_graph
from pymc_forest.report.findings import Scored, driver, to_quote, verdict
from pymc_forest.report.summary import describe_forest
from pymc_forest.report.trees import TopTrees

_CHECKED_COLUMNS, _PRIOR_COLUMNS, _CURVES = 9, 3, 6


class _Image(NamedTuple):
    """An SVG inside an ``img``, where it can neither run nor load anything."""

    source: str
    description: str


def _image(picture: Picture | bytes, description: str) -> _Image:
    svg = picture if isinstance(picture, bytes) else as_svg(picture)
    return _Image(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", description)


def _fixed(value: float, digits: int = 2) -> str:
    return "–" if np.isnan(value) else f"{value:z,.{digits}f}"


def _amounts(record: Record) -> Callable[[float, int], str]:
    """Return a way to write quantities that keeps digits of the target's spread, in any units."""
    if record.family.predicts_chances:
        return significant
    spread = float(np.std(record.family.signal(record.training.response)[0]))
    return lambda value, digits: _fixed(value, places_for(spread or 1, digits + 1))


def write_report(record: Record, diagnostics: Diagnostics, path: PathLike) -> None:
    """Write the page. A bad path is refused first, and a failure leaves any earlier file whole."""
    environment = Environment(
        loader=PackageLoader("pymc_forest.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        plain=plain,
        percent=percent,
        fixed=_fixed,
        significant=significant,
        amount=_amounts(record),
        span=text.span_of,
    )
    environment.tests["unnamed"] = lambda label: isinstance(label, disclosure.Unnamed)
    with replacing(path) as draft:
        page = environment.get_template("report.html").render(_content(record, diagnostics))
        draft.write_text(page, encoding="utf-8")


@not_collecting()
def _content(record: Record, diagnostics: Diagnostics) -> dict[str, Any]:
    record = disclosure.without_rare_names(record)
    checked = disclosure.shown_columns(record, checked=True)
    listed = [own.column for own in checked.values()]
    posterior, scored = check(record, False, listed), Scored.of(record)
    opening = {
        "headline": text.headline(record),
        "verdict": verdict(diagnostics, posterior, scored),
        "least_rows": LEAST_ROWS,
        "too_small": disclosure.is_too_small(record),
    }
    if opening["too_small"]:
        return opening
    prior, ranked = check(record, True, listed), importance(record, None, 0.9)
    shown, groups = disclosure.shown_columns(record, checked=False), record.schema.binarizer._groups
    # A move to a rare level would show its rows' outcomes, and the largest change is one row's.
    movable = [own.column for own in shown.values() if len(own.column.levels) > 1]
    changes = sensitivity(record, movable, None).drop(columns="max_change")
    top = TopTrees(record, 3, 0.9, LEAST_ROWS) if record.offers("best tree") else None
    varied = [to_quote(record, name) for name in ranked.index.drop(list(groups))[:_CURVES]]
    curves = {  # without the axis "row", whose curves are those of single rows
        column: partial_dependence(record, [column], None, 0.9).drop_dims("row")
        for column in varied
        if len(column.levels) > 1
    }
    drivers = [driver(record, c, curves.get(c)) for c in varied if ranked["lower"][c.name] > 0]
    spoken_of = dict.fromkeys(d.quantity for d in drivers if d.quantity is not None)
    graph = factor_graph(record, 3 if top else 2, 2, LEAST_ROWS)
    try:
        gates = _image(graph.pipe("svg", quiet=True), "The factor graph")
    except (graphviz.ExecutableNotFound, graphviz.CalledProcessError):
        gates = None
    return opening | {
        "record": record,
        "classes": disclosure.outcome_words(record),
        "diagnostics": diagnostics,
        "chains": _image(plots.plot_chains(record), "Each chain's log-likelihood, draw by draw"),
        "scored": scored,
        "thresholds": _thresholds(record, scored),
        "drivers": drivers,
        "contributions": [
            _contributions(record, at)
            for at in list(spoken_of or plots.shown_classes(record)[-1:])[: record.plan.explained]
        ],
        "groups": groups,
        "group_effects": list(_group_effects(record)),
        "top": top,
        "tree": top and _image(top[0].plot(), "The most probable tree; its rules follow"),
        "forest": describe_forest(record),
        "posterior": posterior,
        "prior": prior,
        "posterior_rates": _rates(record, posterior, checked, _CHECKED_COLUMNS),
        "prior_rates": _rates(record, prior, checked, _PRIOR_COLUMNS),
        "distributions": _distributions(record, posterior),
        "columns": ranked.join(changes.drop(columns=["lower", "upper"])),
        "matters": [
            _image(plots.plot_importance(ranked), "Each column's permutation loss"),
            _image(plots.plot_use(ranked), "Each column's probability of use"),
            *_changes(record, changes),
        ],
        "curves": [
            _image(plots.plot_dependence(record, curve, c), f"Partial dependence on {c.name}")
            for c, curve in curves.items()
        ],
        "model": disclosure.model_words(record),
        "shown": shown,
        "gates": gates,
        "gates_source": graph.source,
    }


def _thresholds(record: Record, scored: Scored | str) -> list[_Image]:
    if isinstance(scored, str) or (table := scored.thresholds()) is None:
        return []
    picture = decisions.plot_thresholds(record, table, 1, "each predicted as if unseen")
    return [_image(picture, "Precision, recall and lift by threshold")]


def _group_effects(record: Record) -> Iterator[_Image]:
    """A group may be one person, so none is named, however many rows it has."""
    for name in record.schema.binarizer._groups:
        effects, at = group_effects(record, name, 0.9), plots.shown_classes(record)[-1]
        if len(large := effects[effects["rows"] >= LEAST_ROWS]):
            picture = decisions.plot_groups(record, large, at, named=False)
            yield _image(picture, f"The effects of {name}")


def _changes(record: Record, changes: pd.DataFrame) -> list[_Image]:
    about = "Each column's effect when changed alone"
    return [_image(plots.plot_sensitivity(record, changes), about)] if len(changes) else []


def _contributions(record: Record, quantity: int) -> _Image:
    label = record.family.classes[quantity] if record.family.classes else None
    about = f"Each column's Shapley values for {text.wording(record, quantity)}"
    about = "Each column's Shapley values" if record.plan.shares_scale else about
    return _image(gallery.contributions(record, None, label), about)


def _rates(
    record: Record, checks: Checks, shown: Mapping[str, disclosure.Shown], most: int
) -> list[_Image]:
    names = (n for n in plots.worst_columns(checks) if n not in record.schema.binarizer._groups)
    columns = [shown[name].column for name in names]
    return [
        _image(plots.plot_rates(record, checks, [column]), f"Rates within {column.name}")
        for column in [column for column in columns if column.levels][:most]
    ]


def _distributions(record: Record, checks: Checks) -> list[_Image]:
    if not record.offers("residuals"):
        images = [_image(plots.plot_calibration(record, checks), "Calibration")]
        if checks.curves is not None:
            curves = plot_kaplan_meier(record, checks.curves)
            images.insert(0, _image(curves, "Kaplan-Meier curves against their replicates"))
        return images
    rows = residuals(record)
    images = [
        _image(distributions.plot_residuals(record, rows), "Residuals"),
        _image(distributions.plot_pit(rows, coverage=False), "Calibration"),
        _image(distributions.plot_pit(rows, coverage=True), "Coverage"),
    ]
    if record.offers("rootogram"):
        picture = distributions.plot_rootogram(record, replicated_counts(record))
        images.append(_image(picture, "Rootogram"))
    return images
