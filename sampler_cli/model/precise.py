"""Expressions at one point, by mpmath, with as many digits as they need."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import mpmath

from sampler_cli.formula.syntax import COMPARISONS
from sampler_cli.functions.forms import Form
from sampler_cli.model.expression import Expression
from sampler_cli.model.scope import expanded
from sampler_cli.program import tree
from sampler_cli.program.order import in_order

# Tried in turn until two agree. The last is enough for 1 - pnorm(50).
DIGITS = (40, 80, 250, 650)
# For a step at an integer.
STEP_DIGITS = 250
# Digits at the end that count as rounding: a sum so far below its terms is zero, and a number so near a step is on it.
SPARE_DIGITS = 15
AGREEMENT = 1e-18
# A larger argument or exponent would keep mpmath busy for ever.
LARGEST_ARGUMENT = 1e300
# The same, for the series of the incomplete gamma and beta functions.
LARGEST_SHAPE = 1e4

_SAME_NAME = "exp expm1 log log10 sin cos tan sinh cosh tanh gamma factorial binomial erf erfc erfinv sign"
_FUNCTIONS = {name: name for name in _SAME_NAME.split()}
_FUNCTIONS |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
_FUNCTIONS |= {"abs": "fabs", "lgamma": "loggamma", "iv": "besseli", "kv": "besselk", "jv": "besselj"}
_FUNCTIONS |= {"choose": "binomial", "binom": "binomial", "arctan2": "atan2"}

# A value of these that is only the rounding of its argument is zero, as for sin(pi).
_WITH_ZEROS = ("sin", "cos", "tan", "log", "log10")


class _Unsupported(Exception):
    pass


def _gamma_tail(context: Any, q: Any, shape: Any, rate: Any, lower: Any) -> Any:
    x = max(q * rate, 0)
    return context.gammainc(shape, *((0, x) if lower else (x, context.inf)), regularized=True)


def _beta_tail(context: Any, q: Any, a: Any, b: Any, lower: Any) -> Any:
    x = min(max(q, 0), 1)
    return context.betainc(*((a, b, 0, x) if lower else (b, a, 0, 1 - x)), regularized=True)


def _f_tail(context: Any, q: Any, df1: Any, df2: Any, lower: Any) -> Any:
    return _beta_tail(context, df2 / (df2 + df1 * max(q, 0)), df2 / 2, df1 / 2, not lower)


_TAILS = {"pgamma": _gamma_tail, "pbeta": _beta_tail, "pf": _f_tail}


class _TooFewDigits(Exception):
    pass


def precise_form(constant: Expression) -> Form | None:
    """None if it is not real, or needs a function that is not worth the trouble."""
    context = mpmath.MPContext()  # its own, so that no one else's precision changes
    previous = None
    for digits in DIGITS:
        context.dps = digits
        try:
            value = _value(context, constant, {})
        except (_Unsupported, ValueError, context.NoConvergence):
            return None
        except (_TooFewDigits, ZeroDivisionError):  # the second perhaps by a difference that needs more digits
            continue
        if not isinstance(value, context.mpf) or not context.isfinite(value):
            continue
        log = context.log(abs(value))
        if digits == DIGITS[-1] or (previous and value and abs(log - previous) < AGREEMENT * min(1, abs(log))):
            rounded, sign, rounded_log = (tree.constant(float(part)) for part in (value, context.sign(value), log))
            return Form(rounded, sign, rounded_log)
        previous = log
    return None


def precise_values(expression: Expression, places: Iterable[Mapping[str, float]]) -> list[float | None]:
    """For each place, a value; NaN if it is out of reach; or None if a part has no finite, real value."""
    context = mpmath.MPContext()
    context.dps = STEP_DIGITS
    values: list[float | None] = []
    for place in places:
        try:
            value = _value(context, expression, place)
            values.append(float(value) if isinstance(value, context.mpf) and context.isfinite(value) else None)
        except (ZeroDivisionError, ValueError):
            values.append(None)
        except (_Unsupported, _TooFewDigits, context.NoConvergence):
            values.append(math.nan)
    return values


def _value(context: Any, root: Expression, variables: Mapping[str, float]) -> Any:
    values: dict[Expression, Any] = {}
    for part in in_order([root]):
        values[part] = _step(context, part, [values[arg] for arg in part.args], variables)
    return values[root]


def _step(context: Any, part: Expression, args: list[Any], variables: Mapping[str, float]) -> Any:
    kind = part.kind
    if kind in ("number", "variable"):
        return context.mpf(part.text if kind == "number" else repr(variables[part.text]))
    if kind == "constant":
        return +getattr(context, part.text)
    if kind == "+":
        return _sum(context, args)
    if kind == "*":
        return context.fprod(args)
    if kind in ("negate", "inverse"):
        return -args[0] if kind == "negate" else 1 / args[0]
    if not args:
        raise _Unsupported
    if any(not isinstance(arg, context.mpf) for arg in args):
        raise ValueError("not real")
    if part.is_test:
        return context.mpf(_truth(context, kind, args))
    if kind == "call" and part.text in ("floor", "ceil"):
        if context.isfinite(args[0]) and abs(args[0]) > context.mpf(10) ** (context.dps - 2 * SPARE_DIGITS):
            raise _TooFewDigits
        nearest = context.nint(args[0])
        return getattr(context, part.text)(args[0]) if _sum(context, [args[0], -nearest]) else nearest
    if kind == "call" and part.text in ("max", "where"):
        return max(args) if part.text == "max" else args[1] if args[0] else args[2]
    if abs(args[-1]) > LARGEST_ARGUMENT and not part.text.startswith(("log", "abs", "arc", "sqrt", "sign")):
        raise _Unsupported
    if kind == "**":
        return args[0] ** args[1]
    if kind == "call" and part.text == "log2":
        return context.log(args[0], 2)
    if kind == "call" and part.text in _FUNCTIONS:
        value = getattr(context, _FUNCTIONS[part.text])(*args)
        is_zero = part.text in _WITH_ZEROS and abs(value) < _rounding(context, 1 if "log" in part.text else args[0])
        return context.zero if is_zero else value
    if kind == "call" and part.text in _TAILS and max(args) < LARGEST_SHAPE:
        return _TAILS[part.text](context, *args)
    if definition := expanded(part):
        return _value(context, definition, variables)
    raise _Unsupported


def _rounding(context: Any, size: Any) -> Any:
    return context.ldexp(abs(size), round((SPARE_DIGITS - context.dps) * math.log2(10)))


def _sum(context: Any, terms: list[Any]) -> Any:
    total = context.fsum(terms)
    return context.zero if abs(total) < _rounding(context, max(map(abs, terms))) else total


def _truth(context: Any, kind: str, args: list[Any]) -> bool:
    if kind not in COMPARISONS:
        return all(args) if kind == "&" else any(args) if kind == "|" else not args[0]
    excess = _sum(context, [args[0], -args[1]])
    if not excess:
        return kind in ("<=", ">=", "==")
    return kind == "!=" or ("<" if excess < 0 else ">") in kind
