"""Where the tables in a formula have their corners and jumps. Between those, quadrature meets a smooth function."""

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.model import Density
from sampler_cli.model.expression import POWER_LAWS, STEPS, Expression
from sampler_cli.model.lower import Lowering
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.survey.cells import Cells, is_histogram

# Relative: the bounds on a table's argument may be this wide at a point. A corner is cut out with such a margin.
MARGIN = 32 * EPS
# Beyond so many, as under a periodic argument, corners are left to adaptive splitting.
MOST_CORNERS = 300_000
FLOAT_BITS = 64


def table_corners(density: Density, cells: Cells) -> Array:
    """Those within cells that may hold mass."""
    root = density.model.expression
    if len(density.variable.knots) or is_histogram(density):  # the table is the density by itself
        return density.variable.knots
    tables = [part for part in in_order([root]) if part.kind == "table" and part.variables and not part.has_axes]
    return np.concatenate([np.empty(0), *(_corners(density, cells, table) for table in tables)])


def _corners(density: Density, cells: Cells, table: Expression) -> Array:
    knots, (argument,) = table.values[0], table.args
    if argument.kind == "variable" and table.text != POWER_LAWS:
        jumps = knots if table.text == STEPS else knots[:1]
        return np.asarray(np.r_[knots, np.nextafter(jumps, -np.inf), np.nextafter(knots[-1], np.inf)])
    margin = MARGIN * np.abs(knots) * (1 + np.abs(np.log(knots)) if table.text == POWER_LAWS else 1)
    targets = np.sort(np.r_[knots - margin, knots + margin, knots[[0, -1]]])
    program = Points(Program([Lowering([density.variable])(argument).value], density.inputs))
    live = cells.take(cells.high > -np.inf)
    ends = program(np.array([live.a, live.b]))[0]
    first, stop = np.sort(targets.searchsorted(ends), axis=0)
    counts = np.where(np.isnan(ends).any(axis=0), 0, stop - first)
    if counts.sum() > MOST_CORNERS:
        return np.empty(0)
    cell = np.repeat(np.arange(len(counts)), counts)
    wanted = targets[np.arange(len(cell)) + (stop - counts.cumsum())[cell]]
    is_rising = (ends[0] < ends[1])[cell]
    lo, hi = live.a[cell], live.b[cell]
    for _ in range(FLOAT_BITS if len(cell) else 0):
        middle = lo / 2 + hi / 2
        is_before = (program(middle)[0] <= wanted) == is_rising
        lo, hi = np.where(is_before, middle, lo), np.where(is_before, hi, middle)
    return np.append(lo, hi)
