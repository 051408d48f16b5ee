"""Two columns in their plane: the draws as points or as a histogram, a colour scale, and the density's contours."""

import textwrap
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import ScalarFormatter

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import Window
from sampler_cli.diagnostics.plane import Panel, Plane
from sampler_cli.plots.contours import MARGIN, Contours, Level, Surface
from sampler_cli.plots.figure import BLUE, RED, drawing, set_scale
from sampler_cli.words import label_text, off_axes_text, share_text

# Without the palest blues, so that a single draw shows against the white of none.
SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.15, 1, 256)))
DOT_SHADES = ListedColormap(colormaps["Blues"](np.linspace(0.4, 1, 256)))
LINES: Any = ("solid", "dashed", "dotted")
# In log f. Contours are interpolated, so zero density needs a finite stand-in.
FAR = 50.0
# The colour scale is logarithmic if the density varies by more than this over the central 90% of the draws, or if its
# top is so far above its median, as at a pole. For a normal the figures are 19 and 2.
WIDE_RANGE, TALL_PEAK = 40.0, 5.0
# It leaves out these shares of the draws at its ends, or one cell would stretch it.
SATURATED = (0.001, 0.01)
# Axes whose lengths differ by less than this factor get one unit, so that a circle is round.
NEARLY_SQUARE = 1.3
# An axis this long, relative to its values, has ticks short enough to be written in full.
PLAIN_TICKS = 1e-6
# Characters of tick labels that fit along an axis.
TICK_CHARACTERS = 36
FEWEST_TICKS, MOST_TICKS = 4, 8
SIZES = {1: (6.4, 5.8), 2: (10.4, 5.0), 3: (10.4, 9.0), 4: (10.4, 9.0)}


def plot_plane(
    file: BinaryIO,
    kind: str,
    title: str,
    names: Sequence[str],
    plane: Plane,
    dots: Array | None,
    surface: Surface | None,
) -> None:
    """`dots` are all the rows, if they are few."""
    count = len(plane.panels)
    note = f"{plane.n:,} draw{'' if plane.n == 1 else 's'}, {off_axes_text(plane.unseen, plane.n)}"
    if not surface:
        note += "; no contours are known"
    with drawing(file, kind, f"{title}\n{note}", SIZES[count]) as figure:
        for i, panel in enumerate(plane.panels):
            axes = figure.add_subplot((count + 1) // 2, min(count, 2), i + 1)
            _frame(axes, panel, names)
            if count > 1 and plane.n:
                axes.set_title(f"{share_text(panel.counts.sum() / plane.n)} of the draws")
            if panel.counts.any() and (dots is None or (panel.x.whole and panel.y.whole)):  # dots would hide each other
                _histogram(axes, panel, plane.n)
            elif panel.counts.any() and dots is not None:
                _dots(axes, dots[panel.cells(dots) >= 0], surface)
            if surface:
                _contours(axes, surface.contours(panel, count == 1), "the mass" if count == 1 else "this peak's mass")


def _frame(axes: Axes, panel: Panel, names: Sequence[str]) -> None:
    x_view, y_view = panel.x.spaced(2, MARGIN), panel.y.spaced(2, MARGIN)
    for axis, window, name in zip((axes.xaxis, axes.yaxis), (panel.x, panel.y), names, strict=True):
        set_scale(axes, axis, window, _ticks(window))
        axis.set_label_text(textwrap.fill(label_text(name), 40), parse_math=False)
        if window.scale == "linear" and np.ptp(window.edges) > PLAIN_TICKS * np.abs(window.edges).max():
            axis.set_major_formatter(ScalarFormatter(useOffset=False))
    axes.set(xlim=x_view, ylim=y_view)
    axes.spines[:].set_visible(True)
    is_linear = panel.x.scale == panel.y.scale == "linear"
    if is_linear and 1 / NEARLY_SQUARE < np.ptp(x_view) / np.ptp(y_view) < NEARLY_SQUARE:
        axes.set_aspect("equal")


def _ticks(window: Window) -> int:
    """As many as there is room for, from the digits before and after the point."""
    if window.scale != "linear":
        return MOST_TICKS
    size, step = np.log10([np.abs(window.edges).max(), np.ptp(window.edges) / MOST_TICKS])
    characters = 2 + max(1, np.ceil(size)) + max(0, np.ceil(-step))
    return int(np.clip(TICK_CHARACTERS // characters, FEWEST_TICKS, MOST_TICKS))


def _histogram(axes: Axes, panel: Panel, n: int) -> None:
    """Each cell's share over its area, so that the colours follow the contours on stretched axes too."""
    counts = np.ma.masked_equal(panel.counts, 0)
    values = counts / n / np.diff(panel.x.edges) / np.diff(panel.y.edges)[:, None]
    label = "share of the draws" if panel.x.whole and panel.y.whole else "density of the draws"
    if values.count() < counts.count() or not 1e-300 < values.min() <= values.max() < 1e300:
        values, label = counts, "draws in a cell"
    norm = _norm(values.compressed(), counts.compressed())
    mesh = axes.pcolormesh(panel.x.edges, panel.y.edges, values, cmap=SHADES, norm=norm, rasterized=True)
    _colour_scale(axes, mesh, label, values.compressed())


def _dots(axes: Axes, rows: Array, surface: Surface | None) -> None:
    size = float(np.clip(300 / len(rows) ** 0.5, 6, 25))
    if not surface:
        axes.scatter(rows[:, 0], rows[:, 1], s=size, color=BLUE, linewidths=0, alpha=0.7)
        return
    logs = surface.log_at(rows)
    order = np.argsort(logs, kind="stable")
    values = np.exp(np.fmax(logs - logs.max(), -600.0))[order]
    norm = _norm(values, np.ones(len(values)))
    dots = axes.scatter(rows[order, 0], rows[order, 1], s=size, c=values, cmap=DOT_SHADES, norm=norm, linewidths=0)
    _colour_scale(axes, dots, "density at a draw, relative to the highest", values)


def _norm(values: Array, weights: Array) -> Normalize:
    levels = [SATURATED[0], 0.05, 0.5, 0.95, 1 - SATURATED[1]]
    least, low, median, high, most = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    if values.max() < 2 * most:
        most = values.max()
    return LogNorm(least, most) if high > WIDE_RANGE * low or most > TALL_PEAK * median else Normalize(0, most)


def _colour_scale(axes: Axes, shown: ScalarMappable, label: str, values: Array) -> None:
    is_below, is_above = bool(values.min() < shown.norm.vmin), bool(values.max() > shown.norm.vmax)
    extend = [["neither", "max"], ["min", "both"]][is_below][is_above]
    axes.figure.colorbar(shown, cax=axes.inset_axes((1.03, 0, 0.04, 1)), label=label, extend=extend)


def _contours(axes: Axes, contours: Contours, whole: str) -> None:
    """With their legend, under the axes."""
    grid = contours.grid
    handles = []
    for level, line in zip(contours.levels, LINES, strict=False):
        excess = np.clip(grid.logs - level.log, -FAR, FAR)
        if excess.min() < 0 < excess.max():
            axes.contour(grid.x, grid.y, excess, [0], colors=RED, linestyles=line, linewidths=1.1)
        handles.append(Line2D([], [], color=RED, linestyle=line, linewidth=1.1, label=_region(level)))
    if contours.too_thin:
        label = f"{', '.join(map(_percent, contours.too_thin))}: too thin to draw"
        handles.append(Line2D([], [], linestyle="none", label=label))
    title = f"contours of the density, in shares of {whole}"
    under: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "borderaxespad": 4.2}
    axes.legend(handles=handles, title=title, title_fontsize=9, ncols=len(handles), **under)


def _region(level: Level) -> str:
    return "its edge: 100%" if level.share == 1 else f"densest {_percent(level)}"


def _percent(level: Level) -> str:
    return f"{level.share:.2%}" if 0.994 < level.share < 1 else f"{level.share:.0%}"
