"""Builders of the Bessel functions, whose order v is a constant."""

import math

from sampler_cli.errors import BadInput
from sampler_cli.functions import forms, sums
from sampler_cli.functions.forms import Form
from sampler_cli.functions.steps import is_whole
from sampler_cli.program import elementary as op
from sampler_cli.program import special
from sampler_cli.program.tree import ONE, ZERO, Node, at_most

# SciPy's Bessel functions are not checked beyond this order.
LARGEST_ORDER = 1e6


def _order(v: Form) -> float:
    if not (v.value.is_number and abs(v.value.value) <= LARGEST_ORDER):
        raise BadInput(f"the order of a Bessel function must be a constant of size {LARGEST_ORDER:g} or less.")
    return float(v.value.value)


def _reflected(u: Form, order: float) -> tuple[Node, Node]:
    """What I and J are at u, relative to |u|: a factor of sign, and whether they are real."""
    return (u.sign if order % 2 == 1 else ONE), (u.real if order.is_integer() else forms.non_negative(u))


def _log_power(u: Form, order: float) -> Node:
    return order * u.log if order else ZERO


def bessel_i(v: Form, u: Form) -> Form:
    if not v.value.is_number and is_whole(v.value):
        from sampler_cli.functions import whole_orders

        return whole_orders.bessel_i(v, u)
    order = abs(_order(v)) if _order(v).is_integer() else _order(v)
    if order < -1:
        raise BadInput("iv(v, x) needs v > -1, or an integer.")
    if order < -0.5:  # by the recurrence, from orders for which the bounds hold
        nearer, further = (bessel_i(forms.number(order + step), u) for step in (1, 2))
        return sums.add([forms.multiply([forms.number(2 * order + 2), nearer], [u]), further])
    sign, real = _reflected(u, order)
    return forms.from_log(sign, u.magnitude + _log_power(u, order) + special.log_reduced_i(u.magnitude, order), real)


def bessel_k(v: Form, u: Form) -> Form:
    return forms.from_log(ONE, special.log_scaled_k(u.value, abs(_order(v))) - u.value, forms.non_negative(u))


def bessel_j(v: Form, u: Form) -> Form:
    order = _order(v)
    sign, real = _reflected(u, order)
    if order.is_integer() and order < 0:
        order, sign = -order, -sign if order % 2 else sign
    size = forms.plain(special.bessel_j(u.magnitude, order), real)
    return size._replace(value=sign * size.value, sign=op.sign_product(sign, size.sign))


def noncentral_chi_squared(x: Form, df: Form, ncp: Form) -> Form:
    """With I over a power of its argument, which is finite at 0, so that ncp may be 0."""
    if not (df.value.is_number and df.value.value <= LARGEST_ORDER):
        raise BadInput(f"with ncp, df must be a constant of {LARGEST_ORDER:g} or less.")
    order = float(df.value.value) / 2 - 1
    root, shift = op.sqrt(x.value), op.sqrt(ncp.value)
    u = root * shift
    if order < -0.5:  # by the recurrence, from orders for which the bounds hold
        nearer, further = (special.log_reduced_i(u, order + step) for step in (1, 2))
        reduced = op.log_add(nearer + math.log(2 * order + 2), further + x.log + ncp.log)
    else:
        reduced = special.log_reduced_i(u, order)
    log = _log_power(x, order) - (root - shift) ** 2 / 2 + reduced - math.log(2)
    inside = forms.indicator(at_most(0.0, x.sign), op.every(x.real, ncp.real))
    return forms.where(inside, forms.from_log(ONE, log, ONE), forms.number(0.0))
