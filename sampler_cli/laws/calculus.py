"""The derivative and the differences of an expression, as further expressions.

They are taken on the formula and not on its values, so the 1 of 1 - exp(-x) drops out and the tails keep their digits.
"""

import itertools
from collections import Counter
from collections.abc import Callable
from functools import lru_cache

from sampler_cli.errors import BadInput
from sampler_cli.formula.parse import parse
from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.functions import table
from sampler_cli.model.expression import Expression, call, make, number, product, rewrite, total
from sampler_cli.model.scope import Scope, expanded
from sampler_cli.program.order import in_order

ZERO, ONE = number(0), number(1)

# The derivative of each function of u that no formula defines.
_SLOPES = {
    "exp": "exp(u)",
    "expm1": "exp(u)",
    "log": "1/u",
    "log2": "1/(u*log(2))",
    "log10": "1/(u*log(10))",
    "abs": "sign(u)",
    "sin": "cos(u)",
    "cos": "-sin(u)",
    "tan": "1/cos(u)**2",
    "arcsin": "((1 - u)*(1 + u))**-0.5",
    "arccos": "-((1 - u)*(1 + u))**-0.5",
    "arctan": "1/(1 + u**2)",
    "sinh": "cosh(u)",
    "cosh": "sinh(u)",
    "tanh": "1/cosh(u)**2",
    "arcsinh": "(1 + u**2)**-0.5",
    "arccosh": "((u - 1)*(u + 1))**-0.5",
    "arctanh": "1/((1 - u)*(1 + u))",
    "erf": "2/sqrt(pi)*exp(-u**2)",
    "erfc": "-2/sqrt(pi)*exp(-u**2)",
    "erfinv": "sqrt(pi)/2*exp(erfinv(u)**2)",
    "expit": "expit(u)*expit(-u)",
}
_COUNTS = ("ppois", "pbinom", "pgeom", "pnbinom")


def _key(part: Expression) -> str:
    function = table.lookup(part.text) if part.kind == "call" else None
    return function.key if function else ""


def _is_cdf(part: Expression) -> bool:
    """Whether it is a call such as pnorm(u, 0, 1), in which only the first argument varies."""
    function = table.lookup(_key(part))
    return function is not None and function.role == "cdf" and not any(arg.variables for arg in part.args[1:])


def is_step(part: Expression) -> bool:
    return bool(part.variables) and (part.kind in COMPARISONS or _key(part) in ("floor", "ceil", "sign"))


def negative(part: Expression) -> Expression:
    return ZERO if part is ZERO else part.args[0] if part.kind == "negate" else make("negate", part)


def _sum(*terms: Expression) -> Expression:
    return total([term for term in terms if term is not ZERO] or [ZERO])


def _times(*factors: Expression) -> Expression:
    flat = [each for factor in factors for each in (factor.args if factor.kind == "*" else [factor]) if each is not ONE]
    above = [factor for factor in flat if factor.kind != "inverse"]
    return ZERO if ZERO in flat else product(above, [factor.args[0] for factor in flat if factor.kind == "inverse"])


def _where(test: Expression, yes: Expression, no: Expression) -> Expression:
    return ZERO if yes is no is ZERO else call("where", test, yes, no)


def _other_tail(cdf: Expression) -> Expression:
    return cdf.with_args([*cdf.args[:-1], _sum(ONE, negative(cdf.args[-1]))])


def with_upper_tails(expression: Expression) -> Expression:
    """With 1 - pnorm(u) as pnorm(u, lower.tail=FALSE), and so on."""

    def rule(part: Expression) -> Expression:
        is_complement = part.kind == "+" and len(part.args) == 2 and part.args[0] is ONE
        return _other_tail(cdf) if is_complement and _is_cdf(cdf := negative(part.args[1])) else part

    return rewrite(expression, rule)


def elementary(expression: Expression) -> Expression:
    """With calls replaced by their formulas, until each step is in plain view and each function has a derivative."""

    def rule(part: Expression) -> Expression:
        key = _key(part)
        if not part.variables or key in _SLOPES:
            return part
        if _is_cdf(part):
            return part.with_args([call("floor", part.args[0]), *part.args[1:]]) if key.startswith(_COUNTS) else part
        definition = expanded(part)
        return elementary(definition) if definition else part

    return rewrite(expression, rule)


@lru_cache(maxsize=64)
def slope(expression: Expression) -> Expression:
    """The derivative of an `elementary` expression, between its steps."""
    slopes: dict[Expression, Expression] = {}
    for part in in_order([expression], lambda part: () if is_step(part) or part.is_test else part.args):
        inner = [slopes.get(arg, ZERO) for arg in part.args]
        is_flat = is_step(part) or part.is_test or all(each is ZERO for each in inner)
        slopes[part] = ONE if part.kind == "variable" else ZERO if is_flat else _chain_rule(part, inner)
    return slopes[expression]


def _chain_rule(part: Expression, inner: list[Expression]) -> Expression:
    kind, key, args = part.kind, _key(part), part.args
    if kind == "+":
        return _sum(*inner)
    if kind == "negate":
        return negative(inner[0])
    if kind == "sum":
        return part.with_args(inner)
    if kind == "inverse":  # the product that holds it takes the quotient rule
        return inner[0]
    if kind == "*" and (divisor := next((arg for arg in args if arg.kind == "inverse" and arg.variables), None)):
        others = list(args)
        others.remove(divisor)
        return _times(_quotient_top(_times(*others), divisor.args[0]), divisor, divisor)
    if kind == "*":
        return _sum(*(_times(*args[:i], each, *args[i + 1 :]) for i, each in enumerate(inner)))
    if kind == "**":
        base, power = args
        by_base = _times(power, make("**", base, _sum(power, number(-1))), inner[0])
        return _sum(by_base, _times(part, call("log", base), inner[1]))
    if key == "where":
        return _where(args[0], inner[1], inner[2])
    if key == "max":
        return _where(make(">", *args), *inner)
    if key in _SLOPES:
        return _times(Scope({"u": args[0]}).bind(parse(_SLOPES[key], ["u"])), inner[0])
    if _is_cdf(part):
        density = _times(call(f"d{key[1:]}", *args[:-1]), inner[0])
        return density if args[-1] is ONE else _where(args[-1], density, negative(density))
    mend = "--table FILE --table-as cdf" if kind == "table" else "its --density"
    raise BadInput(f"the density is found by differentiating, and there is no rule for {part!r}.\nTry {mend}")


def _quotient_top(top: Expression, bottom: Expression) -> Expression:
    """top' bottom - top bottom', without the terms that cancel. They would swamp the tail of w/(1 + w)."""
    counts: Counter[frozenset[tuple[Expression, int]]] = Counter()
    spelled = {}
    for u, v in itertools.product(*(side.args if side.kind == "+" else [side] for side in (top, bottom))):
        for sign, term in ((1, _times(slope(u), v)), (-1, _times(u, slope(v)))):
            factors = frozenset(Counter(term.args if term.kind == "*" else [term]).items())
            counts[factors] += sign
            spelled[factors] = term
    return _sum(*(_times(number(count), spelled[factors]) for factors, count in counts.items()))


def substituted(expression: Expression, value: Expression, in_steps: Expression | None = None) -> Expression:
    """With a value for the one variable; inside its steps, perhaps another."""

    def rule(part: Expression) -> Expression:
        if in_steps and is_step(part):
            return substituted(part, in_steps)
        return value if part.kind == "variable" else part

    return rewrite(expression, rule, lambda part: not (in_steps and is_step(part)))


def difference(
    expression: Expression,
    left: Callable[[Expression], Expression],
    right: Callable[[Expression], Expression],
    is_near: bool = False,
) -> Expression:
    """right(expression) - left(expression), where each of the two gives the variable a value.

    If those are `is_near` each other, as k - 1 and k are, exponentials are subtracted by expm1.
    """

    def rise(part: Expression) -> Expression:
        return _sum(right(part), negative(left(part)))

    def choice(part: Expression, test: Expression, yes: Expression, no: Expression) -> Expression:
        return _where(make("==", left(test), right(test)), _where(right(test), yes, no), rise(part))

    def sharp(part: Expression) -> Expression:
        if not part.variables:
            return ZERO
        if part.kind in ("+", "negate", "sum"):
            return part.with_args(found[arg] for arg in part.args)
        if _key(part) == "where":
            return choice(part, part.args[0], found[part.args[1]], found[part.args[2]])
        if _key(part) == "exp" and is_near:
            change = found[part.args[0]]
            highest = call("exp", call("max", left(part.args[0]), right(part.args[0])))
            return _times(call("sign", change), highest, negative(call("expm1", negative(call("abs", change)))))
        if _is_cdf(part):
            return _where(make("<", right(part), number(0.5)), rise(part), negative(rise(_other_tail(part))))
        varying = [arg for arg in part.args if arg.variables and not arg.is_test] if part.kind == "*" else []
        if len(varying) != 1 or varying[0].kind == "inverse":
            return rise(part)
        scaled = _times(*(arg for arg in part.args if not arg.variables), found[varying[0]])
        tests = [arg for arg in part.args if arg.variables and arg.is_test]
        return choice(part, product(tests), scaled, ZERO) if tests else scaled

    found: dict[Expression, Expression] = {}
    for part in in_order([expression]):
        found[part] = sharp(part)
    return found[expression]
