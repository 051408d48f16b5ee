"""Draws against the normalised density, or either alone."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import Histogram, Window
from sampler_cli.plots.figure import BLUE, PALE_BLUE, RED, drawing, set_scale
from sampler_cli.plots.stems import draw_stems
from sampler_cli.survey.distribution import Distribution
from sampler_cli.words import exp_text, label_text, share_text

CURVE_POINTS = 1200
# The axis stops at this many times the tallest bin, so that a pole or a needle cannot flatten the rest.
HEADROOM = 1.6
# A bin's probability that is only what rounding leaves once an atom is taken out.
NO_MASS = 1e-15


def histogram_for(distribution: Distribution, n: int) -> Histogram:
    density = distribution.density
    points = (
        None
        if not density.variable.discrete
        else "integers"
        if density.variable.labels is None
        else density.variable.labels
    )
    return Histogram(distribution.shown_quantiles(), n, points, distribution.stems)


def title_for(distribution: Distribution) -> str:
    density, constant = distribution.density, exp_text(distribution.log_normalizer)
    operation = "sum" if density.variable.discrete else "integral"
    share = f"; beside the atoms, f / C has the share {distribution.atoms.rest:.4g}" if distribution.atoms else ""
    return f"f({density.variable.name}) = {density.text}\nC = {constant}, the {operation} of f{share}"


def plot_histogram(file: BinaryIO, kind: str, histogram: Histogram, distribution: Distribution) -> None:
    with _panels(file, kind, title_for(distribution), len(histogram.windows)) as panels:
        draw_histogram(panels, histogram, distribution.density.variable.name, distribution)


def plot_column(
    file: BinaryIO, kind: str, title: str, histogram: Histogram, name: str, marginal: Distribution | None = None
) -> None:
    """Draws whose density is not known, or is that of one variable among several."""
    with _panels(file, kind, title, len(histogram.windows)) as panels:
        draw_histogram(panels, histogram, name, marginal)


@contextmanager
def _panels(file: BinaryIO, kind: str, title: str, count: int) -> Iterator[list[Axes]]:
    with drawing(file, kind, title, (6.4 + 1.6 * (count - 1), 4.2)) as figure:
        yield list(figure.subplots(1, count, squeeze=False)[0])


def draw_histogram(panels: Sequence[Axes], histogram: Histogram, name: str, distribution: Distribution | None) -> None:
    unseen = f" ({share_text(histogram.unseen / histogram.n)} off the axis)" if histogram.unseen else ""
    label = f"{histogram.n:,} draws{unseen}" if histogram.n else None
    for axes, window, counts in zip(panels, histogram.windows, histogram.counts, strict=True):
        seen = counts / max(1, histogram.n)
        expected = seen if distribution is None else distribution.shown_masses(window.edges)
        set_scale(axes, axes.xaxis, window, 8 if len(panels) == 1 else 3)
        (_draw_bars if histogram.discrete else _draw_curve)(axes, window, seen, expected, label, distribution)
        axes.set_xlabel(label_text(name), parse_math=False)
        axes.margins(x=0.01)
        axes.yaxis.set_visible(bool(expected.max() > NO_MASS or counts.any() or not len(histogram.atoms)))
    handles = panels[0].get_legend_handles_labels()[0]
    if distribution and len(histogram.atoms):
        handles += draw_stems(panels, histogram, distribution.atoms.at(histogram.atoms))
    panels[0].legend(
        handles=handles, loc="lower left", bbox_to_anchor=(0.08 if len(handles) < 3 else 0, 1), ncols=4, columnspacing=1
    ).set_in_layout(len(panels) == 1)
    if len(panels) > 1:
        panels[0].set_title(" ", pad=18)  # room for the legend


def _draw_bars(
    axes: Axes, window: Window, seen: Array, expected: Array, label: str | None, distribution: Distribution | None
) -> None:
    """A bar that holds several values shows their mean probability."""
    edges, values = window.edges, distribution.density.variable.labels if distribution else None
    sizes = np.diff(edges if values is None else np.searchsorted(values, edges))
    middles, widths = (edges[:-1] + edges[1:]) / 2, np.diff(edges)
    if values is not None and sizes.max() == 1:
        middles, widths = values[np.searchsorted(values, edges[:-1])], widths.min()
    axes.bar(middles, (seen if label else expected) / sizes, 0.85 * widths, color=PALE_BLUE, label=label)
    if distribution:
        axes.plot(
            middles,
            expected / sizes,
            "o",
            color=RED,
            markersize=4 if len(middles) < 50 else 2,
            label="exact" if distribution.atoms else "f / C",
        )
    _set_heights(axes, "probability", expected / sizes, (seen / sizes).max(), window.scale != "linear")


def _draw_curve(
    axes: Axes, window: Window, seen: Array, expected: Array, label: str | None, distribution: Distribution | None
) -> None:
    """Over many decades the density is per decade, so that equal areas still hold equal mass."""
    per_decade = window.scale == "log"
    sizes = np.diff(np.log10(window.edges) if per_decade else window.edges)
    top = (np.maximum(seen, expected) / sizes).max()
    if label:
        axes.stairs(seen / sizes, window.edges, fill=True, color=PALE_BLUE, label=label)
        axes.stairs(seen / sizes, window.edges, color=BLUE, linewidth=0.5)
    if distribution:
        # More points where the mass and the modes are, so that no peak is stepped over.
        x = np.r_[
            window.spaced(CURVE_POINTS),
            distribution.density_quantiles(np.linspace(0, 1, CURVE_POINTS)[1:-1]),
            distribution.modes,
        ]
        x = np.unique(x[(window.edges[0] <= x) & (x <= window.edges[-1])])
        y = distribution.pdf(x) * (x * np.log(10) if per_decade else 1.0)
        x, y = x[np.isfinite(y)], y[np.isfinite(y)]
        axes.plot(x, y, color=RED, linewidth=1.4, label="density" if distribution.atoms else "f / C")
        top = np.clip(y.max(), top, top * HEADROOM)
    _set_heights(
        axes, "density per decade" if per_decade else "density", expected / sizes, top, window.scale == "asinh"
    )


def _set_heights(axes: Axes, label: str, expected: Array, top: float, logarithmic: bool) -> None:
    top = max(top, expected.max()) or 1.0
    if logarithmic:
        axes.set(ylabel=label, yscale="log", ylim=(expected[expected > 0].min(initial=top) / 3, top * 2))
    else:
        axes.set(ylabel=label, ylim=(0, top * 1.05))
