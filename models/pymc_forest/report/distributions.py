"""Pictures of how well a number's or a count's predictive distribution fits."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pymc_forest.features.concealing import LEAST_ROWS
from pymc_forest.posterior.record import Record
from pymc_forest.report.canvas import ALARM, COLOURS, MUTED, TITLE, Picture, noted, panels
from pymc_forest.report.text import shortened

_MOST_COUNTS = 40  # bars in a rootogram


def _collection(figure: Picture, axes: Axes, data: xr.Dataset) -> Any:
    """Let ArviZ draw on a figure of ours, which pyplot does not know of."""
    from arviz_plots import PlotCollection

    root = xr.Dataset({"figure": np.array(figure, object)})
    plots = xr.DataTree.from_dict({"/": root, "plot": xr.Dataset({"y": np.array(axes, object)})})
    return PlotCollection(data, plots, backend="matplotlib")


def plot_residuals(record: Record, residuals: pd.DataFrame) -> Picture:
    """Plot each row's residual against its predicted mean."""
    figure, (axes,) = panels([3.6])
    outside = ~residuals["covered"]
    axes.axhline(0, color=MUTED, linewidth=1, linestyle="--")
    errors = residuals["observed"] - residuals["mean"]
    colours = np.where(outside, ALARM, COLOURS[0])
    axes.scatter(residuals["mean"], errors, 8, colours, alpha=0.5, linewidths=0, rasterized=True)
    axes.xaxis.set_major_locator(MaxNLocator(4))  # large numbers have long labels
    axes.set_xlabel(f"predicted {shortened(record.schema.target.name, 26)}")
    axes.set_ylabel("observed less predicted")
    axes.set_title("Residuals", **TITLE)
    return noted(figure, f"Red: outside the row's 90% interval ({outside.mean():.0%} are).")


def plot_pit(residuals: pd.DataFrame, coverage: bool) -> Picture:
    """Plot how far the predictive quantiles, or central intervals, are from holding their share."""
    from arviz_plots import plot_ecdf_pit

    figure, (axes,) = panels([3.6])
    data = xr.Dataset({"y": ("row", residuals["pit"].to_numpy())})
    plot_ecdf_pit(
        xr.DataTree.from_dict({"pit": data}),
        group="pit",
        sample_dims=["row"],
        coverage=coverage,
        plot_collection=_collection(figure, axes, data),
        visuals={
            "title": False,
            "ecdf_lines": {"color": COLOURS[0]},
            "suspicious_points": {"color": ALARM},
            "p_value_text": {"fontsize": 8},
        },
    )
    axes.set_xlabel("central interval, %" if coverage else "predictive quantile")
    axes.set_ylabel(f"share of rows {'inside' if coverage else 'below'} it, less that due")
    axes.set_title("Coverage" if coverage else "Calibration of the distribution", **TITLE)
    return noted(figure, "Right if it stays near 0. Red: most at odds with that.")


def plot_rootogram(record: Record, counts: xr.DataTree) -> Picture:
    """Plot how often each count occurs, beside how often it does in the replicates."""
    from arviz_plots import plot_ppc_rootogram

    figure, (axes,) = panels([3.6])
    observed = counts["observed_data"]["y"].to_numpy()
    few = min((LEAST_ROWS - 1) / max(len(observed) - 1, 1), 0.5)  # neither end is one row's count
    low, high = (int(end) for end in np.quantile(observed, [few, min(1 - few, 0.99)]))
    high, width = max(high, low + 3), 1 + (high - low) // _MOST_COUNTS
    binned = counts.map_over_datasets(lambda own: own.clip(low, high + width) // width * width)
    plot_ppc_rootogram(
        binned,
        ci_prob=0.9,
        plot_collection=_collection(figure, axes, binned["observed_data"].to_dataset().isel(row=0)),
        visuals={
            "title": False,
            "predictive_markers": {"color": COLOURS[0], "size": 14},
            "credible_interval": {"color": COLOURS[0]},
            "observed_markers": {"size": 22},
            "grid": {"color": "#e4e7eb"},
        },
    )
    ends = "the ends: or beyond" if low else "the last: or more"
    grouped = f", in steps of {width:,}" * (width > 1)
    axes.set_xlabel(f"{shortened(record.schema.target.name, 26)}{grouped} ({ends})")
    axes.set_ylabel("rows, on a root scale")
    axes.set_title("Rootogram", **TITLE)
    return noted(figure, "Black: observed. Blue: replicates, with 90% of them.")
