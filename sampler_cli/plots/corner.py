"""A corner plot: each variable's histogram on the diagonal, and each pair below it."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from sampler_cli.arrays import Array
from sampler_cli.plots.figure import BLUE, PALE_BLUE, drawing

MOST_VARIABLES = 10
# With more rows than this, dots would merge into a blot, so pairs are shown by their counts.
MOST_DOTS = 3000
# A view reaches at most this many times the central 80% beyond it, or a heavy tail would flatten the rest.
FURTHEST_VIEW = 2.0


def plot_corner(file: BinaryIO, kind: str, title: str, names: Sequence[str], columns: Array) -> None:
    """`columns` has one row for each variable."""
    size = min(len(names), MOST_VARIABLES)
    note = f"{columns.shape[1]:,} rows" + f"; the first {size} of {len(names)} variables" * (size < len(names))
    views, inches = [view_of(column) for column in columns[:size]], max(5.4, 1.2 * size)
    with drawing(file, kind, f"{title}\n{note}", (inches, inches + 0.4)) as figure:
        figure.set_layout_engine("none")  # fitting dozens of panels by constraints takes seconds
        margins = {"left": 0.9 / inches, "bottom": 0.8 / inches, "right": 1 - 0.2 / inches, "top": 1 - 0.7 / inches}
        grid = figure.add_gridspec(size, size, wspace=0.08, hspace=0.08, **margins)
        for row, column in [(i, j) for i in range(size) for j in range(i + 1)]:
            axes = figure.add_subplot(grid[row, column], xlim=views[column])
            if row == column:
                _histogram(axes, columns[row], views[row])
            else:
                _pair(axes, columns[column], columns[row], views[column], views[row])
            _label(axes, names[column] if row == size - 1 else "", names[row] if column == 0 < row else "")
        figure.align_labels()


def view_of(values: Array) -> tuple[float, float]:
    if not values.size:
        return 0.0, 1.0
    least, low, high, greatest = np.quantile(values, [0.0005, 0.1, 0.9, 0.9995])
    lo, hi = max(least, low - FURTHEST_VIEW * (high - low)), min(greatest, high + FURTHEST_VIEW * (high - low))
    margin = 0.03 * (hi - lo) or abs(lo) / 10 or 1.0
    return float(lo - margin), float(hi + margin)


def _histogram(axes: Axes, values: Array, view: tuple[float, float]) -> None:
    counts, edges = np.histogram(values, int(np.clip(2 * len(values) ** (1 / 3), 5, 90)), view)
    axes.stairs(counts, edges, fill=True, facecolor=PALE_BLUE, edgecolor=BLUE, linewidth=0.8)
    axes.spines["left"].set_visible(False)


def _pair(axes: Axes, x: Array, y: Array, x_view: tuple[float, float], y_view: tuple[float, float]) -> None:
    if len(x) <= MOST_DOTS:
        axes.plot(x, y, ".", color=BLUE, markersize=2.5, markeredgewidth=0, alpha=0.6, rasterized=True)
    else:
        counts = np.histogram2d(y, x, int(np.clip(len(x) ** 0.5 / 3, 30, 120)), [y_view, x_view])[0]
        shades = PowerNorm(0.5, vmin=0)  # so that tails and light peaks still show
        extent = (*x_view, *y_view)
        axes.imshow(np.ma.masked_equal(counts, 0), "Blues", shades, aspect="auto", origin="lower", extent=extent)
    axes.set_ylim(y_view)


def _label(axes: Axes, x_name: str, y_name: str) -> None:
    for axis, name in ((axes.xaxis, x_name), (axes.yaxis, y_name)):
        axis.set_label_text(name, parse_math=False)
        if name:
            axis.set_major_locator(MaxNLocator(4, prune="both"))
        else:
            axis.set_ticks([])
    axes.tick_params(labelsize=8)
    axes.tick_params(axis="x", labelrotation=45)
