"""Expressions to their sign-and-log forms."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial, reduce

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.functions import forms, sums, table
from sampler_cli.functions.conditions import where_met
from sampler_cli.functions.forms import Form
from sampler_cli.functions.function import Function
from sampler_cli.model import mixtures
from sampler_cli.model.constants import Constants
from sampler_cli.model.expression import (
    CONSTANTS,
    LINES,
    POWER_LAWS,
    REDUCTIONS,
    STEPS,
    Expression,
    call,
    make,
    number,
    rewrite,
)
from sampler_cli.model.integers import inexact_counts, needs_exactness
from sampler_cli.model.scope import expanded
from sampler_cli.model.variables import Variable
from sampler_cli.model.windows import with_windows
from sampler_cli.program import elementary as op
from sampler_cli.program import tree
from sampler_cli.program.axes import Lookup
from sampler_cli.program.order import in_order
from sampler_cli.program.tree import Axis, Node

LARGEST_ROOT = 100


class Lowering:
    """Each expression is lowered once, so what expressions share, their forms share.

    If it is not `exact`, steps on integers are left to floats.
    """

    def __init__(self, variables: Iterable[Variable] = (), exact: bool = True) -> None:
        self._exact = exact
        self._variables = {variable.name: variable for variable in variables}
        self._forms: dict[Expression, Form] = {}
        self._constants = Constants(self._combined)
        self._mixtures = 0

    def __call__(self, expression: Expression) -> Form:
        for part in in_order([expression], self._needs):
            if part not in self._forms:
                self._sharpen_arguments(part)
                self._forms[part] = self._called(part) if part.kind == "call" else self._lowered(part)
        return self._forms[expression]

    def sharp(self, constant: Expression) -> Form:
        """Its form, in which a whole number is exactly that."""
        return self._constants.sharpened(constant, self(constant))

    def _sharpen_arguments(self, part: Expression) -> None:
        """Arithmetic forgives the last digit of a constant or a count. Powers, functions and tests may not."""
        if part.kind in ("+", "*", "negate", "inverse"):
            return
        varies = not part.is_constant
        for i, arg in enumerate(part.args):
            with_log = varies and (part.kind == "stack" or (part.kind == "**" and i == 0))
            self._forms[arg] = self._constants.sharpened(arg, self._forms[arg], with_log)
        if self._exact and part.kind == "call":
            for arg in inexact_counts(part, _function(part), self):
                self._forms[arg] = self._exactly(arg, self._forms[arg])

    def _needs(self, part: Expression) -> Sequence[Expression]:
        """What must be lowered first. Of a long sum, that is only the terms that will not be stacked."""
        if part in self._forms:
            return ()
        if part.kind == "+":
            return [group[0] for group in mixtures.alike_terms(part.args) if len(group) == 1]
        return part.args

    def _called(self, call: Expression) -> Form:
        """A call, which has a value only where its arguments are valid."""
        with _naming(call):
            valid = where_met(_function(call), [self._forms[arg] for arg in call.args])
        form = self._lowered(call)
        return form._replace(real=op.every(form.real, valid))

    def _lowered(self, part: Expression) -> Form:
        if (simpler := self._rearranged(part)) and simpler is not part:
            form = self(simpler)
            self._constants.copy(simpler, part)
            return form
        if part.kind == "+" and part.variables:
            return self._sum(part.args)
        args = [self._forms[arg] for arg in part.args]
        form = self._combined(part, args)
        if self._exact and needs_exactness(part, self):
            return self._exactly(part, form)
        return self._constants.checked(part, form, args) if form.is_number and not part.variables else form

    def _exactly(self, part: Expression, rough: Form) -> Form:
        from sampler_cli.model.exact import exact_value

        return exact_value(part, rough, self, partial(Lowering, exact=False))

    def _rearranged(self, part: Expression) -> Expression | None:
        """The same value by other steps."""
        if part.kind == "call" and not _function(part).builds([self._forms[arg] for arg in part.args]):
            return expanded(part)
        if part.kind == "+" and part.variables:
            return _with_constants_joined(with_windows(part))
        if part.kind == "*" and part.variables:
            logs = [self._forms[arg].log.value for arg in part.args if arg.is_constant]
            return _with_constants_joined(part) if sum(map(abs, logs)) > forms.EXTREME_LOG else None
        return None

    def _sum(self, terms: Sequence[Expression]) -> Form:
        direct = sums.add([term for group in mixtures.alike_terms(terms) for term in self._terms(group)])
        if direct.sign.is_number or not _has_root_or_fraction(terms):
            return direct
        from sampler_cli.model.differences import without_cancellation

        return without_cancellation(direct, terms, self)

    def _terms(self, alike: list[Expression]) -> list[Form]:
        if len(alike) > 1 and not any(needs_exactness(part, self) for part in self._steps_of(alike)):
            self._mixtures += 1
            with suppress(BadInput):  # a function wants one constant where the terms differ, as for an order
                joined = alike if _joined(alike[0]) is alike[0] else list(map(_joined, alike))
                return [self(mixtures.stacked(joined, Axis(f"the terms of mixture {self._mixtures}", len(alike))))]
        return list(map(self, alike))

    def _steps_of(self, alike: list[Expression]) -> list[Expression]:
        """The parts that may need the constants as they were typed, which stacking would round."""
        on_integers = any(self._variables[name].discrete for name in alike[0].variables)
        return in_order(alike) if self._exact and on_integers else []

    def _parity(self, base: Form, exponent: Expression) -> Node | None:
        value = self(exponent).value
        is_given = all(self._variables[name].given for name in exponent.variables)
        if base.sign is tree.ONE or value.is_number or (value.traits & tree.CONTINUOUS and not is_given):
            return None
        return self(call("mod", exponent, number(2))).value

    def _combined(self, part: Expression, args: Sequence[Form]) -> Form:
        kind = part.kind
        if not args:
            return self._leaf(part)
        if kind == "+":
            return sums.add(args)
        if kind == "*":
            return _product(part, args)
        if kind == "inverse":  # the product that holds it divides by it
            return args[0]
        if kind == "negate":
            return forms.negate(args[0])
        if kind == "**":
            return _power(part, args[0], args[1], self._parity(args[0], part.args[1]))
        if kind == "call":
            return _call(part, args)
        if kind in COMPARISONS:
            return _comparison(kind, *args)
        if part.is_test:
            return _logic(kind, args)
        return _along_axis(part, args)

    def _leaf(self, part: Expression) -> Form:
        if part.kind == "column":
            return forms.plain(tree.constant(part.values, part.axis))
        if part.kind != "variable":
            return forms.number(CONSTANTS[part.text] if part.kind == "constant" else float(part.text))
        variable = self._variables[part.text]
        lo, hi = variable.domain
        return forms.plain(variable.node, sign=tree.ONE if lo >= 0 else tree.MINUS_ONE if hi <= 0 else None)


def _has_root_or_fraction(terms: Sequence[Expression]) -> bool:
    """Whether one may be among the varying factors of these terms."""
    factors = in_order(terms, lambda part: part.args if part.kind in ("*", "negate") else ())
    return any(
        part.kind == "inverse"
        or (part.kind == "call" and part.text in ("sqrt", "hypot", "pow"))
        or (part.kind == "**" and not part.args[1].text.isdigit())
        for part in factors
        if part.variables
    )


def _with_constants_joined(part: Expression) -> Expression:
    """Huge constants that cancel must meet before a variable joins them, to be worked out with all their digits."""
    constants = [arg for arg in part.args if arg.is_constant]
    if part.kind not in ("+", "*") or not part.variables or len(constants) < 2:
        return part
    return make(part.kind, make(part.kind, *constants), *(arg for arg in part.args if not arg.is_constant))


def _joined(term: Expression) -> Expression:
    return rewrite(term, _with_constants_joined, lambda part: part.variables)


def _function(call: Expression) -> Function:
    function = table.lookup(call.text)
    assert function
    return function


def _call(call: Expression, args: Sequence[Form]) -> Form:
    rule = _function(call).rule
    assert not isinstance(rule, str)
    with _naming(call):
        return rule(*args)


@contextmanager
def _naming(call: Expression) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{call!r}: {error}") from None


def _product(part: Expression, args: Sequence[Form]) -> Form:
    above = [form for arg, form in zip(part.args, args, strict=True) if arg.kind != "inverse"]
    below = [form for arg, form in zip(part.args, args, strict=True) if arg.kind == "inverse"]
    if any(form.sign is tree.ZERO for form in below):
        raise BadInput(f"{part!r} divides by zero.")
    return forms.multiply(above, below)


def _power(part: Expression, base: Form, exponent: Form, parity: Node | None) -> Form:
    if base.value.is_number and base.value.value == math.e:
        return forms.exp(exponent)
    may_matter = exponent.value.is_number and abs(exponent.value.value) < LARGEST_ROOT and base.sign is not tree.ONE
    odd_root = may_matter and _is_odd_root(part.args[1], float(exponent.value.value))
    return forms.power(base, exponent, odd_root, whole=parity is not None, parity=parity)


def _is_odd_root(exponent: Expression, value: float) -> bool:
    """Whether it is made of whole numbers, and is a fraction whose denominator in lowest terms is odd."""
    leaves = [part for part in in_order([exponent]) if not part.args]
    if not all(leaf.kind == "number" and float(leaf.text).is_integer() for leaf in leaves):
        return False
    return any(abs(math.remainder(value * denominator, 1)) < 1e-13 for denominator in range(3, LARGEST_ROOT, 2))


def _along_axis(part: Expression, args: Sequence[Form]) -> Form:
    u = args[0]
    if part.kind in REDUCTIONS:
        assert part.over
        return (sums.total if part.kind == "sum" else sums.product)(u, part.over)
    if part.kind == "stack":
        value, sign, log, real = (_column(nodes, part.axis) for nodes in zip(*(arg[:4] for arg in args), strict=True))
        return Form(value, sign, log, real)
    if part.kind == "gather":
        assert u.value.axis
        element = Lookup(u.value.axis, part.axis, part.values).gather(u.value)
        return forms.plain(element, sign=u.sign if u.sign.is_number else None)
    if part.kind == "integral":
        from sampler_cli.functions.integral import integral

        return integral(part.values, *args)
    from sampler_cli.functions import tabulated

    if part.is_grid:
        return tabulated.grid(part.values, *args)
    x, f = part.values
    return {LINES: tabulated.lines, POWER_LAWS: tabulated.power_laws, STEPS: tabulated.steps}[part.text](x, f, u)


def _column(numbers: Sequence[Node], axis: Axis | None) -> Node:
    return tree.constant(np.array([number.value for number in numbers]), axis)


def _comparison(kind: str, a: Form, b: Form) -> Form:
    if kind in ("==", "!="):
        same = tree.equal(a.value, b.value)
        truth = same if kind == "==" else tree.less(same, 1.0)
    else:
        truth = sums.is_less(*((a, b) if "<" in kind else (b, a)), or_equal="=" in kind)
    return forms.indicator(truth, op.every(a.real, b.real))


def _logic(kind: str, args: Sequence[Form]) -> Form:
    """One false operand settles an `and` even where another has no value, as in (x > 0) & (log(x) < 1)."""
    if kind == "~":
        return forms.indicator(tree.less(args[0].value, 1.0), args[0].real)
    if kind == "|":
        return _logic("~", [_logic("&", [_logic("~", [arg]) for arg in args])])
    real = op.every(*(arg.real for arg in args))
    if real is not tree.ONE:
        real = reduce(op.maximum, (op.every(arg.real, tree.less(arg.value, 1.0)) for arg in args), real)
    return forms.indicator(op.every(*(arg.value for arg in args)), real)
