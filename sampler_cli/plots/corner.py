"""A corner plot: each column's histogram on the diagonal, with its density if known, and each pair below it."""

import textwrap
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import PowerNorm
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import are_integers
from sampler_cli.plots.figure import BLUE, PALE_BLUE, RED, drawing
from sampler_cli.plots.histogram import HEADROOM
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import label_text, off_axes_text

MOST_COLUMNS = 10
# Up to so many integers each get a bin of their own.
MOST_BARS = 40
# With more rows than this, dots would merge into a blot, so pairs are shown by their counts.
MOST_DOTS = 3000
# A view reaches at most this many times the central 80% beyond it, or a heavy tail would flatten the rest.
FURTHEST_VIEW = 2.0
LABEL_CHARACTERS_PER_INCH = 12
CURVE_POINTS = 300


class Shown(NamedTuple):
    name: str
    values: Array
    marginal: Distribution | None


def plot_corner(file: BinaryIO, kind: str, title: str, note: str, columns: Sequence[Shown]) -> None:
    size = len(columns)
    views = [view_of(column.values) for column in columns]
    inches = max(5.4, 1.2 * size)
    label_width = int(LABEL_CHARACTERS_PER_INCH * inches / size)
    is_seen = np.ones(len(columns[0].values), bool)
    for each, (lo, hi) in zip(columns, views, strict=True):
        is_seen &= (lo <= each.values) & (each.values <= hi)
    title += f"\n{note}, {off_axes_text(int(np.sum(~is_seen)), len(is_seen))}"
    with drawing(file, kind, title, (inches, inches + 0.4)) as figure:
        figure.set_layout_engine("none")  # fitting dozens of panels by constraints takes seconds
        margins = {"left": 0.9 / inches, "bottom": 0.9 / inches, "right": 1 - 0.2 / inches, "top": 1 - 0.7 / inches}
        grid = figure.add_gridspec(size, size, wspace=0.08, hspace=0.08, **margins)
        for row, column in [(i, j) for i in range(size) for j in range(i + 1)]:
            axes = figure.add_subplot(grid[row, column], xlim=views[column])
            if row == column:
                _histogram(axes, columns[row], views[row])
            else:
                _pair(axes, columns[column].values, columns[row].values, views[column], views[row])
            _label(axes.xaxis, columns[column] if row == size - 1 else None, label_width)
            _label(axes.yaxis, columns[row] if column == 0 < row else None, label_width)
            axes.tick_params(labelsize=8)
            axes.tick_params(axis="x", labelrotation=45)
        figure.align_labels()
        if any(column.marginal for column in columns):
            handles = [Patch(color=PALE_BLUE, label="draws"), Line2D([], [], color=RED, label="exact marginal")]
            figure.legend(handles=handles, loc="upper right", bbox_to_anchor=(margins["right"], margins["top"]))


def view_of(values: Array) -> tuple[float, float]:
    if not values.size:
        return 0.0, 1.0
    least, low, high, greatest = np.quantile(values, [0.0005, 0.1, 0.9, 0.9995])
    lo, hi = max(least, low - FURTHEST_VIEW * (high - low)), min(greatest, high + FURTHEST_VIEW * (high - low))
    margin = 0.03 * (hi - lo) or abs(lo) / 10 or 1.0
    if are_integers(values):  # room for the outermost bars
        margin = max(margin, 0.6)
    return float(lo - margin), float(hi + margin)


def _edges(values: Array, view: tuple[float, float], bins: int) -> Array:
    """Integers get bins of equally many values."""
    lo, hi = view
    if not are_integers(values):
        return np.unique(np.linspace(lo, hi, bins + 1))
    step = np.ceil((hi - lo) / max(bins, MOST_BARS))
    return np.arange(np.ceil(lo), hi + step + 1, step) - 0.5


def _histogram(axes: Axes, column: Shown, view: tuple[float, float]) -> None:
    rows = len(column.values)
    edges = _edges(column.values, view, int(np.clip(2 * rows ** (1 / 3), 5, 90)))
    marginal = column.marginal
    if marginal and not marginal.density.variable.discrete:  # so that no bin straddles an end of the support
        lo, hi = np.clip(marginal.ppf([0.0, 1.0]), *view)
        edges = np.linspace(lo, hi, len(edges))
    counts = np.histogram(column.values, edges)[0]
    axes.stairs(counts, edges, fill=True, facecolor=PALE_BLUE, edgecolor=BLUE, linewidth=0.8)
    if marginal:
        expected = rows * np.diff(marginal.cdf(edges))
        if marginal.density.variable.discrete:
            axes.plot(edges[:-1] + np.diff(edges) / 2, expected, "o", color=RED, markersize=2.5)
        else:
            x = np.linspace(edges[0], edges[-1], CURVE_POINTS)
            curve = rows * np.diff(marginal.cdf(x)) * (len(x) - 1) / len(counts)
            axes.plot(x[:-1] + np.diff(x) / 2, curve, color=RED, linewidth=1.2)
            top = max(counts.max(), expected.max(), 1)
            axes.set_ylim(0, 1.05 * np.clip(curve.max(), top, HEADROOM * top))
    axes.spines["left"].set_visible(False)


def _pair(axes: Axes, x: Array, y: Array, x_view: tuple[float, float], y_view: tuple[float, float]) -> None:
    if len(x) <= MOST_DOTS:
        axes.plot(x, y, ".", color=BLUE, markersize=2.5, markeredgewidth=0, alpha=0.6, rasterized=True)
    else:
        bins = int(np.clip(len(x) ** 0.5 / 3, 30, 120))
        counts, y_edges, x_edges = np.histogram2d(y, x, [_edges(y, y_view, bins), _edges(x, x_view, bins)])
        shades = PowerNorm(0.5, vmin=0)  # so that tails and light peaks still show
        extent = (x_edges[0], x_edges[-1], y_edges[0], y_edges[-1])
        image = np.ma.masked_equal(counts, 0)
        axes.imshow(image, "Blues", shades, aspect="auto", interpolation="nearest", origin="lower", extent=extent)
    axes.set_ylim(y_view)


def _label(axis: Axis, column: Shown | None, width: int) -> None:
    """Only the outer panels have a name and ticks. The name is wrapped to `width` characters."""
    if column is None:
        axis.set_ticks([])
        return
    name = textwrap.fill(label_text(column.name), width, max_lines=2, placeholder="...")
    axis.set_label_text(name, parse_math=False, fontsize=8 if "\n" in name else 10)
    axis.set_major_locator(MaxNLocator(4, prune="both", integer=are_integers(column.values)))
