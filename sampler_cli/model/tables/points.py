"""Tables of points: joined by straight lines or by power laws, or as weights."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from sampler_cli.arrays import Array, first_true
from sampler_cli.errors import BadInput
from sampler_cli.functions.tabulated import with_jumps_apart
from sampler_cli.model.expression import LINES, POWER_LAWS
from sampler_cli.model.tables import kinds
from sampler_cli.model.tables.source import Curve, Source, reject_negative, variable_name
from sampler_cli.words import number_text

FEWEST_TO_SHOW_ORDER = 5  # fewer rows are too often in order by chance
MOST_CURVES = 10_000  # with more passes than this the rows count as shuffled
LEAP = 1.5  # a step in x that is this many times what is expected is no mere unevenness

_DENSITY_NAME = re.compile(r"y|[fp](?:\(\w\))?|p[dm]f|density|prob(?:ability)?|weights?|counts?|flux", re.I)
_AXIS_NAME = re.compile(r"[xkt]|energy|time|wavelength", re.I)


def read_points(source: Source, kind: str | None = None, discrete: bool = False) -> Curve:
    """`kind` is None if the user has not said that they are points."""
    if kind != "points" and not discrete:
        kinds.reject_bins(source)
    headers, (x, f) = source.read(2)
    name = variable_name(headers[0])
    if len(x) < 2 - discrete:
        raise BadInput("a table needs at least two points, each with one value.")
    if source.table:
        if kind is None:
            kinds.reject_other_values(source, headers, x, f)
        if kind == "loglog":
            kinds.reject_logarithms(headers, kind)
            if not source.function:
                kinds.reject_cumulative(source, headers[1], f[kinds.order_of(x, f)], ", or rename the column.")
        _reject_odd_order(source, headers, x, f, discrete)
    if kind == "loglog" and (i := first_true((x <= 0) | (f <= 0))) is not None:
        raise BadInput(
            f"power laws need positive numbers, but there is {number_text(f[i])} at {name} = {number_text(x[i])}.\n"
            "No power law reaches zero: delete such rows. If the table holds logarithms, give the values themselves."
        )
    if not source.function:
        reject_negative(name, x, f, ' If they are logarithms, try --table f=FILE --density "10^f(x)" and a --domain.')
    text = f"{len(x):,} points"
    if discrete:
        points, inverse = np.unique(x, return_inverse=True)
        return Curve(name, points, np.bincount(inverse, f), LINES, f"{len(points):,} points with their weights")
    if kind == "loglog":
        return Curve(name, *_in_order(name, x, f), POWER_LAWS, f"{text} joined by power laws")
    return Curve(name, *_in_order(name, x, f), LINES, f"{text} joined by straight lines")


def _reject_odd_order(source: Source, headers: list[str], x: Array, f: Array, discrete: bool) -> None:
    table = source.table
    assert table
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
    if not source.columns and _looks_swapped(x, f, headers, discrete):
        first, second = (i + 1 for i in table.pick(None, 2))
        option = f"--columns {source.prefix}"
        raise BadInput(
            "the table's second column looks like the points, and its first like the density.\n"
            f"If so, try {option}{second},{first}; if not, {option}{first},{second}"
        )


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
    return with_jumps_apart(x[is_kept]), f[is_kept]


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
    if [bool(_DENSITY_NAME.fullmatch(name)) for name in names] == [True, False] and _AXIS_NAME.fullmatch(names[1]):
        return True
    steps, unordered = np.diff(f), (np.diff(x) > 0).any() and (np.diff(x) < 0).any()
    if len(x) < FEWEST_TO_SHOW_ORDER or not (steps > 0).all():
        return False
    return bool(unordered and (not discrete or np.allclose(steps, steps[0])))
