"""Functions that are given by their values: lines, power laws or steps between points, and the cells of a grid."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.functions import forms
from sampler_cli.functions.forms import Form
from sampler_cli.program import interval, tree
from sampler_cli.program.elementary import every
from sampler_cli.program.interval import Interval


def lines(x: Array, f: Array, u: Form) -> Form:
    """The function of u with the values f at the rising points x."""
    return _zero_outside(x, u, _signed(_lines(x, f)(u.value), f))


def power_laws(x: Array, f: Array, u: Form) -> Form:
    return _zero_outside(x, u, forms.exp(forms.plain(_lines(with_jumps_apart(np.log(x)), np.log(f))(u.log))))


def steps(x: Array, f: Array, u: Form) -> Form:
    """Each begins at its point."""
    return _zero_outside(x, u, _signed(_steps(x, f)(u.value), f))


def _signed(value: tree.Node, f: Array) -> Form:
    return forms.plain(value, sign=tree.ONE if f.min() > 0 else None)


def _zero_outside(x: Array, u: Form, inside: Form) -> Form:
    is_inside = every(tree.at_most(x[0], u.value), tree.at_most(u.value, x[-1]))
    return forms.where(forms.indicator(is_inside, u.real), inside, forms.number(0.0))


def with_jumps_apart(x: Array) -> Array:
    """Of a point that comes twice, the first moves to the float below."""
    return np.where(x == np.append(x[1:], math.nan), np.nextafter(x, -math.inf), x)


class _Extremes:
    """The least and the greatest of any run of values, from those of blocks of 1, 2, 4, ... of them."""

    def __init__(self, values: Array) -> None:
        self._values = values

    @cached_property
    def _levels(self) -> list[Interval]:
        levels = [Interval(self._values, self._values)]
        while len(levels[-1].lo) > 1:
            lo, hi = levels[-1]
            levels.append(Interval(np.minimum(lo[:-1:2], lo[1::2]), np.maximum(hi[:-1:2], hi[1::2])))
        return levels

    def __call__(self, first: Array, stop: Array) -> Interval:
        """Of values[first:stop] for each pair of indices; inf and -inf where that is empty."""
        shape = np.broadcast(first, stop).shape
        first, stop = (np.broadcast_to(index, shape).ravel() for index in (first, stop))
        least, greatest, todo = np.full(len(first), math.inf), np.full(len(first), -math.inf), np.arange(len(first))
        for lo, hi in self._levels:
            is_left = first < stop
            todo, first, stop = todo[is_left], first[is_left], stop[is_left]
            if not len(todo):
                break
            least[todo] = np.minimum(least[todo], np.minimum(lo[first], lo[stop - 1]))
            greatest[todo] = np.maximum(greatest[todo], np.maximum(hi[first], hi[stop - 1]))
            first, stop = (first + 1) // 2, stop // 2
        return Interval(least.reshape(shape), greatest.reshape(shape))


def _segment(x: Array, u: Array) -> Array:
    """The index of the last point that is not above u; or of the first."""
    return np.asarray(np.maximum(np.searchsorted(x, u, side="right") - 1, 0))


def _steps(x: Array, f: Array) -> tree.Op:
    extremes = _Extremes(f)

    def enclose(u: Interval) -> Interval:
        return extremes(_segment(x, u.lo), _segment(x, u.hi) + 1)

    return tree.Op("table", lambda u: f[_segment(x, u)], enclose, traits=tree.STEPWISE)


@np.errstate(all="ignore")
def _lines(x: Array, f: Array) -> tree.Op:
    """Beyond its ends it keeps their values. Between neighbouring floats it jumps."""
    is_jump = np.nextafter(x[:-1], math.inf) >= x[1:]
    slopes = np.append(np.where(is_jump, 0.0, np.diff(f) / np.diff(x)), 0.0)
    jumps_before = np.r_[0, np.cumsum(np.append(is_jump, False))]
    corners, slopes_between = _Extremes(f), _Extremes(slopes)
    # Where the ends of a segment differ in sign, its values have their error but not their size.
    cancelled = np.append(np.where(np.sign(f[:-1]) * np.sign(f[1:]) < 0, 4 * EPS * np.abs(np.diff(f)), 0.0), 0.0)

    def value(u: Array) -> Any:
        # A weighted mean of the two ends keeps its relative accuracy next to a zero, which np.interp does not.
        u = np.clip(u, x[0], x[-1])
        i = _segment(x, u)
        j = np.minimum(i + 1, len(x) - 1)
        width = x[j] - x[i]
        return np.where(u == x[i], f[i], f[i] * ((x[j] - u) / width) + f[j] * ((u - x[i]) / width))

    def enclose(u: Interval) -> Interval:
        i, j, a, b = _segment(x, u.lo), _segment(x, u.hi), value(u.lo), value(u.hi)
        between = corners(i + 1, j + 1)
        lo = np.minimum(np.minimum(a - cancelled[i], b - cancelled[j]), between.lo)
        hi = np.maximum(np.maximum(a + cancelled[i], b + cancelled[j]), between.hi)
        return interval.outward(lo, hi, 4 * EPS, 0.0)

    def enclose_slope(u: Interval) -> Interval:
        first = _segment(x, u.lo)
        stop = np.maximum(np.searchsorted(x, u.hi), first + 1)
        lo, hi = interval.outward(*slopes_between(first, stop), 4 * EPS)
        held = u.lo < x[0]
        found = Interval(np.where(held, np.minimum(lo, 0.0), lo), np.where(held, np.maximum(hi, 0.0), hi))
        return interval.unbounded_unless((jumps_before[first] == jumps_before[stop]) | (u.lo == u.hi), found)

    slope = tree.Op("table_slope", lambda u: np.where(u < x[0], 0.0, slopes[_segment(x, u)]), enclose_slope)
    return tree.Op("table", value, enclose, lambda node, du: slope(*node.args) * du, traits=tree.STEPWISE)


def grid(heights: Array, row: Form, column: Form) -> Form:
    """The height of the cell at a row and a column, which run from 0 to their counts.

    A grid is drawn from by its cells, so the bounds are only as tight as points need.
    """

    def cell(*places: Array) -> tuple[Array, ...]:
        return tuple(np.clip(u, 0, size - 1).astype(np.intp) for u, size in zip(places, heights.shape, strict=True))

    def enclose(u: Interval, v: Interval) -> Interval:
        first, last = cell(u.lo, v.lo), cell(u.hi, v.hi)
        is_one = (first[0] == last[0]) & (first[1] == last[1])
        return Interval(np.where(is_one, heights[first], 0.0), np.where(is_one, heights[first], highest))

    highest = heights.max()
    lookup = tree.Op("grid", lambda u, v: heights[cell(*np.nan_to_num((u, v)))], enclose, traits=tree.STEPWISE)
    return forms.plain(lookup(row.value, column.value))
