"""Coordinates that straighten a pole or a thin ridge, which no boxes along the variables could follow.

Such a feature lies where a sum in the formula is zero, as u = 1 - x - y is along the edge of a Dirichlet density.
In a box where u is monotone in y, (x, u) serve as coordinates, and the density is f/|du/dy|. The formula is bounded
with u as a variable of its own, so the feature lies along a side of the boxes, as a pole at x = 0 does.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.boxes.shear import opened_expression
from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.model import Density, LogBounds
from sampler_cli.model.expression import Expression, call, make, number, rewrite, total
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.variables import Variable
from sampler_cli.program import interval
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.derivatives import derivative
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program
from sampler_cli.program.tree import ZERO

MOST_SUMS = 12
# Over a box, du/dy may vary by this factor: Newton's method then narrows y quickly, and little volume is wasted.
MOST_BEND = 2.0
# How far log f may rise along y, at a fixed u.
GENTLE = 3.0
# So close to u = 0, a pole is high but finite.
BESIDE_ZERO = 1e-200
INTERVAL_STEPS, MOST_POINT_STEPS = 2, 70
# A row keeps this many roundings of u away from u = 0, so that it lies on the side where it was drawn.
CLEARANCE = 4 * EPS

_SUM = Variable("the sum")  # no name in a formula has a space


def charts_of(model: Model) -> Iterator["Chart"]:
    """One for each sum in the formula and each continuous variable in that sum."""
    lower = Lowering(model.variables)
    expression = opened_expression(model)
    sums = [part for part in in_order([expression]) if part.kind == "+" and part.variables and not part.has_axes]
    for u in sorted(sums, key=lambda u: (len(u.variables) == 1, u.depth))[:MOST_SUMS]:
        density = Density(Model((*model.variables, _SUM), _lifted(expression, u, lower), model.text))
        for row, variable in enumerate(model.variables):
            if variable.name in u.variables and not variable.discrete:
                yield Chart(model, u, row, density)


def _lifted(expression: Expression, u: Expression, lower: Lowering) -> Expression:
    """With a new variable for u, also where the formula has -u, or a test such as x + y < 1 for the sign of either."""
    value, minus = lower(u).value, make("negate", _SUM.expression)

    def multiple(part: Expression) -> Expression | None:
        other = lower(part).value
        return _SUM.expression if other - value is ZERO else minus if other + value is ZERO else None

    replacements = {}
    for part in in_order([expression]):
        if part.variables != u.variables or part.has_axes:
            continue
        if part.kind == "+" and (found := multiple(part)):
            replacements[part] = found
        elif part.kind in COMPARISONS and (found := multiple(total([part.args[0], make("negate", part.args[1])]))):
            replacements[part] = make(part.kind, found, number(0))
    return rewrite(expression, lambda part: replacements.get(part, part), lambda part: part not in replacements)


class Chart:
    """u takes the place of the variable y in `row`. `lifted` is the density of all the variables and u."""

    def __init__(self, model: Model, u: Expression, row: int, lifted: Density) -> None:
        self._model = model
        self.u = u
        self.row = row
        self._lifted = lifted
        lower, inputs = Lowering(model.variables), [variable.node for variable in model.variables]
        value, size = lower(u).value, lower(total([call("abs", term) for term in u.args])).value
        slope = derivative(value, inputs[row])
        self._bounds = Bounds(Program([value, slope], inputs))
        self._points = Points(Program([value, slope, size], inputs))

    def __reduce__(self) -> tuple[Any, ...]:
        return Chart, (self._model, self.u, self.row, self._lifted)  # compiled programs cannot be pickled

    def _with(self, columns: Array, y: Array) -> list[Array]:
        return [y if i == self.row else column for i, column in enumerate(columns)]

    def _sum_over(self, lo: Array, hi: Array, y: Interval) -> list[Interval]:
        """Bounds on u and du/dy."""
        return self._bounds(*map(Interval, self._with(lo, y.lo), self._with(hi, y.hi)))

    def _lifted_over(self, lo: Array, hi: Array, y: Interval, u: Interval) -> LogBounds:
        return self._lifted.over_boxes([*self._with(lo, y.lo), u.lo], [*self._with(hi, y.hi), u.hi])

    def merit(self, lo: Array, hi: Array, centre: Array) -> tuple[Array, Array, Interval]:
        """For boxes of the variables: how far log f falls away from u = 0, or -inf if this chart does not suit them;
        the share of the range of u that y accounts for; and that range.
        """
        y = Interval(lo[self.row], hi[self.row])
        u, slope = self._sum_over(lo, hi, y)
        least, most = interval.absolute(slope)
        share = least * (y.hi - y.lo) / (u.hi - u.lo)
        suits = (u.lo <= 0) & (u.hi >= 0) & (most <= MOST_BEND * least) & (share > 1 / (2 * MOST_BEND * len(lo)))
        fall = np.full(len(share), -np.inf)
        if suits.any():
            reach = np.maximum(u.hi, -u.lo)[suits] / 2
            fall[suits] = self._fall(centre[:, suits], Interval(y.lo[suits], y.hi[suits]), reach)
        return fall, share, u

    def _fall(self, centre: Array, y: Interval, reach: Array) -> Array:
        """From u = 0 to |u| = reach. Along y the density must be gentle, as the chart slants what lies that way."""

        def highest(y: Interval, least: Array) -> Array:
            sides = Interval(least, reach), Interval(-reach, -least)
            return np.asarray(np.maximum(*(self._lifted_over(centre, centre, y, side).high for side in sides)))

        beside = np.minimum(reach, BESIDE_ZERO)
        near, near_middle = highest(y, beside), highest(Interval(*[y.lo / 2 + y.hi / 2] * 2), beside)
        on = highest(y, np.zeros(len(reach)))
        is_gentle = (near <= near_middle + GENTLE) & (near < np.inf) & (on > -np.inf)
        return np.where(is_gentle, on - highest(y, reach), -np.inf)

    def variable_over(self, lo: Array, hi: Array, branch: Array) -> tuple[Interval, Interval]:
        """Bounds on y and du/dy over boxes of this chart, by the interval Newton method. Those on y may be empty."""
        y, u = Interval(*branch), Interval(lo[self.row], hi[self.row])
        empty = np.zeros(len(u.lo), bool)
        for _ in range(INTERVAL_STEPS):
            slope = self._sum_over(lo, hi, y)[1]
            middle = np.clip(0.0, y.lo, y.hi)  # from the end nearest zero, a step keeps the digits of a small y
            start = Interval(middle, middle)
            shortfall = interval.add(u, interval.negate(self._sum_over(lo, hi, start)[0]))
            found = interval.add(start, interval.divide(shortfall, slope))
            empty |= (found.lo > y.hi) | (found.hi < y.lo)
            y = Interval(np.clip(found.lo, y.lo, y.hi), np.clip(found.hi, y.lo, y.hi))
        return Interval(y.lo, np.where(empty, -np.inf, y.hi)), slope

    def over_boxes(self, lo: Array, hi: Array, branch: Array) -> LogBounds:
        """Only an upper bound: part of a box may lie outside the branch."""
        y, slope = self.variable_over(lo, hi, branch)
        exists = y.lo <= y.hi
        found = self._lifted_over(lo, hi, Interval(y.lo, np.maximum(*y)), Interval(lo[self.row], hi[self.row]))
        log_slope = np.log(interval.absolute(slope).lo)
        high = found.high - log_slope + 8 * EPS * (1 + np.abs(log_slope))
        return LogBounds(np.full(len(high), -np.inf), np.where(exists, high, -np.inf), found.flags * exists)

    def at(self, points: Array, branch: Array) -> tuple[Array, Array]:
        """The variables at points of this chart, and its log density there."""
        u = points[self.row]
        y, slope, exists = self._solve(points, branch)
        columns, log = np.array(self._with(points, y)), np.full(len(u), -np.inf)
        log[exists] = self._lifted.log_at(*columns[:, exists], u[exists]) - np.log(np.abs(slope[exists]))
        return columns, log

    def _solve(self, points: Array, branch: Array) -> tuple[Array, Array, Array]:
        """y, du/dy, and whether there is such a y in the branch: by Newton's method, kept inside a bracket."""
        u = points[self.row]
        lo, hi = branch.copy()
        at_lo, at_hi = (self._points(*self._with(points, end))[0] for end in branch)
        exists = (np.minimum(at_lo, at_hi) <= u) & (u <= np.maximum(at_lo, at_hi))
        y, slopes = np.clip(0.0, lo, hi), np.ones(len(u))
        todo = np.flatnonzero(exists)
        for _ in range(MOST_POINT_STEPS):
            if not len(todo):
                break
            now = y[todo]
            value, slopes[todo], size = self._points(*self._with(points[:, todo], now))
            target = np.copysign(np.maximum(np.abs(u[todo]), CLEARANCE * size), u[todo])
            step = (target - value) / slopes[todo]
            lo[todo], hi[todo] = np.where(step > 0, now, lo[todo]), np.where(step < 0, now, hi[todo])
            inside = (lo[todo] <= now + step) & (now + step <= hi[todo])
            going = np.abs(target - value) > CLEARANCE / 2 * size
            y[todo] = np.where(going, np.where(inside, now + step, lo[todo] / 2 + hi[todo] / 2), now)
            todo = todo[y[todo] != now]
        return y, slopes, exists
