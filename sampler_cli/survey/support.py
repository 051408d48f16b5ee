"""Runs of cells as stretches of the line, with the round ends that they have within rounding."""

import math

import numpy as np

from sampler_cli.arrays import Array, runs
from sampler_cli.model import Density, Flag
from sampler_cli.survey.cells import FLOATS_OF_SLACK, Cells, is_histogram
from sampler_cli.words import simplest_between

Stretch = tuple[float, float]


def find_support(density: Density, cells: Cells) -> list[Stretch]:
    possible = ~cells.has(Flag.ZERO)
    if is_histogram(density):  # its edges are exact, and may be many
        ends = np.append(cells.a, cells.b[-1])[np.diff(possible, prepend=False, append=False)].tolist()
        return list(zip(ends[::2], ends[1::2], strict=True))
    if density.variable.discrete:
        possible &= (cells.high > -np.inf) | (cells.b - cells.a > 1)
    seen = (cells.point_low > -np.inf) | (cells.low > -np.inf)
    return [stretch(density, cells, run) for run in runs(possible) if seen[run].any()]


def joined_support(density: Density, stretches: list[Stretch]) -> list[Stretch]:
    """With a stretch of no length for each atom that lies outside these."""
    x = density.model.atoms.x
    lows, highs = np.array(stretches).T
    is_inside = np.r_[lows, np.nan][np.searchsorted(highs, x)] <= x
    return sorted([*stretches, *((point, point) for point in x[~is_inside].tolist())])


def trimmed_runs(allowed: Array, wanted: Array) -> list[slice]:
    """Each run of allowed cells, from its first wanted cell to its last."""
    found = [run.start + np.flatnonzero(wanted[run]) for run in runs(allowed)]
    return [slice(inside[0], inside[-1] + 1) for inside in found if len(inside)]


def stretch(density: Density, cells: Cells, run: slice) -> Stretch:
    first, last = run.start, run.stop - 1
    a, b = float(cells.a[first]), float(cells.b[last]) - density.variable.discrete
    if density.variable.labels is not None:
        return float(density.variable.labels[int(a)]), float(density.variable.labels[int(b)])
    ends = []
    for x, cell, end, outermost in (
        (a, first, density.variable.domain[0], 0),
        (b, last, density.variable.domain[1], len(cells.a) - 1),
    ):
        # A formula whose very logarithm overflows on the way to zero has no edge there.
        faded = math.isinf(end) and x / math.copysign(1e100, end) > 1 and cells.point_high[cell] < -1e200
        if cell == outermost or faded:
            ends.append(x if density.variable.discrete and math.isfinite(end) else end)
        else:
            slack = 0.0 if density.variable.discrete else FLOATS_OF_SLACK * math.ulp(x)
            ends.append(simplest_between(x - slack, x + slack))
    return ends[0], ends[1]
