"""Figures that need no display and touch neither pyplot's state nor matplotlib's settings."""

import hashlib
import io
from typing import Any

from matplotlib.axes import Axes
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import FigureCanvasSVG, RendererSVG
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

INK, SOFT_INK, MUTED, ALARM = "#1f2933", "#52606d", "#9aa5b1", "#c0392b"
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")
TITLE: dict[str, Any] = {"loc": "left", "fontsize": 10}
_RASTER_DPI = 200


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
        panel.xaxis.label.set_fontsize(9)
        panel.yaxis.label.set_fontsize(9)
    return figure, axes


def list_down(axes: Axes, names: list[str], ticks: int = 4) -> None:
    """Give each name a line, the first at the top. Few ticks across leave room for long numbers."""
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(ticks))


def literal(figure: Picture) -> Picture:
    """Keep every label as it is written: a column called ``$x$`` is no formula."""
    for text in figure.findobj(Text):
        text.set(parse_math=False, usetex=False)
    return figure


def noted(figure: Picture, note: str) -> Picture:
    """Finish a figure with a key to its marks."""
    figure.supxlabel(note, fontsize=8, color=SOFT_INK)
    return literal(figure)


class _Renderer(RendererSVG):
    """Does what ``svg.fonttype`` and ``svg.hashsalt`` would, which all threads share."""

    _draw_text_as_path = RendererSVG._draw_text_as_text

    def _make_id(self, kind: str, content: object) -> str:
        return kind + hashlib.sha256(str(content).encode()).hexdigest()[:10]

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> Any:
        """Leave the room of a wide letter for one that only the viewer's fonts have."""
        font = get_font(findfont(prop))
        known = "".join(letter if font.get_char_index(ord(letter)) else "W" for letter in s)
        return super().get_text_width_height_descent(known, prop, ismath)  # type: ignore[no-untyped-call]


def as_svg(figure: Picture) -> bytes:
    """Return SVG whose text stays text, so that the viewer's fonts draw any script."""
    image, (width, height) = io.StringIO(), figure.get_size_inches()
    blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    vector = _Renderer(72 * width, 72 * height, image, image_dpi=_RASTER_DPI, metadata=blank)  # type: ignore[no-untyped-call]
    figure.set_dpi(72)
    # The layout measures text with the canvas's renderer.
    FigureCanvasSVG(figure).get_renderer = lambda: vector  # type: ignore[attr-defined]
    mixed: Any = MixedModeRenderer(figure, width, height, _RASTER_DPI, vector)  # type: ignore[no-untyped-call]
    figure.draw(mixed)
    mixed.finalize()
    return image.getvalue().encode()
