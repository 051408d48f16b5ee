"""The domain cut into cells [a, b], each with bounds on log f over it and at one point inside.

A discrete cell holds the integers a to b - 1, so that b - a counts them.
"""

from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import LARGEST, LARGEST_INTEGER, SMALLEST, Array
from sampler_cli.errors import BadInput, Declined
from sampler_cli.model import Density, Flag
from sampler_cli.model.expression import STEPS
from sampler_cli.program import tree

# Beside the flags of the bounds: what a cell's `low` and `high` rest on, where that is not the arithmetic.
EXTRAPOLATED = 64  # both are the cell's mean height under a power law
PROBED = 128  # `high` is the value at a point nearer the peak, on a tail that was seen to fall

# Off-centre, so that a cell's point is not a round number: that is where formulas have their singularities.
POINT_POSITION = 0.4871
# A cell whose ends differ by more than this factor is split geometrically.
WIDE_RATIO = 4.0
# Bounds at a point that are further apart than this, absolutely and relatively, say nothing about its value.
BLIND_WIDTH, BLIND_RELATIVE_WIDTH = 0.5, 1e-9

# Bounds at an integer this far apart, in a formula with steps, straddle one of them.
UNDECIDED_STEP = 1e-3
# An error that moving x by this many floats would explain is float spacing, not rounding.
FLOATS_OF_SLACK = 16

_POWERS_OF_TWO = 2.0 ** np.r_[-1074, -1064:-16:12, -16:16, 16:1024:12]


class Cells(NamedTuple):
    a: Array
    b: Array
    point: Array
    low: Array
    high: Array
    flags: Array
    point_low: Array
    point_high: Array
    point_flags: Array

    def take(self, index: Array | slice) -> "Cells":
        return Cells(*(field[index] for field in self))

    def has(self, flag: int) -> Array:
        return np.asarray(self.flags & flag != 0)

    @property
    def log_width(self) -> Array:
        return np.asarray(np.log(self.b - self.a))

    @property
    def seen_mass(self) -> Array:
        """As a logarithm: the mass if f were everywhere what it is at the point, unless that is infinite."""
        return np.where(self.point_high < np.inf, self.point_low + self.log_width, -np.inf)

    @property
    def noise(self) -> Array:
        """How uncertain rounding leaves log f at the point."""
        width = np.subtract(
            self.point_high, self.point_low, np.zeros(len(self.a)), where=self.point_high > self.point_low
        )
        return np.asarray(width / 2)

    @property
    def rounding(self) -> Array:
        """The noise, where it is more than the spacing of floats explains."""
        seen = np.fmax(*(np.abs(neighbour - self.point_high) for neighbour in beside(self.point_high, np.nan)))
        change = np.fmin(self.high - self.low, seen) * (np.spacing(np.abs(self.point)) / (self.b - self.a))
        return np.where(self.noise > FLOATS_OF_SLACK * change, self.noise, 0.0)

    @property
    def blind(self) -> Array:
        """Where overflow or cancellation hides f even at a point, so that no splitting can bound it."""
        unknown = self.noise > BLIND_WIDTH + BLIND_RELATIVE_WIDTH * np.abs(self.point_high)
        return np.asarray(unknown | (self.point_high == np.inf))

    def indivisible(self, discrete: bool) -> Array:
        return np.asarray(self.b - self.a == 1 if discrete else np.nextafter(self.a, np.inf) >= self.b)


def first_cells(density: Density) -> Cells:
    """A few hundred cells that cover the domain, ever finer towards zero and towards its ends."""
    lo, hi = density.variable.domain
    if density.variable.discrete:
        if np.ceil(lo) > np.floor(hi):
            raise BadInput(f"the domain holds no integer between {lo:g} and {hi:g}.")
        if any(LARGEST_INTEGER <= abs(end) < np.inf for end in (lo, hi)):
            raise Declined(
                "the domain goes beyond 2**53, where 64-bit floats skip integers.\nTry a blank end, as in 0:"
            )
        start, stop = max(np.ceil(lo), -LARGEST_INTEGER), min(np.floor(hi) + 1, LARGEST_INTEGER)
    else:
        start, stop = max(lo, -LARGEST), min(hi, LARGEST)
    edges = [[start, 0.0, stop], _POWERS_OF_TWO, -_POWERS_OF_TWO]
    edges += [end + side * np.spacing(abs(end)) * 8.0 ** np.arange(18) for end, side in ((lo, 1), (hi, -1)) if end]
    joined = np.concatenate(edges)
    if density.variable.discrete:
        joined = np.floor(np.r_[joined, density.variable.knots])
    ordered = np.sort(joined[(start <= joined) & (joined <= stop)])
    distinct = ordered[1:] > ordered[:-1]
    return bounded(density, ordered[:-1][distinct], ordered[1:][distinct])


def is_histogram(density: Density) -> bool:
    root, variable = density.model.expression, density.variable
    if (root.kind, root.text) != ("table", STEPS) or root.args[0].kind != "variable" or variable.discrete:
        return False
    return bool(root.values[0, 0] <= variable.domain[0] and variable.domain[1] <= root.values[0, -1])


def bins_as_cells(density: Density) -> Cells:
    """Of a histogram, whose bounds are its heights."""
    (lo, hi), (edges, heights) = density.variable.domain, density.model.expression.values
    inner = edges[(lo < edges) & (edges < hi)]
    if lo < 0 < hi and 0 not in inner:
        inner = np.insert(inner, inner.searchsorted(0.0), 0.0)
    a, b = np.append(lo, inner), np.append(inner, hi)
    logs = np.log(heights[edges.searchsorted(a, side="right") - 1])
    flags = np.where(logs == -np.inf, Flag.ZERO | Flag.MAYBE_ZERO, 0)
    return Cells(a, b, a + (b - a) * POINT_POSITION, logs, logs.copy(), flags, logs, logs, flags)


def between(a: Array, b: Array, fraction: Array | float, discrete: bool) -> Array:
    """A point part of the way from a to b. No cell has zero inside it."""
    x = a + (b - a) * fraction
    near, far = np.minimum(np.abs(a), np.abs(b)), np.maximum(np.abs(a), np.abs(b))
    if (wide := (far > WIDE_RATIO * near) & (near > 0)).any():
        log_a, log_b = (np.log(np.maximum(np.abs(end), SMALLEST)) for end in (a, b))
        x = np.where(wide & (fraction > 0), np.copysign(np.exp(log_a + (log_b - log_a) * fraction), x), x)
    return np.asarray(np.clip(np.floor(x) if discrete else x, a, b))


def bounded(density: Density, a: Array, b: Array) -> Cells:
    last = b - density.variable.discrete
    point = between(a, last, POINT_POSITION, density.variable.discrete)
    (low, point_low), (high, point_high), (flags, point_flags) = density.over_cells(a, last, point)
    cells = Cells(a, b, point, low, high, flags, point_low, point_high, point_flags)
    return _at_integers(density, cells) if density.variable.discrete else cells


def _at_integers(density: Density, cells: Cells) -> Cells:
    """An integer has one value, even where the bounds straddle a step inside a function. 0/0 counts as inf."""
    sound, values = cells.point_flags & Flag.FAULTY == 0, cells.point_low.copy()
    values[sound] = density.log_at(cells.point[sound])
    on_step = (cells.noise > UNDECIDED_STEP) & bool(density.form.value.traits & tree.STEPWISE)
    if on_step.any():  # as opposed to rounding, which leaves the slope finite
        jumps = density.slope_over(cells.point[on_step], cells.point[on_step]).hi == np.inf
        on_step[on_step] = jumps | (cells.point_flags[on_step] & Flag.MAYBE_ZERO != 0)
    unsettled = np.isnan(values) & (cells.point_high < np.inf)  # out of reach of exact arithmetic: the bounds stand
    values[(cells.point_low == -np.inf) & ~on_step] = -np.inf  # zero within rounding, as is sin(pi*k)
    values[np.isnan(values) | ((values == -np.inf) & (cells.point_high == np.inf))] = np.inf
    single = (cells.b - cells.a == 1) & ~unsettled
    undecided = (on_step & ~unsettled) | (single & (values == -np.inf))
    cells.point_low[undecided] = cells.point_high[undecided] = values[undecided]
    cells.low[single] = cells.high[single] = values[single]
    return cells


def split(density: Density, cells: Cells, pieces: Array) -> tuple[Cells, Array]:
    """Each cell in so many pieces; and, for each cell of the result, the index that it had, or -1 if it is new."""
    chosen = np.flatnonzero(pieces > 1)
    counts = pieces[chosen]
    parent, stops = np.repeat(chosen, counts), np.cumsum(counts)
    position = np.arange(len(parent)) - np.repeat(stops - counts, counts)
    a = between(cells.a[parent], cells.b[parent], position / pieces[parent], density.variable.discrete)
    b = np.append(a[1:], 0.0)
    b[stops - 1] = cells.b[chosen]
    return _replace(density, cells, parent[a < b], a[a < b], b[a < b])


def cut_at(density: Density, cells: Cells, points: Array) -> Cells:
    """A cell whose bounds are extrapolated stays whole."""
    a = np.union1d(cells.a, points[(cells.a[0] < points) & (points < cells.b[-1])])
    parent, b = np.searchsorted(cells.a, a, side="right") - 1, np.append(a[1:], cells.b[-1])
    is_new = ((np.bincount(parent) > 1) & ~cells.has(EXTRAPOLATED))[parent]
    return _replace(density, cells, parent[is_new], a[is_new], b[is_new])[0] if is_new.any() else cells


def _replace(density: Density, cells: Cells, parent: Array, a: Array, b: Array) -> tuple[Cells, Array]:
    """Put the cells [a, b] in the place of their parents, which they cover in order."""
    new = bounded(density, a, b)
    probed = cells.flags[parent] & PROBED
    new = new._replace(
        high=np.where(probed, np.minimum(new.high, cells.high[parent]), new.high), flags=new.flags | probed
    )
    children = np.bincount(parent, minlength=len(cells.a))
    origin = np.repeat(np.arange(len(children)), np.maximum(children, 1))
    result, fresh = cells.take(origin), np.flatnonzero(children[origin])
    for field, values in zip(result, new, strict=True):
        field[fresh] = values
    origin[fresh] = -1
    return result, origin


def beside(values: Array, outside: float) -> tuple[Array, Array]:
    """Each cell's left and right neighbours' values."""
    padded = np.empty(len(values) + 2, values.dtype)
    padded[1:-1], padded[0], padded[-1] = values, outside, outside
    return padded[:-2], padded[2:]
