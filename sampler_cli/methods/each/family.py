"""A density in one variable x whose parameters are further inputs, so that bounds can hold for many rows at once.

A row is a vector: the parameters that shape the density, and then the two ends of its domain.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sampler_cli.arrays import EPS, SMALLEST, Array
from sampler_cli.errors import SamplerError
from sampler_cli.laws.atoms import LEAST_REST
from sampler_cli.model.density import Density, Flag, LogBounds, log_bounds
from sampler_cli.model.expression import Expression, call, make, number, rewrite, total
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.model.scope import opened
from sampler_cli.model.variables import Variable
from sampler_cli.program import tree
from sampler_cli.program.bounds import Bounds
from sampler_cli.program.derivatives import derivative
from sampler_cli.program.interval import Interval
from sampler_cli.program.order import in_order
from sampler_cli.program.points import Points
from sampler_cli.program.program import Program

# Sums that are tried as the coordinate.
MOST_SHIFTS = 4
# A constant this close to an integer, relatively, may be meant as it. That takes exact arithmetic to tell.
NEARLY_WHOLE = 64 * EPS
# Rows that choose between the two forms. Either is right for any row.
TRIED_ROWS = 1024
# A distance from an end that only the wrapped form can resolve.
NEAR = 1e-100

_OPEN_ENDS = (number(-np.inf), number(np.inf))


class Rows(NamedTuple):
    vectors: Array  # one column for each row
    shifts: Array  # the variable is x plus the first where x is positive, and plus the second elsewhere
    lo: Array  # the ends of the variable's own domain
    hi: Array
    atoms: Array  # the places of point masses, and their probabilities: shape (2, atoms, rows)
    ordinary: Array  # the others are left to the method's own sampler


class Family:
    """Where the formula has a sum such as t - m that does away with a parameter, that sum is x.

    The model's variables are the one drawn, and then the columns. `placing` has the two ends of the domain, and then
    the place and the probability of each atom. Given the `plain` family, this is its wrapped form: x is the signed
    distance from the nearer end, since floats are too coarse for a pole there unless it is at zero.
    """

    def __init__(
        self, model: Model, placing: list[Expression], columns: Mapping[str, Array], plain: "Family | None" = None
    ) -> None:
        self._given, self._plain = (model, placing, columns), plain
        variable, *self._columns = model.variables
        self.discrete = variable.discrete
        lo, hi = self._values(self._reader(placing[:2]), columns, 1)
        self.hull = float(np.fmin.reduce(lo)), float(np.fmax.reduce(hi))  # of the rows' domains
        variable = replace(variable, domain=(0.0 if (lo >= 0).all() else -np.inf, 0.0 if (hi <= 0).all() else np.inf))
        shaping = [column for column in self._columns if column.name in model.expression.variables]
        choices = _shifted(variable, shaping, model.expression, placing[0])
        if plain:
            self.density, shifts = _wrapped(variable, self._columns, model.expression, placing[:2]), placing[:2]
        else:
            self.density, shift = min(choices, key=lambda choice: len(_names(choice[0])))
            shifts = [shift, shift]
        self._placing = self._reader([*shifts, *placing])
        self._sharp = self._reader([*_constants(model.expression, variable), *(placing[:2] if self.discrete else ())])
        x, *others = inputs = self.density.inputs
        log = self.density.form.log
        self._bounds = Bounds(self.density.program, len(self.density.program.roots), along=[x])
        self._slopes = Bounds(Program([derivative(log, parameter) for parameter in others], inputs))
        self._slope_in_x = Bounds(Program([derivative(log, x)], inputs))

    def preferred(self) -> "Family":
        """The wrapped form, if one of the first rows has a pole at an end other than zero, or at 1 for want of one."""
        first = {name: values[:TRIED_ROWS] for name, values in self._given[2].items()}
        with np.errstate(all="ignore"):
            *values, lo, hi = self.rows(first, max(map(len, first.values()), default=1)).vectors
        log = Points(Program([self.density.form.log], self.density.inputs))
        ends = [end for end in (lo, np.where(hi < np.inf, hi, 1.0)) if np.isfinite(end).all() and end.any()]
        return (any((log(end, *values)[0] == np.inf).any() for end in ends) and self.other) or self

    @cached_property
    def other(self) -> "Family | None":
        """The other form, for the rows that this one fails. Only a bounded support has a wrapped one."""
        model, (lo, hi, *atoms), columns = self._given
        if self._plain or self.discrete:
            return self._plain
        if _is_law_of_proportions(model, columns):
            lo, hi = (number(default) if end in _OPEN_ENDS else end for end, default in ((lo, 0), (hi, 1)))
        if lo in _OPEN_ENDS or hi in _OPEN_ENDS:
            return None
        with suppress(SamplerError):
            wrapped = Family(model, [lo, hi, *atoms], columns, self)
            # It gains nothing unless the ends have cancelled, as they do in b - x but not in b**2 - x**2.
            point = [np.array([-NEAR, NEAR]), *(np.full(2, columns[name][0]) for name in wrapped.density.names[1:])]
            with np.errstate(all="ignore"):
                low, high, _ = wrapped.density.over_boxes(point, point)
                return None if (high - low > 1).any() else wrapped
        return None

    def _reader(self, expressions: list[Expression]) -> Points:
        forms = list(map(Lowering(self._columns), expressions))
        inputs = [tree.variable("the row"), *(variable.node for variable in self._columns)]
        return Points(Program([node for form in forms for node in (form.value, form.real)], inputs))

    def _values(self, reader: Points, columns: Mapping[str, Array], count: int) -> list[Array]:
        """What has no real value is NaN."""
        given = [columns[variable.name] for variable in self._columns]
        found = reader(np.empty(len(given[0]) if given else count), *given)
        return [np.where(real == 1, value, np.nan) for value, real in zip(found[::2], found[1::2], strict=True)]

    def rows(self, columns: Mapping[str, Array], count: int) -> Rows:
        shift, other_shift, lo, hi, *sides = self._values(self._placing, columns, count)
        # A parameter that has cancelled must not tell rows apart.
        values = [columns[name] if name in _names(self.density) else np.ones(count) for name in self.density.names[1:]]
        ordinary = np.isfinite([shift, other_shift, *values]).all(0) & (lo < hi)
        for constant in self._values(self._sharp, columns, count):
            off = np.abs(constant - np.round(constant))
            ordinary &= ~((off > 0) & (off <= NEARLY_WHOLE * np.abs(constant)))
        places, chances = atoms = np.reshape(sides, (-1, 2, count)).swapaxes(0, 1)
        ordinary &= ((places > -np.inf) & (chances >= 0)).all(0) & (chances.sum(0) < 1 - LEAST_REST)
        ordinary &= (np.diff(np.sort(places, 0), axis=0) > 0).all(0) & (not self.discrete or ~(places % 1 > 0).any(0))
        ends = [lo / 2 - hi / 2, hi / 2 - lo / 2] if self._plain else [lo - shift, hi - shift]
        return Rows(np.array([*values, *ends]), np.array([shift, other_shift]), lo, hi, atoms, ordinary)

    def centre(self, box: Interval) -> Array:
        """Of its parameters. Bounds rely on it that a whole number is one."""
        middle = box.lo[:-2] + (box.hi[:-2] / 2 - box.lo[:-2] / 2)
        is_whole = np.array([variable.discrete for variable in self.density.model.variables[1:]], bool)
        return np.where(is_whole[:, None], np.floor(middle), middle)

    def over_cells(self, a: Array, b: Array, point: Array, box: Interval) -> LogBounds:
        """Bounds on log f for all the rows in a box. Row 0 is for the cells, and row 1 for the point inside each."""
        shape = (2, len(a))
        parameters = [Interval(np.broadcast_to(lo, shape), np.broadcast_to(hi, shape)) for lo, hi in _sides(box)]
        return log_bounds(*self._bounds(Interval(np.array([a, point]), np.array([b, point])), *parameters))

    def slopes(self, a: Array, b: Array, box: Interval) -> Interval:
        """Of log f by each parameter."""
        found = self._slopes(Interval(a, b), *_sides(box))
        return Interval(*(np.reshape([slope[end] for slope in found], (len(found), len(a))) for end in (0, 1)))

    def slope_in_x(self, x: Array, box: Interval) -> Interval:
        return self._slope_in_x(Interval(x, x), *_sides(box))[0]


def _sides(box: Interval) -> list[Interval]:
    return list(map(Interval, box.lo[:-2], box.hi[:-2]))


def _names(density: Density) -> set[str]:
    """Of the parameters that its program reads."""
    return {name for root in density.program.roots for name in root.names} - {density.names[0]}


def _constants(expression: Expression, variable: Variable) -> list[Expression]:
    """What is worked out from the columns alone, and then goes into a power, a function or a test."""
    users = [part for part in in_order([expression]) if part.kind not in ("+", "*", "negate", "inverse")]
    args = [arg for part in users for arg in part.args if arg.args and arg.variables and not arg.has_axes]
    return [arg for arg in dict.fromkeys(args) if variable.name not in arg.variables]


def _shifted(
    variable: Variable, parameters: list[Variable], expression: Expression, lower_end: Expression
) -> Iterator[tuple[Density, Expression]]:
    """The density as it is, and then in each shifted coordinate; with the shift."""
    yield Density(Model((variable, *parameters), expression, "")), number(0)
    for shift in [] if variable.discrete else _shifts(variable, expression)[:MOST_SHIFTS]:
        x = replace(variable, domain=(0.0 if shift is lower_end else -np.inf, np.inf))
        moved = _moved(expression, x.expression, shift)
        yield Density(Model((x, *parameters), moved, "")), shift


def _is_law_of_proportions(model: Model, columns: Mapping[str, Array]) -> bool:
    """Whether it is zero outside [0, 1] for all rows, as dbeta is without any domain."""
    lows = [np.array([-np.inf, 1 + EPS]), *(np.full(2, columns[name].min()) for name in model.names[1:])]
    highs = [np.array([-SMALLEST, np.inf]), *(np.full(2, columns[name].max()) for name in model.names[1:])]
    flags = Density(model).over_boxes(lows, highs).flags
    return bool((flags & (Flag.ZERO | Flag.MAYBE_FAULTY) == Flag.ZERO).all())


def _wrapped(variable: Variable, parameters: list[Variable], expression: Expression, ends: list[Expression]) -> Density:
    x = variable.expression
    halves = [_moved(expression, x, end) for end in ends]
    whole = call("where", make(">", x, number(0)), *halves)
    return Density(
        Model((Variable(variable.name), *(each for each in parameters if each.name in whole.variables)), whole, "")
    )


def _shifts(variable: Variable, expression: Expression) -> list[Expression]:
    """The values of the variable at which sums such as x - m or m - x are zero."""
    x, shifts = variable.expression, []
    for part in in_order([opened(expression, lambda _: False)]):
        rest = [arg for arg in part.args if variable.name not in arg.variables]
        if (
            part.kind == "+"
            and rest
            and len(rest) == len(part.args) - 1
            and total(rest).variables
            and not total(rest).has_axes
        ):
            if x in part.args:
                shifts.append(total([arg.args[0] if arg.kind == "negate" else make("negate", arg) for arg in rest]))
            elif make("negate", x) in part.args:
                shifts.append(total(rest))
    return list(dict.fromkeys(shifts))


def _moved(expression: Expression, x: Expression, shift: Expression) -> Expression:
    """With x + shift in the place of x. Lowering then cancels like terms."""
    return rewrite(expression, lambda part: total([x, shift]) if part is x else part)
