"""The picture of the groups' effects."""

import numpy as np
import pandas as pd

from pymc_forest.posterior.record import Record
from pymc_forest.report.canvas import COLOURS, MUTED, TITLE, Picture, noted, panels
from pymc_forest.report.text import explained_subject, shortened, wrapped

_MOST_NAMED, _MOST_DRAWN = 40, 400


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
    axes.set_xlabel(f"{facts['scale']} of {subject},\nless that of the average group", fontsize=9)
    return noted(figure, f"Bars: {100 * facts['prob']:g}% {facts['interval']}s.")
