"""Atoms as stems, on a scale of probability to the right. One at infinity stands past the end of the axis."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import Histogram
from sampler_cli.plots.figure import BLUE, GREEN


def draw_stems(panels: Sequence[Axes], histogram: Histogram, p: Array) -> list[Artist]:
    """Gives the entries for a legend."""
    x, seen = histogram.atoms, histogram.at_atoms / max(1, histogram.n)
    handles: list[Artist] = []
    for axes, window in zip(panels, histogram.windows, strict=True):
        is_last = axes is panels[-1]
        past_end = window.spaced(2, margin=0.05)[-1] if is_last else np.inf
        shown = ((window.edges[0] <= x) & (x <= window.edges[-1])) | ((x == np.inf) & is_last)
        places = np.minimum(x[shown], past_end)
        twin = axes.twinx()
        twin.margins(x=0.02)
        twin.vlines(places, 0, p[shown], GREEN, linewidth=1.6)
        handles = [*twin.plot(places, p[shown], "o", color=GREEN, markersize=5, label="atoms")]
        if histogram.n:
            handles += twin.plot(places, seen[shown], "_", color=BLUE, markersize=13, label="their draws")
        if is_last and x[-1] == np.inf:
            twin.annotate("∞", (past_end, max(p[-1], seen[-1])), (0, 6), textcoords="offset points", ha="center")
        twin.set_ylim(0, 1.15 * max(p.max(), seen.max()))
        twin.spines.right.set_visible(is_last)
        twin.yaxis.set_visible(is_last)
        twin.set_ylabel("probability of an atom", color=GREEN)
    return handles
