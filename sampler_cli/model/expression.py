"""A formula with a meaning for every name, and nothing yet rearranged.

Equal expressions are one object, so a definition is shared wherever it is used. The kinds are those of `Syntax`
for numbers, constants, arithmetic, tests and calls, and these:

    variable   with an axis, if it is indexed
    column     numbers along an axis, in `values`
    stack      its arguments, which are constants, along an axis
    gather     the elements of an indexed variable at the indices in `values`
    sum, prod  over the axis `over`
    table      the points in `values`, joined as `text` says; with two arguments, the cells of a grid
    integral   of its second argument up to its first, from the polynomials in `values`
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from sampler_cli.arrays import Array
from sampler_cli.formula.syntax import COMPARISONS, Syntax, show
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import Axis

CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}
REDUCTIONS = ("sum", "prod")
LINES, POWER_LAWS, STEPS = "lines", "power laws", "steps"  # between the points of a table
# Levels that a message shows. Parts are shared, so the whole could be exponentially long.
DEEPEST_SHOWN = 5

_NO_VALUES = np.empty(0)


class Expression:
    """Made by `make`."""

    __slots__ = ("__weakref__", "args", "axis", "depth", "has_axes", "kind", "over", "text", "values", "variables")

    def __init__(self, kind: str, args: tuple[Expression, ...], text: str, over: Axis | None, values: Array) -> None:
        self.kind = kind
        self.args = args
        self.text = text  # of a number as it was typed; or the name of a constant, variable, column or function
        self.over = over  # the axis that this step brings in or reduces
        self.values = values
        self.axis: Axis | None = None if kind in REDUCTIONS else over
        if kind != "gather" and not over:
            self.axis = next((arg.axis for arg in args if arg.axis), None)
        self.has_axes: bool = bool(over) or any(arg.has_axes for arg in args)
        self.depth: int = 1 + max((arg.depth for arg in args), default=0)
        own = [text] if kind == "variable" else []
        self.variables: frozenset[str] = frozenset(own).union(*(arg.variables for arg in args))

    @property
    def is_test(self) -> bool:
        return self.kind in (*COMPARISONS, "&", "|", "~")

    @property
    def is_equality(self) -> bool:
        """Of a comparison. That includes abs(x) > 0 and x**2 <= 0, where one side only touches the other."""
        touches = any(side.text == "abs" or side.kind == "**" for side in self.args) and number(0) in self.args
        return self.kind in ("==", "!=") or touches

    @property
    def is_step(self) -> bool:
        """Whether it is sign(u), heaviside(u) or 0**u, each of which has a value of its own where u is zero."""
        is_call = self.kind == "call" and self.text in ("sign", "heaviside")
        return bool(self.variables) and (is_call or (self.kind == "**" and self.args[0] is number(0)))

    @property
    def is_grid(self) -> bool:
        return self.kind == "table" and len(self.args) == 2

    @property
    def is_constant(self) -> bool:
        """Whether it is one number, made of numbers alone."""
        return not self.variables and not self.has_axes

    def with_args(self, args: Iterable[Expression]) -> Expression:
        args = tuple(args)
        return self if args == self.args else make(self.kind, *args, text=self.text, over=self.over, values=self.values)

    def _syntax(self, depth: int) -> Syntax:
        if not depth and self.args and self.kind != "inverse":
            return Syntax("name", 0, 0, text="...")
        args = tuple(arg._syntax(max(0, depth - 1)) for arg in self.args)
        if self.kind in (*REDUCTIONS, "gather", "stack", "table", "integral"):
            return Syntax("call", 0, 0, args, self.kind)
        return Syntax(self.kind, 0, 0, args, self.text)

    def __repr__(self) -> str:
        return show(self._syntax(DEEPEST_SHOWN))

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_steps, (_steps([self]),)


_MADE: WeakValueDictionary[object, Expression] = WeakValueDictionary()


def make(
    kind: str, *args: Expression, text: str = "", over: Axis | None = None, values: Array = _NO_VALUES
) -> Expression:
    key = (kind, args, text, over, values.tobytes())
    return _MADE.get(key) or _MADE.setdefault(key, Expression(kind, args, text, over, values))


def number(value: float) -> Expression:
    if value < 0:
        return make("negate", number(-value))
    return make("constant", text="inf") if math.isinf(value) else make("number", text=repr(value).removesuffix(".0"))


def call(name: str, *args: Expression) -> Expression:
    return make("call", *args, text=name)


def product(factors: Sequence[Expression], divisors: Sequence[Expression] = ()) -> Expression:
    args = [*(factors or [number(1)]), *(make("inverse", divisor) for divisor in divisors)]
    return args[0] if len(args) == 1 else make("*", *args)


def total(terms: Sequence[Expression]) -> Expression:
    return terms[0] if len(terms) == 1 else make("+", *terms)


def rewrite(
    root: Expression, rule: Callable[[Expression], Expression], enters: Callable[[Expression], object] = bool
) -> Expression:
    """Apply a rule to each part, after its arguments. A part that is not entered is given to the rule as it is."""
    done: dict[Expression, Expression] = {}
    for part in in_order([root], lambda part: part.args if enters(part) else ()):
        done[part] = rule(part.with_args(done[arg] for arg in part.args) if enters(part) else part)
    return done[root]


Step = tuple[str, list[int], str, Axis | None, Array]


def _steps(roots: Sequence[Expression]) -> list[Step]:
    """Each part, with its arguments by their positions in the list."""
    positions = {part: i for i, part in enumerate(in_order(roots))}
    return [(part.kind, [positions[arg] for arg in part.args], part.text, part.over, part.values) for part in positions]


def _from_steps(steps: list[Step]) -> Expression:
    made: list[Expression] = []
    for kind, args, text, over, values in steps:
        made.append(make(kind, *(made[i] for i in args), text=text, over=over, values=values))
    return made[-1]


def digest(root: Expression, *more: object) -> bytes:
    """Equal in every process for equal expressions. Numbers count by their value, so 2 and 2.0 are one."""
    found = hashlib.sha256(repr(more).encode())
    for kind, args, text, over, values in _steps([root]):
        found.update(repr((kind, args, float(text) if kind == "number" else text, over)).encode())
        found.update(values.tobytes())
    return found.digest()
