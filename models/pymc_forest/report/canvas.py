"""Figures that need no display and touch none of pyplot's state."""

import io
import warnings
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.text import Text

INK, MUTED, ALARM = "#1f2933", "#9aa5b1", "#c0392b"
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
TITLE: dict[str, Any] = {"loc": "left", "fontsize": 10}


class Picture(Figure):
    """A matplotlib figure that shows itself in a notebook. Write it with ``savefig``."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def panels(heights: list[float], across: int = 1, width: float = 4.4) -> tuple[Picture, list[Axes]]:
    """Return a grid with one panel for each height, in inches."""
    across = min(across, len(heights))
    lines = [max(heights[start : start + across]) for start in range(0, len(heights), across)]
    figure = Picture(figsize=(width * across, sum(lines)), layout="constrained")
    grid = figure.add_gridspec(len(lines), across, height_ratios=[h - 0.8 for h in lines])
    axes = [figure.add_subplot(grid[divmod(at, across)]) for at in range(len(heights))]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=9)
    return figure, axes


def literal(figure: Picture) -> Picture:
    """Keep every label as it is written: a column called ``$x$`` is no formula."""
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure


def noted(figure: Picture, note: str) -> Picture:
    """Finish a figure with a key to its marks."""
    figure.supxlabel(note, fontsize=8, color="#52606d")
    return literal(figure)


def as_svg(figure: Picture) -> bytes:
    """Return SVG whose text stays text, so that the viewer's fonts draw any script."""
    from matplotlib import rc_context

    image = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        # savefig would lay the figure out and draw it twice.
        figure.set_dpi(200)
        FigureCanvasSVG(figure).print_svg(image, metadata=blank)  # type: ignore[no-untyped-call]
    return image.getvalue()
