"""Contours of a density f in two variables, around the smallest regions that hold given shares of the mass.

The region where f is at least its own (1 - p) quantile over its draws holds the share p: Hyndman (1996).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.diagnostics.histogram import Window
from sampler_cli.diagnostics.plane import Panel, cells_of
from sampler_cli.model import Density

SHARES = (0.5, 0.9, 0.99)
# Values of log f this close, relative to their size, differ only by rounding: they are one plateau.
TIED = 1e-12
# Evaluations of f for one purpose, times the terms in each: fewer points are taken of a sum over much data.
BUDGET = 5e7
FEWEST_POINTS, MOST_POINTS = 120**2, 900**2
# A grid resolves a region if it has this share of the region's draws inside it. Else the contour would be specks.
RESOLVED = 0.8
# Of an axis, added at each end, so that a contour along the edge of the domain shows.
MARGIN = 0.02


class Level(NamedTuple):
    log: float
    share: float  # more than was asked for, if f has a plateau at this height


class Grid(NamedTuple):
    x: Array
    y: Array
    logs: Array  # a row for each y


def affordable_points(density: Density) -> int:
    return int(np.clip(BUDGET / density.program.width(), FEWEST_POINTS, MOST_POINTS))


class Contours(NamedTuple):
    grid: Grid
    levels: list[Level]
    too_thin: list[Level]


class Surface(NamedTuple):
    density: Density
    axes: Sequence[int]  # for each of its variables, the axis that shows it
    draws: Array  # with a column for each axis

    def log_at(self, rows: Array) -> Array:
        """log f, with -inf outside the domain. An integer stands for all that rounds to it."""
        variables = [scalar for variable in self.density.model.variables for scalar in variable.scalars()]
        columns = []
        is_inside = np.ones(len(rows), bool)
        for variable, axis in zip(variables, self.axes, strict=True):
            values = np.rint(rows[:, axis]) if variable.discrete else rows[:, axis]
            is_inside &= (variable.domain[0] <= values) & (values <= variable.domain[1])
            columns.append(values)
        logs = np.full(len(rows), -np.inf)
        if is_inside.any():
            logs[is_inside] = self.density.log_at(*(values[is_inside] for values in columns))
        return np.asarray(np.nan_to_num(logs, nan=-np.inf, neginf=-np.inf))

    def contours(self, panel: Panel, is_alone: bool) -> Contours:
        """One panel among several has shares of its own mass: a far needle is too tall for any others."""
        points = affordable_points(self.density)
        draws = (self.draws if is_alone else self.draws[panel.cells(self.draws) >= 0])[:points]
        x, y = _nodes(panel.x, math.isqrt(points)), _nodes(panel.y, math.isqrt(points))
        nodes = np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2)
        grid = Grid(x, y, self.log_at(nodes).reshape(len(y), len(x)))
        logs, nearest = self.log_at(draws), _nearest(grid, draws)
        levels = _levels(logs)
        resolved = [level for level in levels if np.mean(nearest[logs >= level.log] >= level.log) >= RESOLVED]
        return Contours(grid, resolved, [level for level in levels if level not in resolved])


def _nodes(window: Window, count: int) -> Array:
    return np.unique(window.spaced(count, MARGIN))


def _nearest(grid: Grid, rows: Array) -> Array:
    """log f at the node nearest to each row, or -inf off the grid."""
    edges = (np.r_[nodes[0], nodes[:-1] + np.diff(nodes) / 2, nodes[-1]] for nodes in (grid.x, grid.y))
    cells = cells_of(rows, *edges)
    return np.where(cells < 0, -np.inf, grid.logs.ravel()[cells])


def _levels(logs: Array) -> list[Level]:
    """From the innermost. Those on one plateau are one, so a flat density has a single contour, at its edge."""
    levels = {}
    for log in np.quantile(logs, 1 - np.array(SHARES), method="inverted_cdf"):
        log -= TIED * (1 + abs(log))
        share = float(np.mean(logs >= log))
        levels[share] = Level(float(log), share)
    return list(levels.values())
