"""A syntax tree to its sign-and-log form, with a meaning for every name."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.formula.parse import Formula, definition, parse
from sampler_cli.formula.syntax import COMPARISONS, Syntax, show
from sampler_cli.functions import forms, table
from sampler_cli.functions.forms import Form
from sampler_cli.program import elementary as op
from sampler_cli.program import tree

CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf}
# This many terms that differ only in their numbers, as in a mixture, are evaluated as the rows of one term.
FEWEST_STACKED = 8
LARGEST_ROOT = 100
# Constants lose too many digits in floats if a sum is this far below its terms, or a factor's logarithm is this large.
CANCELLED_LOG, HUGE_LOG = math.log(1e-3), 1e4


def build(formula: Formula, values: Mapping[str, Form], rows: int = 0, discrete: bool = False) -> Form:
    """`values` gives each name its form. Those with `rows` rows are data, for use inside sum() and prod()."""
    return _Builder(formula, values, rows, discrete).form(formula.syntax)


def constant_value(source: str, values: Mapping[str, float]) -> float:
    """The value of a formula without variables, such as `-pi/2`."""
    formula = parse(source, values)
    form = build(formula, {name: forms.number(value) for name, value in values.items()})
    if form.real is not tree.ONE or math.isnan(form.value.value):
        raise formula.error(formula.syntax, "this has no real value.")
    return float(form.value.value)


def _shape(node: Syntax) -> object:
    """What terms must share to be stacked: all but their numbers. Exponents and Bessel orders must stay constants."""
    fixed = 1 if node.kind == "**" else 0 if node.text in ("iv", "kv", "jv", "binomial") else None
    args = [
        tuple((part.kind, part.text) for part in arg.walk())
        if i == fixed and all(part.kind != "name" for part in arg.walk())
        else _shape(arg)
        for i, arg in enumerate(node.args)
    ]
    return (node.kind, node.kind != "number" and node.text, *args)


def _stack(terms: Sequence[Syntax]) -> Syntax:
    """One term of this shape, each of whose numbers lists the numbers of all."""
    if terms[0].kind == "number":
        return terms[0]._replace(text=" ".join(term.text for term in terms))
    return terms[0]._replace(args=tuple(map(_stack, zip(*(term.args for term in terms), strict=True))))


def _is_odd_root(exponent: Syntax, value: float) -> bool:
    """Whether it is typed as a fraction of whole numbers, whose denominator in lowest terms is odd."""
    leaves = [part for part in exponent.walk() if not part.args]
    if not all(leaf.kind == "number" and float(leaf.text.split()[0]).is_integer() for leaf in leaves):
        return False
    return any(abs(math.remainder(value * denominator, 1)) < 1e-13 for denominator in range(3, LARGEST_ROOT, 2))


def _complement(node: Syntax) -> Syntax | None:
    """1 - a/(a + b) as b/(a + b). It is how the chance of failure is typed, and as typed it cancels."""
    one, rest = node.args[0], node.args[-1]
    if len(node.args) != 2 or one.text != "1" or rest.kind != "negate" or rest.args[0].kind != "*":
        return None
    *above, below = rest.args[0].args
    if below.kind != "inverse" or below.args[0].kind != "+" or len(terms := below.args[0].args) != 2:
        return None
    numerator = show(above[0] if len(above) == 1 else Syntax("*", 0, 0, tuple(above)))
    others = [term for term in terms if show(term) != numerator]
    return node._replace(kind="*", args=(others[0], below)) if len(others) == 1 else None


class _Builder:
    def __init__(self, formula: Formula, values: Mapping[str, Form], rows: int, discrete: bool) -> None:
        self.formula, self.values, self.rows, self.discrete = formula, values, rows, discrete
        self.over_rows = False

    def form(self, node: Syntax) -> Form:
        kind = node.kind
        if kind == "number":
            return forms.plain(tree.constant(np.array(node.text.split(), dtype=np.float64)))
        if kind in ("name", "constant"):
            return self.name(node)
        if kind == "+":
            return self.sum(node)
        if kind == "*":
            return self.product(node)
        if kind == "call" and node.text in table.OVER_ROWS:
            return self.reduction(node)
        args = [self.form(arg) for arg in node.args]
        if kind == "call":
            return self.call(node, args)
        if kind == "negate":
            return forms.negate(args[0])
        if kind == "**":
            return self.power(node, *args)
        return _comparison(kind, *args) if kind in COMPARISONS else _logic(kind, args)

    def name(self, node: Syntax) -> Form:
        if node.kind == "name" and node.text in self.values:
            return self.values[node.text]
        if node.text not in CONSTANTS:
            raise self.formula.error(node, f"'{node.text}' has no value here.")
        return forms.number(CONSTANTS[node.text])

    def sum(self, node: Syntax) -> Form:
        if complement := _complement(node):
            return self.form(complement)
        if len(node.args) < FEWEST_STACKED or self.over_rows or self.rows:
            terms = [self.form(term) for term in node.args]
            return self.with_all_digits(node, forms.add(terms), terms)
        alike: dict[object, list[Syntax]] = {}
        for term in node.args:
            alike.setdefault(_shape(term), []).append(term)
        terms = []
        for group in alike.values():
            if len(group) < FEWEST_STACKED:
                terms += map(self.form, group)
            else:
                terms.append(forms.sum_rows(self.each_row(_stack(group)), len(group)))
        return forms.add(terms)

    def each_row(self, node: Syntax) -> Form:
        self.over_rows = True
        form = self.form(node)
        self.over_rows = False
        return form

    def product(self, node: Syntax) -> Form:
        factors = {factor: self.form(factor.args[0] if factor.kind == "inverse" else factor) for factor in node.args}
        if any(factor.kind == "inverse" and form.sign is tree.ZERO for factor, form in factors.items()):
            raise self.formula.error(node, "this divides by zero.")

        def multiply(chosen: Sequence[Syntax], *others: Form) -> Form:
            above = [factors[factor] for factor in chosen if factor.kind != "inverse"]
            return forms.multiply([*others, *above], [factors[factor] for factor in chosen if factor.kind == "inverse"])

        numbers = tuple(factor for factor in node.args if factors[factor].is_number)
        sizes = [abs(factors[factor].log.value) for factor in numbers]
        if (
            len(numbers) > 1
            and HUGE_LOG < max(sizes) < math.inf
            and (known := self.precisely(node._replace(args=numbers)))
        ):
            return multiply([factor for factor in node.args if factor not in numbers], known)
        return multiply(node.args)

    def with_all_digits(self, node: Syntax, total: Form, terms: Sequence[Form]) -> Form:
        """A sum of constants, worked out again if it has cancelled. Typed numbers alone subtract exactly."""
        if not all(form.is_number for form in (total, *terms)) or total.real is not tree.ONE:
            return total
        cancelled = total.log.value < max(term.log.value for term in terms) + CANCELLED_LOG
        computed = any(part.kind in ("call", "**") for part in node.walk())
        return (self.precisely(node) if cancelled and computed else None) or total

    def precisely(self, node: Syntax) -> Form | None:
        from sampler_cli.model.precise import precise_constant  # mpmath is slow to load, and seldom needed

        return precise_constant(node, self.values)

    def power(self, node: Syntax, base: Form, exponent: Form) -> Form:
        if base.value.is_number and base.value.value == math.e:
            return forms.exp(exponent)
        may_matter = exponent.value.is_number and abs(exponent.value.value) < LARGEST_ROOT and base.sign is not tree.ONE
        odd_root = may_matter and _is_odd_root(node.args[1], float(exponent.value.value))
        return forms.power(base, exponent, odd_root, whole=self.discrete or not exponent.value.names)

    def reduction(self, node: Syntax) -> Form:
        if not self.rows:
            raise self.formula.error(node, f"{node.text}(...) runs over the rows of a file. Give one with --data.")
        if self.over_rows:  # as in sum((y - sum(y)/n)**2): the inner result is the same for every row
            return table.OVER_ROWS[node.text](self.form(node.args[0]), self.rows)
        return table.OVER_ROWS[node.text](self.each_row(node.args[0]), self.rows)

    def call(self, node: Syntax, args: list[Form]) -> Form:
        function = table.lookup(node.text)
        assert function
        if function.name in table.MASS_FUNCTIONS and args[0].value.names and not self.discrete:
            raise self.formula.error(node, f"{function.name} is a mass function on the integers. Try --discrete")
        try:
            if (
                self.discrete
                and function.name in table.ON_INTEGERS
                and (form := table.ON_INTEGERS[function.name](*args))
            ):
                return form
            if not isinstance(function.rule, str):
                return function.rule(*args)
            return build(
                definition(function.name), dict(zip(function.parameters, args, strict=True)), discrete=self.discrete
            )
        except BadInput as error:
            raise self.formula.error(node, str(error).partition("\n")[0]) from None


def _comparison(kind: str, a: Form, b: Form) -> Form:
    if kind in ("==", "!="):
        same = tree.equal(a.value, b.value)
        truth = same if kind == "==" else tree.less(same, 1.0)
    else:
        truth = forms.is_less(*((a, b) if "<" in kind else (b, a)), or_equal="=" in kind)
    return forms.indicator(truth, op.every(a.real, b.real))


def _logic(kind: str, args: list[Form]) -> Form:
    """One false operand settles an `and` even where another has no value, as in (x > 0) & (log(x) < 1)."""
    if kind == "~":
        return forms.indicator(tree.less(args[0].value, 1.0), args[0].real)
    if kind == "|":
        return _logic("~", [_logic("&", [_logic("~", [arg]) for arg in args])])
    real = op.every(*(arg.real for arg in args))
    if real is not tree.ONE:
        real = reduce(op.maximum, (op.every(arg.real, tree.less(arg.value, 1.0)) for arg in args), real)
    return forms.indicator(op.every(*(arg.value for arg in args)), real)
