"""The look that all figures share, and saving them. Nothing here uses pyplot or the user's matplotlibrc."""

import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import matplotlib
from matplotlib.figure import Figure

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
