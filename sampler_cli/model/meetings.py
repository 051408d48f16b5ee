"""What a formula does at a point where the sides of a comparison meet, and on either side of that point."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.model.crossings import Columns, Crossings, along
from sampler_cli.model.expression import Expression, make, number, product, rewrite
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.program import interval
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.program import Program

# Distances from a point: that within which it is known, and that of its sides, in floats; and the least at zero.
FLOATS_IN_POINT, FLOATS_TO_SIDE, NEXT_TO_ZERO = 16, 2**16, 1e-100
# A gap that changes this much less at a point than on the way to a side passes through zero, and does not jump over it.
CONTINUOUS = 1e-2
# Bounds on log f that are this close, absolutely or relatively, show its value.
TIGHT, RELATIVELY_TIGHT = 1e-3, 1e-7
# A limit may be typed with two or three digits, as 0.33 for 1/3.
TYPED_LIMIT = 0.02
# Beyond an end of the domain, a formula that is still above zero this far out is no density that was merely cut off.
FAR = 1e100

_AT_POINT, _SIDES = 0, (1, 2)  # rows of truths
_DIRECTIONS = (0.0, -1.0, 1.0)

Truths = dict[Expression, Array]  # of each comparison: a row for the point and for each side


class Inspection:
    """The formula with an input for the truth of each comparison, so that either branch can be taken anywhere."""

    def __init__(self, model: Model, suspects: Sequence[Expression]) -> None:
        self._columns = Columns(model.variables)
        self._root = _factors_with(model, suspects)
        # Without their domains, to see the formula beyond the ends.
        self._variables = [replace(variable, domain=(-np.inf, np.inf)) for variable in model.variables]
        lower = Lowering(self._variables)
        continuous = {variable.name for variable in model.variables if not variable.discrete}
        self._crossings = {
            part: Crossings(part, self._columns, lower)
            for part in in_order([self._root, *suspects])
            if part.kind in COMPARISONS and part.variables & continuous
        }
        self._switches = {
            part: Variable(f"truth {i}", discrete=True, axis=part.axis) for i, part in enumerate(self._crossings)
        }
        self._lower = Lowering([*self._variables, *self._switches.values()])
        self._inputs = [*self._columns.inputs, *(switch.node for switch in self._switches.values())]
        self._bases = list(self._columns.bases())

    def _switched(self, expression: Expression) -> Expression:
        def rule(part: Expression) -> Expression:
            return make(">", self._switches[part].expression, number(0)) if part in self._switches else part

        return rewrite(expression, rule, lambda part: part.variables and part not in self._switches)

    def places(self, suspect: Expression) -> Iterator[tuple[Array, int]]:
        """Points where its sides may meet, each with the column along which to look.

        Each line starts where the last came closest, which also finds (x == 0) & (y == 0).
        """
        crossings, seen = self._crossings[suspect], set()
        moved = []
        for point in self._bases:
            for name in list(crossings.lines) * min(len(crossings.lines), 2):
                column = crossings.lines[name]
                for found in along(point, column, crossings.on_line(point, name))[::-1]:
                    if (key := (found.tobytes(), column)) not in seen:
                        seen.add(key)
                        yield found, column
                    point = found
            moved.append(point)
        if len(self._bases) > 1:  # one line stays as it was, and the others carry each meeting on to the next test
            self._bases[1:] = moved[1:]

    def has_mass(self, point: Array, column: int) -> bool:
        x = point[column]
        reach = reach_of(x)
        rooms = x - self._columns.lo[column], self._columns.hi[column] - x
        sides = [row for row, room in zip(_SIDES, rooms, strict=True) if room > reach]
        truths = {part: self._truths(part, point, column, reach) for part in self._crossings}
        if not sides or any(_agree(truths, row) for row in sides):
            return False
        opens, closes = self._singles_out(point, truths, sides)
        changed = [part for part, truth in truths.items() if (truth[_AT_POINT] != truth[sides]).any(axis=1).all()]
        is_equality = any(part.is_equality for part in changed)
        if not (opens or closes):
            return False
        if is_equality and any(_agree(truths, row) for row in _SIDES):
            return False  # it holds along a stretch outside the domain
        if not is_equality and len(sides) == 1 and self._is_cut_off(point, column, sides[0], reach, truths):
            return False

        (low,), (high,) = self._log_f(point, column, [x - _blur(x)], [x + _blur(x)], truths, _AT_POINT)
        if high == np.inf and low == -np.inf:  # some other part is 0/0 there
            near = [x + _DIRECTIONS[sides[0]] * reach]
            (low,), (high,) = self._log_f(point, column, near, near, truths, _AT_POINT)
        if low == -np.inf or high == np.inf:
            return opens and low > -np.inf
        excesses = []
        matches = 0
        for row in sides:
            limit, doubt, is_hole = self._limit(point, column, _DIRECTIONS[row] * reach, truths, row)
            excesses.append(high - limit)
            is_limit = not abs(high - limit) > doubt + (high - low) + TYPED_LIMIT * is_hole
            if is_limit and (is_hole or not is_equality or not opens):
                return False
            matches += is_limit
        if matches == len(_SIDES) and high > -TIGHT:  # f is continuous there, and too high for a probability
            return False
        return opens or min(excesses) > 0

    def _truths(self, comparison: Expression, point: Array, column: int, reach: float) -> Array:
        """A row each for the point, its left and its right. Where the sides meet within rounding, they are equal."""
        x = point[column]
        blur = _blur(x)
        wide = max(reach, min(1e-6 * max(abs(x), 1.0), 1e-3))
        # Rows: the point; its sides; its sides from further off, where rounding cannot hide a gap; and its blur.
        offsets = np.array([0.0, -reach, reach, -wide, wide])
        lows, highs = (
            along(point, column, np.r_[x + offsets, x - blur]),
            along(point, column, np.r_[x + offsets, x + blur]),
        )
        lo, hi = self._crossings[comparison].gap(lows, highs)
        has_zero = (lo <= 0) & (hi >= 0)
        change = np.abs(lo / 2 + hi / 2)[3:5].max(axis=0)
        meets = (has_zero & (hi - lo <= CONTINUOUS * change))[[0, 5]].any(axis=0) | has_zero[[0, 3, 4]].all(axis=0)
        stays = ((lo == 0) & (hi == 0))[1:3] | has_zero[3:5]
        signs = np.sign(np.where(has_zero[1:3], lo[3:5], lo[1:3]))
        signs = np.vstack([np.where(meets, 0.0, np.sign(lo[0] + hi[0])), np.where(stays, 0.0, signs)])
        holds_if = {"<": [-1], "<=": [-1, 0], "==": [0], ">=": [0, 1], ">": [1], "!=": [-1, 1]}
        return np.isin(signs, holds_if[comparison.kind]) * 1.0

    def _read(self, bounds: Bounds, lows: Array, highs: Array, truths: list[Array]) -> list[Interval]:
        shaped = [t if switch.axis else t[:, 0] for t, switch in zip(truths, self._switches.values(), strict=True)]
        return bounds(*self._columns.boxes(lows, highs), *map(Interval, shaped, shaped))

    @cached_property
    def _form_bounds(self) -> Bounds:
        form = self._lower(self._switched(self._root))
        return Bounds(Program([form.log, form.sign, form.real], self._inputs))

    def _log_f(
        self,
        point: Array,
        column: int,
        lo: Sequence[float],
        hi: Sequence[float],
        truths: Truths,
        row: int,
    ) -> Interval:
        """Bounds on log|f| over stretches of a line, with the truths of one row.

        At the point itself, a term that has no real value must not hide the mass of another.
        """
        fixed = [np.tile(truth[row], (len(lo), 1)) for truth in truths.values()]
        log, sign, real = self._read(self._form_bounds, along(point, column, lo), along(point, column, hi), fixed)
        if row == _AT_POINT:
            real = interval.exact(1.0)
        size = interval.absolute(sign)
        is_positive = (size.lo > 0) & (real.lo == 1) & (log.lo > -1e300)
        return Interval(
            np.where(is_positive, log.lo, -np.inf), np.where((size.hi > 0) & (real.hi == 1), log.hi, -np.inf)
        )

    def _limit(self, point: Array, column: int, reach: float, truths: Truths, row: int) -> tuple[float, float, bool]:
        """Of log f from one side; how far off that may be; and whether that side's formula fails at the point."""
        x = point[column]
        steps = reach * 4.0 ** np.arange(200)
        near = x + steps[np.abs(steps) <= max(abs(x), 1.0)]
        ends = sorted([x, x + reach])
        lo, hi = self._log_f(point, column, [ends[0], *near], [ends[1], *near], truths, row)
        is_tight = (hi == -np.inf) | ((lo > -np.inf) & (hi - lo < TIGHT + RELATIVELY_TIGHT * np.abs(hi)))
        if is_tight[0]:
            return hi[0], np.nan_to_num(hi[0] - lo[0]), False
        if not len(clear := np.flatnonzero(is_tight[:-1] & is_tight[1:])):
            return np.nan, 0.0, True
        i = clear[0]
        return hi[i], np.nan_to_num(hi[i] - lo[i] + abs(hi[i + 1] - hi[i])), True

    def _is_cut_off(self, point: Array, column: int, side: int, reach: float, truths: Truths) -> bool:
        """Whether the value at an end of the domain is the start of a further piece of density, outside it."""
        outward = -_DIRECTIONS[side]
        near = [point[column] + outward * reach]
        far = along(point, column, [outward * FAR])[0]
        far_truths = {part: self._truths(part, far, column, FAR / 2) for part in truths}
        at_end = self._log_f(point, column, near, near, truths, _DIRECTIONS.index(outward)).hi[0]
        far_out = self._log_f(far, column, [far[column]], [far[column]], far_truths, side).lo[0]
        if at_end > -np.inf and far_out < at_end + np.log(TIGHT):
            return True
        # Two level pieces are a step, unless the height at the end could be a probability.
        return bool(at_end > -TIGHT and abs(far_out - at_end) < TIGHT and self._is_level(point, column, side, truths))

    def _is_level(self, point: Array, column: int, side: int, truths: Truths) -> bool:
        """Whether the piece of formula on that side is a constant."""
        ends = sorted([point[column], _DIRECTIONS[side] * FAR])
        (low,), (high,) = self._log_f(point, column, ends[:1], ends[1:], truths, side)
        return bool(high - low < TIGHT)

    @cached_property
    def _guards(self) -> tuple[list[Expression], Bounds]:
        """The tests that switch a part of the formula on or off, with bounds on their truths."""
        parts = in_order([self._root], _below)
        guards = list(dict.fromkeys(guard for part in parts for _, guard in _guarded(part) if guard))
        guards += [part for part in parts if part.is_test and part not in guards]
        return guards, Bounds(Program([self._lower(self._switched(guard)).value for guard in guards], self._inputs))

    def _singles_out(self, point: Array, truths: Truths, sides: list[int]) -> tuple[bool, bool]:
        """Whether some part of the formula counts at the point and on neither side, and whether the reverse."""
        guards, bounds = self._guards
        points = np.tile(point, (3, 1))
        found = self._read(bounds, points, points, list(truths.values()))
        holds = {guard: (truth.hi != 0).reshape(3, -1) for guard, truth in zip(guards, found, strict=True)}
        counts = defaultdict(lambda: np.zeros(3, bool), {self._root: np.ones(3, bool)})
        switches = []
        for part in reversed(in_order([self._root], _below)):
            if part.is_test:
                switches.append(counts[part][:, None] & holds[part])
            for arg, guard in _guarded(part):
                here = counts[part][:, None] & (holds[guard] if guard else True)
                counts[arg] |= here.any(axis=1)
                if guard and not (arg is number(0) and self._root.kind == "+"):
                    switches.append(here)
        opens = any((on[_AT_POINT] & ~on[sides].any(axis=0)).any() for on in switches)
        closes = any((~on[_AT_POINT] & on[sides].all(axis=0)).any() for on in switches)
        return opens, closes


def reach_of(x: float) -> float:
    """How far from x its sides are looked at."""
    return max(FLOATS_TO_SIDE * math.ulp(x), NEXT_TO_ZERO)


def _blur(x: float) -> float:
    """How far from x the sides may really meet."""
    return FLOATS_IN_POINT * math.ulp(x) if x else 0.0


def _agree(truths: Truths, side: int) -> bool:
    return all((truth[_AT_POINT] == truth[side]).all() for truth in truths.values())


def _guarded(part: Expression) -> list[tuple[Expression, Expression | None]]:
    """Its operands, each with the test that it counts under, if any."""
    if part.is_test or not part.variables:
        return []
    if part.kind == "call" and part.text == "where" and part.args[0].is_test:
        test, yes, no = part.args
        return [(yes, test), (no, make("~", test))]
    if part.kind == "*" and (tests := [arg for arg in part.args if arg.is_test]):
        every = make("&", *tests) if len(tests) > 1 else tests[0]
        return [(arg, every) for arg in [arg for arg in part.args if not arg.is_test] or [number(1)]]
    return [(arg, None) for arg in part.args]


def _below(part: Expression) -> list[Expression]:
    return [arg for arg, _ in _guarded(part)]


def _factors_with(model: Model, suspects: Sequence[Expression]) -> Expression:
    """Without the factors that bring in other variables, and might be zero wherever a line passes."""
    if len(model.variables) == 1:
        return model.expression
    names = frozenset().union(*(suspect.variables for suspect in suspects))
    kept = [f for f in model.factors if f.variables <= names or not set(suspects).isdisjoint(in_order([f]))]
    return product(kept)
