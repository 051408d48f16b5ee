"""Special functions as operations on trees, in the scaled or logarithmic forms that do not overflow.

u is the argument and v the order of a Bessel function. SciPy is imported when one is first evaluated.
"""

import math
from typing import Any

import numpy as np

from sampler_cli.arrays import EPS, Array
from sampler_cli.program import interval
from sampler_cli.program.elementary import NON_NEGATIVE, UNIT, exp, unary
from sampler_cli.program.interval import Interval, monotone
from sampler_cli.program.tree import STEEP, Node, Op

# SciPy states no error bounds. These are several times the worst that the tests find against mpmath.
GAMMA_ERROR = 4 * EPS
ERF_ERROR = 1e-14
ERFC_ERROR = 1e-12
BESSEL_ERROR = 1e-12
# From here on the uniform asymptotic series is good to 1e-12; SciPy gives up on arguments past 1e9.
LARGE_ORDER = 100.0
LARGE_ARGUMENT = 1e8
# The least value of log gamma on the positive axis, rounded down.
LEAST_LOG_GAMMA = -0.12148629054


def scipy_function(name: str) -> interval.Function:
    def call(*args: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(*args)

    return call


_gammaln, _digamma, _log_ndtr = map(scipy_function, ("gammaln", "digamma", "log_ndtr"))
_erf, _erfc, _erfcx = map(scipy_function, ("erf", "erfc", "erfcx"))


def _between_poles(u: Interval) -> Any:
    return (u.lo >= 0) | (np.floor(u.lo) + 1 > u.hi)


def _log_gamma(u: Array) -> Any:
    # SciPy overflows where 1/u does.
    return np.where(np.abs(u) < 1e-300, -np.log(np.abs(u)), _gammaln(u))


def _enclose_digamma(u: Interval) -> Interval:
    rising = interval.outward(_digamma(u.lo + 0.0), _digamma(u.hi), GAMMA_ERROR, np.where(u.lo < 0, 1e-9, GAMMA_ERROR))
    return interval.unbounded_unless(_between_poles(u), rising)


def _enclose_log_gamma(u: Interval) -> Interval:
    """Between poles log|gamma| is convex: highest at an end, and above its tangents."""
    at_lo, at_hi, slope = _log_gamma(u.lo), _log_gamma(u.hi), _enclose_digamma(u)
    floor = np.fmax(at_lo + slope.lo * (u.hi - u.lo), np.where(u.lo >= -1, LEAST_LOG_GAMMA, -np.inf))
    lo = np.where((slope.lo >= 0) | (slope.hi <= 0), np.minimum(at_lo, at_hi), floor)
    hi = np.where(_between_poles(u), np.maximum(at_lo, at_hi), np.inf)
    return interval.outward(lo, hi, GAMMA_ERROR, np.where(u.lo < 0, 1e-13, GAMMA_ERROR))


def _gamma_sign(u: Array) -> Any:
    return np.where(u >= 0, 1.0, 1 - 2 * (np.floor(u) % 2))


def _enclose_gamma_sign(u: Interval) -> Interval:
    return interval.clip(interval.unbounded_unless(_between_poles(u), interval.exact(_gamma_sign(u.lo))), *UNIT)


def _log_rising_factorial(u: Array, count: float) -> Any:
    """log(gamma(u + count)/gamma(u)) for positive arguments, by Stirling's series where the two would cancel."""

    def series(z: Array) -> Any:
        return (1 / 12 - (1 / 360 - (1 / 1260 - 1 / (1680 * z**2)) / z**2) / z**2) / z

    far = (u - 0.5) * np.log1p(count / u) + count * (np.log(u + count) - 1) + series(u + count) - series(u)
    return np.where(u > 30, far, np.where(u > 0, _log_gamma(u + count) - _log_gamma(u), np.nan))


def _digamma_rise_at(u: Array, count: float) -> Any:
    """digamma(u + count) - digamma(u), to six digits: it serves only to bound a slope."""
    far = np.log1p(count / u) + count / u / (u + count) * (0.5 + (1 / u + 1 / (u + count)) / 12)
    return np.where(u > 30, far, _digamma(u + count) - _digamma(u))


def _enclose_log_rising_factorial(u: Interval, count: Interval) -> Interval:
    lo, hi = (_log_rising_factorial(end, float(count.lo)) for end in u)
    return interval.unbounded_unless(u.lo > 0, interval.outward(lo, hi, GAMMA_ERROR, 1e-12))


def _enclose_digamma_rise(u: Interval, count: Interval) -> Interval:
    return interval.unbounded_unless(u.lo > 0, monotone(_digamma_rise_at, falling=True, relative=1e-6)(u, count))


def no_derivative(node: Node, *_: Node) -> Node:
    """For operations that occur only in derivatives, which are not differentiated again."""
    return node * math.nan


digamma = Op("digamma", _digamma, _enclose_digamma, no_derivative)
log_gamma = unary("log_gamma", _log_gamma, _enclose_log_gamma, digamma, cost=8)
gamma: Op = unary("gamma", scipy_function("gamma"), interval.anything, lambda u: gamma(u) * digamma(u), traits=STEEP)
gamma_sign = Op("gamma_sign", _gamma_sign, _enclose_gamma_sign)
_digamma_rise = Op("digamma_rise", _digamma_rise_at, _enclose_digamma_rise, no_derivative)
log_rising_factorial = unary(
    "log_rising_factorial", _log_rising_factorial, _enclose_log_rising_factorial, _digamma_rise, cost=8
)


def _inverse_mills_ratio(u: Array) -> Any:
    return math.sqrt(2 / math.pi) / _erfcx(-u / math.sqrt(2))


def _erf_slope(u: Node) -> Node:
    return 2 / math.sqrt(math.pi) * exp(-(u**2))


erf = unary("erf", _erf, monotone(_erf, image=UNIT, relative=ERF_ERROR), _erf_slope)
erfc = unary(
    "erfc",
    _erfc,
    monotone(_erfc, falling=True, image=(0.0, 2.0), relative=ERFC_ERROR, absolute=1e-300),
    lambda u: -_erf_slope(u),
    traits=STEEP,
)
log_normal_cdf_slope = Op(
    "log_normal_cdf_slope",
    _inverse_mills_ratio,
    monotone(_inverse_mills_ratio, falling=True, image=NON_NEGATIVE, relative=ERFC_ERROR, absolute=1e-300),
    no_derivative,
)


def _enclose_log_normal_cdf(u: Interval) -> Interval:
    # To the right it is minus a tiny tail probability, and has that number's relative error.
    error = np.where(u.hi > 0, ERFC_ERROR, ERF_ERROR)
    return interval.clip(interval.outward(_log_ndtr(u.lo), _log_ndtr(u.hi), error, 1e-300), -math.inf, 0.0)


def _log_erf(u: Array) -> Any:
    near_zero = np.where(u < 1e-9, np.log(u) + math.log(2 / math.sqrt(math.pi)), np.log(_erf(u)))
    return np.where(u < 1, near_zero, np.log1p(-_erfc(u)))


log_normal_cdf = unary("log_normal_cdf", _log_ndtr, _enclose_log_normal_cdf, log_normal_cdf_slope, cost=3)
# For u >= 0. It keeps the digits of 1 - erf(u), so that a difference of two error functions does too.
log_erf = unary(
    "log_erf",
    _log_erf,
    monotone(_log_erf, domain=NON_NEGATIVE, relative=ERFC_ERROR, absolute=1e-300),
    lambda u: _erf_slope(u) / erf(u),
    cost=3,
)


def uniform_series(r: Array, v: Array | float, kind: int) -> Any:
    """The logarithm of what multiplies the exponential in Debye's expansion, for r = hypot(u, v)."""
    t2, z = (v / r) ** 2, kind / r
    third = (30375 - t2 * (369603 - t2 * (765765 - t2 * 425425))) / 414720
    series = z * ((3 - 5 * t2) / 24 + z * ((81 - t2 * (462 - 385 * t2)) / 1152 + z * third))
    return np.log1p(series) - (math.log(2 * math.pi) + np.log(r)) / 2


def _uniform_expansion(u: Array, v: float, kind: int) -> Any:
    """Debye's series (DLMF 10.41): log(exp(-u) I / u**v) for kind 1, log(exp(u) K * u**v / pi) for kind -1."""
    r = np.hypot(u, v)
    return kind * (v * v / (r + u) - v * np.log(v + r)) + uniform_series(r, v, kind)


def _scaled_bessel(kind: str, u: Array, v: float) -> Any:
    if v in (0, 1):  # several times as fast as the general routine
        return scipy_function(f"{kind}{v:.0f}e")(u)
    return scipy_function(f"{kind}ve")(v, np.minimum(u, LARGE_ARGUMENT))


def _log_reduced_i(u: Array, v: float) -> Any:
    """log(exp(-u) I(u) / u**v), which is finite at 0 and falls for v >= -1/2."""
    scaled = _scaled_bessel("i", u, v)
    near_zero = u * u / (4 * v + 4) - u - v * math.log(2) - math.lgamma(v + 1)
    beyond = np.where((u < 1) & (v < LARGE_ORDER), near_zero, _uniform_expansion(u, v, 1))
    usable = (scaled > 1e-280) & (u > 1e-5) & (u < LARGE_ARGUMENT)
    return np.where(usable, np.log(scaled) - v * np.log(u), beyond)


def _log_scaled_k(u: Array, v: float) -> Any:
    """log(exp(u) K(u)), which falls."""
    scaled = _scaled_bessel("k", u, v)
    beyond = _uniform_expansion(u, v, -1) + math.log(math.pi)
    if 0 < v < LARGE_ORDER:
        correction = -u * u / (4 * v - 4) if v > 2 else 0.0
        beyond = np.where(u < 1, math.lgamma(v) + (v - 1) * math.log(2) + u + correction, beyond)
    usable = ((scaled < 1e280) | (v == 0)) & (u < LARGE_ARGUMENT)
    return np.where(usable, np.log(scaled), beyond - v * np.log(u))


def _falling_log(f: interval.Function) -> interval.Rule:
    return monotone(f, falling=True, domain=NON_NEGATIVE, relative=1e-14, absolute=10 * BESSEL_ERROR)


log_reduced_i: Op = unary(
    "log_reduced_i",
    _log_reduced_i,
    _falling_log(_log_reduced_i),
    lambda u, v: u * exp(log_reduced_i(u, v + 1) - log_reduced_i(u, v)) - 1,
    cost=20,
)
log_scaled_k: Op = unary(
    "log_scaled_k",
    _log_scaled_k,
    _falling_log(_log_scaled_k),
    lambda u, v: 1 - exp(log_scaled_k(u, abs(v.value - 1)) - log_scaled_k(u, v)) - v / u,
    cost=20,
)


def _j(u: Array, v: float) -> Any:
    return scipy_function(f"j{v:.0f}")(u) if v in (0, 1) else scipy_function("jv")(v, u)


def _j_amplitude(u: Array, v: float) -> Any:
    """A bound on |J| from u onward, for all orders up to |v| in size (Watson 13.74; DLMF 10.14.1, 10.18)."""
    v = abs(v)
    far = np.where(u > v, np.sqrt(2 / math.pi / np.sqrt(u - v) / np.sqrt(u + v)), np.inf)
    if v.is_integer():
        return np.minimum(far, 1.0) * (1 + BESSEL_ERROR)
    near = np.minimum(u, v + 1)
    return np.fmin(far, np.hypot(_j(near, v), scipy_function("yv")(v, near))) * (1 + BESSEL_ERROR)


def _enclose_j(u: Interval, order: Interval) -> Interval:
    """J for u >= 0: the chord between the ends, widened by a bound on the curvature, within the amplitude."""
    u, v = interval.clip(u, *NON_NEGATIVE), float(order.lo)
    amplitude, curvature = _j_amplitude(u.lo, v), _j_amplitude(u.lo, abs(v) + 2)
    if v >= 2:
        amplitude, curvature = np.minimum(amplitude, 1.0), np.minimum(curvature, 1.0)
    a, b = (_j(np.minimum(end, LARGE_ARGUMENT), v) for end in u)
    rising = u.hi <= v  # J rises from 0 until after its order
    slack = np.where(rising, 1e-280, curvature * (u.hi - u.lo) ** 2 / 8 + amplitude * (BESSEL_ERROR + 8 * EPS * u.hi))
    chord = interval.outward(np.minimum(a, b), np.maximum(a, b), BESSEL_ERROR, slack)
    limit = Interval(np.where(rising, 0.0, -amplitude), amplitude)
    return interval.intersect(interval.unbounded_unless(u.hi < LARGE_ARGUMENT, chord), limit)


bessel_j: Op = unary("bessel_j", _j, _enclose_j, lambda u, v: (bessel_j(u, v - 1) - bessel_j(u, v + 1)) / 2, cost=150)
