"""Constant parts of a formula whose terms cancel, such as 1 - erf(6), worked out again with many digits."""

from collections.abc import Mapping
from typing import Any

import mpmath

from sampler_cli.formula.parse import definition
from sampler_cli.formula.syntax import Syntax
from sampler_cli.functions import table
from sampler_cli.functions.forms import Form
from sampler_cli.program import tree

# Enough for 1 - pnorm(50). What is smaller than its terms by nearly as many digits is zero.
DIGITS, SPARE_DIGITS = 600, 30
# A larger argument or exponent would keep mpmath busy for ever.
LARGEST_ARGUMENT = 1e300

_mp = mpmath.MPContext()  # its own, so that no one else's precision changes
_mp.dps = DIGITS
_RENAMED = {"abs": "fabs", "lgamma": "loggamma"}
_SAME_NAME = (
    "exp expm1 log log10 sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh gamma factorial binomial erf erfc"
)
_FUNCTIONS = _RENAMED | {name: name for name in _SAME_NAME.split()}


class _Unsupported(Exception):
    pass


def precise_constant(node: Syntax, values: Mapping[str, Form]) -> Form | None:
    """None if it is not real, or needs a function that is not worth the trouble."""
    numbers = {
        name: _mp.mpf(float(form.value.value))
        for name, form in values.items()
        if form.value.is_number and not form.extreme
    }
    try:
        value = _value(node, numbers)
    except (_Unsupported, ArithmeticError, ValueError):
        return None
    if not isinstance(value, _mp.mpf) or not _mp.isfinite(value):
        return None
    rounded, sign, log = (tree.constant(float(part)) for part in (value, _mp.sign(value), _mp.log(abs(value))))
    return Form(rounded, sign, log)


def _value(node: Syntax, numbers: Mapping[str, Any]) -> Any:
    if node.kind == "number":
        return _mp.mpf(node.text)
    if node.kind == "name" and node.text in numbers:
        return numbers[node.text]
    if node.text in ("pi", "e"):
        return +getattr(_mp, node.text)
    args = [_value(arg, numbers) for arg in node.args]
    if node.kind == "+":
        return _mp.chop(_mp.fsum(args), max(map(abs, args)) * _mp.mpf(10) ** (SPARE_DIGITS - DIGITS))
    if node.kind in ("*", "negate", "inverse"):
        return _mp.fprod(args) if node.kind == "*" else -args[0] if node.kind == "negate" else 1 / args[0]
    if not args or abs(args[-1]) > LARGEST_ARGUMENT:
        raise _Unsupported
    if node.kind == "**":
        return args[0] ** args[1]
    if node.kind == "call" and (name := _FUNCTIONS.get(node.text.replace("arc", "a"))):
        return getattr(_mp, name)(*args)
    if node.kind == "call" and (function := table.lookup(node.text)) and isinstance(function.rule, str):
        return _value(definition(function.name).syntax, dict(zip(function.parameters, args, strict=True)))
    raise _Unsupported
