"""Densities that come as numbers: points joined by straight lines, and weights."""

import math
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.files.hints import NO_HINTS, Hints
from sampler_cli.files.tables import read_table
from sampler_cli.model.data import usable_name
from sampler_cli.model.expression import make
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.program import interval, tree
from sampler_cli.program.interval import Interval
from sampler_cli.words import domain_text, number_text

FEWEST_TO_SHOW_ORDER = 5  # fewer rows are too often in order by chance
MOST_CURVES = 10_000  # with more passes than this the rows count as shuffled
LEAP = 1.5  # a step in x that is this many times what is expected is no mere unevenness

_DENSITY_NAME = re.compile(r"y|[fp](?:\(\w\))?|p[dm]f|density|prob(?:ability)?|weights?|counts?", re.I)


def as_column(values: Any, what: str) -> Array:
    try:
        column = np.ma.array(values, dtype=np.float64, copy=True).filled(np.nan)
    except (TypeError, ValueError):
        raise BadInput(f"{what} must be numbers.") from None
    if column.ndim != 1 or not np.isfinite(column).all():
        raise BadInput(f"{what} must be one column of finite numbers.")
    return column


def read_points(
    source: Any, columns: Sequence[str | int] | None, discrete: bool, hints: Hints = NO_HINTS
) -> tuple[str, Array, Array]:
    """The name of the variable, its values in order, and the density or weight at each."""
    if isinstance(source, str | os.PathLike):
        table = read_table(source, hints)
        picked = table.pick(columns, 2)
        x, f = map(table.column, picked)
        if (i := _second_curve(x, f, discrete, lambda: table.lines)) is not None:
            raise BadInput(
                f"the table's points begin again at line {table.lines[i]}, as if it held a second curve.\n"
                "Keep one curve in the file. If they are one, sort the rows."
            )
        if not discrete and table.has_gaps and (i := _curve_apart(x, f, np.asarray(table.lines))) is not None:
            raise BadInput(
                f"the table's points leap to {number_text(x[i])} after a gap above line {table.lines[i]}, "
                "as if it held a second curve.\n"
                "Keep one curve in the file. To join them by a straight line, delete the lines between them."
            )
        name = re.sub(r"^column\d+$", "x", usable_name(table.names[picked[0]], 0))
        if not columns and _looks_swapped(x, f, [table.names[i] for i in picked], discrete):
            first, second = (i + 1 for i in picked)
            raise BadInput(
                "the table's second column looks like the points, and its first like the density.\n"
                f"If so, try --columns {second},{first}; if not, --columns {first},{second}"
            )
    elif not isinstance(source, Sequence | np.ndarray) or len(source) != 2:
        raise BadInput("a table is a path, or a pair of the points and the density at each.")
    else:
        name, x, f = "x", as_column(source[0], "a table's points"), as_column(source[1], "a table's values")
    if len(x) != len(f) or len(x) < 2 - discrete:
        raise BadInput("a table needs at least two points, each with one value.")
    if (i := first_true(f < 0)) is not None:
        raise BadInput(
            f"the table is negative at {name} = {number_text(x[i])}: {number_text(f[i])}.\n"
            "If such values are noise around zero, set them to 0."
        )
    if not discrete:
        return name, *_in_order(name, x, f)
    points, inverse = np.unique(x, return_inverse=True)
    return name, points, np.bincount(inverse, f)


def _in_order(name: str, x: Array, f: Array) -> tuple[Array, Array]:
    """The points in rising order. One that comes twice is a jump, and becomes two neighbouring floats."""
    if x[0] > x[-1]:
        x, f = x[::-1], f[::-1]
    was_in_order = (x[:-1] <= x[1:]).all()
    order = np.argsort(x, kind="stable")
    x, f = x[order], f[order]
    is_new = np.append(True, (x[1:] != x[:-1]) | (f[1:] != f[:-1]))
    x, f = x[is_new], f[is_new]
    if x[0] == x[-1]:
        raise BadInput("a table needs at least two points, each with one value.")
    # Outside the table the density is zero, so at an end only a jump from zero uses both values.
    is_jump = np.concatenate([[f[0] != 0], x[1:] == x[:-1], [f[-1] != 0]])
    is_fault = is_jump[1:-1] & (is_jump[:-2] | is_jump[2:] | ~was_in_order)
    if (i := first_true(is_fault)) is not None:
        raise BadInput(
            f"the table has two values at {name} = {number_text(x[i], 15)}, {f[i]:g} and {f[i + 1]:g}.\n"
            "Keep one. A jump is two rows with one point, inside a table whose rows are in order."
        )
    is_kept = np.concatenate([[not is_jump[1]], np.ones(len(x) - 2, bool), [not is_jump[-2]]])
    x, f = x[is_kept], f[is_kept]
    left = np.flatnonzero(x[1:] == x[:-1])
    x[left] = np.nextafter(x[left], -math.inf)
    return x, f


def _second_curve(x: Array, f: Array, discrete: bool, lines: Callable[[], Sequence[int]]) -> int | None:
    """The row where the points begin again, if they pass over one range several times and are not merely shuffled."""
    rises, falls = np.flatnonzero(x[1:] > x[:-1]), np.flatnonzero(x[1:] < x[:-1])
    starts = [0]
    while len(rises) and len(falls) and starts[-1] <= min(rises[-1], falls[-1]):
        starts.append(1 + max(int(steps[steps.searchsorted(starts[-1])]) for steps in (rises, falls)))
        if len(starts) > MOST_CURVES:
            return None
    if len(starts) == 1:
        return None
    lo, hi = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    shortest = np.diff([*starts, len(x)]).min()
    if shortest < 2 or (np.sort(lo)[1:] >= np.sort(hi)[:-1]).all():
        return None
    # Sorting smooths one shuffled curve, and makes a zigzag of two.
    is_zigzag = np.abs(np.diff(f[np.argsort(x, kind="stable")])).sum() > np.abs(np.diff(f)).sum()
    if not discrete and (shortest >= FEWEST_TO_SHOW_ORDER or (shortest > 2 and is_zigzag)):
        return starts[1]
    follow_gaps = 1 + np.flatnonzero(np.diff(lines()) > 1)
    return starts[1] if follow_gaps.tolist() == starts[1:] else None


def _curve_apart(x: Array, f: Array, lines: Array) -> int | None:
    """The first row of a block whose points lie apart from those above, so that joining them would add mass."""
    starts = np.append(0, 1 + np.flatnonzero(np.diff(lines) > 1))
    if len(starts) == 1 or np.diff([*starts, len(x)]).min() < 2:
        return None
    steps = np.abs(np.diff(x, append=x[-1]))
    steps[starts[1:] - 1] = 0.0
    lo, hi = np.minimum.reduceat(x, starts), np.maximum.reduceat(x, starts)
    widest = np.maximum.reduceat(steps, starts)
    later = starts[1:]
    leaps = np.maximum(lo[1:] - hi[:-1], lo[:-1] - hi[1:])
    # Each line in the gap may be a row that was struck out.
    explained = np.maximum(widest[1:], widest[:-1]) * (lines[later] - lines[later - 1])
    i = first_true((leaps > LEAP * explained) & (f[later] + f[later - 1] > 0))
    return None if i is None else int(later[i])


def _looks_swapped(x: Array, f: Array, names: list[str], discrete: bool) -> bool:
    """Points tend to come in order and densities do not. But weights are often sorted, so theirs must step evenly."""
    if [bool(_DENSITY_NAME.fullmatch(name)) for name in names] == [True, False] and names[1].lower() in ("x", "k"):
        return True
    steps, unordered = np.diff(f), (np.diff(x) > 0).any() and (np.diff(x) < 0).any()
    if len(x) < FEWEST_TO_SHOW_ORDER or not (steps > 0).all():
        return False
    return bool(unordered and (not discrete or np.allclose(steps, steps[0])))


def table_model(name: str, x: Array, f: Array, domain: tuple[float, float], discrete: bool) -> Model:
    text, inside = f"a table of {len(x):,} points", np.flatnonzero((domain[0] <= x) & (x <= domain[1]))
    lo, hi = max(domain[0], float(x[0])), min(domain[1], float(x[-1]))
    if not (len(inside) if discrete else lo < hi):
        raise BadInput(f"the domain holds no part of the table, which covers {domain_text(x[0], x[-1])}.")
    labels = None
    if discrete:  # sampled by row number, since the points need not be integers
        labels, f = x[inside], f[inside]
        x, lo, hi = np.arange(len(f), dtype=np.float64), 0.0, len(f) - 1.0
    variable = Variable(name, (lo, hi), discrete, labels, knots=x)
    return Model((variable,), make("table", variable.expression, values=np.stack([x, f])), text)


def _extremes(values: Array, first: Array, stop: Array) -> Interval:
    """The least and greatest of values[first:stop] for each pair of indices; inf and -inf where that is empty."""
    padded, ranges = np.append(values, 0.0), np.stack([first, stop], axis=-1).ravel()
    least, greatest = (f.reduceat(padded, ranges)[::2].reshape(first.shape) for f in (np.minimum, np.maximum))
    return Interval(np.where(first < stop, least, math.inf), np.where(first < stop, greatest, -math.inf))


def joined(x: Array, f: Array) -> tree.Op:
    """The points joined by straight lines, as an operation."""
    with np.errstate(all="ignore"):  # across a jump at 0 the slope overflows
        slopes = np.append(np.diff(f) / np.diff(x), 0.0)

    def segment(u: Array) -> Array:
        return np.maximum(np.searchsorted(x, u, side="right") - 1, 0)

    def value(u: Array) -> Any:
        # A weighted mean of the two ends keeps its relative accuracy next to a zero, which np.interp does not.
        i = segment(u)
        j = np.minimum(i + 1, len(x) - 1)
        width = x[j] - x[i]
        return np.where(u == x[i], f[i], f[i] * ((x[j] - u) / width) + f[j] * ((u - x[i]) / width))

    def enclose(u: Interval) -> Interval:
        a, b, corners = value(u.lo), value(u.hi), _extremes(f, segment(u.lo) + 1, segment(u.hi) + 1)
        lo, hi = np.minimum(np.minimum(a, b), corners.lo), np.maximum(np.maximum(a, b), corners.hi)
        return interval.outward(lo, hi, 4 * EPS, 0.0)

    def enclose_slope(u: Interval) -> Interval:
        first = segment(u.lo)
        return interval.outward(*_extremes(slopes, first, np.maximum(np.searchsorted(x, u.hi), first + 1)), 4 * EPS)

    slope = tree.Op("table_slope", lambda u: slopes[segment(u)], enclose_slope)
    return tree.Op("table", value, enclose, lambda node, du: slope(*node.args) * du, traits=tree.STEPWISE)
