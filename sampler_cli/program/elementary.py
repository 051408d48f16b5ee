"""Elementary operations on trees, each with its point value, interval rule and derivative."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.program import interval, tree
from sampler_cli.program.interval import exactly_rising, monotone
from sampler_cli.program.tree import ONE, STEEP, STEPWISE, TRANSCENDENTAL, ZERO, Node, Op, less

NON_NEGATIVE = (0.0, math.inf)
UNIT = (-1.0, 1.0)
# Far enough inside the float range that no digits have been lost to underflow or overflow.
SAFE_RANGE = (1e-290, 1e290)
# A sum this much smaller than its terms has lost three digits, and is worked out again from logarithms.
CANCELLED = 2.0**-10


def unary(
    name: str,
    f: Callable[..., Any],
    rule: interval.Rule,
    derivative: Callable[..., Node],
    numexpr: str | None = None,
    traits: int = 0,
    cost: int = 1,
) -> Op:
    """A smooth function of its first argument; any others are constants. `derivative` takes the same arguments."""
    return Op(name, f, rule, lambda node, du, *_: derivative(*node.args) * du, numexpr, traits | TRANSCENDENTAL, cost)


def _ufunc(f: np.ufunc, derivative: Callable[[Node], Node], traits: int = 0, **shape: Any) -> Op:
    """A monotone NumPy function that numexpr knows by the same name."""
    return unary(f.__name__, f, monotone(f, **shape), derivative, f"{f.__name__}({{0}})", traits)


def _step(f: np.ufunc) -> Op:
    return Op(f.__name__, f, exactly_rising(f), None, f"{f.__name__}({{0}})", STEPWISE, whole=True)


def _of_magnitude(rule: interval.Rule) -> interval.Rule:
    return lambda u: rule(interval.absolute(u))


exp: Op = _ufunc(np.exp, lambda u: exp(u), STEEP, image=NON_NEGATIVE)
expm1 = _ufunc(np.expm1, exp, STEEP, image=(-1.0, math.inf))
log2 = _ufunc(np.log2, lambda u: 1 / u / math.log(2), domain=NON_NEGATIVE)
log10 = _ufunc(np.log10, lambda u: 1 / u / math.log(10), domain=NON_NEGATIVE)
sqrt: Op = _ufunc(np.sqrt, lambda u: 0.5 / sqrt(u), domain=NON_NEGATIVE, relative=EPS, absolute=0.0)
arcsin = _ufunc(np.arcsin, lambda u: 1 / sqrt(1 - u**2), domain=UNIT)
arccos = _ufunc(np.arccos, lambda u: -1 / sqrt(1 - u**2), domain=UNIT, image=NON_NEGATIVE, falling=True)
arctan = _ufunc(np.arctan, lambda u: 1 / (1 + u**2))
sinh: Op = _ufunc(np.sinh, lambda u: cosh(u), STEEP)
cosh: Op = unary("cosh", np.cosh, _of_magnitude(monotone(np.cosh, image=(1.0, math.inf))), sinh, "cosh({0})", STEEP)
tanh = _ufunc(np.tanh, lambda u: cosh(u) ** -2, image=UNIT)
arcsinh = _ufunc(np.arcsinh, lambda u: 1 / sqrt(1 + u**2))
arccosh = _ufunc(np.arccosh, lambda u: 1 / sqrt(u - 1) / sqrt(u + 1), domain=(1.0, math.inf), image=NON_NEGATIVE)
arctanh = _ufunc(np.arctanh, lambda u: 1 / (1 - u**2), domain=UNIT)
sin: Op = unary("sin", np.sin, interval.wave(np.sin, np.cos), lambda u: cos(u), "sin({0})")
cos: Op = unary("cos", np.cos, interval.wave(np.cos, lambda u: -np.sin(u)), lambda u: -sin(u), "cos({0})")
tan: Op = unary("tan", np.tan, interval.tangent, lambda u: 1 + tan(u) ** 2, "tan({0})")
floor, ceil = _step(np.floor), _step(np.ceil)
_quotient = Op("quotient", np.floor_divide, interval.quotient, traits=STEPWISE, cost=4, whole=True)
remainder = Op(
    "mod",
    np.mod,
    interval.remainder,
    lambda node, dx, dy: dx - _quotient(*node.args) * dy,
    traits=STEPWISE,
    cost=8,
    steps=lambda node: _quotient(*node.args),
    enclose_whole=interval.remainder_whole,
)
sign = Op("sign", np.sign, exactly_rising(np.sign), None, "sign({0})", whole=True)
absolute = Op(
    "abs",
    np.abs,
    interval.absolute,
    lambda node, du: sign(node.args[0]) * du,
    "abs({0})",
    enclose_whole=interval.absolute,
)


def _log_abs_one_plus(u: Array) -> Any:
    return np.log1p(np.maximum(u, -2 - u))


def _sigmoid(u: Array) -> Any:
    return 1 / (1 + np.exp(-u))


log_abs = Op(
    "log_abs",
    lambda u: np.log(np.abs(u)),
    _of_magnitude(monotone(np.log)),
    lambda node, du: du / node.args[0],
    "log(abs({0}))",
    TRANSCENDENTAL,
)
log_abs_one_plus = unary(
    "log_abs_one_plus",
    _log_abs_one_plus,
    interval.log_abs_one_plus(_log_abs_one_plus),
    lambda u: 1 / (1 + u),
    "log1p(maximum({0},-2.0-{0}))",
)
sigmoid: Op = unary(
    "sigmoid",
    _sigmoid,
    monotone(_sigmoid, image=(0.0, 1.0), relative=8 * EPS, absolute=1e-307),
    lambda u: sigmoid(u) * sigmoid(-u),
)
# The product of an exponent and a logarithm, in which 0 * -inf is 0 because 0**0 is 1, and likewise for 1**inf.
times_log = Op(
    "times_log",
    lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    interval.multiply,
    lambda node, da, db: da * node.args[1] + node.args[0] * db,
    "where(({0}==0.0)|({1}==0.0),0.0,{0}*{1})",
)
# A varying power of a base that is not negative. Unlike exp(v*log(u)), it makes 2**3 exactly 8.
exact_power: Op = Op(
    "exact_power",
    np.power,
    interval.anything,
    lambda node, du, dv: node * (dv * log_abs(node.args[0]) + node.args[1] * du / node.args[0]),
    "({0}**{1})",
    STEEP | TRANSCENDENTAL,
)


def _extreme(f: np.ufunc, first_wins: Callable[[Node, Node], Node]) -> Op:
    def derivative(node: Node, da: Node, db: Node) -> Node:
        return choose(first_wins(*node.args), da, db)

    rule = exactly_rising(f)
    return Op(f.__name__, f, rule, derivative, f"{f.__name__}({{0}},{{1}})", STEPWISE, enclose_whole=rule)


maximum = _extreme(np.maximum, lambda a, b: less(b, a))
minimum = _extreme(np.minimum, less)
WHERE: Op = Op(
    "where",
    lambda condition, a, b: np.where(condition != 0, a, b),
    interval.where,
    lambda node, _, da, db: choose(node.args[0], da, db),
    "where({0}!=0.0,{1},{2})",
    STEPWISE,
    steps=lambda node: node.args[0],
    enclose_whole=interval.where,
)
_SIGN_PRODUCT = Op("sign_product", np.multiply, interval.multiply_signs, None, "({0}*{1})")


def choose(condition: Node, a: Node, b: Node) -> Node:
    """`a` where the condition is not zero, else `b`."""
    if condition.is_number:
        return b if condition is ZERO else a
    return a if a is b else WHERE(condition, a, b)


def every(*truths: Node) -> Node:
    """The least of values between 0 and 1."""
    open_questions = [truth for truth in dict.fromkeys(truths) if truth is not ONE]
    return ZERO if ZERO in open_questions else reduce(minimum, open_questions) if open_questions else ONE


def sign_product(*signs: Node) -> Node:
    """A product of values in {-1, 0, 1}, which needs no rounding."""
    known = tree.multiply(*(s for s in signs if s.is_number))
    unknown = [s for s in signs if not s.is_number]
    return known * reduce(_SIGN_PRODUCT, unknown) if unknown else known


def _log_add_parts(a: Array, b: Array) -> tuple[Any, Any]:
    """The larger, and what the smaller adds. fmin passes over the NaN of inf - inf, where it adds nothing finite."""
    return np.maximum(a, b), np.log1p(np.exp(np.fmin(-np.abs(a - b), 0.0)))


def _enclose_log_add(a: interval.Interval, b: interval.Interval) -> interval.Interval:
    (lo, below), (hi, above) = _log_add_parts(a.lo, b.lo), _log_add_parts(a.hi, b.hi)
    # Each addition is off by its own size times the rounding of a - b, which is at most 745 where it is not zero.
    error = [part * EPS * (8 + np.fmin(np.abs(p - q), 745.0)) for part, p, q in zip((below, above), a, b, strict=True)]
    return interval.outward(lo + (below - error[0]), hi + (above + error[1]))


def _log_add_derivative(node: Node, da: Node, db: Node) -> Node:
    a, b = node.args
    return sigmoid(a - b) * da + sigmoid(b - a) * db


def _log_one_minus_exp(u: Array) -> Any:
    return np.where(u > -1, np.log(-np.expm1(u)), np.log1p(-np.exp(u)))


log_add = Op(
    "log_add",
    lambda a, b: np.add(*_log_add_parts(a, b)),
    _enclose_log_add,
    _log_add_derivative,
    traits=TRANSCENDENTAL,
    cost=2,
)
# log(1 - exp(u)) for u <= 0, with all its digits both near 0 and far from it.
log_one_minus_exp = unary(
    "log_one_minus_exp",
    _log_one_minus_exp,
    monotone(_log_one_minus_exp, falling=True, domain=(-math.inf, 0.0), relative=8 * EPS),
    lambda u: -1 / expm1(-u),
)


# Two ways to one number. Bounds are the tighter of both; points take the first, or where it is NaN the second.
EITHER: Op = Op(
    "either", lambda a, b: np.where(np.isnan(a), b, a), interval.intersect, lambda _, da, db: either(da, db)
)
# The first argument, at points where the second is a sum that kept its digits against terms of the third's size.
TRUSTED: Op = Op(
    "trusted",
    lambda u, total, size: np.where(
        (np.abs(total) > size * CANCELLED + SAFE_RANGE[0]) & (np.abs(total) < SAFE_RANGE[1]), u, np.nan
    ),
    lambda u, *_: u,
    lambda node, du, *_: TRUSTED(du, *node.args[1:]),
    f"where((abs({{1}})>{{2}}*{CANCELLED}+{SAFE_RANGE[0]})&(abs({{1}})<{SAFE_RANGE[1]}),{{0}},nan)",
)


def either(first: Node, second: Node) -> Node:
    return first if first is second else EITHER(first, second)
