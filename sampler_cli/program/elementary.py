"""Elementary operations on trees, each with its point value, interval rule and derivative."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.program import interval, tree
from sampler_cli.program.interval import exactly_rising, monotone
from sampler_cli.program.tree import ONE, STEEP, STEPWISE, TRANSCENDENTAL, ZERO, Node, Op, jump, less, step_slope

NON_NEGATIVE = (0.0, math.inf)
UNIT = (-1.0, 1.0)
# Far enough inside the float range that no digits have been lost to underflow or overflow.
SAFE_RANGE = (1e-290, 1e290)
# A sum this much smaller than its terms has lost three digits, and is worked out again from logarithms.
CANCELLED = 2.0**-10
# So few rows may be added one after another, within the error allowed for a pairwise sum.
FEW_ROWS = 48


def unary(
    f: Callable[..., Any],
    rule: interval.Rule,
    slope: Callable[..., Node],
    numexpr: str | None = None,
    traits: int = 0,
    cost: int = 1,
) -> Op:
    """A smooth function of its first argument; any others are constants. `slope` takes the same arguments."""
    return Op(f, rule, lambda node, du, *_: slope(*node.args) * du, numexpr, traits | TRANSCENDENTAL, cost=cost)


def _ufunc(f: np.ufunc, slope: Callable[[Node], Node], traits: int = 0, **shape: Any) -> Op:
    """A monotone NumPy function that numexpr knows by the same name."""
    return unary(f, monotone(f, **shape), slope, f"{f.__name__}({{0}})", traits)


def _step(f: np.ufunc) -> Op:
    return Op(f, exactly_rising(f), step_slope, f"{f.__name__}({{0}})", STEPWISE)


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
cosh: Op = unary(np.cosh, _of_magnitude(monotone(np.cosh, image=(1.0, math.inf))), sinh, "cosh({0})", STEEP)
tanh = _ufunc(np.tanh, lambda u: cosh(u) ** -2, image=UNIT)
arcsinh = _ufunc(np.arcsinh, lambda u: 1 / sqrt(1 + u**2))
arccosh = _ufunc(np.arccosh, lambda u: 1 / sqrt(u - 1) / sqrt(u + 1), domain=(1.0, math.inf), image=NON_NEGATIVE)
arctanh = _ufunc(np.arctanh, lambda u: 1 / (1 - u**2), domain=UNIT)
sin: Op = unary(np.sin, interval.wave(np.sin, np.cos), lambda u: cos(u), "sin({0})")
cos: Op = unary(np.cos, interval.wave(np.cos, lambda u: -np.sin(u)), lambda u: -sin(u), "cos({0})")
tan: Op = unary(np.tan, interval.tangent, lambda u: 1 + tan(u) ** 2, "tan({0})")
floor, ceil = _step(np.floor), _step(np.ceil)
sign = Op(np.sign, exactly_rising(np.sign), step_slope, "sign({0})")
absolute = Op(np.abs, interval.absolute, lambda node, du: sign(node.args[0]) * du, "abs({0})")


def _log_abs_one_plus(u: Array) -> Any:
    return np.log1p(np.maximum(u, -2 - u))


def _sigmoid(u: Array) -> Any:
    return 1 / (1 + np.exp(-u))


log_abs = Op(
    lambda u: np.log(np.abs(u)),
    _of_magnitude(monotone(np.log)),
    lambda node, du: du / node.args[0],
    "log(abs({0}))",
    TRANSCENDENTAL,
)
log_abs_one_plus = unary(
    _log_abs_one_plus,
    interval.log_abs_one_plus(_log_abs_one_plus),
    lambda u: 1 / (1 + u),
    "log1p(maximum({0},-2.0-{0}))",
)
sigmoid: Op = unary(
    _sigmoid,
    monotone(_sigmoid, image=(0.0, 1.0), relative=8 * EPS, absolute=1e-307),
    lambda u: sigmoid(u) * sigmoid(-u),
)
# The product of an exponent and a logarithm, in which 0 * -inf is 0 because 0**0 is 1, and likewise for 1**inf.
times_log = Op(
    lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    interval.multiply,
    lambda node, da, db: da * node.args[1] + node.args[0] * db,
    "where(({0}==0.0)|({1}==0.0),0.0,{0}*{1})",
)
# A varying power of a base that is not negative. Unlike exp(v*log(u)), it makes 2**3 exactly 8.
exact_power: Op = Op(
    np.power,
    interval.anything,
    lambda node, du, dv: node * (dv * log_abs(node.args[0]) + node.args[1] * du / node.args[0]),
    "({0}**{1})",
    STEEP | TRANSCENDENTAL,
)


def _extreme(f: np.ufunc, first_wins: Callable[[Node, Node], Node]) -> Op:
    def slope(node: Node, da: Node, db: Node) -> Node:
        return choose(first_wins(*node.args), da, db)

    return Op(f, exactly_rising(f), slope, f"{f.__name__}({{0}},{{1}})", STEPWISE)


maximum = _extreme(np.maximum, lambda a, b: less(b, a))
minimum = _extreme(np.minimum, less)
WHERE: Op = Op(
    lambda condition, a, b: np.where(condition != 0, a, b),
    interval.where,
    lambda node, _, da, db: choose(node.args[0], da, db) + jump(node.args[0]),
    "where({0}!=0.0,{1},{2})",
    STEPWISE,
)
_SIGN_PRODUCT = Op(np.multiply, interval.multiply_signs, step_slope, "({0}*{1})")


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


def _log_add_slope(node: Node, da: Node, db: Node) -> Node:
    a, b = node.args
    return sigmoid(a - b) * da + sigmoid(b - a) * db


def _log_one_minus_exp(u: Array) -> Any:
    return np.where(u > -1, np.log(-np.expm1(u)), np.log1p(-np.exp(u)))


log_add = Op(
    lambda a, b: np.add(*_log_add_parts(a, b)), _enclose_log_add, _log_add_slope, traits=TRANSCENDENTAL, cost=2
)
# log(1 - exp(u)) for u <= 0, with all its digits both near 0 and far from it.
log_one_minus_exp = unary(
    _log_one_minus_exp,
    monotone(_log_one_minus_exp, falling=True, domain=(-math.inf, 0.0), relative=8 * EPS),
    lambda u: -1 / expm1(-u),
)


def _log_sum_rows(logs: Array) -> Any:
    rows = np.moveaxis(logs, -1, 0)
    if len(rows) < FEW_ROWS:  # NumPy is slow to reduce many short runs
        rows = np.ascontiguousarray(rows)
    top = rows.max(axis=0)
    # The floor spares exp its slow path for results that underflow, and passes over the NaN of inf - inf.
    return (np.log(np.exp(np.fmax(rows - top, -700.0)).sum(axis=0)) + top)[..., None]


def _over_rows(f: Callable[..., Any], rule: interval.Rule, slope: Callable[..., Node]) -> Op:
    return Op(f, rule, slope, reduces_rows=True)


def _least_row(u: Array) -> Any:
    return u.min(-1, keepdims=True)


def _sign_of_rows(signs: interval.Interval) -> interval.Interval:
    known = (signs.lo == signs.hi).all(-1, keepdims=True)
    product, floor = signs.lo.prod(-1, keepdims=True), np.minimum(_least_row(signs.lo), 0.0)
    return interval.Interval(np.where(known, product, floor), np.where(known, product, 1.0))


def sum_rows(node: Node, count: int) -> Node:
    """The sum over `count` rows. What is the same in every row is taken out of the sum."""
    if not node.rows:
        return node * count
    if node.op is tree.ADD:
        return tree.add(*(sum_rows(term, count) for term in node.args))
    if node.op is tree.DIVIDE and not node.args[1].rows:
        return sum_rows(node.args[0], count) / node.args[1]
    if node.op is tree.MULTIPLY and (common := [factor for factor in node.args if not factor.rows]):
        return tree.multiply(*common, sum_rows(tree.multiply(*(f for f in node.args if f.rows)), count))
    return SUM_ROWS(node)


SUM_ROWS = _over_rows(
    lambda u: u.sum(-1, keepdims=True), interval.sum_rows, lambda node, du: sum_rows(du, node.args[0].rows)
)
log_sum_rows = _over_rows(
    _log_sum_rows,
    lambda u: interval.outward(_log_sum_rows(u.lo), _log_sum_rows(u.hi), EPS, interval.PAIRWISE_ERROR),
    lambda node, du: SUM_ROWS(exp(minimum(node.args[0] - node, 0.0)) * du),
)
least_row = _over_rows(_least_row, exactly_rising(_least_row), step_slope)
sign_of_rows = _over_rows(lambda signs: signs.prod(-1, keepdims=True), _sign_of_rows, step_slope)

# Two ways to one number. Bounds are the tighter of both; points take the first, or where it is NaN the second.
EITHER: Op = Op(lambda a, b: np.where(np.isnan(a), b, a), interval.intersect, lambda _, da, db: either(da, db))
# The first argument, at points where the second is a sum that kept its digits against terms of the third's size.
TRUSTED: Op = Op(
    lambda u, total, size: np.where(
        (np.abs(total) > size * CANCELLED + SAFE_RANGE[0]) & (np.abs(total) < SAFE_RANGE[1]), u, np.nan
    ),
    lambda u, *_: u,
    lambda node, du, *_: TRUSTED(du, *node.args[1:]),
    f"where((abs({{1}})>{{2}}*{CANCELLED}+{SAFE_RANGE[0]})&(abs({{1}})<{SAFE_RANGE[1]}),{{0}},nan)",
)


def either(first: Node, second: Node) -> Node:
    return first if first is second else EITHER(first, second)
