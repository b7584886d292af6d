"""Pictures for acting on predictions, and for explaining them."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps
from matplotlib.ticker import FuncFormatter, PercentFormatter

from pymc_forest.analysis.explaining.reasons import stated
from pymc_forest.families.base import RARE
from pymc_forest.kernels.arrays import Floats
from pymc_forest.messages import count, percent, significant
from pymc_forest.posterior.record import Record
from pymc_forest.report.canvas import COLOURS, INK, MUTED, TITLE, Picture, list_down, noted, panels
from pymc_forest.report.text import explained_subject, interval_words, shortened, wording, wrapped

_MOST_BARS, _MOST_SWARMS, _MOST_DOTS, _MOST_STEPS = 10, 12, 1000, 2000
_MOST_NAMED, _MOST_DRAWN = 40, 400  # groups
_LEAST_FLAGGED = 10  # the precision of fewer rows is noise
_UP, _DOWN = COLOURS[5], COLOURS[0]


def plot_thresholds(record: Record, table: pd.DataFrame, label: int, source: str) -> Picture:
    """Plot precision, recall and lift, and the share of rows that are flagged."""
    rate, rows = table["precision"].iloc[-1], table["rows"].iloc[-1]
    table = table[table["rows"] >= min(_LEAST_FLAGGED, rows / 10)]
    table = table.iloc[np.unique(np.geomspace(1, len(table), _MOST_STEPS).round().astype(int)) - 1]
    figure, (top, bottom) = panels([2.7, 2.2])
    bottom.sharex(top)
    style: dict[str, Any] = {"where": "post", "marker": ".", "markevery": [0]}
    for name, colour in {"precision": COLOURS[0], "recall": COLOURS[1], "share": MUTED}.items():
        words = name.replace("share", "rows flagged")
        top.step(table.index, table[name], color=colour, label=words, **style)
    top.set_ylim(0, 1.02)
    top.yaxis.set_major_formatter(PercentFormatter(1))
    top.legend(frameon=False, fontsize=8, ncols=3, loc="lower left", bbox_to_anchor=(0, 0.98))
    top.set_title("Acting on the rows above a threshold", pad=22, **TITLE)
    bottom.step(table.index, table["lift"], color=COLOURS[2], **style)
    bottom.axhline(1, color=MUTED, linewidth=1, linestyle="--")
    bottom.set_ylim(0)
    bottom.set_ylabel(f"lift: precision over {percent(rate)}")
    bottom.set_xlabel(f"threshold on {shortened(wording(record, label), 36)}")
    if rate < RARE and table.index[0] > 10 * (least := max(rate / 20, table.index[-1])):
        bottom.set(xscale="log", xlim=(least, None))
        bottom.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    return noted(figure, f"{count(round(rows), 'row')}, {source}.")


def _scale(record: Record, explained: xr.Dataset, label: int) -> str:
    if (scale := explained.attrs["scale"]) == record.family.quantity:
        return shortened(wording(record, label), 36)
    return f"{scale} of {shortened(explained_subject(record, label), 33)}"


def plot_waterfall(record: Record, explained: xr.Dataset, label: int) -> Picture:
    """Plot the way from the base to one row's total, the largest step first."""
    row = explained.isel(row=0)
    row = row.isel(column=np.argsort(-np.abs(row["contribution"].to_numpy()), kind="stable"))
    shown = _MOST_BARS - (rest := row.sizes["column"] > _MOST_BARS)
    steps, lower, upper = (row[name].to_numpy() for name in ("contribution", "lower", "upper"))
    pairs = zip(row["column"].to_numpy()[:shown], row["value"].to_numpy(), strict=False)
    names = [shortened(stated(column, value), 30) for column, value in pairs]
    if rest:
        names.append(count(len(steps) - shown, "other column"))
        steps = np.r_[steps[:shown], steps[shown:].sum()]
    base, total, places = float(row["base"]), float(row["total"]), np.arange(len(steps))
    starts = base + steps.cumsum() - steps
    figure, (axes,) = panels([1.7 + 0.3 * len(steps)], width=6)
    axes.use_sticky_edges = False
    axes.barh(places, steps, 0.6, starts, color=np.where(steps > 0, _UP, _DOWN), alpha=0.6)
    axes.vlines(starts[1:], places[1:] - 0.7, places[1:] - 0.3, MUTED, linewidth=0.8)
    lower, upper = (starts[:shown] + end[:shown] for end in (lower, upper))
    axes.hlines(places[:shown], lower, upper, INK, linewidth=1)
    axes.axvline(base, color=MUTED, linewidth=1, linestyle="--")
    axes.axvline(total, color=INK, linewidth=0.8)
    list_down(axes, names, ticks=5)
    sizes = axes.secondary_yaxis("right")
    signed = ["+" * bool(step > 0) + significant(step, 2) for step in steps]
    sizes.set_yticks(places, signed, size=9)
    sizes.tick_params(length=0)
    sizes.spines["right"].set_visible(False)
    axes.set_xlabel(_scale(record, explained, label))
    ends = f"from {significant(base)} (dashed) to {significant(total)}"
    figure.suptitle(f"Row {shortened(row['row'].item(), 20)}: {ends}", fontsize=10)
    interval = interval_words(explained.attrs)
    return noted(figure, f"Bars: Shapley values. Black lines: the {interval} of each.")


def plot_contributions(record: Record, explained: xr.Dataset, ranks: Floats, label: int) -> Picture:
    """Plot every row's contribution from each column. ``ranks`` (row, column) gives the colours."""
    values = explained["contribution"].to_numpy()
    order = np.argsort(-np.abs(values).mean(axis=0), kind="stable")[:_MOST_SWARMS]
    figure, (axes,) = panels([1.9 + 0.3 * len(order)], width=5.2)
    rng, step = np.random.default_rng(0), -(-len(values) // _MOST_DOTS)
    colours = colormaps["viridis"].with_extremes(bad=MUTED)
    axes.axvline(0, color=MUTED, linewidth=1)
    for place, column in enumerate(order):
        own = values[::step, column]
        heights = place + rng.uniform(-0.3, 0.3, len(own))
        style = {"cmap": colours, "vmin": 0, "vmax": 1, "plotnonfinite": True, "linewidths": 0}
        dots = axes.scatter(own, heights, 7, ranks[::step, column], rasterized=True, **style)  # type: ignore[arg-type]
    list_down(axes, [shortened(c, 24) for c in explained["column"].values[order]], ticks=5)
    axes.set_xlabel(f"contribution to\n{_scale(record, explained, label)}")
    key = figure.colorbar(dots, aspect=30)
    key.set_ticks([0, 1], labels=["low, no", "high, yes"], size=8)
    more = f" (first {len(order)} of {values.shape[1]:,})" * (len(order) < values.shape[1])
    figure.suptitle(f"What each column adds{more}", fontsize=10)
    return noted(figure, "A dot is a row, coloured by its value. Grey: a category, or missing.")


def plot_map(record: Record, dependence: xr.Dataset, label: int) -> Picture:
    """Plot the partial dependence on two columns."""
    means = np.atleast_3d(dependence[record.family.quantity].to_numpy())[..., label]
    height, width = means.shape
    figure, (axes,) = panels([2.2 + 0.26 * height], width=3.2 + 0.3 * width)
    cells = axes.imshow(means, aspect="auto", origin="lower")
    across = [shortened(level, 18) for level in dependence["second_level"].values]
    axes.set_xticks(range(width), across, rotation=40, ha="right")
    axes.set_yticks(range(height), [shortened(level, 18) for level in dependence["level"].values])
    axes.set_xlabel(shortened(dependence.attrs["second_column"], 40))
    axes.set_ylabel(shortened(dependence.attrs["column"], 30))
    figure.colorbar(cells).ax.tick_params(labelsize=9)
    figure.suptitle(shortened(wording(record, label), 44), fontsize=10)
    return noted(figure, "The mean over rows, with both columns set.")


def plot_groups(record: Record, effects: pd.DataFrame, quantity: int, *, named: bool) -> Picture:
    """Plot one quantity's effects in order. Of many groups, only the two extremes are named."""
    facts, family = effects.attrs, record.family
    if effects.index.nlevels > 1:
        effects = pd.DataFrame(effects.xs(family.classes[quantity]))
    size = len(effects)
    shown = effects.iloc[np.linspace(0, size - 1, min(size, _MOST_DRAWN)).round().astype(int)]
    is_list, places = named and size <= _MOST_NAMED, np.arange(len(shown))
    figure, (axes,) = panels([1.6 + 0.2 * size if is_list else 4.2], width=4.8)
    thickness = float(np.clip(170 / len(shown), 0.6, 7))
    axes.axvline(0, color=MUTED, linewidth=1)
    axes.hlines(places, shown["lower"], shown["upper"], COLOURS[0], alpha=0.35, lw=thickness)
    axes.plot(shown["effect"], places, "o", color=COLOURS[0], markersize=np.clip(thickness, 1.5, 4))
    ticks = places if is_list else places[[0, -1]] if named else places[:0]
    axes.set_yticks(ticks, [shortened(name, 22) for name in shown.index[ticks]])
    margin = max(0.5, len(shown) / 50)
    axes.set_ylim(len(shown) - 1 + margin, -margin)
    some = f"{len(shown)} of " * (len(shown) < size)
    axes.set_title(wrapped(f"{effects.index.name}: {some}{size:,} groups, in order", 44), **TITLE)
    subject = shortened(explained_subject(record, quantity), 30)
    axes.set_xlabel(f"{facts['scale']} of {subject},\nless that of the average group")
    return noted(figure, f"Bars: {interval_words(facts)}s.")
