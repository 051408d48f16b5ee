"""Bins that suit a distribution, chosen from its quantiles, and counts gathered block by block.

Far-apart peaks each get a window of their own. Heavy tails and many decades get a stretched axis.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import LARGEST, LARGEST_INTEGER, SMALLEST, Array

# The share of the mass left out at each end, and the finest share that can earn a window.
TRIMMED = 5e-4
# A linear axis is too crowded if the range shown is this many times that of the middle half.
CROWDED = 30.0
# A positive variable whose quartiles differ by this factor spans decades.
DECADES = 50.0
# A gap is cut out if it is this many times as wide as the windows on both sides together.
WIDE_GAP = 8.0
MOST_WINDOWS = 4
MOST_BARS = 150
# In a smaller sample, gaps are chance.
FEWEST_SPLIT = 50
# The spread of so many values at the end of a sample shows how much further others may lie.
OUTERMOST = 20

_LEVELS = np.linspace(TRIMMED, 1 - TRIMMED, 1000)
_NONE = np.empty(0)


class Window(NamedTuple):
    edges: Array
    scale: str = "linear"  # or "log", or "asinh"
    knee: float = 1.0  # where an asinh axis turns from linear to logarithmic
    whole: bool = False  # its bins hold integers

    def spaced(self, count: int, margin: float = 0.0) -> Array:
        """Points from end to end, or further by a share of its length, evenly spaced on this axis."""
        ends = self.edges[[0, -1]]
        if self.scale == "log":
            beyond = np.exp(np.ptp(np.log(ends)) * margin)
            return np.geomspace(max(ends[0] / beyond, SMALLEST), min(ends[1] * beyond, LARGEST), count)
        lo, hi = np.arcsinh(ends / self.knee) if self.scale == "asinh" else ends
        beyond = hi * margin - lo * margin
        points = np.linspace(lo - beyond, hi + beyond, count)
        return np.asarray(self.knee * np.sinh(points) if self.scale == "asinh" else points)


class Histogram:
    """`ppf` gives quantiles. `points`, for a discrete variable, is "integers" or the values that it takes.

    Draws that equal one of the `atoms` are counted apart from the bins.
    """

    def __init__(
        self, ppf: Callable[[Array], Array], n: int, points: Array | str | None = None, atoms: Array = _NONE
    ) -> None:
        self.atoms, self.at_atoms = atoms, np.zeros(len(atoms), np.int64)
        self.discrete, self.n = points is not None, 0
        quantiles, (lowest, highest) = ppf(_LEVELS), ppf(np.array([0.0, 1.0]))
        groups = _groups(quantiles) if points is None or np.ptp(quantiles) > MOST_BARS else [quantiles]
        bins = int(np.clip(3 * n ** (1 / 3), 10, MOST_BARS) / len(groups) ** 0.5)
        self.windows = [_window(group, lowest, highest, bins) for group in groups]
        if points is not None:
            self.windows = [_between_points(window, points) for window in self.windows]
        self.counts = [np.zeros(len(window.edges) - 1, np.int64) for window in self.windows]

    def add(self, values: Array) -> None:
        self.n += len(values)
        if len(self.atoms):
            index = np.searchsorted(self.atoms[:-1], values)
            is_atom = self.atoms[index] == values
            self.at_atoms += np.bincount(index[is_atom], minlength=len(self.atoms))
            values = values[~is_atom]
        for window, counts in zip(self.windows, self.counts, strict=True):
            counts += np.histogram(values, window.edges)[0]

    @property
    def unseen(self) -> int:
        return self.n - int(sum(counts.sum() for counts in (*self.counts, self.at_atoms)))


def are_integers(values: Array) -> bool:
    """Small enough, too, for floats to hold the halves between them."""
    return bool(np.abs(values).max(initial=0) < LARGEST_INTEGER / 2 and not (values % 1).any())


def wide_gaps(values: Array) -> Array:
    """A point in each gap between far-apart peaks of a sample."""
    if len(values) < FEWEST_SPLIT or (are_integers(values) and np.ptp(values) <= MOST_BARS):
        return np.empty(0)
    groups = _groups(np.quantile(values, _LEVELS, method="inverted_cdf"))
    return np.array([below[-1] / 2 + above[0] / 2 for below, above in pairwise(groups)])


def window_around(values: Array, bins: int, domain: tuple[float, float]) -> Window:
    """One window for a sample. It ends where a larger sample would, so that no bin straddles an edge of the support."""
    ordered = np.sort(values)
    inner = min(OUTERMOST, len(values) - 1)
    lowest = max(ordered[0] - 2 * (ordered[inner] - ordered[0]), domain[0])
    highest = min(ordered[-1] + 2 * (ordered[-1] - ordered[-1 - inner]), domain[1])
    window = _window(np.quantile(ordered, _LEVELS, method="inverted_cdf"), lowest, highest, bins)
    return _between_points(window, "integers") if are_integers(values) else window


def _groups(quantiles: Array) -> list[Array]:
    """The quantiles, split at the few gaps that dwarf everything else."""
    gaps = np.diff(quantiles)
    inner = 4 + np.argsort(-gaps[4:-4], kind="stable")  # a group needs a few quantiles to have a width
    for count in range(MOST_WINDOWS - 1, 0, -1):
        cuts = np.sort(inner[:count])
        groups = np.split(quantiles, cuts + 1)
        widths = np.array([np.ptp(group) for group in groups])
        if widths.any() and min(map(len, groups)) > 4 and (gaps[cuts] > WIDE_GAP * (widths[:-1] + widths[1:])).all():
            return groups
    return [quantiles]


def _window(quantiles: Array, lowest: float, highest: float, bins: int) -> Window:
    lo, first, median, third, hi = (quantiles[int(p * (len(quantiles) - 1))] for p in (0, 0.25, 0.5, 0.75, 1))
    spread = third - first or hi - lo or abs(lo) or 1.0
    if lo > 0 and (third > DECADES * first or (hi - lo > CROWDED * spread and hi > DECADES * lo)):
        window = Window(np.array([lo, hi]), "log")
    elif hi - lo > CROWDED * spread and abs(median) < CROWDED * spread:
        window = Window(np.array([lo, hi]), "asinh", 10.0 ** np.round(np.log10(spread / 2)))
    else:
        lo, hi = max(lo, median - CROWDED / 2 * spread), min(hi, median + CROWDED / 2 * spread)
        margin = (hi - lo or spread) * max(0.06, 3 / len(quantiles))
        ends = (max(lo - margin, lowest), min(hi + margin, highest))
        window = Window(np.array(ends if ends[0] < ends[1] else (lo - margin, hi + margin)))
    return window._replace(edges=np.unique(window.spaced(bins + 1)))


def _between_points(window: Window, points: Array | str) -> Window:
    """Edges halfway between values: a bar for each if they are few, else bins of whole values."""
    lo, hi = window.edges[0], window.edges[-1]
    if isinstance(points, str):
        lo, hi = np.ceil(lo), np.floor(hi)
        if window.scale == "linear" or hi - lo < MOST_BARS:
            step = 1 if hi - lo < MOST_BARS else np.ceil((hi - lo) / len(window.edges))
            return Window(np.arange(lo, hi + step + 1, step) - 0.5, whole=True)
        return window._replace(edges=np.unique(np.r_[np.round(window.edges), hi + 1]) - 0.5, whole=True)
    gaps = np.diff(points) if len(points) > 1 else np.ones(1)
    halfway = np.r_[points[0] - gaps[0] / 2, points[:-1] + np.diff(points) / 2, points[-1] + gaps[-1] / 2]
    first, last = np.searchsorted(points, lo), np.searchsorted(points, hi, side="right")
    picked = (
        np.arange(first, last + 1) if last - first <= MOST_BARS else np.r_[np.searchsorted(points, window.edges), last]
    )
    edges = halfway[np.unique(picked)]
    return window._replace(edges=edges) if edges[0] > 0 or window.scale != "log" else Window(edges)
