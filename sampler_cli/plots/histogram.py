"""Draws against the normalised density, or either alone."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import Histogram, Window
from sampler_cli.plots.figure import BLUE, PALE_BLUE, RED, drawing
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import exp_text, share_text

CURVE_POINTS = 1200
# The axis stops at this many times the tallest bin, so that a pole or a needle cannot flatten the rest.
HEADROOM = 1.6


def histogram_for(distribution: Distribution, n: int) -> Histogram:
    density = distribution.density
    points = None if not density.discrete else "integers" if density.labels is None else density.labels
    return Histogram(distribution.ppf, n, points)


def title_for(distribution: Distribution) -> str:
    density, constant = distribution.density, exp_text(distribution.log_normalizer)
    return (
        f"f({density.names[0]}) = {density.text}\nC = {constant}, the {'sum' if density.discrete else 'integral'} of f"
    )


def plot_histogram(file: BinaryIO, kind: str, histogram: Histogram, distribution: Distribution) -> None:
    count = len(histogram.windows)
    with drawing(file, kind, title_for(distribution), (6.4 + 1.6 * (count - 1), 4.2)) as figure:
        draw_histogram(
            list(figure.subplots(1, count, squeeze=False)[0]), histogram, distribution.density.names[0], distribution
        )


def plot_columns(file: BinaryIO, kind: str, title: str, histograms: dict[str, Histogram]) -> None:
    """Draws whose density is not known: one row for each column."""
    with drawing(file, kind, title, (6.4, 1.6 + 2.4 * len(histograms))) as figure:
        rows = figure.subfigures(len(histograms), 1, squeeze=False)[:, 0]
        for row, (name, histogram) in zip(rows, histograms.items(), strict=True):
            draw_histogram(list(row.subplots(1, len(histogram.windows), squeeze=False)[0]), histogram, name, None)


def draw_histogram(panels: Sequence[Axes], histogram: Histogram, name: str, distribution: Distribution | None) -> None:
    for axes, window, counts in zip(panels, histogram.windows, histogram.counts, strict=True):
        edges = window.edges
        # Bins of a discrete variable show the mean probability of their values.
        sizes = _values_in_bins(edges, distribution) if histogram.discrete else np.diff(edges)
        seen = counts / max(1, histogram.n) / sizes
        expected = seen if distribution is None else np.diff(distribution.cdf(edges)) / sizes
        label = f"{histogram.n:,} draws" + (
            f" ({share_text(histogram.unseen / histogram.n)} off the axis)" if histogram.unseen else ""
        )
        top = max(seen.max(), expected.max())
        if histogram.discrete:
            middles, heights = (edges[:-1] + edges[1:]) / 2, seen if histogram.n else expected
            bars = np.diff(edges) * 0.85 if sizes.max() > 1 else np.diff(edges).min() * 0.85
            if distribution and distribution.density.labels is not None and sizes.max() == 1:
                middles = distribution.density.labels[np.searchsorted(distribution.density.labels, edges[:-1])]
            axes.bar(middles, heights, bars, color=PALE_BLUE, label=label if histogram.n else None)
            axes.xaxis.get_major_locator().set_params(
                **({"integer": True} if window.scale == "linear" and edges[0] % 1 == 0.5 else {})
            )
            if distribution:
                axes.plot(middles, expected, "o", color=RED, markersize=4 if len(middles) < 50 else 2, label="f / C")
        else:
            if histogram.n:
                axes.stairs(seen, edges, fill=True, color=PALE_BLUE, label=label)
                axes.stairs(seen, edges, color=BLUE, linewidth=0.5)
            if distribution:
                x, y = _curve(window, distribution)
                axes.plot(x, y, color=RED, linewidth=1.4, label="f / C")
                top = min(max(top, np.nanmax(y)), top * HEADROOM)
        _scale(axes, window, expected[expected > 0].min(initial=top), top or 1.0)
        axes.set_xlabel(name, parse_math=False)
        axes.locator_params(axis="x", **({"nbins": 3} if len(panels) > 1 and window.scale == "linear" else {}))
    panels[0].set_ylabel("probability" if histogram.discrete else "density")
    handles, labels = panels[0].get_legend_handles_labels()
    panels[0].legend(handles, labels, loc="lower left", bbox_to_anchor=(0.08, 1), ncols=2).set_in_layout(
        len(panels) == 1
    )
    if len(panels) > 1:
        panels[0].set_title(" ", pad=18)  # room for the legend


def _values_in_bins(edges: Array, distribution: Distribution | None) -> Array:
    labels = distribution and distribution.density.labels
    return np.diff(edges if labels is None else np.searchsorted(labels, edges))


def _curve(window: Window, distribution: Distribution) -> tuple[Array, Array]:
    """Points spread along the axis, and more where the mass and the modes are, so that no peak is stepped over."""
    x = np.r_[window.spaced(CURVE_POINTS), distribution.ppf(np.linspace(0, 1, CURVE_POINTS)[1:-1]), distribution.modes]
    x = np.unique(x[(window.edges[0] <= x) & (x <= window.edges[-1])])
    y = distribution.pdf(x)
    return x[np.isfinite(y)], y[np.isfinite(y)]


def _scale(axes: Axes, window: Window, least: float, top: float) -> None:
    if window.scale == "linear":
        axes.set_ylim(0, top * 1.05)
        axes.margins(x=0.01)
        return
    if window.scale == "log":
        axes.set_xscale("log")
    else:
        axes.set_xscale("asinh", linear_width=window.knee)
    axes.set_yscale("log")
    axes.set_xlim(window.edges[0], window.edges[-1])
    axes.set_ylim(max(least / 3, 1e-300), top * 2)
