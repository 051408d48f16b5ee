"""The look that all figures share, and saving them. Nothing here uses pyplot or the user's matplotlibrc."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator

from sampler_cli.diagnostics.histogram import Window

# From the Okabe-Ito palette, which readers with any colour vision can tell apart.
BLUE, PALE_BLUE, RED, GREEN, GREY = "#0072B2", "#9ECAE8", "#D55E00", "#009E73", "#777777"
TITLE_LINES = 2
TITLE_CHARACTERS_PER_INCH = 11

_STYLE: Any = {
    "axes.formatter.limits": (-4, 6),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.titlesize": 11,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals ask for embedded TrueType
    "savefig.dpi": 160,
    "svg.hashsalt": "sampler",
}
# Without a date, the same run gives the same file.
_METADATA: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def drawing(file: BinaryIO, kind: str, title: str, size: tuple[float, float] = (6.4, 4.2)) -> Iterator[Figure]:
    """A figure to draw on, saved to the file as `kind` (png, svg or pdf) on leaving. The title stays plain text."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        figure = Figure(figsize=size, layout="constrained")
        width = int(size[0] * TITLE_CHARACTERS_PER_INCH)
        lines = (textwrap.fill(line, width, max_lines=TITLE_LINES, placeholder=" ...") for line in title.splitlines())
        figure.suptitle("\n".join(lines), parse_math=False)
        yield figure
        figure.savefig(file, format=kind, metadata=_METADATA[kind])


def set_scale(axes: Axes, axis: Axis, window: Window, ticks: int) -> None:
    """Stretch an axis as its window is stretched, with about so many ticks."""
    stretch = axes.set_xscale if axis is axes.xaxis else axes.set_yscale
    if window.scale == "linear":
        axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10], integer=window.whole, min_n_ticks=1))
    elif window.scale == "log":
        stretch("log")
    else:
        stretch("asinh", linear_width=window.knee)
        axis.set_major_locator(FixedLocator(_decades(window, ticks)))
        axis.set_minor_locator(NullLocator())


def _decades(window: Window, ticks: int) -> list[float]:
    """Zero, and powers of ten either side that are far enough from it for their labels. matplotlib's would collide."""
    ends = window.edges[[0, -1]]
    length = np.ptp(np.arcsinh(ends / window.knee)) / math.log(10)
    step = math.ceil(length / ticks)
    first = round(math.log10(window.knee)) + (step if length > ticks / 2 else 0)
    powers = [10.0**k for k in range(first, math.floor(math.log10(np.abs(ends).max())) + 1, step)]
    return [*(-power for power in reversed(powers)), 0.0, *powers]
