"""The Bessel function I of an order v that is an integer variable or a column of counts, as in Skellam's law."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln, ive

from sampler_cli.arrays import Array
from sampler_cli.functions import forms
from sampler_cli.functions.forms import Form
from sampler_cli.program import elementary as op
from sampler_cli.program import interval, special, tree
from sampler_cli.program.interval import Interval
from sampler_cli.program.tree import Node

# Of the series beyond SciPy's range, whose terms are each about as large as their sum.
SERIES_ERROR = 1e-14


def _log_scaled_i(v: Array, u: Array) -> Any:
    """log(exp(-u) I(u)), for v >= 0 and u >= 0."""
    scaled = ive(np.minimum(v, special.LARGE_ARGUMENT), np.minimum(u, special.LARGE_ARGUMENT))
    r = np.hypot(u, v)
    near_zero = v * (np.log(u) - math.log(2)) - gammaln(v + 1) + u * u / (4 * v + 4) - u
    # Debye's series, with v*log(u/(v + r)) in a form that keeps its digits where u is much the larger.
    far = v * (v / (r + u)) - v * np.arcsinh(v / u) + special.uniform_series(r, v, 1)
    beyond = np.where(u < np.where(v < special.LARGE_ORDER, 1.0, 1e-5), near_zero, far)
    return np.where((scaled > 1e-280) & (np.maximum(u, v) < special.LARGE_ARGUMENT), np.log(scaled), beyond)


def _enclose(v: Interval, u: Interval) -> Interval:
    """It falls with v. With u it falls once v*log(u) is taken out, and rises once u is put back."""
    v, u = (interval.clip(each, *op.NON_NEGATIVE) for each in (v, u))
    growth = np.log1p((u.hi - u.lo) / u.lo)
    lo = _log_scaled_i(v.hi, u.hi) - op.times_log.point(v.hi, growth)
    hi = np.fmin(
        _log_scaled_i(v.lo, u.hi) + (u.hi - u.lo), _log_scaled_i(v.lo, u.lo) + op.times_log.point(v.lo, growth)
    )
    return interval.clip(interval.outward(lo, hi, SERIES_ERROR, 10 * special.BESSEL_ERROR), -math.inf, 0.0)


def _derivative(node: Node, _: Node, du: Node) -> Node:
    """In its order it counts as a step function."""
    v, u = node.args
    return (op.exp(log_scaled_i(v + 1, u) - node) + v / u - 1) * du


log_scaled_i: tree.Op = tree.Op(
    "log_scaled_i",
    _log_scaled_i,
    _enclose,
    _derivative,
    traits=tree.TRANSCENDENTAL,
    cost=30,
    steps=lambda node: node.args[0],
)


def bessel_i(v: Form, u: Form) -> Form:
    is_odd = tree.equal(op.remainder(v.value, 2.0), 1.0)
    sign = op.choose(op.every(tree.less(u.sign, 0.0), is_odd), tree.MINUS_ONE, tree.ONE)
    return forms.from_log(sign, u.magnitude + log_scaled_i(v.magnitude, u.magnitude), op.every(v.real, u.real))
