"""Where the two sides of a comparison meet, along lines parallel to an axis.

A point is a row with a value for each column of the model. The gap of a comparison is its left side minus its right.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from sampler_cli.arrays import LARGEST, Array, runs
from sampler_cli.model.expression import Expression
from sampler_cli.model.lower import Lowering
from sampler_cli.model.variables import Variable
from sampler_cli.program import interval
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.degree import degree
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.program import Program
from sampler_cli.words import simplest_between

# How far from zero, or from an end of the domain, the lines pass. A surface of any ordinary size meets one of them.
SCALES = (1.0, 0.1, 10.0, 1e-4, 0.0)
# Of each line, the crossings nearest to zero.
MOST_CROSSINGS = 8
# Sixteen rounds of sixteen pieces close in on one of the 2**64 floats.
PIECES = ROUNDS = 16
# Two places on a line that no one would type. A gap that is zero at both is zero all along.
_ANYWHERE = np.array([-0.7319046, 1.2871553])
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Columns:
    """Where each variable's values lie in a point."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.variables = variables
        self.inputs = [variable.node for variable in variables]
        widths = [node.width for node in self.inputs]
        self.starts = dict(zip((variable.name for variable in variables), np.cumsum([0, *widths]), strict=False))
        self.lo, self.hi = np.repeat([variable.domain for variable in variables], widths, axis=0).T
        self._discrete = np.repeat([variable.discrete for variable in variables], widths)

    def boxes(self, lows: Array, highs: Array) -> list[Interval]:
        """For each variable, from rows of points."""
        places = [
            slice(start, start + node.width) if node.axis else start
            for start, node in zip(self.starts.values(), self.inputs, strict=True)
        ]
        return [Interval(lows[:, place], highs[:, place]) for place in places]

    def bases(self) -> Iterator[Array]:
        """Points of the domain for lines to pass through."""
        count = len(self.lo)
        for i, scale in enumerate(SCALES if count > 1 else SCALES[:1]):
            offset = scale * (2 * (np.arange(1 + i * count, 1 + (i + 1) * count) * _GOLDEN_RATIO % 1) - 1)
            step = np.minimum(np.abs(offset), (self.hi - self.lo) * np.abs(offset) / (1 + np.abs(offset)))
            point = np.where(self.lo > -np.inf, self.lo + step, np.where(self.hi < np.inf, self.hi - step, offset))
            yield np.where(self._discrete, np.clip(np.round(point), np.ceil(self.lo), np.floor(self.hi)), point)


def along(point: Array, column: int, values: Array | Sequence[float]) -> Array:
    points = np.tile(point, (len(values), 1))
    points[:, column] = values
    return points


class Crossings:
    """Of one comparison."""

    def __init__(self, comparison: Expression, columns: Columns, lower: Lowering) -> None:
        self._columns = columns
        left, right = (lower(side).value for side in comparison.args)
        self._gap = left - right
        self._bounds = Bounds(Program([self._gap], columns.inputs))
        picked = {part.args[0].text: part.values[0] for part in in_order([comparison]) if part.kind == "gather"}
        # For each continuous variable that it holds, one column.
        self.lines = {
            variable.name: int(columns.starts[variable.name] + picked.get(variable.name, 0))
            for variable in columns.variables
            if variable.name in self._gap.names and not variable.discrete
        }

    def gap(self, lows: Array, highs: Array) -> Interval:
        """A row for each box, and a column for each place on the comparison's axis."""
        (bounds,) = self._bounds(*self._columns.boxes(lows, highs))
        return Interval(*(end.reshape(len(lows), -1) for end in bounds))

    def on_line(self, point: Array, name: str) -> list[float]:
        """Where the gap may be zero; or else where it comes closest, so that the next line passes nearer."""
        column = self.lines[name]
        found = self._solved(point, column) if degree(self._gap, {name}) <= 1 else self._bisected(point, column)
        inside = np.clip(found, self._columns.lo[column], self._columns.hi[column])
        return sorted(set(inside[np.isfinite(inside)].tolist()), key=abs)[:MOST_CROSSINGS]

    def _values(self, point: Array, column: int, x: Array | Sequence[float]) -> Array:
        lo, hi = self.gap(*[along(point, column, x)] * 2)
        return np.asarray(lo / 2 + hi / 2)

    def _solved(self, point: Array, column: int) -> Array:
        """A linear gap. A step of Newton's method restores the digits that its slope lost."""
        far = 2.0**500
        at_zero, at_far = self._values(point, column, [0.0, far])
        slopes = (at_far - at_zero) / far
        places = np.flatnonzero(np.abs(slopes) > 1 / far)
        places = places[np.unique(np.abs(at_zero / slopes)[places], return_index=True)[1][:MOST_CROSSINGS]]
        if not len(places):
            return np.empty(0)
        roots = -(at_zero / slopes)[places]
        roots -= self._values(point, column, roots)[range(len(places)), places] / slopes[places]
        return np.array([_simplest_near(root) for root in roots])

    def _bisected(self, point: Array, column: int) -> Array:
        """Of each run of cells in which the gap may be least, follow the first and the last."""
        varies = ~(np.abs(self._values(point, column, _ANYWHERE)) < 1e-300).all(axis=0)
        lo, hi = np.clip([self._columns.lo[column], self._columns.hi[column]], -LARGEST, LARGEST)
        edges = rank(np.array([lo, np.clip(0.0, lo, hi), hi]))
        a, b = edges[:-1], edges[1:]
        for _ in range(ROUNDS):
            steps = ((b - a) // PIECES + 1)[:, None] * np.arange(PIECES + 1)
            cuts = a[:, None] + np.minimum(steps.astype(np.uint64), (b - a)[:, None].astype(np.uint64)).astype(np.int64)
            a, b = cuts[:, :-1].ravel(), cuts[:, 1:].ravel()
            a, b = a[a < b], b[a < b]
            gap = self.gap(along(point, column, unrank(a)), along(point, column, unrank(b)))
            least = interval.absolute(gap).lo[:, varies].min(axis=1, initial=np.inf)
            chosen = np.flatnonzero(least == least.min())
            joined = (b[chosen[:-1]] == a[chosen[1:]]) & (a[chosen[1:]] != 0)
            is_inner = np.zeros(len(chosen), bool)
            for run in runs(joined):
                is_inner[run.start + 1 : run.stop] = True
            chosen = chosen[~is_inner]
            nearest = np.argsort(np.minimum(np.abs(a), np.abs(b))[chosen], kind="stable")[: 3 * MOST_CROSSINGS]
            a, b = a[np.sort(chosen[nearest])], b[np.sort(chosen[nearest])]
        return np.array([_simplest_near(x) for x in unrank(a)])


def _simplest_near(x: float) -> float:
    slack = 8 * np.spacing(abs(x))
    return simplest_between(x - slack, x + slack) if np.isfinite(x + slack * np.sign(x)) else np.nan


def rank(x: Array) -> Array:
    """The place of each float among all floats, counted from zero."""
    return np.asarray(np.abs(x).view(np.int64) * np.sign(x).astype(np.int64))


def unrank(place: Array) -> Array:
    return np.asarray(np.abs(place).view(np.float64) * np.sign(place))
