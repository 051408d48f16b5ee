"""Inverse functions as operations on trees: angles, normal quantiles, and the Box-Cox transform with its inverse."""

import math
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, SMALLEST, Array
from sampler_cli.program import interval
from sampler_cli.program.elementary import NON_NEGATIVE, UNIT, every, exp, unary
from sampler_cli.program.interval import LIBRARY_ERROR, Interval, monotone
from sampler_cli.program.monotone import monotone_in_each, smooth
from sampler_cli.program.special import ERF_ERROR, log_normal_cdf_slope, no_derivative, scipy_function
from sampler_cli.program.tree import TRANSCENDENTAL, Node, Op, at_most, less

# Several times the worst that the tests find against mpmath.
NORMAL_QUANTILE_ERROR = 1e-11
# exp magnifies the rounding of its argument by that argument's size, which is at most 710.
BOX_COX_ERROR = 1000 * EPS

_erfinv, _ndtri_exp = map(scipy_function, ("erfinv", "ndtri_exp"))


def _angle(y: Array, x: Array) -> Any:
    return np.arctan2(y + 0.0, x + 0.0)  # no zero is negative


def _enclose_angle(y: Interval, x: Interval) -> Interval:
    """A box is seen from the origin between two of its corners, unless it reaches across the cut at x <= 0."""
    angles = np.broadcast_arrays(*(_angle(a, b) for a in y for b in x))
    crosses = (x.lo < 0) & (y.lo < 0) & (y.hi >= 0)
    lo, hi = np.where(crosses, -math.pi, np.min(angles, 0)), np.where(crosses, math.pi, np.max(angles, 0))
    return interval.outward(lo, hi, LIBRARY_ERROR)


def _angle_derivative(node: Node, dy: Node, dx: Node) -> Node:
    y, x = node.args
    return (x * dy - y * dx) / (x**2 + y**2)


def _angle_steps(node: Node) -> Node:
    """It jumps across the cut, and along the x axis at the origin."""
    y, x = node.args
    return every(at_most(x, 0.0), less(y, 0.0)) - every(less(x, 0.0), at_most(y, 0.0), at_most(0.0, y))


arctan2 = Op(
    "arctan2",
    _angle,
    _enclose_angle,
    _angle_derivative,
    "arctan2({0}+0.0,{1}+0.0)",
    TRANSCENDENTAL,
    cost=4,
    steps=_angle_steps,
)
erfinv: Op = unary(
    "erfinv",
    _erfinv,
    monotone(_erfinv, domain=UNIT, relative=ERF_ERROR),
    lambda u: math.sqrt(math.pi) / 2 * exp(erfinv(u) ** 2),
    cost=3,
)
# Of the logarithm of a probability, which has the digits of both tails.
normal_quantile: Op = unary(
    "normal_quantile",
    _ndtri_exp,
    monotone(_ndtri_exp, domain=(-math.inf, 0.0), relative=NORMAL_QUANTILE_ERROR, absolute=8 * EPS),
    lambda u: 1 / log_normal_cdf_slope(normal_quantile(u)),
    cost=3,
)


def _box_cox(log: Array, power: Array) -> Any:
    """(x**power - 1)/power, of log x."""
    return np.where((power == 0) | (np.abs(power * log) < EPS), log, np.expm1(power * log) / power)


def _log_inverse_box_cox(y: Array, power: Array) -> Any:
    """log(1 + power y)/power. It is infinite from the end of its domain on, and so stays monotone."""
    product = power * y
    log = np.where(product == np.inf, np.log(np.abs(power)) + np.log(np.abs(y)), np.log1p(np.maximum(product, -1.0)))
    return np.where((power == 0) | (np.abs(product) < EPS), y, log / power)


def _enclose_log_inverse_box_cox(y: Interval, power: Interval) -> Interval:
    # Near the end of the domain the rounding of the product is magnified without limit, so it is put on y.
    return monotone_in_each(_log_inverse_box_cox, (1, -1), 8 * EPS, SMALLEST)(interval.outward(*y, 2 * EPS), power)


def _moment_at(w: Array) -> Any:
    """The integral of v exp(w v) from 0 to 1."""
    near_zero = 1 / 2 + w * (1 / 3 + w * (1 / 8 + w * (1 / 30 + w / 144)))
    return np.where(np.abs(w) < 0.01, near_zero, (np.exp(w) * (1 - 1 / w) + 1 / w) / w)


_moment = Op("moment", _moment_at, monotone(_moment_at, image=NON_NEGATIVE, relative=1e-10), no_derivative, cost=4)


def _box_cox_by_power(log: Node, power: Node) -> Node:
    return log**2 * _moment(power * log)


box_cox = smooth(
    "box_cox",
    _box_cox,
    monotone_in_each(_box_cox, (1, 1), BOX_COX_ERROR, SMALLEST),
    [lambda log, power: exp(power * log), _box_cox_by_power],
    cost=4,
)
log_inverse_box_cox: Op = smooth(
    "log_inverse_box_cox",
    _log_inverse_box_cox,
    _enclose_log_inverse_box_cox,
    [
        lambda y, power: 1 / (1 + power * y),
        lambda y, power: -_box_cox_by_power(log_inverse_box_cox(y, power), power) / (1 + power * y),
    ],
    cost=4,
)
