"""Quadratics as sums of squares. Far out, x**2 - 1.9*x*y + y**2 cancels beyond what intervals can follow."""

from dataclasses import replace
from fractions import Fraction

from sampler_cli.model.expression import Expression, call, make, number, product, rewrite, total
from sampler_cli.model.lower import Lowering
from sampler_cli.model.model import Model
from sampler_cli.program.tree import ONE

# A coefficient this far below those it came from is the rounding of a zero, as in x**2 - 0.2*x*y + 0.01*y**2.
ROUNDING = Fraction(1, 10**14)

# Coefficients by the sorted names of their two factors, with "" for a factor of 1.
Quadratic = dict[tuple[str, str], Fraction]
_ONE = ("", "")


def with_squares_completed(model: Model, always: bool = False) -> Model:
    """In sums with a cross term, or `always` if a variable is in several terms."""
    lower = Lowering(model.variables)
    known: dict[Expression, Quadratic | None] = {}

    def quadratic(part: Expression) -> Quadratic | None:
        if part.has_axes:
            return None
        if part.kind == "variable":
            return {("", part.text): Fraction(1)}
        if not part.variables:
            form = lower(part)
            if form.extreme or form.real is not ONE or not abs(form.value.value) < float("inf"):
                return None
            value = Fraction(float(form.value.value))
            return {_ONE: 1 / value if part.kind == "inverse" and value else value}
        args = [known.get(arg) for arg in part.args]
        return None if None in args else _combined(part, [arg for arg in args if arg is not None])

    def rule(part: Expression) -> Expression:
        known[part] = quadratic(part)
        exponentials = [arg for arg in part.args if part.kind == "*" and arg.kind == "call" and arg.text == "exp"]
        if len(exponentials) > 1:  # as `Model.groups` leaves them
            exponent = total([arg.args[0] for arg in exponentials])
            if (squared := rule(exponent)) is not exponent:
                return product([call("exp", squared), *(arg for arg in part.args if arg not in exponentials)])
        if part.kind != "+":
            return part
        terms = {term: found for term in part.args if (found := known.get(term)) is not None}
        alone = [term.variables for term in terms if len(term.variables) == 1]
        repeats = always and len(set(alone)) < len(alone)
        if not repeats and not any(_is_cross_term(term, found) for term, found in terms.items()):
            return part
        if (squares := _completed(_sum([terms[term] for term in part.args if term in terms]))) is None:
            return part
        completed = total([*squares, *(term for term in part.args if term not in terms)])
        known[completed] = known[part]
        return completed

    expression = rewrite(model.expression, rule)
    return model if expression is model.expression else replace(model, expression=expression)


def _is_cross_term(term: Expression, found: Quadratic) -> bool:
    """Whether it multiplies two variables, and is not just a square."""
    while term.kind in ("negate", "*") and len(varying := [arg for arg in term.args if arg.variables]) == 1:
        term = varying[0]
    return term.kind == "*" and any(a and a != b for a, b in found)


def _sum(parts: list[Quadratic]) -> Quadratic:
    found: Quadratic = {}
    for part in parts:
        for key, value in part.items():
            found[key] = found.get(key, Fraction(0)) + value
    return found


def _times(a: Quadratic, b: Quadratic) -> Quadratic | None:
    terms = []
    for left, p in a.items():
        for right, q in b.items():
            *spare, first, second = sorted(left + right)
            if any(spare):
                return None
            terms.append({(first, second): p * q})
    return _sum(terms)


def _combined(part: Expression, args: list[Quadratic]) -> Quadratic | None:
    if part.kind == "+":
        return _sum(args)
    if part.kind == "negate":
        return _times(args[0], {_ONE: Fraction(-1)})
    if part.kind == "**" and args[1] == {_ONE: 2}:
        return _times(args[0], args[0])
    if part.kind != "*":
        return None
    found: Quadratic | None = args[0]
    for arg in args[1:]:
        found = found and _times(found, arg)
    return found


def _completed(quadratic: Quadratic) -> list[Expression] | None:
    """Terms that add up to it, by Lagrange's reduction. None if the squares would not all have one sign."""
    squares, weights = [], []
    rest = {key: value for key, value in quadratic.items() if value}
    while pivots := [a for a, b in rest if a and a == b]:
        name = pivots[0]
        weight = rest[name, name]
        linear = {
            ("", a if b == name else b): value / weight / (1 if a == b else 2)
            for (a, b), value in rest.items()
            if name in (a, b)
        }
        square = _times(linear, {key: -weight * value for key, value in linear.items()})
        assert square
        noise = {key: ROUNDING * abs(value) for key, value in square.items() if key != _ONE}
        rest = {key: value for key, value in _sum([rest, square]).items() if abs(value) > noise.get(key, 0)}
        squares.append(product([number(float(weight)), make("**", total(_terms(linear)), number(2))]))
        weights.append(weight)
    if not weights or min(weights) * max(weights) < 0 or any(a for a, _ in rest):
        return None
    return [*squares, *_terms(rest)]


def _terms(linear: Quadratic) -> list[Expression]:
    return [
        product([number(float(value)), *([make("variable", text=name)] if name else [])])
        for (_, name), value in linear.items()
    ]
