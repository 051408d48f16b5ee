"""Builders of the elementary functions, and of the gamma function and its kin."""

import math
from collections.abc import Callable

import numpy as np

from sampler_cli.errors import BadInput
from sampler_cli.functions import forms, sums
from sampler_cli.functions.forms import Form
from sampler_cli.functions.steps import is_whole
from sampler_cli.program import elementary as op
from sampler_cli.program import special, tree
from sampler_cli.program.elementary import every
from sampler_cli.program.tree import ONE, Op, at_most


def simple(f: Op, signs: str = "any", domain: tuple[float, float] = (-math.inf, math.inf)) -> Callable[[Form], Form]:
    """A function whose log is the log of its value. Its sign is "any", "positive" or "odd" (the argument's)."""

    def rule(u: Form) -> Form:
        lo, hi = domain
        above = ONE if lo == -math.inf else forms.non_negative(u) if lo == 0 else at_most(lo, u.value)
        real = every(u.real, above, ONE if hi == math.inf else at_most(u.value, hi))
        return forms.plain(f(u.value), real, {"odd": u.sign, "positive": ONE}.get(signs))._replace(steep=False)

    return rule


def logarithm(f: Op, base: float) -> Callable[[Form], Form]:
    """NumPy's own function is exact at powers of the base, which matters under `floor`."""

    def rule(u: Form) -> Form:
        if u.steep or u.extreme or ONE in tree.parts(tree.ADD, [u.value]):
            return forms.multiply([forms.log(u)], [forms.number(math.log(base))])
        return forms.plain(f(u.value), forms.non_negative(u))

    return rule


def sinh(u: Form) -> Form:
    log = u.magnitude + op.log_one_minus_exp(-2 * u.magnitude) - math.log(2)
    return Form(op.sinh(u.value), u.sign, log, u.real, steep=True)


def cosh(u: Form) -> Form:
    log = u.magnitude + op.log_abs_one_plus(op.exp(-2 * u.magnitude)) - math.log(2)
    return Form(op.cosh(u.value), ONE, log, u.real, steep=True)


def tanh(u: Form) -> Form:
    """Its log keeps the digits of 1 - |tanh|, so that a difference of two steps does too."""
    log = op.log_one_minus_exp(-2 * u.magnitude) - op.log_abs_one_plus(op.exp(-2 * u.magnitude))
    return Form(op.tanh(u.value), u.sign, log, u.real)


def erf(u: Form) -> Form:
    return Form(special.erf(u.value), u.sign, special.log_erf(u.magnitude), u.real)


def sign(u: Form) -> Form:
    # The comparisons make it a step function, and give the 0 that `u.sign` may leave to the log.
    return forms.plain(sums.is_less(forms.number(0.0), u) - sums.is_less(u, forms.number(0.0)), u.real)


def gamma(u: Form) -> Form:
    if u.value.names and u.sign is not ONE and is_whole(u.value):
        # At whole numbers below 1, 1/gamma is zero; between them it swings too wildly to be bounded.
        return factorial(forms.plain(u.value - 1, u.real))
    if u.value.is_number and 0 < u.value.value < 170:
        return forms.plain(tree.constant(math.gamma(u.value.value)), u.real)  # exact for small integers
    side = ONE if u.sign is ONE else special.gamma_sign(u.value)
    return forms.from_log(side, special.log_gamma(u.value), u.real, special.gamma(u.value))


def factorial(u: Form) -> Form:
    return gamma(forms.plain(u.value + 1, every(u.real, tree.less(-1.0, u.value)), ONE))


def _gamma_ratio(n: Form, k: Form) -> Form:
    """gamma(n + 1)/(gamma(k + 1) gamma(n - k + 1)), whatever the signs."""
    top, *bottom = (gamma(forms.plain(u + 1)) for u in (n.value, k.value, n.value - k.value))
    ratio = forms.multiply([top], bottom)
    return ratio._replace(real=every(ratio.real, n.real, k.real))


def _ways(n: Form, k: Form) -> Form:
    """n!/(k! (n - k)!) where those have values, and 0 elsewhere."""
    rest = sums.add([n, forms.negate(k)])
    inside = every(tree.less(-1.0, k.value), tree.less(-1.0, rest.value))
    ways = forms.multiply([factorial(n)], [factorial(k), factorial(rest)])
    return forms.where(forms.indicator(inside, every(n.real, k.real)), ways, forms.number(0.0))


def choose(n: Form, k: Form) -> Form:
    """n (n - 1) ... (n - k + 1)/k!, for any n."""
    if not is_whole(k.value):
        raise BadInput("k must be a whole number: R would round it. For any k, write binomial(n, k).")
    is_natural = every(ONE if is_whole(n.value) else tree.equal(op.floor(n.value), n.value), at_most(0.0, n.sign))
    if is_natural is ONE:
        return _ways(n, k)
    alternation = forms.power(forms.number(-1.0), k, whole=True)
    # gamma(k - n)/gamma(-n) has no poles as k grows.
    above, below = gamma(forms.plain(k.value - n.value)), gamma(forms.negate(n))
    reflected = forms.multiply([alternation, above], [below, factorial(k)])
    is_ordinary = op.maximum(is_natural, tree.less(op.minimum(k.value, k.value - 1 - n.value), 0.0))
    return forms.where(forms.indicator(is_ordinary, every(n.real, k.real)), _ways(n, k), reflected)


def binomial(n: Form, k: Form) -> Form:
    if is_whole(n.value) and n.value.names:  # a count, so that binomial(k - 1, 2) is 0 below k = 3
        return _ways(n, k)
    if is_whole(k.value):
        return choose(n, k)
    if not n.value.names and not is_whole(n.value):
        return _gamma_ratio(n, k)
    if not n.value.names and np.any(n.value.value < 0):
        raise BadInput("binomial(n, k) with a negative whole n needs --discrete, and a whole k.")
    return _ways(n, k)


def binom(n: Form, k: Form) -> Form:
    return binomial(n, k) if is_whole(k.value) else _gamma_ratio(n, k)


def lacks_values(*args: Form) -> bool:
    return any(arg.real is not ONE for arg in args)


def larger_of_known(a: Form, b: Form) -> Form:
    """C's fmax, which passes over an argument that has no value."""
    a_known, b_known = (forms.indicator(tree.less(0.0, u.real), ONE) for u in (a, b))
    return forms.where(a_known, forms.where(b_known, sums.larger(a, b), a), b)
