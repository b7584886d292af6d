"""Pictures of survival over time."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from pymc_forest.analysis.scoring.curves import GROUPS
from pymc_forest.families.times.survival import DAY
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.times import survival_of
from pymc_forest.report.canvas import COLOURS, INK, TITLE, Picture, noted, panels
from pymc_forest.report.text import interval_words, shortened

MOST_CURVES = len(COLOURS)


def _in_days(record: Record) -> bool:
    """Say whether the times are durations, which are drawn in days."""
    return survival_of(record, "A survival curve").in_seconds


def _labelled(axes: Axes, record: Record, title: str) -> None:
    unit = ", in days" if _in_days(record) else ""
    time = shortened(record.schema.target.name, 26) + unit
    axes.set(xlim=(0, None), ylim=(0, 1.02), xlabel=time, ylabel="survival")
    axes.set_title(title, **TITLE)
    axes.legend(frameon=False, fontsize=8)


def plot_survival(record: Record, curves: xr.Dataset) -> Picture:
    """Plot some rows' curves with their bands."""
    figure, (axes,) = panels([3.8], width=5)
    times = curves["time"].to_numpy()
    times = times / np.timedelta64(1, "D") if _in_days(record) else times
    for at, colour in enumerate(COLOURS[: curves.sizes["row"]]):
        own = curves.isel(row=at)
        axes.fill_between(times, own["lower"], own["upper"], color=colour, alpha=0.2, linewidth=0)
        axes.plot(times, own["survival"], color=colour, label=shortened(own["row"].item(), 24))
    _labelled(axes, record, "Predicted survival")
    return noted(figure, f"Bands: {interval_words(curves.attrs)}s.")


def plot_kaplan_meier(record: Record, curves: pd.DataFrame) -> Picture:
    """Plot the training rows' curves, overall and by risk group, against their replicates."""
    figure, (axes,) = panels([3.8])
    colours = dict(zip(GROUPS, (INK, COLOURS[5], COLOURS[1], COLOURS[0]), strict=True))
    for name, own in curves.groupby("group", sort=False):
        times = own.index.get_level_values("time") / (DAY if _in_days(record) else 1)
        colour = colours[str(name)]
        axes.fill_between(times, own["lower"], own["upper"], color=colour, alpha=0.2, linewidth=0)
        axes.plot(times, own["observed"], ".-", color=colour, label=name, markersize=3, lw=1)
    _labelled(axes, record, "Kaplan-Meier curves, by thirds of risk")
    return noted(figure, "Lines: observed. Bands: 90% of replicates.")
