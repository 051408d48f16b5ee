"""Counts of two columns in the cells of a grid, gathered block by block. Far-apart peaks each get a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import MOST_WINDOWS, Window, wide_gaps, window_around

FEWEST_BINS, MOST_BINS = 16, 240

Domain = tuple[float, float]


class Panel(NamedTuple):
    x: Window
    y: Window
    counts: Array  # a row for each bin of y

    def cells(self, rows: Array) -> Array:
        """For each row, its cell's place in the flattened counts, or -1."""
        return cells_of(rows, self.x.edges, self.y.edges)


def cells_of(rows: Array, x_edges: Array, y_edges: Array) -> Array:
    x, y = rows.T
    is_inside = (x_edges[0] <= x) & (x <= x_edges[-1]) & (y_edges[0] <= y) & (y <= y_edges[-1])
    across, up = np.searchsorted(x_edges[1:-1], x, "right"), np.searchsorted(y_edges[1:-1], y, "right")
    return np.where(is_inside, up * (len(x_edges) - 1) + across, -1)


class Plane:
    """Laid out for n rows that are distributed like `typical`, and lie inside the domains."""

    def __init__(self, typical: Array, n: int, domains: Sequence[Domain]) -> None:
        self.n = 0
        self.panels = []
        for rows in _clusters(typical):
            share = len(rows) / len(typical)
            bins = int(np.clip(2 * (n * share) ** (1 / 3), FEWEST_BINS, MOST_BINS))
            x, y = (window_around(values, bins, domain) for values, domain in zip(rows.T, domains, strict=True))
            self.panels.append(Panel(x, y, np.zeros((len(y.edges) - 1, len(x.edges) - 1), np.int64)))

    def add(self, rows: Array) -> None:
        self.n += len(rows)
        for panel in self.panels:
            cells = panel.cells(rows)
            counts = panel.counts.reshape(-1)
            counts += np.bincount(cells + 1, minlength=len(counts) + 1)[1:]
            rows = rows[cells < 0]

    @property
    def unseen(self) -> int:
        return self.n - int(sum(panel.counts.sum() for panel in self.panels))


def _clusters(rows: Array) -> list[Array]:
    """The rows, split at the wide gaps of either column for as long as few parts result."""
    parts = [rows]
    for column in (0, 1, 0):
        finer = []
        for part in parts:
            sides = np.searchsorted(wide_gaps(part[:, column]), part[:, column])
            finer += [part[sides == side] for side in np.unique(sides)]
        if len(finer) <= MOST_WINDOWS:
            parts = finer
    return parts
