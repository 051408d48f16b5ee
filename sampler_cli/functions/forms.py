"""The sign-and-log form of a formula, built beside its plain value.

Products become sums, powers become products and `exp` cancels, so that `x**999*exp(-x)` never overflows.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sampler_cli.program import elementary as op
from sampler_cli.program import special, tree
from sampler_cli.program.elementary import choose, either, every, sign_product
from sampler_cli.program.tree import MINUS_INFINITY, MINUS_ONE, ONE, ZERO, Node, at_most, less

# The value of `real` where the only obstacle is an odd root of a negative number, such as (-8)**(2/3).
TWO_READINGS = 0.5
# A constant whose logarithm is larger than this is carried by that logarithm alone.
EXTREME_LOG = 660.0
# Powers beyond this overflow too early for plain arithmetic.
STEEP_POWER = 8.0
# Gamma functions whose arguments differ by less than this gain nothing from being paired.
SMALLEST_STEP = 1e-6


class Form(NamedTuple):
    """Four trees for one quantity. The first three mean something only where `real` is 1."""

    value: Node
    sign: Node  # -1, 0 or 1; an isolated zero may show only as a log of -inf
    log: Node  # of the magnitude
    real: Node = ONE
    steep: bool = False  # the value overflows or underflows where the log does not

    @property
    def is_number(self) -> bool:
        return self.value.is_number and self.sign.is_number and self.log.is_number

    @property
    def extreme(self) -> bool:
        return _largest_log(self) > EXTREME_LOG

    @property
    def beyond_floats(self) -> bool:
        """Whether it is a number that only its logarithm can hold."""
        return self.is_number and math.isfinite(self.log.value) and abs(self.value.value) in (0, math.inf)

    @property
    def can_vanish(self) -> bool:
        """Whether it may be zero along a whole stretch, and not just at points."""
        return bool(self.value.traits & tree.STEPWISE) and not self.sign.is_number

    @property
    def magnitude(self) -> Node:
        return self.value * self.sign if self.sign.is_number else op.absolute(self.value)


def _largest_log(u: Form) -> float:
    """The size of a constant's logarithm, at its largest. Zero, and what varies, count as 0."""
    if u.log.names or u.sign.names:
        return 0.0
    if u.log.is_number and u.sign.is_number:
        return 0.0 if u.sign is ZERO else abs(float(u.log.value))
    return float(np.max(np.where(u.sign.value != 0, np.abs(u.log.value), 0.0)))


def _log_coefficient(u: Form) -> float:
    """The size of the logarithm of its constant factor, which a product would fold into its own."""
    return abs(math.log(abs(tree.split_coefficient(u.value)[0]) or 1.0))


def plain(value: Node, real: Node = ONE, sign: Node | None = None) -> Form:
    return Form(value, sign or op.sign(value), op.log_abs(value), real, bool(value.traits & tree.STEEP))


def number(value: float) -> Form:
    return plain(tree.constant(value))


def from_log(sign: Node, log: Node, real: Node, direct: Node | None = None, operands: Sequence[Form] = ()) -> Form:
    """A `direct` value is exact for whole numbers, so it is used wherever it and its steep operands are in range."""
    value = sign * op.exp(log)
    if direct and not any(operand.extreme for operand in operands):
        for checked in (direct, *(operand.value for operand in operands if operand.steep)):
            direct = op.TRUSTED(direct, checked, ZERO)
        value = either(direct, value)
    return Form(value, sign, log, real, steep=True)


def indicator(truth: Node, real: Node) -> Form:
    return Form(truth, truth, choose(truth, ZERO, MINUS_INFINITY), real)


def negate(u: Form) -> Form:
    return u._replace(value=-u.value, sign=-u.sign)


def absolute(u: Form) -> Form:
    return u._replace(value=u.magnitude, sign=op.absolute(u.sign) if u.can_vanish or not u.sign.names else ONE)


def non_negative(u: Form) -> Node:
    return every(u.real, at_most(0.0, u.sign))


def exp(u: Form) -> Form:
    vanishes = u.value.traits & tree.INFINITE
    return from_log(less(-op.SAFE_RANGE[1], u.value) if vanishes else ONE, u.value, u.real)


def log(u: Form) -> Form:
    return plain(u.log, non_negative(u))._replace(steep=False)


def where(condition: Form, a: Form, b: Form) -> Form:
    truth = condition.sign if condition.sign is condition.value else op.sign(condition.value)
    value, sign, log, real = (choose(truth, p, q) for p, q in zip(a[:4], b[:4], strict=True))
    return Form(value, sign, log, every(condition.real, real), a.steep or b.steep)


def _varying_power(base: Form, exponent: Form, whole: bool, parity: Node | None) -> Form:
    size, v = absolute(base), exponent.value
    log = v * base.log if base.log.is_number and base.sign is not ZERO else op.times_log(v, base.log)
    negative, allowed, odd = less(base.sign, 0.0), ZERO, ZERO
    if whole:
        parity = parity or op.remainder(v, 2.0)
        odd = tree.equal(parity, 1.0)
        allowed = ONE if v.whole else op.maximum(odd, tree.equal(parity, 0.0))
    sign = choose(every(negative, odd), MINUS_ONE, ONE)
    if size.sign is not ONE:
        sign = choose(op.maximum(size.sign, at_most(v, 0.0)), sign, ZERO)
    real = every(base.real, exponent.real, choose(negative, allowed, ONE))
    return from_log(sign, log, real, sign * op.exact_power(size.value, v), [base])


def power(base: Form, exponent: Form, odd_root: bool = False, whole: bool = False, parity: Node | None = None) -> Form:
    """`odd_root`: the exponent is a fraction with an odd denominator. `whole`: a varying one may be an integer.

    `parity` is that exponent modulo 2, where floats may get it wrong.
    """
    if not exponent.value.is_number:
        return _varying_power(base, exponent, whole, parity)
    size = absolute(base)
    p = float(exponent.value.value)
    real = every(base.real, exponent.real)
    if not p.is_integer():
        real = every(real, choose(less(base.sign, 0.0), tree.constant(TWO_READINGS * odd_root), ONE))
    if p == 0:
        return plain(ONE, real)
    sign = base.sign if p % 2 == 1 else size.sign
    if p < 0:  # along a stretch of zeros it has no value; an isolated zero is a pole
        real = every(real, size.sign) if base.can_vanish else real
        sign = choose(sign, sign, ONE) if sign is base.sign else ONE
    value = op.sqrt(base.value) if p == 0.5 else base.value**p
    if base.steep or base.extreme:
        return from_log(sign, p * base.log, real, value, [base])
    return Form(value, sign, p * base.log, real, abs(p) > STEEP_POWER)


def multiply(above: Sequence[Form], below: Sequence[Form] = ()) -> Form:
    """The product of the first factors over the product of the second."""
    # A factor that is zero along whole stretches masks the others there, even where they have no value.
    masks = [factor for factor in above if factor.can_vanish]
    factors = [*above, *(power(f, number(-1.0)) for f in below)]
    sign = sign_product(*(f.sign for f in factors))
    logs = [f.log for f in factors if f.value is not f.sign]
    log, real = _pair_gammas(tree.add(*logs)), every(*(f.real for f in factors))
    constant_size = sum(_largest_log(f) or _log_coefficient(f) for f in factors)
    steep = sum(f.steep and bool(f.value.names) for f in factors)
    value = tree.multiply(*(f.value for f in above)) / tree.multiply(*(f.value for f in below))
    if constant_size > EXTREME_LOG:
        result = from_log(sign, log, real)
    elif steep > 1:
        result = from_log(sign, log, real, value, [*above, *below])
    else:
        result = Form(value, sign, log, real, steep > 0)
    if any(f.sign is ZERO for f in above):
        return plain(ZERO, real)
    if not masks:
        return result
    unmasked = every(*(op.maximum(op.absolute(mask.sign), less(mask.real, 1.0)) for mask in masks))
    return where(indicator(unmasked, ONE), result, number(0.0))


def _pair_gammas(log: Node) -> Node:
    """Rewrite lgamma(u + a) - lgamma(u + b), whose terms are huge in a tail where their difference is small."""
    terms = tree.parts(tree.ADD, [log])
    gammas = [(term, *tree.split_coefficient(term)) for term in terms]
    gammas = [(term, weight, node.args[0]) for term, weight, node in gammas if node.op is special.log_gamma]
    for top, weight, u in gammas:
        for bottom, other_weight, v in gammas:
            if weight == -other_weight and (count := u - v).is_number and count.value > SMALLEST_STEP:
                pair = either(weight * special.log_rising_factorial(v, count), top + bottom)
                return _pair_gammas(tree.add(*(t for t in terms if t is not top and t is not bottom))) + pair
    return log


def expm1(u: Form) -> Form:
    rise = op.maximum(u.value, 0.0) if not u.sign.is_number else u.value if u.sign is ONE else ZERO
    return Form(op.expm1(u.value), u.sign, rise + op.log_one_minus_exp(-u.magnitude), u.real, u.sign is not MINUS_ONE)


def erfc(u: Form) -> Form:
    return Form(special.erfc(u.value), ONE, special.log_normal_cdf(-math.sqrt(2) * u.value) + math.log(2), u.real, True)


def sigmoid(u: Node) -> Form:
    return Form(op.sigmoid(u), ONE, -op.log_add(0.0, -u), ONE, steep=True)
