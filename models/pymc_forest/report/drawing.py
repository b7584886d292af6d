"""A tree as a picture: questions above, yes to the left, each leaf with its posterior."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.patches import FancyBboxPatch, Rectangle
from rich.cells import cell_len

from pymc_forest.analysis.explaining.best_trees import Reading
from pymc_forest.analysis.explaining.partitions import Branch, Fork, Tip
from pymc_forest.messages import count, plain
from pymc_forest.posterior.record import Posterior
from pymc_forest.report.canvas import COLOURS, INK, MUTED, SOFT_INK, Picture, literal
from pymc_forest.report.text import leaf_words, path_words, wording, wrapped

# Lengths are in points, as font sizes are.
_FONT, _LINE, _PAD, _GAP, _DROP, _BAR = 9, 12, 6, 10, 30, 9
_SMALL: dict[str, Any] = {"size": _FONT - 1, "color": SOFT_INK}

type Readings = Mapping[Tip, Reading]


@dataclass
class _Box:
    """A node, and the room that its subtree takes on each level, measured from its own centre."""

    branch: Branch
    lines: list[str]
    width: float
    left: list[float]
    right: list[float]
    children: list[tuple[float, "_Box"]] = field(default_factory=list)

    @property
    def height(self) -> float:
        return _LINE * len(self.lines) + 2 * _PAD + _BAR * isinstance(self.branch, Tip)

    def placed(self, x: float = 0.0, depth: int = 0) -> Iterator[tuple[float, int, "_Box"]]:
        yield x, depth, self
        for offset, child in self.children:
            yield from child.placed(x + offset, depth + 1)


def _text_width(text: str) -> float:
    # An upper estimate, since an SVG's viewer chooses the font.
    wide = sum(0.45 if c in "MW@%mw" else 0.15 if c.isupper() else 0 for c in text)
    return _FONT * (0.58 * cell_len(text) + wide)


def _words(fit: Posterior, branch: Branch, readings: Readings) -> list[str]:
    if isinstance(branch, Fork):
        question = path_words(fit.schema.binarizer, ((branch.question, True),))
        return wrapped(f"{question}?", 24).splitlines()
    name = wrapped(fit.family.quantities[readings[branch].lead], 16, 2).splitlines()
    figures = leaf_words(fit, readings[branch])
    return [*name * (len(fit.family.shown) > 1), *figures, count(branch.rows, "row")]


def _lay_out(fit: Posterior, branch: Branch, readings: Readings) -> _Box:
    """Push the two subtrees together until they nearly touch on some level."""
    lines = _words(fit, branch, readings)
    width = max(map(_text_width, lines)) + 2 * _PAD
    box = _Box(branch, lines, width, [-width / 2], [width / 2])
    if isinstance(branch, Fork):
        yes, no = _lay_out(fit, branch.yes, readings), _lay_out(fit, branch.no, readings)
        apart = max(a - b for a, b in zip(yes.right, no.left, strict=False)) + _GAP
        box.children = [(-apart / 2, yes), (apart / 2, no)]
        for depth in range(max(len(yes.left), len(no.left))):
            present = [(x, child) for x, child in box.children if depth < len(child.left)]
            box.left.append(min(x + child.left[depth] for x, child in present))
            box.right.append(max(x + child.right[depth] for x, child in present))
    return box


def draw_tree(fit: Posterior, root: Branch, readings: Readings, prob: float, note: str) -> Picture:
    """Draw a tree at the size that its words need, with a note underneath."""
    top = _lay_out(fit, root, readings)
    placed = list(top.placed())
    heights = [max(b.height for _, d, b in placed if d == depth) for depth in range(len(top.left))]
    tops = np.cumsum([0, *(height + _DROP for height in heights)])
    first, *many = fit.family.shown
    shown = "the likeliest class, its probability" if many else wording(fit, first)
    key = f"Each leaf: {shown}, {100 * prob:g}% interval, training rows. {plain(note)}"
    span = max(top.right) - min(top.left)
    caption = wrapped(key, int(max(span, 260) / (0.6 * _FONT)), 6).splitlines()
    width = max(span, *map(_text_width, caption)) + 2 * _GAP
    height = tops[-1] - _DROP + _LINE * len(caption) + 3 * _GAP
    start = (max(top.right) + min(top.left) - width) / 2

    figure = Picture(figsize=(width / 72, height / 72))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(start, start + width), ylim=(height - _GAP, -_GAP))
    axes.set_axis_off()
    reach = _reach(fit, readings)
    for x, depth, box in placed:
        reading = readings[box.branch] if isinstance(box.branch, Tip) else None
        _draw_box(axes, fit, box, (x, tops[depth]), reading, reach)
        bend = tops[depth + 1] - _DROP / 2
        for (offset, _), answer in zip(box.children, ("yes", "no"), strict=False):
            way = [x, x, x + offset, x + offset], [tops[depth], bend, bend, tops[depth + 1]]
            axes.plot(*way, color=MUTED, linewidth=1, zorder=0)
            side = "left" if answer == "yes" else "right"
            axes.text(x + offset, bend - 3, answer, ha=side, **_SMALL)
    middle, foot = start + width / 2, tops[-1] - _DROP + _GAP
    axes.text(middle, foot, "\n".join(caption), ha="center", va="top", **_SMALL)
    return literal(figure)


def _reach(fit: Posterior, readings: Readings) -> tuple[float, float]:
    """Return the values that an empty bar and a full one stand for."""
    low, high = fit.family.limits
    means = [reading.overall.mean[0] for reading in readings.values()]
    return (low if np.isfinite(low) else min(means), high if np.isfinite(high) else max(means))


def _draw_box(
    axes: Axes,
    fit: Posterior,
    box: _Box,
    top: tuple[float, float],
    reading: Reading | None,
    reach: tuple[float, float],
) -> None:
    x, y = top
    left, fill, bold = x - box.width / 2, np.array(to_rgb("#f5f7fa")), -1
    if reading:
        mean, label, bold = reading.overall.mean, reading.lead, len(box.lines) - 3
        mean, shown = (mean - reach[0]) / (reach[1] - reach[0] or 1), fit.family.shown
        colours = {at: COLOURS[series % len(COLOURS)] for series, at in enumerate(shown)}
        fill = 1 - 0.45 * mean[label] * (1 - np.array(to_rgb(colours[label])))
        edge, bar = left + _PAD, box.width - 2 * _PAD
        for c in sorted(range(len(mean)), key=lambda at: at not in shown):
            corner = edge, y + box.height - _BAR - 2
            axes.add_artist(
                Rectangle(corner, bar * mean[c], 5, fc=colours.get(c, "w"), ec=MUTED, lw=0.3)
            )
            edge += bar * mean[c]
    outline = FancyBboxPatch((left, y), box.width, box.height, "round,pad=0,rounding_size=4")
    outline.set(facecolor=tuple(fill), edgecolor=MUTED, linewidth=0.8, zorder=0.5)
    axes.add_artist(outline)
    for at, line in enumerate(box.lines):
        weight = "bold" if at == bold else "normal"
        baseline = y + _PAD + _LINE * at + _FONT
        axes.text(x, baseline, line, ha="center", size=_FONT, color=INK, weight=weight)
