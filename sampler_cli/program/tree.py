"""Expression trees of floats, and their arithmetic.

Equal trees are one object, so a shared part is evaluated once. The builders fold constants and
collect like terms; that is what cancels `exp(x)` against `exp(-x)` once both are logarithms.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program import interval

# Traits of an operation. A tree has the traits of everything in it.
STEEP = 1  # soon overflows or underflows
STEPWISE = 2  # has jumps, or stretches of exact zeros
TRANSCENDENTAL = 4  # not a ratio of polynomials
INFINITE = 8  # holds a literal infinity
CONTINUOUS = 16  # holds a variable that is not an integer

# Levels of a tree that its text shows. Parts are shared, so the whole could be exponentially long.
DEEPEST_SHOWN = 8


class Axis(NamedTuple):
    """What a node with many values runs over: rows of data, the elements of a variable, or the terms of a mixture."""

    name: str
    size: int


def common_axis(*args: Node) -> Axis | None:
    return next((arg.axis for arg in args if arg.axis), None)


class Op:
    """One operation: its value at points, its interval rule, its derivative, and its numexpr text if any.

    `derivative` takes the node and then the derivative of each argument, and is linear in those. An operation
    without one is a step function. `steps` gives, for any other that can jump, a step function that changes there.
    `whole` says that its values are whole numbers. `enclose_whole` says that they are if its arguments are, and is the
    interval rule for that case.
    """

    def __init__(
        self,
        name: str,
        point: Callable[..., Any],
        enclose: interval.Rule,
        derivative: Callable[..., Node] | None = None,
        numexpr: str | None = None,
        traits: int = 0,
        cost: int = 1,
        steps: Callable[[Node], Node] | None = None,
        axis: Callable[..., Axis | None] = common_axis,
        adjoint: Callable[[Node, Node], Node] | None = None,
        whole: bool = False,
        enclose_whole: interval.Rule | None = None,
    ) -> None:
        self.name = name
        self.point = point
        self.enclose = enclose
        self.derivative = derivative
        self.numexpr = numexpr
        self.traits = traits
        self.cost = cost  # of the interval rule, in additions
        self.steps = steps if derivative else lambda node: node
        self.axis = axis  # of the result, given the arguments
        self.adjoint = adjoint  # where `derivative` is not its own transpose, as for a sum over an axis
        self.whole = whole
        self.enclose_whole = enclose_whole

    def __call__(self, *operands: Node | float) -> Node:
        args = tuple(map(lift, operands))
        if not any(arg.names for arg in args):
            with np.errstate(all="ignore"):
                return constant(self.point(*(arg.value for arg in args)), self.axis(*args))
        return _interned((self, args), lambda: Node(self, args, axis=self.axis(*args)))


class Node:
    """An operation on other nodes, a variable, or a constant. With an axis, it has one value for each place on it."""

    __slots__ = ("__weakref__", "args", "axis", "names", "op", "traits", "value", "whole")

    def __init__(
        self,
        op: Op | None,
        args: tuple[Node, ...] = (),
        value: Any = None,
        name: str = "",
        axis: Axis | None = None,
        traits: int = 0,
    ) -> None:
        self.op = op
        self.args = args
        self.value = value
        self.axis = axis
        self.names: frozenset[str] = frozenset([name] if name else []).union(*(arg.names for arg in args))
        self.traits: int = reduce(operator.or_, (arg.traits for arg in args), op.traits if op else traits)
        self.whole: bool  # whether every value is a whole number
        if op:
            self.whole = op.whole or (op.enclose_whole is not None and all(arg.whole for arg in args))
        elif name:
            self.whole = not traits & CONTINUOUS
        else:
            self.whole = bool((np.floor(value) == value).all()) if axis else value.is_integer()

    @property
    def is_number(self) -> bool:
        return not self.names and not self.axis

    @property
    def width(self) -> int:
        return self.axis.size if self.axis else 1

    def text(self, depth: int = DEEPEST_SHOWN) -> str:
        if not self.op:
            return min(self.names) if self.names else f"<{self.axis.name}>" if self.axis else f"{self.value:g}"
        if not depth:
            return "..."
        args = [arg.text(depth - 1) for arg in self.args]
        return f"{self.op.name}({', '.join(args)})" if self.op.name.isidentifier() else f"({self.op.name.join(args)})"

    __repr__ = text

    def __add__(self, other: Node | float) -> Node:
        return add(self, lift(other))

    def __sub__(self, other: Node | float) -> Node:
        return add(self, -lift(other))

    def __rsub__(self, other: float) -> Node:
        return add(lift(other), -self)

    def __mul__(self, other: Node | float) -> Node:
        return multiply(self, lift(other))

    def __truediv__(self, other: Node | float) -> Node:
        return divide(self, lift(other))

    def __rtruediv__(self, other: float) -> Node:
        return divide(lift(other), self)

    def __neg__(self) -> Node:
        return self * -1.0

    def __pow__(self, exponent: float) -> Node:
        return ONE if exponent == 0 else self if exponent == 1 else POWER(self, exponent)

    __radd__ = __add__
    __rmul__ = __mul__


_NODES: WeakValueDictionary[object, Node] = WeakValueDictionary()


def _interned(key: object, make: Callable[[], Node]) -> Node:
    return _NODES.get(key) or _NODES.setdefault(key, make())


def constant(value: Array | float, axis: Axis | None = None) -> Node:
    """A number, or a column of them along an axis. A column whose values are all alike is that number."""
    if isinstance(value, np.ndarray):
        if axis and (value != value.flat[0]).any():
            column = np.ascontiguousarray(value, dtype=np.float64)
            return _interned((axis, column.tobytes()), lambda: Node(None, value=column, axis=axis))
        value = value.flat[0]
    number = np.float64(value + 0.0)
    return _interned(number.hex(), lambda: Node(None, value=number, traits=INFINITE if math.isinf(number) else 0))


def variable(name: str, axis: Axis | None = None, integer: bool = False) -> Node:
    traits = 0 if integer else CONTINUOUS
    return _interned((name, axis, integer), lambda: Node(None, name=name, axis=axis, traits=traits))


def lift(operand: Node | float) -> Node:
    return operand if isinstance(operand, Node) else constant(operand)


ZERO, ONE, MINUS_ONE, MINUS_INFINITY = map(constant, (0.0, 1.0, -1.0, -math.inf))


def split_coefficient(node: Node) -> tuple[float, Node]:
    """The number and the rest whose product is `node`."""
    if node.is_number:
        return float(node.value), ONE
    if node.op is MULTIPLY and node.args[0].is_number:
        return float(node.args[0].value), node.args[1] if len(node.args) == 2 else MULTIPLY(*node.args[1:])
    return 1.0, node


def parts(op: Op, nodes: Iterable[Node]) -> list[Node]:
    """The nodes, with any that is itself an `op` replaced by its arguments."""
    return [part for node in nodes for part in (node.args if node.op is op else (node,))]


def add(*terms: Node) -> Node:
    coefficients: dict[Node, float] = {}
    for term in parts(ADD, terms):
        coefficient, rest = split_coefficient(term)
        coefficients[rest] = coefficients.get(rest, 0.0) + coefficient
    kept = [multiply(constant(coefficient), rest) for rest, coefficient in coefficients.items() if coefficient != 0]
    return ADD(*kept) if len(kept) > 1 else kept[0] if kept else ZERO


def _scales_exactly(number: float) -> bool:
    mantissa, exponent = math.frexp(number)
    return abs(mantissa) == 0.5 and abs(exponent) < 64


def multiply(*factors: Node) -> Node:
    flat = parts(MULTIPLY, factors)
    coefficient = math.prod(float(factor.value) for factor in flat if factor.is_number)
    rest = [factor for factor in flat if not factor.is_number]
    if coefficient == 0 or not rest:
        return constant(coefficient)
    if coefficient == 1:
        return rest[0] if len(rest) == 1 else MULTIPLY(*rest)
    # Any other factor stays outside: rounding each term of (x - 1e9)/3 would lose the difference.
    if len(rest) == 1 and rest[0].op is ADD and _scales_exactly(coefficient):
        return add(*(term * coefficient for term in rest[0].args))
    return MULTIPLY(coefficient, *rest)


def divide(a: Node, b: Node) -> Node:
    if b.is_number and _scales_exactly(b.value):
        return a * float(1 / b.value)
    return ZERO if a is ZERO and b is not ZERO else DIVIDE(a, b)


def _product_derivative(node: Node, *slopes: Node) -> Node:
    args = node.args
    return add(*(multiply(*args[:i], slope, *args[i + 1 :]) for i, slope in enumerate(slopes) if slope is not ZERO))


def _power_derivative(node: Node, slope: Node, _: Node) -> Node:
    base, exponent = node.args[0], float(node.args[1].value)
    return exponent * base ** (exponent - 1) * slope


def _power_edge(node: Node) -> Node:
    base, exponent = node.args
    return ZERO if exponent.value.is_integer() else less(0.0, base)


ADD = Op(
    " + ",
    lambda *terms: reduce(operator.add, terms),
    interval.add,
    lambda _, *slopes: add(*slopes),
    "+",
    adjoint=lambda _, adjoint: adjoint,
    enclose_whole=interval.add_whole,
)
MULTIPLY = Op(
    "*",
    lambda *factors: reduce(operator.mul, factors),
    interval.multiply,
    _product_derivative,
    "*",
    enclose_whole=interval.multiply_whole,
)
DIVIDE = Op("/", np.divide, interval.divide, lambda q, da, db: (da - q * db) / q.args[1], "({0}/{1})")
POWER = Op("**", np.power, interval.power, _power_derivative, "({0}**{1})", steps=_power_edge)


def _test(symbol: str, holds: Callable[..., Any], rule: interval.Rule) -> Op:
    text = f"where({{0}}{symbol}{{1}},1.0,0.0)"
    return Op(f" {symbol} ", lambda a, b: holds(a, b) * 1.0, rule, None, text, STEPWISE, whole=True)


less = _test("<", operator.lt, interval.less)
at_most = _test("<=", operator.le, interval.at_most)
equal = _test("==", operator.eq, interval.equal)
