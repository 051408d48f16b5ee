"""Expression trees of floats, and their arithmetic.

Equal trees are one object, so a shared part is evaluated once. The builders fold constants and
collect like terms; that is what cancels `exp(x)` against `exp(-x)` once both are logarithms.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.program import interval

# Traits of an operation. A tree has the traits of everything in it.
STEEP = 1  # soon overflows or underflows
STEPWISE = 2  # has jumps, or stretches of exact zeros
TRANSCENDENTAL = 4  # not a ratio of polynomials
INFINITE = 8  # holds a literal infinity

# An evaluator may be told which rows to keep, out of each set of so many rows. By default, all.
ALL_ROWS: Mapping[int, Array] = {}


class Op:
    """One operation: its value at points, its interval rule, its derivative, and its numexpr text if any.

    `slope` takes the node and then the derivative of each argument.
    """

    def __init__(
        self,
        point: Callable[..., Any],
        enclose: interval.Rule,
        slope: Callable[..., Node],
        numexpr: str | None = None,
        traits: int = 0,
        reduces_rows: bool = False,
        cost: int = 1,
    ) -> None:
        self.point, self.enclose, self.slope = point, enclose, slope
        self.numexpr, self.traits, self.reduces_rows = numexpr, traits, reduces_rows
        self.cost = cost  # of the interval rule, in additions

    def __call__(self, *operands: Node | float) -> Node:
        args = tuple(map(lift, operands))
        if not any(arg.names for arg in args):
            with np.errstate(all="ignore"):
                return constant(self.point(*(arg.value for arg in args)))
        return _interned((self, args), lambda: Node(self, args))


class Node:
    """An operation on other nodes, a variable, or a constant. A constant may hold one value per row."""

    __slots__ = ("__weakref__", "args", "names", "op", "rows", "traits", "value")

    def __init__(self, op: Op | None, args: tuple[Node, ...] = (), value: Any = None, name: str = "") -> None:
        self.op, self.args, self.value = op, args, value
        self.names: frozenset[str] = frozenset([name] if name else []).union(*(arg.names for arg in args))
        self.traits: int = 0
        self.rows: int = 0
        if op:
            self.traits = reduce(operator.or_, (arg.traits for arg in args), op.traits)
            self.rows = 0 if op.reduces_rows else max(arg.rows for arg in args)
        elif isinstance(value, np.ndarray):
            self.rows = len(value)
        elif not name and math.isinf(value):
            self.traits = INFINITE

    @property
    def is_number(self) -> bool:
        return not self.names and not self.rows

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


def constant(value: Array | float) -> Node:
    """A number, or a column of them. A column whose rows are all alike is that number."""
    if isinstance(value, np.ndarray):
        if (value != value.flat[0]).any():
            column = np.ascontiguousarray(value, dtype=np.float64)
            return _interned(column.tobytes(), lambda: Node(None, value=column))
        value = value.flat[0]
    number = np.float64(value + 0.0)
    return _interned(number.hex(), lambda: Node(None, value=number))


def variable(name: str) -> Node:
    return _interned((name,), lambda: Node(None, name=name))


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


def _product_slope(node: Node, *slopes: Node) -> Node:
    args = node.args
    return add(*(multiply(*args[:i], slope, *args[i + 1 :]) for i, slope in enumerate(slopes) if slope is not ZERO))


def _power_slope(node: Node, slope: Node, _: Node) -> Node:
    base, exponent = node.args[0], float(node.args[1].value)
    edge = ZERO if exponent.is_integer() else jump(less(0.0, base))
    return exponent * base ** (exponent - 1) * slope + edge


def step_slope(node: Node, *_: Node) -> Node:
    return jump(node)


ADD = Op(lambda *terms: reduce(operator.add, terms), interval.add, lambda _, *slopes: add(*slopes), "+")
MULTIPLY = Op(lambda *factors: reduce(operator.mul, factors), interval.multiply, _product_slope, "*")
DIVIDE = Op(np.divide, interval.divide, lambda q, da, db: (da - q * db) / q.args[1], "({0}/{1})")
POWER = Op(np.power, interval.power, _power_slope, "({0}**{1})")

jump = Op(np.zeros_like, interval.jump, step_slope, "(0.0*{0})")
less = Op(lambda a, b: (a < b) * 1.0, interval.less, step_slope, "where({0}<{1},1.0,0.0)", STEPWISE)
at_most = Op(lambda a, b: (a <= b) * 1.0, interval.at_most, step_slope, "where({0}<={1},1.0,0.0)", STEPWISE)
equal = Op(lambda a, b: (a == b) * 1.0, interval.equal, step_slope, "where({0}=={1},1.0,0.0)", STEPWISE)


def in_order(roots: Iterable[Node], below: Callable[[Node], Iterable[Node]] = lambda node: node.args) -> list[Node]:
    """Every node of the trees once, each after those below it. Not recursive, so depth is no limit."""
    ordered: dict[Node, None] = {}
    stack = [(root, False) for root in roots]
    while stack:
        node, ready = stack.pop()
        if ready:
            ordered[node] = None
        elif node not in ordered:
            stack.append((node, True))
            stack.extend((arg, False) for arg in below(node))
    return list(ordered)


def derivatives(roots: Iterable[Node], name: str) -> dict[Node, Node]:
    """The derivative of every node of the trees that depends on the variable `name`."""
    slopes: dict[Node, Node] = {}
    for node in in_order(roots, lambda node: node.args if name in node.names else ()):
        if name in node.names:
            slopes[node] = node.op.slope(node, *(slopes.get(arg, ZERO) for arg in node.args)) if node.op else ONE
    return slopes


def derivative(root: Node, name: str) -> Node:
    return derivatives([root], name).get(root, ZERO)
