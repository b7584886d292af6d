"""Pictures of the checks, and of what matters."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.scale import SymmetricalLogScale
from matplotlib.ticker import FuncFormatter

from pymc_forest.analysis.columns import EncodedColumn
from pymc_forest.analysis.scoring.checks import Checks
from pymc_forest.families.base import RARE
from pymc_forest.features.levels import Level
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.messages import show
from pymc_forest.posterior.record import Record
from pymc_forest.report.canvas import (
    ALARM,
    COLOURS,
    INK,
    MUTED,
    TITLE,
    Picture,
    list_down,
    literal,
    noted,
    panels,
)
from pymc_forest.report.disclosure import Unnamed
from pymc_forest.report.text import interval_words, shortened, wrapped

_MOST_COLUMNS, _MOST_LEVELS, _ICE_LINES = 20, 20, 40


def shown_classes(record: Record) -> list[int]:
    """Return the positive class, or as many of the commonest as there are colours."""
    family, rates = record.family, record.family.centre(record.training.response)
    shown = np.array([at for at in family.shown if not isinstance(family.quantities[at], Unnamed)])
    return sorted(shown[np.argsort(-rates[shown])[: len(COLOURS)]].tolist())


def _scale(record: Record, noun: str) -> str:
    """Name an axis of the quantities."""
    (first, *more), target = record.family.shown, record.schema.target.name
    name = record.family.subject(target, first) if record.family.predicts_chances else target
    noun = "probability" if noun == "survival" else noun
    return f"{noun} of {'each class' if more else shortened(name, 26)}"


def _finish(figure: Picture, record: Record, note: str) -> Picture:
    """Add a key to the colours of the classes, and one to the marks."""
    shown, classes = shown_classes(record), record.schema.target.classes
    if len(shown) > 1:
        handles = [Line2D([], [], color=colour, linewidth=4) for colour in COLOURS[: len(shown)]]
        names = [shortened(classes[c], 14) for c in shown]
        figure.legend(
            handles, names, loc="outside upper center", ncols=3, frameon=False, fontsize=8
        )
        figure.set_figheight(figure.get_figheight() + 0.2 * -(-len(shown) // 3))
    return noted(figure, note)


class _Levels:
    """Some of a column's levels on a panel: a long scale from left to right, else as a list."""

    def __init__(
        self, record: Record, column: EncodedColumn, levels: list[Level], sizes: Ints
    ) -> None:
        self.on_scale = len({*levels} & {*column.levels[: column.scale]})  # the rest are missing
        self.is_axis = len(levels) > 4 and self.on_scale > 0
        commonest = np.argsort(-sizes, kind="stable")[: None if self.is_axis else _MOST_LEVELS]
        self.kept, self.hidden = np.sort(commonest), len(levels) - len(commonest)
        self.levels = [levels[at] for at in self.kept]
        self.classes = len(shown_classes(record))
        listed = 1.3 + len(self.kept) * max(0.22, 0.14 * self.classes)
        self.height = 3.0 if self.is_axis else listed

    def label(self, axes: Axes, title: str, scale: str, colour: str = INK) -> None:
        """Name the levels. Those of a scale are evenly spaced, and numbers are marked at cuts."""
        more = f" ({self.hidden} rarer levels not shown)" if self.hidden else ""
        axes.set_title(wrapped(title + more, 44 if self.is_axis else 30), color=colour, **TITLE)
        size = len(self.levels)
        if not self.is_axis:
            list_down(axes, [shortened(level.label, 22) for level in self.levels])
            axes.set_xlabel(scale)
            return
        cuts: dict[float, str] = {
            at + 0.5: show(level.high)
            for at, level in enumerate(self.levels[: self.on_scale - 1])
            if level.high is not None
        } or {at: shortened(x.label, 24) for at, x in enumerate(self.levels[: self.on_scale])}
        ticks = dict(list(cuts.items())[:: -(-len(cuts) // 8)])
        if self.on_scale < size:
            ticks = {at: cut for at, cut in ticks.items() if at < size - 1 - size / 12}
            ticks[size - 1] = self.levels[-1].label
        axes.set_xticks(list(ticks), list(ticks.values()), rotation=40, ha="right")
        axes.set_xlim(-0.5, size - 0.5)
        axes.set_ylabel(wrapped(scale, 26))

    def _across(self, series: int) -> Floats:
        shift = (series - (self.classes - 1) / 2) * 0.6 / self.classes
        return np.arange(len(self.kept), dtype=np.float64) + shift

    def band(self, axes: Axes, series: int, centre: Floats, low: Floats, high: Floats) -> None:
        """Draw one class's values and intervals."""
        colour, (centre, low, high) = COLOURS[series], np.array([centre, low, high])[:, self.kept]
        if self.is_axis:
            edges = np.arange(len(centre) + 1) - 0.5
            axes.stairs(high, edges, baseline=low, fill=True, color=colour, alpha=0.25, lw=0)
            axes.stairs(centre, edges, baseline=None, color=colour, linewidth=1.6, zorder=2)
            axes.use_sticky_edges = False
        else:
            axes.hlines(self._across(series), low, high, color=colour, alpha=0.35, linewidth=7)
            axes.plot(centre, self._across(series), "|", color=colour, markersize=8, mew=1.6)

    def dots(self, axes: Axes, series: int, values: Floats, **style: Any) -> None:
        """Mark a value at each level."""
        across = np.arange(len(self.kept)) if self.is_axis else self._across(series)
        points = (across, values[self.kept]) if self.is_axis else (values[self.kept], across)
        axes.plot(*points, linestyle="none", **style)


def worst_columns(checks: Checks) -> list[str]:
    """List the columns, those whose rates fit worst first."""
    table = checks.statistics.xs("column")
    excess = table.assign(excess=table["replicated"] - table["observed"])
    return list(excess.sort_values(["tail", "excess"]).index)


def plot_rates(record: Record, checks: Checks, columns: Sequence[EncodedColumn]) -> Picture:
    """Plot the observed rate within each level of some columns against the replicates' band."""
    tables, scales, classes = [], [], record.family.quantities
    for column in columns:
        table = checks.rates[checks.rates.index.get_level_values("column") == column.name]
        by_class = [table.xs(classes[c], level="label") for c in shown_classes(record)]
        present = set(table.index.get_level_values("level"))
        levels = [x for x in column.levels if x.label in present]
        tables.append(by_class)
        scales.append(_Levels(record, column, levels, by_class[0]["rows"].to_numpy()))
    figure, grid = panels([scale.height for scale in scales], across=3)
    verdicts = checks.statistics.xs("column")["passed"]
    for axes, column, scale, by_class in zip(grid, columns, scales, tables, strict=True):
        for series, rates in enumerate(by_class):
            observed, *band = rates[["observed", "expected", "lower", "upper"]].to_numpy().T
            scale.band(axes, series, *band)
            colour = COLOURS[series] if len(by_class) > 1 else INK
            scale.dots(axes, series, observed, marker="o", ms=4.5, mfc=colour, mec=INK, mew=0.6)
        mark, colour = ("", INK) if verdicts[column.name] else (": fails", ALARM)
        scale.label(axes, column.name + mark, _scale(record, record.family.average), colour)
    kind = "prior" if checks.calibration is None else "posterior"
    return _finish(figure, record, f"Dots: observed. Bands: 90% of {kind} replicates.")


def plot_calibration(record: Record, checks: Checks) -> Picture:
    """Plot the posterior checks' observed rates against predicted probabilities."""
    calibration = checks.calibration
    assert calibration is not None
    figure, (axes,) = panels([3.8])
    axes.plot([0, 1], [0, 1], color=MUTED, linewidth=1, linestyle="--")
    for colour, c in zip(COLOURS, shown_classes(record), strict=False):
        label = record.family.quantities[c]
        table = calibration[calibration.index.get_level_values("label") == label]
        axes.vlines(table["expected"], table["lower"], table["upper"], colour, alpha=0.3, lw=6)
        area = 10 + 60 * np.sqrt(table["rows"] / calibration["rows"].max())
        axes.scatter(table["expected"], table["observed"], area, colour, edgecolors=INK, zorder=3)
    rarest = record.family.rarest_share(record.family.centre(record.training.response))
    if calibration["expected"].min() < rarest < RARE:  # linear only next to 0
        linear = 10 ** np.floor(np.log10(rarest / 2))
        top = min(1.1, 1.6 * calibration[["observed", "expected", "upper"]].to_numpy().max())
        for name, axis in (("x", axes.xaxis), ("y", axes.yaxis)):
            axes.set(**{f"{name}scale": SymmetricalLogScale(axis, linthresh=linear, linscale=0.5)})
            axes.set(**{f"{name}lim": (-linear / 5, top)})
            axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.set(xlabel=_scale(record, "predicted probability"), ylabel="observed rate")
    axes.set_title("Calibration on the training rows", **TITLE)
    return _finish(figure, record, "Larger dots hold more rows. Bars: 90% of replicates.")


def plot_dependence(record: Record, dependence: xr.Dataset, column: EncodedColumn) -> Picture:
    """Plot a column's partial dependence, and for one quantity some single rows' curves."""
    scale = _Levels(record, column, column.levels, dependence["training_rows"].to_numpy())
    figure, (axes,) = panels([scale.height + 0.2])
    first, *more = (family := record.family).shown
    if singles := not more and "ice" in dependence:
        ice = np.atleast_3d(dependence["ice"].to_numpy())[..., first]
        ice = ice[:: -(-len(ice) // _ICE_LINES)]
        if scale.is_axis:
            edges = (np.arange(ice.shape[1] + 1) - 0.5).repeat(2)[1:-1]
            curves = [np.column_stack([edges, curve.repeat(2)]) for curve in ice]
            axes.add_collection(LineCollection(curves, color=MUTED, linewidth=0.4, zorder=0))
        else:
            scale.dots(axes, 0, ice.T, marker=".", markersize=3, color=MUTED, zorder=0)
    for series, c in enumerate(shown_classes(record)):
        parts = (dependence[part].to_numpy() for part in (family.quantity, "lower", "upper"))
        scale.band(axes, series, *(part.reshape(len(column.levels), -1)[:, c] for part in parts))
    per = f" / {shortened(family.exposure, 16)}" if family.exposure else ""
    scale.label(axes, column.name, _scale(record, family.quantity) + per)
    band = interval_words(dependence.attrs)
    return _finish(figure, record, f"Mean over rows, with {band}.{' Grey: single rows.' * singles}")


def _column_list(table: pd.DataFrame, title: str) -> tuple[Picture, Axes, pd.DataFrame]:
    shown = table.head(_MOST_COLUMNS)
    figure, (axes,) = panels([1.4 + 0.24 * len(shown)], width=4.8)
    list_down(axes, [shortened(name, 26) for name in shown.index])
    more = f" (first {len(shown)} of {len(table)})" if len(shown) < len(table) else ""
    figure.suptitle(title + more, fontsize=10)
    return figure, axes, shown


def plot_importance(importance: pd.DataFrame) -> Picture:
    """Plot each column's permutation loss."""
    figure, axes, table = _column_list(importance, "Shuffling a column")
    axes.axvline(0, color=MUTED, linewidth=1)
    axes.hlines(range(len(table)), table["lower"], table["upper"], COLOURS[0], alpha=0.35, lw=7)
    name = "loss" if "loss" in table else "change"
    axes.plot(table[name], range(len(table)), "o", color=COLOURS[0], markersize=4.5)
    what = "rise in log loss" if name == "loss" else "typical change in the value"
    axes.set_xlabel(f"{what}, with interval")
    return literal(figure)


def plot_use(importance: pd.DataFrame) -> Picture:
    """Plot how probable each column's use is, beside its prior."""
    ranked = importance.sort_values("use", ascending=False, kind="stable")
    figure, axes, table = _column_list(ranked, "Does a tree ask about it?")
    axes.barh(range(len(table)), table["use"], 0.6, color=COLOURS[0], alpha=0.6)
    axes.plot(table["prior_use"], range(len(table)), "|", color=INK, markersize=12, mew=1.6)
    axes.set_xlim(0, 1.02)
    axes.set_xlabel("bars: posterior; marks: prior")
    return literal(figure)


def plot_sensitivity(record: Record, sensitivity: pd.DataFrame) -> Picture:
    """Plot how far changing each column alone moves the prediction."""
    figure, axes, table = _column_list(sensitivity, "Changing one column alone")
    axes.barh(range(len(table)), table["mean_change"], 0.6, color=COLOURS[0], alpha=0.6)
    key = "average change"
    if "max_change" in table:
        axes.plot(table["max_change"], range(len(table)), "|", color=INK, markersize=12, mew=1.6)
        key = "bars: average; marks: largest change"
    if "lower" in table:
        axes.hlines(range(len(table)), table["lower"], table["upper"], INK, linewidth=1)
    axes.set_xlim(0)
    axes.set_xlabel(f"{key}\nin {record.family.quantity}")
    return literal(figure)


def plot_chains(record: Record) -> Picture:
    """Plot each chain's log-likelihood. Chains that agree overlap."""
    figure, (axes,) = panels([2.6], width=4.8)
    draws = np.arange(record.draws.shape[1])[:: -(-record.draws.shape[1] // 1000)]
    axes.set_prop_cycle(color=COLOURS)
    axes.plot(draws, record.draws.log_likelihood[:, draws].T, linewidth=0.6, alpha=0.8)
    axes.set_xlabel("draw")
    axes.set_title("Log-likelihood of each chain", **TITLE)
    return literal(figure)
