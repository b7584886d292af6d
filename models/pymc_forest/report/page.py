"""One self-contained HTML page about a fit."""

import base64
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import graphviz
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from pymc_forest.analysis.checks import Checks, check
from pymc_forest.analysis.diagnostics import Diagnostics
from pymc_forest.analysis.effects import partial_dependence, sensitivity
from pymc_forest.analysis.importance import importance
from pymc_forest.analysis.loo import LEAST_DRAWS, leave_one_out, pareto_notice
from pymc_forest.analysis.residuals import replicated_counts, residuals
from pymc_forest.analysis.scores import base_scores
from pymc_forest.arguments import PathLike
from pymc_forest.messages import percent, plain
from pymc_forest.posterior.derived import probe_rows
from pymc_forest.posterior.files import replacing
from pymc_forest.posterior.record import Record
from pymc_forest.report import distributions, plots, text
from pymc_forest.report.canvas import Picture, as_svg
from pymc_forest.report.factor_graph import factor_graph
from pymc_forest.report.summary import describe_bags, describe_forest, describe_outcomes
from pymc_forest.report.trees import TopTrees

_LOO_ROWS = 2000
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
    spread = (
        1.0
        if record.family.classes
        else float(np.std(record.family.signal(record.training.response)[0]))
    )
    return lambda value, digits: _fixed(value, max(0, digits - math.floor(math.log10(spread or 1))))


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
        plain=plain, percent=percent, fixed=_fixed, amount=_amounts(record), span=text.span_of
    )
    with replacing(path) as draft:
        page = environment.get_template("report.html").render(_content(record, diagnostics))
        draft.write_text(page, encoding="utf-8")


def _content(record: Record, diagnostics: Diagnostics) -> dict[str, Any]:
    posterior, prior = check(record), check(record, prior=True)
    ranked, changes = importance(record, None, 0.9), sensitivity(record, None)
    top = TopTrees(record, 3, 0.9) if record.offers("best tree") else None
    curves = (partial_dependence(record, name, None, 0.9) for name in ranked.index[:_CURVES])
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
        "score": _score(record),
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


def _score(record: Record) -> str:
    """Say how well unseen rows are predicted, beside predicting the same for every row."""
    training, rows = record.training, probe_rows(record, _LOO_ROWS)
    alone = (
        "The classes' rates alone give"
        if record.family.classes
        else "One distribution for all rows gives"
    )
    baseline = f"{alone} a log loss of {{log_loss:.3f}}; lower is better."
    if record.plan.unseen() is not None:
        return (
            f"{describe_bags(record)} {baseline.format(**base_scores(training, training.response))}"
        )
    if not record.offers("LOO"):
        return "Every tree saw every row, so only held-out rows can score this forest."
    if record.draws.count < LEAST_DRAWS:
        return f"Leave-one-out scores need at least {LEAST_DRAWS} draws."
    loo, response = leave_one_out(record, rows, efficiency=1.0), training.response[rows]
    sample = f" on {len(rows):,} of the rows" * (len(rows) < len(training.response))
    return (
        f"Leave-one-out log loss is {-loo.elpd / response.size:.3f} ± {loo.se / response.size:.3f}"
        f"{sample}. {baseline.format(**base_scores(training, response))}"
    ) + (f" {pareto_notice(loo)}" if loo.warning else "")
