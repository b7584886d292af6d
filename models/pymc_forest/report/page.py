"""One self-contained HTML page about a fit."""

import base64
from collections.abc import Callable
from typing import Any, NamedTuple

import graphviz
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from pymc_forest.analysis.checks import Checks, check
from pymc_forest.analysis.diagnostics import Diagnostics
from pymc_forest.analysis.effects import partial_dependence, sensitivity
from pymc_forest.analysis.importance import importance
from pymc_forest.analysis.residuals import replicated_counts, residuals
from pymc_forest.arguments import PathLike
from pymc_forest.collecting import not_collecting
from pymc_forest.messages import percent, places_for, plain, significant
from pymc_forest.posterior.files import replacing
from pymc_forest.posterior.record import Record
from pymc_forest.report import decisions, distributions, gallery, plots, text
from pymc_forest.report.canvas import Picture, as_svg
from pymc_forest.report.factor_graph import factor_graph
from pymc_forest.report.findings import Scored, drivers
from pymc_forest.report.summary import describe_forest, describe_outcomes
from pymc_forest.report.trees import TopTrees

_CHECKED_COLUMNS, _PRIOR_COLUMNS, _CURVES = 9, 3, 6


class _Image(NamedTuple):
    """An SVG inside an ``img``, where it can neither run nor load anything."""

    source: str
    description: str


def _embedded(svg: bytes, description: str) -> _Image:
    return _Image(f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", description)


def _image(figure: Picture, description: str) -> _Image:
    return _embedded(as_svg(figure), description)


def _fixed(value: float, digits: int = 2) -> str:
    return "–" if np.isnan(value) else f"{value:z,.{digits}f}"


def _amounts(record: Record) -> Callable[[float, int], str]:
    """Return a way to write quantities that keeps digits of the target's spread, in any units."""
    if record.family.classes:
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
    with replacing(path) as draft:
        page = environment.get_template("report.html").render(_content(record, diagnostics))
        draft.write_text(page, encoding="utf-8")


@not_collecting()
def _content(record: Record, diagnostics: Diagnostics) -> dict[str, Any]:
    posterior, prior = check(record), check(record, prior=True)
    ranked, changes = importance(record, None, 0.9), sensitivity(record, None)
    top = TopTrees(record, 3, 0.9) if record.offers("best tree") else None
    curves = [partial_dependence(record, name, None, 0.9) for name in ranked.index[:_CURVES]]
    scored = Scored.of(record)
    graph = factor_graph(record, 3 if top else 2, 2)
    try:
        gates = _embedded(graph.pipe("svg", quiet=True), "The factor graph")
    except (graphviz.ExecutableNotFound, graphviz.CalledProcessError):
        gates = None
    return {
        "record": record,
        "headline": text.headline(record),
        "classes": describe_outcomes(record),
        "diagnostics": diagnostics,
        "chains": _image(plots.plot_chains(record), "Each chain's log-likelihood, draw by draw"),
        "scored": scored,
        "drivers": drivers(record, ranked, curves),
        "opening": [
            *_thresholds(record, scored),
            _image(gallery.contributions(record), "Each column's Shapley values over rows"),
        ],
        "top": top,
        "tree": top and _image(top[0].plot(), "The most probable tree; its rules follow"),
        "forest": describe_forest(record),
        "posterior": posterior,
        "prior": prior,
        "posterior_rates": _rates(record, posterior, _CHECKED_COLUMNS),
        "prior_rates": _rates(record, prior, _PRIOR_COLUMNS),
        "distributions": _distributions(record, posterior),
        "columns": ranked.join(changes),
        "matters": [
            _image(plots.plot_importance(ranked), "Each column's permutation loss"),
            _image(plots.plot_use(ranked), "Each column's probability of use"),
            _image(
                plots.plot_sensitivity(record, changes), "Each column's effect when changed alone"
            ),
        ],
        "curves": [
            _image(plots.plot_dependence(record, c), f"Partial dependence on {c.attrs['column']}")
            for c in curves
        ],
        "gates": gates,
        "gates_source": graph.source,
    }


def _thresholds(record: Record, scored: Scored | str) -> list[_Image]:
    if isinstance(scored, str) or (table := scored.thresholds()) is None:
        return []
    picture = decisions.plot_thresholds(record, table, 1, "each predicted as if unseen")
    return [_image(picture, "Precision, recall and lift by threshold")]


def _rates(record: Record, checks: Checks, most: int) -> list[_Image]:
    return [
        _image(plots.plot_rates(record, checks, [name]), f"Rates within {name}")
        for name in plots.worst_columns(checks, most)
    ]


def _distributions(record: Record, checks: Checks) -> list[_Image]:
    if not record.offers("residuals"):
        return [_image(plots.plot_calibration(record, checks), "Calibration")]
    rows = residuals(record)
    images = [
        _image(distributions.plot_residuals(record, rows), "Residuals"),
        _image(distributions.plot_pit(record, rows, coverage=False), "Calibration"),
        _image(distributions.plot_pit(record, rows, coverage=True), "Coverage"),
    ]
    if record.offers("rootogram"):
        images.append(
            _image(distributions.plot_rootogram(record, replicated_counts(record)), "Rootogram")
        )
    return images
